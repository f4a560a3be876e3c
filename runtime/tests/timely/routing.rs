//! Which worker owns a key. Processes that disagreed would each aggregate a part of its records.

use std::hash::Hash;

use catchment::timely::TimelyStream;
use timely::Config;
use timely::dataflow::operators::ToStream;

use crate::support::within_deadline;

/// Which of five workers gets each of the keys `key(0)` to `key(11)`.
fn owners<K: Hash + Eq + Clone + Send + 'static>(key: fn(u8) -> K) -> [usize; 12] {
    let workers = timely::execute(Config::process(5), move |worker| {
        let numbers = if worker.index() == 0 { 0..12_u8 } else { 0..0 };
        worker.dataflow::<i64, _, _>(|scope| {
            let numbers = numbers.to_stream(scope).container::<Vec<_>>();
            let owned = numbers.run_keyed(move |&n| key(n), |_| 0, |keyed| keyed.into_stream());
            owned.unwrap().collect_async()
        })
    });
    let mut owners = [usize::MAX; 12];
    for (worker, owned) in workers.unwrap().join().into_iter().enumerate() {
        owned.unwrap().for_each(|n| owners[usize::from(n.unwrap())] = worker);
    }
    owners
}

/// The values are the low half of the keys' 128-bit SipHash-1-3, modulo 5. They must never change.
#[test]
fn a_key_has_the_same_owner_in_every_version_and_on_every_machine() {
    within_deadline(|| {
        let of_words = [3, 3, 4, 4, 4, 4, 2, 0, 4, 3, 4, 0];
        assert_eq!(owners(u64::from), of_words);
        assert_eq!(owners(usize::from), of_words);
        assert_eq!(owners(u32::from), [2, 2, 1, 2, 2, 3, 2, 3, 2, 3, 0, 4]);
        let pair = |n| (format!("key {n}"), -i16::from(n));
        assert_eq!(owners(pair), [4, 1, 2, 3, 2, 4, 4, 0, 3, 0, 1, 3]);
        Ok(())
    });
}
