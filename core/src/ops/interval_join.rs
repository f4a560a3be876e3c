use core::mem;
use core::ops::{Bound, RangeBounds};

use crate::plumbing::{
    Batch, Context, Element, Gauges, Mark, Operator, Outlet, Progress, Resolution,
};
use crate::state::{Slots, Timeline};
use crate::time::{Schedule, TimeError, clamp};
use crate::{BoxError, Either, KeySelector, OutputTag};

/// Calls `function` with each pair of equal key for which the right timestamp less the left one
/// lies in `between`. The result has the later of the two timestamps.
///
/// A record from before the watermark goes to `late`.
///
/// # Errors
/// If `between` starts after it ends.
pub fn interval_join<L, R, U, S, F>(
    selector: S,
    between: (Bound<i64>, Bound<i64>),
    late: Option<OutputTag<Either<L, R>>>,
    function: F,
) -> Result<impl Operator<Either<L, R>, U>, TimeError>
where
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(&L, &R) -> U,
{
    // Each bound as it was written, and the last difference that it admits.
    let bound = |bound: Bound<&i64>, inwards: i128| match bound {
        Bound::Included(&at) => (Some(at), i128::from(at)),
        Bound::Excluded(&at) => (Some(at), i128::from(at) + inwards),
        Bound::Unbounded => (None, -inwards * i128::from(u64::MAX)),
    };
    match (bound(between.start_bound(), 1), bound(between.end_bound(), -1)) {
        ((Some(lower), _), (Some(upper), _)) if lower > upper => {
            Err(TimeError::ReversedBounds { lower, upper })
        }
        ((_, lower), (_, upper)) => Ok(IntervalJoin {
            selector,
            function,
            reach: (Reach { from: lower, to: upper }, Reach { from: -upper, to: -lower }),
            late,
            keys: Slots::new(),
            expiries: Default::default(),
            arrivals: 0,
            watermark: i64::MIN,
            mid_batch: false,
            gauges: Gauges::default(),
        }),
    }
}

/// One side's records of one key, by timestamp and then by arrival.
type Buffer<T> = Timeline<(i64, u64), T>;

/// Where a record's partners lie, relative to its timestamp.
#[derive(Clone, Copy)]
struct Reach {
    from: i128,
    to: i128,
}

impl Reach {
    /// Visits the partners of a record at `time`, each with the pair's timestamp.
    #[inline]
    fn partners<T>(self, time: i64, others: &Buffer<T>, mut visit: impl FnMut(&T, i64)) {
        let (from, to) = (i128::from(time) + self.from, i128::from(time) + self.to);
        if from <= i64::MAX.into() && to >= i64::MIN.into() {
            let (from, to) = ((clamp(from), 0), (clamp(to), u64::MAX));
            others.visit(from, to, |(other_time, _), other| visit(other, time.max(other_time)));
        }
    }

    /// The watermark at which a record at `time` is forgotten.
    #[inline]
    fn expiry(self, time: i64) -> i64 {
        clamp(i128::from(time) + self.to.max(0))
    }
}

struct IntervalJoin<L, R, K, S, F> {
    selector: S,
    function: F,
    reach: (Reach, Reach),
    late: Option<OutputTag<Either<L, R>>>,
    keys: Slots<K, (Buffer<L>, Buffer<R>)>,
    /// An entry for each left record, and one for each right record.
    expiries: (Schedule, Schedule),
    arrivals: u64,
    watermark: i64,
    mid_batch: bool,
    gauges: Gauges,
}

impl<L, R, S: KeySelector<Either<L, R>>, F> IntervalJoin<L, R, S::Key, S, F> {
    #[inline]
    fn join<U>(&mut self, record: Either<L, R>, time: i64, out: &mut Outlet<U>)
    where
        F: FnMut(&L, &R) -> U,
    {
        let slot = self.keys.claim(self.selector.key(&record));
        let (_, (lefts, rights)) = self.keys.get(slot);
        let mut emit = |l: &L, r: &R, time| out.batch.push((self.function)(l, r), Some(time));
        self.arrivals += 1;
        match record {
            Either::Left(left) => {
                self.reach.0.partners(time, rights, |right, time| emit(&left, right, time));
                lefts.insert((time, self.arrivals), left);
                self.expiries.0.push(self.reach.0.expiry(time), slot);
            }
            Either::Right(right) => {
                self.reach.1.partners(time, lefts, |left, time| emit(left, &right, time));
                rights.insert((time, self.arrivals), right);
                self.expiries.1.push(self.reach.1.expiry(time), slot);
            }
        }
        self.gauges.buffered += 1;
    }

    #[inline]
    fn advance(&mut self, watermark: i64) {
        self.watermark = watermark;
        while let Some((_, slot)) = self.expiries.0.pop_due(watermark) {
            self.keys.value(slot).0.pop_first();
            self.forgot(slot);
        }
        while let Some((_, slot)) = self.expiries.1.pop_due(watermark) {
            self.keys.value(slot).1.pop_first();
            self.forgot(slot);
        }
    }

    #[inline]
    fn forgot(&mut self, slot: usize) {
        self.gauges.buffered -= 1;
        let (lefts, rights) = self.keys.value(slot);
        if lefts.is_empty() && rights.is_empty() {
            self.keys.release(slot);
        }
    }
}

impl<L, R, U, S, F> Operator<Either<L, R>, U> for IntervalJoin<L, R, S::Key, S, F>
where
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(&L, &R) -> U,
{
    fn process(
        &mut self,
        input: &mut Batch<Either<L, R>>,
        out: &mut Outlet<U>,
        _: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        if !mem::replace(&mut self.mid_batch, true) {
            self.keys.prefetch(input.records(), &mut self.selector);
        }
        for element in input.drain() {
            match element {
                Element::Record(_, None) => return Err(TimeError::NoTimestamps.into()),
                // After the last watermark nothing would ever clear the record.
                Element::Record(record, Some(time))
                    if time < self.watermark || self.watermark == i64::MAX =>
                {
                    let kept = self.late.is_some_and(|tag| out.push_side(tag, record, Some(time)));
                    self.gauges.late += u64::from(!kept);
                }
                Element::Record(record, Some(time)) => self.join(record, time, out),
                Element::Mark(mark) => {
                    if let Mark::Watermark(watermark) = mark {
                        self.advance(watermark);
                    }
                    out.mark(mark);
                }
            }
            if out.is_full() {
                return Ok(Progress::Paused);
            }
        }
        self.mid_batch = false;
        Ok(Progress::Done)
    }

    fn resolve(&mut self, _: &Resolution) -> Resolution {
        Resolution::all()
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.keys.len(), timers: self.gauges.buffered, ..self.gauges }
    }
}
