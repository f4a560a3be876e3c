//! The futures that have yet to answer, and how long they have taken.
//!
//! They are polled in *rounds*. A round has those that were woken before it began, and may last for
//! several calls of the operator.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use catchment_core::time::{Clock, TimeError};

use super::{MAX_SPARE_ROOM, Ticket, Wakers};
use crate::worker::Chooser;

/// What a lookup is taken to last until one has answered, so that a job starts with short queues.
const FIRST_GUESS_MILLIS: f32 = 10.0;

/// About how many answers the mean duration goes by.
const MEMORY: f32 = 64.0;

pub(super) struct Pending<Fut> {
    slots: Vec<Slot<Fut>>,
    free: Vec<usize>,
    wakers: Wakers,
    /// The slots that the round has yet to poll, the next one last.
    runnable: Vec<usize>,
    /// When the round began, and when the first of its lookups was woken.
    round_began: i64,
    woken_at: i64,
    /// The slots that were left pending since the clock was read.
    untimed: Vec<usize>,
    timeout: Option<i64>,
    /// No lookup is overdue before this.
    next_deadline: i64,
    durations: Mean,
    chooser: Option<Chooser>,
}

/// It is used again, so a steady subtask allocates nothing.
struct Slot<Fut> {
    future: Pin<Box<Option<Fut>>>,
    waker: Waker,
    ticket: Ticket,
    /// When the lookup started, plus the time for which the job has kept it waiting since.
    started: Option<i64>,
}

impl<Fut> Pending<Fut> {
    pub(super) fn new(wakers: Wakers, timeout: Option<i64>, chooser: Option<Chooser>) -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            wakers,
            runnable: Vec::new(),
            round_began: i64::MIN,
            woken_at: i64::MIN,
            untimed: Vec::new(),
            timeout,
            next_deadline: i64::MAX,
            durations: Mean { value: FIRST_GUESS_MILLIS, count: 0.0 },
            chooser,
        }
    }

    fn is_empty(&self) -> bool {
        self.free.len() == self.slots.len()
    }

    pub(super) fn has_runnable(&self) -> bool {
        !self.runnable.is_empty()
    }

    pub(super) fn next_deadline(&self) -> Option<i64> {
        (self.next_deadline < i64::MAX && !self.is_empty()).then_some(self.next_deadline)
    }

    /// How long the latest lookups took.
    pub(super) fn mean_millis(&self) -> f32 {
        self.durations.value
    }

    /// Begins a round unless one is under way, and says how many of it to poll now.
    pub(super) fn begin_polls(&mut self, clock: &dyn Clock) -> usize {
        if self.runnable.is_empty() && !self.is_empty() {
            self.round_began = clock.now();
            self.woken_at = self.wakers.take(&mut self.runnable);
            self.runnable.reverse();
        }
        match (&mut self.chooser, self.runnable.len()) {
            (Some(choose), 1..) => choose(&mut self.runnable),
            (_, count) => count,
        }
    }

    /// Sets the clocks of the lookups that were polled and have not answered.
    pub(super) fn end_polls(&mut self, clock: &dyn Clock) {
        if self.untimed.is_empty() {
            return;
        }
        let now = clock.now();
        // A lookup that could have gone on is not to blame for a slow reader or a busy worker. A
        // single tick may be no time at all.
        let kept_waiting = Some(now.saturating_sub(self.woken_at)).filter(|&time| time > 1);
        for index in self.untimed.drain(..) {
            let slot = &mut self.slots[index];
            let excused = |started: i64| started.saturating_add(kept_waiting.unwrap_or(0)).min(now);
            slot.started = Some(slot.started.map_or(now, excused));
            self.next_deadline = self.next_deadline.min(slot.deadline(self.timeout));
        }
    }

    /// Drops the lookups whose time had run out when the round began, if that is over.
    pub(super) fn take_overdue(&mut self) -> Vec<(Ticket, TimeError)> {
        let mut overdue = Vec::new();
        let is_due = self.next_deadline <= self.round_began && self.runnable.is_empty();
        let Some(millis) = self.timeout.filter(|_| is_due) else { return overdue };
        let timeout = Duration::from_millis(millis.unsigned_abs());
        self.next_deadline = i64::MAX;
        for index in 0..self.slots.len() {
            match self.slots[index].deadline(self.timeout) {
                i64::MAX => {}
                deadline if deadline <= self.round_began => {
                    overdue.push((self.vacate(index), TimeError::TimedOut { timeout }));
                }
                deadline => self.next_deadline = self.next_deadline.min(deadline),
            }
        }
        overdue
    }

    /// Gives back the room that a burst has left. No lookup may be pending.
    pub(super) fn free_excess(&mut self) {
        self.runnable.clear();
        if self.slots.len() > MAX_SPARE_ROOM {
            (self.slots, self.free, self.runnable, self.untimed) = Default::default();
            self.wakers.reset();
        }
    }

    fn vacate(&mut self, index: usize) -> Ticket {
        self.free.push(index);
        let slot = &mut self.slots[index];
        slot.future.set(None);
        slot.ticket
    }
}

impl<Fut: Future> Pending<Fut> {
    /// Gives the answer of a new lookup if it has one at once, and otherwise keeps it.
    #[inline]
    pub(super) fn start(
        &mut self,
        future: Fut,
        ticket: impl FnOnce() -> Ticket,
    ) -> Option<Fut::Output> {
        let index = self.free.pop().unwrap_or_else(|| self.add_slot());
        self.slots[index].future.set(Some(future));
        self.slots[index].started = None;
        if self.chooser.is_some() {
            self.runnable.push(index);
        } else if let Poll::Ready(answer) = self.slots[index].poll() {
            self.durations.add(0);
            self.vacate(index);
            return Some(answer);
        } else {
            self.untimed.push(index);
        }
        self.slots[index].ticket = ticket();
        None
    }

    /// Polls the round's next lookup, and gives its answer if it has one.
    #[inline]
    pub(super) fn poll_next(&mut self) -> Option<(Ticket, Fut::Output)> {
        // A waker may outlive its lookup.
        let index = self.runnable.pop().filter(|&index| self.slots[index].future.is_some())?;
        let slot = &mut self.slots[index];
        let Poll::Ready(answer) = slot.poll() else {
            self.untimed.push(index);
            return None;
        };
        self.durations.add(slot.started.map_or(0, |started| self.woken_at.saturating_sub(started)));
        Some((self.vacate(index), answer))
    }

    #[cold]
    fn add_slot(&mut self) -> usize {
        let (future, waker) = (Box::pin(None), self.wakers.add());
        self.slots.push(Slot { future, waker, ticket: Ticket::default(), started: None });
        self.slots.len() - 1
    }
}

impl<Fut> Slot<Fut> {
    /// `i64::MAX` if there is none.
    fn deadline(&self, timeout: Option<i64>) -> i64 {
        let started = self.started.filter(|_| self.future.is_some());
        started.zip(timeout).map_or(i64::MAX, |(started, timeout)| started.saturating_add(timeout))
    }

    #[inline]
    fn poll(&mut self) -> Poll<Fut::Output>
    where
        Fut: Future,
    {
        let future = self.future.as_mut().as_pin_mut().expect("the slot is in use");
        future.poll(&mut Context::from_waker(&self.waker))
    }
}

/// A mean in which older samples fade.
struct Mean {
    value: f32,
    count: f32,
}

impl Mean {
    #[inline]
    fn add(&mut self, sample: i64) {
        if sample <= 0 && self.value == 0.0 {
            return;
        }
        self.count = (self.count + 1.0).min(MEMORY);
        self.value += (sample.max(0) as f32 - self.value) / self.count;
        // Arithmetic on subnormal floats is slow.
        if self.value < 1e-3 {
            (self.value, self.count) = (0.0, MEMORY);
        }
    }
}
