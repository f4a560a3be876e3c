//! Reading a job's outputs.

use std::sync::mpsc;
use std::thread;

use catchment::testing::assert_that;
use catchment::{
    CollectError, CollectIter, CollectingSink, Collector, DataStream, Environment, JobError,
    JobHandle, JobStatus,
};

use crate::support::{eventually, on_every_engine, sorted, within_deadline};

/// Far more than any buffer holds.
const MANY: u64 = 2_000_000;

fn count(output: impl Iterator<Item = Result<u64, CollectError>>) -> Result<u64, CollectError> {
    output.map(|record| record.map(|_| 1)).sum()
}

#[test]
fn a_workflow_takes_its_sinks_as_parameters() {
    fn workflow(input: DataStream<u64>, evens: impl FnOnce(DataStream<u64>)) -> DataStream<String> {
        evens(input.clone().filter(|n| n % 2 == 0));
        input.map(|n| n.to_string()).name("format")
    }
    on_every_engine(|env| {
        env.set_parallelism(4);
        let mut evens = Collector::new();
        let texts = workflow(env.from_sequence(0..100), |s| s.collect_async_into(&evens));
        let texts = texts.collect_async();
        let job = env.execute_async()?;

        let texts: Vec<String> = texts.collect::<Result<_, _>>()?;
        assert_that(texts).equals_in_any_order((0..100).map(|n| n.to_string()));
        let mut read = vec![evens.output()?.next().unwrap()?];
        read.extend(evens.output()?.try_to_vec()?);
        assert_eq!(sorted(read), Vec::from_iter((0..100).step_by(2)));
        job.wait()?;
        assert_eq!(job.status(), JobStatus::Finished);
        Ok(())
    });
}

#[test]
fn one_thread_drains_a_then_b() {
    within_deadline(|| {
        let env = Environment::new();
        let numbers = env.set_parallelism(2).from_sequence(0..MANY);
        let (a, b) = (numbers.clone().collect_async(), numbers.collect_async());
        env.execute_async()?;
        assert_eq!((count(a)?, count(b)?), (MANY, MANY));
        Ok(())
    });
}

#[test]
fn an_output_that_was_read_and_then_left_does_not_block_another() {
    within_deadline(|| {
        let env = Environment::new();
        let numbers = env.from_sequence(0..MANY);
        let (a, mut b) = (numbers.clone().collect_async(), numbers.collect_async());
        env.execute_async()?;
        assert_eq!(b.next().unwrap()?, 0);
        assert_eq!((count(a)?, count(b)?), (MANY, MANY - 1));
        Ok(())
    });
}

#[test]
fn records_can_be_read_after_execute_returns() {
    within_deadline(|| {
        let env = Environment::new();
        let mut numbers = env.from_sequence(0..MANY).collect_async();
        env.execute()?;
        drop(env);
        assert!(numbers.try_to_vec()?.into_iter().eq(0..MANY));
        Ok(())
    });
}

#[test]
fn outputs_can_be_read_on_other_threads_that_wait_for_the_start() {
    within_deadline(|| {
        let (env, mut collector) = (Environment::new(), Collector::new());
        let numbers = env.set_parallelism(2).from_sequence(0..200_000);
        numbers.clone().collect_async_into(&collector);
        let numbers = numbers.collect_async();
        let a = thread::spawn(move || count(numbers));
        let b = thread::spawn(move || count(collector.output()?));
        env.execute()?;
        assert_eq!((a.join().unwrap()?, b.join().unwrap()?), (200_000, 200_000));
        Ok(())
    });
}

#[test]
fn dropping_one_output_leaves_the_other_whole() {
    on_every_engine(|env| {
        let numbers = env.set_parallelism(2).from_sequence(0..100_000);
        let (a, b) = (numbers.clone().rebalance().collect_async(), numbers.collect_async());
        let job = env.execute_async()?;
        assert_eq!(count(a.take(50_000))?, 50_000);
        assert_eq!(count(b)?, 100_000);
        job.wait()?;
        Ok(())
    });
}

#[test]
fn an_endless_job_ends_when_its_last_output_closes() {
    on_every_engine(|env| {
        let numbers =
            env.set_parallelism(3).generate(|_, _| 0_u64..).key_by(|n| n % 5).reduce(u64::max);
        let (mut a, mut b) = (numbers.clone().collect_async(), numbers.collect_async());
        let job = env.execute_async()?;
        a.next().unwrap()?;
        a.close();
        assert!(a.next().is_none());
        assert_eq!(count(b.by_ref().take(10_000))?, 10_000);
        drop(b);
        job.wait()?;
        Ok(())
    });
}

#[test]
fn a_side_effect_sink_keeps_the_job_going_without_a_handle() {
    within_deadline(|| {
        let (env, (sender, received)) = (Environment::new(), mpsc::channel());
        let numbers = env.from_sequence(0..100_000);
        drop(numbers.clone().collect_async());
        numbers.for_each(move |n| sender.send(n).unwrap());
        drop(env.execute_async()?);
        assert!(received.into_iter().eq(0..100_000));
        Ok(())
    });
}

#[test]
fn a_huge_record_arrives_by_move() {
    struct Blob(Vec<u8>);
    within_deadline(|| {
        let blob = Blob(vec![7; 64 << 20]);
        let address = blob.0.as_ptr();
        let blobs = Environment::new().from_data([blob]).map(|blob| blob).set_parallelism(2);
        let blobs = blobs.execute_and_collect()?.try_to_vec()?;
        assert_eq!((blobs.len(), blobs[0].0.as_ptr(), blobs[0].0.len()), (1, address, 64 << 20));
        Ok(())
    });
}

#[test]
fn records_need_only_be_send() {
    on_every_engine(|env| {
        let cells = env.from_sequence(0..2).map(std::cell::Cell::new).rebalance().map(|c| c.get());
        let mut units = env.from_data([(); 3]).collect_async();
        assert_eq!(cells.execute_and_collect()?.try_to_vec()?, [0, 1]);
        assert_eq!(units.try_to_vec()?.len(), 3);
        Ok(())
    });
}

#[test]
fn a_read_that_cannot_succeed_says_why() {
    within_deadline(|| {
        let (env, mut collector) = (Environment::new(), Collector::new());
        assert!(matches!(collector.output(), Err(CollectError::NotAttached)));
        env.from_data([1]).collect_async_into(&collector);
        assert!(matches!(collector.output()?.try_to_vec(), Err(CollectError::NotStarted)));

        let mut early = env.from_data([2]).collect_async();
        assert!(matches!(early.next(), Some(Err(CollectError::NotStarted))));
        assert!(early.next().is_none());
        assert!(matches!(early.try_to_vec(), Err(CollectError::NotStarted)));
        env.execute()?;
        assert_eq!((collector.output()?.try_to_vec()?, early.try_to_vec()?), (vec![1], vec![2]));

        let mut orphan = env.from_data([3]).collect_async();
        let reader = thread::spawn(move || orphan.try_to_vec());
        drop(env);
        let error = reader.join().unwrap().unwrap_err();
        assert!(matches!(error.job_error(), Some(JobError::Abandoned)), "{error}");
        Ok(())
    });
}

#[test]
fn cancelling_gives_readers_what_arrived_then_one_error() {
    on_every_engine(|env| {
        let (input, numbers) = env.input();
        let mut numbers = numbers.collect_async();
        let mut finished = env.from_data([9]).collect_async();
        let job = env.execute_async()?;
        input.send_all([1, 2])?;
        job.barrier()?;
        job.cancel();

        assert_eq!(job.status(), JobStatus::Cancelled);
        assert_eq!((numbers.next().unwrap()?, numbers.next().unwrap()?), (1, 2));
        let error = numbers.next().unwrap().unwrap_err();
        assert!(matches!(error.job_error(), Some(JobError::Cancelled)));
        assert!(numbers.next().is_none() && numbers.next().is_none());
        assert!(numbers.try_to_vec().is_err());
        assert_eq!(finished.try_to_vec()?, [9]);
        assert!(matches!(job.wait(), Err(JobError::Cancelled)));
        Ok(())
    });
}

#[test]
fn cancelling_a_finished_job_changes_nothing() {
    within_deadline(|| {
        let env = Environment::new();
        env.from_data([1]).for_each(drop);
        let job = env.execute_async()?;
        eventually(|| job.status() == JobStatus::Finished);
        job.cancel();
        job.wait()?;
        Ok(())
    });
}

#[test]
fn execute_and_collect_waits_for_sibling_sinks_but_not_for_other_sources() {
    on_every_engine(|env| {
        let (sink, numbers) = (CollectingSink::new(), env.from_sequence(0..1000));
        numbers.clone().sink_to(&sink).set_parallelism(3).on_own_threads();
        assert_eq!(count(numbers.execute_and_collect()?)?, 1000);
        assert_eq!(sink.len(), 1000);

        let (_open, endless) = env.input::<u8>();
        endless.for_each(drop);
        assert_eq!(count(env.from_sequence(0..3).execute_and_collect()?)?, 3);
        Ok(())
    });
}

#[test]
fn handles_are_send() {
    fn send_sync<T: Send + Sync>() {}
    fn send<T: Send>() {}
    type NotSync = std::cell::Cell<u8>;
    send::<CollectIter<NotSync>>();
    send::<DataStream<NotSync>>();
    send_sync::<Collector<NotSync>>();
    send_sync::<catchment::Input<NotSync>>();
    send_sync::<(CollectingSink<u8>, JobHandle, Environment, JobError, CollectError)>();
}
