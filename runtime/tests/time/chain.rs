//! The core's chain gives the results of the same job on the runtime.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use catchment::windows::{Count, ProcessingTime, Session, Sliding, Tumbling};
use catchment::{CollectingSink, Environment, JobError, OutputTag, Watermarks};
use catchment_core::chain::{Chain, ChainError};

use crate::ms;
use crate::support::within_deadline;

/// A key and a timestamp.
type Event = (u8, i64);

const LATE: OutputTag<Event> = OutputTag::new("late");

/// Events of nine keys, out of order by up to 60 ms, and with pauses.
fn events(seed: u64) -> Vec<Event> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut time = -100;
    let event = |_| {
        time += if random.u8(..40) == 0 { 70 } else { random.i64(0..3) };
        let delay = if random.u8(..8) == 0 { random.i64(0..60) } else { 0 };
        (random.u8(..9), time - delay)
    };
    (0..600).map(event).collect()
}

/// Applies the same calls to a stream and to a chain, and compares the results with their
/// timestamps, and the outcomes.
macro_rules! same_results {
    ($name:ident, $($calls:tt)+) => {
        #[test]
        fn $name() {
            within_deadline(|| {
                for seed in 0..8 {
                    let watermarks = Watermarks::bounded_out_of_orderness(ms(5));
                    let (expected, actual) = (CollectingSink::new(), CollectingSink::new());

                    let env = Environment::inline();
                    env.from_data(events(seed))
                        .assign_timestamps(|event| event.1, watermarks.clone())
                        $($calls)+
                        .with_timestamps()
                        .sink_to(&expected);
                    let job = env.execute();

                    let mut pipeline = Chain::<Event>::new(|| 0)
                        .assign_timestamps(|event| event.1, watermarks)
                        $($calls)+
                        .with_timestamps()
                        .sink_to(&actual)?;
                    let pushed = events(seed).into_iter().try_for_each(|e| pipeline.push(e));
                    let outcome = pushed.and_then(|()| pipeline.finish());

                    assert!(!expected.is_empty());
                    assert_eq!(actual.elements(), expected.elements(), "seed {seed}");
                    let outcome = outcome.map(|summary| summary.late_records);
                    assert_same_outcome(outcome, job.map(|result| result.late_records));
                }
                Ok(())
            });
        }
    };
}

/// A success is the number of late records.
fn assert_same_outcome(chain: Result<u64, ChainError>, job: Result<u64, JobError>) {
    match (chain, job) {
        (Ok(actual), Ok(expected)) => assert_eq!(actual, expected),
        (Err(ChainError::Late { count, timestamp, .. }), Err(JobError::Late(late))) => {
            assert_eq!((count, timestamp), (late.count, late.timestamp));
        }
        (Err(ChainError::Failed { error, .. }), Err(expected)) => {
            assert!(expected.to_string().contains(&error.to_string()), "{expected}");
        }
        outcomes => panic!("the outcomes differ: {outcomes:?}"),
    }
}

same_results!(stateless_operators,
    .filter(|event| event.0 != 3)
    .flat_map(|(key, _)| 0..key)
    .filter_map(|n| n.checked_sub(1))
    .map(u32::from)
    .flat_map_into(|n, out| out.extend([n, n + 100]))
    .process(|n, cx| cx.push((n, cx.current_watermark())))
);

same_results!(keyed_state,
    .key_by(|event| event.0)
    .reduce(|a, b| (a.0, a.1 + b.1))
    .key_by_ref(|event| &event.0)
    .flat_map_with_state(|last: &mut i64, (_, sum)| [std::mem::replace(last, sum), sum])
);

same_results!(event_time_timers,
    .key_by(|event| event.0)
    .process_with_timers(
        |count: &mut Option<u32>, (_, time), cx| {
            *count.get_or_insert(0) += 1;
            cx.delete_event_time_timer(time + 19);
            cx.register_event_time_timer(time + 20);
        },
        |count, _, cx| cx.push((*cx.key(), count.take(), cx.current_watermark())),
    )
);

same_results!(late_records_that_fail_the_job,
    .key_by(|event| event.0).window(Tumbling::of(ms(20))).sum(|event| event.1)
);

same_results!(sliding_windows_that_fire_again,
    .key_by(|event| event.0)
    .window(Sliding::of(ms(30), ms(10)))
    .allowed_lateness(ms(10))
    .drop_late_data()
    .in_any_order()
    .reduce_windowed(Ord::max)
);

same_results!(sessions_into_a_window_of_all,
    .key_by(|event| event.0)
    .window(Session::with_gap(ms(12)))
    .drop_late_data()
    .process(|key, window, events, out| out.push((key, window, events.to_vec())))
    .window_all(Tumbling::of(ms(50)))
    .drop_late_data()
    .max_by(|session| session.2.len())
);

same_results!(count_windows,
    .key_by(|event| event.0).count_window(3).min_by(|event| event.1)
    .window_all(Count::of(5).every(2)).reduce(|a, b| (b.0, a.1 - b.1))
);

same_results!(an_error_before_a_window,
    .try_map(|event| if event.1 < 500 { Ok(event) } else { Err("out of range") })
    .window_all(Tumbling::of(ms(20)))
    .drop_late_data()
    .count()
);

#[test]
fn late_records_in_a_side_output() {
    within_deadline(|| {
        let env = Environment::inline();
        let counts = env
            .from_data(events(0))
            .assign_timestamps(|event| event.1, Watermarks::monotonic())
            .window_all(Tumbling::of(ms(20)))
            .side_output_late_data(LATE)
            .count();
        let expected = CollectingSink::new();
        counts.side_output(LATE).sink_to(&expected);
        counts.for_each(drop);
        env.execute()?;

        let mut actual = Vec::new();
        let mut pipeline = Chain::<Event>::new(|| 0)
            .assign_timestamps(|event| event.1, Watermarks::monotonic())
            .window_all(Tumbling::of(ms(20)))
            .side_output_late_data(LATE)
            .count()
            .side_output(LATE, |event| actual.push(event))
            .for_each(drop)?;
        events(0).into_iter().try_for_each(|event| pipeline.push(event))?;
        assert_eq!(pipeline.finish()?.late_records, 0);
        assert!(!actual.is_empty());
        assert_eq!(expected.elements(), actual);
        Ok(())
    });
}

#[test]
fn processing_time() {
    macro_rules! job {
        ($stream:expr) => {
            $stream
                .key_by(|&key| key)
                .process_with_timers(
                    |_: &mut Option<()>, _, cx| {
                        cx.register_processing_time_timer(cx.current_processing_time() + 7);
                    },
                    |_, _, cx| cx.push(*cx.key()),
                )
                .key_by(|&key| key % 2)
                .window(ProcessingTime(Sliding::of(ms(20), ms(10))))
                .count()
        };
    }

    within_deadline(|| {
        let (expected, actual) = (CollectingSink::new(), CollectingSink::new());
        let env = Environment::inline().use_virtual_clock();
        let (input, stream) = env.input::<u8>();
        job!(stream).sink_to(&expected);
        let job = env.execute_async()?;
        let now = AtomicI64::new(0);
        let mut pipeline = job!(Chain::<u8>::new(|| now.load(Relaxed))).sink_to(&actual)?;

        for (key, _) in events(1) {
            input.send(key)?;
            pipeline.push(key)?;
            job.advance_clock(ms(key.into()))?;
            let target = now.load(Relaxed) + i64::from(key);
            while let Some(time) = pipeline.next_timer().filter(|&time| time <= target) {
                now.store(time, Relaxed);
                pipeline.poll()?;
            }
            now.store(target, Relaxed);
            assert_eq!(actual.len(), expected.len());
        }
        input.close();
        job.wait()?;
        pipeline.finish()?;
        assert!(expected.len() > 100);
        assert_eq!(actual.elements(), expected.elements());
        Ok(())
    });
}
