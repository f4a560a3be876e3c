//! The subtasks of one stage, and the check that restoring them changes nothing.

use catchment_core::plumbing::{Element, LegalMarks, Loader, Mark, owner_of};
use catchment_core::{BoxError, Either};
use fastrand::Rng;

use crate::subtask::{Saved, Seen, Subtask};
use crate::{END, In, inner};

const SEEDS: u64 = 60;

pub(crate) type Make<'a> = &'a dyn Fn() -> Box<dyn Subtask>;

/// How an operator differs from the usual one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    /// Right records go to all subtasks.
    pub(crate) has_rules: bool,
    /// Its timestamps depend on which other keys a subtask has.
    pub(crate) stamps_by_subtask: bool,
    /// It works on records without timestamps too.
    pub(crate) may_be_untimed: bool,
    /// It has one subtask, and emits its saved marks itself.
    pub(crate) makes_watermarks: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Record(In, Option<i64>),
    Watermark(i64),
    Clock(i64),
    End,
}

pub(crate) struct Job<'a> {
    make: Make<'a>,
    traits: Traits,
    pub(crate) subtasks: Vec<Box<dyn Subtask>>,
    pub(crate) now: i64,
    /// Of what it has emitted.
    marks: LegalMarks,
    /// The late records of earlier subtasks.
    late: u64,
}

impl<'a> Job<'a> {
    pub(crate) fn new(make: Make<'a>, traits: Traits, parallelism: usize) -> Self {
        let subtasks = (0..parallelism).map(|_| make()).collect();
        Self { make, traits, subtasks, now: 0, marks: LegalMarks::new(), late: 0 }
    }

    /// The results of a step, key by key, and then the marks of any one subtask.
    pub(crate) fn take(&mut self, step: Step) -> Vec<Element<Seen>> {
        let (mut results, mut marks, parallelism) = (Vec::new(), Vec::new(), self.subtasks.len());
        if let Step::Clock(now) = step {
            self.now = now;
        }
        for (index, subtask) in self.subtasks.iter_mut().enumerate() {
            let gets = |input: In| {
                (self.traits.has_rules && matches!(input, Either::Right(_)))
                    || owner_of(&inner(&input).0, parallelism) == index
            };
            let mut emitted = match step {
                Step::Record(input, time) if gets(input) => {
                    subtask.call(Some(&[Element::Record(input, time)]), self.now)
                }
                Step::Watermark(time) => {
                    subtask.call(Some(&[Element::Mark(Mark::Watermark(time))]), self.now)
                }
                Step::End => subtask.call(None, self.now),
                _ => Vec::new(),
            };
            if !matches!(step, Step::End) && subtask.wake_at().is_some_and(|time| time <= self.now)
            {
                emitted.extend(subtask.call(Some(&[]), self.now));
            }
            let own =
                Vec::from_iter(emitted.extract_if(.., |each| matches!(each, Element::Mark(_))));
            assert!(index == 0 || own == marks, "the subtasks emit the same marks");
            marks = own;
            results.extend(emitted);
        }
        results.sort_by_key(|each| if let Element::Record((key, _), _) = each { *key } else { 0 });
        for mark in &marks {
            if let &Element::Mark(Mark::Watermark(time)) = mark {
                self.marks.catch_up(time, false, &mut drop);
            }
        }
        results.extend(marks);
        results
    }

    pub(crate) fn save(&mut self) -> Vec<Saved> {
        self.subtasks.iter_mut().map(|subtask| subtask.save().unwrap()).collect()
    }

    /// Replaces the subtasks by so many new ones, which have not been called.
    pub(crate) fn restore(
        &mut self,
        saved: Vec<Saved>,
        parallelism: usize,
    ) -> Result<(), BoxError> {
        self.late = self.late_records();
        self.subtasks = (0..parallelism).map(|_| (self.make)()).collect();
        for (subtask, (common, _)) in self.subtasks.iter_mut().zip(saved.iter().cycle()) {
            subtask.resume(self.marks, Some(common.clone()))?;
        }
        for (_, mut entries) in saved {
            while !entries.list.is_empty() {
                let key = Loader::<u8, (), ()>::key(&mut entries)?;
                self.subtasks[owner_of(&key, parallelism)].restore_entry(key, &mut entries)?;
            }
        }
        self.subtasks.iter_mut().for_each(|subtask| subtask.finish_restoring());
        Ok(())
    }

    /// Does what comes first after a restore. Says whether just the saved watermark came of it.
    pub(crate) fn repeat_watermark(&mut self) -> bool {
        let watermark = self.marks.watermark();
        let repeat = Vec::from_iter((watermark > i64::MIN).then_some(Mark::Watermark(watermark)));
        let is_sent = !repeat.is_empty() && !self.traits.makes_watermarks;
        let emitted =
            self.take(if is_sent { Step::Watermark(watermark) } else { Step::Clock(self.now) });
        emitted.into_iter().eq(repeat.into_iter().map(Element::Mark))
    }

    fn late_records(&self) -> u64 {
        self.late + self.subtasks.iter().map(|subtask| subtask.gauges().late).sum::<u64>()
    }

    fn buffered(&self) -> usize {
        self.subtasks.iter().map(|subtask| subtask.gauges().buffered).sum()
    }
}

/// Records, some of them late, between moves of the watermark and the clock.
fn script(random: &mut Rng, traits: Traits, may_outlast_time: bool) -> Vec<Step> {
    let start = *random.choice(&[-20, -20, -20, i64::MIN + 2, END - 50]).unwrap();
    let is_timed = !traits.may_be_untimed || random.bool();
    let (mut watermark, mut now, mut steps) = (start, 0, Vec::new());
    let keys = random.u8(1..6);
    for at in 0..80 {
        match random.u8(..10) {
            _ if at == 65 && may_outlast_time && watermark < END => {
                watermark = END;
                steps.push(Step::Watermark(END));
            }
            0 | 1 if watermark < END - 1 => {
                watermark = watermark.saturating_add(random.i64(1..8)).min(END - 1);
                steps.push(Step::Watermark(watermark));
            }
            2 | 3 => {
                now += random.i64(1..6);
                steps.push(Step::Clock(now));
            }
            _ => {
                let record = (random.u8(..keys), 100 * random.i64(0..4) + at);
                let input =
                    if random.bool() { Either::Left(record) } else { Either::Right(record) };
                let time = watermark.saturating_add(random.i64(-12..20));
                steps.push(Step::Record(input, is_timed.then_some(time)));
            }
        }
    }
    steps.extend((watermark < END).then_some(Step::Watermark(END)));
    steps.push(Step::End);
    steps
}

/// Checks an operator's kind, that restoring it changes nothing, and that damage does no harm.
pub(crate) fn check(kind: &str, traits: Traits, make: Make<'_>) {
    assert_eq!(make().kind(), kind);
    let results: usize = (0..SEEDS).map(|seed| check_restoring(make, traits, seed)).sum();
    assert!(results > 0, "{kind} emits something");
    (0..SEEDS).for_each(|seed| check_damage(make, traits, seed));
}

/// Gives the number of results.
fn check_restoring(make: Make<'_>, traits: Traits, seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let most = if seed.is_multiple_of(2) || traits.makes_watermarks { 1 } else { 3 };
    let (mut plain, mut job) = (Job::new(make, traits, 1), Job::new(make, traits, most));
    let mut results = 0;
    for (at, step) in script(&mut random, traits, seed.is_multiple_of(4)).into_iter().enumerate() {
        let place = || format!("{}, seed {seed}, step {at}: {step:?}", make().kind());
        match random.u8(..10) {
            0 => drop(job.save()),
            1 | 2 => {
                let saved = job.save();
                job.restore(saved, random.usize(1..=most))
                    .unwrap_or_else(|error| panic!("{error} in {}", place()));
                assert!(job.repeat_watermark(), "{}", place());
            }
            _ => {}
        }
        let [mut expected, mut emitted] = [&mut plain, &mut job].map(|job| job.take(step));
        for element in expected.iter_mut().chain(&mut emitted) {
            if let Element::Record(_, time) = element {
                results += 1;
                *time =
                    time.map(|time| if traits.stamps_by_subtask && most > 1 { 0 } else { time });
            }
        }
        assert_eq!(emitted, expected, "{}", place());
        assert_eq!(job.late_records(), plain.late_records(), "{}", place());
        assert_eq!(job.buffered(), plain.buffered(), "{}", place());
    }
    results
}

/// Restores damaged state, perhaps at another watermark, and runs on to the end unless it is refused.
fn check_damage(make: Make<'_>, traits: Traits, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let steps = script(&mut random, traits, seed.is_multiple_of(4));
    let (before, after) = steps.split_at(random.usize(..steps.len()));
    let mut job = Job::new(make, traits, 1);
    before.iter().for_each(|&step| drop(job.take(step)));
    let saved = job.save();
    for _ in 0..6 {
        let mut damaged = Job { now: job.now, ..Job::new(make, traits, 0) };
        damaged.marks = if random.u8(..5) == 0 { LegalMarks::new() } else { job.marks };
        let (mut common, mut entries) = saved[0].clone();
        entries.damage(&mut random);
        if traits.makes_watermarks || random.bool() {
            common.damage(&mut random);
        }
        if damaged.restore(vec![(common, entries)], 1).is_ok() {
            damaged.repeat_watermark();
            after.iter().for_each(|&step| drop(damaged.take(step)));
            damaged.save();
        }
    }
}
