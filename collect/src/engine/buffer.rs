//! A vector of records, whatever their type. An output's queue sees only this, and so is compiled
//! once and not once per type.

use std::any::Any;
use std::{mem, vec};

use catchment_core::plumbing::into_buffer;

/// The methods of `Vec`. Where one takes a second buffer, that must have the same record type.
pub(crate) trait Buffer: Any + Send {
    fn new_empty(&self) -> Box<dyn Buffer>;
    fn len(&self) -> usize;
    fn capacity(&self) -> usize;
    fn reserve(&mut self, additional: usize);
    fn clear(&mut self);
    fn swap(&mut self, other: &mut dyn Buffer);
    /// Moves the first `count` records to the end of `to`.
    fn move_front(&mut self, count: usize, to: &mut dyn Buffer);
}

fn typed<T: 'static>(buffer: &mut dyn Buffer) -> &mut Vec<T> {
    (buffer as &mut dyn Any).downcast_mut().expect("a buffer has its output's type")
}

impl<T: Send + 'static> Buffer for Vec<T> {
    fn new_empty(&self) -> Box<dyn Buffer> {
        Box::new(Self::new())
    }

    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn capacity(&self) -> usize {
        Vec::capacity(self)
    }

    fn reserve(&mut self, additional: usize) {
        Vec::reserve(self, additional);
    }

    fn clear(&mut self) {
        Vec::clear(self);
    }

    fn swap(&mut self, other: &mut dyn Buffer) {
        mem::swap(self, typed(other));
    }

    fn move_front(&mut self, count: usize, to: &mut dyn Buffer) {
        typed(to).extend(self.drain(..count));
    }
}

/// Empties a buffer onto the end of `held`, by trading allocations if that is empty.
pub(crate) fn unload<T: 'static>(buffer: &mut dyn Buffer, held: &mut vec::IntoIter<T>) {
    let batch = typed(buffer);
    let mut records;
    if held.len() == 0 {
        records = mem::replace(batch, into_buffer(mem::take(held)));
    } else {
        // This moves nothing if none of them has been read, as while they pile up.
        records = Vec::from_iter(mem::take(held));
        // Into fresh pages, this is a tenth quicker than the `memcpy` of `append`.
        #[expect(clippy::extend_with_drain)]
        records.extend(batch.drain(..));
    }
    *held = records.into_iter();
}
