//! The process functions that a stage picks by `program`.

use std::collections::BTreeMap;

use catchment::{DataStream, Either, KeySelector, KeyedContext, KeyedStream, Timer};

use crate::case::{Args, Program, pair};
use crate::interpreter::{Item, SIDE};

type Context<'a> = KeyedContext<'a, String, Item>;

/// What any of the programs keeps per key. It is removed whenever it is all empty.
#[derive(Clone, Default, PartialEq)]
struct State {
    stored: Option<i64>,
    count: i64,
    list: Vec<i64>,
    buckets: BTreeMap<i64, i64>,
    /// Timestamps and values.
    lefts: Vec<(i64, i64)>,
    rights: Vec<(i64, i64)>,
}

fn update<R>(slot: &mut Option<State>, change: impl FnOnce(&mut State) -> R) -> R {
    let result = change(slot.get_or_insert_default());
    slot.take_if(|state| *state == State::default());
    result
}

pub(crate) fn one_input(
    input: KeyedStream<Item, impl KeySelector<Item, Key = String>>,
    args: Args,
    has_side: bool,
) -> DataStream<Item> {
    input.process_with_timers(
        move |state, item, cx| {
            update(state, |state| on_record(state, item.1, args, cx));
            cx.extend(has_side.then_some(item));
        },
        move |state, timer, cx| on_timer(state, timer, args, has_side, cx),
    )
}

pub(crate) fn two_inputs(
    input: KeyedStream<Either<Item, Item>, impl KeySelector<Either<Item, Item>, Key = String>>,
    args: Args,
) -> DataStream<Item> {
    input.process_with_timers(
        move |state, either, cx| {
            update(state, |state| match either {
                Either::Left((_, value)) => on_record(state, value, args, cx),
                Either::Right((_, value)) if args.program == Some(Program::Pairs) => {
                    state.rights.push((timestamp(cx), value));
                }
                Either::Right((_, value)) => on_record(state, value.wrapping_neg(), args, cx),
            });
        },
        move |state, timer, cx| on_timer(state, timer, args, false, cx),
    )
}

fn timestamp(cx: &Context<'_>) -> i64 {
    cx.timestamp().expect("every stream of a case has timestamps")
}

fn round_down(time: i64, unit: i64) -> i64 {
    time.wrapping_sub(time.rem_euclid(unit))
}

fn on_record(state: &mut State, value: i64, args: Args, cx: &mut Context<'_>) {
    let (key, time, watermark) = (cx.key().clone(), timestamp(cx), cx.current_watermark());
    let due = time.wrapping_add(args.delay);
    match args.program.expect("a process stage has a program") {
        Program::Watermark => cx.push((key, watermark)),
        Program::Delta => {
            cx.push((key, value.wrapping_sub(state.stored.unwrap_or(0))));
            state.stored = (value % 2 != 0).then_some(value);
        }
        Program::Buffer => {
            state.list.push(value);
            cx.register_event_time_timer(due);
        }
        Program::Buckets | Program::Balance => {
            let last = round_down(time, args.size).wrapping_add(args.size - 1);
            let sum = state.buckets.entry(last).or_default();
            *sum = sum.wrapping_add(value);
            cx.register_event_time_timer(last);
        }
        Program::Timeout => {
            if let Some(old) = state.stored.replace(due) {
                cx.delete_event_time_timer(old);
            }
            cx.register_event_time_timer(due);
            state.count += 1;
        }
        Program::Timers => cx.register_event_time_timer(round_down(due, args.round)),
        Program::Pairs => {
            state.lefts.push((time, value));
            cx.register_event_time_timer(time);
        }
    }
}

fn on_timer(
    state: &mut Option<State>,
    Timer { time, .. }: Timer,
    args: Args,
    has_side: bool,
    cx: &mut Context<'_>,
) {
    let values = update(state, |state| match args.program {
        Some(Program::Buffer) => Vec::from_iter(args.fold.over(state.list.drain(..))),
        Some(Program::Buckets | Program::Balance) => Vec::from_iter(state.buckets.remove(&time)),
        Some(Program::Timeout) => vec![std::mem::take(state).count],
        Some(Program::Timers) => {
            if state.count < args.repeats {
                state.count += 1;
                cx.register_event_time_timer(time.wrapping_add(args.step));
            }
            vec![cx.current_watermark()]
        }
        Some(Program::Pairs) => {
            let lefts = state.lefts.iter().filter(|left| left.0 == time);
            let rights = || state.rights.iter().filter(|right| right.0 <= time);
            lefts.flat_map(|left| rights().map(|right| pair(left.1, right.1))).collect()
        }
        program => panic!("{program:?} sets no timers"),
    });
    for value in values {
        let item = (cx.key().clone(), value);
        if has_side { cx.push_to(SIDE, item) } else { cx.push(item) }
    }
}
