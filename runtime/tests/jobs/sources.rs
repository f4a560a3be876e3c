//! Built-in sources, inputs, and sources that users write.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread;

use catchment::testing::assert_that;
use catchment::{
    BoxError, Environment, JobError, SendError, Source, SourceOutput, SourceStatus, Timed,
};

use crate::support::{eventually, on_every_engine, sorted, within_deadline};

#[test]
fn parallel_sources_emit_each_record_once() {
    on_every_engine(|env| {
        env.set_parallelism(3);
        let ranges =
            [0..0, 4..5, 0..100, u64::MAX - 4..u64::MAX, std::ops::Range { start: 9, end: 2 }];
        let outputs = ranges.clone().map(|range| env.from_sequence(range).collect_async());
        let mut data = env.from_data(0..10).set_parallelism(4).collect_async();
        env.execute()?;
        for (mut output, range) in outputs.into_iter().zip(ranges) {
            output.assert_final().equals_in_any_order(range);
        }
        data.assert_final().equals_in_any_order(0..10);
        Ok(())
    });
}

#[test]
fn a_blocking_source_publishes_each_record_before_it_asks_for_the_next() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline()] {
            let (sender, receiver) = mpsc::channel::<u32>();
            let echoes = env.set_parallelism(3).from_iter(receiver).key_by(|&n| n).reduce(|a, _| a);
            let mut echoes = echoes.execute_and_collect()?;
            for n in 0..200 {
                sender.send(n)?;
                assert_eq!(echoes.next().unwrap()?, n);
            }
            drop(sender);
            assert!(echoes.next().is_none());
        }
        Ok(())
    });
}

#[test]
fn the_outcome_never_waits_for_a_blocked_source() {
    for ending in ["cancel", "stop", "close", "fail"] {
        within_deadline(move || {
            let (env, (sender, receiver)) = (Environment::new(), mpsc::channel());
            let checked = env.from_iter(receiver).inspect(|&n| assert!(n > 0));
            let mut numbers = checked.collect_async();
            let job = env.execute_async()?;
            sender.send(1)?;
            numbers.next().unwrap()?;
            match ending {
                "cancel" => job.cancel(),
                "stop" => job.stop(),
                "close" => numbers.close(),
                _ => sender.send(0)?,
            }
            assert_eq!(job.wait().is_ok(), matches!(ending, "stop" | "close"));
            // The source's thread exits as soon as it is unblocked.
            eventually(|| sender.send(1).is_err());
            Ok(())
        });
    }
}

#[test]
fn a_source_fails_after_the_records_that_it_gave() {
    on_every_engine(|env| {
        let items = (0..10_000).map(Ok).chain([Err("disk on fire"), Ok(0)]);
        let mut numbers = env.try_from_iter(items).execute_and_collect()?;
        assert!(
            numbers
                .try_to_vec()
                .unwrap_err()
                .to_string()
                .ends_with("failed in subtask 0: disk on fire")
        );
        assert_that(numbers.try_drain()?).equals(0..10_000);

        let mut numbers =
            env.from_iter((0..).inspect(|&n| assert!(n < 3, "boom"))).execute_and_collect()?;
        assert!(
            numbers.try_to_vec().unwrap_err().to_string().ends_with("panicked in subtask 0: boom")
        );
        assert_eq!(numbers.try_drain()?, [0, 1, 2]);
        Ok(())
    });
}

#[test]
fn one_thread_can_send_everything_before_it_reads() {
    on_every_engine(|env| {
        let (input, numbers) = env.input();
        let mut numbers = numbers.collect_async();
        input.send_all(0..30_000_u64)?;
        env.execute_async()?;
        input.send_all(30_000..150_000)?;
        drop(input);
        assert_that(numbers.try_to_vec()?).equals(0..150_000);
        Ok(())
    });
}

#[test]
fn an_input_gets_the_records_from_before_its_iterator_panicked() {
    on_every_engine(|env| {
        let (input, numbers) = env.input();
        let mut numbers = numbers.collect_async();
        env.execute_async()?;
        let records = (0..100).inspect(|&n| assert!(n < 50, "a bad record"));
        assert!(catch_unwind(AssertUnwindSafe(|| input.send_all(records))).is_err());
        drop(input);
        assert_that(numbers.try_to_vec()?).equals(0..50);
        Ok(())
    });
}

#[test]
fn send_all_holds_no_record_back_from_an_iterator_that_waits_for_the_job() {
    on_every_engine(|env| {
        let (input, numbers) = env.input();
        let mut echoes = numbers.execute_and_collect()?;
        input.send(0)?;
        input.send_all((0..10).map(|_| echoes.next().unwrap().unwrap() + 1))?;
        assert_eq!(echoes.next().unwrap()?, 10);
        Ok(())
    });
}

#[test]
fn a_batch_is_sent_in_order_and_what_is_refused_stays_with_the_sender() {
    on_every_engine(|env| {
        let (input, numbers) = env.set_batch_size(7).input();
        let (mut numbers, mut batch) = (numbers.execute_and_collect()?, Vec::from_iter(0..1000));
        input.send_batch(&mut batch)?;
        input.close();
        batch.push(-1);
        assert_eq!((input.send_batch(&mut batch), batch), (Err(SendError::Closed(())), vec![-1]));
        assert_that(numbers.try_to_vec()?).equals(0..1000);
        Ok(())
    });
}

#[test]
fn an_input_pushes_back_and_hands_records_back() {
    within_deadline(|| {
        let env = Environment::inline();
        let (input, numbers) = env.set_batch_size(2).input();
        let numbers = numbers.collect_async();
        let job = env.execute_async()?;
        assert_eq!((0..).find_map(|n| input.try_send(n).err()), Some(SendError::Full(8)));
        drop(numbers);
        job.wait()?;
        assert_eq!(input.send(9), Err(SendError::Closed(9)));
        Ok(())
    });
}

#[test]
fn many_threads_feed_one_input_and_a_stop_loses_nothing_that_was_accepted() {
    within_deadline(|| {
        let env = Environment::new();
        let (input, records) = env.set_parallelism(2).input();
        let mut records = records.map(|record| record).collect_async();
        let job = env.execute_async()?;
        let senders = [0, 1, 2].map(|id| {
            let input = input.clone();
            thread::spawn(move || (0_u32..).take_while(|&n| input.send((id, n)).is_ok()).count())
        });
        let mut read = records.by_ref().take(50_000).collect::<Result<Vec<_>, _>>()?;
        job.stop();
        read.extend(records.try_to_vec()?);
        let sent = senders
            .into_iter()
            .zip(0..)
            .flat_map(|(sender, id)| (0..sender.join().unwrap() as u32).map(move |n| (id, n)));
        assert!(sorted(read).into_iter().eq(sent));
        Ok(())
    });
}

#[test]
fn a_feeder_that_panics_fails_the_job() {
    within_deadline(|| {
        let env = Environment::new();
        let (input, numbers) = env.input::<u8>();
        numbers.for_each(drop);
        let feeder = thread::spawn(move || input.send(1).map(|()| panic!("half way")));
        assert!(matches!(env.execute(), Err(JobError::Failed(_))));
        assert!(feeder.join().is_err());
        Ok(())
    });
}

/// Reads a channel without blocking, and stamps each number with itself.
struct Mailbox<const MAY_BLOCK: bool> {
    numbers: Receiver<i64>,
    reader: Arc<Mutex<Waker>>,
}

impl<const MAY_BLOCK: bool> Source<Timed> for Mailbox<MAY_BLOCK> {
    type Item = i64;

    const MAY_BLOCK: bool = MAY_BLOCK;

    fn read(&mut self, out: &mut SourceOutput<i64, Timed>) -> Result<SourceStatus, BoxError> {
        self.reader.lock().unwrap().clone_from(out.waker());
        Ok(match self.numbers.try_recv() {
            Ok(n) => {
                out.push_at(n, n);
                out.watermark(n - 1);
                SourceStatus::More
            }
            Err(TryRecvError::Empty) => SourceStatus::Pending,
            Err(TryRecvError::Disconnected) => SourceStatus::Finished,
        })
    }
}

fn wakes_and_sets_time<const MAY_BLOCK: bool>() {
    within_deadline(|| {
        let (env, (sender, numbers)) = (Environment::new(), mpsc::channel());
        let reader = Arc::new(Mutex::new(Waker::noop().clone()));
        let mailbox = Mailbox::<MAY_BLOCK> { numbers, reader: reader.clone() };
        let mailbox = Arc::new(Mutex::new(Some(mailbox)));
        let stream = env.add_source(move |_, _| Ok(mailbox.lock().unwrap().take().unwrap()));
        let mut times = stream.flat_map_into(|_, out| out.push(out.timestamp())).collect_async();
        let job = env.execute_async()?;
        for n in [5, 9, 7] {
            sender.send(n)?;
            reader.lock().unwrap().wake_by_ref();
            assert_eq!(times.next().unwrap()?, Some(n));
        }
        job.barrier()?;
        assert_eq!(job.operator("collect").watermark, 8);
        drop(sender);
        reader.lock().unwrap().wake_by_ref();
        job.wait()?;
        Ok(())
    });
}

#[test]
fn a_polled_source_is_woken_and_sets_time() {
    wakes_and_sets_time::<false>();
    wakes_and_sets_time::<true>();
}

#[test]
fn a_user_source_opens_once_per_subtask_on_its_own_thread() {
    struct Once(Option<(usize, usize, String)>);
    impl Source for Once {
        type Item = (usize, usize, String);

        fn read(&mut self, out: &mut SourceOutput<Self::Item>) -> Result<SourceStatus, BoxError> {
            out.push(self.0.take().unwrap());
            Ok(SourceStatus::Finished)
        }
    }
    within_deadline(|| {
        let env = Environment::new();
        let name = || thread::current().name().unwrap().to_owned();
        let stream = env.set_parallelism(2).add_source(move |i, n| Ok(Once(Some((i, n, name())))));
        assert_that(stream.execute_and_collect()?.try_to_vec()?)
            .equals_in_any_order([0, 1].map(|i| (i, 2, format!("catchment-in-{i}"))));

        env.add_source(|_, _| Err::<Once, _>("no such file".into())).for_each(drop);
        assert_eq!(env.execute().unwrap_err().failure().unwrap().message, "no such file");
        Ok(())
    });
}

#[test]
fn what_a_read_emitted_before_it_panicked_goes_on() {
    struct Panics;

    impl Source for Panics {
        type Item = u8;

        fn read(&mut self, out: &mut SourceOutput<u8>) -> Result<SourceStatus, BoxError> {
            out.push(1);
            panic!("torn page");
        }
    }

    on_every_engine(|env| {
        let mut output = env.add_source(|_, _| Ok(Panics)).execute_and_collect()?;
        assert!(output.try_to_vec().unwrap_err().to_string().contains("torn page"));
        assert_eq!(output.try_drain()?, [1]);
        Ok(())
    });
}
