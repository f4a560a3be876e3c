//! Joins.

use foldhash::HashMap;

use super::Stage;
use crate::data::{Event, WINDOW};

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

/// Like [`IntervalJoin`], and it also emits events that have had no partner.
#[derive(Debug)]
pub struct OuterJoin {
    reach: i64,
    is_outer: [bool; 2],
    /// Each key's left and right events, in order of time, and whether each has had a partner.
    kept: HashMap<u64, [Vec<(Event, bool)>; 2]>,
}

impl OuterJoin {
    /// A join of events that are at most `reach` milliseconds apart. `is_outer` says whether left
    /// events, and right ones, are emitted without a partner.
    pub fn new(reach: i64, is_outer: [bool; 2]) -> Self {
        Self { reach, is_outer, kept: HashMap::default() }
    }
}

/// An event's value on its own side, and its partner's on the other.
#[inline]
fn sided(event: &Event, partner: Option<u64>) -> [Option<u64>; 2] {
    if event.side() == 0 { [Some(event.value), partner] } else { [partner, Some(event.value)] }
}

impl Stage<Event> for OuterJoin {
    type Out = [Option<u64>; 2];

    #[inline]
    fn record(&mut self, event: Event, out: &mut impl Extend<Self::Out>) {
        let (sides, side) = (self.kept.entry(event.key).or_default(), event.side());
        let others = &mut sides[1 - side];
        let from = others.partition_point(|other| other.0.time < event.time - self.reach);
        let near =
            others[from..].iter_mut().take_while(|other| other.0.time <= event.time + self.reach);
        let mut has_met = false;
        out.extend(near.map(|(other, other_has_met)| {
            (has_met, *other_has_met) = (true, true);
            sided(&event, Some(other.value))
        }));
        let own = &mut sides[side];
        own.insert(own.partition_point(|kept| kept.0.time <= event.time), (event, has_met));
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        self.kept.retain(|_, sides| {
            for (side, is_outer) in sides.iter_mut().zip(self.is_outer) {
                let gone =
                    side.drain(..side.partition_point(|kept| kept.0.time + self.reach < time));
                if is_outer {
                    let alone = gone.filter(|(_, has_met)| !has_met);
                    out.extend(alone.map(|(event, _)| sided(&event, None)));
                }
            }
            sides.iter().any(|side| !side.is_empty())
        });
    }
}

/// Pairs each left event's value with the time of its key's latest right event.
#[derive(Debug, Default)]
pub struct AsOfJoin {
    waiting: Vec<Event>,
    latest: HashMap<u64, Event>,
}

impl Stage<Event> for AsOfJoin {
    type Out = (u64, Option<i64>);

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Self::Out>) {
        self.waiting.push(event);
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        self.waiting.sort_by_key(|event| (event.time, event.side() == 0));
        for event in self.waiting.drain(..self.waiting.partition_point(|event| event.time < time)) {
            if event.side() == 0 {
                out.extend([(event.value, self.latest.get(&event.key).map(|right| right.time))]);
            } else {
                self.latest.insert(event.key, event);
            }
        }
    }
}

/// Keeps each window's events in one vector, and sorts it to bring each key's sides together.
#[derive(Debug)]
pub struct CoGroups<Fire> {
    windows: Vec<Vec<Event>>,
    fired: usize,
    fire: Fire,
}

/// What to do with one key's events in one window.
pub trait Group {
    /// What it emits.
    type Out;

    /// Takes the window's start, and the left and the right events.
    fn fire(&self, key: u64, start: i64, sides: [&[Event]; 2], out: &mut impl Extend<Self::Out>);
}

impl<Fire> CoGroups<Fire> {
    /// A stage over windows of [`WINDOW`] milliseconds.
    pub fn new(fire: Fire) -> Self {
        Self { windows: Vec::new(), fired: 0, fire }
    }
}

impl<Fire: Group> Stage<Event> for CoGroups<Fire> {
    type Out = Fire::Out;

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Self::Out>) {
        let window = (event.time / WINDOW) as usize;
        if window >= self.windows.len() {
            self.windows.resize(window + 1, Vec::new());
        }
        self.windows[window].push(event);
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        let due = self.windows.len().min((time.max(0) / WINDOW) as usize);
        for window in std::mem::replace(&mut self.fired, due)..due {
            let mut events = std::mem::take(&mut self.windows[window]);
            events.sort_unstable_by_key(|event| 2 * event.key + event.side() as u64);
            for group in events.chunk_by(|a, b| a.key == b.key) {
                let sides = group.split_at(group.partition_point(|event| event.side() == 0));
                self.fire.fire(group[0].key, window as i64 * WINDOW, sides.into(), out);
            }
        }
    }
}
