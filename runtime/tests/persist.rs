//! `persist` fits before every stateful operator, and asks serde only of what that keeps.

#![cfg(feature = "checkpoints")]

use std::time::Duration;

use catchment::windows::{Aggregate, Count, Global, Sliding};
use catchment::{ByValue, DataStream, Environment, KeyedStream, TimeDomain, Watermarks};

const LONG: Duration = Duration::from_secs(1);

/// A record without serde.
#[derive(Clone)]
struct Opaque(i64);

#[derive(Clone)]
struct Digits;

impl Aggregate<Opaque> for Digits {
    type Accumulator = String;
    type Output = String;

    fn create_accumulator(&mut self) -> String {
        String::new()
    }

    fn add(&mut self, digits: &mut String, record: &Opaque) {
        digits.push_str(&record.0.to_string());
    }

    fn merge(&mut self, digits: &mut String, other: String) {
        digits.push_str(&other);
    }

    fn result(&mut self, digits: String) -> String {
        digits
    }
}

fn numbers(env: &Environment) -> DataStream<i64> {
    let watermarks = Watermarks::monotonic().per_partition(1, |_: &i64| 'a').persist();
    env.from_data([1, 2, 3]).assign_timestamps(|&n| n, watermarks)
}

type OneKey<T> = KeyedStream<T, ByValue<fn(&T) -> u8>>;

fn keyed<T: Send + 'static>(stream: DataStream<T>) -> OneKey<T> {
    stream.key_by(|_| 0)
}

fn run<T: Send + 'static>(job: impl FnOnce(DataStream<i64>) -> DataStream<T>) -> Vec<T> {
    let env = Environment::new().set_parallelism(2);
    job(numbers(&env)).execute_and_collect().unwrap().try_to_vec().unwrap()
}

fn run_opaque<T: Send + 'static>(job: impl FnOnce(OneKey<Opaque>) -> DataStream<T>) -> Vec<T> {
    run(|numbers| job(keyed(numbers.map(Opaque))))
}

#[test]
fn records_that_only_pass_through_need_no_serde() {
    let previous = run_opaque(|s| {
        s.persist("a").process(|last, record, cx| cx.extend(last.replace(record.0)))
    });
    assert_eq!(previous, [1, 2]);
    let previous = run_opaque(|s| {
        let expiring = s.persist("a").expire_state(LONG, TimeDomain::EventTime);
        expiring.flat_map_with_state(|last, record| [std::mem::replace(last, record.0)])
    });
    assert_eq!(previous, [0, 1, 2]);

    assert_eq!(run_opaque(|s| s.persist("a").window(Global).count())[0].value, 3);
    let sums =
        run_opaque(|s| s.persist("a").window(Sliding::of(2 * LONG, LONG)).sum(|record| record.0));
    assert_eq!(Vec::from_iter(sums.iter().map(|sum| sum.value)), [6, 6]);
    let digits =
        run(|s| s.map(Opaque).window_all(Count::of(2).every(1)).persist("a").aggregate(Digits));
    assert_eq!(Vec::from_iter(digits.iter().map(|digits| &digits.value)), ["1", "12", "23"]);
}

#[test]
fn it_flows_through_sorting_joins_and_broadcasts() {
    let sums = run(|s| {
        keyed(s).persist("a").sort_by_time().into_keyed().persist("b").reduce(|a, b| a + b)
    });
    assert_eq!(sums, [1, 3, 6]);

    let mut pairs = run(|s| {
        keyed(s.clone()).interval_join(keyed(s), 1..=1).persist("a").apply(|&a, &b| (a, b))
    });
    pairs.sort_unstable();
    assert_eq!(pairs, [(1, 2), (2, 3)]);
    let latest =
        run(|s| keyed(s.clone()).persist("a").as_of_join(keyed(s)).apply(|_, b| b.copied()));
    assert_eq!(latest, [1, 2, 3].map(Some));
    let pairs =
        run(|s| keyed(s.clone()).persist("a").connect(keyed(s)).window(Global).join(|a, b| a * b));
    assert_eq!(pairs.iter().sum::<i64>(), 36);

    let set = |factor: &mut i64, new| *factor = new;
    let mut products = run(|s| {
        let rules = s.environment().from_data([10]);
        s.connect_broadcast(rules, set)
            .persist("a")
            .process(|n, cx| cx.push(n * cx.broadcast_state()))
    });
    products.sort_unstable();
    assert_eq!(products, [10, 20, 30]);
    let products = run(|s| {
        let rules = s.environment().from_data([10]);
        let both = keyed(s).persist("a").connect_broadcast(rules, set);
        both.process(|last, n, cx| {
            let product = n * cx.broadcast_state();
            cx.extend(last.replace(product));
        })
    });
    assert_eq!(products, [10, 20]);
}
