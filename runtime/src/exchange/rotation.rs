//! Sharing out a stream whose order nothing can tell, whatever its record type.

use catchment_core::plumbing::{LegalMarks, Spread};

use super::BoxedRouter;
use super::router::Router;
use crate::util::Padded;
use crate::worker::{AnyBatch, BoxedBatch};

/// The most records in a row for one receiver. Slow records that lie together are then still shared.
const LONGEST_RUN: usize = 256;

/// Gives each receiver a run of records in turn, starting with the one of index `first`. Any stream
/// may need it, so it moves batches whose type it does not know, and is compiled once.
///
/// A receiver gets the marks among its own records, and the latest before each run and at the end of
/// each batch.
pub(crate) fn rotating_router(first: usize, new_batch: fn() -> BoxedBatch) -> BoxedRouter {
    let marks = LegalMarks::new();
    Box::new(Padded::new(Rotation { next: first, new_batch, targets: Vec::new(), marks }))
}

struct Rotation {
    next: usize,
    new_batch: fn() -> BoxedBatch,
    targets: Vec<Target>,
    /// Where the stream is, after what has been routed.
    marks: LegalMarks,
}

struct Target {
    buffer: BoxedBatch,
    /// Where its share of the stream is.
    marks: LegalMarks,
}

impl Target {
    fn catch_up(&mut self, stream: LegalMarks) {
        if self.marks != stream {
            self.buffer.catch_up(&mut self.marks, stream.watermark(), stream.is_idle());
        }
    }
}

impl Router for Padded<Rotation> {
    fn open(&mut self, receivers: usize) {
        let Rotation { targets, new_batch, .. } = &mut **self;
        targets.resize_with(receivers, || Target { buffer: new_batch(), marks: LegalMarks::new() });
    }

    fn route(&mut self, input: &mut dyn AnyBatch, _: &mut Spread) {
        let Rotation { next, targets, marks, .. } = &mut **self;
        let run = (input.record_count() / targets.len()).clamp(1, LONGEST_RUN);
        while !input.is_empty() {
            *next %= targets.len();
            let target = &mut targets[*next];
            // Marks alone use up nobody's turn.
            *next += usize::from(input.record_count() > 0);
            target.catch_up(*marks);
            input.move_front(run, &mut *target.buffer);
            target.buffer.show_marks(&mut target.marks);
            *marks = target.marks;
        }
        targets.iter_mut().for_each(|target| target.catch_up(*marks));
    }

    fn buffer(&mut self, receiver: usize) -> &mut dyn AnyBatch {
        &mut *self.targets[receiver].buffer
    }

    fn record_count(&self) -> usize {
        self.targets.iter().map(|target| target.buffer.record_count()).sum()
    }

    fn find_filled(&self, start: usize, len: usize, marks: usize) -> Option<usize> {
        (start..self.targets.len()).find(|&receiver| {
            let buffer = &self.targets[receiver].buffer;
            buffer.record_count() >= len || buffer.mark_count() >= marks
        })
    }
}

#[cfg(test)]
mod tests {
    use catchment_core::plumbing::{Batch, Element, Mark, Resolution};
    use fastrand::Rng;

    use super::*;
    use crate::worker::new_batch;

    /// Each record with its timestamp and the watermark that it meets. The marks must be legal.
    fn read(batch: &mut Batch<i64>, marks: &mut LegalMarks) -> Vec<(i64, Option<i64>, i64)> {
        let mut records = Vec::new();
        for element in batch.drain() {
            let mut echo = Batch::new();
            match element {
                Element::Record(record, time) => {
                    marks.record(&mut echo, record, time);
                    records.push((record, time, marks.watermark()));
                }
                Element::Mark(Mark::Watermark(time)) => marks.raise(&mut echo, time),
                Element::Mark(mark) => marks.set_idle(&mut echo, mark == Mark::Idle),
            }
            assert_eq!(Vec::from_iter(echo.drain()), [element]);
        }
        records
    }

    #[test]
    fn records_are_shared_evenly_and_meet_their_own_watermarks() {
        for seed in 0..200 {
            let mut rng = Rng::with_seed(seed);
            let receivers = rng.usize(1..6);
            let mut router = rotating_router(rng.usize(0..9), new_batch::<i64>);
            router.open(receivers);
            let (mut written, mut sent) = (LegalMarks::new(), LegalMarks::new());
            let mut received = vec![LegalMarks::new(); receivers];
            let mut numbers = 0..;
            for _ in 0..8 {
                let (mut input, len) = (Batch::new(), [3, 30, 1500][rng.usize(0..3)]);
                for n in numbers.by_ref().take(rng.usize(0..len)) {
                    match rng.u8(0..8) {
                        0 => written.set_idle(&mut input, true),
                        1 | 2 => written.raise(&mut input, n),
                        _ => written.record(&mut input, n, Some(n)),
                    }
                }
                let mut copy = Batch::new();
                copy.extend_from(&input);
                let expected = read(&mut copy, &mut sent);

                router.route(&mut input, &mut Spread::new(Resolution::all()));
                assert_eq!(router.record_count(), expected.len());
                let mut all = Vec::new();
                for (receiver, marks) in received.iter_mut().enumerate() {
                    let share = read(router.buffer(receiver).typed(), marks);
                    assert!(share.len() >= expected.len() / receivers / 2, "seed {seed}");
                    assert!(share.is_sorted() && *marks == sent, "seed {seed}");
                    all.extend(share);
                }
                all.sort();
                assert_eq!(all, expected, "seed {seed}");
            }
        }
    }
}
