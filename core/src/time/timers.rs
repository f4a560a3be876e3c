//! Any number of timers per key.

use alloc::vec::Vec;

use super::Schedule;
use crate::state::Timeline;

/// The timers of one time domain, at most one per slot and time.
///
/// Changes concern one slot at a time, and reach the schedule together in [`close`](Self::close):
/// deleting a timer and setting a later one then costs no heap operation.
#[derive(Default)]
pub(crate) struct Timers {
    /// Each slot's earliest timer.
    schedule: Schedule,
    /// Each slot's other timers.
    later: Vec<Timeline<i64, ()>>,
    /// The earliest timer of the slot that is being changed, if one is.
    changed: Option<Option<i64>>,
    len: usize,
}

impl Timers {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn next(&self) -> Option<i64> {
        self.schedule.next()
    }

    #[inline]
    pub(crate) fn register(&mut self, slot: usize, time: i64) {
        let earliest = self.changed.get_or_insert_with(|| self.schedule.get(slot));
        let later = match *earliest {
            Some(first) if first == time => return,
            Some(first) => Some(first.max(time)),
            None => None,
        };
        *earliest = Some(earliest.map_or(time, |first| first.min(time)));
        let is_new = later.is_none_or(|later| {
            if slot >= self.later.len() {
                self.later.resize_with(slot + 1, Timeline::default);
            }
            self.later[slot].insert(later, ())
        });
        self.len += usize::from(is_new);
    }

    #[inline]
    pub(crate) fn delete(&mut self, slot: usize, time: i64) {
        let earliest = self.changed.get_or_insert_with(|| self.schedule.get(slot));
        let later = self.later.get_mut(slot);
        if *earliest == Some(time) {
            *earliest = later.and_then(Timeline::pop_first).map(|(next, ())| next);
            self.len -= 1;
        } else if later.and_then(|later| later.remove(time)).is_some() {
            self.len -= 1;
        }
    }

    /// Deletes and returns the earliest timer, if it is at or before `now`. Its slot is then the
    /// one being changed.
    #[inline]
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<(i64, usize)> {
        let (time, slot) = self.schedule.due(now)?;
        self.delete(slot, time);
        Some((time, slot))
    }

    /// Ends the changes to `slot`.
    #[inline]
    pub(crate) fn close(&mut self, slot: usize) {
        if let Some(earliest) = self.changed.take() {
            self.schedule.set(slot, earliest);
        }
    }

    /// Whether a closed slot has a timer.
    #[inline]
    pub(crate) fn holds(&self, slot: usize) -> bool {
        self.schedule.get(slot).is_some()
    }
}
