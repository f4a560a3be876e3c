use std::collections::BTreeMap;

use catchment::testing::assert_that;
use catchment::windows::{Count, Session, Sliding, Tumbling, Windowed};
use catchment::{DataStream, Environment, JobError, OutputTag, Watermarks};

use crate::ms;
use crate::support::{on_every_engine, sorted, within_deadline};

const LATE: OutputTag<i64> = OutputTag::new("late");

fn times(env: &Environment, times: &[i64]) -> DataStream<i64> {
    env.from_data(times.to_vec()).assign_timestamps(|&time| time, Watermarks::monotonic())
}

fn bounds<K, V>(result: Windowed<K, V>) -> (i64, i64, V) {
    (result.window.start(), result.window.end(), result.value)
}

/// Sets a timer 100 ms after each record, and emits the times of those that fire.
fn alarms(times: DataStream<i64>) -> DataStream<i64> {
    times.key_by(|&time| time).process_with_timers(
        |_: &mut Option<()>, time, cx| cx.register_event_time_timer(time + 100),
        |_, timer, cx| cx.push(timer.time),
    )
}

#[test]
fn a_late_record_is_in_the_late_output_or_else_counted() {
    on_every_engine(|env| {
        for (tagged, read) in [(true, true), (true, false), (false, false)] {
            let windows = times(env, &[10, 200, 15]).window_all(Tumbling::of(ms(30)));
            let windows =
                if tagged { windows.side_output_late_data(LATE) } else { windows.drop_late_data() };
            let sums = windows.reduce(|a, b| a + b);
            let late = read.then(|| sums.side_output(LATE).collect_async());
            let mut sums = sums.collect_async();
            assert_eq!(env.execute()?.late_records, u64::from(!read));
            assert_eq!(sums.try_to_vec()?, [10, 200]);
            if let Some(mut late) = late {
                assert_eq!(late.try_to_vec()?, [15]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_pending_timer_fires_at_the_end_of_input_and_on_stop_but_not_on_cancel() {
    on_every_engine(|env| {
        for ending in ["close", "stop", "cancel"] {
            let (input, times) = env.timed_input();
            let mut alarms = alarms(times).name("alarms").collect_async();
            let job = env.execute_async()?;
            input.send_at(1, 1)?;
            input.watermark(100);
            job.barrier()?;
            assert_that(alarms.try_drain()?).is_empty();
            assert_eq!((job.operator("alarms").keys, job.operator("alarms").timers), (1, 1));

            match ending {
                "close" => input.close(),
                "stop" => job.stop(),
                _ => {
                    job.cancel();
                    assert!(matches!(job.wait(), Err(JobError::Cancelled)));
                    assert!(alarms.next().unwrap().is_err());
                    continue;
                }
            }
            assert_eq!(alarms.try_to_vec()?, [101]);
            assert_eq!(job.wait()?.unfired_timers, 0);
            assert_eq!((job.operator("alarms").keys, job.operator("alarms").timers), (0, 0));
        }
        Ok(())
    });
}

#[test]
fn timers_that_set_timers_for_ever_do_not_stop_a_cancel() {
    within_deadline(|| {
        let env = Environment::new();
        let (started, has_started) = std::sync::mpsc::sync_channel(1);
        let silent: DataStream<()> = times(&env, &[1, 1 << 60]).key_by(|_| ()).process_with_timers(
            |_: &mut Option<()>, time, cx| cx.register_event_time_timer(time),
            move |_, timer, cx| {
                _ = started.try_send(());
                cx.register_event_time_timer(timer.time + 1);
            },
        );
        silent.for_each(drop);
        let job = env.execute_async()?;
        has_started.recv()?;
        job.cancel();
        assert!(matches!(job.wait(), Err(JobError::Cancelled)));
        Ok(())
    });
}

#[test]
fn a_periodic_timer_that_outlasts_the_input_fails_the_job_unless_it_stops() {
    on_every_engine(|env| {
        for stops in [true, false] {
            let ticks = times(env, &[0, 5000]).key_by(|_| ()).process_with_timers(
                |_: &mut Option<()>, time, cx| cx.register_event_time_timer(time + 1000),
                move |_, timer, cx| {
                    cx.push(timer.time);
                    if !(stops && cx.is_ending()) {
                        cx.register_event_time_timer(timer.time + 1000);
                    }
                },
            );
            let ticks = ticks.name("ticks").execute_and_collect()?.try_to_vec();
            if stops {
                assert_eq!(ticks?, [1000, 2000, 3000, 4000, 5000, 6000]);
            } else {
                let message = ticks.unwrap_err().to_string();
                assert!(message.contains("`ticks`") && message.contains("is_ending"), "{message}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_live_input_beside_a_finished_one_survives_a_quiet_spell() {
    on_every_engine(|env| {
        let (input, live) = env.timed_input();
        let both = times(env, &[1, 2]).union(live);
        let mut alarms = alarms(both.clone()).collect_async();
        let mut counts = both.window_all(Tumbling::of(ms(100))).count().map(bounds).collect_async();
        let job = env.execute_async()?;
        input.mark_idle();
        job.barrier()?;
        input.send_at(1000, 1000)?;
        input.close();
        assert_eq!(counts.try_to_vec()?, [(0, 100, 2), (1000, 1100, 1)]);
        assert_eq!(alarms.try_to_vec()?, [101, 102, 1100]);
        Ok(())
    });
}

#[test]
fn a_silent_input_is_named_and_marking_it_idle_releases_the_window() {
    on_every_engine(|env| {
        env.set_wait_timeout(ms(50));
        let ((busy, first), (silent, second)) = (env.timed_input(), env.timed_input());
        let both = first.name("busy").union(second.name("silent"));
        let mut counts = both.window_all(Tumbling::of(ms(10))).count().map(bounds).collect_async();
        let job = env.execute_async()?;
        busy.send_at('a', 1)?;
        busy.watermark(20);
        while job.barrier().is_err() {}

        let message = counts.wait_for(1).unwrap_err().to_string();
        assert!(message.contains("held back by") && message.contains("`silent`"), "{message}");
        silent.mark_idle();
        assert_eq!(counts.next().unwrap()?, (0, 10, 1));
        Ok(())
    });
}

#[test]
fn inputs_that_go_idle_in_either_order_leave_the_highest_watermark() {
    on_every_engine(|env| {
        for order in [[0, 1], [1, 0]] {
            let ((four, first), (five, second)) = (env.timed_input(), env.timed_input());
            alarms(first.union(second)).name("alarms").for_each(drop);
            let job = env.execute_async()?;
            four.watermark(4);
            five.watermark(5);
            for input in order.map(|index| [&four, &five][index]) {
                job.barrier()?;
                input.mark_idle();
            }
            job.barrier()?;
            assert_eq!(job.operator("alarms").watermark, 5);
        }
        Ok(())
    });
}

#[test]
fn results_are_not_late_for_a_second_window_after_an_idle_spell() {
    on_every_engine(|env| {
        for (parallelism, width_between) in [(2, 2), (3, 8), (8, 3)] {
            let (input, times) = env.set_parallelism(parallelism).timed_input::<i64>();
            let counts = times.key_by(|time| time % 10).window(Tumbling::of(ms(10))).count();
            let counts = counts.map(|count| count.value).set_parallelism(width_between);
            let totals = counts.window_all(Tumbling::of(ms(10))).sum(|&count| count);
            let mut totals = totals.map(|total| total.value).collect_async();
            let job = env.execute_async()?;
            for start in (0..100).step_by(10) {
                input.watermark(start - 1);
                (start..start + 10).try_for_each(|time| input.send_at(time, time))?;
                input.mark_idle();
                job.barrier()?;
            }
            assert_eq!(totals.try_drain()?, [10; 9]);
            input.close();
            assert_eq!(totals.try_to_vec()?, [10]);
        }
        Ok(())
    });
}

#[test]
fn one_branch_of_a_stream_does_not_make_another_late_after_an_idle_spell() {
    on_every_engine(|env| {
        for parallelism in [1, 3] {
            let (input, times) = env.set_parallelism(parallelism).timed_input::<i64>();
            let both = times.clone().key_by(|&time| time).reduce(|_, time| time).union(times);
            let counts = both.window_all(Tumbling::of(ms(1))).count();
            let mut counts = counts.map(|count| count.value).collect_async();
            let job = env.execute_async()?;
            for time in 0..10 {
                input.send_at(time, time)?;
                input.watermark(time);
                input.mark_idle();
                job.barrier()?;
                assert_eq!(counts.try_drain()?, [2]);
            }
        }
        Ok(())
    });
}

#[test]
fn an_input_is_idle_after_its_timeout_until_its_next_record() {
    on_every_engine(|env| {
        env.use_virtual_clock();
        let ((busy, first), (quiet, second)) = (env.input(), env.input());
        let first = first.assign_timestamps(|&time| time, Watermarks::monotonic());
        let second =
            second.assign_timestamps(|&time| time, Watermarks::monotonic().with_idleness(ms(500)));
        let windows = first.union(second).window_all(Tumbling::of(ms(10)));
        let mut counts = windows.count().map(bounds).collect_async();
        let job = env.execute_async()?;

        busy.send_all([1, 10])?;
        job.advance_clock(ms(499))?;
        assert_that(counts.try_drain()?).is_empty();
        job.advance_clock(ms(1))?;
        assert_eq!(counts.try_drain()?, [(0, 10, 1)]);

        quiet.send(11)?;
        job.barrier()?;
        busy.send(20)?;
        job.advance_clock(ms(499))?;
        assert_that(counts.try_drain()?).is_empty();
        job.advance_clock(ms(1))?;
        assert_eq!(counts.try_drain()?, [(10, 20, 2)]);
        Ok(())
    });
}

#[test]
fn a_source_under_back_pressure_is_not_idle() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

    // Each result takes far longer than the timeout, and each record holds its source up for many.
    on_every_engine(|env| {
        let clock = Arc::new(AtomicI64::new(0));
        let reader = clock.clone();
        env.set_clock(move || reader.load(SeqCst)).set_batch_size(2).set_queue_capacity(1);
        let patient = Watermarks::monotonic().with_idleness(ms(10));
        let slow = env.from_sequence(0..200).assign_timestamps(|&n| n as i64, patient);
        let slow = slow.flat_map(|n| [n; 10]).inspect(move |_| _ = clock.fetch_add(1000, SeqCst));
        let ahead = env.from_data([5000]).assign_timestamps(|&n| n as i64, Watermarks::monotonic());
        let counts = slow.union(ahead).window_all(Tumbling::of(ms(1))).count();
        let mut counts = counts.map(|count| count.value).collect_async();
        assert_eq!(env.execute()?.late_records, 0);
        assert_eq!(counts.try_to_vec()?.iter().sum::<u64>(), 2001);
        Ok(())
    });
}

#[test]
fn timestamps_at_the_ends_of_time_do_not_overflow() {
    const MIN: i64 = i64::MIN;
    const MAX: i64 = i64::MAX;
    on_every_engine(|env| {
        let ends = times(env, &[MIN, MAX]).key_by(|_| ());
        let tumbling = ends.clone().window(Tumbling::of(ms(10))).allowed_lateness(ms(MAX as u64));
        let sliding = ends.clone().window(Sliding::of(ms(MAX as u64), ms(1 << 62)));
        let sessions = ends.clone().window(Session::with_gap(ms(MAX as u64)));
        let [mut tumbling, mut sliding, mut sessions] =
            [tumbling.count(), sliding.count(), sessions.count()]
                .map(|counts| counts.map(bounds).collect_async());
        let mut pairs =
            ends.clone().interval_join(ends, MIN..=MAX).apply(|&l, &r| (l, r)).collect_async();

        assert_eq!(env.execute()?.late_records, 0);
        assert_eq!(tumbling.try_to_vec()?, [(MIN, MIN + 8, 1), (MAX - 7, MAX, 1)]);
        let half = 1 << 62;
        assert_eq!(sliding.try_to_vec()?, [(MIN, -half - 1, 1), (MIN, -1, 1), (half, MAX, 1)]);
        assert_eq!(sessions.try_to_vec()?, [(MIN, -1, 1), (MAX, MAX, 1)]);
        assert_eq!(sorted(pairs.try_to_vec()?), [(MIN, MIN), (MAX, MAX)]);
        Ok(())
    });
}

#[test]
fn a_dynamic_session_that_equals_a_merged_one_keeps_its_records() {
    on_every_engine(|env| {
        let sessions = env
            .from_data([(0, 3), (2, 3), (0, 5)])
            .assign_timestamps(|&(time, _)| time, Watermarks::none())
            .window_all(Session::with_dynamic_gap(|&(_, gap)| ms(gap)));
        assert_eq!(sessions.count().map(bounds).execute_and_collect()?.try_to_vec()?, [(0, 5, 3)]);
        Ok(())
    });
}

#[test]
fn a_late_firing_does_not_see_what_an_earlier_one_changed_in_a_small_window() {
    on_every_engine(|env| {
        let windows = times(env, &[1, 2, 15, 3, 4]).window_all(Tumbling::of(ms(10)));
        let firsts = windows.allowed_lateness(ms(100)).process(|_, _, records, out| {
            out.push(records[0]);
            records.reverse();
        });
        assert_eq!(firsts.execute_and_collect()?.try_to_vec()?, [1, 1, 1, 15]);
        Ok(())
    });
}

#[test]
fn keys_that_fire_together_do_so_in_order_of_first_arrival() {
    on_every_engine(|env| {
        let keys = Vec::from_iter((0..500).map(|n| n * 7919 % 500));
        let stream = env.from_data(keys.clone()).assign_timestamps(|_| 0, Watermarks::monotonic());
        let counts = stream.key_by(|&key| key).window(Tumbling::of(ms(1))).count();
        assert_eq!(counts.map(|count| count.key).execute_and_collect()?.try_to_vec()?, keys);
        Ok(())
    });
}

#[test]
fn long_runs_reach_each_sliding_window_whole_and_in_order() {
    const END: i64 = 600;
    // New keys keep coming, so that a window's table grows within a run.
    let key = |time: &i64| time % (1 + time / 20);
    let mut expected = BTreeMap::<_, Vec<i64>>::new();
    for start in (-200..END).step_by(100) {
        for time in start.max(0)..END.min(start + 300) {
            expected.entry((start, key(&time))).or_default().push(time);
        }
    }
    on_every_engine(move |env| {
        let lists = times(env, &Vec::from_iter(0..END))
            .map(move |time| (key(&time), vec![time]))
            .key_by(|list| list.0)
            .window(Sliding::of(ms(300), ms(100)))
            .reduce(|a, b| (a.0, [a.1, b.1].concat()))
            .with_timestamps()
            .map(|((key, list), last)| ((last - 299, key), list));
        let lists = lists.execute_and_collect()?.try_to_vec()?;
        assert_that(lists).equals_in_any_order(expected.clone());
        Ok(())
    });
}

#[test]
fn records_that_no_window_keeps_need_not_be_clone() {
    struct Token(u8);

    on_every_engine(|env| {
        let tokens =
            || env.from_data([1, 2]).map(Token).assign_timestamps(|_| 0, Watermarks::none());
        let sliding = tokens().window_all(Sliding::of(ms(2), ms(1))).sum(|token| token.0);
        let counted = tokens().window_all(Count::of(2).every(1)).sum(|token| token.0);
        let sums = sliding.union(counted).map(|sum| sum.value);
        assert_eq!(sorted(sums.execute_and_collect()?.try_to_vec()?), [1, 3, 3, 3]);
        Ok(())
    });
}

#[test]
fn a_dealt_input_that_comes_back_from_idleness_behind_is_late_in_every_subtask() {
    on_every_engine(|env| {
        let [(ahead, a), (behind, b)] = [(); 2].map(|()| env.set_parallelism(4).input::<i64>());
        let [a, b] = [a, b].map(|times| {
            times.assign_timestamps(|&time| time, Watermarks::monotonic()).map(|time| time)
        });
        let windows = a.union(b).key_by(|_| ()).window(Tumbling::of(ms(10)));
        let counts = windows.side_output_late_data(LATE).count();
        let mut late = counts.side_output(LATE).collect_async();
        let job = env.execute_async()?;

        behind.mark_idle();
        ahead.send(1000)?;
        job.barrier()?;
        for time in 0..8 {
            behind.send(time)?;
            job.barrier()?;
        }
        drop((ahead, behind));
        assert_that(late.try_to_vec()?).equals_in_any_order(0..8);
        Ok(())
    });
}
