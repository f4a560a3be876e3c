//! Panics and errors in user code.

use std::num::ParseIntError;
use std::vec::Drain;
use std::{io, thread};

use catchment::{BoxError, CollectingSink, Environment, JobError, JobStatus, Sink, Watermarks};

use crate::support::{on_every_engine, within_deadline};

#[test]
fn a_panic_reaches_a_waiting_reader_and_the_handle() {
    within_deadline(|| {
        let env = Environment::new();
        let numbers = env.set_parallelism(2).generate(|subtask, _| (subtask..).step_by(2));
        let line = line!() + 1;
        let checked = numbers.map(|n| if n == 5001 { panic!("bad value {n}") } else { n });
        let output = checked.name("check").collect_async();
        let reader = thread::spawn(move || output.collect::<Vec<_>>());
        let job = env.execute_async()?;

        let expected =
            format!("`check` ({}:{line}) panicked in subtask 1: bad value 5001", file!());
        assert_eq!(job.wait().unwrap_err().to_string(), expected);
        assert_eq!(job.status(), JobStatus::Failed);
        let mut items = reader.join().unwrap();
        assert_eq!(items.pop().unwrap().unwrap_err().to_string(), expected);
        let odd = items.into_iter().map(Result::unwrap).filter(|n| n % 2 == 1);
        assert!(odd.eq((1..5001).step_by(2)));
        Ok(())
    });
}

#[test]
fn the_records_before_a_failure_arrive_whichever_operator_fails() {
    fn check(n: u64) -> u64 {
        assert!(n != 700, "boom");
        n
    }
    for failing in 0..7 {
        on_every_engine(move |env| {
            let at = move |index, n| if index == failing { check(n) } else { n };
            let numbers = env
                .generate(move |_, _| (0..).map(move |n| at(0, n)))
                .map(move |n| at(1, n))
                .filter(move |&n| at(2, n) % 3 != 0)
                .flat_map(move |n| [at(3, n)])
                .assign_timestamps(move |&n| at(5, n) as i64, Watermarks::monotonic())
                .filter_map(move |n| Some(at(6, n)))
                .flat_map_into(move |n, out| out.push(at(4, n)));
            let sink = CollectingSink::new();
            numbers.clone().sink_to(&sink);
            let mut numbers = numbers.execute_and_collect()?;

            let expected = Vec::from_iter((0..700).filter(|n| n % 3 != 0));
            assert!(numbers.try_to_vec().unwrap_err().to_string().ends_with("boom"));
            assert_eq!(numbers.try_drain()?, expected);
            assert_eq!(sink.elements(), expected);
            Ok(())
        });
    }
}

#[test]
fn an_error_can_be_downcast() {
    on_every_engine(|env| {
        env.from_data(["1", "x"]).try_map(str::parse::<u8>).for_each(drop);
        let error = env.execute().unwrap_err();
        assert!(error.downcast_ref::<ParseIntError>().is_some());
        assert!(error.downcast_ref::<io::Error>().is_none());
        assert_eq!(&*error.failure().unwrap().operator.name, "try_map");
        Ok(())
    });
}

#[test]
fn a_key_function_that_panics_is_blamed_on_its_operator() {
    on_every_engine(|env| {
        let keyed = env.set_parallelism(2).from_data([1]).key_by(|_| -> u8 { panic!("no key") });
        keyed.reduce(|a, _| a).name("first").for_each(drop);
        let error = env.execute().unwrap_err();
        let failure = error.failure().unwrap();
        assert_eq!((&*failure.operator.name, &*failure.message), ("first", "no key"));
        Ok(())
    });
}

#[test]
fn a_sink_that_fails_while_closing_does_not_hide_the_first_cause() {
    struct Fragile;
    impl Sink<u8> for Fragile {
        fn write(&mut self, _: Drain<'_, u8>) -> Result<(), BoxError> {
            Ok(())
        }
    }
    impl Drop for Fragile {
        fn drop(&mut self) {
            panic!("second cause");
        }
    }
    on_every_engine(|env| {
        let (input, records) = env.set_parallelism(2).input();
        records.add_sink(|_, _| Ok(Fragile));
        let job = env.execute_async()?;
        job.barrier()?;
        input.fail("first cause");
        assert_eq!(job.wait().unwrap_err().failure().unwrap().message, "first cause");
        Ok(())
    });
}

#[test]
fn a_thread_that_cannot_start_means_that_nothing_runs() {
    for refused in 0..4 {
        within_deadline(move || {
            let (env, ran) = (Environment::new(), CollectingSink::new());
            env.set_thread_spawner(move |thread| match thread.index() == refused {
                true => Err(io::Error::other("no threads left")),
                false => thread::Builder::new().spawn(|| thread.run()),
            });
            let (seen, shown) = (ran.clone(), ran.clone());
            let source = env.from_iter((0..).inspect(move |&n| seen.push(n)));
            let numbers = source.union(env.from_data([1])).inspect(move |&n| shown.push(n));
            let mut numbers = numbers.set_parallelism(3).collect_async();

            let error = env.execute().unwrap_err();
            assert!(
                matches!(error, JobError::Spawn(_))
                    && error.to_string().ends_with("no threads left")
            );
            assert_eq!(numbers.try_to_vec().unwrap_err().to_string(), error.to_string());
            assert!(ran.is_empty());
            Ok(())
        });
    }
}

#[test]
fn a_spawner_that_drops_a_thread_fails_the_job() {
    within_deadline(|| {
        let env = Environment::new();
        env.set_thread_spawner(|_| thread::Builder::new().spawn(|| ()));
        env.from_data([1]).for_each(drop);
        assert!(matches!(env.execute(), Err(JobError::Spawn(_))));
        Ok(())
    });
}
