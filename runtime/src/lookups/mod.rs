//! The operator of `map_async`. Its worker polls the futures, so it needs no executor or thread.

mod order;
mod pending;
pub(crate) mod wakers;

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use catchment_core::BoxError;
use catchment_core::plumbing::{
    Batch, Context, Element, Gauges, Operator, Outlet, Progress, Resolution, Wait,
};
use catchment_core::time::{Clock, TimeError, TimeUnit};

use self::order::Ticket;
pub(crate) use self::order::{AnyOrder, InOrder, Order};
use self::pending::Pending;
use self::wakers::Wakers;
use crate::worker::Chooser;

/// A subtask that has had room for more lookups than this gives it back when it has none.
const MAX_SPARE_ROOM: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    in_flight: usize,
    /// In milliseconds.
    timeout: Option<i64>,
}

impl Limits {
    pub(crate) fn new(in_flight: usize, timeout: Duration) -> Result<Self, TimeError> {
        if in_flight == 0 {
            return Err(TimeError::Zero { what: "limit of lookups in flight" });
        }
        let timeout =
            (timeout != Duration::MAX).then(|| TimeUnit::Millis.positive_count("timeout", timeout));
        Ok(Self { in_flight, timeout: timeout.transpose()? })
    }
}

/// What a subtask needs of its job.
pub(crate) struct Surroundings {
    pub(crate) worker: Waker,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) is_clock_virtual: bool,
    /// Set in a simulation, where it chooses which lookup goes on next.
    pub(crate) chooser: Option<Chooser>,
}

pub(crate) struct Lookups<F, Fut, O> {
    function: F,
    limits: Limits,
    pending: Pending<Fut>,
    order: O,
    is_clock_virtual: bool,
}

impl<F, Fut, O: Default> Lookups<F, Fut, O> {
    pub(crate) fn new(function: F, limits: Limits, surroundings: Surroundings) -> Self {
        let Surroundings { worker, clock, is_clock_virtual, chooser } = surroundings;
        let pending = Pending::new(Wakers::new(worker, clock), limits.timeout, chooser);
        Self { function, limits, pending, order: O::default(), is_clock_virtual }
    }
}

impl<U, E, F, Fut, O> Lookups<F, Fut, O>
where
    E: Into<BoxError>,
    Fut: Future<Output = Result<U, E>>,
    O: Order<Record = U>,
{
    /// Polls the lookups that were woken, and says whether there were any.
    fn poll(&mut self, out: &mut Outlet<U>, cx: &Context<'_>) -> Result<bool, BoxError> {
        let count = self.pending.begin_polls(cx.clock).min(cx.stretch.len);
        for _ in 0..count {
            if out.is_full() {
                break;
            }
            if let Some((ticket, answer)) = self.pending.poll_next() {
                self.order.answer(ticket, answer.map_err(Into::into), out)?;
            }
        }
        self.pending.end_polls(cx.clock);
        for (ticket, error) in self.pending.take_overdue() {
            self.order.answer(ticket, Err(error.into()), out)?;
        }
        Ok(count > 0)
    }

    /// Starts as many lookups as there is room for.
    fn start<T>(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<(), BoxError>
    where
        F: FnMut(T) -> Fut,
    {
        let mut elements = input.drain();
        let mut started = 0;
        while started < cx.stretch.len && self.has_room() && !out.is_full() {
            let (record, time) = match elements.next() {
                Some(Element::Record(record, time)) => (record, time),
                Some(Element::Mark(mark)) => {
                    self.order.mark(mark, out);
                    continue;
                }
                None => break,
            };
            started += 1;
            let order = &mut self.order;
            let admit = || Ticket { place: order.admit(), time };
            match self.pending.start((self.function)(record), admit) {
                None => {}
                Some(Ok(answer)) if order.held() == 0 => out.at(time).push(answer),
                Some(answer) => {
                    let ticket = Ticket { place: order.admit(), time };
                    order.answer(ticket, answer.map_err(Into::into), out)?;
                }
            }
        }
        self.pending.end_polls(cx.clock);
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.order.held() < self.limits.in_flight && self.order.takes_more()
    }
}

impl<T, U, E, F, Fut, O> Operator<T, U> for Lookups<F, Fut, O>
where
    E: Into<BoxError>,
    F: FnMut(T) -> Fut,
    Fut: Future<Output = Result<U, E>>,
    O: Order<Record = U>,
{
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        self.order.release(out)?;
        let has_polled = self.poll(out, cx)?;
        self.start(input, out, cx)?;
        if self.order.held() == 0 && input.is_empty() {
            self.pending.free_excess();
            return Ok(Progress::Done);
        }
        let can_go_on =
            out.is_full() || self.pending.has_runnable() || (self.has_room() && !input.is_empty());
        // A poll is work even if nothing comes of it here: it may have woken any other lookup.
        let has_worked_unseen = has_polled && out.batch().is_empty();
        Ok(if can_go_on || has_worked_unseen { Progress::Paused } else { Progress::Waiting })
    }

    /// The list of skipped watermarks travels with its batch, and so would overtake those that wait.
    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        if downstream.has_lookups() { Resolution::all() } else { downstream.clone() }
    }

    fn wake_at(&self) -> Option<i64> {
        self.pending.next_deadline()
    }

    fn wait(&self) -> Wait {
        let nanos_per_record = self.pending.mean_millis() * 1e6 / self.limits.in_flight as f32;
        Wait { nanos_per_record, is_settled: self.is_clock_virtual }
    }

    fn gauges(&self) -> Gauges {
        Gauges { buffered: self.order.held(), ..Gauges::default() }
    }
}
