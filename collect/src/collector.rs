//! An output that exists before its stream does.

use std::fmt;

use crate::engine::sync::Mutex;
use crate::engine::{self, JobRef, Writers};
use crate::{Buffering, CollectError, CollectIter};

/// Receives one stream, for workflows that take their sinks as parameters.
///
/// Pass it to `collect_async_into`, start the job, and read [`output`](Self::output). Dropping it
/// closes the output.
pub struct Collector<T> {
    output: Mutex<Option<CollectIter<T>>>,
    buffering: Option<Buffering>,
}

impl<T> Collector<T> {
    /// A collector that buffers as its stream's environment says.
    pub fn new() -> Self {
        Self { output: Mutex::new(None), buffering: None }
    }

    /// A collector with its own buffering.
    pub fn with_buffering(buffering: Buffering) -> Self {
        Self { output: Mutex::new(None), buffering: Some(buffering) }
    }

    /// The stream's iterator, always the same one: a second call goes on where the first stopped.
    ///
    /// # Errors
    /// If the collector was never attached.
    #[doc(alias = "getOutput")]
    pub fn output(&mut self) -> Result<&mut CollectIter<T>, CollectError> {
        self.output.get_mut().as_mut().ok_or(CollectError::NotAttached)
    }

    /// The stream's iterator, to own.
    ///
    /// # Errors
    /// If the collector was never attached.
    pub fn into_output(mut self) -> Result<CollectIter<T>, CollectError> {
        self.output.get_mut().take().ok_or(CollectError::NotAttached)
    }
}

/// Opens an output of `job` into `collector`, unless that has one. `buffering` is the default.
pub fn attach<T: Send + 'static>(
    collector: &Collector<T>,
    job: JobRef,
    buffering: Buffering,
    is_real_time: bool,
) -> Option<Writers<T>> {
    let mut slot = collector.output.lock();
    slot.is_none().then(|| {
        let (writers, output) =
            engine::output(job, collector.buffering.unwrap_or(buffering), is_real_time);
        *slot = Some(output);
        writers
    })
}

impl<T> Default for Collector<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Collector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collector").field("output", &*self.output.lock()).finish()
    }
}
