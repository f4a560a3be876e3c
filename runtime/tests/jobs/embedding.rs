//! User sinks, the life cycle, and seeing inside a job.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;
use std::vec::Drain;

use catchment::{BoxError, CollectingSink, Environment, JobStatus, Sink};

use crate::support::{eventually, on_every_engine, within_deadline};

/// Holds records back until it is flushed.
struct Buffered {
    pending: Vec<String>,
    log: CollectingSink<String>,
}

impl Sink<u64> for Buffered {
    fn write(&mut self, records: Drain<'_, u64>) -> Result<(), BoxError> {
        self.pending.extend(records.map(|n| n.to_string()));
        Ok(())
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.log.extend(self.pending.drain(..));
        Ok(())
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.log.push("finish".to_owned());
        Ok(())
    }
}

#[test]
fn a_sink_is_flushed_when_idle_and_finished_on_stop_but_not_on_cancel() {
    for graceful in [true, false] {
        on_every_engine(move |env| {
            let ((input, numbers), log) = (env.input(), CollectingSink::new());
            let sink_log = log.clone();
            numbers.add_sink(move |_, _| Ok(Buffered { pending: Vec::new(), log: sink_log }));
            let job = env.execute_async()?;
            input.send(1)?;
            job.barrier()?;
            assert_eq!(log.take().to_vec(), ["1"]);

            if graceful {
                input.send(2)?;
                job.stop();
            } else {
                job.cancel();
            }
            assert_eq!(job.wait().is_ok(), graceful);
            let rest = crate::support::sorted(log.take().to_vec());
            assert_eq!(rest, if graceful { vec!["2", "finish"] } else { vec![] });
            Ok(())
        });
    }
}

#[test]
fn a_blocked_sink_on_its_own_thread_holds_up_no_worker() {
    within_deadline(|| {
        let (env, gate) = (Environment::new(), Arc::new(Mutex::new(())));
        let (closed, sink_gate) = (gate.lock().unwrap(), gate.clone());
        let (entered, blocked) = mpsc::channel();
        let block = move |_| drop((entered.send(()), sink_gate.lock()));
        env.from_data([1]).for_each(block).on_own_threads();
        let (input, echoes) = env.input();
        let mut echoes = echoes.collect_async();
        let job = env.execute_async()?;

        blocked.recv()?;
        input.send(2)?;
        assert_eq!(echoes.next().unwrap()?, 2);
        input.close();
        assert!(job.wait_timeout(Duration::from_millis(5))?.is_none());
        drop(closed);
        job.wait()?;
        Ok(())
    });
}

#[test]
fn stop_ends_endless_sources_and_drains_what_they_emitted() {
    on_every_engine(|env| {
        let numbers = env.set_parallelism(2).generate(|_, _| 0_u64..).union(env.from_iter(0..));
        let mut numbers = numbers.rebalance().collect_async();
        let job = env.execute_async()?;
        numbers.wait_for(100)?;
        job.stop();
        let read = 100 + numbers.try_to_vec()?.len() as u64;
        job.wait()?;
        assert_eq!(job.status(), JobStatus::Finished);
        assert_eq!(
            read,
            job.operator("generate").records_out + job.operator("from_iter").records_out
        );
        Ok(())
    });
}

#[test]
fn an_inline_job_runs_only_when_stepped_and_starts_no_thread() {
    within_deadline(|| {
        let (env, threads) = (Environment::inline(), CollectingSink::new());
        env.set_parallelism(4).set_thread_spawner(|_| panic!("a thread was started"));
        env.from_sequence(0..100).rebalance().map(|_| thread::current().id()).sink_to(&threads);
        let job = env.execute_async()?;
        assert!(threads.is_empty());
        while job.step() {}
        assert_eq!(job.status(), JobStatus::Finished);
        assert_eq!(threads.elements(), [thread::current().id(); 100]);
        Ok(())
    });
}

#[test]
fn the_result_counts_each_operator() {
    on_every_engine(|env| {
        let odd = env.set_parallelism(2).from_sequence(0..100).filter(|n| n % 2 == 1);
        odd.key_by(|n| n % 10).reduce(|a, b| a + b).for_each(drop).name("end").set_parallelism(3);
        let result = env.execute()?;
        let rows = result.operators.iter().map(|o| {
            (&*o.operator.name, o.parallelism, o.records_in, o.records_out, o.keys, o.watermark)
        });
        assert_eq!(
            Vec::from_iter(rows),
            [
                ("from_sequence", 2, 0, 100, 0, i64::MAX),
                ("filter", 2, 100, 50, 0, i64::MAX),
                ("reduce", 2, 50, 50, 5, i64::MAX),
                ("end", 3, 50, 0, 0, i64::MAX),
            ]
        );
        assert!(!result.duration.is_zero());
        Ok(())
    });
}

#[test]
fn back_pressure_shows_while_it_lasts() {
    within_deadline(|| {
        let env = Environment::new();
        let _unread = env.generate(|_, _| 0_u64..).collect_async();
        let job = env.execute_async()?;
        eventually(|| job.operator("generate").back_pressured > Duration::from_millis(5));
        assert!(job.operator("collect").records_in < 100_000);
        Ok(())
    });
}

#[test]
fn names_stay_text_in_the_plan() {
    let env = Environment::new();
    let hostile = env.from_data([1]).name("a\"] --> x[<b>`é`\n%%#;");
    hostile.key_by(|&n| n).reduce(|a, _| a).set_parallelism(2).for_each(drop).set_parallelism(2);
    let expected = "flowchart LR
    n0[\"a#34;#93; #45;#45;#62; x#91;#60;b#62;#96;é#96;#10;#37;#37;#35;#59;<br>parallelism 1\"]
    n1[\"reduce<br>parallelism 2\"]
    n0 -->|\"hash\"| n1
    n2[\"for#95;each<br>parallelism 2\"]
    n1 --> n2
";
    assert_eq!(env.plan(), expected);
}
