use super::waiting::{Waiting, WaitingRoom};
use crate::OutputTag;
use crate::plumbing::{Gauges, Operator, Outlet, Progress, TimeLimit};
use crate::time::Sorter;

/// Holds each record until the watermark reaches its timestamp, and emits them in order of time and
/// then of arrival.
///
/// A record that the watermark has reached already goes to `late`. One without a timestamp makes it
/// panic.
pub fn sort_by_time<T: 'static>(late: Option<OutputTag<T>>) -> impl Operator<T, T> {
    Waiting::new(Sorter::new(), late)
}

impl<T> WaitingRoom<T, T> for Sorter<T> {
    #[inline(always)]
    fn add(&mut self, record: T, time: i64, _: &mut Outlet<T>, _: &mut TimeLimit<'_>) -> Progress {
        self.push(time, record);
        Progress::Done
    }

    #[inline]
    fn fire(&mut self, watermark: i64, out: &mut Outlet<T>, _: &mut TimeLimit<'_>) -> Progress {
        while let Some((time, record)) = self.pop_due(watermark) {
            out.batch.push(record, Some(time));
            if out.is_full() {
                return Progress::Paused;
            }
        }
        Progress::Done
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.len()
    }

    fn shrink(&mut self) {
        Sorter::shrink(self);
    }

    fn gauges(&self) -> Gauges {
        Gauges { buffered: self.len(), next_due: self.next(), ..Gauges::default() }
    }
}
