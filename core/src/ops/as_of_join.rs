use core::time::Duration;

use super::late::{LateRecords, is_late};
use crate::plumbing::{
    Batch, Context, Element, Gauges, Mark, Operator, Outlet, Progress, Resolution, TimeLimit,
};
use crate::state::{Demand, Slots};
use crate::time::{Sorter, TimeError, TimeUnit, Timers, required};
use crate::{BoxError, Either, KeySelector, OutputTag};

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
) -> Result<impl Operator<Either<L, R>, U>, TimeError>
where
    L: 'static,
    R: 'static,
    A: KeySelector<L>,
    B: KeySelector<R, Key = A::Key, Borrowed = A::Borrowed>,
    F: FnMut(L, Option<&R>) -> U,
{
    Ok(AsOfJoin {
        selectors,
        function,
        within: within.map(|within| unit.count("join's reach", within)).transpose()?,
        lefts: Sorter::new(),
        rights: Sorter::new(),
        current: Slots::new(),
        ends: Timers::default(),
        watermark: i64::MIN,
        size_before_firing: None,
        late: LateRecords::new(late),
        demand: Demand::default(),
    })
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
    watermark: i64,
    /// Set while the watermark is held behind records that it has made due.
    size_before_firing: Option<usize>,
    late: LateRecords<Either<L, R>>,
    demand: Demand,
}

impl<L, R, A, B, F> AsOfJoin<L, R, A, B, F>
where
    A: KeySelector<L>,
    B: KeySelector<R, Key = A::Key, Borrowed = A::Borrowed>,
{
    /// Goes on replaying what is due, and then passes the watermark on.
    #[inline]
    fn fire<U>(&mut self, out: &mut Outlet<U>, limit: &mut TimeLimit<'_>) -> Progress
    where
        F: FnMut(L, Option<&R>) -> U,
    {
        let Some(size_before) = self.size_before_firing else { return Progress::Done };
        while let Some((time, left)) = self.lefts.pop_due(self.watermark) {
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
        self.replay_rights(self.watermark);
        self.forget_rights(self.watermark);
        self.size_before_firing = None;
        out.mark(Mark::Watermark(self.watermark));
        if self.demand.should_shrink(size_before, self.size()) {
            self.shrink();
        }
        Progress::Done
    }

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

    fn size(&self) -> usize {
        self.lefts.len() + self.rights.len() + self.current.len()
    }

    #[cold]
    fn shrink(&mut self) {
        self.lefts.shrink();
        self.rights.shrink();
        self.ends.shrink(&self.current.compact());
    }
}

impl<L, R, U, A, B, F> Operator<Either<L, R>, U> for AsOfJoin<L, R, A, B, F>
where
    L: 'static,
    R: 'static,
    A: KeySelector<L>,
    B: KeySelector<R, Key = A::Key, Borrowed = A::Borrowed>,
    F: FnMut(L, Option<&R>) -> U,
{
    fn process(
        &mut self,
        input: &mut Batch<Either<L, R>>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let limit = &mut TimeLimit::new(cx);
        let mut elements = input.drain();
        while self.fire(out, limit) == Progress::Done && !out.is_full() {
            match elements.next() {
                Some(Element::Record(record, time)) => match (record, required(time)) {
                    (record, time) if is_late(time, self.watermark) => {
                        self.late.add(record, time, self.watermark, out);
                    }
                    (Either::Left(left), time) => self.lefts.push(time, left),
                    (Either::Right(right), time) => self.rights.push(time, right),
                },
                Some(Element::Mark(Mark::Watermark(watermark))) => {
                    self.watermark = watermark;
                    self.size_before_firing = Some(self.size());
                }
                Some(Element::Mark(mark)) => out.mark(mark),
                None => return Ok(Progress::Done),
            }
        }
        Ok(Progress::Paused)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        downstream.clone().with_timers()
    }

    fn gauges(&self) -> Gauges {
        let (keys, next_due) = (self.current.len(), self.lefts.next());
        let buffered = self.lefts.len() + self.rights.len();
        Gauges { keys, buffered, next_due, ..self.late.gauges() }
    }
}
