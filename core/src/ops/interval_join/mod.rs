mod function;

use core::ops::{Bound, ControlFlow};

use self::function::{Inner, JoinFunction, Met, Outer};
use super::late::{LateRecords, is_late};
use crate::plumbing::{
    Batch, Context, Element, Gauges, Mark, Operator, Outlet, Progress, Resolution, TimeLimit,
};
use crate::state::{Demand, Slots, Timeline};
use crate::time::{Schedule, TimeError, clamp, required};
use crate::{BoxError, Either, KeySelector, OutputTag};

/// How many keys without records may keep their slots, beyond one for each key with some. Most come
/// back soon, and then find their buffers.
const IDLE_KEYS: usize = 2048;

/// Calls `function` with each pair of equal key for which the right timestamp less the left one
/// lies in `between`. The result has the later of the two timestamps.
///
/// A record from before the watermark goes to `late`. One without a timestamp makes it panic.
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
    join(selector, between, late, Inner(function))
}

/// Like [`interval_join`], and `function` also gets each record that has had no partner, when the
/// watermark reaches the last timestamp that one could have had, or else its own. That is the
/// result's timestamp. A record at the watermark itself is late too, for its partner may be gone.
///
/// # Errors
/// If `between` starts after it ends.
pub fn outer_interval_join<L, R, U, S, F>(
    selector: S,
    between: (Bound<i64>, Bound<i64>),
    late: Option<OutputTag<Either<L, R>>>,
    function: F,
) -> Result<impl Operator<Either<L, R>, U>, TimeError>
where
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(Option<&L>, Option<&R>) -> Option<U>,
{
    join(selector, between, late, Outer(function))
}

fn join<L: 'static, R: 'static, S: KeySelector<Either<L, R>>, F: JoinFunction<L, R>>(
    selector: S,
    between: (Bound<i64>, Bound<i64>),
    late: Option<OutputTag<Either<L, R>>>,
    function: F,
) -> Result<impl Operator<Either<L, R>, F::Out>, TimeError> {
    use Bound::{Excluded, Included};
    if let (Included(lower) | Excluded(lower), Included(upper) | Excluded(upper)) = between
        && lower > upper
    {
        return Err(TimeError::ReversedBounds { lower, upper });
    }
    let least = last_admitted(between.0, 1);
    let most = last_admitted(between.1, -1);
    Ok(IntervalJoin {
        selector,
        function,
        left: Side::new(least, most),
        right: Side::new(-most, -least),
        keys: Slots::new(),
        busy_keys: 0,
        unfinished: None,
        size_before_firing: None,
        arrivals: 0,
        buffered: 0,
        watermark: i64::MIN,
        late: LateRecords::new(late),
        demand: Demand::default(),
    })
}

/// The outermost difference that `bound` admits. The range lies in the direction `inwards`.
fn last_admitted(bound: Bound<i64>, inwards: i128) -> i128 {
    match bound {
        Bound::Included(at) => i128::from(at),
        Bound::Excluded(at) => i128::from(at) + inwards,
        Bound::Unbounded => -inwards * i128::from(u64::MAX),
    }
}

/// The place of a record in its buffer: by timestamp, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    time: i64,
    arrival: u64,
}

/// The records of one key, each with whether it has [met](Met) a partner.
struct Buffers<L, R, M> {
    lefts: Timeline<Place, (L, M)>,
    rights: Timeline<Place, (R, M)>,
    /// The records in both.
    len: usize,
}

impl<L, R, M> Default for Buffers<L, R, M> {
    fn default() -> Self {
        Self { lefts: Timeline::default(), rights: Timeline::default(), len: 0 }
    }
}

/// What all records of one input share.
struct Side {
    /// A partner's timestamp less the record's own lies in `least..=most`.
    least: i128,
    most: i128,
    /// An entry for each buffered record. Expiry follows the timestamp, so the entry that comes up
    /// always stands for the first record in its key's buffer.
    expiries: Schedule,
}

impl Side {
    fn new(least: i128, most: i128) -> Self {
        Self { least, most, expiries: Schedule::default() }
    }

    /// Visits the partners of a record at `time` that lie past `after`, each with the pair's
    /// timestamp. Returns the partner at which `visit` broke off.
    #[inline(always)]
    fn visit_partners<T>(
        &self,
        time: i64,
        after: Option<Place>,
        others: &Timeline<Place, T>,
        mut visit: impl FnMut(&T, i64) -> ControlFlow<()>,
    ) -> Option<Place> {
        let from = i128::from(time) + self.least;
        let to = i128::from(time) + self.most;
        if from > i64::MAX.into() || to < i64::MIN.into() {
            return None;
        }
        let first = match after {
            Some(done) => Place { arrival: done.arrival + 1, ..done },
            None => Place { time: clamp(from), arrival: 0 },
        };
        let last = Place { time: clamp(to), arrival: u64::MAX };
        others.visit(first, last, |place, other| visit(other, time.max(place.time)))
    }

    /// Schedules a record at `time` to be forgotten when no partner can come any more.
    #[inline(always)]
    fn schedule(&mut self, time: i64, slot: usize) {
        self.expiries.push(clamp(i128::from(time) + self.most.max(0)), slot);
    }
}

/// A record that is being paired. It is buffered once it has met all its partners.
struct Pairing<L, R, M> {
    record: Either<L, R>,
    met: M,
    time: i64,
    slot: usize,
    last_partner: Option<Place>,
}

struct IntervalJoin<L, R, K, S, F: JoinFunction<L, R>> {
    selector: S,
    function: F,
    left: Side,
    right: Side,
    keys: Slots<K, Buffers<L, R, F::Met>>,
    /// How many of them have records.
    busy_keys: usize,
    /// The record at which the last call paused. No element is taken before it is done.
    unfinished: Option<Pairing<L, R, F::Met>>,
    /// Set while an outer join holds the watermark behind records that it has yet to emit.
    size_before_firing: Option<usize>,
    arrivals: u64,
    buffered: usize,
    watermark: i64,
    late: LateRecords<Either<L, R>>,
    demand: Demand,
}

impl<L, R, S: KeySelector<Either<L, R>>, F: JoinFunction<L, R>> IntervalJoin<L, R, S::Key, S, F> {
    #[inline(always)]
    fn is_late(&self, time: i64) -> bool {
        match F::IS_OUTER {
            true => is_late(time, self.watermark),
            // After the last watermark nothing would ever clear the record.
            false => time < self.watermark || self.watermark == i64::MAX,
        }
    }

    #[inline(always)]
    fn pair(
        &mut self,
        pairing: Pairing<L, R, F::Met>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Progress {
        let Pairing { record, met, time, slot, last_partner } = pairing;
        let Buffers { lefts, rights, len } = self.keys.value(slot);
        let mut emit = |left: &L, right: &R, partner: &F::Met, time| {
            met.set();
            partner.set();
            if let Some(result) = self.function.pair(left, right) {
                out.batch.push(result, Some(time));
            }
            match out.is_full() || limit.is_up_after_step() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        let last_partner = match &record {
            Either::Left(left) => self
                .left
                .visit_partners(time, last_partner, rights, |r, at| emit(left, &r.0, &r.1, at)),
            Either::Right(right) => {
                self.right
                    .visit_partners(time, last_partner, lefts, |l, at| emit(&l.0, right, &l.1, at))
            }
        };
        if last_partner.is_some() {
            self.unfinished = Some(Pairing { record, met, time, slot, last_partner });
            return Progress::Paused;
        }

        self.arrivals += 1;
        self.buffered += 1;
        self.busy_keys += usize::from(*len == 0);
        *len += 1;
        let place = Place { time, arrival: self.arrivals };
        match record {
            Either::Left(left) => {
                lefts.insert(place, (left, met));
                self.left.schedule(time, slot);
            }
            Either::Right(right) => {
                rights.insert(place, (right, met));
                self.right.schedule(time, slot);
            }
        }
        Progress::Done
    }

    #[inline]
    fn advance(&mut self, watermark: i64) {
        self.watermark = watermark;
        let before = self.buffered;
        while let Some((_, slot)) = self.left.expiries.pop_due(watermark) {
            self.keys.value(slot).lefts.drop_first();
            self.note_forgotten(slot);
        }
        while let Some((_, slot)) = self.right.expiries.pop_due(watermark) {
            self.keys.value(slot).rights.drop_first();
            self.note_forgotten(slot);
        }
        self.free_room(before);
    }

    /// An outer join's [`advance`](Self::advance). It goes on forgetting records, the earliest of
    /// either side first, emits those that are single, and then passes the watermark on.
    #[inline]
    fn fire(&mut self, out: &mut Outlet<F::Out>, limit: &mut TimeLimit<'_>) -> Progress {
        let Some(before) = self.size_before_firing else { return Progress::Done };
        while let Some(time) = self.next_expiry().filter(|&time| time <= self.watermark) {
            let result = if let Some((_, slot)) = self.left.expiries.pop_due(time) {
                self.note_forgotten(slot);
                let left = take_if_single(&mut self.keys.value(slot).lefts);
                left.and_then(|left| self.function.single(Either::Left(&left)))
            } else if let Some((_, slot)) = self.right.expiries.pop_due(time) {
                self.note_forgotten(slot);
                let right = take_if_single(&mut self.keys.value(slot).rights);
                right.and_then(|right| self.function.single(Either::Right(&right)))
            } else {
                unreachable!("one side has that expiry")
            };
            if let Some(result) = result {
                out.batch.push(result, Some(time));
                if out.is_full() || limit.is_up_after_step() {
                    return Progress::Paused;
                }
            }
        }
        self.size_before_firing = None;
        out.mark(Mark::Watermark(self.watermark));
        self.free_room(before);
        Progress::Done
    }

    #[inline]
    fn next_expiry(&self) -> Option<i64> {
        self.left.expiries.next().into_iter().chain(self.right.expiries.next()).min()
    }

    #[inline]
    fn free_room(&mut self, before: usize) {
        if self.demand.should_shrink(before, self.buffered) {
            self.shrink();
        } else if self.keys.len() > 2 * self.busy_keys + IDLE_KEYS {
            self.release_idle_keys();
        }
    }

    #[inline]
    fn note_forgotten(&mut self, slot: usize) {
        self.buffered -= 1;
        let len = &mut self.keys.value(slot).len;
        *len -= 1;
        self.busy_keys -= usize::from(*len == 0);
    }

    #[inline(never)]
    fn release_idle_keys(&mut self) {
        let mut next = 0;
        while let Some(slot) = self.keys.first_claimed_from(next) {
            if self.keys.value(slot).len == 0 {
                self.keys.release(slot);
            }
            next = slot + 1;
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.release_idle_keys();
        let renumbering = self.keys.compact();
        for side in [&mut self.left, &mut self.right] {
            side.expiries.shrink(&mut |_, slot| renumbering.get(slot));
        }
    }
}

/// Removes the first record, and returns it if it has had no partner.
#[inline(always)]
fn take_if_single<T>(records: &mut Timeline<Place, (T, impl Met)>) -> Option<T> {
    let (_, (record, met)) = records.pop_first()?;
    met.is_single().then_some(record)
}

impl<L, R, S, F> Operator<Either<L, R>, F::Out> for IntervalJoin<L, R, S::Key, S, F>
where
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F: JoinFunction<L, R>,
{
    fn process(
        &mut self,
        input: &mut Batch<Either<L, R>>,
        out: &mut Outlet<F::Out>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let limit = &mut TimeLimit::new(cx);
        if let Some(pairing) = self.unfinished.take()
            && self.pair(pairing, out, limit) == Progress::Paused
        {
            return Ok(Progress::Paused);
        }
        if F::IS_OUTER && self.fire(out, limit) == Progress::Paused {
            return Ok(Progress::Paused);
        }
        if !input.is_resumed() {
            self.keys.prefetch(input.records(), &mut self.selector);
        }
        for element in input.drain() {
            match element {
                Element::Record(record, time) => {
                    let time = required(time);
                    if self.is_late(time) {
                        self.late.add(record, time, self.watermark, out);
                        if out.is_full() {
                            return Ok(Progress::Paused);
                        }
                        continue;
                    }
                    let slot = self.keys.claim(self.selector.key(&record));
                    let met = F::Met::default();
                    let pairing = Pairing { record, met, time, slot, last_partner: None };
                    if self.pair(pairing, out, limit) == Progress::Paused {
                        return Ok(Progress::Paused);
                    }
                }
                Element::Mark(Mark::Watermark(watermark)) if F::IS_OUTER => {
                    self.watermark = watermark;
                    self.size_before_firing = Some(self.buffered);
                    if self.fire(out, limit) == Progress::Paused {
                        return Ok(Progress::Paused);
                    }
                }
                Element::Mark(mark) => {
                    if let Mark::Watermark(watermark) = mark {
                        self.advance(watermark);
                    }
                    out.mark(mark);
                }
            }
        }
        Ok(Progress::Done)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        if F::IS_OUTER { downstream.clone().with_timers() } else { downstream.clone().at_records() }
    }

    fn gauges(&self) -> Gauges {
        let buffered = self.buffered;
        let next_due = if F::IS_OUTER { self.next_expiry() } else { None };
        Gauges { keys: self.busy_keys, timers: buffered, next_due, buffered, ..self.late.gauges() }
    }
}
