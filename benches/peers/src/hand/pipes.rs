//! Handing records to the calling thread.

use std::{iter, thread};

use crossbeam_channel::bounded;

use crate::containers::CHANNEL_CAPACITY;
use crate::digest::Digest;

const BATCH: usize = 4096;

/// Digests what threads send in batches, each from one of `sources`.
pub fn in_batches(sources: impl Iterator<Item: Iterator<Item = u64> + Send>) -> Digest {
    let (sender, receiver) = bounded(16);
    thread::scope(|scope| {
        for (mut source, sender) in sources.zip(iter::repeat(sender)) {
            scope.spawn(move || {
                let batches = iter::repeat_with(|| Vec::from_iter(source.by_ref().take(BATCH)));
                batches.take_while(|batch| !batch.is_empty()).for_each(|b| sender.send(b).unwrap());
            });
        }
        Digest::of(receiver.into_iter().flatten())
    })
}

/// Digests what a thread sends one record at a time, as it must if its source may block.
pub fn one_by_one(source: impl Iterator<Item = u64> + Send) -> Digest {
    let (sender, receiver) = bounded(CHANNEL_CAPACITY);
    thread::scope(|scope| {
        scope.spawn(move || source.for_each(|record| sender.send(record).unwrap()));
        Digest::of(receiver)
    })
}
