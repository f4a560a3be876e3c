//! The records that every contender generates.

use serde::{Deserialize, Serialize};

/// The length of a window, in milliseconds.
pub const WINDOW: i64 = 10_000;

/// How many records a peer's subtask reads between two advances of time.
pub const ROUND: usize = 16_384;

/// The size and shape of a job's input.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// The number of records, over all subtasks.
    pub records: u64,
    /// The number of subtasks.
    pub parallelism: usize,
    /// The number of distinct keys.
    pub keys: u64,
}

/// A keyed record with an event time. It is also a window's result, with the sum as its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Event {
    /// Uniform over the load's keys.
    pub key: u64,
    /// Milliseconds. Sixteen records share each.
    pub time: i64,
    /// Ten random bits.
    pub value: u64,
}

impl Event {
    /// The key, by reference.
    #[inline]
    pub fn key(&self) -> &u64 {
        &self.key
    }

    /// Which [side](Load::side) it comes from.
    #[inline]
    pub fn side(&self) -> usize {
        (self.value >> 10) as usize & 1
    }
}

impl Load {
    /// The indices `i` with `i % parallelism == subtask`.
    #[inline]
    pub fn indices(self, subtask: usize) -> impl Iterator<Item = u64> + Clone + Send + use<> {
        let (first, step) = (subtask as u64, self.parallelism as u64);
        (0..self.records.saturating_sub(first).div_ceil(step)).map(move |n| first + n * step)
    }

    /// A subtask's indices, [mixed](mix).
    #[inline]
    pub fn numbers(self, subtask: usize) -> impl Iterator<Item = u64> + Send + use<> {
        self.indices(subtask).map(mix)
    }

    /// A subtask's events on side 0 or 1 of a join. Each side has half of them, and marks them
    /// with an eleventh bit of their values.
    #[inline]
    pub fn side(self, side: usize, subtask: usize) -> impl Iterator<Item = Event> + Send + use<> {
        let both = Self { parallelism: 2 * self.parallelism, ..self };
        let mark = move |event: Event| Event { value: event.value | (side as u64) << 10, ..event };
        both.events(2 * subtask + side).map(mark)
    }

    /// A subtask's events, in order of time.
    #[inline]
    pub fn events(self, subtask: usize) -> impl Iterator<Item = Event> + Clone + Send + use<> {
        self.indices(subtask).map(move |index| {
            let bits = mix(index);
            let key = ((bits & 0xFFFF_FFFF) * self.keys) >> 32;
            Event { key, time: (index / 16) as i64, value: bits >> 38 }
        })
    }
}

/// Forty-eight bits that look random.
#[inline]
pub fn mix(index: u64) -> u64 {
    let x = index.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (x ^ (x >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 16
}

/// The filter of `map_collect`, which keeps three numbers in four.
#[inline]
pub fn keep(number: &u64) -> bool {
    number & 3 != 0
}

/// The step of `rolling_sum`: adds the event to its key's sum, which it emits if the value is 7.
#[inline]
pub fn roll(sum: &mut u64, event: Event) -> Option<(u64, u64)> {
    *sum += event.value;
    (event.value == 7).then_some((event.key, *sum))
}
