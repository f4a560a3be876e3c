//! What the job's handle asks of the coordinator.

use std::mem;
use std::task::Poll;
use std::time::Duration;

use catchment_collect::JobError;

use super::Coordinator;
use crate::checkpoint::round::Phase;

/// What the job's handle has asked for, which holds for all its later attempts too.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wishes {
    pub(crate) stop: bool,
    pub(crate) suspend: bool,
    pub(crate) cancel: bool,
    /// Set by the first of `stop` and `suspend`, after which the other does nothing.
    is_ending: bool,
}

/// A checkpoint that the user has asked for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    id: u64,
    given_up: u64,
}

impl Coordinator {
    pub(crate) fn wishes(&self) -> Wishes {
        self.book.lock().wishes
    }

    pub(crate) fn cancel(&self) {
        self.book.lock().wishes.cancel = true;
    }

    /// Says whether the job is to stop, which it is not if it is being suspended.
    pub(crate) fn stop(&self) -> bool {
        let wishes = &mut self.book.lock().wishes;
        wishes.stop |= !mem::replace(&mut wishes.is_ending, true);
        wishes.stop
    }

    pub(crate) fn suspend(&self) {
        let mut book = self.book.lock();
        if mem::replace(&mut book.wishes.is_ending, true) {
            return;
        }
        let inputs = book.round.roster.inputs.clone();
        drop(book);
        // Here, so that a sender who leaves after this call does not end its stream. And before the
        // wish, so that the last drain finds all that they have accepted.
        inputs.iter().for_each(|cut_short| cut_short());
        self.book.lock().wishes.suspend = true;
        self.request();
    }

    /// Asks for a checkpoint whose drain has yet to begin.
    pub(crate) fn request(&self) -> Request {
        self.change(|book| {
            let is_begun = !matches!(book.round.phase, Phase::Running);
            let id = book.published + 1 + u64::from(is_begun);
            if !book.is_requested() {
                book.time_request_anew();
            }
            book.requested = book.requested.max(id);
            Request { id, given_up: book.given_up.0 }
        })
    }

    /// Whether the checkpoint is committed. It is also how a drain is given up while no worker is free
    /// to see that it has overrun.
    pub(crate) fn poll_request(&self, request: Request) -> Poll<Result<(), JobError>> {
        self.change(|book| {
            book.give_up_if_overdue();
            match &book.given_up {
                _ if book.last_committed() >= request.id => Poll::Ready(Ok(())),
                (count, Some(error)) if *count > request.given_up => {
                    Poll::Ready(Err(error.clone()))
                }
                _ => Poll::Pending,
            }
        })
    }

    pub(crate) fn drain_timeout(&self) -> Duration {
        self.book.lock().policy.drain_timeout
    }

    /// A barrier begins or ceases to wait. Meanwhile a job that idles takes its checkpoint at once.
    pub(crate) fn hurry(&self, begins: bool) {
        let barriers = &mut self.book.lock().barriers;
        *barriers = if begins { *barriers + 1 } else { *barriers - 1 };
    }
}
