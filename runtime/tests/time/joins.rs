use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use catchment::windows::Tumbling;
use catchment::{Either, Environment, OutputTag, Watermarks};

use crate::ms;
use crate::support::{on_every_engine, sorted, within_deadline};

#[test]
fn an_interval_join_forgets_what_can_find_no_partner_and_reports_what_is_late() {
    const LATE: OutputTag<Either<i64, i64>> = OutputTag::new("late");
    on_every_engine(|env| {
        for read_late in [true, false] {
            let ((left, lefts), (right, rights)) = (env.timed_input(), env.timed_input());
            let join = lefts.key_by(|_| ()).interval_join(rights.key_by(|_| ()), -2..=5);
            let pairs = join.side_output_late_data(LATE).apply(|&l, &r| (l, r)).name("join");
            let late = read_late.then(|| pairs.side_output(LATE).collect_async());
            let mut pairs = pairs.with_timestamps().collect_async();
            let job = env.execute_async()?;
            let held_at = |watermark| {
                left.watermark(watermark);
                right.watermark(watermark);
                job.barrier().map(|()| (job.operator("join").keys, job.operator("join").buffered))
            };

            left.send_at(10, 10)?;
            right.send_at(8, 8)?;
            right.send_at(7, 7)?;
            assert_eq!([held_at(8)?, held_at(9)?, held_at(14)?], [(1, 3), (1, 2), (1, 1)]);
            assert_eq!(job.operator("join").timers, 1);
            right.send_at(13, 13)?;
            right.send_at(14, 14)?;
            assert_eq!([held_at(15)?, held_at(16)?], [(1, 1), (0, 0)]);

            drop((left, right));
            assert_eq!(pairs.try_to_vec()?, [((10, 8), 10), ((10, 14), 14)]);
            assert_eq!(job.wait()?.late_records, u64::from(!read_late));
            if let Some(mut late) = late {
                assert_eq!(late.try_to_vec()?, [Either::Right(13)]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_window_join_makes_its_pairs_only_as_they_are_read() {
    within_deadline(|| {
        let env = Environment::inline();
        let side = || {
            env.from_sequence(0..10_000).assign_timestamps(|_| 0, Watermarks::none()).key_by(|_| ())
        };
        let made = Arc::new(AtomicU64::new(0));
        let counter = made.clone();
        let windows = side().connect(side()).window(Tumbling::of(ms(1)));
        let pairs = windows.join(move |_, _| counter.fetch_add(1, SeqCst)).execute_and_collect()?;
        assert!(pairs.take(25_000).map(Result::unwrap).eq(0..25_000));
        assert!(made.load(SeqCst) < 1_000_000, "{made:?} of 100 million pairs were made");
        Ok(())
    });
}

#[test]
fn a_late_record_fires_each_of_its_window_joins_again_in_full() {
    on_every_engine(|env| {
        env.set_batch_size(1);
        let ((left, lefts), (right, rights)) = (env.timed_input(), env.timed_input());
        let both = lefts.key_by(|_| ()).connect(rights.key_by(|_| ()));
        let windows = both.window(catchment::windows::Sliding::of(ms(2), ms(1)));
        let pairs = windows.allowed_lateness(ms(100)).join(|&l: &u8, &r: &char| (l, r));
        let mut pairs = pairs.with_timestamps().collect_async();
        let job = env.execute_async()?;
        [1, 2, 3].into_iter().try_for_each(|n| left.send_at(n, 0))?;
        left.watermark(10);
        right.watermark(10);
        job.barrier()?;
        right.send_at('x', 0)?;
        job.barrier()?;
        let expected = [0, 1].map(|time| [1, 2, 3].map(|n| ((n, 'x'), time)));
        assert_eq!(pairs.try_drain()?, expected.concat());
        Ok(())
    });
}

#[test]
fn connect_keeps_each_sides_routing_for_the_next_operator() {
    on_every_engine(|env| {
        let both = env.from_data([1, 2, 3]).rebalance().connect(env.from_data(['x']).broadcast());
        let seen = both.process(|either, cx| cx.push((cx.subtask(), either))).set_parallelism(3);
        let lefts = [1, 2, 3].map(Either::Left).into_iter().enumerate();
        let expected = lefts.chain((0..3).map(|subtask| (subtask, Either::Right('x'))));
        assert_eq!(sorted(seen.execute_and_collect()?.try_to_vec()?), sorted(expected.collect()));
        Ok(())
    });
}

#[test]
fn every_key_and_its_timers_see_the_broadcast_state() {
    on_every_engine(|env| {
        let ((records, keys), (factors, rules)) = (env.timed_input(), env.timed_input());
        let products = keys
            .key_by(|&key: &u64| key)
            .connect_broadcast(rules, |factor: &mut u64, new| *factor = new)
            .process_with_timers(
                |product, key, cx| {
                    *product = Some(key * cx.broadcast_state());
                    cx.register_event_time_timer(5);
                },
                |product, _, cx| {
                    let factor = cx.broadcast_state();
                    cx.extend(product.take().map(|product| product * factor));
                },
            );
        let mut products = products.set_parallelism(4).collect_async();
        let job = env.execute_async()?;
        factors.send_at(2, 0)?;
        job.barrier()?;
        (0..20).try_for_each(|key| records.send_at(key, 0))?;
        job.barrier()?;
        factors.send_at(5, 0)?;
        drop((records, factors));
        assert_eq!(sorted(products.try_to_vec()?), Vec::from_iter((0..20).map(|key| key * 10)));
        Ok(())
    });
}
