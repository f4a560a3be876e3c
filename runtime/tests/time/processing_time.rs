use catchment::testing::assert_that;
use catchment::windows::{Assigner, ProcessingTime, Session, Sliding, Tumbling};
use catchment::{Environment, TimeDomain, Watermarks};

use crate::ms;
use crate::support::{Outcome, on_every_engine, within_deadline};

#[test]
fn a_timer_fires_when_the_clock_reaches_it_or_the_input_ends() {
    on_every_engine(|env| {
        env.use_virtual_clock().set_parallelism(2);
        let (input, keys) = env.input();
        let timeouts = keys.key_by(|&key| key).process_with_timers(
            |deadline: &mut Option<i64>, _, cx| {
                let next = cx.current_processing_time() + 100;
                if let Some(old) = deadline.replace(next) {
                    cx.delete_processing_time_timer(old);
                }
                cx.register_processing_time_timer(next);
            },
            |deadline, timer, cx| {
                *deadline = None;
                assert_eq!((timer.domain, cx.timestamp()), (TimeDomain::ProcessingTime, None));
                cx.push((*cx.key(), timer.time));
            },
        );
        let mut timeouts = timeouts.collect_async();
        let job = env.execute_async()?;

        input.send_all(['a', 'b'])?;
        job.advance_clock(ms(99))?;
        input.send('b')?;
        job.barrier()?;
        assert_that(timeouts.try_drain()?).is_empty();
        job.advance_clock(ms(1))?;
        assert_eq!(timeouts.try_drain()?, [('a', 100)]);

        input.close();
        assert_eq!(job.wait()?.unfired_timers, 0);
        assert_eq!(timeouts.try_to_vec()?, [('b', 199)]);
        Ok(())
    });
}

#[test]
fn what_a_timer_emits_into_event_time_is_not_late() {
    on_every_engine(|env| {
        env.use_virtual_clock();
        let (input, keys) = env.timed_input();
        let ticks = keys.key_by(|&key| key).process_with_timers(
            |_: &mut Option<()>, _, cx| [1, 2].map(|at| cx.register_processing_time_timer(at))[0],
            |_, timer, cx| cx.push(timer.time),
        );
        let mut ticks = ticks.with_timestamps().collect_async();
        let job = env.execute_async()?;
        input.send_at('a', 500)?;
        job.advance_clock(ms(1))?;
        input.watermark(900);
        job.advance_clock(ms(1))?;
        assert_eq!(ticks.try_drain()?, [(1, 500), (2, 901)]);
        Ok(())
    });
}

#[test]
fn what_a_timer_emits_at_the_end_reaches_an_event_time_window() {
    on_every_engine(|env| {
        env.use_virtual_clock().set_parallelism(2);
        let times = env.from_data(0..10).assign_timestamps(|&time| time, Watermarks::monotonic());
        let batched = times.key_by(|time| time % 3).process_with_timers(
            |held: &mut Option<u64>, _, cx| {
                *held.get_or_insert(0) += 1;
                cx.register_processing_time_timer(1000);
            },
            |held, _, cx| cx.extend(held.take()),
        );
        let sums = batched.window_all(Tumbling::of(ms(1))).sum(|&held| held).map(|sum| sum.value);
        assert_eq!(sums.execute_and_collect()?.try_to_vec()?.iter().sum::<u64>(), 10);
        Ok(())
    });
}

/// Sends a record at 0, 9 and 25 ms. Checks when each window fires, and then what the end flushes.
fn check_windows(
    env: &Environment,
    assigner: impl Assigner<()>,
    by_the_clock: &[(i64, u64)],
    at_the_end: &[(i64, u64)],
) -> Outcome {
    let (input, records) = env.use_virtual_clock().input();
    let counts = records.window_all(ProcessingTime(assigner)).count();
    let mut counts = counts.map(|count| (count.window.end(), count.value)).collect_async();
    let job = env.execute_async()?;
    for now in 0..=25 {
        let due = by_the_clock.iter().copied().filter(|&(end, _)| end == now);
        assert_that(counts.try_drain()?).equals(due);
        if [0, 9, 25].contains(&now) {
            input.send(())?;
        }
        job.advance_clock(ms(1))?;
    }
    input.close();
    assert_eq!(counts.try_to_vec()?, at_the_end);
    assert_eq!(job.wait()?.unfired_timers, 0);
    Ok(())
}

#[test]
fn a_window_fires_when_the_clock_reaches_its_end_or_the_input_ends() {
    on_every_engine(|env| {
        check_windows(env, Tumbling::of(ms(10)), &[(10, 2)], &[(30, 1)])?;
        check_windows(env, Sliding::of(ms(20), ms(10)), &[(10, 2), (20, 2)], &[(30, 1), (40, 1)])?;
        check_windows(env, Session::with_gap(ms(10)), &[(19, 2)], &[(35, 1)])
    });
}

#[test]
fn event_time_does_not_fire_a_window_and_its_end_loses_nothing() {
    on_every_engine(|env| {
        let (input, records) = env.use_virtual_clock().timed_input();
        let counts = records.window_all(ProcessingTime(Tumbling::of(ms(10)))).count();
        let mut counts = counts.map(|count| count.value).collect_async();
        let job = env.execute_async()?;
        input.send_at((), 0)?;
        input.watermark(1000);
        input.send_at((), 0)?;
        job.barrier()?;
        assert_that(counts.try_drain()?).is_empty();

        input.watermark(i64::MAX);
        input.send_at((), 0)?;
        input.close();
        assert_eq!(counts.try_to_vec()?, [2, 1]);
        assert_eq!(job.wait()?.late_records, 0);
        Ok(())
    });
}

#[test]
fn the_real_clock_wakes_an_idle_job() {
    within_deadline(|| {
        let env = Environment::new();
        let (input, records) = env.input();
        let records = records.assign_timestamps(|_| 0, Watermarks::monotonic());
        let counts = records.window_all(ProcessingTime(Session::with_gap(ms(5)))).count();
        let mut counts = counts.execute_and_collect()?;
        input.send(())?;
        assert_eq!(counts.next().unwrap()?.value, 1);
        Ok(())
    });
}
