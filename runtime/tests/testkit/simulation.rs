//! Repeatable runs, barriers and the virtual clock.

use std::collections::HashSet;
use std::time::Duration;

use catchment::testing::assert_that;
use catchment::windows::Tumbling;
use catchment::{Environment, JobError, Watermarks};

use crate::support::{child, is_child, on_every_engine, sorted, within_deadline};

/// The output of a job whose order depends on the schedule.
fn run(seed: u64) -> String {
    let env = Environment::simulated(seed);
    let sums = env
        .set_parallelism(3)
        .from_sequence(0..200)
        .assign_timestamps(|&n| n as i64, Watermarks::monotonic())
        .key_by(|n| (n % 7).to_string())
        .window(Tumbling::of(Duration::from_millis(50)))
        .reduce(|a, b| a * 31 % 1009 + b);
    format!("{:?}", sums.execute_and_collect().unwrap().try_to_vec().unwrap())
}

#[test]
fn a_seed_gives_the_same_run_in_another_process_and_other_seeds_do_not() {
    let runs = Vec::from_iter((0..20).map(run));
    if is_child() {
        return eprint!("{runs:?}");
    }
    let output =
        child("simulation::a_seed_gives_the_same_run_in_another_process_and_other_seeds_do_not")
            .output();
    assert_eq!(String::from_utf8(output.unwrap().stderr).unwrap(), format!("{runs:?}"));
    assert!(HashSet::<_>::from_iter(runs).len() > 15);
}

#[test]
fn simulation_partitions_keys_as_threads_do() {
    within_deadline(|| {
        let owners = |env: Environment| {
            let keys = env.set_parallelism(4).from_sequence(0..100).key_by(|&n| n).into_stream();
            let owners = keys.process(|key, cx| cx.push((key, cx.subtask())));
            sorted(owners.execute_and_collect().unwrap().try_to_vec().unwrap())
        };
        assert_eq!(owners(Environment::new()), owners(Environment::simulated(3)));
        Ok(())
    });
}

#[test]
fn a_barrier_waits_for_everything_sent() {
    on_every_engine(|env| {
        let (input, numbers) = env.set_parallelism(4).input();
        let spread =
            numbers.flat_map(|n: u32| [n; 3]).key_by(|&n| n).into_stream().map(|n| n).rebalance();
        let mut output = spread.collect_async();
        let job = env.execute_async()?;
        for n in 0..200 {
            input.send(n)?;
            job.barrier()?;
            assert_eq!(output.try_drain()?, [n; 3]);
        }
        Ok(())
    });
}

#[test]
fn no_alert_a_second_before_the_deadline_and_one_at_it() {
    const TWO_HOURS: i64 = 7_200_000;
    on_every_engine(|env| {
        let (input, rides) = env.set_parallelism(4).timed_input();
        let alerts = rides.key_by(|&id: &u8| id).process_with_timers(
            |_: &mut Option<()>, _, cx| {
                cx.register_event_time_timer(cx.timestamp().unwrap() + TWO_HOURS)
            },
            |_, _, cx| cx.push(*cx.key()),
        );
        let mut alerts = alerts.name("alerts").collect_async();
        let job = env.execute_async()?;

        input.send_at(7, 0)?;
        input.watermark(TWO_HOURS - 1000);
        job.barrier()?;
        assert_that(alerts.try_drain()?).is_empty();
        let waiting = job.operator("alerts");
        assert_eq!((waiting.timers, waiting.watermark), (1, TWO_HOURS - 1000));

        input.watermark(TWO_HOURS);
        job.barrier()?;
        assert_that(alerts.try_drain()?).equals([7]);
        assert_eq!((job.operator("alerts").timers, job.operator("alerts").keys), (0, 0));
        Ok(())
    });
}

#[test]
fn each_job_has_a_virtual_clock_from_zero_that_stops_at_each_timer() {
    on_every_engine(|env| {
        for _job in 0..2 {
            let (input, keys) = env.use_virtual_clock().set_parallelism(2).input();
            let ticks = keys.key_by(|&key: &u8| key).process_with_timers(
                |_: &mut Option<()>, _, cx| {
                    cx.register_processing_time_timer(cx.current_processing_time() + 100)
                },
                |_, timer, cx| {
                    cx.push(timer.time);
                    cx.register_processing_time_timer(timer.time + 100);
                },
            );
            let mut ticks = ticks.collect_async();
            let job = env.execute_async()?;
            input.send(1)?;
            job.advance_clock(Duration::from_millis(99))?;
            assert_that(ticks.try_drain()?).is_empty();
            job.advance_clock(Duration::from_millis(2))?;
            assert_that(ticks.try_drain()?).equals([100]);
            job.advance_clock(Duration::from_millis(200))?;
            assert_that(ticks.try_drain()?).equals([200, 300]);
            input.close();
            assert_eq!(job.wait()?.unfired_timers, 1);
        }
        Ok(())
    });
}

#[test]
fn a_simulation_that_cannot_progress_says_so_and_can_go_on() {
    within_deadline(|| {
        let env = Environment::simulated(0);
        let (input, numbers) = env.input();
        let mut numbers = numbers.collect_async();
        let job = env.execute_async()?;
        assert!(matches!(job.wait(), Err(JobError::Stuck(_))));
        assert!(numbers.next().unwrap().unwrap_err().to_string().contains("cannot progress"));
        input.send(1)?;
        drop(input);
        assert_eq!(numbers.try_to_vec()?, [1]);
        job.wait()?;
        Ok(())
    });
}
