//! Stops one thread before each atomic step of an operation, while another does everything.
//!
//! The steps inside `Arc` and arc-swap cannot be stopped. Without `std` the cell's can.

use std::sync::{Arc, Mutex};

use crate::stoppable::{CollectingSink, SinkWriter};
use crate::{sync, with_deadline};

/// Large enough that few fill a segment.
type Element = [u32; 32];
const FIRST_SEGMENT: u32 = 4;
const OTHERS: std::ops::Range<u32> = 100..120;

fn ids<'a>(elements: impl IntoIterator<Item = &'a Element>) -> Vec<u32> {
    elements.into_iter().map(|element| element[0]).collect()
}

/// Uses every operation, and returns what it took.
fn do_everything(sink: &CollectingSink<Element>) -> Vec<u32> {
    let mut writer = sink.writer();
    writer.extend(OTHERS.take(10).map(|id| [id; 32]));
    writer.append(&mut OTHERS.skip(10).take(9).map(|id| [id; 32]).collect());
    sink.clone().extend([[OTHERS.end - 1; 32]]);
    let seen = ids(&sink.elements());
    assert!(seen.ends_with(&Vec::from_iter(OTHERS)), "{seen:?}");
    assert_eq!(sink.len(), seen.len());
    assert_eq!(ids(&sink.take()), seen);
    sink.clear();
    assert!(sink.is_empty());
    seen
}

/// `operation` gets a sink that holds `0..filled`, and their writer. It adds `filled..total`,
/// and returns what it took. Each element must then come out exactly once.
fn stop_at_each_step(
    filled: u32,
    total: u32,
    operation: fn(&CollectingSink<Element>, &mut SinkWriter<Element>) -> Vec<u32>,
) {
    for step in 0.. {
        let sink = CollectingSink::new();
        let mut writer = sink.writer();
        writer.extend((0..filled).map(|id| [id; 32]));

        let taken = Arc::new(Mutex::new(Vec::new()));
        let (other_sink, other_taken) = (sink.clone(), Arc::clone(&taken));
        let other = move || *other_taken.lock().unwrap() = do_everything(&other_sink);
        let mut all = Vec::new();
        let hook = Box::new(|| with_deadline(other));
        if !sync::interrupt(step, hook, || all = operation(&sink, &mut writer)) {
            assert!(step > 0, "the operation was never stopped");
            return;
        }

        all.append(&mut taken.lock().unwrap());
        all.extend(ids(&sink.take()));
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter((0..total).chain(OTHERS)), "step {step}");
    }
}

#[test]
fn a_stopped_push_stops_nobody() {
    stop_at_each_step(1, 2, |_, writer| {
        writer.push([1; 32]);
        Vec::new()
    });
}

#[test]
fn a_stopped_growth_stops_nobody() {
    stop_at_each_step(FIRST_SEGMENT, FIRST_SEGMENT + 1, |_, writer| {
        writer.push([FIRST_SEGMENT; 32]);
        Vec::new()
    });
}

#[test]
fn a_stopped_append_stops_nobody() {
    stop_at_each_step(1, 30, |_, writer| {
        writer.append(&mut (1..30).map(|id| [id; 32]).collect());
        Vec::new()
    });
}

#[test]
fn a_stopped_new_lane_stops_nobody() {
    stop_at_each_step(1, 30, |sink, _| {
        sink.clone().extend((1..30).map(|id| [id; 32]));
        Vec::new()
    });
}

#[test]
fn a_stopped_snapshot_stops_nobody() {
    stop_at_each_step(30, 30, |sink, _| {
        let mut seen = ids(&sink.elements());
        seen.retain(|id| !OTHERS.contains(id));
        assert!(seen.is_empty() || seen == Vec::from_iter(0..30));
        assert!(sink.len() <= 30 + OTHERS.len());
        Vec::new()
    });
}

/// `clear` is `take` with the result dropped.
#[test]
fn a_stopped_take_stops_nobody() {
    stop_at_each_step(30, 31, |sink, _| {
        sink.clone().extend([[30; 32]]);
        ids(&sink.take())
    });
}
