//! Session windows. Each key has its own, and they merge.

mod saved;

use core::hash::Hash;
use core::mem;

use super::function::WindowFunction;
use super::layout::Gaps;
use super::store::{Added, Store, StoreContext, WindowTime};
use super::{Firing, Window, Windowed};
use crate::plumbing::{Gauges, Outlet, Progress, Resolution, TimeLimit};
use crate::state::{Slots, Timeline};
use crate::time::{Schedule, TimeError, required};
use crate::{BoxError, KeySelector};

pub(super) struct Sessions<K, A, G> {
    gaps: Gaps<G>,
    /// A key has a slot for as long as it has a session.
    keys: Slots<K, KeySessions<A>>,
    /// When to look at each key next, which is no later than when it is due. A session that grows
    /// leaves its entry where it is, and gets a later one only when that comes up.
    schedule: Schedule,
    /// The sessions of all keys.
    len: usize,
}

struct KeySessions<A> {
    /// The sessions by their last timestamps. No two touch, so their starts are in order too.
    live: Timeline<i64, Session<A>>,
    /// The sessions whose last timestamp is at or before this have fired, and linger.
    fired: i64,
    /// The time of the key's valid entry in the schedule. Any others are skipped.
    scheduled: Option<i64>,
}

struct Session<A> {
    start: i64,
    acc: A,
}

impl<A> Default for KeySessions<A> {
    fn default() -> Self {
        Self { live: Timeline::default(), fired: i64::MIN, scheduled: None }
    }
}

impl<A> KeySessions<A> {
    /// The watermark at which a session next fires or expires.
    #[inline]
    fn next_due(&mut self, time: WindowTime) -> Option<i64> {
        let first = self.live.first()?;
        if first > self.fired {
            return Some(first);
        }
        let unfired = self.fired.checked_add(1).and_then(|from| self.live.at_or_after(from));
        Some(unfired.map_or(i64::MAX, |(last, _)| last).min(time.expiry(first)))
    }
}

/// The last timestamp of the first session that lasts until `from`, unless it starts after `own`.
#[inline(always)]
fn touching<A>(live: &mut Timeline<i64, Session<A>>, from: i64, own: Window) -> Option<i64> {
    let (last, session) = live.at_or_after(from)?;
    (session.start <= own.end()).then_some(last)
}

impl<K: Hash + Eq, A, G> Sessions<K, A, G> {
    pub(super) fn new(gaps: Gaps<G>) -> Self {
        Self { gaps, keys: Slots::new(), schedule: Schedule::default(), len: 0 }
    }

    /// Brings the schedule in line with a key's sessions. Returns the key if it has none left.
    #[inline]
    fn reschedule(&mut self, slot: usize, time: WindowTime) -> Option<K> {
        let sessions = self.keys.value(slot);
        let Some(due) = sessions.next_due(time) else {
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

    /// Takes the earliest session that is due, or a copy if it lingers. Drops expired ones on the
    /// way.
    #[inline(always)]
    fn take_due<T>(
        &mut self,
        function: &mut impl WindowFunction<T, K, Acc = A>,
        time: WindowTime,
    ) -> Option<Windowed<K, A>>
    where
        K: Clone,
    {
        loop {
            let (due, slot) = self.schedule.pop_due(time.watermark)?;
            let sessions = self.keys.value(slot);
            if sessions.scheduled.take_if(|scheduled| *scheduled == due).is_none() {
                continue;
            }
            if sessions.next_due(time) != Some(due) {
                // The session has grown since.
                self.reschedule(slot, time);
                continue;
            }
            let KeySessions { live, fired, .. } = sessions;
            let first = live.first()?;
            if first <= *fired && time.expiry(first) <= due {
                let (_, expired) = live.pop_first()?;
                function.discard(expired.acc);
                self.len -= 1;
                self.reschedule(slot, time);
                continue;
            }
            *fired = due;
            let Session { start, acc } = if time.is_expired(due) {
                self.len -= 1;
                live.remove(due)?
            } else {
                let (_, lingering) = live.at_or_after(due)?;
                Session { start: lingering.start, acc: function.copy(&lingering.acc) }
            };
            let released = self.reschedule(slot, time);
            let key = released.unwrap_or_else(|| self.keys.get(slot).0.clone());
            return Some(Windowed { key, window: Window::new(start, due), value: acc });
        }
    }
}

impl<T, S, F, G> Store<T, S, F> for Sessions<S::Key, F::Acc, G>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    G: FnMut(&T) -> Result<i64, TimeError>,
{
    fn prefetch(&self, records: &[T], selector: &mut S) {
        self.keys.prefetch(records, selector);
    }

    #[inline(always)]
    fn add(
        &mut self,
        record: T,
        timestamp: Option<i64>,
        StoreContext { selector, function, time }: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Added<T>, BoxError> {
        let start = required(timestamp);
        let own = Window::new(start, start.saturating_add((self.gaps.of)(&record)? - 1));
        let slot = self.keys.claim(selector.key(&record));
        let (key, KeySessions { live, fired, .. }) = self.keys.get(slot);
        // Most records lie in their key's latest session, which can grow without meeting another.
        if let Some((last, latest)) = live.flat_last()
            && (latest.start..=*last).contains(&start)
            && !time.is_due(*last)
        {
            *last = own.last.max(*last);
            function.add(&mut latest.acc, record);
            return Ok(Added::Stored);
        }
        // Whatever is due has fired by now, and this record's session fires below if it is.
        *fired = time.watermark;

        let last = if let Some(mut last) = touching(live, start.saturating_sub(1), own) {
            // The record may bridge sessions. Each is then folded into the next.
            while last < own.last
                && let Some(next) = touching(live, last + 1, own)
                && let Some(earlier) = live.remove(last)
            {
                let session = live.shift(next, next);
                let later = mem::replace(session, earlier);
                function.merge(&mut session.acc, later.acc);
                self.len -= 1;
                last = next;
            }
            let session = live.shift(last, last.max(own.last));
            session.start = session.start.min(start);
            function.add(&mut session.acc, record);
            last.max(own.last)
        } else if time.is_expired(own.last) {
            self.reschedule(slot, *time);
            return Ok(Added::Refused(record));
        } else {
            live.insert(own.last, Session { start, acc: function.start(record) });
            self.len += 1;
            own.last
        };

        let mut added = Added::Stored;
        if time.is_due(last)
            && let Some((_, session)) = live.at_or_after(last)
        {
            let window = Window::new(session.start, last).fired(Firing::Late);
            let result = Windowed { key: key.clone(), window, value: &mut session.acc };
            function.emit_again(result, &mut out.at(Some(last)))?;
            added = Added::Fired;
        }
        self.reschedule(slot, *time);
        Ok(added)
    }

    #[inline(always)]
    fn fire(
        &mut self,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        while let Some(result) = self.take_due(&mut cx.function, cx.time) {
            let timestamp = result.window.last;
            cx.function.emit(result, &mut out.at(Some(timestamp)))?;
            if cx.must_pause(out, limit) {
                return Ok(Progress::Paused);
            }
        }
        Ok(Progress::Done)
    }

    #[inline(always)]
    fn next_due(&self, _: WindowTime) -> Option<i64> {
        self.schedule.next()
    }

    fn resolution(&self, _: i64) -> Resolution {
        Resolution::all()
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.len
    }

    #[cold]
    fn shrink(&mut self) {
        let renumbering = self.keys.compact();
        self.schedule.shrink(&mut |time, slot| {
            renumbering.get(slot).filter(|&slot| self.keys.value(slot).scheduled == Some(time))
        });
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.len, timers: self.len, ..Gauges::default() }
    }
}
