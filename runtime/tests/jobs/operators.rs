//! What the operators compute, and where they run.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use catchment::testing::assert_that;
use catchment::{CollectingSink, Environment, OutputTag};

use crate::support::{eventually, on_every_engine, sorted, within_deadline};

#[test]
fn a_chain_keeps_its_order_at_any_batch_size() {
    for batch_size in [1, 3, 1000] {
        on_every_engine(move |env| {
            let stream = env
                .set_batch_size(batch_size)
                .from_sequence(0..300)
                .map(|n| n * 3)
                .filter(|n| n % 2 == 0)
                .flat_map(|n| n..n + n % 5)
                .filter_map(|n| n.checked_sub(10))
                .flat_map_into(|n, out| out.extend([n, n + 1]));
            let expected = (0..300_u64).map(|n| n * 3).filter(|n| n % 2 == 0);
            let expected = expected.flat_map(|n| n..n + n % 5).filter_map(|n| n.checked_sub(10));
            assert_that(stream.execute_and_collect()?.try_to_vec()?)
                .equals(expected.flat_map(|n| [n, n + 1]));
            Ok(())
        });
    }
}

#[test]
fn two_records_reach_two_sink_subtasks() {
    within_deadline(|| {
        let (env, (sender, threads)) = (Environment::new(), mpsc::channel());
        let report = move |_| sender.send(thread::current().name().unwrap().to_owned()).unwrap();
        env.from_data(["a", "b"]).for_each(report).set_parallelism(2);
        env.execute()?;
        assert_eq!(sorted(threads.iter().collect()), ["catchment-0", "catchment-1"]);
        Ok(())
    });
}

#[test]
fn rebalance_deals_record_by_record_and_broadcast_copies() {
    on_every_engine(|env| {
        let numbers = env.set_parallelism(3).from_data(0..9);
        let mut seen = 0;
        let number = move |n| {
            seen += 1;
            (n, seen)
        };
        let mut dealt = numbers.clone().rebalance().map(number).collect_async();
        let mut copied = numbers.broadcast().map(number).collect_async();
        env.execute()?;
        dealt.assert_final().equals_in_any_order((0..9).map(|n| (n, n / 3 + 1)));
        copied.assert_final().equals_in_any_order((0..9).flat_map(|n| [(n, n + 1); 3]));
        Ok(())
    });
}

#[test]
fn keyed_state_sees_all_of_a_key_in_order() {
    on_every_engine(|env| {
        let records = || (0..2000_u64).map(|n| (format!("key-{}", n % 37), n));
        let keyed = env.set_parallelism(4).from_data(records()).key_by_ref(|(key, _)| key.as_str());
        let mix = |a: u64, b| (a * 31 + b) % 1_000_003;
        let reduced = keyed.reduce(move |(key, a), (_, b)| (key, mix(a, b)));

        let mut totals = HashMap::new();
        let expected = records().map(|(key, n)| {
            let total = *totals.entry(key.clone()).and_modify(|a| *a = mix(*a, n)).or_insert(n);
            (key, total)
        });
        assert_that(reduced.execute_and_collect()?.try_to_vec()?)
            .equals_per_key(|(key, _)| key.clone(), expected);
        Ok(())
    });
}

#[test]
fn keys_are_spread_and_keep_their_owners_from_run_to_run() {
    within_deadline(|| {
        let owners = || {
            let keys = Environment::new().set_parallelism(4).from_sequence(0..4000).key_by(|&n| n);
            let owners =
                keys.into_stream().map(|n| (n, thread::current().name().map(String::from)));
            sorted(owners.execute_and_collect().unwrap().try_to_vec().unwrap())
        };
        let first = owners();
        assert_eq!(first, owners());
        for worker in 0..4 {
            let name = Some(format!("catchment-{worker}"));
            let share = first.iter().filter(|(_, owner)| *owner == name).count();
            assert!((800..1200).contains(&share), "worker {worker} owns {share} keys");
        }
        Ok(())
    });
}

#[test]
fn a_borrowed_key_is_cloned_once() {
    static CLONES: AtomicUsize = AtomicUsize::new(0);
    #[derive(Hash, PartialEq, Eq)]
    struct Key(u64);
    impl Clone for Key {
        fn clone(&self) -> Self {
            CLONES.fetch_add(1, Ordering::Relaxed);
            Self(self.0)
        }
    }
    within_deadline(|| {
        let env = Environment::new();
        let keys = env.set_parallelism(2).from_sequence(0..1000).map(|n| Key(n % 7));
        keys.key_by_ref(|key| key).flat_map_with_state(|_: &mut (), _| [()]).for_each(drop);
        env.execute()?;
        assert_eq!(CLONES.load(Ordering::Relaxed), 7);
        Ok(())
    });
}

#[test]
fn a_diamond_with_tiny_queues_finishes() {
    on_every_engine(|env| {
        env.set_parallelism(3).set_batch_size(2).set_queue_capacity(1);
        let numbers = env.from_sequence(0..200);
        let many = numbers.clone().flat_map(|n| [n; 5]).set_parallelism(2);
        let merged = many.union(numbers.clone()).union(numbers).key_by(|n| n % 4).into_stream();
        assert_that(merged.execute_and_collect()?.try_to_vec()?)
            .equals_in_any_order((0..200).flat_map(|n| [n; 7]));
        Ok(())
    });
}

#[test]
fn side_outputs_are_told_apart_by_name_and_type() {
    const TEXT: OutputTag<String> = OutputTag::new("side");
    const NUMBER: OutputTag<u64> = OutputTag::new("side");
    on_every_engine(|env| {
        let stream = env.from_sequence(0..3).flat_map_into::<(), _>(|n, out| {
            out.push_to(TEXT, n.to_string());
            out.push_to(NUMBER, n * 2);
            out.push_to(OutputTag::new("unread"), n);
        });
        let mut texts = stream.side_output(TEXT).collect_async();
        let numbers = stream.side_output(NUMBER);
        let mut numbers = numbers.clone().union(numbers).collect_async();
        env.execute()?;
        assert_eq!(texts.try_to_vec()?, ["0", "1", "2"]);
        assert_eq!(sorted(numbers.try_to_vec()?), [0, 0, 2, 2, 4, 4]);
        Ok(())
    });
}

#[test]
fn an_endless_flat_map_is_read_lazily() {
    on_every_engine(|env| {
        let endless = env.from_data([5_u64]).flat_map(|n| n..).execute_and_collect()?;
        assert_eq!(endless.take(3).collect::<Result<Vec<_>, _>>()?, [5, 6, 7]);
        Ok(())
    });
}

#[test]
fn a_stream_that_reaches_no_sink_does_not_run() {
    on_every_engine(|env| {
        let numbers = env.from_data([1, 2]);
        let _unused = numbers.clone().map(|_| -> u8 { panic!("it ran") });
        let _endless = env.generate(|_, _| 0_u64..);
        assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, [1, 2]);
        Ok(())
    });
}

#[test]
fn an_environment_and_a_sink_serve_one_job_after_another() {
    on_every_engine(|env| {
        let sink = CollectingSink::new();
        env.from_data([1, 2]).sink_to(&sink);
        env.execute()?;
        let first = sink.elements();
        sink.clear();
        env.from_data([3]).sink_to(&sink).set_parallelism(3);
        env.execute()?;
        assert_eq!(first, [1, 2]);
        assert_eq!(sink.elements(), [3]);
        Ok(())
    });
}

#[test]
fn the_widest_job_runs() {
    within_deadline(|| {
        let env = Environment::new();
        let numbers = env.set_parallelism(Environment::MAX_PARALLELISM).from_sequence(0..256);
        let threads =
            numbers.map(|_| thread::current().id()).execute_and_collect()?.try_to_vec()?;
        assert_eq!(HashSet::<_>::from_iter(threads).len(), 256);
        Ok(())
    });
}

#[test]
fn the_queue_capacity_and_batch_size_bound_what_is_in_flight() {
    within_deadline(|| {
        let in_flight = |batch_size, queue_capacity| {
            let env = Environment::new();
            env.set_batch_size(batch_size).set_queue_capacity(queue_capacity);
            let (gate, opened) = (Arc::new(std::sync::Mutex::new(())), mpsc::channel());
            let (closed, sink_gate) = (gate.lock().unwrap(), gate.clone());
            let block = move |_| drop((opened.0.send(()), sink_gate.lock()));
            env.generate(|_, _| 0_u64..).for_each(block).on_own_threads();
            let job = env.execute_async().unwrap();
            opened.1.recv().unwrap();
            let expected = (queue_capacity + 2) as u64;
            eventually(|| {
                let source = job.operator("generate");
                !source.back_pressured.is_zero() && source.records_out >= expected
            });
            let emitted = job.operator("generate").records_out;
            job.cancel();
            drop(closed);
            emitted
        };
        // The queue, the batch that the sink is on, and the sender's link and buffer.
        assert!(in_flight(1, 1) <= 5);
        assert!((50..=54).contains(&in_flight(1, 50)));
        Ok(())
    });
}

#[test]
fn no_operator_or_sink_gets_more_than_the_batch_size() {
    struct Longest(Arc<AtomicUsize>);

    impl catchment::Sink<u64> for Longest {
        fn write(&mut self, records: std::vec::Drain<'_, u64>) -> Result<(), catchment::BoxError> {
            self.0.fetch_max(records.len(), Ordering::Relaxed);
            Ok(())
        }
    }

    on_every_engine(|env| {
        let longest = Arc::new(AtomicUsize::new(0));
        let shared = longest.clone();
        let numbers = env.set_parallelism(2).set_batch_size(100).from_sequence(0..1_000);
        let numbers = numbers.flat_map_into(|n, out| out.extend(n..n + 23)).key_by(|&n| n);
        numbers.into_stream().add_sink(move |_, _| Ok(Longest(shared)));
        env.execute()?;
        assert!((1..=100).contains(&longest.load(Ordering::Relaxed)));
        Ok(())
    });
}

#[test]
fn a_name_cannot_become_a_statement_of_the_plan() {
    let env = Environment::new();
    env.from_data([1]).name("wind direction TBD").for_each(drop);
    assert!(env.plan().contains("wind direction#32;TBD"), "{}", env.plan());
}
