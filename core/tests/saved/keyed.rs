//! Keyed state, timers, joins and sorting.

use std::ops::Bound::{Excluded, Included};

use catchment_core::ops::{self, admit_all, admit_left};
use catchment_core::process::{KeyedContext, TimeDomain, Timer};
use catchment_core::time::TimeUnit;
use catchment_core::{ByValue, Either};

use crate::job::{Traits, check};
use crate::subtask::boxed;
use crate::{In, Record, by_key, inner, ms};

const DOMAINS: [(TimeDomain, &str); 2] =
    [(TimeDomain::EventTime, "event"), (TimeDomain::ProcessingTime, "processing")];

/// It depends on the order of the records.
pub(crate) fn mix(total: In, record: In) -> In {
    let ((key, total), (_, number)) = (inner(&total), inner(&record));
    Either::Left((key, (3 * total + number) % 100_003))
}

fn remember(seen: &mut Vec<i64>, input: In) -> [(u8, Vec<i64>); 1] {
    seen.push(inner(&input).1);
    [(inner(&input).0, seen.clone())]
}

#[test]
fn state_per_key() {
    let traits = Traits { may_be_untimed: true, ..Traits::default() };
    check("reduce", traits, &|| boxed(ops::reduce(by_key(), mix)));
    check("flat_map_with_state", traits, &|| boxed(ops::flat_map_with_state(by_key(), remember)));
    for (domain, name) in DOMAINS {
        let (lifetime, unit) = (format!("with a lifetime of 9 in {name} time"), TimeUnit::Millis);
        check(&format!("reduce {lifetime}"), traits, &|| {
            boxed(ops::expiring_reduce(ms(9), domain, unit, by_key(), mix).unwrap())
        });
        check(&format!("flat_map_with_state {lifetime}"), traits, &|| {
            boxed(ops::expiring_flat_map(ms(9), domain, unit, by_key(), remember).unwrap())
        });
    }
}

type Cx<'a, B> = KeyedContext<'a, u8, (u8, String), B>;

/// Sets and deletes timers, some of them behind the watermark.
fn on_record<B: std::fmt::Debug>(
    state: &mut Option<i64>,
    (key, number): Record,
    uses_clock: bool,
    cx: &mut Cx<'_, B>,
) {
    cx.push((key, format!("{state:?} {} {:?}", cx.current_watermark(), cx.broadcast_state())));
    let (time, now) = (cx.timestamp().unwrap_or(number), cx.current_processing_time());
    match number % 5 {
        0 => *state = None,
        1 => cx.delete_event_time_timer(time),
        2 if uses_clock => cx.register_processing_time_timer(now + 1 + number % 13),
        _ => cx.register_event_time_timer(time),
    }
    if number % 3 == 0 {
        *state = Some(number);
    }
}

fn on_timer<B>(state: &mut Option<i64>, timer: Timer, cx: &mut Cx<'_, B>) {
    cx.push((*cx.key(), format!("{timer:?} {state:?} {}", cx.current_watermark())));
    state.take_if(|state| *state % 2 == 0);
    if timer.domain == TimeDomain::ProcessingTime && timer.time % 2 == 0 {
        cx.register_processing_time_timer(cx.current_processing_time() + 3);
    }
}

#[test]
fn process_functions() {
    let traits = Traits { may_be_untimed: true, stamps_by_subtask: true, ..Traits::default() };
    let with_rules = Traits { has_rules: true, ..traits };
    let add_rule = |rules: &mut Vec<i64>, rule: Record| rules.push(rule.1);
    check("keyed process", traits, &|| {
        let on_record =
            |state: &mut _, input, cx: &mut Cx<'_, ()>| on_record(state, inner(&input), true, cx);
        boxed(ops::keyed_process(admit_all(), by_key(), on_record, on_timer))
    });
    check("keyed process", with_rules, &|| {
        let on_record =
            |state: &mut _, record, cx: &mut Cx<'_, _>| on_record(state, record, true, cx);
        let selector = ByValue(|record: &Record| record.0);
        boxed(ops::keyed_process(admit_left(add_rule), selector, on_record, on_timer))
    });
    check("process with broadcast state", with_rules, &|| {
        boxed(ops::process(admit_left(add_rule), |(key, _): Record, cx| {
            cx.push((key, (cx.current_watermark(), cx.broadcast_state().clone())));
        }))
    });
    for (domain, name) in DOMAINS {
        let kind = format!("keyed process without timers with a lifetime of 9 in {name} time");
        check(&kind, Traits { stamps_by_subtask: false, ..traits }, &|| {
            let function = |state: &mut Option<i64>, input, cx: &mut Cx<'_, ()>| {
                let (key, number) = inner(&input);
                cx.push((key, format!("{state:?} {}", cx.current_watermark())));
                *state = (number % 5 > 0).then_some(number);
            };
            let operator = ops::expiring_process_without_timers(
                ms(9),
                domain,
                TimeUnit::Millis,
                by_key(),
                function,
            );
            boxed(operator.unwrap())
        });
        check(&format!("keyed process with a lifetime of 9 in {name} time"), traits, &|| {
            // In event time, a timer of the clock writes at a time that depends on the other keys.
            let uses_clock = domain == TimeDomain::ProcessingTime;
            let on_record = move |state: &mut _, input, cx: &mut Cx<'_, ()>| {
                on_record(state, inner(&input), uses_clock, cx)
            };
            boxed(
                ops::expiring_process(
                    ms(9),
                    domain,
                    TimeUnit::Millis,
                    by_key(),
                    on_record,
                    on_timer,
                )
                .unwrap(),
            )
        });
    }
}

#[test]
fn joins_and_sorting() {
    let traits = Traits::default();
    check("sort by time", traits, &|| boxed(ops::sort_by_time(by_key(), None)));
    for (least, most) in [(-3, 5), (0, 0), (-9, -2)] {
        let between = (Included(least), Excluded(most + 1));
        check(&format!("interval join from {least} to {most}"), traits, &|| {
            let pair = |left: &Record, right: &Record| (left.0, (left.1, right.1));
            boxed(ops::interval_join(by_key(), between, None, pair).unwrap())
        });
        check(&format!("outer interval join from {least} to {most}"), traits, &|| {
            let pair = |left: Option<&Record>, right: Option<&Record>| {
                Some((left.or(right)?.0, (left.copied(), right.copied())))
            };
            boxed(ops::outer_interval_join(by_key(), between, None, pair).unwrap())
        });
    }
    for (within, kind) in [(None, "as-of join"), (Some(ms(6)), "as-of join within 6")] {
        check(kind, traits, &|| {
            let key = ByValue(|record: &Record| record.0);
            let pair = |left: Record, right: Option<&Record>| (left.0, (left.1, right.copied()));
            boxed(ops::as_of_join((key, key), within, TimeUnit::Millis, None, pair).unwrap())
        });
    }
}
