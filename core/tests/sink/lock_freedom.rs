//! Stops one thread before each atomic step of an operation, while another does everything.
//!
//! Counting the steps also shows what an operation costs, with no clock.

use std::sync::{Arc, Mutex};

use crate::stoppable::{CollectingSink, SinkWriter, Snapshot};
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
    writer.append(&mut OTHERS.skip(10).take(7).map(|id| [id; 32]).collect());
    let mut refiller = writer.try_refiller(1).unwrap();
    writer.push_within_capacity([OTHERS.end - 3; 32]).unwrap();
    refiller.try_refill().unwrap();
    writer.try_reserve(1).unwrap();
    writer.push_within_capacity([OTHERS.end - 2; 32]).unwrap();
    sink.clone().extend([[OTHERS.end - 1; 32]]);
    let seen = ids(&sink.elements());
    assert!(OTHERS.into_iter().all(|id| seen.contains(&id)), "{seen:?}");
    assert_eq!(ids(&sink.cursor().read()), seen);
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
fn a_stopped_new_writer_or_first_push_stops_nobody() {
    stop_at_each_step(1, 30, |sink, _| {
        sink.clone().extend((1..30).map(|id| [id; 32]));
        Vec::new()
    });
}

#[test]
fn a_stopped_reservation_or_refill_stops_nobody() {
    stop_at_each_step(1, 20, |_, writer| {
        writer.try_reserve(10).unwrap();
        let mut refiller = writer.try_refiller(2).unwrap();
        for id in 1..20 {
            writer.push_within_capacity([id; 32]).unwrap();
            refiller.try_refill().unwrap();
        }
        Vec::new()
    });
}

#[test]
fn a_stopped_cursor_stops_nobody() {
    stop_at_each_step(10, 30, |sink, writer| {
        let mut cursor = sink.cursor();
        let mut seen = ids(&cursor.read());
        writer.extend((10..30).map(|id| [id; 32]));
        seen.extend(ids(&cursor.read()));
        assert!(seen.is_sorted_by(|a, b| a < b), "{seen:?}");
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

/// A sink of `0..count`, and the writer of each.
fn sink_of_lanes(count: u32) -> (CollectingSink<u32>, Vec<SinkWriter<u32>>) {
    let sink = CollectingSink::new();
    let mut writers = Vec::from_iter((0..count).map(|_| sink.writer()));
    writers.iter_mut().zip(0..).for_each(|(writer, n)| writer.push(n));
    (sink, writers)
}

#[test]
fn a_new_writer_does_not_make_a_take_start_again() {
    let mut taken = Snapshot::default();
    let (sink, _writers) = sink_of_lanes(50);
    let alone = sync::steps_of(|| taken = sink.take());
    for step in (0..alone).step_by(7) {
        let (sink, _writers) = sink_of_lanes(50);
        let other = sink.clone();
        let hook = Box::new(|| with_deadline(move || other.writer().push(50)));
        let mut taken = Snapshot::default();
        let take = || assert!(sync::interrupt(step, hook, || taken = sink.take()));
        let steps = sync::steps_of(take);
        assert!(steps < alone + alone / 8, "{steps} steps, and {alone} alone");
        assert!(taken.iter().chain(&sink.take()).copied().eq(0..=50));
    }
}

#[test]
fn a_cursors_read_costs_the_same_however_much_it_has_read() {
    let steps_after = |old: u32| {
        let sink = CollectingSink::new();
        (0..old).for_each(|id| sink.writer().push([id; 32]));
        let mut writer = sink.writer();
        writer.try_reserve(2).unwrap();
        writer.push([old; 32]);
        let mut cursor = sink.cursor();
        assert_eq!(cursor.read().len(), old as usize + 1);
        writer.push([7; 32]);
        sync::steps_of(|| assert_eq!(ids(&cursor.read()), [7]))
    };
    assert_eq!(steps_after(20_000), steps_after(1));
}

/// The reader is stopped while one thread pushes and then another does.
#[cfg(feature = "std")]
#[test]
fn a_snapshot_never_holds_a_push_without_those_before_it() {
    for step in 0.. {
        let sink = CollectingSink::new();
        sink.push(0);
        let other = sink.clone();
        with_deadline(move || other.push(1));
        let other = sink.clone();
        let hook = Box::new(move || {
            for n in [2, 4] {
                let clone = other.clone();
                with_deadline(move || clone.push(n));
                other.push(n + 1);
            }
        });
        let mut seen = Snapshot::default();
        if !sync::interrupt(step, hook, || seen = sink.elements()) {
            return;
        }
        assert!(seen.len() >= 2 && [0, 1, 2, 3, 4, 5].starts_with(&seen.to_vec()), "{seen:?}");
    }
}
