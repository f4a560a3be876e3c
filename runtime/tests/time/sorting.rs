//! Sorting by event time.

use catchment::windows::{Early, Every, Global};
use catchment::{BoxError, Environment, JobError, OutputTag, Watermarks};

use crate::ms;
use crate::support::{on_every_engine, sorted};

const LATE: OutputTag<char> = OutputTag::new("late");

#[test]
fn each_key_is_sorted_stably_at_any_parallelism() {
    for parallelism in [1, 2, 5] {
        on_every_engine(move |env| {
            env.set_parallelism(parallelism);
            let record = |n: i64| (format!("key {}", n % 3), n / 9 - n * 37 % 60, n);
            let mut expected = Vec::from_iter((0..1500).map(record));
            let records = env.from_data(expected.clone()).map(|record| record);
            let watermarks = Watermarks::bounded_out_of_orderness(ms(60));
            let keyed = records.assign_timestamps(|r| r.1, watermarks).key_by_ref(|r| r.0.as_str());
            let sorted = keyed.sort_by_time().into_keyed().process(|_: &mut Option<()>, r, cx| {
                assert_eq!(cx.timestamp(), Some(r.1));
                assert!(r.1 > cx.current_watermark(), "sorting made a record late");
                cx.push(r);
            });
            let mut sorted = sorted.execute_and_collect()?.try_to_vec()?;
            sorted.sort_by_key(|record| record.0.clone());
            expected.sort();
            assert_eq!(sorted, expected);
            Ok(())
        });
    }
}

#[test]
fn records_leave_with_the_watermark_and_the_rest_at_a_stop() {
    on_every_engine(|env| {
        let ((input, letters), (quiet, others)) = (env.timed_input(), env.timed_input());
        let keyed = letters.union(others).key_by(|_| ());
        let sorted = keyed.sort_by_time().side_output_late_data(LATE).into_stream();
        let mut late = sorted.side_output(LATE).collect_async();
        let mut sorted = sorted.collect_async();
        let job = env.execute_async()?;
        for (letter, time) in [('d', i64::MAX), ('b', 5), ('c', 6), ('a', i64::MIN)] {
            input.send_at(letter, time)?;
        }
        input.watermark(5);
        job.barrier()?;
        assert_eq!(sorted.try_drain()?, []);
        quiet.mark_idle();
        job.barrier()?;
        assert_eq!(sorted.try_drain()?, ['a', 'b']);
        input.send_at('x', 5)?;
        job.stop();
        assert_eq!(sorted.try_to_vec()?, ['c', 'd']);
        assert_eq!(late.try_to_vec()?, ['x']);
        Ok(())
    });
}

#[test]
fn a_late_record_is_an_error_unless_it_is_to_be_dropped() {
    for is_dropped in [false, true] {
        on_every_engine(move |env| {
            let times = env.from_data([9, 1]).assign_timestamps(|&t| t, Watermarks::monotonic());
            let sorted = times.key_by(|_| ()).sort_by_time();
            if is_dropped { sorted.drop_late_data() } else { sorted }.into_stream().for_each(drop);
            match env.execute() {
                Ok(result) => assert!(is_dropped && result.late_records == 1),
                Err(JobError::Late(late)) => {
                    assert!(!is_dropped && &*late.operator.name == "sort_by_time");
                }
                Err(error) => return Err(error.into()),
            }
            Ok(())
        });
    }
}

/// Each has a key, a tick and a count.
type Counts = Vec<(i64, i64, u64)>;

/// How many sorted records of its key each timer and each early result has had before it.
fn counts_at_ticks(env: &Environment) -> Result<[Counts; 2], BoxError> {
    let times = env.from_data((0..400).map(|n: i64| 3 * n - n * n % 23));
    let times = times.assign_timestamps(|&t| t, Watermarks::bounded_out_of_orderness(ms(25)));
    let keyed = || times.clone().key_by(|time| time % 7).sort_by_time().into_keyed();
    let timers = keyed().process_with_timers(
        |count: &mut Option<u64>, time, cx| {
            *count.get_or_insert(0) += 1;
            cx.register_event_time_timer(time + 20);
        },
        |count, timer, cx| cx.push((*cx.key(), timer.time, count.unwrap_or(0))),
    );
    let early = keyed().window(Early(Global, Every::EventTime(ms(50)))).count();
    let early = early.map(|count| (count.key, count.window.firing() as i64, count.value));
    let (mut timers, mut early) = (timers.collect_async(), early.collect_async());
    env.execute()?;
    Ok([sorted(timers.try_to_vec()?), sorted(early.try_to_vec()?)])
}

#[test]
fn parallelism_does_not_change_when_timers_fire_among_sorted_records() {
    for parallelism in [2, 5] {
        on_every_engine(move |env| {
            let expected = counts_at_ticks(&Environment::inline())?;
            assert_eq!(counts_at_ticks(&env.set_parallelism(parallelism))?, expected);
            Ok(())
        });
    }
}

#[test]
fn sorted_records_are_routed_again_for_another_key_or_parallelism() {
    on_every_engine(|env| {
        let times = env.set_parallelism(4).from_data(0..100);
        let times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
        let keyed = times.key_by(|time| time % 10).sort_by_time().into_keyed();
        let regrouped = keyed.clone().into_stream().key_by(|time| time / 10).window(Global).count();
        let narrowed = keyed.window(Global).count().set_parallelism(3);
        let counts = regrouped.union(narrowed).map(|count| count.value);
        assert_eq!(counts.execute_and_collect()?.try_to_vec()?, [10; 20]);
        Ok(())
    });
}
