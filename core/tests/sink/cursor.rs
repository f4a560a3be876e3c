//! Tailing a sink. What a read costs is counted in `lock_freedom`.

use std::sync::Arc;

use catchment_core::CollectingSink;

#[test]
fn each_cursor_reads_each_element_once_and_removes_nothing() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    let (mut often, mut once) = (sink.cursor(), sink.cursor());
    for start in (0..1000).step_by(50) {
        writer.extend(start..start + 50);
        assert_eq!(often.read(), Vec::from_iter(start..start + 50));
        assert!(often.read().is_empty());
    }
    assert_eq!(once.read(), Vec::from_iter(0..1000));
    assert_eq!(sink.len(), 1000);
}

#[test]
fn a_cursor_skips_what_was_cleared_and_pins_none_of_it() {
    let token = Arc::new(());
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    let mut cursor = sink.cursor();
    writer.push((0, Arc::clone(&token)));
    assert_eq!(cursor.read().len(), 1);
    writer.extend((1..1000).map(|n| (n, Arc::clone(&token))));
    sink.clear();
    assert_eq!(Arc::strong_count(&token), 1);
    writer.push((1000, token));
    assert!(cursor.read().iter().map(|element| element.0).eq([1000]));
}

#[test]
fn a_cursor_keeps_its_place_after_more_elements_than_can_be_counted() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    let mut cursor = sink.cursor();
    for _ in 0..4 {
        writer.append(&mut vec![(); usize::MAX / 2]);
        assert_eq!(cursor.read().len(), usize::MAX / 2);
        writer.append(&mut vec![(); usize::MAX / 2]);
        sink.clear();
    }
}

#[test]
fn a_cursor_keeps_the_sink_alive() {
    let mut cursor = CollectingSink::from_iter([Box::new(1)]).cursor();
    let read = cursor.read().try_into_vec().unwrap_err();
    drop(cursor);
    assert_eq!(read.try_into_vec().unwrap(), [Box::new(1)]);
}
