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

#[test]
fn sliding_windows_in_any_order_fold_a_late_record_only_a_few_times() {
    within_deadline(|| {
        let calls = Arc::new(AtomicU64::new(0));
        let counter = calls.clone();
        let times = (0..20_000).map(|time| time - (time % 2) * (time * 7919 % 4000));
        let times = Environment::inline().from_data(times);
        let ones = times.assign_timestamps(|&time| time, Watermarks::monotonic()).map(|_| 1);
        let windows = ones.window_all(Sliding::of(ms(5000), ms(1))).in_any_order();
        let counts = windows.reduce(move |a, b| {
            counter.fetch_add(1, SeqCst);
            a + b
        });
        assert!(counts.execute_and_collect()?.try_to_vec()?.iter().any(|&count| count > 3000));
        assert!(calls.load(SeqCst) <= 20 * 20_000, "{calls:?} calls");
        Ok(())
    });
}

/// A timestamp that counts its clones.
struct Counted(i64, Arc<AtomicU64>);

impl Clone for Counted {
    fn clone(&self) -> Self {
        self.1.fetch_add(1, SeqCst);
        Self(self.0, self.1.clone())
    }
}

/// How many clones 5,000 late records cost in the windows of `job`, which counts their records.
fn clones(job: impl FnOnce(DataStream<Counted>) -> DataStream<usize>) -> Result<u64, BoxError> {
    let clones = Arc::new(AtomicU64::new(0));
    let counter = clones.clone();
    let times = [500].into_iter().chain([1; 5000]).map(move |time| Counted(time, counter.clone()));
    let times = Environment::inline().from_data(times);
    let sizes = job(times.assign_timestamps(|record| record.0, Watermarks::monotonic()));
    assert!(sizes.execute_and_collect()?.try_to_vec()?.into_iter().take(5000).eq(1..=5000));
    Ok(clones.load(SeqCst))
}

#[test]
fn a_large_window_that_fires_again_is_not_copied() {
    fn sizes(times: DataStream<Counted>, kind: impl Assigner<Counted>) -> DataStream<usize> {
        let windows = times.window_all(kind).allowed_lateness(ms(1000));
        windows.process(|_, _, records, out| out.push(records.len()))
    }
    within_deadline(|| {
        assert!(clones(|times| sizes(times, Tumbling::of(ms(10))))? < 50_000);
        assert!(clones(|times| sizes(times, Session::with_gap(ms(10))))? < 50_000);
        Ok(())
    });
}
