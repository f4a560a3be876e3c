//! Giving other tasks a chance.

use std::task::{Context, Poll};

/// Makes a future that is always ready return `Pending` now and then. Otherwise a loop around it
/// would starve the other tasks of its thread, and a timeout around that loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct YieldBudget {
    spent: u8,
}

impl YieldBudget {
    const READY_IN_A_ROW: u8 = 128;

    /// Counts one poll. After `Pending` the task has been woken, and the next poll is ready.
    #[inline]
    pub fn poll(&mut self, cx: &Context<'_>) -> Poll<()> {
        if self.spent < Self::READY_IN_A_ROW {
            self.spent += 1;
            return Poll::Ready(());
        }
        self.spent = 0;
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
