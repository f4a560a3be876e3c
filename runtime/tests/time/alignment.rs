//! Which inputs are held back for being ahead in event time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use catchment::windows::Tumbling;
use catchment::{DataStream, Environment, JobHandle, Watermarks};

use crate::ms;
use crate::support::{DEADLINE, eventually, within_deadline};

fn stamped(times: DataStream<u64>) -> DataStream<u64> {
    times.assign_timestamps(|&time| time as i64, Watermarks::monotonic())
}

/// Joins two streams, and starts the job. The join keeps a record until both watermarks pass it.
fn join(a: DataStream<u64>, b: DataStream<u64>) -> JobHandle {
    let env = a.environment().clone();
    let [a, b] = [a, b].map(|times| times.key_by(|time| time % 1000));
    a.interval_join(b, 0..=0).apply(|_, _| ()).name("join").for_each(drop);
    env.execute_async().unwrap()
}

/// Steps a simulated job to its end.
fn most_buffered(job: &JobHandle) -> usize {
    let steps = std::iter::from_fn(|| job.step().then(|| job.operator("join").buffered));
    let most = steps.max().unwrap();
    job.wait().unwrap();
    most
}

const RECORDS: u64 = 500_000;

/// The records of the two sources in one go each, as from `from_data(files).flat_map(lines)`.
fn dense_and_sparse(env: &Environment) -> [DataStream<u64>; 2] {
    [1, 100].map(|step| env.from_data([step]).flat_map(|step| (0..RECORDS).map(move |n| n * step)))
}

#[test]
fn an_input_waits_while_a_join_holds_much_because_it_is_ahead() {
    within_deadline(|| {
        let [dense, sparse] = dense_and_sparse(&Environment::simulated(0));
        let most = most_buffered(&join(stamped(dense), stamped(sparse)));
        assert!((200_000..300_000).contains(&most), "{most} records");
        Ok(())
    });
}

#[test]
fn an_input_without_alignment_runs_ahead() {
    within_deadline(|| {
        let [dense, sparse] = dense_and_sparse(&Environment::simulated(0));
        let most = most_buffered(&join(stamped(dense), stamped(sparse).without_alignment()));
        assert!(most > 300_000, "{most} records");
        Ok(())
    });
}

#[test]
fn an_input_waits_for_a_live_one_whose_watermark_rises() {
    within_deadline(|| {
        let env = Environment::simulated(0);
        let (behind, times) = env.input();
        let job = join(stamped(env.from_sequence(RECORDS..2 * RECORDS)), stamped(times));
        let buffered_after = |step: u64| {
            if step.is_multiple_of(100) {
                behind.send(step / 100).unwrap();
            }
            job.step();
            job.operator("join").buffered
        };
        let steps = (0..).find(|&step| buffered_after(step) > 200_000).unwrap();
        // Time enough to read as much again.
        let most = (steps + 1..2 * steps).map(buffered_after).max().unwrap();
        assert!(most < 300_000, "{most} records");
        job.cancel();
        Ok(())
    });
}

#[test]
fn an_input_does_not_wait_for_a_watermark_that_stands_still() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::simulated(0)] {
            let (_silent, behind) = env.set_wait_timeout(DEADLINE).timed_input();
            let job = join(stamped(env.from_sequence(0..RECORDS)), behind);
            job.barrier()?;
            assert_eq!(job.operator("join").buffered as u64, RECORDS);
            job.cancel();
        }
        Ok(())
    });
}

/// How many records the second of two endless sources has emitted when the first has a million.
fn read_beside_a_million(second: impl Fn(u64) -> u64 + Clone + Send + 'static) -> u64 {
    // A seed that merges in batches. Record by record, this takes over ten times as long.
    let env = Environment::simulated(3);
    let counts = [(); 2].map(|()| Arc::new(AtomicU64::new(0)));
    let [first, other] = counts
        .clone()
        .map(|count| env.generate(move |_, _| (0..).inspect(move |&n| count.store(n, Relaxed))));
    let both = stamped(first).union(stamped(other.map(second)));
    both.window_all(Tumbling::of(ms(1000))).drop_late_data().count().for_each(drop);
    let job = env.execute_async().unwrap();
    eventually(|| job.step() && counts[0].load(Relaxed) > 1_000_000);
    job.cancel();
    counts[1].load(Relaxed)
}

#[test]
fn an_input_does_not_wait_while_its_lead_costs_little() {
    within_deadline(|| {
        let a_day_ahead = read_beside_a_million(|n| n + 86_400_000);
        let one_far_future_record = read_beside_a_million(|n| if n == 5 { 1 << 50 } else { n });
        assert!(a_day_ahead.min(one_far_future_record) > 200_000);
        Ok(())
    });
}
