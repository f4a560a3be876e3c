//! Programs that could hang or crawl, and do not.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use catchment::windows::Tumbling;
use catchment::{Buffering, CollectingSink, Environment, JobHandle, JobStatus, Output, Watermarks};

use crate::support::{eventually, on_every_engine, within_deadline};

#[test]
fn an_output_grows_at_once_for_its_own_reader() {
    on_every_engine(|env| {
        let (input, texts) = env.set_buffering(Buffering::new().capacity(8)).input::<String>();
        let mut output = texts.execute_and_collect()?;
        // A pause of a second in each round would pass the deadline.
        for _ in 0..70 {
            input.send_all((0..100).map(|n| n.to_string()))?;
            JobHandle::of(&output).unwrap().barrier()?;
            assert!(output.try_drain()?.len() >= 100);
        }
        Ok(())
    });
}

#[test]
fn a_reader_that_pauses_only_slows_the_job() {
    within_deadline(|| {
        let buffering = Buffering::new().capacity(100).patience(Duration::ZERO);
        let env = Environment::inline().set_buffering(buffering);
        let mut output = env.generate(|_, _| 0_u64..).collect_async();
        let job = env.execute_async()?;
        output.next().unwrap()?;
        // Another thread waits, polls and does all the work that there is.
        let watch = || {
            assert!(job.wait_timeout(Duration::from_millis(300)).unwrap().is_none());
            while job.status() == JobStatus::Running && job.step() {}
        };
        thread::scope(|scope| scope.spawn(watch).join().unwrap());
        assert_eq!(job.status(), JobStatus::Running);
        assert!(job.operator("collect").records_in <= 200);
        Ok(())
    });
}

#[test]
fn a_wait_with_a_time_limit_grows_its_own_output_only_so_far() {
    within_deadline(|| {
        let env = Environment::new().set_buffering(Buffering::new().patience(Duration::ZERO));
        let mut output = env.generate(|_, _| (0_u64..).map(|n| [n; 128])).collect_async();
        let job = env.execute_async()?;
        output.next().unwrap()?;
        assert!(job.wait_timeout(Duration::from_secs(1))?.is_none());
        assert!(job.operator("collect").records_in < 100 << 10);
        Ok(())
    });
}

#[test]
fn a_half_read_output_can_be_handed_to_a_thread_that_waits_first() {
    within_deadline(|| {
        let env = Environment::new();
        let mut output = env.from_sequence(0..300_000).collect_async();
        let job = env.execute_async()?;
        output.next().unwrap()?;
        let rest = thread::spawn(move || job.wait().map(|_| output.count()));
        assert_eq!(rest.join().unwrap()?, 299_999);
        Ok(())
    });
}

#[test]
fn a_thread_that_polls_a_half_read_output_is_known_as_its_reader() {
    within_deadline(|| {
        // For anybody but its reader, a capacity that is set does not grow within the deadline.
        let env = Environment::new().set_buffering(Buffering::new().capacity(8));
        let mut output = env.from_sequence(0..100_000).collect_async();
        env.execute_async()?;
        output.next().unwrap()?;
        let rest = thread::spawn(move || {
            eventually(|| output.job_status() == JobStatus::Finished);
            output.count()
        });
        assert_eq!(rest.join().unwrap(), 99_999);
        Ok(())
    });
}

#[test]
fn polling_counts_as_waiting() {
    on_every_engine(|env| {
        for has_been_read in [false, true] {
            let numbers = env.set_buffering(Buffering::new().capacity(8)).from_sequence(0..1_000);
            let mut later = numbers.clone().collect_async();
            let mut first = numbers.collect_async();
            let job = env.execute_async()?;
            let read = later.wait_for(usize::from(has_been_read))?.len();
            let mut polled = 0;
            eventually(|| {
                job.step();
                polled += first.try_drain().unwrap().len();
                polled == 1_000
            });
            eventually(|| !job.step() && job.status() == JobStatus::Finished);
            assert_eq!(read + later.try_to_vec()?.len(), 1_000);
        }
        Ok(())
    });
}

#[test]
fn an_output_that_nobody_has_read_does_not_hold_up_a_sink_that_is_watched() {
    within_deadline(|| {
        let (env, sink) = (Environment::new(), CollectingSink::new());
        let numbers = env.from_sequence(0..200_000);
        let _read_later = numbers.clone().collect_async();
        numbers.sink_to(&sink);
        env.execute_async()?;
        eventually(|| sink.len() == 200_000);
        Ok(())
    });
}

#[test]
fn a_sink_can_send_to_its_own_jobs_input() {
    on_every_engine(|env| {
        let (input, nodes) = env.set_batch_size(2).input::<u32>();
        let children = nodes.flat_map(|n| [2 * n, 2 * n + 1]).filter(|&n| n < 1 << 10);
        let mut seen = children.clone().collect_async();
        let feedback = input.clone();
        children.try_for_each(move |n| feedback.send(n));
        let job = env.execute_async()?;
        input.send(1)?;
        seen.wait_for((1 << 10) - 2)?;
        job.cancel();
        Ok(())
    });
}

#[test]
fn an_async_send_before_the_start_does_not_wait() {
    on_every_engine(|env| {
        let (input, numbers) = env.set_batch_size(1).input();
        futures::executor::block_on(async {
            for n in 0..300 {
                input.send_async(n).await.unwrap();
            }
        });
        input.close();
        assert_eq!(numbers.execute_and_collect()?.try_to_vec()?.len(), 300);
        Ok(())
    });
}

/// Counts how often it is woken.
#[derive(Default)]
struct Task(AtomicU64);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_dropped_send_lets_go_of_its_waker() {
    let env = Environment::inline().set_batch_size(1).set_buffering(Buffering::bounded(1));
    let (input, numbers) = env.input();
    let _unread = numbers.execute_and_collect().unwrap();
    while input.try_send(0).is_ok() {}
    let task = Arc::new(Task::default());
    let waker = Waker::from(task.clone());
    assert!(pin!(input.send_async(1)).poll(&mut Context::from_waker(&waker)).is_pending());
    drop(waker);
    assert_eq!(Arc::strong_count(&task), 1);
}

#[cfg(feature = "futures")]
#[test]
fn a_reader_and_a_sender_that_are_always_ready_let_other_tasks_run() {
    use futures::{FutureExt, StreamExt};

    let env = Environment::simulated(0);
    let (input, sent) = env.input();
    sent.for_each(drop);
    let mut output = env.from_sequence(0..1_000).collect_async();
    env.execute_async().unwrap().barrier().unwrap();
    assert!((0..200).any(|_| StreamExt::next(&mut output).now_or_never().is_none()));
    assert!((0..200).any(|n| input.send_async(n).now_or_never().is_none()));
}

#[test]
fn a_future_sleeps_while_an_inline_job_waits_for_a_timer() {
    within_deadline(|| {
        let env = Environment::inline();
        let (input, delays) = env.input::<i64>();
        let fired = delays.key_by(|&delay| delay).process_with_timers(
            |_: &mut Option<()>, delay, cx| {
                cx.register_processing_time_timer(cx.current_processing_time() + delay);
            },
            |_, _, cx| cx.push(()),
        );
        let closer = input.clone();
        fired.for_each(move |()| closer.close());
        input.send(200)?;
        let mut job = env.execute_async()?.into_future();
        let mut polls = 0;
        futures::executor::block_on(std::future::poll_fn(|cx| {
            polls += 1;
            job.as_mut().poll(cx)
        }))?;
        assert!(polls < 50, "{polls} polls");
        Ok(())
    });
}

#[test]
fn cancel_interrupts_a_large_firing() {
    within_deadline(|| {
        let (env, calls) = (Environment::new(), Arc::new(AtomicU64::new(0)));
        let (handle, counter) = (Arc::new(std::sync::OnceLock::<JobHandle>::new()), calls.clone());
        let own_job = handle.clone();
        let times = env.from_sequence(0..10_000).assign_timestamps(|_| 0, Watermarks::monotonic());
        let windows = times.key_by(|&n| n).window(Tumbling::of(Duration::from_secs(1)));
        let cancel = move |_, _, _: &mut [u64], _: &mut Output<()>| {
            counter.fetch_add(1, Relaxed);
            own_job.wait().cancel();
        };
        windows.process(cancel).for_each(drop);
        assert!(handle.get_or_init(|| env.execute_async().unwrap()).wait().is_err());
        assert!(calls.load(Relaxed) <= 2, "{calls:?} windows fired");
        Ok(())
    });
}

/// Keeps the thread busy, as costly user code does.
fn work_for(time: Duration) {
    let start = Instant::now();
    eventually(|| start.elapsed() >= time);
}

#[test]
fn little_is_queued_before_a_slow_sink() {
    within_deadline(|| {
        let env = Environment::new().set_parallelism(2);
        let numbers = env.generate(|_, _| 0_u64..).map(|n| n).key_by(|&n| n).reduce(u64::max);
        numbers.rebalance().for_each(|_| work_for(Duration::from_millis(2)));
        let job = env.execute_async()?;
        eventually(|| job.operator("for_each").records_in >= 100);
        let queued = job
            .operator("generate")
            .records_out
            .saturating_sub(job.operator("for_each").records_in);
        job.cancel();
        assert!(queued < 100, "{queued} records");
        Ok(())
    });
}

#[test]
fn a_cancelled_inline_job_that_holds_its_own_input_is_freed() {
    let env = Environment::inline();
    let (input, numbers) = env.input::<u32>();
    let token = std::sync::Arc::new(());
    let held = token.clone();
    numbers.try_for_each(move |n| input.send(n + size_of_val(&held) as u32));
    let job = env.execute_async().unwrap();
    assert_ne!(std::sync::Arc::strong_count(&token), 1);
    job.cancel();
    assert_eq!(std::sync::Arc::strong_count(&token), 1);
}
