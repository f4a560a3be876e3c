//! The thread of a source that may block.

use std::panic::{AssertUnwindSafe, catch_unwind};

use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, LegalMarks};

use super::feed::{Fault, Feed, wake};
use crate::parker::Parker;
use crate::{Source, SourceOutput, SourceStatus};

/// Opens the source and reads it into `feed`, which it then closes.
pub fn pump<S: Source<Time>, Time>(
    open: impl FnOnce() -> Result<S, BoxError>,
    feed: &Feed<S::Item>,
) {
    feed.close(match catch_unwind(AssertUnwindSafe(|| read_all(open, feed))) {
        Ok(result) => result.err(),
        Err(panic) => Some(Fault::Panic(panic)),
    });
}

/// It reads only when the feed has room, so that it is never left holding a record.
fn read_all<S: Source<Time>, Time>(
    open: impl FnOnce() -> Result<S, BoxError>,
    feed: &Feed<S::Item>,
) -> Result<(), Fault> {
    let parker = Parker::new();
    if !begin_read(feed, &parker) {
        return Ok(());
    }
    let mut source = open().map_err(Fault::Error)?;
    let mut may_read = begin_read(feed, &parker);
    let (mut batch, mut marks) = (Batch::new(), LegalMarks::new());
    while may_read {
        let out = &mut SourceOutput::new(&mut batch, &mut marks, parker.waker());
        // What a read has emitted counts even if it then panics.
        let read = catch_unwind(AssertUnwindSafe(|| source.read(out))).map_err(Fault::Panic);
        let status = read.and_then(|status| status.map_err(Fault::Error));
        let mut contents = feed.lock();
        if contents.is_closed {
            return Ok(());
        }
        let worker = match (batch.records().len(), batch.marks_len()) {
            (0, 0) => None,
            (0, _) => contents.mark(|last, _| last.append(&mut batch)),
            _ => contents.send(|last, _| last.append_few(&mut batch)),
        };
        let goes_straight_on = matches!(status, Ok(SourceStatus::More))
            && !contents.is_stopping
            && !contents.is_full();
        // Its error must get in too, so a source that is ending is still reading.
        let is_ending = matches!(status, Ok(SourceStatus::Finished) | Err(_));
        contents.is_reading = goes_straight_on || is_ending;
        drop(contents);
        wake(worker);
        match status? {
            SourceStatus::Finished => return Ok(()),
            SourceStatus::Pending => await_wake(feed, &parker),
            SourceStatus::More => {}
        }
        may_read = goes_straight_on || begin_read(feed, &parker);
    }
    Ok(())
}

/// Waits until the feed has room, and says whether it still wants records.
fn begin_read<T>(feed: &Feed<T>, parker: &Parker) -> bool {
    let _subscription = feed.subscribe(parker.waker());
    loop {
        let mut contents = feed.lock();
        if contents.is_closed || contents.is_stopping {
            return false;
        }
        contents.is_reading = contents.is_started && !contents.is_full();
        if contents.is_reading {
            return true;
        }
        drop(contents);
        if !parker.spin() {
            parker.park(None);
        }
    }
}

/// Waits until a pending source wakes its thread, or the feed has news.
fn await_wake<T>(feed: &Feed<T>, parker: &Parker) {
    let _subscription = feed.subscribe(parker.waker());
    let contents = feed.lock();
    let is_wanted = !contents.is_closed && !contents.is_stopping;
    drop(contents);
    if is_wanted {
        parker.park(None);
    }
}
