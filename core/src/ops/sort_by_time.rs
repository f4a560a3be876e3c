use super::late::{LateRecords, is_late};
use crate::plumbing::{
    Batch, Context, Element, Gauges, Mark, Operator, Outlet, Progress, Resolution,
};
use crate::state::Demand;
use crate::time::{Sorter, required};
use crate::{BoxError, OutputTag};

/// Holds each record until the watermark reaches its timestamp, and emits them in order of time and
/// then of arrival.
///
/// A record that the watermark has reached already goes to `late`. One without a timestamp makes it
/// panic.
pub fn sort_by_time<T: 'static>(late: Option<OutputTag<T>>) -> impl Operator<T, T> {
    SortByTime {
        waiting: Sorter::new(),
        watermark: i64::MIN,
        size_before_firing: None,
        late: LateRecords::new(late),
        demand: Demand::default(),
    }
}

struct SortByTime<T> {
    waiting: Sorter<T>,
    watermark: i64,
    /// Set while the watermark is held behind records that it has made due.
    size_before_firing: Option<usize>,
    late: LateRecords<T>,
    demand: Demand,
}

impl<T> SortByTime<T> {
    /// Goes on emitting the records that are due, and then passes the watermark on.
    #[inline]
    fn fire(&mut self, out: &mut Outlet<T>) -> Progress {
        let Some(size_before) = self.size_before_firing else { return Progress::Done };
        while let Some((time, record)) = self.waiting.pop_due(self.watermark) {
            out.batch.push(record, Some(time));
            if out.is_full() {
                return Progress::Paused;
            }
        }
        self.size_before_firing = None;
        out.mark(Mark::Watermark(self.watermark));
        if self.demand.should_shrink(size_before, self.waiting.len()) {
            self.waiting.shrink();
        }
        Progress::Done
    }
}

impl<T: 'static> Operator<T, T> for SortByTime<T> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<T>,
        _: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let mut elements = input.drain();
        while self.fire(out) == Progress::Done && !out.is_full() {
            match elements.next() {
                Some(Element::Record(record, time)) => match required(time) {
                    time if is_late(time, self.watermark) => {
                        self.late.add(record, time, self.watermark, out);
                    }
                    time => self.waiting.push(time, record),
                },
                Some(Element::Mark(Mark::Watermark(watermark))) => {
                    self.watermark = watermark;
                    self.size_before_firing = Some(self.waiting.len());
                }
                Some(Element::Mark(mark)) => out.mark(mark),
                None => return Ok(Progress::Done),
            }
        }
        Ok(Progress::Paused)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        downstream.clone().with_timers()
    }

    fn gauges(&self) -> Gauges {
        let (buffered, next_due) = (self.waiting.len(), self.waiting.next());
        Gauges { buffered, next_due, ..self.late.gauges() }
    }
}
