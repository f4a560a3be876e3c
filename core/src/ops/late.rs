//! What windows, joins and sorting do with late records.

use crate::OutputTag;
use crate::plumbing::{Gauges, LateRecord, Outlet};

/// Whether the watermark has reached `timestamp`. The least watermark stands for none at all.
#[inline(always)]
pub(crate) fn is_late(timestamp: i64, watermark: i64) -> bool {
    timestamp <= watermark && watermark > i64::MIN
}

/// Sends late records to their side output, or else counts them.
pub(crate) struct LateRecords<T> {
    tag: Option<OutputTag<T>>,
    dropped: u64,
    first_dropped: Option<LateRecord>,
}

impl<T: 'static> LateRecords<T> {
    pub(crate) fn new(tag: Option<OutputTag<T>>) -> Self {
        Self { tag, dropped: 0, first_dropped: None }
    }

    pub(crate) fn has_side_output(&self) -> bool {
        self.tag.is_some()
    }

    pub(crate) fn add<U>(
        &mut self,
        record: T,
        timestamp: i64,
        watermark: i64,
        out: &mut Outlet<U>,
    ) {
        let is_read = self.tag.is_some_and(|tag| out.push_side(tag, record, Some(timestamp)));
        if !is_read {
            self.dropped += 1;
            self.first_dropped.get_or_insert(LateRecord { timestamp, watermark });
        }
    }

    /// Gauges that show only the dropped records.
    pub(crate) fn gauges(&self) -> Gauges {
        Gauges { late: self.dropped, first_late: self.first_dropped, ..Gauges::default() }
    }
}
