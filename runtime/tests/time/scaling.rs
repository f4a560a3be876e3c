//! Work that must not grow with the number of windows or timers. Either the work is counted, or a
//! linear step would take hours.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use catchment::windows::{Assigner, Count, Session, Sliding, Tumbling};
use catchment::{BoxError, DataStream, Environment, Watermarks};

use crate::ms;
use crate::support::within_deadline;

const MANY: u64 = 1 << 18;

/// The numbers below `MANY` in scattered order, times 4, with no watermark until the end.
fn scattered() -> DataStream<i64> {
    let times = Environment::inline().from_sequence(0..MANY).map(|n| n * 162_007 % MANY * 4);
    times.map(|time| time as i64).assign_timestamps(|&time| time, Watermarks::none())
}

fn assert_all_in_order(times: DataStream<i64>) -> Result<(), BoxError> {
    let times = times.execute_and_collect()?.try_to_vec()?;
    assert!(times.into_iter().eq((0..MANY as i64).map(|n| n * 4)));
    Ok(())
}

#[test]
fn many_open_windows_of_one_key() {
    within_deadline(|| {
        assert_all_in_order(scattered().window_all(Session::with_gap(ms(2))).reduce(i64::max))?;
        assert_all_in_order(scattered().window_all(Tumbling::of(ms(4))).reduce(i64::max))
    });
}

#[test]
fn many_pending_timers_of_one_key() {
    within_deadline(|| {
        assert_all_in_order(scattered().key_by(|_| ()).process_with_timers(
            |doomed: &mut Option<i64>, time, cx| {
                doomed.take().into_iter().for_each(|old| cx.delete_event_time_timer(old));
                cx.register_event_time_timer(time);
                cx.register_event_time_timer(*doomed.insert(time + 1));
            },
            |doomed, timer, cx| cx.extend((*doomed != Some(timer.time)).then_some(timer.time)),
        ))
    });
}

#[test]
fn many_buffered_records_of_one_key() {
    within_deadline(|| {
        let times = scattered().key_by(|_| ());
        let pairs = times.clone().interval_join(times, -3..=3).apply(|&left, _| left);
        assert_eq!(pairs.execute_and_collect()?.try_to_vec()?.len() as u64, MANY);
        Ok(())
    });
}

/// How often a sum over 2,000 records, one per millisecond, calls its function.
fn calls(assigner: impl Assigner<u64>, any_order: bool) -> Result<u64, BoxError> {
    let calls = Arc::new(AtomicU64::new(0));
    let counter = calls.clone();
    let records = Environment::inline().from_sequence(0..2000);
    let windows =
        records.assign_timestamps(|&n| n as i64, Watermarks::monotonic()).window_all(assigner);
    let sums = if any_order { windows.in_any_order() } else { windows }.reduce(move |a, b| {
        counter.fetch_add(1, SeqCst);
        a + b
    });
    assert!(sums.execute_and_collect()?.try_to_vec()?.contains(&(0..500).sum()));
    Ok(calls.load(SeqCst))
}

#[test]
fn sliding_windows_in_any_order_fold_a_record_only_a_few_times() {
    within_deadline(|| {
        let (by_time, by_count) = (Sliding::of(ms(500), ms(1)), Count::of(500).every(1));
        assert!(calls(by_time, true)? <= 4 * 2000 && calls(by_time, false)? >= 400 * 2000);
        assert!(calls(by_count, true)? <= 4 * 2000 && calls(by_count, false)? >= 400 * 2000);
        Ok(())
    });
}
