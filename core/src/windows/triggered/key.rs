//! The windows of one key, and when each fires next.

use super::Trigger;
use crate::state::Timeline;
use crate::windows::Window;
use crate::windows::store::WindowTime;

/// A window as it is sorted here: by its end, and then by its start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub(super) last: i64,
    pub(super) start: i64,
}

impl Span {
    /// The least that ends at `last`.
    pub(super) const fn first_ending_at(last: i64) -> Self {
        Self { last, start: i64::MIN }
    }

    #[inline(always)]
    pub(super) fn window(self) -> Window {
        Window::new(self.start, self.last)
    }
}

impl From<Window> for Span {
    #[inline(always)]
    fn from(window: Window) -> Self {
        Self { last: window.last, start: window.start }
    }
}

/// A window that has not expired. Its fields stay in order, so that a record touches few cache lines.
#[repr(C)]
pub(super) struct Live<A> {
    pub(super) acc: A,
    pub(super) earliness: Earliness,
}

/// How near a window is to firing early.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Earliness {
    /// When it next does, if it goes by time and has had a record since.
    pub(super) due: Option<i64>,
    /// The records since it last did, if it goes by those.
    pub(super) records: u64,
    pub(super) has_fired: bool,
}

impl Earliness {
    /// Takes note of a record, and says whether the window must fire for it. It is `None` if the window
    /// goes by time and has yet to be set to fire.
    #[inline(always)]
    pub(super) fn count_record(&mut self, trigger: Trigger) -> Option<bool> {
        let Trigger::Records(count) = trigger else { return self.due.map(|_| false) };
        let is_full = self.records >= count - 1;
        self.records = if is_full { 0 } else { self.records + 1 };
        Some(is_full)
    }

    /// That of two sessions as one.
    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            records: self.records.saturating_add(other.records),
            due: self.due.into_iter().chain(other.due).min(),
            has_fired: self.has_fired || other.has_fired,
        }
    }
}

/// What happens to a window when time comes to it. At equal times, that is in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Complete,
    Expire,
    FireEarly,
}

/// Its fields stay in order, so that `latest` lies next to the key.
#[repr(C)]
pub(super) struct KeyWindows<A> {
    /// One of the live windows, and nearly always the last. Most records go to it, and find it without
    /// following a pointer.
    latest: Option<(Span, Live<A>)>,
    /// The other live windows.
    others: Timeline<Span, Live<A>>,
    /// An entry for each of them whose [`Earliness::due`] is set, unless it will be complete first.
    pub(super) early: Timeline<(i64, Span), ()>,
    /// The windows before this have fired on time, and linger.
    pub(super) unfired_from: Span,
}

impl<A> Default for KeyWindows<A> {
    fn default() -> Self {
        let (others, early) = (Timeline::default(), Timeline::default());
        Self { latest: None, others, early, unfired_from: Span::first_ending_at(i64::MIN) }
    }
}

impl<A> KeyWindows<A> {
    #[inline(always)]
    pub(super) fn get(&mut self, span: Span) -> Option<&mut Live<A>> {
        if let Some((latest, live)) = &mut self.latest
            && *latest == span
        {
            return Some(live);
        }
        // An input that lags is nearly always in the window before.
        if self.others.flat_last().is_some_and(|(last, _)| *last == span) {
            return self.others.flat_last().map(|(_, live)| live);
        }
        self.others.at_or_after(span).filter(|(found, _)| *found == span).map(|(_, live)| live)
    }

    /// The live windows, in order.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Span, &Live<A>)> {
        let latest = self.latest.as_ref().map(|(span, live)| (*span, live));
        let is_before = move |span| latest.is_some_and(|(latest, _)| span < latest);
        let before = self.others.iter().take_while(move |&(span, _)| is_before(span));
        let after = self.others.iter().skip_while(move |&(span, _)| is_before(span));
        before.chain(latest).chain(after)
    }

    /// The first live window at or after `span`.
    #[inline(always)]
    fn first_from(&mut self, span: Span) -> Option<Span> {
        let others = Some(&mut self.others).filter(|others| !others.is_empty());
        let other = others.and_then(|others| others.at_or_after(span)).map(|(found, _)| found);
        match self.latest {
            Some((latest, _)) if latest >= span => Some(other.map_or(latest, |o| o.min(latest))),
            _ => other,
        }
    }

    pub(super) fn insert(&mut self, span: Span, live: Live<A>) {
        if let Some(due) = live.earliness.due {
            self.early.insert((due, span), ());
        }
        let displaced = match self.latest {
            Some((latest, _)) if latest > span => Some((span, live)),
            _ => self.latest.replace((span, live)),
        };
        if let Some((span, live)) = displaced {
            self.others.insert(span, live);
        }
    }

    pub(super) fn remove(&mut self, span: Span) -> Option<Live<A>> {
        let latest = self.latest.take_if(|(latest, _)| *latest == span);
        let live = latest.map(|(_, live)| live).or_else(|| self.others.remove(span))?;
        if let Some(due) = live.earliness.due {
            self.early.remove((due, span));
        }
        Some(live)
    }

    /// Calls off a window's early firing, if one is set.
    pub(super) fn disarm(&mut self, span: Span) {
        if let Some(due) = self.get(span).and_then(|live| live.earliness.due.take()) {
            if self.early.first() == Some((due, span)) {
                self.early.drop_first();
            } else {
                self.early.remove((due, span));
            }
        }
    }

    /// Removes the first session that overlaps or touches `span`.
    pub(super) fn take_touching(&mut self, span: Span) -> Option<(Span, Live<A>)> {
        let found = self.first_from(Span::first_ending_at(span.start.saturating_sub(1)))?;
        let found = (found.start <= span.last.saturating_add(1)).then_some(found)?;
        Some((found, self.remove(found)?))
    }

    /// The next thing that the watermark brings about, if there is any window.
    #[inline(always)]
    pub(super) fn next_step(
        &mut self,
        time: WindowTime,
        fires_early: bool,
    ) -> Option<(i64, Step, Span)> {
        let first = self.first_from(Span::first_ending_at(i64::MIN))?;
        let complete = |span: Span| (span.last, Step::Complete, span);
        let next = if first < self.unfired_from {
            let expire = (time.expiry(first.last), Step::Expire, first);
            self.first_from(self.unfired_from).map_or(expire, |span| expire.min(complete(span)))
        } else {
            complete(first)
        };
        match self.early.first() {
            Some((due, span)) if fires_early && due < next.0 => Some((due, Step::FireEarly, span)),
            _ => Some(next),
        }
    }
}
