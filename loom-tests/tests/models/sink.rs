//! Models of `CollectingSink`. Under loom a segment holds two elements.

use catchment_core::CollectingSink;
use loom::thread;
use loom_tests::model;

#[test]
fn a_snapshot_shows_a_prefix_of_the_pushes() {
    model(3, || {
        let sink = CollectingSink::new();
        let mut writer = sink.writer();
        let pusher = thread::spawn(move || writer.extend([1, 2, 3]));
        assert!([1, 2, 3].starts_with(&sink.elements().to_vec()));
        pusher.join().unwrap();
        assert_eq!(sink.elements(), [1, 2, 3]);
    });
}
