use std::sync::atomic::{AtomicUsize, Ordering};

use catchment_core::ByValue;
use catchment_core::ops::flat_map_with_state;

use crate::support::{feed, record, watermark};

#[test]
fn large_state_keeps_marks_in_place_and_looks_ahead_once_for_each_record() {
    const KEYS: i64 = 150_000;
    const RECORDS: i64 = 1000;
    static KEYS_TAKEN: AtomicUsize = AtomicUsize::new(0);
    let key = ByValue(|&key: &i64| {
        KEYS_TAKEN.fetch_add(1, Ordering::Relaxed);
        key
    });
    let mut counts = flat_map_with_state(key, |count: &mut i64, _| {
        *count += 1;
        [*count]
    });
    feed(&mut counts, (0..KEYS).map(|key| record(key, 0))).unwrap();

    for (period, count) in [1, 63, 64, 65, 129, RECORDS].into_iter().zip(2..) {
        let stream = |value: &dyn Fn(i64) -> i64| {
            let elements = (0..RECORDS).flat_map(|n| {
                let time = count * RECORDS + n;
                [Some(record(value(n), time)), (n % period == 0).then(|| watermark(time))]
            });
            Vec::from_iter(elements.flatten())
        };
        KEYS_TAKEN.store(0, Ordering::Relaxed);
        assert_eq!(feed(&mut counts, stream(&|key| key)).unwrap(), stream(&|_| count));
        assert_eq!(KEYS_TAKEN.load(Ordering::Relaxed), 2 * RECORDS as usize);
    }
}
