//! Sorting by event time.

use catchment::{JobError, OutputTag, Watermarks};

use crate::ms;
use crate::support::on_every_engine;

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
