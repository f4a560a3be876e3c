use alloc::string::String;

use super::waiting::{Waiting, WaitingRoom};
use crate::plumbing::{Gauges, Loader, Operator, Outlet, Progress, Saver, Stateful, TimeLimit};
use crate::time::Sorter;
use crate::{BoxError, KeySelector, OutputTag};

/// Holds each record until the watermark reaches its timestamp, and emits them in order of time and
/// then of arrival.
///
/// A record that the watermark has reached already goes to `late`. One without a timestamp makes it
/// panic.
pub fn sort_by_time<T: 'static, S: KeySelector<T>>(
    selector: S,
    late: Option<OutputTag<T>>,
) -> impl Operator<T, T> + Stateful<Key = S::Key, Value = T, Other = ()> {
    Waiting::new(Sorting { records: Sorter::new(), selector }, late)
}

struct Sorting<T, S> {
    records: Sorter<T>,
    /// Only saved records need their keys, to be routed by.
    selector: S,
}

impl<T, S> WaitingRoom<T, T> for Sorting<T, S> {
    #[inline(always)]
    fn add(&mut self, record: T, time: i64, _: &mut Outlet<T>, _: &mut TimeLimit<'_>) -> Progress {
        self.records.push(time, record);
        Progress::Done
    }

    #[inline]
    fn fire(&mut self, watermark: i64, out: &mut Outlet<T>, _: &mut TimeLimit<'_>) -> Progress {
        while let Some((time, record)) = self.records.pop_due(watermark) {
            out.batch.push(record, Some(time));
            if out.is_full() {
                return Progress::Paused;
            }
        }
        Progress::Done
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.records.len()
    }

    fn shrink(&mut self) {
        self.records.shrink();
    }

    fn gauges(&self) -> Gauges {
        Gauges { buffered: self.records.len(), next_due: self.records.next(), ..Gauges::default() }
    }
}

impl<T, S: KeySelector<T>> Stateful for Sorting<T, S> {
    type Key = S::Key;
    type Value = T;
    type Other = ();

    fn kind(&self) -> String {
        "sort by time".into()
    }

    fn save_entries(&mut self, to: &mut impl Saver<S::Key, T, ()>) -> Result<(), BoxError> {
        self.records.try_for_each(|time, record| {
            to.key(&self.selector.key(record).into_owned())?;
            to.number(time);
            to.value(record)
        })
    }

    fn restore_entry(
        &mut self,
        _: S::Key,
        from: &mut impl Loader<S::Key, T, ()>,
    ) -> Result<(), BoxError> {
        self.records.push(from.number()?, from.value()?);
        Ok(())
    }
}
