//! Containers and channels that threads hand numbers to. None is given its final size in advance.

use std::hint::black_box;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{iter, thread};

use crossbeam_queue::SegQueue;
use orx_concurrent_bag::ConcurrentBag;

use crate::digest::Digest;
use crate::hand::on_threads;

/// The capacity of a channel of single records.
pub const CHANNEL_CAPACITY: usize = 16_384;

/// How long something took, and what it produced.
pub type Timed = (Duration, Digest);

/// Shares `0..elements` among threads, and times `work` from the first start to the last end.
/// The threads are running before the clock is.
pub fn race<R: Send>(
    elements: u64,
    threads: usize,
    work: impl Fn(Range<u64>) -> R + Sync,
) -> (Duration, Vec<R>) {
    let line = StartingLine::new(threads);
    let bound = |thread: usize| elements * thread as u64 / threads as u64;
    let laps = on_threads(0..threads, |thread| {
        let start = line.wait();
        let result = work(bound(thread)..bound(thread + 1));
        (start, Instant::now(), result)
    });
    let start = laps.iter().map(|lap| lap.0).min().expect("there is a thread");
    let end = laps.iter().map(|lap| lap.1).max().expect("there is a thread");
    (end - start, laps.into_iter().map(|lap| lap.2).collect())
}

/// A barrier that does not sleep, since waking takes longer than the shortest races.
#[derive(Debug)]
pub struct StartingLine(AtomicUsize);

impl StartingLine {
    /// A line that this many threads will come to.
    pub fn new(threads: usize) -> Self {
        Self(AtomicUsize::new(threads))
    }

    /// Waits for the others, and gives the time.
    pub fn wait(&self) -> Instant {
        // Relaxed: the counter publishes no data.
        self.0.fetch_sub(1, Ordering::Relaxed);
        while self.0.load(Ordering::Relaxed) > 0 {
            thread::yield_now();
        }
        Instant::now()
    }
}

/// Pushes to a `Vec` per thread.
pub fn private_vec(elements: u64, threads: usize) -> Timed {
    let (time, vecs) = race(elements, threads, |share| {
        let mut vec = Vec::new();
        share.for_each(|n| vec.push(n));
        vec
    });
    (time, Digest::of(vecs.iter().flatten()))
}

/// Pushes to a `Vec` behind std's mutex.
pub fn std_mutex(elements: u64, threads: usize) -> Timed {
    let vec = Mutex::new(Vec::new());
    let time = push_shared(elements, threads, |n| vec.lock().unwrap().push(n));
    (time, Digest::of(vec.into_inner().unwrap()))
}

/// Pushes to a `Vec` behind parking_lot's mutex.
pub fn parking_lot_mutex(elements: u64, threads: usize) -> Timed {
    let vec = parking_lot::Mutex::new(Vec::new());
    let time = push_shared(elements, threads, |n| vec.lock().push(n));
    (time, Digest::of(vec.into_inner()))
}

/// Pushes to crossbeam's `SegQueue`.
pub fn seg_queue(elements: u64, threads: usize) -> Timed {
    let queue = SegQueue::new();
    (push_shared(elements, threads, |n| queue.push(n)), Digest::of(queue))
}

/// Pushes to a `boxcar::Vec`.
pub fn boxcar(elements: u64, threads: usize) -> Timed {
    let vec = boxcar::Vec::new();
    (push_shared(elements, threads, |n| _ = vec.push(n)), Digest::of(vec))
}

/// Pushes to orx-concurrent-bag's `ConcurrentBag`.
pub fn orx_bag(elements: u64, threads: usize) -> Timed {
    let mut bag = ConcurrentBag::new();
    let time = push_shared(elements, threads, |n| _ = bag.push(n));
    (time, Digest::of(bag.iter_mut()))
}

/// Times threads that all call `push`.
pub fn push_shared(elements: u64, threads: usize, push: impl Fn(u64) + Sync) -> Duration {
    race(elements, threads, |share| share.for_each(&push)).0
}

/// How many snapshots are timed at once, since one can be too quick for the clock.
pub const SNAPSHOTS: u64 = 16;

/// Times [`SNAPSHOTS`] calls of `take`, after one that warms up and is checked.
pub fn snapshots<S>(take: impl Fn() -> S, digest: impl Fn(S) -> Digest) -> Timed {
    let digest = digest(take());
    let start = Instant::now();
    (0..SNAPSHOTS).for_each(|_| drop(black_box(take())));
    (start.elapsed(), digest)
}

/// Copies a `Vec` out of std's mutex.
pub fn std_mutex_snapshots(elements: u64) -> Timed {
    let vec = Mutex::new(Vec::from_iter(0..elements));
    snapshots(|| vec.lock().unwrap().clone(), Digest::of)
}

/// Copies what a `boxcar::Vec` holds.
pub fn boxcar_snapshots(elements: u64) -> Timed {
    let vec = boxcar::Vec::from_iter(0..elements);
    snapshots(|| Vec::from_iter(vec.iter().map(|(_, &n)| n)), Digest::of)
}

/// Adds up numbers with a `for` loop, which calls `next` for each.
#[inline]
pub fn sum_in_a_loop(numbers: impl Iterator<Item = u64>) -> u64 {
    let mut sum = 0;
    for number in numbers {
        sum += number;
    }
    sum
}

/// Sends numbers through std's bounded channel.
pub fn std_channel(elements: u64) -> Timed {
    let (sender, receiver) = mpsc::sync_channel(CHANNEL_CAPACITY);
    hand_over(elements, move |n| sender.send(n).unwrap(), || receiver.recv().ok())
}

/// Sends numbers through crossbeam's bounded channel.
pub fn crossbeam_channel(elements: u64) -> Timed {
    let (sender, receiver) = crossbeam_channel::bounded(CHANNEL_CAPACITY);
    hand_over(elements, move |n| sender.send(n).unwrap(), || receiver.recv().ok())
}

fn hand_over(elements: u64, send: impl Fn(u64) + Send, receive: impl Fn() -> Option<u64>) -> Timed {
    let line = &StartingLine::new(2);
    thread::scope(|scope| {
        scope.spawn(move || {
            line.wait();
            (0..elements).for_each(send);
        });
        read_all(line, iter::from_fn(receive))
    })
}

/// Meets a writer at `line`, and times reading all that it writes.
pub fn read_all(line: &StartingLine, numbers: impl Iterator<Item = u64>) -> Timed {
    let start = line.wait();
    let sum = black_box(sum_in_a_loop(numbers));
    (start.elapsed(), Digest::of([sum]))
}
