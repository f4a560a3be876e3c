//! A keyed process function in a checkpoint.

use alloc::format;
use alloc::string::String;
use core::hash::Hash;

use super::Keys;
use crate::BoxError;
use crate::ops::keyed_process::KeyedProcess;
use crate::plumbing::{LegalMarks, Loader, Malformed, Saver, Stateful};

impl<A, Z, F, G, K: Hash + Eq, S, B, const EXPIRES: bool> Stateful
    for KeyedProcess<A, Z, F, G, Keys<K, S, B, EXPIRES>>
{
    type Key = K;
    type Value = S;
    type Other = B;

    fn kind(&self) -> String {
        match EXPIRES {
            true => format!("keyed process {}", self.keys.expiry.describe()),
            false => "keyed process".into(),
        }
    }

    fn save_common(&mut self, to: &mut impl Saver<K, S, B>) -> Result<(), BoxError> {
        to.number(self.keys.latest);
        to.other(&self.keys.broadcast)
    }

    fn save_entries(&mut self, to: &mut impl Saver<K, S, B>) -> Result<(), BoxError> {
        let keys = &self.keys;
        for (slot, key, state) in keys.states.iter() {
            to.key(key)?;
            to.flag(state.is_some());
            if let Some(state) = state {
                to.value(state)?;
                if EXPIRES {
                    to.number(keys.expiry.end_of_life(slot));
                }
            }
            let has_timers = keys.has_timers(slot);
            to.flag(has_timers);
            if has_timers {
                keys.save_timers(slot, to);
            }
        }
        Ok(())
    }

    fn resume_at(&mut self, marks: LegalMarks) {
        let (keys, watermark) = (&mut self.keys, marks.watermark());
        (keys.watermark, keys.passed_on, keys.resumed_at) = (watermark, watermark, Some(watermark));
        if watermark == i64::MAX {
            keys.note_ended();
        }
    }

    fn restore_common(&mut self, from: &mut impl Loader<K, S, B>) -> Result<(), BoxError> {
        self.keys.latest = from.number()?;
        self.keys.broadcast = from.other()?;
        Ok(())
    }

    fn restore_entry(&mut self, key: K, from: &mut impl Loader<K, S, B>) -> Result<(), BoxError> {
        let keys = &mut self.keys;
        let slot = keys.states.restore(key)?;
        let has_state = from.flag()?;
        if has_state {
            *keys.states.value(slot) = Some(from.value()?);
            if EXPIRES {
                keys.expiry.begin_life(slot, from.number()?);
            }
        }
        if from.flag()? {
            keys.restore_timers(slot, from)?;
        }
        let has_timers = keys.has_timers(slot);
        Ok(Malformed::unless(has_state || has_timers)?)
    }
}

impl<K: Hash + Eq, S, B, const EXPIRES: bool> Keys<K, S, B, EXPIRES> {
    /// Timers take along what they need to know of their subtask, since their next may have had no
    /// record.
    fn save_timers(&self, slot: usize, to: &mut impl Saver<K, S, B>) {
        to.flag(self.is_timed);
        to.flag(self.has_ended);
        to.number(self.latest);
        for timers in [&self.event_timers, &self.clock_timers] {
            to.count(timers.times_of(slot).count() as u64);
            timers.times_of(slot).for_each(|time| to.number(time));
        }
    }

    fn restore_timers(
        &mut self,
        slot: usize,
        from: &mut impl Loader<K, S, B>,
    ) -> Result<(), BoxError> {
        self.is_timed |= from.flag()?;
        self.has_ended &= from.flag()?;
        self.latest = self.latest.max(from.number()?);
        for timers in [&mut self.event_timers, &mut self.clock_timers] {
            for _ in 0..from.count()? {
                timers.register(from.number()?, slot);
            }
        }
        Ok(())
    }
}
