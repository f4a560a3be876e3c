//! Pairing records as they come, and forgetting them when no partner can.

mod saved;

use core::ops::ControlFlow;

use super::function::{JoinFunction, Met};
use super::side::{Buffers, Place, Side};
use crate::ops::late::is_late;
use crate::ops::waiting::WaitingRoom;
use crate::plumbing::{Gauges, Outlet, Progress, TimeLimit};
use crate::state::{Slots, Timeline};
use crate::{Either, KeySelector};

/// How many keys without records may keep their slots, beyond one for each key with some. Most come
/// back soon, and then find their buffers.
const IDLE_KEYS: usize = 2048;

/// A record that is being paired. It is buffered once it has met all its partners.
struct Pairing<L, R, M> {
    record: Either<L, R>,
    met: M,
    time: i64,
    slot: usize,
    last_partner: Option<Place>,
}

pub(super) struct IntervalJoin<L, R, K, S, F: JoinFunction<L, R>> {
    selector: S,
    function: F,
    left: Side,
    right: Side,
    keys: Slots<K, Buffers<L, R, F::Met>>,
    /// How many of them have records.
    busy_keys: usize,
    /// The record at which the last call paused. No element is taken before it is done.
    unfinished: Option<Pairing<L, R, F::Met>>,
    arrivals: u64,
    buffered: usize,
}

impl<L, R, S: KeySelector<Either<L, R>>, F: JoinFunction<L, R>> IntervalJoin<L, R, S::Key, S, F> {
    /// A right timestamp less its left partner's lies in `least..=most`.
    pub(super) fn new(selector: S, function: F, least: i128, most: i128) -> Self {
        Self {
            selector,
            function,
            left: Side::new(least, most),
            right: Side::new(-most, -least),
            keys: Slots::new(),
            busy_keys: 0,
            unfinished: None,
            arrivals: 0,
            buffered: 0,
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
        let Buffers { lefts, rights, .. } = self.keys.value(slot);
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
        self.buffer(record, met, time, slot);
        Progress::Done
    }

    /// Keeps a record for the partners that are yet to come.
    #[inline(always)]
    fn buffer(&mut self, record: Either<L, R>, met: F::Met, time: i64, slot: usize) {
        let Buffers { lefts, rights, len } = self.keys.value(slot);
        self.arrivals += 1;
        self.buffered += 1;
        self.busy_keys += usize::from(*len == 0);
        *len += 1;
        let place = Place { time, arrival: self.arrivals };
        match record {
            Either::Left(left) => {
                lefts.insert_with(place, || (left, met));
                self.left.schedule(time, slot);
            }
            Either::Right(right) => {
                rights.insert_with(place, || (right, met));
                self.right.schedule(time, slot);
            }
        }
    }

    /// Forgets the records that can get no partner after `watermark`.
    #[inline]
    fn forget(&mut self, watermark: i64) {
        while let Some((_, slot)) = self.left.expiries.pop_due(watermark) {
            self.keys.value(slot).lefts.drop_first();
            self.note_forgotten(slot);
        }
        while let Some((_, slot)) = self.right.expiries.pop_due(watermark) {
            self.keys.value(slot).rights.drop_first();
            self.note_forgotten(slot);
        }
    }

    /// Like [`forget`](Self::forget), the earliest of either side first, and emits those that are single.
    #[inline]
    fn emit_singles(
        &mut self,
        watermark: i64,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Progress {
        while let Some(time) = self.next_expiry().filter(|&time| time <= watermark) {
            let result = if let Some((_, slot)) = self.left.expiries.pop_due(time) {
                self.note_forgotten(slot);
                let lefts = &mut self.keys.value(slot).lefts;
                drop_first(lefts, |left| self.function.single(Either::Left(left)))
            } else if let Some((_, slot)) = self.right.expiries.pop_due(time) {
                self.note_forgotten(slot);
                let rights = &mut self.keys.value(slot).rights;
                drop_first(rights, |right| self.function.single(Either::Right(right)))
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
        Progress::Done
    }

    #[inline]
    fn next_expiry(&self) -> Option<i64> {
        self.left.expiries.next().into_iter().chain(self.right.expiries.next()).min()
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
}

/// Drops the first record, and gives what `single` makes of it if it has had no partner.
#[inline(always)]
fn drop_first<T, U>(
    records: &mut Timeline<Place, (T, impl Met)>,
    single: impl FnOnce(&T) -> Option<U>,
) -> Option<U> {
    let (_, (record, met)) = records.first_entry()?;
    let result = if met.is_single() { single(record) } else { None };
    records.drop_first();
    result
}

impl<L, R, S, F> WaitingRoom<Either<L, R>, F::Out> for IntervalJoin<L, R, S::Key, S, F>
where
    S: KeySelector<Either<L, R>>,
    F: JoinFunction<L, R>,
{
    const FIRES: bool = F::IS_OUTER;

    #[inline(always)]
    fn is_late(time: i64, watermark: i64) -> bool {
        match F::IS_OUTER {
            true => is_late(time, watermark),
            // After the last watermark nothing would ever clear the record.
            false => time < watermark || watermark == i64::MAX,
        }
    }

    fn prefetch(&mut self, records: &[Either<L, R>]) {
        self.keys.prefetch(records, &mut self.selector);
    }

    #[inline(always)]
    fn add(
        &mut self,
        record: Either<L, R>,
        time: i64,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Progress {
        let slot = self.keys.claim(self.selector.key(&record));
        let met = F::Met::default();
        self.pair(Pairing { record, met, time, slot, last_partner: None }, out, limit)
    }

    fn resume(&mut self, out: &mut Outlet<F::Out>, limit: &mut TimeLimit<'_>) -> Progress {
        self.unfinished.take().map_or(Progress::Done, |pairing| self.pair(pairing, out, limit))
    }

    #[inline]
    fn fire(
        &mut self,
        watermark: i64,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Progress {
        if !F::IS_OUTER {
            self.forget(watermark);
        } else if self.emit_singles(watermark, out, limit) == Progress::Paused {
            return Progress::Paused;
        }
        if self.keys.len() > 2 * self.busy_keys + IDLE_KEYS {
            self.release_idle_keys();
        }
        Progress::Done
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.buffered
    }

    #[cold]
    fn shrink(&mut self) {
        self.release_idle_keys();
        let renumbering = self.keys.compact();
        for side in [&mut self.left, &mut self.right] {
            side.expiries.shrink(&mut |_, slot| renumbering.get(slot));
        }
    }

    fn gauges(&self) -> Gauges {
        let buffered = self.buffered;
        let next_due = if F::IS_OUTER { self.next_expiry() } else { None };
        Gauges { keys: self.busy_keys, timers: buffered, next_due, buffered, ..Gauges::default() }
    }
}
