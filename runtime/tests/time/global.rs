//! One result per key at the end of the input.

use catchment::testing::assert_that;
use catchment::windows::{Global, ProcessingTime, SumOverflow, Tumbling, Window};
use catchment::{Environment, Watermarks};

use crate::ms;
use crate::support::{on_every_engine, within_deadline};

#[test]
fn each_key_has_one_result_at_any_parallelism() {
    for parallelism in [1, 2, 5] {
        on_every_engine(move |env| {
            env.set_parallelism(parallelism);
            let words = env.from_sequence(0..3000).map(|n| format!("word {}", n * n % 100));
            let counts = words.key_by_ref(String::as_str).window(Global).count();
            let counts = counts.process(|count, cx| {
                assert_eq!((count.window, cx.timestamp()), (Window::GLOBAL, None));
                cx.push((count.key, count.value));
            });
            let count = |rest| (0..3000).filter(|n| n * n % 100 == rest).count() as u64;
            let expected = (0..100).map(|rest| (format!("word {rest}"), count(rest)));
            assert_that(counts.execute_and_collect()?.try_to_vec()?)
                .equals_in_any_order(expected.filter(|(_, count)| *count > 0));
            Ok(())
        });
    }
}

#[test]
fn no_record_is_late_and_results_reach_a_later_window() {
    on_every_engine(|env| {
        env.set_parallelism(2);
        let times = env.from_data([500, 1, i64::MAX - 1, 2, i64::MIN, 3]);
        let times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
        let counts = times.key_by(|time| time & 1).window(Global).count();
        let all = counts.window_all(Tumbling::of(ms(10))).sum(|count| count.value);
        let all = all.map(|sum| sum.value).with_timestamps();
        assert_eq!(all.execute_and_collect()?.try_to_vec()?, [(6, i64::MAX)]);
        Ok(())
    });
}

#[test]
fn ties_and_order_are_those_of_arrival() {
    on_every_engine(|env| {
        env.set_parallelism(3);
        let numbers = env.from_data(0..200_u64).map(|n| (n % 2, n.to_string()));
        let windows = numbers.key_by(|n| n.0).window(Global);
        let mut longest = windows.clone().max_by(|n| n.1.len()).map(|n| n.1).collect_async();
        let last = windows.reduce(|_, last| last).map(|n| n.1);
        assert_that(last.execute_and_collect()?.try_to_vec()?)
            .equals_in_any_order(["198", "199"].map(String::from));
        assert_that(longest.try_to_vec()?).equals_in_any_order(["100", "101"].map(String::from));
        Ok(())
    });
}

#[test]
fn stop_fires_it_and_nothing_before_does() {
    on_every_engine(|env| {
        env.set_parallelism(2).use_virtual_clock();
        let (input, words) = env.timed_input();
        let counts = words.key_by_ref(String::as_str).window(ProcessingTime(Global)).count();
        let mut counts = counts.map(|count| (count.key, count.value)).collect_async();
        let job = env.execute_async()?;
        input.send_at("a".to_owned(), 1)?;
        input.watermark(1 << 60);
        input.mark_idle();
        job.advance_clock(ms(1 << 40))?;
        input.send_at("a".to_owned(), 2)?;
        job.barrier()?;
        assert_eq!(counts.try_drain()?, []);
        job.stop();
        assert_eq!(counts.try_to_vec()?, [("a".to_owned(), 2)]);
        Ok(())
    });
}

#[test]
fn a_sum_that_overflows_before_the_exchange_fails_the_job() {
    within_deadline(|| {
        let env = Environment::new();
        env.set_parallelism(2);
        let sums = env.from_sequence(0..1000).key_by(|_| ()).window(Global).sum(|_| 1_u8);
        let error = sums.execute_and_collect()?.try_to_vec().unwrap_err();
        assert!(error.downcast_ref::<SumOverflow>().is_some(), "{error}");
        Ok(())
    });
}
