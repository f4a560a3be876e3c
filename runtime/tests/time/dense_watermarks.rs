//! An exchange skips dense watermarks, and nobody can tell.

use std::fmt::Debug;

use catchment::testing::assert_that;
use catchment::windows::{Early, Every, Session, Tumbling};
use catchment::{DataStream, Environment, Watermarks};

use crate::ms;
use crate::support::{on_every_engine, sorted};

/// A key and a time.
type Event = (u64, i64);

/// Events with uneven gaps and a little disorder, each followed by a watermark.
fn events(env: &Environment) -> DataStream<Event> {
    let mut random = fastrand::Rng::with_seed(13);
    let events = (0..3000).map(|n| (random.u64(..40), n * 7 + random.i64(0..12)));
    let watermarks = Watermarks::from_fn(|_, time| Some(time - 20));
    env.from_data(Vec::from_iter(events)).assign_timestamps(|event| event.1, watermarks)
}

/// Checks that `job` gives the same records at any parallelism as at 1.
fn same_at_any_parallelism<T: Ord + Clone + Debug + Send + 'static>(
    job: fn(DataStream<Event>) -> DataStream<T>,
) {
    let run = move |env: &Environment, parallelism| {
        let records = job(events(&env.set_parallelism(parallelism))).execute_and_collect();
        sorted(records.unwrap().try_to_vec().unwrap())
    };
    let expected = run(&Environment::inline(), 1);
    assert!(expected.len() > 500);
    on_every_engine(move |env| {
        for parallelism in [2, 5, 16] {
            assert_that(run(env, parallelism)).equals(expected.clone());
        }
        Ok(())
    });
}

/// Each event sets a timer, which reports the watermark that it sees.
fn seen_by_timers(events: DataStream<Event>) -> DataStream<(u64, i64, i64)> {
    events.key_by(|event| event.0).process_with_timers(
        |_: &mut Option<()>, event, cx| cx.register_event_time_timer(event.1 + 30),
        |_, timer, cx| cx.push((*cx.key(), timer.time, cx.current_watermark())),
    )
}

fn seen_by_records<T: Send + 'static>(records: DataStream<T>) -> DataStream<(T, i64)> {
    records.process(|record, cx| cx.push((record, cx.current_watermark())))
}

#[test]
fn records_and_chains_of_timers_see_the_watermarks_that_they_would_alone() {
    same_at_any_parallelism(|events| {
        events.key_by(|event| event.0).process_with_timers(
            |_: &mut Option<()>, (key, time), cx| {
                cx.push((key, None, cx.current_watermark()));
                // Some of these are behind the watermark.
                cx.register_event_time_timer(time + time % 70 - 35);
            },
            |_, timer, cx| {
                let watermark = cx.current_watermark();
                cx.push((*cx.key(), Some(timer.time), watermark));
                match timer.time % 5 {
                    0 if !cx.is_ending() => cx.register_event_time_timer(watermark + 1),
                    1 => cx.register_event_time_timer(timer.time - 3),
                    _ => {}
                }
            },
        )
    });
}

#[test]
fn timers_after_several_exchanges_see_the_first_watermark_that_reaches_them() {
    same_at_any_parallelism(|events| {
        let rekey = |_: &mut (), (key, time): Event| Some((key * 7 % 11, time));
        let once = events.key_by(|event| event.0).flat_map_with_state(rekey);
        let timers = seen_by_timers(once).map(|(key, time, _)| (key % 6, time));
        seen_by_timers(timers)
    });
}

#[test]
fn results_follow_the_watermark_that_they_would_alone() {
    same_at_any_parallelism(|events| seen_by_records(seen_by_timers(events)));
    same_at_any_parallelism(|events| {
        let counts = events.key_by(|event| event.0).window(Tumbling::of(ms(100))).count();
        seen_by_records(counts.map(|count| (count.key, count.window.start(), count.value)))
    });
    same_at_any_parallelism(|events| {
        let counts = events.key_by(|event| event.0).window(Session::with_gap(ms(150))).count();
        seen_by_records(counts.map(|count| (count.key, count.window.start(), count.value)))
    });
}

/// A batch's skipped watermarks are kept while its operator pauses. Behind a union, the count before
/// the exchange is often held up until its input has ended, and then pauses in `end`.
#[test]
fn an_operator_that_takes_several_calls_to_end_does_end() {
    on_every_engine(|env| {
        let events = env.set_parallelism(3).from_data((0..60).map(|n| (n as u64 % 7, n * 7)));
        let watermarks = Watermarks::from_fn(|_, time| Some(time - 1));
        let seen = seen_by_timers(events.assign_timestamps(|event| event.1, watermarks));
        let twice = seen.clone().union(seen).key_by(|seen| seen.1 % 3);
        let counts = twice.window(Tumbling::of(ms(100))).count().map(|count| count.value);
        assert_eq!(counts.execute_and_collect()?.try_to_vec()?.iter().sum::<u64>(), 120);
        Ok(())
    });
}

#[test]
fn timers_before_a_panic_in_the_key_function_see_their_own_watermark() {
    on_every_engine(|env| {
        let times = env.set_parallelism(4).from_data(0..1000);
        let times =
            times.assign_timestamps(|&time| time, Watermarks::from_fn(|_, time| Some(time)));
        let key = |&time: &i64| if time == 900 { panic!("a bad key") } else { time % 40 };
        let seen = times.key_by(key).process_with_timers(
            |_: &mut Option<()>, time, cx| cx.register_event_time_timer(time + 10),
            |_, timer, cx| cx.push((timer.time, cx.current_watermark())),
        );
        let seen = Vec::from_iter(seen.execute_and_collect()?);
        assert!(seen.last().is_some_and(Result::is_err));
        assert_that(Vec::from_iter(seen.into_iter().flatten())).all_match(|seen| seen.0 == seen.1);
        Ok(())
    });
}

#[test]
fn sessions_end_where_they_would_alone() {
    same_at_any_parallelism(|events| {
        let counts = events.key_by(|event| event.0).window(Session::with_gap(ms(150))).count();
        counts.map(|count| (count.key, count.window.start(), count.value))
    });
}

/// A process function upstream has every record meet its watermark. Without one, only late ones do.
#[test]
fn operators_that_mind_only_late_records_answer_as_with_every_watermark() {
    on_every_engine(|env| {
        let [sparse, dense] = [false, true].map(|is_dense| {
            let delay = |n: i64| if n % 7 == 0 { n * n % 41 } else { 0 };
            let times = env.from_data((0..2000).map(move |n| n / 2 - delay(n)));
            let mut times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
            if is_dense {
                times = times.process(|time, cx| cx.push(time));
            }
            let keyed = times.key_by(|time| time % 5);
            let expiring = keyed.clone().expire_state(ms(6), catchment::TimeDomain::EventTime);
            let runs = expiring.flat_map_with_state(|count: &mut u64, time| {
                *count += 1;
                [(time, *count)]
            });
            let tens = |time: i64| time - time.rem_euclid(10)..time - time.rem_euclid(10) + 10;
            let windows = keyed.window(Tumbling::from_fn(tens)).allowed_lateness(ms(50));
            let counts = windows.count().map(|count| (count.window.start(), count.value));
            // The second window fires on a grid, which the first must keep to.
            let sums = counts.clone().window_all(Tumbling::of(ms(30))).allowed_lateness(ms(99));
            let sums = sums.sum(|count| count.1).map(|sum| (sum.window.start(), sum.value));
            [runs, counts, sums].map(|stream| stream.collect_async())
        });
        env.execute()?;
        for (mut sparse, mut dense) in sparse.into_iter().zip(dense) {
            let sparse = sparse.try_to_vec()?;
            assert!(sparse.len() > 50);
            assert_eq!(sparse, dense.try_to_vec()?);
        }
        Ok(())
    });
}

/// With many keys, a window's first record is often late, and it then fires at the next rise.
#[test]
fn early_results_by_event_time_are_as_with_every_watermark() {
    on_every_engine(|env| {
        let [mut sparse, mut dense] = [false, true].map(|is_dense| {
            // A late record is followed by one of its key that raises the watermark, and one more.
            let events = (0..3000).flat_map(|n| match (n % 23, n as u64 % 97) {
                (0, key) => vec![(key, n - 40), (key, n), (key, n)],
                (_, key) => vec![(key, n)],
            });
            let events = env.from_data(Vec::<Event>::from_iter(events));
            let mut events = events.assign_timestamps(|event| event.1, Watermarks::monotonic());
            if is_dense {
                events = events.process(|event, cx| cx.push(event));
            }
            let early = Early(Tumbling::of(ms(200)), Every::EventTime(ms(30)));
            let windows = events.key_by(|event| event.0).window(early).allowed_lateness(ms(50));
            let counts = windows.count();
            counts.map(|count| (count.key, count.window.start(), count.value)).collect_async()
        });
        env.execute()?;
        let sparse = sorted(sparse.try_to_vec()?);
        assert!(sparse.len() > 3000);
        assert_that(sparse).equals(sorted(dense.try_to_vec()?));
        Ok(())
    });
}
