//! A worker's part in the checkpoints of its job.

use std::mem;
use std::sync::Arc;

use super::{Links, Slot, Task, Worker, WorkerStep};
use crate::checkpoint::{Coordinator, Duty, News, Orders, Rest, Whereabouts};
use crate::util::earlier;

/// What a worker keeps for its job's coordinator.
pub(super) struct Duties {
    coordinator: Arc<Coordinator>,
    pub(super) whereabouts: Arc<Whereabouts>,
    pub(super) news: News,
}

impl Worker {
    pub(super) fn enlist(&mut self, coordinator: Arc<Coordinator>) {
        let origins = self.slots.iter().map(|slot| slot.origin.clone()).collect();
        let whereabouts = Arc::new(Whereabouts::new(origins));
        coordinator.enlist(self.index, whereabouts.clone());
        let news = News { is_barred: true, ..News::default() };
        self.duties = Some(Duties { coordinator, whereabouts, news });
    }

    /// [`step`](Self::step), in a job with checkpoints.
    pub(super) fn step_on_duty(&mut self) -> WorkerStep {
        // A worker that is failing never rests or saves, so no checkpoint comes of its attempt.
        let Some(duties) = self.duties.take_if(|_| self.control.is_failing()) else {
            return self.ask_for_duty();
        };
        self.orders = Orders { published: duties.coordinator.published(), ..Orders::default() };
        self.work()
    }

    fn duties(&mut self) -> &mut Duties {
        self.duties.as_mut().expect("the worker is on duty")
    }

    fn ask_for_duty(&mut self) -> WorkerStep {
        let is_barred =
            self.duties().news.is_barred && self.point_at(|task, _| task.reads_a_side());
        let news = mem::replace(&mut self.duties().news, News { is_barred, ..News::default() });
        let coordinator = self.duties().coordinator.clone();
        match coordinator.duty(self.index, News { is_barred, ..news }) {
            Duty::Work(orders) => return self.work_under(orders, &coordinator),
            Duty::Wait(timeout) => return WorkerStep::Idle { timeout, settled: false },
            Duty::Save(id) => self.save(id, &coordinator),
            Duty::Publish(checkpoint) => {
                coordinator.publish(checkpoint).unwrap_or_else(|cause| self.control.halt(cause));
            }
            Duty::Halt(cause) => self.control.halt(cause),
        }
        self.duties().news.has_worked = true;
        WorkerStep::Worked
    }

    fn work_under(&mut self, orders: Orders, coordinator: &Coordinator) -> WorkerStep {
        if orders.is_suspended {
            self.control.suspend();
        }
        let are_new = mem::replace(&mut self.orders, orders) != orders;
        let step = self.work();
        // Both flags, since nothing orders them. A halted worker is done without having finished.
        if self.control.is_failing() || self.control.is_halted() {
            return step;
        }
        let holds_records = (orders.wave.is_some() || step != WorkerStep::Worked)
            && self.point_at(|task, links| !task.is_drained(links));
        let (index, news) = (self.index, &mut self.duties().news);
        let WorkerStep::Idle { timeout, settled } = step else {
            news.has_worked = true;
            if step == WorkerStep::Done {
                coordinator.leave(index, *news);
            }
            return step;
        };
        if news.is_barred {
            self.point_at(|task, _| task.reads_a_side());
        }
        let rest = match (settled, holds_records) {
            (true, false) => Rest::Drained,
            (false, _) if self.is_real_time => Rest::Held,
            _ => Rest::Stalled,
        };
        match coordinator.rest(index, orders, rest) {
            // A simulation wakes nobody, and the others may have yet to see the new orders.
            Some(_) if are_new => WorkerStep::Worked,
            Some((due_in, is_settled)) => WorkerStep::Idle {
                timeout: earlier(timeout, due_in),
                settled: settled && is_settled,
            },
            None => WorkerStep::Worked,
        }
    }

    /// Names the last task that is `chosen` as what the worker waits for, and says whether there is one.
    fn point_at(&mut self, chosen: fn(&dyn Task, &Links) -> bool) -> bool {
        let is_chosen =
            |slot: &Slot| slot.task.as_deref().is_some_and(|task| chosen(task, &self.links));
        let last = self.slots.iter().rposition(is_chosen);
        last.inspect(|&task| self.duties().whereabouts.set(task)).is_some()
    }

    fn save(&mut self, id: u64, coordinator: &Coordinator) {
        let saved = self.guarded(|worker| {
            for (index, slot) in worker.slots.iter_mut().enumerate() {
                worker.current = index;
                slot.task.as_mut().map_or(Ok(()), |task| task.save(id))?;
            }
            Ok(())
        });
        match saved {
            Ok(()) => coordinator.saved(self.index),
            Err(failure) => _ = self.fail(failure),
        }
    }
}
