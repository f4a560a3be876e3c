//! Async lookups with the `futures` crate, on a thread for each subtask.

use std::future::poll_fn;
use std::sync::mpsc;
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{mem, thread};

use futures::channel::oneshot;
use futures::executor::block_on_stream;
use futures::{FutureExt, StreamExt, stream};

use super::on_threads;
use crate::data::{Load, mix};
use crate::digest::Digest;

/// How many lookups each subtask has in flight.
pub const IN_FLIGHT: usize = 100;

/// A lookup that is woken once and takes no time, so that all its cost is that of keeping it.
pub fn look_up(number: u64) -> impl Future<Output = u64> + Send {
    let mut is_woken = false;
    poll_fn(move |cx| {
        if mem::replace(&mut is_woken, true) {
            return Poll::Ready(mix(number));
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// A thread that answers each lookup after a fixed time. It ends with its last clone.
#[derive(Clone, Debug)]
pub struct Server {
    requests: mpsc::Sender<(Instant, oneshot::Sender<()>)>,
}

impl Server {
    /// How long each answer takes.
    pub const LATENCY: Duration = Duration::from_millis(5);

    /// Starts the thread.
    pub fn start() -> Self {
        let (requests, queue) = mpsc::channel::<(Instant, oneshot::Sender<()>)>();
        thread::spawn(move || {
            for (due, answer) in queue {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                _ = answer.send(());
            }
        });
        Self { requests }
    }

    /// Asks at once, and is ready when the answer comes.
    pub fn look_up(&self, number: u64) -> impl Future<Output = u64> + Send + use<> {
        let (answer, answered) = oneshot::channel();
        self.requests.send((Instant::now() + Self::LATENCY, answer)).expect("the server runs");
        answered.map(move |_| mix(number))
    }
}

/// Looks up each of the load's numbers.
pub fn lookups<F: Future<Output = u64>>(
    load: Load,
    is_ordered: bool,
    look_up: impl Fn(u64) -> F + Sync,
) -> Digest {
    let parts = on_threads(0..load.parallelism, |thread| {
        let lookups = stream::iter(load.numbers(thread)).map(&look_up);
        let mut digest = Digest::default();
        match is_ordered {
            true => digest.extend(block_on_stream(lookups.buffered(IN_FLIGHT))),
            false => digest.extend(block_on_stream(lookups.buffer_unordered(IN_FLIGHT))),
        }
        digest
    });
    parts.into_iter().sum()
}
