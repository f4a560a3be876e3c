//! What a watermark after every record costs the operators that read it.

use std::convert::identity;

use catchment::windows::Session;
use catchment::{DataStream, Watermarks};
use catchment_peers::data::{Event, Load};
use catchment_peers::digest::Digest;

use crate::streams::{as_event, by_key, digest, environment, millis};
use crate::workload::CATCHMENT;
use crate::{Section, Target, Workload};

const SPARSE: &str = "a watermark per 4,096";

/// How often the sources give a watermark.
#[derive(Clone, Copy)]
enum Marks {
    Dense,
    Sparse,
}

pub(super) fn section(load: Load) -> Section {
    type Job = fn(Load, Marks) -> Digest;
    let jobs: [(&str, Job); 4] =
        [("process", process), ("sessions", sessions), ("timers", timers), ("join", join)];
    let workloads = jobs.into_iter().flat_map(|(name, job)| {
        [2, 8, 32].map(|parallelism| {
            let load = Load { parallelism, ..load };
            let name = format!("wide/watermarks/{name}/parallelism={parallelism:02}");
            Workload::per_record(name, load.records)
                .timing(SPARSE, move || job(load, Marks::Sparse), identity)
                .timing(CATCHMENT, move || job(load, Marks::Dense), identity)
                .target(Target::Within(1.5, &[SPARSE]))
        })
    });
    Section {
        title: "Dense watermarks",
        method: "A million events under 1,000 keys, one to the millisecond, so that each raises \
                 the watermark. Beside it runs the same job with a watermark after every 4,096 \
                 records of a subtask. The process function counts, sessions close after three \
                 seconds, each event sets a timer 16 seconds ahead, and the interval join reaches \
                 800 ms each way.",
        workloads: workloads.collect(),
    }
}

/// A subtask's events, each at the time of its index.
fn events(load: Load, subtask: usize) -> impl Iterator<Item = Event> + Send {
    let at = |(event, index)| Event { time: index as i64, ..event };
    load.events(subtask).zip(load.indices(subtask)).map(at)
}

/// The millisecond of slack keeps a session open for an event that comes just as it ends.
fn stamp(events: DataStream<Event>, marks: Marks) -> DataStream<Event> {
    let (time, mut seen) = (|event: &Event| event.time, 0_u64);
    let sparse = move |_: &Event, time: i64| {
        seen += 1;
        seen.is_multiple_of(4096).then_some(time - 2)
    };
    match marks {
        Marks::Dense => {
            events.assign_timestamps(time, Watermarks::bounded_out_of_orderness(millis(1)))
        }
        Marks::Sparse => events.assign_timestamps(time, Watermarks::from_fn(sparse)),
    }
}

fn source(load: Load, marks: Marks) -> DataStream<Event> {
    stamp(environment(load).generate(move |subtask, _| events(load, subtask)), marks)
}

fn process(load: Load, marks: Marks) -> Digest {
    digest(by_key(source(load, marks)).process(|count: &mut Option<u64>, event, cx| {
        let count = count.get_or_insert(0);
        *count += 1;
        cx.push((event.key, *count));
    }))
}

fn sessions(load: Load, marks: Marks) -> Digest {
    let sessions = by_key(source(load, marks)).window(Session::with_gap(millis(3_000)));
    digest(sessions.sum(|event| event.value).map(as_event))
}

fn timers(load: Load, marks: Marks) -> Digest {
    digest(by_key(source(load, marks)).process_with_timers(
        |_: &mut Option<()>, event, cx| cx.register_event_time_timer(event.time + 16_000),
        |_, timer, cx| cx.push((timer.time, *cx.key())),
    ))
}

fn join(load: Load, marks: Marks) -> Digest {
    let (env, both) = (environment(load), Load { parallelism: 2 * load.parallelism, ..load });
    let [left, right] = [0, 1].map(|side| {
        by_key(stamp(env.generate(move |subtask, _| events(both, 2 * subtask + side)), marks))
    });
    digest(left.interval_join(right, -800..=800).apply(|l, r| (l.value, r.value)))
}
