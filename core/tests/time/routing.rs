use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind};

use catchment_core::ByValue;
use catchment_core::plumbing::{Batch, ByKey, Resolution, Route, Spread};

/// How many of `keys` each subtask owns.
fn shares<K>(keys: impl Iterator<Item = K>, subtasks: usize) -> Vec<usize>
where
    K: Hash + Eq + Clone + Send + 'static,
{
    let mut shares = vec![0; subtasks];
    keys.for_each(|key| shares[ByKey(ByValue(K::clone)).owner(&key, subtasks)] += 1);
    shares
}

/// Checks that no share lies more than five standard deviations from a fair one.
#[track_caller]
fn assert_fair<K: Hash + Eq + Clone + Send + 'static>(keys: impl Iterator<Item = K> + Clone) {
    for subtasks in [2, 3, 4, 7, 8, 16] {
        let shares = shares(keys.clone(), subtasks);
        let fair = keys.clone().count() as f64 / subtasks as f64;
        let slack = 5.0 * (fair * (1.0 - 1.0 / subtasks as f64)).sqrt();
        assert!(shares.iter().all(|&share| (share as f64 - fair).abs() <= slack), "{shares:?}");
    }
}

#[test]
fn regular_keys_spread_as_random_ones_would() {
    let strides = (1..=64).chain([100, 1000, 3600, 60_000]).chain((7..50).map(|bits| 1 << bits));
    for stride in strides {
        for count in [200, 1000] {
            assert_fair((0..count).map(|n: u64| n * stride));
        }
    }
    assert_fair(-100..100_i32);
    assert_fair(0..=u8::MAX);
    assert_fair((0..400_u32).map(|n| (n / 20, n % 20)));
    assert_fair((0..400).map(|n| format!("user-{n}")));
}

#[test]
fn a_few_small_keys_reach_many_subtasks() {
    let used = |shares: Vec<usize>| shares.iter().filter(|&&share| share > 0).count();
    assert!(used(shares(0..16_u64, 8)) > 4);
    assert!(used(shares(0..16_u64, 16)) > 4);
    assert!(used(shares((0..32_u64).map(|n| 2 * n), 4)) > 2);
    assert!(shares((0..100_u64).map(|n| 4 * n), 2).iter().all(|&share| share <= 70));
}

#[test]
fn a_panic_in_the_key_function_leaves_the_earlier_records_in_the_targets() {
    let mut route = ByKey(ByValue(|&n: &u32| if n == 7 { panic!("a bad key") } else { n }));
    let mut input = Batch::from(Vec::from_iter(0..10));
    let mut targets = [Batch::new(), Batch::new()];
    let mut spread = Spread::new(Resolution::all());
    assert!(
        catch_unwind(AssertUnwindSafe(|| route.route(&mut input, &mut targets, &mut spread)))
            .is_err()
    );
    let mut routed = [targets[0].records(), targets[1].records()].concat();
    routed.sort_unstable();
    assert_eq!(routed, Vec::from_iter(0..7));
}
