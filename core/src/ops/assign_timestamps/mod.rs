mod saved;

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem;

use crate::BoxError;
use crate::plumbing::{
    Batch, Context, Gauges, LegalMarks, Mark, Marks, Operator, Outlet, Progress, Resolution,
    Stateful,
};
use crate::time::{Quiet, Tick, TimeError, TimeUnit, WatermarkGenerator, Watermarks};

/// Gives each record a timestamp, and replaces the stream's watermarks by generated ones.
///
/// # Errors
/// If a duration in `watermarks` is not valid.
pub fn assign_timestamps<T, F, G>(
    timestamp: F,
    watermarks: Watermarks<G>,
) -> Result<impl Operator<T, T> + Stateful<Key = (), Value = Vec<u8>, Other = ()>, TimeError>
where
    F: FnMut(&T) -> i64,
    G: WatermarkGenerator<T>,
{
    let Watermarks { mut generator, unit, idle_timeout, patience, .. } = watermarks;
    generator.prepare(unit)?;
    let timeout = idle_timeout.map(|time| TimeUnit::Millis.positive_count("idle timeout", time));
    let patience = patience.map(|time| TimeUnit::Millis.positive_count("silence", time));
    Ok(Assign {
        timestamp,
        generator,
        resolution: Resolution::all(),
        legal: LegalMarks::new(),
        idle_timeout: timeout.transpose()?,
        idle_at: None,
        quiet: patience.transpose()?.map(|patience| Quiet::new(patience, unit)),
        incoming: Marks::default(),
        is_resuming: false,
        records: PhantomData,
    })
}

struct Assign<T, F, G> {
    timestamp: F,
    generator: G,
    resolution: Resolution,
    legal: LegalMarks,
    idle_timeout: Option<i64>,
    /// When the silence so far will have lasted too long. Unknown until the first call.
    idle_at: Option<i64>,
    quiet: Option<Quiet>,
    /// The marks that the batch came with. Empty between calls.
    incoming: Marks,
    /// Whether it has been restored, and has yet to emit the marks that `legal` stands for.
    is_resuming: bool,
    records: PhantomData<fn(T)>,
}

impl<T, F, G> Assign<T, F, G> {
    /// Stamps the records from the first that has no timestamp yet up to `end`.
    #[inline]
    fn stamp(&mut self, batch: &mut Batch<T>, end: usize)
    where
        F: FnMut(&T) -> i64,
        G: WatermarkGenerator<T>,
    {
        let start = batch.stamped();
        if start == end {
            return;
        }
        self.set_idle(batch, start, false);
        let Self { timestamp, generator, resolution, legal, .. } = self;
        if let Some(offset) = generator.offset() {
            let trailing = Trailing { batch, start, offset, resolution, legal };
            return trailing.batch.stamp_until(end, timestamp);
        }
        let mut highest = legal.watermark();
        let mut unstamped = batch.unstamped(end);
        let mut sent = Some(highest);
        while let Some(last) = sent {
            let alike = resolution.alike_up_to(last);
            sent = unstamped.stamp_to_watermark(|record| {
                let time = timestamp(record);
                let watermark = generator.on_event(record, time).unwrap_or(i64::MIN);
                highest = highest.max(watermark);
                (time, (watermark > alike).then_some(watermark))
            });
        }
        drop(unstamped);
        self.legal.follow(batch);
        self.raise(batch, end, highest);
    }

    /// Reads the clock, if silence makes a difference.
    fn tick(&self, cx: &Context<'_>) -> Option<Tick> {
        let Self { idle_timeout, ref quiet, .. } = *self;
        let tick = || Tick { now: cx.clock.now(), held_back: cx.held_back, idle_timeout };
        (idle_timeout.is_some() || quiet.is_some()).then(tick)
    }

    /// Adds the watermark that no record has given, after a batch of `len` records.
    fn conclude(&mut self, batch: &mut Batch<T>, len: usize, tick: Option<Tick>)
    where
        G: WatermarkGenerator<T>,
    {
        let mut watermark = self.generator.after_batch();
        if let Some((quiet, tick)) = self.quiet.as_mut().zip(tick) {
            let by_records = self.legal.watermark().max(watermark.unwrap_or(i64::MIN));
            if let Some(moved) = quiet.advance(tick.now, len == 0 && !tick.held_back, by_records) {
                self.generator.on_advance(moved);
                watermark = Some(moved);
            }
        }
        if let Some(watermark) = watermark {
            let is_idle = self.legal.is_idle();
            self.legal.catch_up(watermark, is_idle, &mut |mark| batch.mark_at(len, mark));
        }
    }

    fn raise(&mut self, batch: &mut Batch<T>, at: usize, watermark: i64) {
        self.legal.raise_with(watermark, |mark| batch.mark_at(at, mark));
    }

    fn set_idle(&mut self, batch: &mut Batch<T>, at: usize, idle: bool) {
        self.legal.set_idle_with(idle, |mark| batch.mark_at(at, mark));
    }
}

impl<T, F: FnMut(&T) -> i64, G: WatermarkGenerator<T>> Operator<T, T> for Assign<T, F, G> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<T>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        self.resume(out, cx);
        let len = input.records().len();
        let was_idle = self.legal.is_idle();
        let tick = self.tick(cx);
        tick.into_iter().for_each(|tick| self.generator.before_batch(tick));
        input.strip_timestamps();
        input.take_marks(&mut self.incoming);
        let handover = Handover { input, out };
        let input = &mut *handover.input;

        let mut incoming = mem::take(&mut self.incoming);
        for (at, mark) in incoming.iter() {
            if matches!(mark, Mark::Watermark(time) if time < i64::MAX) {
                continue;
            }
            self.stamp(input, at);
            self.set_idle(input, at, mark == Mark::Idle);
            if let Mark::Watermark(end) = mark {
                self.raise(input, at, end);
            }
        }
        incoming.clear();
        self.incoming = incoming;
        self.stamp(input, len);

        self.conclude(input, len, tick);
        if let Some(timeout) = self.idle_timeout {
            let now = cx.clock.now();
            match self.idle_at {
                Some(idle_at) if len == 0 && !cx.held_back && !was_idle => {
                    if now >= idle_at {
                        self.set_idle(input, len, true);
                    }
                }
                _ => self.idle_at = Some(now.saturating_add(timeout)),
            }
        }
        Ok(Progress::Done)
    }

    fn end(&mut self, out: &mut Outlet<T>, cx: &Context<'_>) -> Result<Progress, BoxError> {
        self.resume(out, cx);
        Ok(Progress::Done)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        self.resolution = downstream.clone();
        self.generator.resolve(downstream);
        Resolution::none()
    }

    fn wake_at(&self) -> Option<i64> {
        if self.is_resuming {
            return Some(i64::MIN);
        }
        let watermark = self.legal.watermark();
        if watermark == i64::MAX || (self.idle_timeout.is_none() && self.quiet.is_none()) {
            return None;
        }
        let watching = self.idle_timeout.is_some() && !self.legal.is_idle();
        let idle_at = watching.then(|| self.idle_at.unwrap_or(i64::MIN));
        let quiet =
            self.quiet.as_ref().and_then(|quiet| quiet.wake_at(watermark, &self.resolution));
        [idle_at, quiet, self.generator.wake_at()].into_iter().flatten().min()
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.generator.partitions().unwrap_or(0), ..Gauges::default() }
    }
}

/// Adds the watermarks that trail the timestamps from `start` on, also when user code panics before
/// the last of those. Done apart from reading them, that takes a third of the time.
struct Trailing<'a, T> {
    batch: &'a mut Batch<T>,
    start: usize,
    offset: i64,
    resolution: &'a Resolution,
    legal: &'a mut LegalMarks,
}

impl<T> Drop for Trailing<'_, T> {
    fn drop(&mut self) {
        let Self { batch, start, offset, resolution, legal } = self;
        let highest = batch.add_watermarks(*start, *offset, resolution, legal.watermark());
        legal.follow(batch);
        legal.raise_with(highest, |mark| batch.mark_at(batch.stamped(), mark));
    }
}

/// Emits the records that have their timestamps, also when user code panics before the last.
struct Handover<'a, T> {
    input: &'a mut Batch<T>,
    out: &'a mut Outlet<T>,
}

impl<T> Drop for Handover<'_, T> {
    fn drop(&mut self) {
        self.input.move_front(self.input.stamped(), &mut self.out.batch);
    }
}
