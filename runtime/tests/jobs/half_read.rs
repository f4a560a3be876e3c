//! Outputs that a task has begun to read, and has then left or paused.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use catchment::{Buffering, CollectIter, Environment, JobError, JobHandle, JobStatus};
use futures::executor::block_on;
use futures::stream::{FuturesUnordered, select_all};
use futures::{FutureExt, StreamExt, TryStreamExt};

use crate::support::{Outcome, eventually, within_deadline};

type Page = [u8; 1 << 14];

const PAGES_IN_A_MIB: u64 = 64;

/// More than an output grows by while its reader may come back.
const PAGES: u64 = 160 * PAGES_IN_A_MIB;

fn pages(env: &Environment, count: u64) -> CollectIter<Page> {
    env.from_sequence(0..count).map(|_| [0; 1 << 14]).name("pages").collect_async()
}

async fn count_after_the_end(job: JobHandle, output: CollectIter<Page>) -> Outcome {
    job.await?;
    assert_eq!(Iterator::count(output) as u64, PAGES - 1);
    Ok(())
}

#[test]
fn the_job_can_be_awaited_after_reading_through_select_all() {
    within_deadline(|| {
        let env = Environment::new();
        let mut output = pages(&env, PAGES);
        let job = env.execute_async()?;
        block_on(async {
            select_all([&mut output]).try_next().await?;
            count_after_the_end(job, output).await
        })
    });
}

#[test]
fn the_job_can_be_awaited_after_reading_through_futures_unordered() {
    within_deadline(|| {
        for env in [Environment::inline(), Environment::simulated(0)] {
            let mut output = pages(&env, PAGES);
            let job = env.execute_async()?;
            block_on(async {
                FuturesUnordered::from_iter([output.try_next()]).try_next().await?;
                count_after_the_end(job, output).await
            })?;
        }
        Ok(())
    });
}

/// Has a task of its own read one record.
fn handed_back(mut output: CollectIter<Page>) -> CollectIter<Page> {
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let task = tokio.spawn(async { output.try_next().await.map(|_| output) });
    tokio.block_on(task).unwrap().unwrap()
}

#[test]
fn the_job_can_be_awaited_after_a_task_has_handed_its_output_back() {
    within_deadline(|| {
        let env = Environment::new();
        let output = pages(&env, PAGES);
        let job = env.execute_async()?;
        block_on(count_after_the_end(job, handed_back(output)))
    });
}

fn has_no_patience_beyond(limit: usize) -> Environment {
    Environment::new().set_buffering(Buffering::new().limit(limit).patience(Duration::ZERO))
}

/// To the job, a task that has ended is one that pauses.
#[test]
fn an_output_that_was_handed_back_fails_the_wait_at_its_limit_and_the_job_goes_on() {
    within_deadline(|| {
        let env = has_no_patience_beyond(100);
        let output = pages(&env, 1000);
        let job = env.execute_async()?;
        let output = handed_back(output);
        assert!(matches!(job.wait(), Err(JobError::Unread { .. })));
        assert!(matches!(block_on(job.clone().into_future()), Err(JobError::Unread { .. })));
        assert_eq!(job.status(), JobStatus::Running);
        drop(output);
        job.wait()?;
        Ok(())
    });
}

#[test]
fn a_task_that_waits_behind_its_own_output_is_told_and_loses_nothing() {
    within_deadline(|| {
        let env = has_no_patience_beyond(10);
        let (input, numbers) = env.set_batch_size(2).input::<u32>();
        let mut none = numbers.clone().filter(|_| false).collect_async();
        let mut all = numbers.collect_async();
        let job = env.execute_async()?;
        block_on(async {
            input.send_async(0).await?;
            all.try_next().await?;
            let mut sent = 1;
            while input.send_async(sent).await.is_ok() {
                sent += 1;
            }
            let error = none.try_next().await.unwrap_err();
            assert!(error.to_string().contains("went unread"), "{error}");
            input.close();
            assert_eq!(all.try_to_vec()?, Vec::from_iter(1..sent));
            assert_eq!(none.try_next().await?, None);
            job.await?;
            Ok(())
        })
    });
}

#[test]
fn polls_behind_an_output_that_a_task_has_left_fail_and_lose_nothing() {
    within_deadline(|| {
        let env = has_no_patience_beyond(100);
        let (input, silent) = env.input::<()>();
        let (mut output, mut silent) = (pages(&env, 1000), silent.collect_async());
        let job = env.execute_async()?;
        block_on(output.try_next())?;

        let mut error = None;
        eventually(|| {
            error = job.wait_timeout(Duration::from_millis(1)).err();
            error.is_some()
        });
        assert!(matches!(error, Some(JobError::Unread { .. })));
        eventually(|| silent.try_drain().is_err_and(|e| e.to_string().contains("collect pages")));
        assert_eq!(job.status(), JobStatus::Running);

        assert_eq!(output.try_to_vec()?.len(), 999);
        assert_eq!(silent.try_drain()?, []);
        input.close();
        job.wait()?;
        Ok(())
    });
}

#[test]
fn one_output_can_be_read_to_its_end_after_select_all_over_two() {
    within_deadline(|| {
        let env = Environment::new();
        let pages = env.from_sequence(0..64 * PAGES_IN_A_MIB).map(|_| [0_u8; 1 << 14]);
        let [mut first, mut second] = [(); 2].map(|()| pages.clone().collect_async());
        env.execute_async()?;
        block_on(async {
            select_all([&mut first]).try_next().await?;
            select_all([&mut second]).try_next().await?;
            assert_eq!(StreamExt::count(first).await, StreamExt::count(second).await);
            Ok(())
        })
    });
}

/// Says whether `job` has been held back for two more seconds, which is longer than it takes for a
/// reader to count as gone.
fn long_pause(job: &JobHandle) -> impl Fn() -> bool {
    let held = || job.operator("collect pages").back_pressured;
    let before = held();
    move || held() > before + Duration::from_secs(2)
}

fn assert_holds_under(job: &JobHandle, mib: u64) {
    let held = job.operator("collect pages").records_in / PAGES_IN_A_MIB;
    assert!(held < mib, "{held} MiB");
    job.cancel();
    assert!(matches!(job.wait(), Err(JobError::Cancelled)));
}

/// Polls `future` once, as the calling task.
async fn is_pending(mut future: impl FutureExt + Unpin) -> bool {
    poll_fn(|cx| Poll::Ready(future.poll_unpin(cx).is_pending())).await
}

fn impatient() -> Environment {
    Environment::new().set_buffering(Buffering::new().patience(Duration::ZERO))
}

#[test]
fn waits_that_a_task_has_dropped_or_put_aside_grow_its_output_only_a_little() {
    within_deadline(|| {
        let env = impatient();
        let (_input, silent) = env.input::<()>();
        let (mut output, mut silent) = (pages(&env, u64::MAX), silent.collect_async());
        let job = env.execute_async()?;
        block_on(async {
            output.try_next().await?;
            let mut put_aside = job.clone().into_future();
            assert!(is_pending(silent.try_next()).await && is_pending(&mut put_aside).await);
            eventually(long_pause(&job));
            assert_holds_under(&job, 40);
            Ok(())
        })
    });
}

#[test]
fn a_task_can_pause_in_its_reading_while_it_awaits_the_job() {
    within_deadline(|| {
        let env = impatient();
        let mut output = pages(&env, u64::MAX);
        let job = env.execute_async()?;
        block_on(async {
            let mut end = job.clone().into_future();
            assert!(is_pending(&mut end).await);
            output.try_next().await?;
            let is_over = long_pause(&job);
            // Each time that the job wakes the task, this shows that it is still awaited.
            poll_fn(|cx| {
                assert!(end.as_mut().poll(cx).is_pending());
                if is_over() { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
            assert_holds_under(&job, 256);
            Ok(())
        })
    });
}

#[test]
fn a_task_can_pause_in_reading_one_output_while_it_reads_another_alongside() {
    within_deadline(|| {
        let env = impatient();
        let (input, rare) = env.input::<()>();
        let (mut output, mut rare) = (pages(&env, u64::MAX), rare.collect_async());
        let job = env.execute_async()?;
        block_on(async {
            assert!(is_pending(rare.try_next()).await);
            output.try_next().await?;
            input.send(())?;
            rare.try_next().await?;
            let is_over = long_pause(&job);
            poll_fn(|cx| {
                assert!(rare.poll_next_unpin(cx).is_pending());
                if is_over() { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
            assert_holds_under(&job, 256);
            Ok(())
        })
    });
}
