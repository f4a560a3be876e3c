//! Cutting a batch short.
//!
//! A batch is sized by what records have cost so far, and they can turn slow or large at any time.
//! So an operator is called for a stretch at a time, and asked between those whether to go on. The
//! loops here do the same for code that takes a whole batch at once.

use alloc::vec::{IntoIter, Vec};
use core::{fmt, mem};

/// How many records a loop handles unasked, and whom it then asks.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    /// At least one.
    pub len: usize,
    /// Whether to leave the rest of the batch for later.
    pub must_pause: &'a dyn Fn() -> bool,
}

impl Stretch<'_> {
    /// Passes `records` to `visit` from the front, and leaves those that it does not get to.
    ///
    /// # Errors
    /// The first of `visit`, after which the rest is dropped.
    #[inline(always)]
    pub fn try_for_each<T, E>(
        self,
        records: &mut Vec<T>,
        visit: &mut impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        self.consume(records, |unread, count| visit_next(unread, count, visit))
    }

    /// Likewise, appending to `to` what `function` makes of each.
    #[inline(always)]
    pub(super) fn map<T, U>(
        self,
        records: &mut Vec<T>,
        to: &mut Vec<U>,
        mut function: impl FnMut(T) -> U,
    ) {
        to.reserve(records.len());
        let Ok(()) = self.consume::<_, core::convert::Infallible>(records, |unread, count| {
            to.extend((0..count).map(|_| function(next(unread))));
            Ok(())
        });
    }

    /// Has `take` take so many records, again and again.
    #[inline(always)]
    fn consume<T, E>(
        self,
        records: &mut Vec<T>,
        mut take: impl FnMut(&mut IntoIter<T>, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut unread = mem::take(records).into_iter();
        loop {
            let count = unread.len().min(self.len);
            take(&mut unread, count)?;
            if unread.len() == 0 || (self.must_pause)() {
                break;
            }
        }
        *records = into_buffer(unread);
        Ok(())
    }
}

/// In a function of its own, what `visit` captures can stay in registers: no other call needs them.
#[inline(never)]
fn visit_next<T, E>(
    unread: &mut IntoIter<T>,
    count: usize,
    visit: &mut impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    (0..count).try_for_each(|_| visit(next(unread)))
}

/// The records that are left, moved one by one to the front of the buffer that they are in.
#[inline]
pub fn into_buffer<T>(unread: IntoIter<T>) -> Vec<T> {
    // Collecting through an adapter keeps the buffer, however much of it has been read.
    unread.filter(|_| true).collect()
}

/// The next of records that are known to be there.
#[inline(always)]
pub(super) fn next<T>(unread: &mut IntoIter<T>) -> T {
    /// It cannot unwind, so a loop that might call it has nothing to clean up and is vectorised.
    #[cold]
    #[inline(never)]
    extern "C" fn miscounted() -> ! {
        unreachable!("a stretch is no longer than its batch")
    }

    unread.next().unwrap_or_else(|| miscounted())
}

impl fmt::Debug for Stretch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stretch").field("len", &self.len).finish_non_exhaustive()
    }
}
