//! Leading a job's workers through its checkpoints.
//!
//! The `book` says what comes next. Each of the other modules has the calls of one kind of caller.

mod book;
mod keepers;
mod publishing;
mod requests;
mod workers;

use std::sync::Arc;
use std::task::Waker;

use catchment_collect::engine::Outcome;
use catchment_collect::engine::sync::Mutex;
use catchment_core::time::Clock;

use self::book::Book;
pub(crate) use self::book::Policy;
pub use self::publishing::CheckpointMetrics;
pub(crate) use self::publishing::Publisher;
use super::Load;
use super::round::Phase;
use super::round::{Roster, Round};

/// It outlives the job's attempts, which never overlap. All that it knows is under one lock, which a
/// worker takes once for each step. Whenever the workers' orders change, it wakes them all.
pub(crate) struct Coordinator {
    book: Mutex<Book>,
    publisher: Publisher,
    outcome: Arc<Outcome>,
}

impl Coordinator {
    pub(crate) fn new(
        policy: Policy,
        publisher: Publisher,
        clock: Arc<dyn Clock>,
        outcome: Arc<Outcome>,
    ) -> Arc<Self> {
        Arc::new(Self { book: Mutex::new(Book::new(policy, clock)), publisher, outcome })
    }

    /// Lets `change` at the book, and wakes whoever that concerns.
    fn change<R>(&self, change: impl FnOnce(&mut Book) -> R) -> R {
        let mut book = self.book.lock();
        let (for_workers, for_users) = (book.for_workers(), book.for_users());
        let result = change(&mut book);
        let wakers = (book.for_workers() != for_workers).then(|| book.round.roster.wakers.clone());
        let concerns_users = book.for_users() != for_users;
        drop(book);
        wakers.into_iter().flatten().for_each(Waker::wake);
        if concerns_users {
            self.outcome.wake_waiters();
        }
        result
    }

    /// An attempt begins from the checkpoint of this id, with so much that is committed and not read.
    pub(crate) fn begin_attempt(&self, roster: Roster, published: u64, staged: Load) {
        let mut book = self.book.lock();
        let is_suspended = book.wishes.suspend && matches!(book.round.phase, Phase::Suspended);
        (book.round, book.published) = (Round::new(roster), published);
        book.round.schedule.staged = staged;
        book.attempts += 1;
        book.has_crashed = false;
        if is_suspended {
            // Some outputs may have ended already, and would miss what the sources read from here on.
            book.round.phase = Phase::Suspended;
        } else if book.wishes.suspend {
            book.requested = published + 1;
        }
        book.time_request_anew();
    }

    /// Whether the attempt was halted by a simulated crash.
    pub(crate) fn has_crashed(&self) -> bool {
        self.book.lock().has_crashed
    }

    pub(crate) fn attempts(&self) -> u64 {
        self.book.lock().attempts
    }

    pub(crate) fn published(&self) -> u64 {
        self.book.lock().published
    }
}
