//! Session windows. Each key has its own, and they merge.

use alloc::vec::Vec;
use core::hash::Hash;
use core::mem;

use super::function::WindowFunction;
use super::operator::{Horizon, Store, Tools};
use super::{Window, Windowed};
use crate::KeySelector;
use crate::plumbing::{Batch, Gauges, Outlet, Resolution};
use crate::state::{Slots, Timeline};
use crate::time::{Schedule, TimeError};

pub(super) struct Sessions<K, A, G> {
    /// A record's gap in milliseconds.
    gap: G,
    keys: Slots<K, KeySessions<A>>,
    /// When to look at each key next. A session that grows leaves its entry where it is, and gets
    /// a later one only when that comes up.
    schedule: Schedule,
    len: usize,
}

struct KeySessions<A> {
    /// The start and accumulator of each session, by its last timestamp. No two touch.
    live: Timeline<i64, (i64, A)>,
    /// The sessions whose last timestamp is at or before this have fired.
    fired: i64,
    /// The time of the key's valid entry in the schedule.
    scheduled: Option<i64>,
}

impl<A> Default for KeySessions<A> {
    fn default() -> Self {
        Self { live: Timeline::default(), fired: i64::MIN, scheduled: None }
    }
}

impl<A> KeySessions<A> {
    #[inline]
    fn next_due(&mut self, horizon: Horizon) -> Option<i64> {
        let first = self.live.first()?;
        if first > self.fired {
            return Some(first);
        }
        let unfired = self.fired.checked_add(1).and_then(|from| self.live.at_or_after(from));
        Some(unfired.map_or(i64::MAX, |(last, _)| last).min(horizon.expiry(first)))
    }
}

/// The last timestamp of the first session that lasts until `from`, unless it starts after `own`.
#[inline(always)]
fn touching<A>(live: &mut Timeline<i64, (i64, A)>, from: i64, own: Window) -> Option<i64> {
    live.at_or_after(from).filter(|(_, (start, _))| *start <= own.end()).map(|(last, _)| last)
}

impl<K: Hash + Eq, A, G> Sessions<K, A, G> {
    pub(super) fn new(gap: G) -> Self {
        Self { gap, keys: Slots::new(), schedule: Schedule::default(), len: 0 }
    }

    /// Brings the schedule in line with a key's sessions. Returns the key if it has none left.
    #[inline]
    fn reschedule(&mut self, slot: usize, horizon: Horizon) -> Option<K> {
        let sessions = self.keys.value(slot);
        let Some(due) = sessions.next_due(horizon) else {
            sessions.scheduled = None;
            return Some(self.keys.release(slot));
        };
        if sessions.scheduled.is_none_or(|scheduled| due < scheduled) {
            sessions.scheduled = Some(due);
            self.schedule.push(due, slot);
            let keys = &mut self.keys;
            self.schedule.prune(keys.len(), |time, slot| keys.value(slot).scheduled == Some(time));
        }
        None
    }
}

impl<T, S, F, G> Store<T, S, F> for Sessions<S::Key, F::Acc, G>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    G: FnMut(&T) -> Result<i64, TimeError>,
{
    fn prepare(&mut self, batch: &mut Batch<T>, tools: &mut Tools<S, F>) {
        self.keys.prefetch(batch.records(), &mut tools.selector);
    }

    #[inline(always)]
    fn add(
        &mut self,
        record: T,
        time: Option<i64>,
        Tools { selector, function, horizon }: &mut Tools<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Option<T>, TimeError> {
        let time = time.ok_or(TimeError::NoTimestamps)?;
        let own = Window { start: time, last: time.saturating_add((self.gap)(&record)? - 1) };
        let slot = self.keys.claim(selector.key(&record));
        let (key, KeySessions { live, fired, .. }) = self.keys.get(slot);
        if let Some((last, (start, acc))) = live.flat_last()
            && (*start..=*last).contains(&time)
            && !horizon.is_due(*last)
        {
            *last = own.last.max(*last);
            function.add(acc, record);
            return Ok(None);
        }
        *fired = horizon.watermark;

        let last = if let Some(mut last) = touching(live, time.saturating_sub(1), own) {
            // The record may bridge sessions. Each is then folded into the next.
            while last < own.last
                && let Some(next) = touching(live, last + 1, own)
                && let Some(earlier) = live.remove(last)
            {
                let session = live.shift(next, next);
                let (_, later) = mem::replace(session, earlier);
                function.merge(&mut session.1, later);
                self.len -= 1;
                last = next;
            }
            let (start, acc) = live.shift(last, last.max(own.last));
            *start = time.min(*start);
            function.add(acc, record);
            last.max(own.last)
        } else if horizon.is_expired(own.last) {
            self.reschedule(slot, *horizon);
            return Ok(Some(record));
        } else {
            live.insert(own.last, (time, function.start(record)));
            self.len += 1;
            own.last
        };

        if horizon.is_due(last)
            && let Some((_, &mut (start, ref acc))) = live.at_or_after(last)
        {
            let (key, window) = (key.clone(), Window { start, last });
            let value = function.copy(acc);
            function.emit(Windowed { key, window, value }, &mut out.at(Some(last)));
        }
        self.reschedule(slot, *horizon);
        Ok(None)
    }

    #[inline]
    fn pop_due(
        &mut self,
        Tools { function, horizon, .. }: &mut Tools<S, F>,
        results: &mut Vec<(S::Key, F::Acc)>,
    ) -> Option<Window> {
        loop {
            let (due, slot) = self.schedule.pop_due(horizon.watermark)?;
            let sessions = self.keys.value(slot);
            if sessions.scheduled.take_if(|scheduled| *scheduled == due).is_none() {
                continue;
            }
            if sessions.next_due(*horizon) != Some(due) {
                self.reschedule(slot, *horizon);
                continue;
            }
            let KeySessions { live, fired, .. } = sessions;
            let first = live.first()?;
            if first <= *fired && horizon.expiry(first) <= due {
                function.discard(live.pop_first()?.1.1);
                self.len -= 1;
                self.reschedule(slot, *horizon);
                continue;
            }
            *fired = due;
            let (start, acc) = if horizon.is_expired(due) {
                self.len -= 1;
                live.remove(due)?
            } else {
                live.at_or_after(due).map(|(_, (start, acc))| (*start, function.copy(acc)))?
            };
            let key = self.reschedule(slot, *horizon);
            results.push((key.unwrap_or_else(|| self.keys.get(slot).0.clone()), acc));
            return Some(Window { start, last: due });
        }
    }

    fn next_due(&self) -> Option<i64> {
        self.schedule.next()
    }

    fn resolution(&self, _: i64) -> Resolution {
        Resolution::all()
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.len, timers: self.len, ..Gauges::default() }
    }
}
