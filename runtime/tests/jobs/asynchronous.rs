//! Jobs in async code, on two executors.

use std::future::IntoFuture;

use catchment::{Buffering, CollectError, Environment, JobError};
use futures::future::join3;
use futures::{FutureExt, SinkExt, Stream, StreamExt, TryStreamExt};

use crate::support::{Outcome, within_deadline};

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
