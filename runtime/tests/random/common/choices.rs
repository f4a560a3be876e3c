//! Reading any bytes as the choices that make up a job.

use std::slice;

use super::Mode;

/// The jobs to choose among.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope {
    pub(crate) mode: Mode,
    pub(crate) max_parallelism: usize,
    /// The most records that a source has.
    pub(crate) records: usize,
    pub(crate) faulty: bool,
}

/// Once the bytes run out, every choice is the first.
pub(crate) struct Choices<'a>(slice::Iter<'a, u8>);

impl<'a> Choices<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.iter())
    }

    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.0.next().map_or(0, |&byte| usize::from(byte) % count)
    }

    pub(crate) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    pub(crate) fn flip(&mut self) -> bool {
        self.below(2) == 1
    }
}
