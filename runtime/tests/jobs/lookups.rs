//! `map_async`, with lookups that the tests answer by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use catchment::testing::explore;
use catchment::windows::Tumbling;
use catchment::{
    BoxError, Buffering, DataStream, Environment, JobError, OutputTag, TimeError, Watermarks,
};
use futures::channel::oneshot::{self, Receiver, Sender};

use crate::support::{on_every_engine, sorted, within_deadline};

const SECOND: Duration = Duration::from_secs(1);

/// The lookups that wait for an answer.
#[derive(Clone, Default)]
struct Desk(Arc<Mutex<BTreeMap<i64, Sender<i64>>>>);

impl Desk {
    fn ask(&self, question: i64) -> Receiver<i64> {
        let (sender, answer) = oneshot::channel();
        self.0.lock().unwrap().insert(question, sender);
        answer
    }

    fn answer(&self, question: i64) {
        self.take(question).send(question).unwrap();
    }

    fn take(&self, question: i64) -> Sender<i64> {
        self.0.lock().unwrap().remove(&question).unwrap()
    }

    fn questions(&self) -> Vec<i64> {
        self.0.lock().unwrap().keys().copied().collect()
    }

    fn serve(&self, stream: DataStream<i64>, is_ordered: bool, limit: usize) -> DataStream<i64> {
        let desk = self.clone();
        let ask = move |question| desk.ask(question);
        match is_ordered {
            true => stream.map_async(limit, SECOND, ask),
            false => stream.map_async_unordered(limit, SECOND, ask),
        }
        .name("ask")
    }
}

/// Answers with `record` once it has been polled so many more times.
async fn after<T>(mut polls: u64, record: T) -> Result<T, Infallible> {
    let waiting = poll_fn(move |cx| {
        cx.waker().wake_by_ref();
        let Some(left) = polls.checked_sub(1) else { return Poll::Ready(()) };
        polls = left;
        Poll::Pending
    });
    waiting.await;
    Ok(record)
}

fn jumbled(stream: DataStream<i64>, is_ordered: bool) -> DataStream<i64> {
    let lookup = |n: i64| after((n * n % 7) as u64, n);
    match is_ordered {
        true => stream.map_async(9, Duration::MAX, lookup),
        false => stream.map_async_unordered(9, Duration::MAX, lookup),
    }
}

#[test]
fn answers_keep_their_order_and_no_more_than_the_limit_are_in_flight() {
    within_deadline(|| {
        for env in [Environment::inline(), Environment::simulated(0), Environment::simulated(1)] {
            let desk = Desk::default();
            let mut answers =
                desk.serve(env.use_virtual_clock().from_data(1..=4), true, 3).collect_async();
            let job = env.execute_async()?;
            let mut after_answering = |questions: &[i64]| {
                questions.iter().for_each(|&question| desk.answer(question));
                while job.step() {}
                (answers.try_drain().unwrap(), desk.questions(), job.operator("ask").buffered)
            };
            assert_eq!(after_answering(&[]), (vec![], vec![1, 2, 3], 3));
            assert_eq!(after_answering(&[3, 2]), (vec![], vec![1], 3));
            assert_eq!(after_answering(&[1]), (vec![1, 2, 3], vec![4], 1));
            assert_eq!(after_answering(&[4]), (vec![4], vec![], 0));
        }
        Ok(())
    });
}

#[test]
fn unordered_answers_pass_a_watermark_unless_they_are_late_and_it_never_passes_them() {
    on_every_engine(|env| {
        let (desk, (input, questions)) = (Desk::default(), env.use_virtual_clock().timed_input());
        let answers = desk.serve(questions, false, 10);
        let mut seen =
            answers.process(|n, cx| cx.push((n, cx.current_watermark()))).collect_async();
        let job = env.execute_async()?;
        input.watermark(0);
        input.send_at(5, 5)?;
        input.watermark(10);
        input.send_at(20, 20)?;
        input.send_at(7, 7)?;
        input.watermark(30);
        job.barrier()?;
        [7, 20].into_iter().for_each(|question| desk.answer(question));
        job.barrier()?;
        assert_eq!((seen.try_drain()?, job.operator("ask").watermark), (vec![(20, 0)], 0));
        desk.answer(5);
        job.barrier()?;
        assert_eq!(seen.try_drain()?, [(5, 0), (7, 10)]);
        assert_eq!((job.operator("ask").watermark, job.operator("ask").buffered), (30, 0));
        Ok(())
    });
}

#[test]
fn windows_have_the_same_results_and_late_records_as_without_lookups() {
    const LATE: OutputTag<i64> = OutputTag::new("late");
    on_every_engine(|env| {
        let mut outcomes = [None, Some(true), Some(false)].map(|is_ordered| {
            let times = env.set_parallelism(3).from_data((0..300).map(|n| n + n * n % 23));
            let times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
            let times = is_ordered.into_iter().fold(times, jumbled).key_by(|time| time % 4);
            let windows = times.window(Tumbling::of(Duration::from_millis(10)));
            let sums = windows.side_output_late_data(LATE).sum(|&time| time);
            (sums.side_output(LATE).collect_async(), sums.collect_async())
        });
        env.execute()?;
        let [plain, ordered, unordered] = outcomes.each_mut().map(|(late, sums)| {
            (sorted(late.try_to_vec().unwrap()), sorted(sums.try_to_vec().unwrap()))
        });
        assert!(!plain.0.is_empty());
        assert_eq!((&ordered, &unordered), (&plain, &plain));
        Ok(())
    });
}

#[test]
fn timers_after_it_see_every_watermark() {
    on_every_engine(|env| {
        let times = env.set_parallelism(4).from_data(0..500);
        let times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
        let routed = times.key_by(|_| ()).into_stream();
        let keyed = jumbled(routed, true).key_by(|time| time % 3);
        let delays = keyed.process_with_timers(
            |_: &mut Option<()>, time, cx| cx.register_event_time_timer(time.min(400) + 50),
            |_, timer, cx| cx.push((timer.time, cx.current_watermark() >= timer.time)),
        );
        let delays = delays.execute_and_collect()?.try_to_vec()?;
        assert_eq!(BTreeSet::from_iter(delays), (50..=450).map(|time| (time, true)).collect());
        Ok(())
    });
}

#[test]
fn idleness_waits_for_the_records_before_it() {
    for is_ordered in [true, false] {
        on_every_engine(move |env| {
            let desk = Desk::default();
            let [(quiet, questions), (busy, others)] =
                [(); 2].map(|()| env.use_virtual_clock().timed_input());
            desk.serve(questions, is_ordered, 10).union(others).for_each(drop);
            let job = env.execute_async()?;
            quiet.send_at(5, 5)?;
            quiet.mark_idle();
            busy.watermark(100);
            job.barrier()?;
            assert_eq!(job.operator("for_each").watermark, i64::MIN);
            desk.answer(5);
            job.barrier()?;
            assert_eq!(job.operator("for_each").watermark, 100);
            Ok(())
        });
    }
}

#[test]
fn a_stop_drains_the_lookups_and_a_cancel_drops_them() {
    for (is_ordered, is_cancelled) in [(true, true), (true, false), (false, true), (false, false)] {
        on_every_engine(move |env| {
            let (desk, (input, questions)) = (Desk::default(), env.use_virtual_clock().input());
            let mut answers = desk.serve(questions, is_ordered, 10).collect_async();
            let job = env.execute_async()?;
            input.send_all([1, 2])?;
            job.barrier()?;
            if is_cancelled {
                job.cancel();
                assert!(matches!(job.wait(), Err(JobError::Cancelled)));
                assert!(desk.take(1).is_canceled() && desk.take(2).is_canceled());
            } else {
                job.stop();
                job.barrier()?;
                [1, 2].into_iter().for_each(|question| desk.answer(question));
                assert_eq!(sorted(answers.try_to_vec()?), [1, 2]);
            }
            Ok(())
        });
    }
}

#[test]
fn a_lookup_times_out_by_its_own_start() {
    for is_ordered in [true, false] {
        on_every_engine(move |env| {
            let (desk, (input, questions)) = (Desk::default(), env.use_virtual_clock().input());
            let mut answers = desk.serve(questions, is_ordered, 10).collect_async();
            let job = env.execute_async()?;
            input.send(1)?;
            job.advance_clock(SECOND / 2)?;
            input.send(2)?;
            job.advance_clock(SECOND / 4)?;
            desk.answer(1);
            job.advance_clock(Duration::from_millis(749))?;
            assert_eq!(answers.try_drain()?, [1]);
            assert!(job.advance_clock(Duration::from_millis(1)).is_err());
            let error = job.wait().unwrap_err();
            assert_eq!(error.downcast_ref(), Some(&TimeError::TimedOut { timeout: SECOND }));
            assert_eq!(&*error.failure().unwrap().operator.name, "ask");
            Ok(())
        });
    }
}

#[test]
fn a_timeout_wakes_a_sleeping_job() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline()] {
            let never = |_| pending::<Result<(), BoxError>>();
            env.from_data([1]).map_async(1, Duration::from_millis(5), never).for_each(drop);
            let error = env.execute().unwrap_err();
            assert_eq!(error.failure().unwrap().message, "a lookup had no answer within 5ms");
        }
        Ok(())
    });
}

#[test]
fn the_time_for_which_the_job_keeps_a_lookup_waiting_is_not_counted() {
    within_deadline(|| {
        let (desk, now) = (Desk::default(), Arc::new(AtomicI64::new(0)));
        let (asked, clock) = (desk.clone(), now.clone());
        let env = Environment::inline().set_clock(move || clock.load(Ordering::SeqCst));
        let answers = env.from_data([1]).map_async(1, SECOND, move |n| {
            let desk = asked.clone();
            async move { desk.ask(desk.ask(n).await? + 1).await }
        });
        let mut answers = answers.collect_async();
        let job = env.execute_async()?;
        while job.step() {}
        desk.answer(1);
        now.store(60_000, Ordering::SeqCst);
        while job.step() {}
        desk.answer(2);
        assert_eq!(answers.try_to_vec()?, [2]);
        Ok(())
    });
}

#[test]
fn an_error_comes_after_the_answers_before_it() {
    on_every_engine(|env| {
        let answers = env.from_data(0..100).map_async(20, Duration::MAX, async |n| match n {
            30 => Err(anyhow::anyhow!("no such thing")),
            _ => Ok(after(5, n).await?),
        });
        let mut answers = answers.execute_and_collect()?;
        assert_eq!(
            answers.by_ref().take(30).collect::<Result<Vec<_>, _>>()?,
            Vec::from_iter(0..30)
        );
        assert!(answers.next().unwrap().unwrap_err().to_string().contains("no such thing"));
        Ok(())
    });
}

#[test]
fn heap_records_reach_a_slow_reader_in_order_at_any_parallelism() {
    for parallelism in [1, 2, 5] {
        on_every_engine(move |env| {
            env.set_parallelism(parallelism).set_buffering(Buffering::bounded(1));
            let texts = env.from_data(0..400).map(|n: u64| n.to_string());
            let texts = texts.map_async(50, Duration::MAX, |text| after(text.len() as u64, text));
            let texts = texts.key_by(|_| ()).into_stream().execute_and_collect()?.try_to_vec()?;
            assert_eq!(texts, Vec::from_iter((0..400).map(|n| n.to_string())));
            Ok(())
        });
    }
}

#[test]
fn a_burst_leaves_nothing_behind_and_its_wakers_do_no_harm() {
    within_deadline(|| {
        let env = Environment::inline();
        let (input, numbers) = env.input();
        let (wakers, owner) = (Arc::new(Mutex::new(Vec::new())), Arc::new(()));
        let (kept, held) = (wakers.clone(), Arc::downgrade(&owner));
        let desk = Desk::default();
        let asked = desk.clone();
        let answers = numbers.map_async_unordered(usize::MAX, Duration::MAX, move |n| {
            let (kept, held, answer) = (kept.clone(), held.upgrade(), asked.ask(n));
            async move {
                let _held = held;
                let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
                kept.lock().unwrap().push(waker);
                answer.await
            }
        });
        let mut answers = answers.collect_async();
        let job = env.execute_async()?;
        for burst in [10_000, 3] {
            input.send_all(0..burst)?;
            while job.step() {}
            wakers.lock().unwrap().iter().for_each(|waker| waker.wake_by_ref());
            (0..burst).for_each(|question| desk.answer(question));
            job.barrier()?;
            assert_eq!(sorted(answers.try_drain()?), Vec::from_iter(0..burst));
            assert_eq!(Arc::strong_count(&owner), 1);
        }
        Ok(())
    });
}

#[test]
fn a_simulation_chooses_the_order_by_its_seed() {
    let order = |env: &Environment| {
        let numbers = env.from_data(0..3).map_async_unordered(3, SECOND, |n| after(0, n));
        numbers.execute_and_collect().unwrap().try_to_vec().unwrap()
    };
    let mut orders = BTreeSet::new();
    explore(200, |env| {
        let first = order(env);
        assert_eq!(order(env), first);
        orders.insert(first);
        Ok(())
    });
    assert_eq!(orders.len(), 6);
}

#[test]
fn bad_limits_are_refused() {
    let refusal = |limit, timeout| {
        let env = Environment::inline();
        env.from_data([1]).map_async(limit, timeout, |n| after(0, n)).name("ask").for_each(drop);
        let error = env.execute().unwrap_err();
        assert!(matches!(error, JobError::Invalid { .. }));
        assert!(error.to_string().starts_with("`ask` ("), "{error}");
        error.downcast_ref::<TimeError>().unwrap().to_string()
    };
    assert_eq!(refusal(0, SECOND), "the limit of lookups in flight must not be zero");
    assert_eq!(refusal(1, Duration::ZERO), "the timeout must not be zero");
    assert!(refusal(1, Duration::from_micros(1)).contains("whole milliseconds"));
}
