mod saved;

use core::time::Duration;

use super::waiting::{Waiting, WaitingRoom};
use crate::plumbing::{Gauges, Operator, Outlet, Progress, Stateful, TimeLimit};
use crate::state::Slots;
use crate::time::{Sorter, TimeError, TimeUnit, Timers};
use crate::{Either, KeySelector, OutputTag};

/// Calls `function` with each left record, and the latest right one of its key that is no later,
/// nor earlier by more than `within`. That happens when the watermark reaches the left one.
///
/// A record that the watermark has reached already goes to `late`. One without a timestamp makes it
/// panic.
///
/// # Errors
/// If `within` is not valid.
pub fn as_of_join<L, R, U, A, B, F>(
    selectors: (A, B),
    within: Option<Duration>,
    unit: TimeUnit,
    late: Option<OutputTag<Either<L, R>>>,
    function: F,
) -> Result<impl Operator<Either<L, R>, U> + Stateful<Key = A::Key, Value = L, Other = R>, TimeError>
where
    L: 'static,
    R: 'static,
    A: KeySelector<L>,
    B: KeySelector<R, Key = A::Key, Borrowed = A::Borrowed>,
    F: FnMut(L, Option<&R>) -> U,
{
    let join = AsOfJoin {
        selectors,
        function,
        within: within.map(|within| unit.count("join's reach", within)).transpose()?,
        lefts: Sorter::new(),
        rights: Sorter::new(),
        current: Slots::new(),
        ends: Timers::default(),
    };
    Ok(Waiting::new(join, late))
}

/// Both sides wait for the watermark, and are then replayed in order of time.
struct AsOfJoin<L, R, A: KeySelector<L>, B, F> {
    selectors: (A, B),
    function: F,
    within: Option<i64>,
    lefts: Sorter<L>,
    rights: Sorter<R>,
    /// Each key's last right record to be replayed. A key without one has no slot.
    current: Slots<A::Key, Option<R>>,
    /// For each of those, the last timestamp that it serves, if there is a limit.
    ends: Timers,
}

impl<L, R, A, B, F> AsOfJoin<L, R, A, B, F>
where
    A: KeySelector<L>,
    B: KeySelector<R, Key = A::Key, Borrowed = A::Borrowed>,
{
    /// Makes the right records up to `until` current, one after another.
    #[inline]
    fn replay_rights(&mut self, until: i64) {
        while let Some((time, right)) = self.rights.pop_due(until) {
            let slot = self.current.claim(self.selectors.1.key(&right));
            *self.current.value(slot) = Some(right);
            if let Some(within) = self.within {
                self.ends.replace(Some(time.saturating_add(within)), slot);
            }
        }
    }

    /// Drops the current records that serve no timestamp after `passed`.
    #[inline]
    fn forget_rights(&mut self, passed: i64) {
        while let Some((_, slot)) = self.ends.pop_due(passed) {
            *self.current.value(slot) = None;
            self.current.release(slot);
        }
    }
}

impl<L, R, U, A, B, F> WaitingRoom<Either<L, R>, U> for AsOfJoin<L, R, A, B, F>
where
    A: KeySelector<L>,
    B: KeySelector<R, Key = A::Key, Borrowed = A::Borrowed>,
    F: FnMut(L, Option<&R>) -> U,
{
    #[inline(always)]
    fn add(
        &mut self,
        record: Either<L, R>,
        time: i64,
        _: &mut Outlet<U>,
        _: &mut TimeLimit<'_>,
    ) -> Progress {
        match record {
            Either::Left(left) => self.lefts.push(time, left),
            Either::Right(right) => self.rights.push(time, right),
        }
        Progress::Done
    }

    #[inline]
    fn fire(&mut self, watermark: i64, out: &mut Outlet<U>, limit: &mut TimeLimit<'_>) -> Progress {
        while let Some((time, left)) = self.lefts.pop_due(watermark) {
            self.replay_rights(time);
            if let Some(before) = time.checked_sub(1) {
                self.forget_rights(before);
            }
            let slot = self.current.find(&*self.selectors.0.key(&left));
            let right = slot.and_then(|slot| self.current.value(slot).as_ref());
            out.batch.push((self.function)(left, right), Some(time));
            if out.is_full() || limit.is_up_after_step() {
                return Progress::Paused;
            }
        }
        self.replay_rights(watermark);
        self.forget_rights(watermark);
        Progress::Done
    }

    fn size(&self) -> usize {
        self.lefts.len() + self.rights.len() + self.current.len()
    }

    #[cold]
    fn shrink(&mut self) {
        self.lefts.shrink();
        self.rights.shrink();
        self.ends.shrink(&self.current.compact());
    }

    fn gauges(&self) -> Gauges {
        let (keys, next_due) = (self.current.len(), self.lefts.next());
        let buffered = self.lefts.len() + self.rights.len();
        Gauges { keys, buffered, next_due, ..Gauges::default() }
    }
}
