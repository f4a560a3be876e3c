//! A batch, whatever its record type.
//!
//! Only operators and routes look at records. Everything else moves whole batches through this
//! trait, and so is compiled once and not once per type.

use std::any::Any;
use std::mem;
use std::ops::RangeInclusive;

use catchment_core::plumbing::{Batch, Element, Frontier, LegalMarks, Room};

pub(crate) type BoxedBatch = Box<dyn AnyBatch>;

/// An empty batch of `T`.
pub(crate) fn new_batch<T: Send + 'static>() -> BoxedBatch {
    Box::new(Batch::<T>::new())
}

/// The methods of [`Batch`]. Where one takes a second batch, that must have the same record type.
pub(crate) trait AnyBatch: Any + Send {
    /// An empty batch of the same type.
    fn new_empty(&self) -> BoxedBatch;
    fn room(&self) -> Room;
    fn claim(&mut self, room: Room);
    fn is_empty(&self) -> bool;
    fn record_count(&self) -> usize;
    fn mark_count(&self) -> usize;
    fn records_before_mark(&self, mark: usize) -> usize;
    fn clear(&mut self);
    fn trim(&mut self);
    fn squash_trailing_marks(&mut self);
    fn swap(&mut self, other: &mut dyn AnyBatch);
    fn append(&mut self, other: &mut dyn AnyBatch);
    fn move_front(&mut self, records: usize, to: &mut dyn AnyBatch);
    /// Moves the first record or mark, if there is one.
    fn move_first(&mut self, to: &mut dyn AnyBatch);
    fn first_timestamp(&self) -> Option<i64>;
    fn lies_within(&self, span: RangeInclusive<i64>) -> bool;
    fn strip_timestamps(&mut self);
    fn stamp_rest(&mut self, time: i64);
    /// Brings `marks` up to the end of this batch.
    fn show_marks(&self, marks: &mut LegalMarks);
    /// Appends the marks that take a stream from `marks` to this watermark and idleness.
    fn catch_up(&mut self, marks: &mut LegalMarks, watermark: i64, idle: bool);
    /// Has `frontier` rewrite the marks, which came from its input of this index.
    fn merge_marks(&mut self, frontier: &mut Frontier, input: usize);
}

impl dyn AnyBatch {
    /// The batch as what it is.
    #[inline]
    pub(crate) fn typed<T: 'static>(&mut self) -> &mut Batch<T> {
        (self as &mut dyn Any).downcast_mut().expect("a batch has its stream's type")
    }
}

impl<T: Send + 'static> AnyBatch for Batch<T> {
    fn new_empty(&self) -> BoxedBatch {
        new_batch::<T>()
    }

    fn room(&self) -> Room {
        Batch::room(self)
    }

    fn claim(&mut self, room: Room) {
        Batch::claim(self, room);
    }

    fn is_empty(&self) -> bool {
        Batch::is_empty(self)
    }

    fn record_count(&self) -> usize {
        self.records().len()
    }

    fn mark_count(&self) -> usize {
        self.marks_len()
    }

    fn records_before_mark(&self, mark: usize) -> usize {
        Batch::records_before_mark(self, mark)
    }

    fn clear(&mut self) {
        Batch::clear(self);
    }

    fn trim(&mut self) {
        Batch::trim(self);
    }

    fn squash_trailing_marks(&mut self) {
        Batch::squash_trailing_marks(self);
    }

    fn swap(&mut self, other: &mut dyn AnyBatch) {
        mem::swap(self, other.typed());
    }

    fn append(&mut self, other: &mut dyn AnyBatch) {
        Batch::append(self, other.typed());
    }

    fn move_front(&mut self, records: usize, to: &mut dyn AnyBatch) {
        Batch::move_front(self, records, to.typed());
    }

    fn move_first(&mut self, to: &mut dyn AnyBatch) {
        match self.drain().next() {
            Some(Element::Record(record, time)) => to.typed().push(record, time),
            Some(Element::Mark(mark)) => to.typed::<T>().mark(mark),
            None => {}
        }
        self.forget_drain();
    }

    fn first_timestamp(&self) -> Option<i64> {
        Batch::first_timestamp(self)
    }

    fn lies_within(&self, span: RangeInclusive<i64>) -> bool {
        Batch::lies_within(self, span)
    }

    fn strip_timestamps(&mut self) {
        Batch::strip_timestamps(self);
    }

    fn stamp_rest(&mut self, time: i64) {
        Batch::stamp_rest(self, time);
    }

    fn show_marks(&self, marks: &mut LegalMarks) {
        marks.follow(self);
    }

    fn catch_up(&mut self, marks: &mut LegalMarks, watermark: i64, idle: bool) {
        marks.catch_up(watermark, idle, &mut |mark| self.mark(mark));
    }

    fn merge_marks(&mut self, frontier: &mut Frontier, input: usize) {
        frontier.merge(input, self);
    }
}
