//! Async lookups with the `futures` crate, on a thread for each subtask.

use std::future::poll_fn;
use std::mem;
use std::task::Poll;

use futures::executor::block_on_stream;
use futures::{StreamExt, stream};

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

/// Looks up each of the load's numbers.
pub fn lookups(load: Load, is_ordered: bool) -> Digest {
    let parts = on_threads(0..load.parallelism, |thread| {
        let lookups = stream::iter(load.numbers(thread)).map(look_up);
        let mut digest = Digest::default();
        match is_ordered {
            true => digest.extend(block_on_stream(lookups.buffered(IN_FLIGHT))),
            false => digest.extend(block_on_stream(lookups.buffer_unordered(IN_FLIGHT))),
        }
        digest
    });
    parts.into_iter().sum()
}
