//! The interval join.

use foldhash::HashMap;

use super::Stage;
use crate::data::Event;

/// Pairs the values of events that share a key, are on opposite sides and are close in time.
#[derive(Debug)]
pub struct IntervalJoin {
    reach: i64,
    /// Each key's left and right events, in order of time.
    kept: HashMap<u64, [Vec<Event>; 2]>,
}

impl IntervalJoin {
    /// A join of events that are at most `reach` milliseconds apart.
    pub fn new(reach: i64) -> Self {
        Self { reach, kept: HashMap::default() }
    }
}

impl Stage<Event> for IntervalJoin {
    type Out = (u64, u64);

    #[inline]
    fn record(&mut self, event: Event, out: &mut impl Extend<Self::Out>) {
        let (sides, side) = (self.kept.entry(event.key).or_default(), event.side());
        let others = &sides[1 - side];
        let from = others.partition_point(|other| other.time < event.time - self.reach);
        let near = others[from..].iter().take_while(|other| other.time <= event.time + self.reach);
        // The right side's values are the greater.
        out.extend(near.map(|other| (other.value.min(event.value), other.value.max(event.value))));
        let own = &mut sides[side];
        own.insert(own.partition_point(|kept| kept.time <= event.time), event);
    }

    fn advance(&mut self, time: i64, _: &mut impl Extend<Self::Out>) {
        self.kept.retain(|_, sides| {
            for side in &mut *sides {
                side.drain(..side.partition_point(|kept| kept.time + self.reach < time));
            }
            sides.iter().any(|side| !side.is_empty())
        });
    }
}
