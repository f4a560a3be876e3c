//! What a checkpoint holds. The names of these fields are part of the format.

use catchment_core::plumbing::LegalMarks;
#[cfg(feature = "checkpoints")]
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "checkpoints", derive(Serialize, Deserialize))]
pub(crate) struct Checkpoint {
    /// It rises by one with each checkpoint of a job, through all its runs.
    pub(crate) id: u64,
    pub(crate) time_unit: String,
    /// The job's processing time.
    pub(crate) clock: i64,
    /// Whether `stop` had cut the sources short.
    pub(crate) stopped: bool,
    pub(crate) states: Vec<SavedState>,
}

/// That of one source, operator or sink.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "checkpoints", derive(Serialize, Deserialize))]
pub(crate) struct SavedState {
    pub(crate) uid: String,
    pub(crate) kind: String,
    /// By subtask.
    pub(crate) parts: Vec<Part>,
}

/// That of one subtask.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "checkpoints", derive(Serialize, Deserialize))]
pub(crate) struct Part {
    /// The marks of its output.
    pub(crate) watermark: i64,
    pub(crate) idle: bool,
    pub(crate) finished: bool,
    /// How many records a source has read, or an operator has dropped as late.
    pub(crate) records: u64,
    /// The timestamp of the first of the latter, and the watermark that it met.
    pub(crate) first_late: Option<(i64, i64)>,
    /// An operator's state that belongs to no key, a source's position or a sink's transaction.
    #[cfg_attr(feature = "checkpoints", serde(with = "serde_bytes"))]
    pub(crate) common: Vec<u8>,
    #[cfg_attr(feature = "checkpoints", serde(with = "serde_bytes"))]
    pub(crate) entries: Vec<u8>,
}

impl Part {
    /// A part with nothing but these marks.
    pub(crate) fn at(marks: LegalMarks) -> Self {
        Self { watermark: marks.watermark(), idle: marks.is_idle(), ..Self::default() }
    }

    pub(crate) fn marks(&self) -> LegalMarks {
        let mut marks = LegalMarks::new();
        marks.catch_up(self.watermark, self.idle, &mut |_| ());
        marks
    }
}
