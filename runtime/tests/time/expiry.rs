//! Keyed state that expires.

use std::sync::Arc;

use catchment::TimeDomain::{EventTime, ProcessingTime};
use catchment::{KeyedContext, Watermarks};

use crate::ms;
use crate::support::{on_every_engine, sorted};

#[test]
fn what_a_record_finds_does_not_depend_on_the_watermark() {
    for lag in [0, 7, 1000] {
        on_every_engine(move |env| {
            env.set_parallelism(2);
            let times = env.from_data([0, 9, 18, 28, 28, 37, 100, i64::MAX, i64::MAX]);
            let counts = times
                .assign_timestamps(|&time| time, Watermarks::bounded_out_of_orderness(ms(lag)))
                .map(|_| 1)
                .key_by(|_| ())
                .expire_state(ms(10), EventTime)
                .reduce(|a, b| a + b);
            assert_eq!(counts.execute_and_collect()?.try_to_vec()?, [1, 2, 3, 1, 2, 3, 1, 1, 2]);
            Ok(())
        });
    }
}

#[test]
fn a_late_record_writes_at_the_watermark_and_shortens_no_life() {
    on_every_engine(|env| {
        let records = [('a', 50), ('b', 0), ('b', 59), ('a', 0), ('a', 68), ('b', 69)];
        let counts = env
            .from_data(records)
            .assign_timestamps(|record| record.1, Watermarks::monotonic())
            .key_by(|record| record.0)
            .expire_state(ms(10), EventTime)
            .flat_map_with_state(|count: &mut u32, _| {
                *count += 1;
                [*count]
            });
        assert_eq!(counts.execute_and_collect()?.try_to_vec()?, [1, 1, 2, 2, 3, 1]);
        Ok(())
    });
}

#[test]
fn a_process_function_sees_the_same_with_a_timer_function_as_without() {
    type Seen = (u8, Option<i64>, i64, Option<i64>);
    fn step(held: &mut Option<i64>, (_, time): (u8, i64), cx: &mut KeyedContext<'_, u8, Seen>) {
        let found = std::mem::replace(held, (time % 5 != 0).then_some(time));
        cx.push((*cx.key(), cx.timestamp(), cx.current_watermark(), found));
    }
    on_every_engine(|env| {
        let mut random = fastrand::Rng::with_seed(3);
        let events = Vec::from_iter((0..2000).map(|n| (random.u8(..9), n - random.i64(0..15))));
        let [mut plain, mut timed] = [false, true].map(|has_timers| {
            let events = env.set_parallelism(2).from_data(events.clone());
            let events = events.assign_timestamps(|event| event.1, Watermarks::monotonic());
            let expiring = events.key_by(|event| event.0).expire_state(ms(10), EventTime);
            match has_timers {
                false => expiring.process(step).collect_async(),
                true => expiring.process_with_timers(step, |_, _, _| {}).collect_async(),
            }
        });
        env.execute()?;
        assert_eq!(sorted(plain.try_to_vec()?), sorted(timed.try_to_vec()?));
        Ok(())
    });
}

#[test]
fn timers_outlive_the_state_and_see_it_as_of_their_own_time() {
    for domain in [EventTime, ProcessingTime] {
        on_every_engine(move |env| {
            env.use_virtual_clock();
            let (input, delays) = env.timed_input::<i64>();
            let expiring = delays.key_by(|&delay| delay).expire_state(ms(10), domain);
            let seen = expiring.process_with_timers(
                move |state: &mut Option<()>, delay, cx| {
                    *state = Some(());
                    match domain {
                        EventTime => cx.register_event_time_timer(delay),
                        ProcessingTime => cx.register_processing_time_timer(delay),
                    }
                },
                |state, timer, cx| cx.push((timer.time, state.is_some())),
            );
            let mut seen = seen.collect_async();
            let job = env.execute_async()?;
            input.send_at(9, 0)?;
            input.send_at(10, 0)?;
            job.barrier()?;
            input.watermark(100);
            job.advance_clock(ms(100))?;
            drop(input);
            assert_eq!(seen.try_to_vec()?, [(9, true), (10, false)]);
            assert_eq!(job.wait()?.unfired_timers, 0);
            Ok(())
        });
    }
}

#[test]
fn state_is_freed_while_no_record_comes() {
    let forms = [EventTime, ProcessingTime].map(|domain| [(domain, false), (domain, true)]);
    for (domain, is_process) in forms.concat() {
        on_every_engine(move |env| {
            env.set_parallelism(2).use_virtual_clock();
            let (input, shares) = env.timed_input::<(u8, Arc<()>)>();
            let expiring = shares.key_by(|share| share.0).expire_state(ms(10), domain);
            let replaced = match is_process {
                true => expiring.process(|held, share, cx| cx.push(held.replace(share.1))),
                false => expiring
                    .flat_map_with_state(|held: &mut Option<_>, share| [held.replace(share.1)]),
            };
            replaced.for_each(drop);
            let job = env.execute_async()?;
            let shared = Arc::new(());
            let mut now = 0;
            let mut held_at = |time: i64| {
                job.barrier()?;
                input.watermark(time - 1);
                job.advance_clock(ms((time - std::mem::replace(&mut now, time)) as u64))?;
                job.barrier().map(|()| Arc::strong_count(&shared) - 1)
            };
            (0..4).try_for_each(|key| input.send_at((key, shared.clone()), 0))?;
            assert_eq!(held_at(5)?, 4);
            input.send_at((0, shared.clone()), 5)?;
            // Each is freed within one more lifetime.
            assert_eq!(held_at(9)?, 4);
            assert!(held_at(14)? >= 1);
            assert!(held_at(19)? <= 1);
            assert_eq!(held_at(29)?, 0);
            Ok(())
        });
    }
}
