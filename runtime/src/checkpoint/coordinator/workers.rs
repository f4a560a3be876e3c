//! What the workers ask and tell the coordinator.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::Coordinator;
use crate::checkpoint::round::Phase;
use crate::checkpoint::{Duty, News, Orders, Part, Rest, Whereabouts};

impl Coordinator {
    pub(crate) fn enlist(&self, worker: usize, whereabouts: Arc<Whereabouts>) {
        self.book.lock().round.members[worker].whereabouts = Some(whereabouts);
    }

    /// What the worker is to do in its next step.
    pub(crate) fn duty(&self, worker: usize, news: News) -> Duty {
        self.change(|book| {
            book.round.hear(worker, news);
            if let Some(left) = book.back_off() {
                return Duty::Wait(Some(left));
            }
            book.advance(news.has_worked);
            book.duty(worker, news.has_worked)
        })
    }

    /// The worker has found nothing to do under `orders`. Gives how long it may sleep, and whether the
    /// job is settled as far as checkpoints go. Gives nothing if it has a new duty.
    pub(crate) fn rest(
        &self,
        worker: usize,
        orders: Orders,
        rest: Rest,
    ) -> Option<(Option<Duration>, bool)> {
        self.change(|book| {
            book.round.members[worker].is_idle = rest != Rest::Held;
            if let Phase::Draining(drain) = &mut book.round.phase {
                drain.note_rest(worker, orders.wave, rest);
            }
            let timeout = book.advance(false);
            let has_duty = book.orders() != Some(orders)
                || matches!(book.round.phase, Phase::Publishing { checkpoint: Some(_), .. });
            (!has_duty).then(|| (timeout, book.is_settled()))
        })
    }

    /// Takes what one subtask has saved, or leaves behind when it finishes.
    pub(crate) fn put(&self, stage: usize, subtask: usize, part: Part) {
        if let Some(state) = &mut self.book.lock().round.roster.states[stage] {
            state.parts[subtask] = part;
        }
    }

    /// The worker has saved all its tasks.
    pub(crate) fn saved(&self, worker: usize) {
        self.change(|book| {
            book.round.members[worker].has_saved = true;
            book.advance(false);
        });
    }

    /// All the worker's tasks have finished, in an attempt that has not failed.
    pub(crate) fn leave(&self, worker: usize, news: News) {
        let wakers = self.change(|book| {
            book.round.hear(worker, news);
            book.round.members[worker].is_gone = true;
            book.round.roster.wakers.clone()
        });
        // They may have been waiting for this one to rest.
        wakers.into_iter().for_each(Waker::wake);
    }
}
