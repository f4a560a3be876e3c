//! Parallelism does not change the answer, and order is paid for only where it shows.

use std::collections::HashSet;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use catchment::testing::{assert_that, explore};
use catchment::windows::Tumbling;
use catchment::{Either, Environment, Watermarks};

use crate::support::{on_every_engine, within_deadline};

#[test]
fn a_key_has_the_order_of_its_source_through_any_parallelism() {
    on_every_engine(|env| {
        let numbers = env.set_parallelism(3).from_data(0..2_000_u64);
        let numbers = numbers.map(|n| n).set_parallelism(5).flat_map(|n| [2 * n, 2 * n + 1]);
        let steps = numbers.key_by(|n| n % 7).flat_map_with_state(|last: &mut Option<u64>, n| {
            last.replace(n).map(|last| n.wrapping_sub(last))
        });
        assert_eq!(steps.execute_and_collect()?.try_to_vec()?, [7; 4_000 - 7]);
        Ok(())
    });
}

#[test]
fn the_same_records_are_late_wherever_timestamps_are_assigned() {
    let late = |env: &Environment, assigns_first: bool| {
        let stamp = |times: catchment::DataStream<i64>| {
            times.assign_timestamps(|&time| time, Watermarks::monotonic())
        };
        let times = env.from_data((1_000..3_000).map(|t| if t % 7 == 0 { t - t % 130 } else { t }));
        let times = if assigns_first { stamp(times).map(|t| t) } else { stamp(times.map(|t| t)) };
        let windows = times.key_by(|t| t % 8).window(Tumbling::of(Duration::from_millis(100)));
        windows.drop_late_data().count().for_each(drop);
        env.execute().unwrap().late_records
    };
    on_every_engine(move |env| {
        let alone = late(&env.set_parallelism(1), true);
        assert!(alone > 100);
        assert_eq!([true, false].map(|first| late(&env.set_parallelism(4), first)), [alone; 2]);
        Ok(())
    });
}

#[test]
fn the_results_of_a_window_over_all_keys_stay_in_order() {
    on_every_engine(|env| {
        let times = env.set_parallelism(4).from_data(0..500);
        let times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
        let each = times.window_all(Tumbling::of(Duration::from_millis(1))).reduce(i64::max);
        assert_eq!(each.map(|t| t).execute_and_collect()?.try_to_vec()?, Vec::from_iter(0..500));
        Ok(())
    });
}

/// Each record waits for all the others, so the job ends only if they are handled side by side.
#[test]
fn a_handful_of_slow_records_uses_every_subtask() {
    within_deadline(|| {
        let all_at_work = Arc::new(Barrier::new(4));
        let records = Environment::new().set_parallelism(4).from_data(0..4).map(move |n| {
            all_at_work.wait();
            n
        });
        let joined = records.key_by(|_| ()).reduce(|a, b| 10 * a + b);
        assert_eq!(joined.execute_and_collect()?.try_to_vec()?, [0, 1, 12, 123]);
        Ok(())
    });
}

#[test]
fn files_are_read_in_turns_only_for_code_that_can_tell() {
    let plan = |end: fn(catchment::DataStream<u64>)| {
        let env = Environment::new().set_parallelism(2);
        end(env.from_data([10, 20]).flat_map(|lines| 0..lines));
        env.plan()
    };
    assert!(!plan(|lines| drop(lines.for_each(drop))).contains("in turns"));
    let untimed_sum = plan(|lines| {
        let lines = lines.assign_timestamps(|_| 0, Watermarks::none()).key_by(|line| line % 2);
        lines.window(Tumbling::of(Duration::from_secs(1))).count().for_each(drop);
    });
    assert!(!untimed_sum.contains("in turns"), "{untimed_sum}");
    let rolling = plan(|lines| drop(lines.key_by(|line| line % 2).reduce(u64::max).for_each(drop)));
    assert!(rolling.contains("in turns"), "{rolling}");
}

#[test]
fn rules_from_fixed_data_apply_to_every_record() {
    explore(50, |env| {
        let rules = env.set_parallelism(2).from_data([3_u64]).map(|n| n + 4);
        let ban = |banned: &mut HashSet<u64>, n| _ = banned.insert(n);
        let checked = env.from_data([7, 7, 8, 7]).connect_broadcast(rules, ban);
        let passed = checked.process(|n: u64, cx| {
            if !cx.broadcast_state().contains(&n) {
                cx.push(n);
            }
        });
        assert_that(passed.execute_and_collect()?.try_to_vec()?).equals([8]);
        Ok(())
    });
}

#[test]
fn a_side_input_is_read_first_even_if_it_shares_its_source_with_the_data() {
    on_every_engine(|env| {
        let numbers = env.set_batch_size(4).set_queue_capacity(1).from_sequence(0..500);
        let both = numbers.clone().connect(numbers.read_first().map(|n| n));
        let sides = both.map(|either| matches!(either, Either::Right(_)));
        assert_eq!(
            sides.execute_and_collect()?.try_to_vec()?,
            [[true; 500], [false; 500]].concat()
        );
        Ok(())
    });
}

#[test]
fn a_reader_gets_just_the_records_before_a_failure_at_any_parallelism() {
    explore(20, |env| {
        for fails_in_key in [false, true] {
            let numbers = env.set_parallelism(3).from_data(0..300_u32);
            let numbers = numbers
                .try_map(move |n| if n == 200 && !fails_in_key { Err("bad") } else { Ok(n) });
            let keyed = numbers.key_by(|&n| if n == 200 { panic!("bad key") } else { n });
            let mut output = keyed.reduce(u32::max).execute_and_collect()?;
            assert!(output.try_to_vec().is_err());
            assert_that(output.try_drain()?).equals_in_any_order(0..200);
        }
        Ok(())
    });
}

#[test]
fn what_is_made_of_a_few_records_is_shared_among_all_subtasks() {
    on_every_engine(|env| {
        env.set_parallelism(4);
        for files in [1, 2] {
            let parsed = || {
                let opened = env.from_data(0..files).map(|file| file * 10_000..(file + 1) * 10_000);
                let lines = opened.flat_map(|lines| lines);
                lines.process(|line: u32, cx| cx.push((cx.subtask(), line)))
            };
            let unordered = parsed().execute_and_collect()?.try_to_vec()?;
            let ordered = parsed().key_by(|_| ()).reduce(|_, last| last);
            let ordered = ordered.execute_and_collect()?.try_to_vec()?;
            assert!(ordered.iter().map(|parsed| parsed.1).eq(0..files * 10_000));
            for parsed in [unordered, ordered] {
                assert!((0..4).all(|subtask| parsed.iter().any(|parsed| parsed.0 == subtask)));
            }
        }
        Ok(())
    });
}

#[test]
fn a_subtask_takes_rules_with_watermarks_while_it_is_not_its_turn() {
    for window_subtasks in [1, 2] {
        on_every_engine(move |env| {
            env.set_parallelism(2).set_batch_size(4);
            let ((data, times), (rules, changes)) = (env.timed_input(), env.timed_input());
            let ruled = times.connect_broadcast(changes, |_: &mut (), ()| {});
            let keyed = ruled.process(|time: i64, cx| cx.push(time)).key_by(|_| ());
            let windows = keyed.window(Tumbling::of(Duration::from_millis(10)));
            let sums = windows.reduce(|a, b| a + b).set_parallelism(window_subtasks);
            let mut sums = sums.collect_async();
            let job = env.execute_async()?;
            for time in [991, 992] {
                data.send_at(time, time)?;
            }
            data.watermark(2_000);
            job.barrier()?;
            for time in [2_001, 2_002, 2_003] {
                data.send_at(time, time)?;
                job.barrier()?;
            }
            for time in (10..=1_000).step_by(10) {
                rules.send_at((), time)?;
                rules.watermark(time);
                job.barrier()?;
            }
            assert_eq!(sums.try_drain()?, [1_983]);
            data.close();
            rules.close();
            assert_eq!(sums.try_to_vec()?, [6_006]);
            Ok(())
        });
    }
}
