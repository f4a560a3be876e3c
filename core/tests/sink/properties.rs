//! Random operations against plain models.

use std::hash::{BuildHasher, RandomState};
use std::ops::Bound::{Excluded, Included, Unbounded};

use catchment_core::{CollectingSink, Snapshot};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A snapshot with one run for each of `lengths`, and the vector that it should act like.
fn snapshot_of(lengths: &[usize]) -> (Snapshot<usize>, Vec<usize>) {
    let sink = CollectingSink::new();
    let mut numbers = 0..;
    for &len in lengths {
        sink.writer().extend(numbers.by_ref().take(len));
    }
    (sink.elements(), (0..numbers.start).collect())
}

/// Makes the same moves on both iterators.
fn assert_same_moves<T: PartialEq + std::fmt::Debug>(
    mut actual: impl DoubleEndedIterator<Item = T> + ExactSizeIterator,
    mut expected: impl DoubleEndedIterator<Item = T> + ExactSizeIterator,
    moves: &[usize],
) {
    for &step in moves {
        match step {
            0..3 => assert_eq!(actual.next(), expected.next()),
            3..6 => assert_eq!(actual.next_back(), expected.next_back()),
            6..12 => assert_eq!(actual.nth(step - 6), expected.nth(step - 6)),
            _ => assert_eq!(actual.nth_back(step - 12), expected.nth_back(step - 12)),
        }
        assert_eq!(actual.len(), expected.len());
    }
    actual.for_each(|element| assert_eq!(Some(element), expected.next()));
    assert_eq!(expected.next(), None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_sink_matches_its_model(program in vec(any::<u8>(), 0..200)) {
        crate::interpreter::run(&program);
    }

    #[test]
    fn a_snapshot_acts_like_a_slice(lengths in vec(0..5_usize, 0..8)) {
        let (snapshot, slice) = snapshot_of(&lengths);
        assert_eq!(snapshot.len(), slice.len());
        assert_eq!(snapshot.is_empty(), slice.is_empty());
        assert_eq!((snapshot.first(), snapshot.last()), (slice.first(), slice.last()));
        assert_eq!(snapshot.to_vec(), slice);
        assert_eq!(snapshot.slices().collect::<Vec<_>>().concat(), slice);
        assert_eq!(format!("{snapshot:?}"), format!("{slice:?}"));
        for index in (0..slice.len() + 2).chain([usize::MAX]) {
            assert_eq!(snapshot.get(index), slice.get(index));
            assert_eq!(snapshot.contains(&index), slice.contains(&index));
            assert_eq!(snapshot.binary_search(&index), slice.binary_search(&index));
            let double = |n: &usize| n * 2;
            let found = snapshot.binary_search_by_key(&index, double);
            assert_eq!(found, slice.binary_search_by_key(&index, double));
        }
        assert_eq!(snapshot.iter().last(), slice.last());
        assert_eq!(snapshot.iter().count(), slice.len());
        for size in [1, 2, 5, usize::MAX] {
            assert!(snapshot.chunks(size).eq(slice.chunks(size)));
            assert!(snapshot.windows(size).eq(slice.windows(size)));
        }
    }

    #[test]
    fn so_do_its_ranges(lengths in vec(0..5_usize, 0..8), start in 0..20_usize, end in 0..20_usize) {
        let (snapshot, slice) = snapshot_of(&lengths);
        let range = |range| snapshot.get_slice(range).map(Vec::from);
        let bounds = |at| [Included(at), Excluded(at), Unbounded, Included(usize::MAX)];
        for (start, end) in bounds(start).into_iter().flat_map(|s| bounds(end).map(|e| (s, e))) {
            assert_eq!(range((start, end)).as_deref(), slice.get((start, end)));
        }
        if let Some(part) = slice.get(start..end) {
            assert_eq!(snapshot.starts_with(part), slice.starts_with(part));
            assert_eq!(snapshot.ends_with(part), slice.ends_with(part));
            assert_eq!(snapshot.slice(start..end).cmp(&snapshot), part.cmp(&slice));
            assert_eq!(snapshot.partial_cmp(&snapshot.slice(start..end)), slice[..].partial_cmp(part));
            let (before, after) = snapshot.split_at(start);
            assert!(before == slice[..start] && after == slice[start..]);
            assert_eq!(before.starts_with(&slice), start == slice.len());

            let hasher = RandomState::new();
            let in_one_run = Snapshot::from(part.to_vec());
            assert_eq!(hasher.hash_one(snapshot.slice(start..end)), hasher.hash_one(in_one_run));
        }
    }

    #[test]
    fn its_iterators_act_like_a_slices(
        lengths in vec(0..5_usize, 0..8),
        moves in vec(0..16_usize, 0..12),
    ) {
        let (snapshot, slice) = snapshot_of(&lengths);
        assert_same_moves(snapshot.iter(), slice.iter(), &moves);
        assert_same_moves(snapshot.into_iter(), slice.into_iter(), &moves);
    }
}
