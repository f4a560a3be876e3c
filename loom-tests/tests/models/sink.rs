//! Models of `CollectingSink`.
//!
//! Under loom a segment holds two elements, and a writer searches the newest lane and one other.
//! loom itself fails a model that leaks a counted
//! block, or that touches an element without synchronising with its last use.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use catchment_core::{CollectingSink, SinkWriter, Snapshot};
use loom::cell::UnsafeCell;
use loom::thread;
use loom_tests::model;

/// A number whose creation, reading and dropping loom checks for races.
struct Element {
    id: UnsafeCell<u8>,
    live: Live,
}

// SAFETY: only `drop` writes to the cell.
unsafe impl Sync for Element {}

impl Drop for Element {
    fn drop(&mut self) {
        self.id.with_mut(|_| ());
        self.live.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Counts the elements that exist. loom does not see it, so it orders nothing.
#[derive(Clone, Default)]
struct Live(Arc<AtomicUsize>);

impl Live {
    fn element(&self, id: u8) -> Element {
        self.0.fetch_add(1, Ordering::Relaxed);
        let (id, live) = (UnsafeCell::new(id), self.clone());
        Element { id, live }
    }

    /// Makes each element only when it is asked for.
    fn elements<const N: usize>(&self, ids: [u8; N]) -> impl Iterator<Item = Element> + use<N> {
        let live = self.clone();
        ids.into_iter().map(move |id| live.element(id))
    }

    fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

fn id(element: &Element) -> u8 {
    // SAFETY: loom checks that this races with no write.
    element.id.with(|id| unsafe { *id })
}

fn ids(snapshot: Snapshot<Element>) -> Vec<u8> {
    snapshot.iter().map(id).collect()
}

/// Gives `scenario` a new sink, and checks that every element is dropped once.
fn sink_model(preemptions: usize, scenario: fn(CollectingSink<Element>, &Live)) {
    model(preemptions, move || {
        let live = Live::default();
        scenario(CollectingSink::new(), &live);
        assert_eq!(live.count(), 0);
    });
}

/// Runs `work` on another thread, with a clone of `sink`.
fn spawn<R: 'static>(
    sink: &CollectingSink<Element>,
    work: impl FnOnce(CollectingSink<Element>) -> R + 'static,
) -> thread::JoinHandle<R> {
    let sink = sink.clone();
    thread::spawn(move || work(sink))
}

#[test]
fn a_snapshot_shows_a_prefix_of_the_pushes_across_growth() {
    sink_model(4, |sink, live| {
        let (mut writer, elements) = (sink.writer(), live.elements([1, 2, 3, 4]));
        let pusher = thread::spawn(move || writer.extend(elements));
        let len = sink.len();
        let seen = ids(sink.elements());
        assert!([1, 2, 3, 4].starts_with(&seen) && seen.len() >= len);
        pusher.join().unwrap();
        assert_eq!(ids(sink.elements()), [1, 2, 3, 4]);
    });
}

#[test]
fn a_snapshot_shows_a_prefix_of_split_and_adopted_batches() {
    sink_model(4, |sink, live| {
        let (mut writer, live) = (sink.writer(), live.clone());
        let pusher = thread::spawn(move || {
            writer.append(&mut live.elements([1]).collect());
            writer.append(&mut live.elements([2, 3, 4]).collect());
            let mut large = Vec::from_iter(live.elements([5; 8]));
            writer.append(&mut large);
            assert_eq!(large.capacity(), 0, "it was adopted");
        });
        let seen = ids(sink.elements());
        assert!([1, 2, 3, 4, 5, 5, 5, 5, 5, 5, 5, 5].starts_with(&seen));
        pusher.join().unwrap();
        assert_eq!(sink.len(), 12);
    });
}

#[test]
fn takes_against_a_finishing_writer_yield_each_element_once() {
    sink_model(4, |sink, live| {
        let (mut writer, elements) = (sink.writer(), live.elements([1, 2, 3, 4]));
        let pusher = thread::spawn(move || writer.extend(elements));
        let mut taken = ids(sink.take());
        taken.extend(ids(sink.take()));
        pusher.join().unwrap();
        taken.extend(ids(sink.take()));
        assert_eq!(taken, [1, 2, 3, 4]);
    });
}

#[test]
fn clear_against_pushes_leaves_a_suffix() {
    sink_model(4, |sink, live| {
        let (mut writer, elements) = (sink.writer(), live.elements([2, 3]));
        writer.push(live.element(1));
        let pusher = thread::spawn(move || {
            writer.extend(elements);
            writer
        });
        sink.clear();
        pusher.join().unwrap().push(live.element(4));
        let left = ids(sink.elements());
        assert!([2, 3, 4].ends_with(&left) && !left.is_empty());
    });
}

#[test]
fn two_takes_against_a_push_yield_each_element_once() {
    sink_model(2, |sink, live| {
        let (mut writer, elements) = (sink.writer(), live.elements([2, 3]));
        writer.push(live.element(1));
        let pusher = thread::spawn(move || writer.extend(elements));
        let taker = spawn(&sink, |sink| ids(sink.take()));
        let mut taken = ids(sink.take());
        taken.extend(taker.join().unwrap());
        pusher.join().unwrap();
        taken.extend(ids(sink.take()));
        taken.sort_unstable();
        assert_eq!(taken, [1, 2, 3]);
    });
}

#[test]
fn take_against_clear_gets_all_or_nothing() {
    sink_model(3, |sink, live| {
        let mut writer = sink.writer();
        writer.extend(live.elements([1, 2, 3]));
        let clearer = spawn(&sink, |sink| sink.clear());
        let taken = ids(sink.take());
        assert!(taken.is_empty() || taken == [1, 2, 3]);
        assert!(sink.is_empty());
        clearer.join().unwrap();
        assert_eq!(live.count(), 0, "a live writer keeps nothing that was cleared");
    });
}

#[test]
fn a_new_writer_survives_a_racing_clear() {
    sink_model(4, |sink, live| {
        sink.writer().push(live.element(1));
        let adder = spawn(&sink, |sink| sink.writer());
        sink.clear();
        adder.join().unwrap().push(live.element(2));
        assert_eq!(ids(sink.elements()), [2]);
    });
}

#[test]
fn racing_new_writers_each_see_their_own_push() {
    sink_model(3, |sink, live| {
        let write = |sink: CollectingSink<Element>, element| {
            let own = id(&element);
            sink.writer().push(element);
            assert!(ids(sink.elements()).contains(&own));
        };
        let element = live.element(1);
        let other = spawn(&sink, move |sink| write(sink, element));
        write(sink.clone(), live.element(2));
        other.join().unwrap();
        assert_eq!(sink.len(), 2);
    });
}

#[test]
fn a_threads_own_lane_grows_while_another_takes() {
    sink_model(4, |sink, live| {
        let elements = live.elements([1, 2, 3]);
        let pusher = spawn(&sink, |mut sink| sink.extend(elements));
        let mut taken = ids(sink.take());
        pusher.join().unwrap();
        taken.extend(ids(sink.take()));
        assert_eq!(taken, [1, 2, 3]);
    });
}

#[test]
fn a_thread_pushes_and_takes_while_another_takes() {
    sink_model(3, |sink, live| {
        sink.push(live.element(1));
        let taker = spawn(&sink, |sink| ids(sink.take()));
        let mut taken = ids(sink.take());
        sink.push(live.element(2));
        taken.extend(taker.join().unwrap());
        taken.extend(ids(sink.take()));
        taken.sort_unstable();
        assert_eq!(taken, [1, 2]);
    });
}

#[test]
fn a_push_follows_one_that_has_returned_on_another_thread() {
    sink_model(2, |sink, live| {
        sink.push(live.element(1));
        let element = live.element(2);
        let other = spawn(&sink, |sink| sink.push(element));
        let reader = spawn(&sink, |sink| ids(sink.elements()));
        other.join().unwrap();
        sink.push(live.element(3));
        assert!([1, 2, 3].starts_with(&reader.join().unwrap()));
        assert_eq!(ids(sink.elements()), [1, 2, 3]);
    });
}

/// Push 3 can be under way in an old turn while push 4 draws a new one, in which 5 then follows.
#[test]
fn a_take_never_holds_a_push_without_a_straggler_that_finished_before_it() {
    sink_model(2, |sink, live| {
        sink.push(live.element(1));
        let elements = live.elements([2, 3]);
        let straggler = spawn(&sink, |mut sink| sink.extend(elements));
        let taker = spawn(&sink, |sink| ids(sink.take()));
        sink.push(live.element(4));
        straggler.join().unwrap();
        sink.push(live.element(5));
        let taken = taker.join().unwrap();
        assert!(!taken.contains(&5) || taken.len() == 5, "{taken:?}");
        assert_eq!(taken.len() + sink.len(), 5);
    });
}

#[test]
fn a_writer_carries_on_in_a_finished_ones_lane() {
    sink_model(3, |sink, live| {
        let (mut writer, element) = (sink.writer(), live.element(1));
        let first = thread::spawn(move || writer.push(element));
        sink.writer().push(live.element(2));
        first.join().unwrap();
        assert_eq!(ids(sink.elements()), [1, 2]);
    });
}

/// Makes lanes that hold 1 and 2 and have room for one more, behind an empty one. Returns the
/// writers of the lanes, the oldest first.
fn three_lanes(sink: &CollectingSink<Element>, live: &Live) -> [SinkWriter<Element>; 3] {
    let mut writers = [(); 3].map(|()| sink.writer());
    writers[0].push(live.element(1));
    writers[1].push(live.element(2));
    writers
}

#[test]
fn racing_searches_move_on_to_a_vacant_lane_beyond_their_reach() {
    sink_model(3, |sink, live| {
        let [oldest, _middle, _newest] = three_lanes(&sink, live);
        drop(oldest);
        let write = |sink: CollectingSink<Element>, element| sink.writer().push(element);
        let element = live.element(3);
        let other = spawn(&sink, move |sink| write(sink, element));
        write(sink.clone(), live.element(4));
        other.join().unwrap();
        // Enough to go round all the lanes that there can be, with none of them left vacant.
        let mut later = [(); 6].map(|()| sink.writer());
        later.iter_mut().for_each(|writer| writer.push(live.element(5)));

        let elements = sink.elements();
        let after_the_first = std::ptr::from_ref(&elements[0]).wrapping_add(1);
        assert!(elements.iter().any(|element| std::ptr::eq(element, after_the_first)));
        let mut seen = ids(elements);
        seen[2..4].sort_unstable();
        assert_eq!(seen, [1, 2, 3, 4, 5, 5, 5, 5, 5, 5]);
    });
}

/// The search resumes at the oldest lane, which the take may retire and free.
#[test]
fn a_search_resumes_in_a_list_that_a_take_replaces() {
    sink_model(3, |sink, live| {
        let [oldest, _middle, _newest] = three_lanes(&sink, live);
        let _added = sink.writer();
        drop(oldest);
        let element = live.element(3);
        let other = spawn(&sink, move |sink| sink.writer().push(element));
        let mut taken = ids(sink.take());
        other.join().unwrap();
        sink.writer().push(live.element(4));
        taken.extend(ids(sink.take()));
        assert_eq!(taken, [1, 2, 3, 4]);
    });
}

#[test]
fn a_snapshot_reads_the_note_of_a_writer_that_has_just_begun() {
    sink_model(3, |sink, live| {
        sink.writer().push(live.element(1));
        let (mut writer, element) = (sink.writer(), live.element(2));
        let pusher = thread::spawn(move || writer.push(element));
        assert!([1, 2].starts_with(&ids(sink.elements())));
        pusher.join().unwrap();
    });
}

/// The snapshot can show both elements while the take has only the first.
#[test]
fn a_snapshot_outlives_takes_that_split_what_it_shows() {
    sink_model(3, |sink, live| {
        let mut writer = sink.writer();
        writer.push(live.element(1));
        let clearer = spawn(&sink, |sink| sink.clear());
        writer.push(live.element(2));
        let snapshot = sink.elements();
        clearer.join().unwrap();
        sink.clear();
        assert!(live.count() >= snapshot.len());
        let moved = snapshot.try_into_vec().ok().expect("nothing else is left");
        assert!([1, 2].ends_with(&Vec::from_iter(moved.iter().map(id))));
    });
}

#[test]
fn a_cursor_reads_each_element_at_most_once_while_another_pushes_and_clears() {
    sink_model(3, |sink, live| {
        let (mut writer, mut elements) = (sink.writer(), live.elements([1, 2, 3, 4]));
        let mut cursor = sink.cursor();
        writer.extend(elements.by_ref().take(1));
        let other = spawn(&sink, move |sink| {
            writer.extend(elements.by_ref().take(2));
            sink.clear();
            writer.extend(elements);
        });
        let mut seen = ids(cursor.read());
        seen.extend(ids(cursor.read()));
        other.join().unwrap();
        seen.extend(ids(cursor.read()));
        assert!(seen.is_sorted_by(|a, b| a < b) && seen.ends_with(&[4]), "{seen:?}");
    });
}

#[test]
fn a_refiller_hands_over_room_while_the_writer_pushes() {
    sink_model(3, |sink, live| {
        let (mut writer, elements) = (sink.writer(), live.elements([1, 2, 3]));
        let mut refiller = writer.try_refiller(1).unwrap();
        let pusher = thread::spawn(move || {
            let push = |element| {
                let id = id(&element);
                writer.push_within_capacity(element).ok().map(|()| id)
            };
            Vec::from_iter(elements.filter_map(push))
        });
        refiller.try_refill().unwrap();
        let mut taken = ids(sink.take());
        refiller.try_refill().unwrap();
        let pushed = pusher.join().unwrap();
        taken.extend(ids(sink.take()));
        assert!(taken == pushed && taken.starts_with(&[1]));
    });
}

#[test]
fn the_last_handle_drops_under_a_live_writer() {
    sink_model(5, |sink, live| {
        let (mut writer, elements) = (sink.writer(), live.elements([1, 2, 3, 4, 5]));
        let pusher = thread::spawn(move || {
            writer.extend(elements);
            writer
        });
        let snapshot = sink.elements();
        sink.close();
        assert!([1, 2, 3, 4, 5].starts_with(&ids(snapshot)));
        let _writer = pusher.join().unwrap();
        assert!(live.count() <= 1, "at most the writer's segment is left");
    });
}

#[test]
fn elements_move_out_only_after_the_last_reader() {
    sink_model(4, |sink, live| {
        sink.writer().extend(live.elements([1, 2, 3]));
        let snapshot = sink.elements();
        let reader = thread::spawn(move || assert_eq!(ids(snapshot), [1, 2, 3]));
        match sink.try_into_vec() {
            Ok(moved) => assert!(moved.iter().map(id).eq([1, 2, 3])),
            Err(shared) => assert_eq!(ids(shared), [1, 2, 3]),
        }
        reader.join().unwrap();
    });
}

#[test]
fn racing_first_uses_of_an_unread_snapshot_agree() {
    sink_model(3, |sink, live| {
        let mut writer = sink.writer();
        writer.push(live.element(1));
        let snapshot = Arc::new(sink.into_unread());
        let shared = Arc::clone(&snapshot);
        let reader = thread::spawn(move || Vec::from_iter(shared.iter().map(id)));
        writer.push(live.element(2));
        let seen = Vec::from_iter(snapshot.iter().map(id));
        assert_eq!(reader.join().unwrap(), seen);
        let moved = Arc::into_inner(snapshot).unwrap().try_into_vec().ok().unwrap();
        assert!(moved.iter().map(id).eq(seen));
    });
}

#[test]
fn a_range_drops_its_neighbours_only_after_the_last_reader() {
    sink_model(4, |sink, live| {
        sink.writer().extend(live.elements([1, 2]));
        let snapshot = sink.take();
        let range = snapshot.slice(1..);
        let reader = thread::spawn(move || assert_eq!(ids(snapshot), [1, 2]));
        if let Ok(moved) = range.try_into_vec() {
            assert!(moved.iter().map(id).eq([2]));
        }
        reader.join().unwrap();
    });
}

/// Clears while other threads load the cell.
fn reclaim_under<const READERS: usize>(sink: CollectingSink<Element>, live: &Live) {
    sink.writer().push(live.element(1));
    let read = |sink: CollectingSink<Element>| assert!([1].starts_with(&ids(sink.elements())));
    let readers = [read; READERS].map(|read| spawn(&sink, read));
    sink.clear();
    readers.into_iter().for_each(|r| r.join().unwrap());
    assert_eq!(live.count(), 0, "the last one out frees the old value");
}

#[test]
fn the_cell_frees_a_replaced_value_after_its_reader() {
    sink_model(4, reclaim_under::<1>);
}

#[test]
fn the_cell_frees_a_replaced_value_after_two_readers() {
    sink_model(2, reclaim_under::<2>);
}
