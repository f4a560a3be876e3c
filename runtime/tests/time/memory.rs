//! Ten times the input, with the same number of live windows, needs no more memory.

use catchment::windows::{Count, Session, Sliding, Tumbling};
use catchment::{DataStream, Environment, KeySelector, KeyedStream, Watermarks};

use crate::meter::{Meter, Usage};
use crate::ms;
use crate::support::within_deadline;

/// `density` records per millisecond for `millis`. Each key lasts 64 ms and never comes back.
fn events(
    env: &Environment,
    millis: u64,
    density: u64,
) -> KeyedStream<u64, impl KeySelector<u64, Key = u64, Borrowed = u64> + use<>> {
    env.from_sequence(0..millis * density)
        .set_parallelism(1)
        .assign_timestamps(move |n| (n / density) as i64, Watermarks::monotonic())
        .key_by(move |n| n / density / 64 * 16 + n % 16)
}

/// Runs the job that ends in `results`, which must have some, and loses no record as late.
fn measure<T: Send + 'static>(results: DataStream<T>) -> Usage {
    let env = results.environment().clone();
    results.for_each(drop);
    let meter = Meter::start(&env);
    let (result, usage) = (env.execute().unwrap(), meter.usage());
    assert_eq!(result.late_records, 0);
    assert_ne!(result.operators.last().unwrap().records_in, 0);
    usage
}

fn compare<T: Send + 'static>(millis: u64, job: impl Fn(u64) -> DataStream<T>) -> (Usage, Usage) {
    let (short, long) = (measure(job(millis)), measure(job(10 * millis)));
    // The few batches in flight are the only slack.
    assert!(long.peak_bytes <= short.peak_bytes * 5 / 4 + 8192, "{short:?} grew to {long:?}");
    (short, long)
}

/// Also checks that the 288,000 further records, in 4,500 batches, allocate only
/// while the last reused buffers grow to size.
fn is_steady<T: Send + 'static>(job: fn(&Environment, u64) -> DataStream<T>) {
    within_deadline(move || {
        // Short queues keep the two sides of a join from drifting apart by chance.
        let env = || Environment::inline().set_batch_size(64).set_queue_capacity(1);
        let (short, long) = compare(32_000, |millis| job(&env(), millis));
        assert!(long.allocations <= short.allocations + 300, "{short:?} grew to {long:?}");
        Ok(())
    });
}

#[test]
fn tumbling_windows() {
    is_steady(|env, millis| events(env, millis, 1).window(Tumbling::of(ms(500))).reduce(u64::max));
}

#[test]
fn sliding_windows_that_linger() {
    is_steady(|env, millis| {
        let windows = events(env, millis, 1).window(Sliding::of(ms(500), ms(200)));
        windows.allowed_lateness(ms(300)).process(|_, _, records, out| out.push(records.len()))
    });
}

#[test]
fn sliding_windows_that_share_panes() {
    is_steady(|env, millis| events(env, millis, 1).window(Sliding::of(ms(1000), ms(200))).count());
}

#[test]
fn sessions() {
    is_steady(|env, millis| events(env, millis, 1).window(Session::with_gap(ms(500))).count());
}

#[test]
fn count_windows() {
    is_steady(|env, millis| events(env, millis, 1).window(Count::of(4)).count());
}

#[test]
fn timers_that_are_deleted_long_before_they_are_due() {
    is_steady(|env, millis| {
        events(env, millis, 1).process_with_timers(
            |held: &mut Option<i64>, n, cx| match held.take() {
                Some(timer) => {
                    cx.delete_event_time_timer(timer);
                    cx.push(n);
                }
                None => cx.register_event_time_timer(*held.insert(n as i64 + (1 << 40))),
            },
            |_, timer, _| panic!("{timer:?} was deleted") as (),
        )
    });
}

#[test]
fn interval_joins() {
    is_steady(|env, millis| {
        let both = events(env, millis, 1);
        both.clone().interval_join(both, -1000..=0).apply(|left, right| left + right)
    });
}
