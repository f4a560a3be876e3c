//! As-of joins and outer interval joins.

use std::sync::Arc;

use catchment::testing::assert_that;
use catchment::windows::Tumbling;
use catchment::{DataStream, Either, Environment, KeySelector, KeyedStream, OutputTag, Watermarks};

use crate::ms;
use crate::support::on_every_engine;

/// A key, a timestamp and a number.
type Event = (String, i64, i64);

/// The numbers of a left and a right event.
type Row = (Option<i64>, Option<i64>);

const LATE: OutputTag<Either<char, char>> = OutputTag::new("late");

/// Out of order by less than 40 ms, with some equal timestamps, and keys that the other side lacks.
fn events(side: i64) -> Vec<Event> {
    let event = |n| (format!("key {}", side + n * n % 7), 3 * n - n * (17 + 6 * side) % 40, n);
    (0..300).map(event).collect()
}

fn keyed(
    env: &Environment,
    side: i64,
) -> KeyedStream<Event, impl KeySelector<Event, Key = String, Borrowed = str> + use<>> {
    let watermarks = Watermarks::bounded_out_of_orderness(ms(40));
    let timed = env.from_data(events(side)).assign_timestamps(|event| event.1, watermarks);
    timed.key_by_ref(|event| event.0.as_str())
}

/// A window of every millisecond fails the job if the join has made any result late.
fn on_time<T: Clone + Send + 'static>(results: DataStream<T>) -> DataStream<T> {
    results.window_all(Tumbling::of(ms(1))).process(|(), _, all, out| out.extend(all.to_vec()))
}

#[test]
fn an_as_of_join_finds_the_latest_partner_within_reach() {
    for (parallelism, reach) in [(1, None), (2, Some(0)), (5, Some(12))] {
        on_every_engine(move |env| {
            env.set_parallelism(parallelism);
            let join = keyed(env, 0).as_of_join(keyed(env, 1));
            let join = reach.into_iter().fold(join, |join, reach| join.within(ms(reach as u64)));
            let pairs = join.apply(|left, right| (left.2, right.map(|right| right.2)));

            let rights = events(1);
            let expected = events(0).into_iter().map(|left| {
                let ages = 0..=reach.unwrap_or(i64::MAX);
                let partners =
                    rights.iter().filter(|r| r.0 == left.0 && ages.contains(&(left.1 - r.1)));
                (left.2, partners.max_by_key(|right| right.1).map(|right| right.2))
            });
            assert_that(on_time(pairs).execute_and_collect()?.try_to_vec()?)
                .equals_in_any_order(expected);
            Ok(())
        });
    }
}

#[test]
fn outer_joins_add_each_record_without_a_partner_once() {
    for (parallelism, between) in [(1, -3..5), (2, 4..9), (5, -9..-3), (2, 0..0)] {
        on_every_engine(move |env| {
            env.set_parallelism(parallelism);
            let join = keyed(env, 0).interval_join(keyed(env, 1), between.clone());
            let number = |event: Option<&Event>| event.map(|event| event.2);
            let mut outputs = [
                join.clone().left_outer(move |left, right| (Some(left.2), number(right))),
                join.clone().right_outer(move |left, right| (number(left), Some(right.2))),
                join.full_outer(move |left, right| (number(left), number(right))),
            ]
            .map(|results| on_time(results).collect_async());
            env.execute()?;

            let (lefts, rights) = (events(0), events(1));
            let meet = |l: &Event, r: &Event| l.0 == r.0 && between.contains(&(r.1 - l.1));
            let pairs = lefts.iter().flat_map(|l| rights.iter().map(move |r| (l, r)));
            let pairs = pairs.filter(|(l, r)| meet(l, r)).map(|(l, r)| (Some(l.2), Some(r.2)));
            let lone_lefts = lefts.iter().filter(|l| !rights.iter().any(|r| meet(l, r)));
            let lone_rights = rights.iter().filter(|r| !lefts.iter().any(|l| meet(l, r)));
            let all = pairs.chain(lone_lefts.map(|l| (Some(l.2), None)));
            let all = Vec::from_iter(all.chain(lone_rights.map(|r| (None, Some(r.2)))));
            let keeps: [fn(&&Row) -> bool; 3] =
                [|row| row.0.is_some(), |row| row.1.is_some(), |_| true];
            for (output, keep) in outputs.iter_mut().zip(keeps) {
                assert_that(output.try_to_vec()?)
                    .equals_in_any_order(all.iter().filter(keep).copied());
            }
            Ok(())
        });
    }
}

#[test]
fn a_single_record_leaves_when_no_partner_can_come_any_more() {
    on_every_engine(|env| {
        let ((left, lefts), (right, rights)) = (env.timed_input(), env.timed_input());
        let join = lefts.key_by(|&c| c).interval_join(rights.key_by(|&c| c), 0..=5);
        let results = join.side_output_late_data(LATE).full_outer(|l, r| (l.copied(), r.copied()));
        let mut late = results.side_output(LATE).collect_async();
        let mut results = results.with_timestamps().collect_async();
        let job = env.execute_async()?;
        left.send_at('a', 10)?;
        right.send_at('b', 10)?;
        left.watermark(14);
        right.watermark(14);
        job.barrier()?;
        assert_eq!(results.try_drain()?, [((None, Some('b')), 10)]);
        drop(left);
        right.watermark(15);
        job.barrier()?;
        assert_eq!(results.try_drain()?, [((Some('a'), None), 15)]);
        // Its partner has gone, so to emit it as single would be wrong.
        right.send_at('a', 15)?;
        right.send_at('c', 16)?;
        job.stop();
        assert_eq!(results.try_to_vec()?, [((None, Some('c')), 16)]);
        assert_eq!(late.try_to_vec()?, [Either::Right('a')]);
        Ok(())
    });
}

#[test]
fn an_as_of_join_waits_for_the_right_side_until_that_is_idle() {
    on_every_engine(|env| {
        let ((left, lefts), (right, rights)) = (env.timed_input(), env.timed_input());
        let join = lefts.key_by(|_| ()).as_of_join(rights.key_by(|_| ()));
        let results = join.side_output_late_data(LATE).apply(|l, r| (l, r.copied()));
        let mut late = results.side_output(LATE).collect_async();
        let mut results = results.collect_async();
        let job = env.execute_async()?;
        left.send_at('a', 10)?;
        left.watermark(10);
        job.barrier()?;
        assert_eq!(results.try_drain()?, []);
        right.send_at('x', 10)?;
        right.mark_idle();
        job.barrier()?;
        assert_eq!(results.try_drain()?, [('a', Some('x'))]);
        right.send_at('y', 10)?;
        left.send_at('b', i64::MAX)?;
        job.stop();
        assert_eq!(results.try_to_vec()?, [('b', Some('x'))]);
        assert_eq!(late.try_to_vec()?, [Either::Right('y')]);
        Ok(())
    });
}

#[test]
fn an_as_of_join_keeps_one_record_per_key_and_none_beyond_its_reach() {
    on_every_engine(|env| {
        env.set_parallelism(2);
        let (right, rights) = env.timed_input::<(i64, Arc<()>)>();
        let lefts = env.from_data([0; 0]).assign_timestamps(|&t| t, Watermarks::monotonic());
        let join = lefts.key_by(|&key| key).as_of_join(rights.key_by(|right| right.0));
        join.within(ms(1000)).apply(|_, _| ()).for_each(drop);
        let job = env.execute_async()?;
        let shared = Arc::new(());
        (0..30).try_for_each(|time| right.send_at((time % 3, shared.clone()), time))?;
        for (watermark, held) in [(29, 3), (1026, 3), (1027, 2), (1029, 0)] {
            right.watermark(watermark);
            job.barrier()?;
            assert_eq!(Arc::strong_count(&shared) - 1, held);
        }
        Ok(())
    });
}
