//! A job and its script as plain data, decoded from bytes.
//!
//! The clock moves by tens of milliseconds. Each kind of deadline has a last digit of its own, so
//! that no two fall together and the order of all is known.

use std::collections::BTreeMap;

use crate::common::{Choices, Engine, Scope};

/// The size of the windows in event time, and of those in processing time.
pub(super) const WINDOW: i64 = 30;

/// From a record to its processing-time timer, and from that to the next if it repeats.
pub(super) const CLOCK_DELAY: i64 = 25;
pub(super) const CLOCK_PERIOD: i64 = 20;

/// The period of early results, and the lifetime of state.
pub(super) const EARLY_PERIOD: i64 = 40;
pub(super) const LIFETIME: i64 = 30;

#[derive(Debug)]
pub(crate) struct Plan {
    pub(super) engine: Engine,
    pub(super) inputs: Vec<Input>,
    /// The widths of the maps after the union of the inputs.
    pub(super) maps: Vec<usize>,
    /// Each reads the union, with this many subtasks.
    pub(super) consumers: Vec<(Consumer, usize)>,
    pub(super) steps: Vec<Step>,
    /// Otherwise the one input that the steps leave open is closed.
    pub(super) ends_by_stop: bool,
}

#[derive(Debug)]
pub(super) struct Input {
    pub(super) lag: i64,
    pub(super) idle_timeout: Option<i64>,
    /// The widths of the maps before its timestamps are assigned, and after.
    pub(super) maps: [Vec<usize>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Consumer {
    Timers,
    EventTimeWindows,
    ProcessingTimeWindows,
    /// Counts of all records, early by the clock.
    EarlyTotals,
    /// Counts that expire by the clock.
    ExpiringCounts,
}

#[derive(Debug)]
pub(super) enum Step {
    Send(usize, Vec<Record>),
    MarkIdle(usize),
    Close(usize),
    AdvanceClock(i64),
}

/// It owns no heap, unlike the records of the other generators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Record {
    pub(super) key: u8,
    pub(super) time: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Seen { time: i64, watermark: i64, now: i64 },
    WatermarkTimer { time: i64, is_ending: bool },
    ClockTimer { time: i64, is_ending: bool },
    Window { last: i64, count: u64 },
    Late { time: i64 },
    Count { count: u64, is_early: bool },
}

/// In order, for each consumer's main or side output and each key.
pub(super) type Events = BTreeMap<(Consumer, bool, u8), Vec<Event>>;

/// The event-time timer that a record sets, which is always ahead of the watermark.
pub(super) fn event_timer_for(record: Record, watermark: i64) -> i64 {
    record.time.max(watermark + 1) + 4
}

/// The event-time timer that another sets. Some chains would go on for ever, but for the end.
pub(super) fn next_event_timer(time: i64, is_ending: bool) -> Option<i64> {
    (time % 8 == 0 && !is_ending).then_some(time + 16)
}

/// Whether a key's processing-time timers set others, even at the end.
pub(super) fn has_heartbeat(key: u8) -> bool {
    key == 0
}

impl Plan {
    pub(crate) fn new(bytes: &[u8], scope: Scope) -> Self {
        use Consumer::*;

        let choices = &mut Choices::new(bytes);
        let engine = Engine::choose(choices, scope);
        let maps = |choices: &mut Choices<'_>| {
            Vec::from_iter((0..choices.pick(&[0, 0, 1, 2])).map(|_| engine.width(choices)))
        };
        let inputs = (1..=1 + choices.below(3) as i64).map(|last_digit| Input {
            lag: choices.pick(&[0, 20]),
            idle_timeout: choices.pick(&[None, Some(10), Some(40)]).map(|tens| tens + last_digit),
            maps: [maps(choices), maps(choices)],
        });
        let inputs = Vec::from_iter(inputs);
        let consumers: &[&[Consumer]] = &[
            &[Timers],
            &[EventTimeWindows],
            &[Timers, EventTimeWindows, ProcessingTimeWindows],
            &[EventTimeWindows, EarlyTotals, ExpiringCounts],
        ];
        let consumers = choices.pick(consumers).iter().map(|&kind| (kind, engine.width(choices)));
        Self {
            engine,
            consumers: consumers.collect(),
            maps: maps(choices),
            ends_by_stop: choices.flip(),
            steps: steps(choices, inputs.len()),
            inputs,
        }
    }
}

fn steps(choices: &mut Choices<'_>, inputs: usize) -> Vec<Step> {
    let mut open = Vec::from_iter(0..inputs);
    let mut times = vec![100; inputs];
    let mut steps = Vec::new();
    for _ in 0..choices.below(24) {
        let input = choices.pick(&open);
        steps.push(match choices.below(10) {
            0..5 => {
                let record = |_| {
                    times[input] += choices.pick(&[1, 3, 10, 10, 50]);
                    let time = times[input] - choices.pick(&[0, 0, 0, 7, 45]);
                    Record { key: choices.below(4) as u8, time }
                };
                Step::Send(input, (0..=steps.len() % 3 * 3).map(record).collect())
            }
            5 => Step::MarkIdle(input),
            6 if open.len() > 1 => {
                open.retain(|&other| other != input);
                Step::Close(input)
            }
            _ => Step::AdvanceClock(choices.pick(&[10, 20, 50])),
        });
    }
    // Inputs that ended together would move the watermark in an unknown order.
    steps.extend(open[1..].iter().map(|&input| Step::Close(input)));
    steps
}
