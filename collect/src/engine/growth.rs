//! The memory that all of a job's outputs have grown into.

use super::ResidentWatch;
use super::sync::Mutex;

/// How far they may grow together, unless the user has set a limit.
pub(crate) const LIMIT_BYTES: usize = 1 << 30;

#[derive(Debug, Default)]
pub(super) struct Growth(Mutex<Usage>);

#[derive(Debug, Default)]
struct Usage {
    /// The `size_of` of the records in grown outputs.
    bytes: usize,
    /// How many of those outputs have records that may own more.
    heap_outputs: usize,
    /// Set while there are any.
    resident: Option<ResidentWatch>,
    /// The least resident size at which an output has begun to grow.
    floor: Option<usize>,
}

impl Usage {
    /// The resident size from which growth that began at `before` counts. The allocator keeps what
    /// an output gives back, so modest growth would add up if each round counted from its own start.
    fn baseline(&mut self, before: usize, limit: usize) -> usize {
        let floor = *self.floor.insert(self.floor.map_or(before, |floor| floor.min(before)));
        if limit < LIMIT_BYTES { floor } else { before }
    }
}

impl Growth {
    /// Changes one output's share from `old` bytes to `new`.
    pub(super) fn charge(&self, old: usize, new: usize, owns_heap: bool) {
        let mut usage = self.0.lock();
        usage.bytes = usage.bytes - old + new;
        if owns_heap {
            usage.heap_outputs = usage.heap_outputs - usize::from(old > 0) + usize::from(new > 0);
        }
        if usage.heap_outputs == 0 {
            usage.resident = None;
        }
    }

    /// How many more bytes there is room for under `limit`.
    pub(super) fn room(&self, limit: usize) -> usize {
        let mut usage = self.0.lock();
        let mut used = usage.bytes;
        if usage.heap_outputs > 0 {
            let resident = usage.resident.get_or_insert_with(ResidentWatch::start);
            let (growth, before) = (resident.growth(), resident.least());
            used = used.max(before + growth - usage.baseline(before, limit));
        }
        limit.saturating_sub(used)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::need::MODEST_BYTES;

    #[test]
    fn rounds_of_modest_growth_do_not_add_up() {
        let mut usage = Usage::default();
        assert_eq!(
            [20, 50, 10, 80].map(|size| usage.baseline(size, MODEST_BYTES)),
            [20, 20, 10, 10]
        );
        assert_eq!(usage.baseline(80, LIMIT_BYTES), 80);
    }
}
