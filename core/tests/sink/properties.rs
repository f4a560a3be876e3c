//! Random operations against plain models.

use catchment_core::{CollectingSink, Snapshot};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A snapshot with one segment for each of `lengths`, and the vector that it should act like.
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
            _ => assert_eq!(actual.nth(step - 6), expected.nth(step - 6)),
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
        }
    }

    #[test]
    fn its_iterators_act_like_a_slices(
        lengths in vec(0..5_usize, 0..8),
        moves in vec(0..12_usize, 0..12),
    ) {
        let (snapshot, slice) = snapshot_of(&lengths);
        assert_same_moves(snapshot.iter(), slice.iter(), &moves);
        assert_same_moves(snapshot.into_iter(), slice.into_iter(), &moves);
    }
}
