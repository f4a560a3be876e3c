//! Firing all timers at the end of the input.

use alloc::vec;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::process::{TimeDomain, Timer};
use crate::time::{TimeError, Timers};

/// How long a chain of timers may go on past the end.
const MAX_ROUNDS: u32 = 1000;

/// The order in which timers fire at the end.
///
/// Event-time timers always come first, those that are set meanwhile included. When they first run
/// out, the processing-time timers that are pending are listed, and only those fire.
pub(super) struct Ending {
    /// The latest time that the input reached.
    end: i64,
    /// For each event-time timer that another has set, how many rounds past the end it is.
    rounds: HashMap<(i64, usize), u32, RandomState>,
    previous: Option<Fired>,
    listed: Option<vec::IntoIter<(i64, usize)>>,
}

#[derive(Clone, Copy)]
struct Fired {
    time: i64,
    slot: usize,
    round: u32,
}

impl Ending {
    pub(super) fn new(end: i64) -> Self {
        Self { end, rounds: HashMap::default(), previous: None, listed: None }
    }

    /// Deletes and returns the next timer to fire, with the slot of its key. The caller fires it
    /// before it asks again.
    pub(super) fn pop(
        &mut self,
        event_timers: &mut Timers,
        clock_timers: &mut Timers,
    ) -> Result<Option<(Timer, usize)>, TimeError> {
        if let Some(parent) = self.previous {
            for time in event_timers.take_journal() {
                // A chain that catches up with the input is sure to reach the end, so that is free.
                let catches_up = parent.time < time && time <= self.end;
                self.rounds.insert((time, parent.slot), parent.round + u32::from(!catches_up));
            }
        } else {
            event_timers.keep_journal(true);
        }

        if let Some((time, slot)) = event_timers.pop_due(i64::MAX) {
            let round =
                if self.rounds.is_empty() { None } else { self.rounds.remove(&(time, slot)) };
            let round = round.unwrap_or(0);
            if round > MAX_ROUNDS {
                return Err(TimeError::EndlessTimers { rounds: MAX_ROUNDS });
            }
            self.previous = Some(Fired { time, slot, round });
            return Ok(Some((Timer { time, domain: TimeDomain::EventTime }, slot)));
        }

        let listed = self.listed.get_or_insert_with(|| clock_timers.list().into_iter());
        // One that an earlier timer has deleted is skipped.
        if let Some((time, slot)) = listed.find(|&(time, slot)| clock_timers.delete(time, slot)) {
            self.previous = Some(Fired { time: i64::MIN, slot, round: 0 });
            return Ok(Some((Timer { time, domain: TimeDomain::ProcessingTime }, slot)));
        }
        event_timers.keep_journal(false);
        clock_timers.forget_deleted();
        Ok(None)
    }
}
