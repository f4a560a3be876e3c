//! Standard traits, and the optional ones.

use std::panic::{RefUnwindSafe, UnwindSafe};

use catchment_core::{
    CollectingSink, SinkCursor, SinkRefiller, SinkWriter, Snapshot, SnapshotIntoIter, SnapshotIter,
};

#[test]
fn every_type_can_cross_threads_and_unwinding() {
    fn check<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>(_: &T) {}

    let sink = CollectingSink::from_iter([String::new()]);
    check(&sink);
    check::<SinkWriter<_>>(&sink.writer());
    check::<SinkCursor<_>>(&sink.cursor());
    check::<SinkRefiller<_>>(&sink.writer().try_refiller(1).unwrap());
    check::<Snapshot<_>>(&sink.elements());
    check::<SnapshotIter<'_, _>>(&sink.elements().iter());
    check::<SnapshotIntoIter<_>>(&sink.elements().into_iter());
}

#[test]
fn a_snapshot_compares_with_arrays_slices_and_vectors() {
    let snapshot = CollectingSink::from_iter(["a".to_owned(), "b".to_owned()]).elements();
    assert_eq!(snapshot, ["a", "b"]);
    assert_eq!(snapshot, &["a", "b"]);
    assert_eq!(snapshot, ["a", "b"][..]);
    assert_eq!(snapshot, &["a", "b"][..]);
    assert_eq!(snapshot, vec!["a", "b"]);
    assert_eq!(snapshot, snapshot.clone());
    assert_eq!(["a", "b"], snapshot);
    assert_eq!(vec!["a", "b"], snapshot);
    assert_ne!(snapshot, ["a"]);
    assert_ne!(snapshot, ["a", "c"]);
    assert_ne!(snapshot, Snapshot::<String>::default());
}

#[test]
#[should_panic(expected = "the len is 2 but the index is 2")]
fn indexing_past_the_end_panics() {
    let _ = CollectingSink::from_iter([1, 2]).elements()[2];
}

#[test]
fn debug_says_what_is_left() {
    let sink = CollectingSink::from_iter([1, 2]);
    let snapshot = sink.elements();
    assert_eq!(format!("{sink:?}"), "CollectingSink { len: 2, .. }");
    assert_eq!(format!("{:?}", sink.writer()), "SinkWriter { .. }");
    assert_eq!(format!("{:?}", snapshot.iter()), "[1, 2]");
    let clones = snapshot.into_iter();
    assert_eq!(format!("{clones:?}"), "SnapshotIntoIter { len: 2, .. }");
}

#[test]
fn extending_keeps_the_order_of_the_calls() {
    let mut sink = CollectingSink::from_iter([1]);
    sink.extend([2, 3]);
    sink.extend([4]);
    assert_eq!(sink.elements(), [1, 2, 3, 4]);
}

#[test]
fn elements_can_borrow_and_stay_on_one_thread() {
    let text = String::from("local");
    let mut sink = CollectingSink::new();
    sink.extend([std::rc::Rc::new(text.as_str())]);
    assert_eq!(*sink.elements()[0], "local");
}

#[test]
fn elements_move_out_once_nothing_shares_them() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    writer.push(Box::new(0));
    sink.clear();
    writer.push(Box::new(1));
    let (clone, other) = (sink.clone(), sink.elements());
    writer.push(Box::new(2));

    let shared = sink.try_into_vec().unwrap_err();
    assert_eq!(clone.len(), 2);
    drop(clone);
    let shared = shared.try_into_vec().unwrap_err();
    drop(shared.clone().try_into_vec().unwrap_err());
    drop(shared);
    assert_eq!(other.try_into_vec().unwrap(), [Box::new(1)]);
}

#[test]
fn what_is_taken_moves_out_beside_a_live_writer_and_other_takes() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    writer.push(Box::new(0));
    let _earlier = sink.elements();
    sink.clear();
    let takes = [1, 2, 3].map(|n| {
        writer.push(Box::new(n));
        sink.take()
    });
    let [first, second, third] = takes;
    assert_eq!(second.try_into_vec().unwrap(), [Box::new(2)]);
    assert_eq!(third.try_into_vec().unwrap(), [Box::new(3)]);
    assert_eq!(first.try_into_vec().unwrap(), [Box::new(1)]);
}

#[test]
#[should_panic(expected = "range 1..3 is out of bounds: the len is 2")]
fn slicing_past_the_end_panics() {
    let _ = Snapshot::from_iter([1, 2]).slice(1..3);
}

#[cfg(feature = "rayon")]
#[test]
fn rayon_extends_a_sink() {
    use rayon::iter::ParallelExtend;

    let mut sink = CollectingSink::new();
    sink.par_extend(0..100_000);
    let mut elements = sink.try_into_vec().unwrap();
    elements.sort_unstable();
    assert_eq!(elements, Vec::from_iter(0..100_000));
}

#[cfg(feature = "serde")]
#[test]
fn a_snapshot_is_a_sequence_to_serde() {
    let mut sink = CollectingSink::from_iter([1, 2]);
    sink.extend([3]);
    let json = serde_json::to_string(&sink.elements()).unwrap();
    assert_eq!(json, "[1,2,3]");
    let snapshot: Snapshot<u8> = serde_json::from_str(&json).unwrap();
    assert_eq!(snapshot, [1, 2, 3]);
}
