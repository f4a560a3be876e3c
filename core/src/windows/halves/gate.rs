//! Which records the early half may fold, and when it must send what it holds.

use alloc::collections::BinaryHeap;
use core::cmp::Reverse;

use super::payoff::Payoff;
use crate::plumbing::{Mark, Resolution};
use crate::windows::grid::{Grid, Pane};

/// The most panes to hold. Each has a table.
const MAX_PANES: usize = 256;

/// The early half's decisions, which do not depend on the type of its records.
///
/// A receiver's watermark is never past that of a sender which has not been idle. So a pane is safe
/// to hold until the sender's watermark reaches the end of its first window: no record in it can be
/// late, or fire a window again.
pub(super) struct Gate {
    grid: Grid,
    /// The watermarks that fire windows.
    firings: Resolution,
    /// The last watermark that reached one of those, and the next of them.
    watermark: i64,
    next_firing: i64,
    /// Once the stream has been idle, its receivers may be any distance ahead.
    has_been_idle: bool,
    /// Whether it holds one pane at most, so that a key's records keep their order across panes.
    keeps_order: bool,
    /// The first timestamps of the panes that are held.
    held: BinaryHeap<Reverse<i64>>,
    /// Whether all of them are to be sent.
    is_flushing: bool,
    pub(super) payoff: Payoff,
}

/// What to do with a record.
pub(super) enum Way {
    Fold(Pane),
    Pass,
    /// Ask again, when the held panes have been sent.
    Wait,
}

impl Gate {
    pub(super) fn new(grid: Grid, has_ties: bool, payoff: Payoff) -> Self {
        Self {
            grid,
            firings: grid.resolution(0),
            watermark: i64::MIN,
            next_firing: i64::MIN,
            has_been_idle: false,
            keeps_order: has_ties && grid.overlaps(),
            held: BinaryHeap::new(),
            is_flushing: false,
            payoff,
        }
    }

    /// Whether every record passes as it is, once the held panes have been sent.
    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.has_been_idle || self.payoff.is_resting()
    }

    /// Whether the records after `mark` may be folded before it is passed on.
    #[inline]
    pub(super) fn may_overtake(&self, mark: Mark) -> bool {
        matches!(mark, Mark::Watermark(time) if time < self.next_firing)
    }

    /// Takes note of a mark, and says whether it may have made panes [due](Self::has_due). Those must
    /// go before it.
    #[inline]
    pub(super) fn follow(&mut self, mark: Mark) -> bool {
        match mark {
            Mark::Watermark(time) if time < self.next_firing => return false,
            Mark::Watermark(time) => {
                self.watermark = time;
                self.next_firing = self.firings.next_after(time);
            }
            Mark::Idle => self.has_been_idle = true,
            Mark::Active => {}
        }
        true
    }

    /// Decides on a record that is not in the same pane as the one before.
    pub(super) fn way(&mut self, time: i64) -> Way {
        let pane = self.grid.pane(time);
        if (self.keeps_order || self.held.len() >= MAX_PANES) && self.flush() {
            Way::Wait
        } else if self.is_open() || pane.has_no_window() || self.is_due(pane) {
            self.payoff.count_taken(1);
            self.payoff.count_sent(1, 0);
            Way::Pass
        } else {
            Way::Fold(pane)
        }
    }

    /// Takes note of a pane that was not held.
    pub(super) fn hold(&mut self, pane: Pane) {
        self.held.push(Reverse(pane.from));
    }

    /// Makes all held panes due, and says whether there are any.
    pub(super) fn flush(&mut self) -> bool {
        self.is_flushing = !self.held.is_empty();
        self.is_flushing
    }

    /// Whether a pane must be sent before anything more is taken.
    pub(super) fn has_due(&self) -> bool {
        self.held.peek().is_some_and(|&Reverse(first)| {
            self.is_flushing || self.is_open() || self.is_due(self.grid.pane(first))
        })
    }

    /// Gives up a pane that is due, and returns its first timestamp.
    pub(super) fn take_due(&mut self) -> Option<i64> {
        let due = if self.has_due() { self.held.pop() } else { None };
        self.is_flushing &= !self.held.is_empty();
        due.map(|Reverse(first)| first)
    }

    fn is_due(&self, pane: Pane) -> bool {
        self.grid.window(pane.earliest).last <= self.watermark
    }
}
