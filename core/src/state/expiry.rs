//! Dropping a key's state when it has not been written for a while.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::{Renumbering, Timeline, narrow};
use crate::process::TimeDomain;
use crate::time::{TimeError, TimeUnit};

/// Ends a list of slots.
const NONE: u32 = u32::MAX;

/// `lifetime` in the unit of its `domain`, given that of event time.
pub(crate) fn count_lifetime(
    lifetime: Duration,
    domain: TimeDomain,
    unit: TimeUnit,
) -> Result<i64, TimeError> {
    let unit = if domain == TimeDomain::EventTime { unit } else { TimeUnit::Millis };
    unit.positive_count("state's lifetime", lifetime)
}

/// The words for such a lifetime in a [kind](crate::plumbing::Stateful::kind).
pub(crate) fn describe_lifetime(lifetime: i64, domain: TimeDomain) -> String {
    let time = if domain == TimeDomain::EventTime { "event" } else { "processing" };
    format!("with a lifetime of {lifetime} in {time} time")
}

/// Knows until when each key's state lives, for keys in [`Slots`](super::Slots).
///
/// State that has outlived that is never shown, so what a function sees does not depend on when it
/// is freed. Keys are looked at for that only once in a lifetime, and all at the same times.
pub(crate) struct Expiry {
    lifetime: i64,
    pub(crate) domain: TimeDomain,
    /// The clock's reading for the call at hand, if it goes by that.
    pub(crate) clock: i64,
    /// By slot.
    lives: Vec<Life>,
    /// The first slot of the list that is looked at when each time has passed. Each life that is
    /// watched is in one list.
    looks: Timeline<i64, u32>,
    /// What is left of the list that is being looked at.
    looking_at: u32,
}

#[derive(Clone, Copy)]
struct Life {
    /// Its last moment, or `i64::MIN` while the slot has no state.
    end: i64,
    has_state: bool,
    is_watched: bool,
    /// The next slot in its list.
    next: u32,
}

impl Life {
    const UNUSED: Self = Self { end: i64::MIN, has_state: false, is_watched: false, next: NONE };
}

impl Expiry {
    pub(crate) fn new(
        lifetime: Duration,
        domain: TimeDomain,
        unit: TimeUnit,
    ) -> Result<Self, TimeError> {
        let lifetime = count_lifetime(lifetime, domain, unit)?;
        Ok(Self { lifetime, domain, ..Self::unused() })
    }

    /// For an operator whose state lasts.
    pub(crate) fn unused() -> Self {
        Self {
            lifetime: i64::MAX,
            domain: TimeDomain::EventTime,
            clock: i64::MIN,
            lives: Vec::new(),
            looks: Timeline::default(),
            looking_at: NONE,
        }
    }

    pub(crate) fn describe(&self) -> String {
        describe_lifetime(self.lifetime, self.domain)
    }

    /// The last moment of the state in `slot`, which must have some.
    pub(crate) fn end_of_life(&self, slot: usize) -> i64 {
        self.lives[slot].end
    }

    /// Whether the state in `slot` is too old to be shown at `now`.
    #[inline(always)]
    pub(crate) fn has_expired(&self, slot: usize, now: i64) -> bool {
        self.lives.get(slot).is_some_and(|life| life.end < now)
    }

    /// Takes note of a call at `now`, and of whether that left any state. A life is never shortened.
    #[inline(always)]
    pub(crate) fn note_call(&mut self, slot: usize, now: i64, has_state: bool) {
        let end = now.saturating_add(self.lifetime - 1);
        match self.lives.get_mut(slot) {
            Some(life) if has_state && life.has_state => life.end = life.end.max(end),
            Some(life) if !has_state => (life.end, life.has_state) = (i64::MIN, false),
            None if !has_state => {}
            _ => self.begin_life(slot, end),
        }
    }

    /// Takes note of new state, whose last moment is `end`.
    #[inline(never)]
    pub(crate) fn begin_life(&mut self, slot: usize, end: i64) {
        if slot >= self.lives.len() {
            self.lives.resize(slot + 1, Life::UNUSED);
        }
        let life = &mut self.lives[slot];
        (life.end, life.has_state) = (end, true);
        if !mem::replace(&mut life.is_watched, true) {
            self.watch(slot);
        }
    }

    /// Puts a slot in the list of the first look at or after the end of its life.
    #[inline]
    fn watch(&mut self, slot: usize) {
        let Life { end, next, .. } = &mut self.lives[slot];
        let latest = end.saturating_add(self.lifetime - 1);
        *next = match self.looks.at_or_after(*end) {
            Some((time, first)) if time <= latest => mem::replace(first, narrow(slot)),
            _ => {
                let time = end.saturating_add(self.lifetime - 1 - end.rem_euclid(self.lifetime));
                self.looks.insert(time, narrow(slot));
                NONE
            }
        };
    }

    /// Forgets and returns a slot whose state nothing after `passed` can see. The caller asks until
    /// there is none.
    #[inline(always)]
    pub(crate) fn pop_expired(&mut self, passed: i64) -> Option<usize> {
        loop {
            if self.looking_at == NONE {
                self.looks.first().filter(|&time| time <= passed)?;
                self.looking_at = self.looks.pop_first()?.1;
            }
            let slot = self.looking_at as usize;
            let life = self.lives[slot];
            self.looking_at = life.next;
            if life.end > passed {
                self.watch(slot);
                continue;
            }
            self.lives[slot] = Life::UNUSED;
            if life.has_state {
                return Some(slot);
            }
        }
    }

    /// When the clock is next needed.
    pub(crate) fn wake_at(&self) -> Option<i64> {
        let look = self.looks.first().filter(|_| self.domain == TimeDomain::ProcessingTime);
        look?.checked_add(1)
    }

    /// Frees all spare room, and moves the lives to the new slots of their keys.
    pub(crate) fn shrink(&mut self, renumbering: &Renumbering) {
        self.looks = Timeline::default();
        for (old, life) in mem::take(&mut self.lives).into_iter().enumerate() {
            if let Some(slot) = renumbering.get(old).filter(|_| life.has_state) {
                self.begin_life(slot, life.end);
            }
        }
    }
}
