//! Jobs in async code, on two executors.

use std::future::{IntoFuture, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use catchment::{Buffering, CollectError, Environment, JobError, JobStatus};
use futures::future::join3;
use futures::{FutureExt, SinkExt, Stream, StreamExt, TryStreamExt};

use crate::support::{Outcome, eventually, within_deadline};

/// Runs a test as a task spawned on tokio, which needs it to be `Send`, and on futures' executor,
/// with and without worker threads.
fn on_every_executor<F: Future<Output = Outcome> + Send + 'static>(test: fn(Environment) -> F) {
    within_deadline(move || {
        let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
        for env in [Environment::new, Environment::inline] {
            tokio.block_on(tokio.spawn(test(env())))??;
            futures::executor::block_on(test(env()))?;
        }
        Ok(())
    });
}

async fn to_vec<T>(
    output: impl Stream<Item = Result<T, CollectError>>,
) -> Result<Vec<T>, CollectError> {
    output.try_collect().await
}

#[test]
fn sends_that_do_not_block_carry_their_timestamps() {
    on_every_executor(|env| async move {
        let (input, letters) = env.timed_input();
        let sorted = letters.key_by(|_| ()).sort_by_time().into_stream().collect_async();
        let job = env.execute_async()?;
        input.try_send_at('c', 3)?;
        input.send_at_async('a', 1).await?;
        input.send_at_async('d', 4).await?;
        input.send_at_async('b', 2).await?;
        input.close();
        assert_eq!(to_vec(sorted).await?, ['a', 'b', 'c', 'd']);
        job.await?;
        Ok(())
    });
}

#[test]
fn outputs_can_be_awaited_in_any_order() {
    on_every_executor(|env| async move {
        env.set_buffering(Buffering::new().capacity(100));
        let numbers = env.from_sequence(0..20_000);
        let [a, b, c] = [(); 3].map(|()| numbers.clone().collect_async());
        let job = env.execute_async()?;
        assert_eq!(to_vec(b).await?, Vec::from_iter(0..20_000));
        job.await?;
        assert_eq!(to_vec(a).await?, to_vec(c).await?);
        Ok(())
    });
}

#[test]
fn one_task_can_send_everything_before_it_reads() {
    on_every_executor(|env| async move {
        let (input, numbers) =
            env.set_batch_size(8).set_buffering(Buffering::new().capacity(8)).input();
        let numbers = numbers.collect_async();
        env.execute_async()?;
        for n in 0..5000 {
            input.send_async(n).await?;
        }
        drop(input);
        assert_eq!(to_vec(numbers).await?, Vec::from_iter(0..5000));
        Ok(())
    });
}

#[test]
fn a_stream_can_be_a_source() {
    on_every_executor(|env| async move {
        let (mut sender, receiver) = futures::channel::mpsc::channel(1);
        let mut doubled = env.from_stream(receiver).map(|n: u32| n * 2).execute_and_collect()?;
        for n in 0..100 {
            sender.send(n).await?;
            assert_eq!(doubled.try_next().await?, Some(n * 2));
        }
        drop(sender);
        assert_eq!(doubled.try_next().await?, None);
        Ok(())
    });
}

#[test]
fn dropped_futures_lose_and_duplicate_nothing() {
    on_every_executor(|env| async move {
        let (input, numbers) = env.set_batch_size(2).input();
        let mut numbers = numbers.collect_async();
        // The job has not started, so the input fills, and the later sends are abandoned. On the
        // thread that builds the job they would not wait.
        let send =
            || Vec::from_iter((0..20).filter(|&n| input.send_async(n).now_or_never().is_some()));
        let sent: Vec<u32> = std::thread::scope(|scope| scope.spawn(send).join().unwrap());
        assert_eq!(sent.len(), 8);
        assert!(
            input.ready().now_or_never().is_none() && numbers.try_next().now_or_never().is_none()
        );

        let job = env.execute_async()?;
        assert!(job.clone().into_future().now_or_never().is_none());
        let mut read = Vec::from_iter(numbers.try_next().now_or_never().and_then(Result::unwrap));
        input.close();
        read.extend(to_vec(numbers).await?);
        assert_eq!(read, sent);
        job.await?;
        Ok(())
    });
}

#[test]
fn cancelling_wakes_every_future() {
    on_every_executor(|env| async move {
        let (_input, numbers) = env.input::<u8>();
        let numbers = numbers.collect_async();
        let job = env.execute_async()?;
        let items = StreamExt::collect::<Vec<_>>(numbers);
        // `join3` polls in order, so both are pending by the time of the cancel.
        let (items, outcome, ()) =
            join3(items, job.clone().into_future(), async { job.cancel() }).await;
        assert!(matches!(outcome, Err(JobError::Cancelled)) && matches!(items[..], [Err(_)]));
        Ok(())
    });
}

#[test]
fn an_output_that_was_polled_without_a_task_grows_for_its_thread() {
    on_every_executor(|env| async move {
        let numbers = env.set_buffering(Buffering::new().capacity(8)).from_sequence(0..1000);
        let mut numbers = numbers.collect_async();
        let job = env.execute_async()?;
        let first = numbers.try_next().now_or_never();
        job.await?;
        assert_eq!(to_vec(numbers).await?.len() + usize::from(first.is_some()), 1000);
        Ok(())
    });
}

#[test]
fn a_task_that_has_read_can_poll_for_the_end_on_another_thread() {
    within_deadline(|| {
        let env = Environment::new().set_buffering(Buffering::new().capacity(8));
        let mut numbers = env.from_sequence(0..1000).collect_async();
        let job = env.execute_async()?;
        futures::executor::block_on(numbers.try_next())?;
        std::thread::scope(|scope| {
            scope.spawn(|| eventually(|| job.status() == JobStatus::Finished));
        });
        assert_eq!(numbers.try_to_vec()?.len(), 999);
        Ok(())
    });
}

#[test]
fn a_task_that_sends_beside_its_reading_grows_the_output_only_a_little() {
    within_deadline(|| {
        let env = Environment::inline();
        let (input, pages) = env.input();
        let mut pages = pages.collect_async();
        env.execute_async()?;
        // After a quarter of a second without a read, the task has left the output.
        let (mut last_read, mut was_away) = (Instant::now(), false);
        let (mut held, mut most) = (0, 0);
        futures::executor::block_on(poll_fn(|cx| {
            for _ in 0..40 {
                for _ in 0..100 {
                    held += i32::from(pin!(input.send_async([0_u8; 1 << 14])).poll(cx).is_ready());
                }
                let now = Instant::now();
                was_away |= last_read.elapsed() >= Duration::from_millis(250);
                if !was_away {
                    most = most.max(held);
                }
                if pages.poll_next_unpin(cx).is_ready() {
                    (held, last_read) = (held - 1, now);
                }
            }
            Poll::Ready(())
        }));
        assert!(most < 2500, "{most} records of 16 KiB");
        Ok(())
    });
}
