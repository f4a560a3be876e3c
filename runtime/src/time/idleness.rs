//! Telling a source that has gone quiet from one that the job holds back.

use std::sync::Arc;

use crossbeam_utils::atomic::AtomicCell;

/// Counts how often one source subtask was held back or let go, so it is odd during a hold.
#[derive(Clone, Default)]
pub(crate) struct HoldSignal(Arc<AtomicCell<u64>>);

impl HoldSignal {
    /// Only the source's own task calls this.
    pub(crate) fn set(&self, is_held: bool) {
        let changes = self.0.load();
        if (changes % 2 == 1) != is_held {
            self.0.store(changes + 1);
        }
    }
}

/// The signals of the sources behind one watermark generator.
pub(crate) struct HoldWatch {
    sources: Vec<HoldSignal>,
    holds_seen: u64,
}

impl HoldWatch {
    pub(crate) fn new(sources: Vec<HoldSignal>) -> Self {
        Self { sources, holds_seen: 0 }
    }

    /// Whether a source is held back, or has been anew since the last call.
    pub(crate) fn any_was_held(&mut self) -> bool {
        let mut is_held = false;
        let mut holds = 0;
        for count in self.sources.iter().map(|source| source.0.load()) {
            is_held |= count % 2 == 1;
            holds += count.div_ceil(2);
        }
        std::mem::replace(&mut self.holds_seen, holds) != holds || is_held
    }
}
