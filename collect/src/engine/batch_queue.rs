//! The queue inside every input, channel and output.

use std::collections::VecDeque;

/// Full buffers on their way to a consumer, and emptied ones on their way back, so that a steady
/// job allocates nothing. Its owner brings the lock, and decides when it is full.
#[derive(Debug)]
pub struct BatchQueue<B> {
    /// The full buffers, the oldest first.
    pub full: VecDeque<B>,
    spares: Vec<B>,
    max_spares: usize,
}

impl<B> BatchQueue<B> {
    /// An empty queue that keeps up to `max_spares` emptied buffers.
    pub const fn new(max_spares: usize) -> Self {
        Self { full: VecDeque::new(), spares: Vec::new(), max_spares }
    }

    /// An emptied buffer, if there is one.
    #[inline]
    pub fn spare(&mut self) -> Option<B> {
        self.spares.pop()
    }

    /// Takes back an emptied buffer.
    pub fn recycle(&mut self, emptied: B) {
        if self.spares.len() < self.max_spares {
            self.spares.push(emptied);
        }
    }

    /// Frees the spares and returns the full buffers. Drop those outside the lock, since dropping
    /// a record is user code.
    #[must_use]
    pub fn take_all(&mut self) -> VecDeque<B> {
        self.spares = Vec::new();
        std::mem::take(&mut self.full)
    }
}
