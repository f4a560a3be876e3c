//! timely's workers as threads of this process.

use std::time::Duration;

use catchment::timely::TimelyStream;
use catchment::windows::{Count, ProcessingTime, Tumbling};
use catchment::{CollectingSink, Environment, JobError, Misuse};
use timely::Config;
use timely::dataflow::InputHandleVec;
use timely::dataflow::operators::{Input, ToStream};

use crate::flights;
use crate::support::{sorted, within_deadline};

#[test]
fn the_same_function_gives_flinks_windows_in_both_engines() {
    within_deadline(|| {
        assert_eq!(sorted(flights::as_ordinary_job().try_to_vec()?), flights::expected());
        for workers in [1, 3] {
            let outputs = timely::execute(Config::process(workers), |w| flights::on_timely(w).1)?;
            let mut windows = Vec::new();
            for output in outputs.join() {
                windows.extend(output?.try_to_vec()?);
            }
            assert_eq!(sorted(windows), flights::expected());
        }
        Ok(())
    });
}

#[test]
fn a_stage_that_needs_another_partitioning_is_refused() {
    for stage in 0..8 {
        let error = timely::execute_directly(move |worker| {
            worker.dataflow::<i64, _, _>(|scope| {
                let numbers = (0..4_i64).to_stream(scope).container::<Vec<_>>();
                let refused = numbers.run_keyed(
                    |n| n % 2,
                    |&n| n,
                    |keyed| {
                        let stream = keyed.into_stream();
                        let env = stream.environment().clone();
                        match stage {
                            0 => stream.key_by(|n| n % 3).reduce(|a, b| a + b),
                            1 => stream.rebalance().map(|n| n),
                            2 => stream.broadcast().map(|n| n),
                            3 => stream.window_all(Count::of(2)).reduce(|a, b| a + b),
                            4 => stream.map(|n| n).set_parallelism(1),
                            5 => stream.union(env.from_data([1])).map(|n| n),
                            6 => env.set_parallelism(2).from_sequence(0..1).map(|_| 1),
                            _ => Environment::new().from_data([1]),
                        }
                    },
                );
                refused.err().unwrap()
            })
        });
        let JobError::Invalid { misuse, operator: Some(_) } = &error else { panic!("{error}") };
        assert!(
            matches!((stage, misuse), (..7, Misuse::NeedsRepartition) | (7, Misuse::ForeignStream)),
            "{stage}: {error}"
        );
    }
}

#[cfg(feature = "checkpoints")]
#[test]
fn persist_is_allowed_and_checkpoints_are_refused() {
    for has_checkpoints in [false, true] {
        let error = timely::execute_directly(move |worker| {
            worker.dataflow::<i64, _, _>(|scope| {
                let numbers = (0..4_i64).to_stream(scope).container::<Vec<_>>();
                let sums = numbers.run_keyed(
                    |n| n % 2,
                    |&n| n,
                    |keyed| {
                        let sums = keyed.persist("sums").reduce(|a, b| a + b);
                        if has_checkpoints {
                            sums.environment().set_checkpoints(catchment::Checkpoints::in_memory());
                        }
                        sums
                    },
                );
                sums.err()
            })
        });
        match error {
            None => assert!(!has_checkpoints),
            Some(JobError::Invalid { misuse: Misuse::CheckpointsInsideEngine, .. }) => {
                assert!(has_checkpoints);
            }
            Some(error) => panic!("{error}"),
        }
    }
}

#[test]
fn a_second_key_takes_a_second_call() {
    within_deadline(|| {
        let sink = CollectingSink::new();
        let totals = sink.clone();
        let workers = timely::execute(Config::process(2), move |worker| {
            let mut input = InputHandleVec::new();
            worker.dataflow::<i64, _, _>(|scope| {
                let tens = || Tumbling::of(Duration::from_millis(10));
                let per_key = scope.input_from(&mut input).run_keyed(
                    |n: &i64| n % 5,
                    |&n| n,
                    |keyed| {
                        keyed
                            .window(tens())
                            .count()
                            .map(|count| (count.window.max_timestamp(), count.value))
                    },
                );
                let overall = per_key.unwrap().run_keyed(
                    |_| (),
                    |count| count.0,
                    |keyed| keyed.window(tens()).sum(|count| count.1).map(|sum| sum.value),
                );
                overall.unwrap().sink_to(&totals);
            });
            for n in 0..100 {
                input.advance_to(n);
                input.send(n);
                worker.step();
            }
        })?;
        drop(workers);
        assert_eq!(sink.elements(), [20; 10]);
        Ok(())
    });
}

#[test]
fn a_failure_on_one_worker_stops_them_all_and_reaches_the_readers() {
    within_deadline(|| {
        let (sender, outputs) = std::sync::mpsc::channel();
        let workers = timely::execute(Config::process(3), move |worker| {
            worker.dataflow::<i64, _, _>(|scope| {
                let numbers = (0..10_i64).to_stream(scope).container::<Vec<_>>();
                let checked = numbers.run_keyed(
                    |&n| n,
                    |_| 0,
                    |keyed| {
                        keyed.into_stream().try_map(|n| if n == 7 { Err("boom") } else { Ok(n) })
                    },
                );
                sender.send(checked.unwrap().collect_async()).unwrap();
            });
        })?;
        assert!(workers.join().iter().all(Result::is_err));
        for mut output in outputs {
            assert!(
                output.try_to_vec().unwrap_err().to_string().contains("timely worker panicked")
            );
        }
        Ok(())
    });
}

#[test]
fn processing_time_fires_while_the_input_is_open_and_quiet() {
    within_deadline(|| {
        timely::execute_directly(|worker| {
            let mut input = InputHandleVec::new();
            let mut counts = worker.dataflow::<i64, _, _>(|scope| {
                let counts = scope.input_from(&mut input).run_keyed(
                    |&n: &u8| n,
                    |_| 0,
                    |keyed| {
                        keyed.window(ProcessingTime(Tumbling::of(Duration::from_millis(5)))).count()
                    },
                );
                counts.unwrap().collect_async()
            });
            assert!(counts.next().unwrap().unwrap_err().to_string().contains("worker is stepped"));
            input.send(1);
            input.advance_to(0);
            while counts.try_drain().unwrap().is_empty() {
                worker.step_or_park(None);
            }
        });
        Ok(())
    });
}
