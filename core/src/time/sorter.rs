//! Records that wait for the watermark, in order of time and then of arrival.

use alloc::vec::Vec;
use core::cmp::Reverse;
use core::mem;

use super::Schedule;

/// A stable priority queue by time.
///
/// The schedule orders only the times. So when one comes up, all its records are listed, and put in
/// order of arrival.
pub(crate) struct Sorter<T> {
    /// Each record with its number of arrival.
    slots: Vec<Option<(u64, T)>>,
    free: Vec<usize>,
    schedule: Schedule,
    arrivals: u64,
    /// The slots of the records at `listed_time`, the first to arrive last.
    listed: Vec<usize>,
    listed_time: i64,
}

impl<T> Sorter<T> {
    pub(crate) fn new() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            schedule: Schedule::default(),
            arrivals: 0,
            listed: Vec::new(),
            listed_time: i64::MIN,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Adds a record. It must not be earlier than a time of which only some records were taken.
    #[inline]
    pub(crate) fn push(&mut self, time: i64, record: T) {
        self.arrivals += 1;
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some((self.arrivals, record));
        self.schedule.push(time, slot);
    }

    /// The earliest time.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        if self.listed.is_empty() { self.schedule.next() } else { Some(self.listed_time) }
    }

    /// Removes the first record, if it is at or before `now`.
    #[inline]
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<(i64, T)> {
        let time = self.next().filter(|&time| time <= now)?;
        if self.listed.is_empty() {
            self.list(time);
        }
        let slot = self.listed.pop()?;
        self.free.push(slot);
        self.slots[slot].take().map(|(_, record)| (time, record))
    }

    fn list(&mut self, time: i64) {
        self.listed_time = time;
        while let Some((_, slot)) = self.schedule.pop_due(time) {
            self.listed.push(slot);
        }
        let arrival = |slot: usize| self.slots[slot].as_ref().map(|&(arrival, _)| arrival);
        self.listed.sort_unstable_by_key(|&slot| Reverse(arrival(slot)));
    }

    /// Frees all spare room.
    #[cold]
    pub(crate) fn shrink(&mut self) {
        self.rebuild(|_, _| ());
    }

    /// Shows `visit` the records in order, until it fails.
    pub(crate) fn try_for_each<E>(
        &mut self,
        mut visit: impl FnMut(i64, &T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut result = Ok(());
        self.rebuild(|time, record| {
            if result.is_ok() {
                result = visit(time, record);
            }
        });
        result
    }

    /// Takes all records out in order, which is the only way to learn it, and puts them in again.
    fn rebuild(&mut self, mut visit: impl FnMut(i64, &T)) {
        let mut old = mem::replace(self, Self::new());
        while let Some((time, record)) = old.pop_due(i64::MAX) {
            visit(time, &record);
            self.push(time, record);
        }
    }
}
