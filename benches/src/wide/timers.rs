//! Timers.

use std::time::{Duration, Instant};

use catchment::{KeyedContext, TimeUnit, Timer, Watermarks};
use catchment_peers::data::{Event, Load};
use catchment_peers::hand::{self, PerKey, Reminders, Timeouts};

use super::{total, twins};
use crate::streams::{by_key, digest, environment, events, timed_events};
use crate::{Section, Workload};

/// So long that no key falls silent for as long, until the input ends.
const TIMEOUT: i64 = 10_000;

pub(super) fn section(load: Load) -> Section {
    Section {
        title: "Timers",
        method: "Two million events under 1,000 keys. Each sets a timer that fires one or a \
                 hundred seconds later, beside a binary heap; or it replaces its key's timer, \
                 beside a map of deadlines.",
        workloads: vec![
            reminders("16k_pending", load, 1_000),
            reminders("1.6m_pending", load, 100_000),
            in_nanoseconds(load),
            timeouts(load),
            clock_timeouts(load),
        ],
    }
}

fn fire<S>(state: &mut Option<S>, timer: Timer, cx: &mut KeyedContext<'_, u64, (i64, u64)>) {
    *state = None;
    cx.push((timer.time, *cx.key()));
}

fn reminders(name: &str, load: Load, delay: i64) -> Workload {
    let job = move |load| {
        digest(by_key(timed_events(load)).process_with_timers(
            move |_: &mut Option<()>, event, cx| cx.register_event_time_timer(event.time + delay),
            fire,
        ))
    };
    let twin = move |load| total(hand::by_key(load, || Reminders::new(delay)));
    twins(&format!("timer/{name}"), load, job, twin)
}

/// The reminders of a second, in a job that counts nanoseconds.
fn in_nanoseconds(load: Load) -> Workload {
    const MILLI: i64 = 1_000_000;
    let job = |load: Load| {
        let env = environment(load).set_time_unit(TimeUnit::Nanos);
        let events = env.generate(move |subtask, _| load.events(subtask));
        let timed = events.assign_timestamps(|event| event.time * MILLI, Watermarks::monotonic());
        digest(by_key(timed).process_with_timers(
            |_: &mut Option<()>, event, cx| {
                cx.register_event_time_timer((event.time + 1_000) * MILLI)
            },
            |_, timer, cx| cx.push((timer.time / MILLI, *cx.key())),
        ))
    };
    twins("timer/in_nanoseconds", load, job, |load| {
        total(hand::by_key(load, || Reminders::new(1_000)))
    })
}

fn timeouts(load: Load) -> Workload {
    let job = |load| {
        digest(by_key(timed_events(load)).process_with_timers(
            |deadline: &mut Option<i64>, event, cx| {
                let later = event.time + TIMEOUT;
                if deadline.is_none_or(|deadline| deadline < later) {
                    deadline.inspect(|&earlier| cx.delete_event_time_timer(earlier));
                    cx.register_event_time_timer(*deadline.insert(later));
                }
            },
            fire,
        ))
    };
    twins("timer/replaced", load, job, |load| total(hand::by_key(load, || Timeouts::new(TIMEOUT))))
}

/// The timers are an hour away, so they fire only at the end, and emit nothing. Each event emits its key.
fn clock_timeouts(load: Load) -> Workload {
    const HOUR: Duration = Duration::from_secs(3600);
    let job = |load| {
        digest(by_key(events(load)).process_with_timers(
            |deadline: &mut Option<i64>, event, cx| {
                let later = cx.current_processing_time() + HOUR.as_millis() as i64;
                if *deadline != Some(later) {
                    deadline.inspect(|&earlier| cx.delete_processing_time_timer(earlier));
                    cx.register_processing_time_timer(*deadline.insert(later));
                }
                cx.push((0_i64, event.key));
            },
            |_, _, _| (),
        ))
    };
    let put_off = |deadline: &mut Option<Instant>, event: Event| {
        *deadline = Some(Instant::now() + HOUR);
        Some((0_i64, event.key))
    };
    twins("timer/replaced_in_processing_time", load, job, move |load| {
        total(hand::by_key(load, || PerKey::new(Event::key, put_off)))
    })
}
