//! Letting a source that can be read only once survive a restart, by keeping copies of its records.

use std::mem;
use std::sync::Arc;

use catchment_collect::engine::Cost;
use catchment_collect::engine::sync::{Instant, Mutex};
use catchment_core::BoxError;

use super::source::AnySource;
use super::{BoxedSource, Kept, Read, Seat, SourceContext};
use crate::checkpoint::{CutShort, Part};
use crate::worker::AnyBatch;

/// Appends a copy of the second batch to the first.
pub(crate) type CopyRecords = fn(&mut dyn AnyBatch, &mut dyn AnyBatch);

/// One subtask of such a source, which all the job's attempts read through.
#[derive(Clone)]
pub(crate) struct Journal(Arc<Mutex<Contents>>);

struct Contents {
    source: BoxedSource,
    copy: CopyRecords,
    /// What this attempt has read and no published checkpoint includes.
    uncommitted: Kept,
    /// What an earlier attempt has read and this one has not.
    to_replay: Kept,
    has_begun: bool,
    has_finished: bool,
    /// Whether a read has failed. Reading on would pass over whatever that lost.
    is_broken: bool,
}

impl Journal {
    pub(crate) fn new(source: BoxedSource, copy: CopyRecords) -> Self {
        let (uncommitted, to_replay) = Default::default();
        let (has_begun, has_finished, is_broken) = Default::default();
        let contents =
            Contents { source, copy, uncommitted, to_replay, has_begun, has_finished, is_broken };
        Self(Arc::new(Mutex::new(contents)))
    }

    /// The source for an attempt that begins from the checkpoint of this id, in which it was at `part`.
    pub(crate) fn reader(
        &self,
        seat: Seat,
        id: u64,
        part: Option<&Part>,
    ) -> Result<BoxedSource, BoxError> {
        let mut contents = self.0.lock();
        if let Some(part) = part.filter(|_| !contents.has_begun) {
            contents.source.resume(part)?;
        }
        contents.has_begun = true;
        let mut unfinished = mem::take(&mut contents.uncommitted).split_after(id);
        unfinished.0.append(&mut contents.to_replay.0);
        contents.to_replay = unfinished;
        Ok(Box::new(Reader { journal: self.clone(), seat, saved: id }))
    }

    /// The checkpoint of this id, in which the source had read so many records, has been published.
    pub(crate) fn commit(&self, id: u64, records: u64) {
        let mut contents = self.0.lock();
        contents.source.commit(records);
        let later = contents.uncommitted.split_after(id);
        let _dropped_outside_the_lock = mem::replace(&mut contents.uncommitted, later);
        drop(contents);
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.0.lock().is_broken
    }
}

struct Reader {
    journal: Journal,
    seat: Seat,
    /// The id of the last checkpoint that it was saved for.
    saved: u64,
}

impl AnySource for Reader {
    fn read(&mut self, out: &mut dyn AnyBatch, cx: &SourceContext<'_>) -> Result<Read, BoxError> {
        let mut guard = self.journal.0.lock();
        let contents = &mut *guard;
        contents.is_broken = true;
        let mut read = match contents.to_replay.0.pop_front() {
            Some(mut kept) => {
                out.append(&mut *kept.batch);
                Read::MoreMadeElsewhere(kept.load.cost_each(out.record_count()))
            }
            None if contents.has_finished => Read::Finished,
            None => contents.source.read(out, cx)?,
        };
        contents.has_finished |= read == Read::Finished;
        if !out.is_empty() {
            let (mut copies, start) = (out.new_empty(), Instant::now());
            (contents.copy)(&mut *copies, out);
            let mut cost = Cost::of(out.record_count().max(1), start.elapsed());
            // Either may be the only sign of memory: a clone of an `Arc` is quick, and a feed takes a
            // slow sender to be waiting.
            if let Read::MoreMadeElsewhere(making) = &mut read {
                cost = if cost < *making { *making } else { cost };
                *making = cost;
            }
            let load = self.seat.keep(out.record_count(), cost, false);
            contents.uncommitted.room_for(out, self.saved + 1, load).append(&mut *copies);
        }
        contents.is_broken = false;
        Ok(read)
    }

    fn stop(&mut self) {
        self.journal.0.lock().source.stop();
    }

    fn save(&mut self, id: u64) -> Result<Vec<u8>, BoxError> {
        self.saved = id;
        Ok(Vec::new())
    }

    fn kind(&self) -> String {
        self.journal.0.lock().source.kind()
    }

    fn cut_short(&self) -> Option<CutShort> {
        self.journal.0.lock().source.cut_short()
    }

    fn is_past_its_position(&self) -> bool {
        false
    }

    fn unread_batches(&self) -> usize {
        let contents = self.journal.0.lock();
        contents.to_replay.0.len() + contents.source.unread_batches()
    }

    fn resume(&mut self, _: &Part) -> Result<(), BoxError> {
        unreachable!("a journal resumes its source itself")
    }

    fn commit(&mut self, _: u64) {
        unreachable!("a journal tells its source itself")
    }
}
