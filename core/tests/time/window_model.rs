//! Runs a window job, decoded from any bytes, on the real operator and on a naive one.
//!
//! It needs only `catchment_core`, so that a fuzz target can include it by path.

use std::cmp::{Ordering, Reverse};
use std::time::Duration;

use catchment_core::ops::window::{self, Options, WindowFunction};
use catchment_core::plumbing::{
    Batch, Context, Element, Gauges, Mark, Operator, Outlet, Progress, Resolution,
};
use catchment_core::windows::{Assigner, Count, Session, Sliding, Window, Windowed};
use catchment_core::{ByValue, OutputTag};

const LATE: OutputTag<Record> = OutputTag::new("late");

/// A record is a list of numbers, so that a fold can show what it was given, and in what order.
type Record = (u8, Vec<u64>);

/// What is compared: the watermark before it, its timestamp, its bounds if any, and the record.
type Row = (i64, i64, Option<(i64, i64)>, Record);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Sliding { size: u64, slide: u64, offset: u64 },
    Session { gap: u64 },
    DynamicSession,
    Count { size: u64, slide: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Reduce,
    ReduceInAnyOrder,
    Sum,
    MaxBy,
    Process,
}

#[derive(Debug)]
struct Job {
    kind: Kind,
    function: Function,
    lateness: u64,
    reads_late: bool,
    /// Whether the real operator is sent only the watermarks that it asks for.
    sparing: bool,
    batch: usize,
    outlet: usize,
    /// Whether the operator is out of time whenever it asks.
    hurried: bool,
    script: Vec<Element<Record>>,
}

/// Panics if the two implementations differ on the job that `bytes` stand for.
pub(crate) fn check(bytes: &[u8]) {
    let job = decode(bytes);
    let millis = Duration::from_millis;
    let real = match job.kind {
        Kind::Sliding { size, slide, offset } => {
            real(&job, Sliding::of(millis(size), millis(slide)).with_offset(millis(offset)))
        }
        Kind::Session { gap } => real(&job, Session::with_gap(millis(gap))),
        Kind::DynamicSession => {
            real(&job, Session::with_dynamic_gap(move |record: &Record| millis(gap_of(record))))
        }
        Kind::Count { size, slide } => real(&job, Count::of(size).every(slide)),
    };
    assert_eq!(comparable(&job, real), comparable(&job, naive(&job)), "{job:?}");
}

fn decode(bytes: &[u8]) -> Job {
    use Function::{MaxBy, Process, Reduce, ReduceInAnyOrder, Sum};

    let (header, body) = bytes.split_at(bytes.len().min(11));
    let pick = |at: usize, choices: u8| header.get(at).map_or(0, |byte| byte % choices);
    let choose = |at: usize, choices: u8| usize::from(pick(at, choices));
    let unit = if pick(10, 8) == 7 { i64::MAX as u64 / 16 } else { 1 };
    let size = 1 + u64::from(pick(1, 16));
    let slide = 1 + u64::from(pick(2, 7));
    let offset = u64::from(pick(3, 9));
    let kind = match pick(0, 7) {
        0 => Kind::Sliding { size: size * unit, slide: size * unit, offset },
        1..=3 => Kind::Sliding { size: size * unit, slide: slide * unit, offset },
        4 => Kind::Session { gap: slide * unit },
        5 => Kind::DynamicSession,
        _ => Kind::Count { size: size.div_ceil(2), slide },
    };
    let mut now = [0, -30, i64::MIN, i64::MAX - 60][choose(4, 4)];
    let mut script = Vec::new();
    let mut watermark = i64::MIN;
    for (number, pair) in body.chunks_exact(2).enumerate() {
        now = now.saturating_add([0, 0, 1, 1, 2, 3, 1, 11][usize::from(pair[0] % 8)]);
        let time = now.saturating_sub([0, 0, 0, 1, 2, 3, 5, 8, 13, 21][usize::from(pair[1] % 10)]);
        match pair[0] / 8 % 4 {
            3 if time > watermark && time < i64::MAX => {
                watermark = time;
                script.push(Element::Mark(Mark::Watermark(time)));
            }
            key => script.push(Element::Record((key % 3, vec![number as u64]), Some(time))),
        }
    }
    script.push(Element::Mark(Mark::Watermark(i64::MAX)));
    Job {
        kind,
        function: [Reduce, ReduceInAnyOrder, Sum, MaxBy, Process][choose(5, 5)],
        lateness: [0, 0, 0, 1, 4, 9, i64::MAX as u64][choose(6, 7)],
        reads_late: pick(7, 4) < 2,
        sparing: pick(7, 2) == 1,
        batch: [1, 3, 1000][choose(8, 3)],
        outlet: [1, 2, 1000][choose(9, 3)],
        hurried: choose(9, 6) >= 3,
        script,
    }
}

fn gap_of(record: &Record) -> u64 {
    1 + record.1[0] * 7 % 11
}

fn term(number: u64) -> u64 {
    number * number + 1
}

fn rank(number: u64) -> u64 {
    number * 5 % 4
}

/// The rows and the number of dropped records, without what the job does not promise.
fn comparable(job: &Job, (mut rows, dropped): (Vec<Row>, u64)) -> (Vec<Row>, u64) {
    let merges = matches!(job.kind, Kind::Session { .. } | Kind::DynamicSession);
    for (watermark, _, _, (_, numbers)) in &mut rows {
        if merges || job.function == Function::ReduceInAnyOrder {
            numbers.sort_unstable();
        }
        if job.sparing {
            *watermark = 0;
        }
    }
    rows.sort();
    (rows, dropped)
}

fn real(job: &Job, assigner: impl Assigner<Record>) -> (Vec<Row>, u64) {
    let bounds = |window: Window| Some((window.start(), window.end()));
    let join = |(key, a): Record, (_, b): Record| (key, [a, b].concat());
    let labelled = move |result: Windowed<u8, Record>| (bounds(result.window), result.value);
    match job.function {
        Function::Reduce | Function::ReduceInAnyOrder => {
            drive(job, assigner, window::reduce(join, labelled), |row| row)
        }
        Function::Sum => {
            let sum = window::sum(|record: &Record| term(record.1[0]));
            drive(job, assigner, sum, |sum| (bounds(sum.window), (sum.key, vec![sum.value])))
        }
        Function::MaxBy => {
            let max = window::extreme(Ordering::Greater, |record: &Record| rank(record.1[0]));
            drive(job, assigner, max, |record| (None, record))
        }
        Function::Process => {
            let list = window::process(move |key, window, records: &mut [Record], out| {
                out.push((bounds(window), (key, records.iter().map(|r| r.1[0]).collect())));
            });
            drive(job, assigner, list, |row| row)
        }
    }
}

fn drive<F: WindowFunction<Record, u8>>(
    job: &Job,
    assigner: impl Assigner<Record>,
    function: F,
    view: impl Fn(F::Out) -> (Option<(i64, i64)>, Record),
) -> (Vec<Row>, u64) {
    let mut options = Options::default();
    options.allowed_lateness = Duration::from_millis(job.lateness);
    options.late = Some(LATE);
    options.any_order = job.function == Function::ReduceInAnyOrder;
    let key = ByValue(|record: &Record| record.0);
    let mut operator = assigner.operator(key, function, options).expect("the job is valid");
    let wanted =
        operator.resolve(&if job.sparing { Resolution::none() } else { Resolution::all() });
    let mut out = Outlet::new(job.outlet);
    if job.reads_late {
        out.side(LATE);
    }

    let cx = Context { out_of_time: &|| job.hurried, ..Context::default() };
    let mut rows = Vec::new();
    let mut sent = i64::MIN;
    let mut seen = [i64::MIN; 2];
    for chunk in job.script.chunks(job.batch) {
        let mut input = Batch::new();
        for element in chunk.iter().cloned() {
            match element {
                Element::Record(record, time) => input.push(record, time),
                Element::Mark(Mark::Watermark(time)) if time >= wanted.next_after(sent) => {
                    input.mark(Mark::Watermark(time));
                    sent = time;
                }
                Element::Mark(_) => {}
            }
        }
        let mut progress = Progress::Paused;
        while progress == Progress::Paused {
            progress = operator.process(&mut input, &mut out, &cx).unwrap();
            assert!(out.batch().records().len() <= job.outlet, "the outlet overflows: {job:?}");
            gather(out.batch(), &mut seen[0], &mut rows, &view);
            if job.reads_late {
                gather(out.side(LATE), &mut seen[1], &mut rows, |(key, late)| (None, (!key, late)));
            }
        }
        assert!(input.is_empty() && seen[0] == sent, "all was taken and passed on: {job:?}");
    }
    let gauges = operator.gauges();
    if !matches!(job.kind, Kind::Count { .. }) {
        assert_eq!(
            Gauges { late: 0, first_late: None, ..gauges },
            Gauges::default(),
            "nothing is left: {job:?}"
        );
    }
    assert_eq!(gauges.first_late.is_some(), gauges.late > 0, "{job:?}");
    (rows, gauges.late)
}

fn gather<T>(
    batch: &mut Batch<T>,
    watermark: &mut i64,
    rows: &mut Vec<Row>,
    view: impl Fn(T) -> (Option<(i64, i64)>, Record),
) {
    for element in batch.drain() {
        match element {
            Element::Record(record, time) => {
                let (bounds, record) = view(record);
                rows.push((*watermark, time.expect("results have timestamps"), bounds, record));
            }
            Element::Mark(Mark::Watermark(time)) if time > *watermark => *watermark = time,
            Element::Mark(mark) => panic!("{mark:?} after the watermark {watermark}"),
        }
    }
}

/// A window of the naive implementation, with bounds that cannot overflow.
#[derive(Clone)]
struct Live {
    key: u8,
    start: i128,
    end: i128,
    numbers: Vec<u64>,
}

fn fit(time: i128) -> i64 {
    time.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Live {
    fn last(&self) -> i64 {
        fit(self.end - 1)
    }

    fn row(&self, job: &Job, watermark: i64) -> Row {
        let numbers = self.numbers.iter().copied();
        let value = match job.function {
            Function::Sum => vec![numbers.map(term).sum()],
            Function::MaxBy => Vec::from_iter(numbers.max_by_key(|&n| (rank(n), Reverse(n)))),
            _ => numbers.collect(),
        };
        let bounds = (job.function != Function::MaxBy).then(|| (fit(self.start), fit(self.end)));
        (watermark, self.last(), bounds, (self.key, value))
    }
}

fn naive(job: &Job) -> (Vec<Row>, u64) {
    let mut live = Vec::<Live>::new();
    let mut rows = Vec::new();
    let mut dropped = 0;
    let mut history = [const { Vec::new() }; 3];
    let mut watermark = i64::MIN;
    let expired = |last: i64, watermark| last.saturating_add_unsigned(job.lateness) <= watermark;
    for element in &job.script {
        let (record, time) = match *element {
            Element::Record(ref record, Some(time)) => (record, time),
            Element::Mark(Mark::Watermark(next)) => {
                let due = live.iter().filter(|w| watermark < w.last() && w.last() <= next);
                rows.extend(due.map(|window| window.row(job, watermark)));
                live.retain(|window| !expired(window.last(), next));
                watermark = next;
                continue;
            }
            _ => unreachable!("the script has only stamped records and watermarks"),
        };
        let (key, at) = (record.0, i128::from(time));
        let own = |start, size: u64| Live {
            key,
            start,
            end: start + i128::from(size),
            numbers: record.1.clone(),
        };
        let (windows, merges) = match job.kind {
            Kind::Sliding { size, slide, offset } => {
                let latest = at - (at - i128::from(offset)).rem_euclid(slide.into());
                let all = (0..).map(|back| own(latest - back * i128::from(slide), size));
                (all.take_while(|window| window.end > at).collect(), false)
            }
            Kind::Session { gap } => (vec![own(at, gap)], true),
            Kind::DynamicSession => (vec![own(at, gap_of(record))], true),
            Kind::Count { size, slide } => {
                let all = &mut history[usize::from(key)];
                all.push(record.1[0]);
                if all.len() % slide as usize == 0 {
                    let numbers = all[all.len().saturating_sub(size as usize)..].to_vec();
                    let (start, end) = (i128::MIN, i128::MAX);
                    rows.push(Live { key, start, end, numbers }.row(job, watermark));
                }
                continue;
            }
        };
        let mut added = false;
        for mut window in windows {
            let (start, end) = (window.start, window.end);
            let belongs = |other: &mut Live| match merges {
                true => other.key == key && other.start <= end && start <= other.end,
                false => other.key == key && other.start == start,
            };
            for other in live.extract_if(.., belongs) {
                (window.start, window.end) =
                    (window.start.min(other.start), window.end.max(other.end));
                window.numbers = [other.numbers, window.numbers].concat();
            }
            if !expired(window.last(), watermark) {
                added = true;
                rows.extend((window.last() <= watermark).then(|| window.row(job, watermark)));
                live.push(window);
            }
        }
        if !added && expired(time, watermark) {
            rows.extend(job.reads_late.then(|| (watermark, time, None, (!key, record.1.clone()))));
            dropped += u64::from(!job.reads_late);
        }
    }
    (rows, dropped)
}
