//! Every kind of window, and every function of one.

use std::collections::VecDeque;
use std::hash::Hash;
use std::hint::black_box;
use std::time::Instant;

use catchment::windows::{
    Aggregate, Count, Early, Every, Firing, ProcessingTime, Session, Sliding, Tumbling,
};
use catchment::{DataStream, Watermarks};
use catchment_peers::data::{Event, Load, WINDOW};
use catchment_peers::digest::Digest;
use catchment_peers::hand::{
    self, AllSums, ClockSums, EarlyCounts, PerKey, SessionSums, SlidingFolds, SlidingSums, Stage,
    periodic_counts, shuffle, window_sums,
};

use super::{total, twins};
use crate::streams::{
    TUMBLING, add, as_event, by_key, collect, digest, events, millis, timed_events,
};
use crate::{Section, Workload};

pub(super) fn section(load: Load) -> Section {
    let mut workloads = tumbling(load);
    workloads.extend([disordered(load), early(load)]);
    workloads.extend(early_by_time(load));
    workloads.extend([over_all(load), processing_time(load)]);
    workloads.extend([2, 10, 100].into_iter().flat_map(|panes| sliding(load, panes)));
    workloads.extend(sessions(load));
    workloads.extend(counted(load));
    Section {
        title: "Windows",
        method: "Four million events under 1,000 keys, 16 to the millisecond, in windows of ten \
                 seconds. `panes` is size over slide. The sliding twin subtracts the pane that \
                 leaves, which a `reduce` cannot; `reduce_in_order` and its twin fold each \
                 record into each of its windows. Sessions close after about 200 ms, and disorder is up to a second. \
                 Early results come every ten records, 2.5 s of event time, or millisecond of the clock.",
        workloads,
    }
}

/// A workload whose twin is a stage over the load's events.
fn window<U: Hash + Send + 'static, S: Stage<Event, Out: Hash>>(
    name: &str,
    load: Load,
    catchment: impl Fn(Load) -> DataStream<U> + 'static,
    stage: impl Fn() -> S + Sync + 'static,
) -> Workload {
    let twin = move |load| total(hand::by_key(load, &stage));
    twins(&format!("window/{name}"), load, move |load| digest(catchment(load)), twin)
}

fn tumbling(load: Load) -> Vec<Workload> {
    let windows = |load| by_key(timed_events(load)).window(TUMBLING);
    let at_start = |sum: Event| Event { time: sum.time - sum.time % WINDOW, ..sum };
    let sums = move |load| windows(load).sum(|event| event.value).map(as_event);
    let result = |key, time, value| [Event { key, time, value }];
    let counts = move || hand::Tumbling::new(|count: &mut u64, _| *count += 1, result);
    let means = move || {
        let add = |mean: &mut (u64, u64), event| Mean.add(mean, &event);
        hand::Tumbling::new(add, move |key, time, mean| result(key, time, Mean.result(mean)))
    };
    let medians = move || {
        let fire = move |key, time, mut all: Vec<Event>| result(key, time, median(&mut all));
        hand::Tumbling::new(Vec::push, fire)
    };
    let process = move |load| {
        windows(load).process(move |key, window, all, out| {
            out.extend(result(key, window.start(), median(all)));
        })
    };
    let from_fn = |load| {
        let bounds = Tumbling::from_fn(|time| time / WINDOW * WINDOW..(time / WINDOW + 1) * WINDOW);
        by_key(timed_events(load)).window(bounds).sum(|event| event.value).map(as_event)
    };
    let reduce = move |load| windows(load).reduce(add).map(at_start);
    vec![
        window("tumbling/reduce", load, reduce, window_sums),
        window("tumbling/sum", load, sums, window_sums),
        window("tumbling/from_fn", load, from_fn, window_sums),
        window("tumbling/count", load, move |load| windows(load).count().map(as_event), counts),
        window(
            "tumbling/aggregate",
            load,
            move |l| windows(l).aggregate(Mean).map(as_event),
            means,
        ),
        window("tumbling/min_by", load, move |l| windows(l).min_by(rank), || best(|a, b| a < b)),
        window("tumbling/max_by", load, move |l| windows(l).max_by(rank), || best(|a, b| a > b)),
        window("tumbling/process", load, process, medians),
    ]
}

#[derive(Clone)]
struct Mean;

impl Aggregate<Event> for Mean {
    type Accumulator = (u64, u64);
    type Output = u64;

    fn create_accumulator(&mut self) -> (u64, u64) {
        (0, 0)
    }

    fn add(&mut self, accumulator: &mut (u64, u64), event: &Event) {
        self.merge(accumulator, (event.value, 1));
    }

    fn merge(&mut self, (sum, count): &mut (u64, u64), other: (u64, u64)) {
        (*sum, *count) = (*sum + other.0, *count + other.1);
    }

    fn result(&mut self, (sum, count): (u64, u64)) -> u64 {
        sum / count
    }
}

fn median(events: &mut [Event]) -> u64 {
    events.select_nth_unstable_by_key(events.len() / 2, |event| event.value).1.value
}

/// Tells any two different events of a key apart, so that no tie depends on their order.
fn rank(event: &Event) -> u64 {
    event.value << 40 | event.time as u64
}

fn best(beats: impl Fn(u64, u64) -> bool) -> impl Stage<Event, Out = Event> {
    let add = move |best: &mut Option<Event>, event| {
        if best.is_none_or(|best| beats(rank(&event), rank(&best))) {
            *best = Some(event);
        }
    };
    hand::Tumbling::new(add, |_, _, best| best)
}

fn disordered(load: Load) -> Workload {
    /// An event's value is less than this.
    const DISORDER: i64 = 1024;
    let delay = |event: Event| Event { time: event.time + event.value as i64, ..event };
    let job = move |load| {
        let watermarks = Watermarks::bounded_out_of_orderness(millis(DISORDER));
        let timed = events(load).map(delay).assign_timestamps(|event| event.time, watermarks);
        digest(by_key(timed).window(TUMBLING).sum(|event| event.value).map(as_event))
    };
    twins("window/tumbling/disordered", load, job, move |load| {
        let source = |thread| load.events(thread).map(delay);
        total(shuffle(load.parallelism, source, |e| e.key, |e| e.time - DISORDER, window_sums))
    })
}

/// Emits the count so far after every ten events of a key, and when the window is complete.
fn early(load: Load) -> Workload {
    const EVERY: u64 = 10;
    let job = |load| early_counts(load, Every::Records(EVERY));
    window("tumbling/early", load, job, || EarlyCounts::new(EVERY))
}

/// Each count, with whether it is early.
fn early_counts(load: Load, every: Every) -> DataStream<(bool, Event)> {
    let counts = by_key(timed_events(load)).window(Early(TUMBLING, every)).count();
    counts.map(|count| (count.window.firing() == Firing::Early, as_event(count)))
}

/// What an early count includes depends on how the subtasks race, so only the others are compared.
fn early_by_time(load: Load) -> [Workload; 2] {
    /// The twin's time advances more often than this, so it fires as often as catchment.
    const PERIOD: i64 = WINDOW / 4;
    let job = |every| move |load| digest(early_counts(load, every).filter_map(on_time));
    let sum = |parts: Vec<OnTime>| parts.into_iter().map(|part| part.0).sum();
    let by_event_time = move |load| sum(hand::by_key(load, || periodic_counts(|t| t / PERIOD)));
    let by_clock = move |load| {
        let start = Instant::now();
        sum(hand::by_key(load, || periodic_counts(|_| start.elapsed().as_millis() as i64)))
    };
    let (event_time, clock) = (Every::EventTime(millis(PERIOD)), Every::ProcessingTime(millis(1)));
    [
        twins("window/tumbling/early_by_event_time", load, job(event_time), by_event_time),
        twins("window/tumbling/early_by_clock", load, job(clock), by_clock),
    ]
}

fn on_time(result: (bool, Event)) -> Option<Event> {
    let (is_early, count) = black_box(result);
    (!is_early).then_some(count)
}

/// The digest of the results that are [`on_time`].
#[derive(Default)]
struct OnTime(Digest);

impl Extend<(bool, Event)> for OnTime {
    fn extend<I: IntoIterator<Item = (bool, Event)>>(&mut self, results: I) {
        self.0.extend(results.into_iter().filter_map(on_time));
    }
}

fn over_all(load: Load) -> Workload {
    let job = |load| {
        let sums = timed_events(load).window_all(TUMBLING).sum(|event| event.value);
        digest(sums.map(|sum| (sum.window.start(), sum.value)))
    };
    twins("window/tumbling/window_all", load, job, |load| {
        total(shuffle(load.parallelism, |t| load.events(t), |_| 0, |e| e.time, AllSums::default))
    })
}

/// Where the windows end depends on the clock, so only the sum of them all is compared.
fn processing_time(load: Load) -> Workload {
    let job = |load| {
        let windows = by_key(events(load)).window(ProcessingTime(Tumbling::of(millis(5))));
        let sums = collect(windows.sum(|event| event.value).map(|sum| sum.value));
        Digest::of([sums.iter().sum::<u64>()])
    };
    twins("window/tumbling/processing_time", load, job, |load| {
        let sums: Vec<Vec<u64>> = hand::by_key(load, || ClockSums::new(millis(5)));
        Digest::of([sums.iter().flatten().sum::<u64>()])
    })
}

fn sliding(load: Load, panes: i64) -> [Workload; 3] {
    let shape = Sliding::of(millis(WINDOW), millis(WINDOW / panes));
    let windows = move |load| by_key(timed_events(load)).window(shape);
    let (twin, pair) = (move || SlidingSums::new(panes), |sum: Event| (sum.key, sum.value));
    let name = |function| format!("sliding/{function}/panes={panes:03}");
    let sums = move |load| windows(load).sum(|event| event.value).map(|sum| (sum.key, sum.value));
    let any_order = move |load| windows(load).in_any_order().reduce(add).map(pair);
    [
        window(&name("sum"), load, sums, twin),
        window(&name("reduce_in_any_order"), load, any_order, twin),
        window(
            &name("reduce_in_order"),
            load,
            move |l| windows(l).reduce(add).map(pair),
            move || SlidingFolds::new(panes),
        ),
    ]
}

fn sessions(load: Load) -> [Workload; 2] {
    // The millisecond of slack keeps a session open for an event that comes just as it ends.
    let keyed = |load| {
        let watermarks = Watermarks::bounded_out_of_orderness(millis(1));
        by_key(events(load).assign_timestamps(|event| event.time, watermarks))
    };
    let gap = |event: &Event| 72 + event.value as i64 / 4;
    let fixed = move |load| {
        keyed(load).window(Session::with_gap(millis(200))).sum(|event| event.value).map(as_event)
    };
    let dynamic = move |load| {
        let sessions = Session::with_dynamic_gap(move |event: &Event| millis(gap(event)));
        keyed(load).window(sessions).sum(|event| event.value).map(as_event)
    };
    [
        window("session/fixed_gap", load, fixed, || SessionSums::new(|_| 200)),
        window("session/dynamic_gap", load, dynamic, move || SessionSums::new(gap)),
    ]
}

/// Which events share a window depends on their order, so these add up the keys.
fn counted(load: Load) -> [Workload; 2] {
    const SIZE: u64 = 100;
    const SLIDE: u64 = 10;
    let job = |windows: Count| {
        move |load| by_key(events(load)).window(windows).sum(|event| event.key).map(|sum| sum.value)
    };
    let tumble = |(count, sum): &mut (u64, u64), event: Event| {
        (*count, *sum) = (*count + 1, *sum + event.key);
        count.is_multiple_of(SIZE).then(|| std::mem::take(sum))
    };
    let slide = |(count, latest): &mut (u64, VecDeque<u64>), event: Event| {
        *count += 1;
        latest.truncate(SIZE as usize - 1);
        latest.push_front(event.key);
        count.is_multiple_of(SLIDE).then(|| latest.iter().sum::<u64>())
    };
    let (tumbling, sliding) = (job(Count::of(SIZE)), job(Count::of(SIZE).every(SLIDE)));
    [
        window("count/tumbling", load, tumbling, move || PerKey::new(Event::key, tumble)),
        window("count/sliding", load, sliding, move || PerKey::new(Event::key, slide)),
    ]
}
