//! Real threads. Many short rounds from a barrier suit the sanitizers, and boxed
//! elements let them see an early read or a late one.

use std::sync::Barrier;
use std::thread;

use catchment_core::{CollectingSink, Snapshot};

use crate::with_deadline;

const ROUNDS: usize = 100;
const WRITERS: usize = 4;
const PUSHES: usize = 600;

/// A writer, and how many it pushed before.
type Element = Box<(usize, usize)>;

/// Each writer adds its elements in another way.
fn write(sink: &CollectingSink<Element>, id: usize) {
    let mut elements = (0..PUSHES).map(|n| Box::new((id, n)));
    match id {
        0 => sink.writer().extend(elements),
        1 => sink.clone().extend(elements),
        2 => {
            let mut writer = sink.writer();
            let mut refiller = writer.try_refiller(16).unwrap();
            thread::scope(|scope| {
                let pusher = scope.spawn(move || {
                    for mut element in elements {
                        while let Err(refused) = writer.push_within_capacity(element) {
                            element = refused;
                            thread::yield_now();
                        }
                    }
                });
                while !pusher.is_finished() {
                    refiller.try_refill().unwrap();
                    thread::yield_now();
                }
            });
        }
        _ => {
            let (mut writer, mut batch) = (sink.writer(), Vec::new());
            while elements.len() > 0 {
                batch.extend(elements.by_ref().take(25));
                writer.append(&mut batch);
            }
        }
    }
}

/// Runs the writers beside `readers` threads of `read`, and returns the sink and what they read.
fn race<R: Send>(
    readers: usize,
    read: impl Fn(&CollectingSink<Element>) -> R + Sync,
) -> (CollectingSink<Element>, Vec<R>) {
    let (sink, start) = (CollectingSink::new(), Barrier::new(WRITERS + readers));
    let results = thread::scope(|scope| {
        let (sink, start, read) = (&sink, &start, &read);
        for id in 0..WRITERS {
            scope.spawn(move || {
                start.wait();
                write(sink, id);
            });
        }
        let reader = move || {
            start.wait();
            read(sink)
        };
        let readers: Vec<_> = (0..readers).map(|_| scope.spawn(reader)).collect();
        readers.into_iter().map(|r| r.join().unwrap()).collect()
    });
    (sink, results)
}

/// Checks that each writer's elements are together, in order and without gaps.
fn assert_gapless(snapshot: &Snapshot<Element>) {
    let mut is_over = [false; WRITERS];
    for (before, after) in snapshot.iter().zip(snapshot.iter().skip(1)) {
        if before.0 == after.0 {
            assert_eq!(before.1 + 1, after.1);
        } else {
            is_over[before.0] = true;
            assert!(!is_over[after.0]);
        }
    }
}

fn repeat(round: fn()) {
    with_deadline(move || (0..ROUNDS).for_each(|_| round()));
}

#[test]
fn snapshots_only_grow_while_writers_push() {
    repeat(|| {
        let (sink, _) = race(2, |sink| {
            for _ in 0..10 {
                let (before, snapshot) = (sink.len(), sink.elements());
                assert!((before..=sink.len()).contains(&snapshot.len()));
                assert_gapless(&snapshot);
            }
        });
        assert_eq!(sink.len(), WRITERS * PUSHES);
    });
}

#[test]
fn racing_takes_yield_every_element_once() {
    repeat(|| {
        let (sink, taken) = race(2, |sink| Vec::from_iter((0..30).map(|_| sink.take())));
        let mut all = Vec::new();
        for snapshot in taken.into_iter().flatten().chain([sink.take()]) {
            assert_gapless(&snapshot);
            all.extend(snapshot.iter().map(|element| **element));
        }
        all.sort_unstable();
        let expected = (0..WRITERS).flat_map(|id| (0..PUSHES).map(move |n| (id, n)));
        assert_eq!(all, Vec::from_iter(expected));
    });
}

#[test]
fn clears_never_free_what_a_snapshot_shows() {
    repeat(|| {
        race(3, |sink| {
            for _ in 0..20 {
                let snapshot = sink.elements();
                sink.clear();
                assert_gapless(&snapshot);
            }
        });
    });
}

#[test]
fn a_cursor_reads_every_element_once() {
    repeat(|| {
        let (_, mut read) = race(1, |sink| {
            let mut cursor = sink.cursor();
            let reads = Vec::from_iter((0..30).map(|_| cursor.read()));
            (cursor, reads)
        });
        let (mut cursor, mut reads) = read.remove(0);
        reads.push(cursor.read());
        for id in 0..WRITERS {
            let own = reads.iter().flatten().filter(|element| element.0 == id);
            assert!(own.map(|element| element.1).eq(0..PUSHES));
        }
    });
}

#[test]
fn cursors_and_moves_race_with_takes() {
    repeat(|| {
        race(3, |sink| {
            let mut cursor = sink.cursor();
            for _ in 0..20 {
                let read = cursor.read();
                drop(sink.take().try_into_vec());
                assert_gapless(&read);
                drop(read.try_into_vec());
            }
        });
    });
}

/// Each push carries how many of each thread's had finished when it began.
#[cfg(feature = "std")]
#[test]
fn pushes_come_after_all_that_finished_before_them_in_snapshots_and_across_takes() {
    use std::sync::atomic::{AtomicUsize, Ordering};

    type Push = Box<(usize, [usize; WRITERS])>;

    fn assert_ordered(snapshot: &Snapshot<Push>, seen: &mut [usize; WRITERS]) {
        for (thread, finished) in snapshot.iter().map(|push| **push) {
            assert_eq!(finished[thread], seen[thread]);
            assert!((0..WRITERS).all(|other| finished[other] <= seen[other]));
            seen[thread] += 1;
        }
    }

    repeat(|| {
        let sink = CollectingSink::<Push>::new();
        let start = Barrier::new(WRITERS + 1);
        let finished = [const { AtomicUsize::new(0) }; WRITERS];
        let push = |thread: usize| {
            start.wait();
            for _ in 0..PUSHES {
                let before = finished.each_ref().map(|count| count.load(Ordering::Acquire));
                sink.push(Box::new((thread, before)));
                finished[thread].fetch_add(1, Ordering::Release);
            }
        };
        thread::scope(|scope| {
            (0..WRITERS).for_each(|thread| drop(scope.spawn(move || push(thread))));
            start.wait();
            let mut taken = [0; WRITERS];
            while taken != [PUSHES; WRITERS] {
                assert_ordered(&sink.elements(), &mut taken.clone());
                assert_ordered(&sink.take(), &mut taken);
            }
        });
    });
}

#[test]
fn the_last_handle_drops_under_live_writers() {
    repeat(|| {
        let token = std::sync::Arc::new(());
        let (sink, start) = (CollectingSink::new(), Barrier::new(WRITERS + 1));
        thread::scope(|scope| {
            for _ in 0..WRITERS {
                let (mut writer, start, token) = (sink.writer(), &start, &token);
                scope.spawn(move || {
                    start.wait();
                    writer.extend((0..PUSHES).map(|_| Box::new(token.clone())));
                });
            }
            start.wait();
            sink.close();
        });
        assert_eq!(std::sync::Arc::strong_count(&token), 1);
    });
}

/// So many lanes that searches for a vacant one carry on where others stopped.
#[test]
fn threads_search_hundreds_of_lanes_while_takes_replace_them() {
    with_deadline(|| {
        let sink = CollectingSink::new();
        let churn = || {
            let mut taken = 0;
            for wave in 0..40 {
                let mut writers = Vec::from_iter((0..150).map(|_| sink.writer()));
                writers.iter_mut().for_each(|writer| writer.push(Box::new(1)));
                drop(writers);
                if wave % 5 == 0 {
                    taken += sink.take().iter().map(|one| **one).sum::<usize>();
                }
            }
            taken
        };
        let taken: usize = thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(churn)).into_iter().map(|t| t.join().unwrap()).sum()
        });
        assert_eq!(taken + sink.len(), 3 * 40 * 150);
    });
}
