//! The user's clock, as operators see it.

use alloc::boxed::Box;

use crate::plumbing::Context;
use crate::time::Clock;

/// A clock that moves only when it is read, and never falls.
pub(super) struct RisingClock<'a> {
    source: Box<dyn Clock + 'a>,
    /// The highest reading so far.
    now: i64,
}

impl<'a> RisingClock<'a> {
    pub(super) fn new(source: Box<dyn Clock + 'a>) -> Self {
        Self { source, now: i64::MIN }
    }

    pub(super) fn read(&mut self) {
        self.now = self.now.max(self.source.now());
    }

    pub(super) fn now(&self) -> i64 {
        self.now
    }

    /// Calls an operator, in a context whose clock shows the last reading.
    pub(super) fn with_context<R>(&self, call: impl FnOnce(&Context<'_>) -> R) -> R {
        call(&Context { clock: &|| self.now, ..Context::default() })
    }
}
