//! Dropping a key's state when it has not been written for a while.

use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use crate::process::TimeDomain;
use crate::state::Renumbering;
use crate::time::{Schedule, TimeError, TimeUnit};

/// Knows until when each key's state lives.
///
/// State that has outlived that is never shown, so what a function sees does not depend on when it
/// is freed. Each key is looked at for that only once in a lifetime, which keeps the schedule in order.
pub(super) struct Expiry {
    lifetime: i64,
    pub(super) domain: TimeDomain,
    /// The clock's reading for the call at hand, if it goes by that.
    pub(super) clock: i64,
    /// By slot.
    lives: Vec<Life>,
    /// One entry for each life that is watched.
    looks: Schedule,
}

#[derive(Clone, Copy, Default)]
struct Life {
    /// Its last moment, while the slot has state.
    end: Option<i64>,
    is_watched: bool,
}

impl Expiry {
    pub(super) fn new(
        lifetime: Duration,
        domain: TimeDomain,
        unit: TimeUnit,
    ) -> Result<Self, TimeError> {
        let unit = if domain == TimeDomain::EventTime { unit } else { TimeUnit::Millis };
        let lifetime = unit.positive_count("state's lifetime", lifetime)?;
        Ok(Self { lifetime, domain, ..Self::unused() })
    }

    /// For an operator whose state lasts.
    pub(super) fn unused() -> Self {
        Self {
            lifetime: i64::MAX,
            domain: TimeDomain::EventTime,
            clock: i64::MIN,
            lives: Vec::new(),
            looks: Schedule::default(),
        }
    }

    /// Whether the state in `slot` is too old to be shown at `now`.
    #[inline(always)]
    pub(super) fn has_expired(&self, slot: usize, now: i64) -> bool {
        self.lives.get(slot).and_then(|life| life.end).is_some_and(|end| end < now)
    }

    /// Takes note of a call at `now`, and of whether that left any state. A life is never shortened.
    #[inline(always)]
    pub(super) fn note_call(&mut self, slot: usize, now: i64, has_state: bool) {
        if slot >= self.lives.len() {
            self.lives.resize(slot + 1, Life::default());
        }
        let life = &mut self.lives[slot];
        let end = now.saturating_add(self.lifetime - 1);
        life.end = has_state.then(|| life.end.map_or(end, |old| old.max(end)));
        if has_state && !mem::replace(&mut life.is_watched, true) {
            self.looks.push(end, slot);
        }
    }

    /// Forgets and returns a slot whose state nothing after `passed` can see.
    #[inline(always)]
    pub(super) fn pop_expired(&mut self, passed: i64) -> Option<usize> {
        while let Some((time, slot)) = self.looks.pop_due(passed) {
            match self.lives[slot].end {
                Some(end) if end > passed => {
                    self.looks.push(end.max(time.saturating_add(self.lifetime)), slot);
                }
                end => {
                    self.lives[slot] = Life::default();
                    if end.is_some() {
                        return Some(slot);
                    }
                }
            }
        }
        None
    }

    /// When the clock is next needed.
    pub(super) fn wake_at(&self) -> Option<i64> {
        let look = self.looks.next().filter(|_| self.domain == TimeDomain::ProcessingTime);
        look?.checked_add(1)
    }

    /// Frees all spare room, and moves the lives to the new slots of their keys.
    pub(super) fn shrink(&mut self, renumbering: &Renumbering) {
        self.looks.shrink(&mut |_, slot| renumbering.get(slot));
        let lives = self.lives.iter().enumerate();
        let kept = lives.filter(|&(slot, _)| renumbering.get(slot).is_some());
        self.lives = kept.map(|(_, &life)| life).collect();
    }
}
