//! Ending a stream in a `CollectingSink`.

use std::time::Duration;

use catchment_collect::engine::sync::Instant;
use catchment_core::{BoxError, CollectingSink, SinkWriter};

use crate::plan::{Keeps, Parallelism, Stage};
use crate::task::{SinkContext, SinkLogic};
use crate::{DataStream, DataStreamSink};

impl<T: Send + 'static> DataStream<T> {
    /// Appends the records to a [`CollectingSink`]. Unless its parallelism is set, each subtask
    /// of the stream writes its own records, in order.
    ///
    /// ```
    /// # use catchment::{CollectingSink, Environment};
    /// let (env, sink) = (Environment::new(), CollectingSink::new());
    /// env.from_sequence(0..3).sink_to(&sink);
    /// env.execute()?;
    /// assert_eq!(sink.elements(), [0, 1, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "sinkTo")]
    pub fn sink_to(self, sink: &CollectingSink<T>) -> DataStreamSink
    where
        T: Sync,
    {
        self.env.lock().draft.sinks.push(sink.id());
        let sink = sink.clone();
        let stage = Stage::new("sink_to").parallelism(Parallelism::LikeInput);
        self.end(stage.keeps(Keeps::Staged, None), move |_| Append {
            writer: sink.writer(),
            plain_bytes: 0,
        })
    }
}

/// A huge page that takes this long is slower than as many small ones. That happens when the kernel
/// has to compact memory for it, or to get it back from a hypervisor.
const SLOW_PAGE: Duration = Duration::from_micros(750);

/// How much is then written to small pages, before a huge one is tried again.
const PLAIN_BYTES: usize = 64 << 20;

struct Append<T> {
    writer: SinkWriter<T>,
    /// What is left of `PLAIN_BYTES`.
    plain_bytes: usize,
}

impl<T: Send + Sync + 'static> SinkLogic for Append<T> {
    type Record = T;

    fn write(&mut self, records: &mut Vec<T>, _: &mut SinkContext<'_>) -> Result<(), BoxError> {
        let bytes = size_of_val(records.as_slice());
        if self.plain_bytes > 0 {
            self.plain_bytes = self.plain_bytes.saturating_sub(bytes);
            // Reserved room is never a huge page.
            self.writer.try_reserve(records.len())?;
        }
        // Small batches take too long to fill a page to be worth a reading of the clock.
        let start = (self.plain_bytes == 0 && bytes >= 1024).then(Instant::now);
        self.writer.append(records);
        if start.is_some_and(|start| start.elapsed() > SLOW_PAGE) {
            self.plain_bytes = PLAIN_BYTES;
        }
        Ok(())
    }
}
