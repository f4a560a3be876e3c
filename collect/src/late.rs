//! The report of records that were dropped as late.

use std::fmt;

use crate::Origin;

/// The records that one operator dropped as late, though nobody had asked it to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LateRecords {
    /// The window, join or sort that dropped them.
    pub operator: Origin,
    /// How many it dropped, in all its subtasks.
    pub count: u64,
    /// The timestamp of the first.
    pub timestamp: i64,
    /// The operator's watermark when that one came.
    pub watermark: i64,
    /// The source whose records raised the watermark. If `generator` reads several, it is that.
    pub input: Origin,
    /// What made the watermark: an `assign_timestamps`, or a source that sets its own.
    pub generator: Origin,
    /// Which of the generator's subtasks, from 0.
    pub generator_subtask: usize,
}

impl LateRecords {
    /// One late record, whose watermark is put down to the operator itself.
    #[doc(hidden)]
    pub fn new(operator: Origin, timestamp: i64, watermark: i64) -> Self {
        let (input, generator) = (operator.clone(), operator.clone());
        Self { operator, count: 1, timestamp, watermark, input, generator, generator_subtask: 0 }
    }
}

impl fmt::Display for LateRecords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operator, count, timestamp, watermark, input, generator, generator_subtask } =
            self;
        let records = if *count == 1 { "record" } else { "records" };
        write!(
            f,
            "{operator} dropped {count} late {records}. The first had timestamp {timestamp}, and \
             met watermark {watermark}, raised by {input}"
        )?;
        if generator != input {
            write!(f, " through {generator}")?;
        }
        write!(
            f,
            " in subtask {generator_subtask}. Allow more out-of-orderness, or choose \
             side_output_late_data or drop_late_data. Assign timestamps before any rebalance or \
             key_by, and if the input is several sorted files, make each a partition: read file \
             `i` in subtask `i` of generate or add_source"
        )
    }
}
