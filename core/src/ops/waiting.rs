//! The operator that sorting and joins share. They keep records until the watermark frees them.

use alloc::string::String;

use super::late::{LateRecords, is_late};
use crate::plumbing::{
    Batch, Context, Element, Gauges, LegalMarks, Loader, Mark, Operator, Outlet, Progress,
    Resolution, Saver, Stateful, TimeLimit,
};
use crate::state::Demand;
use crate::time::required;
use crate::{BoxError, OutputTag};

/// Where such records wait, and what comes of them.
pub(super) trait WaitingRoom<T, U> {
    /// Whether a watermark can cause results.
    const FIRES: bool = true;

    /// Whether a record at `time` has come too late.
    #[inline(always)]
    fn is_late(time: i64, watermark: i64) -> bool {
        is_late(time, watermark)
    }

    /// Starts loading the state that a new batch will need.
    fn prefetch(&mut self, _records: &[T]) {}

    /// Takes a record that is not late. If it pauses, [`resume`](Self::resume) is called next.
    fn add(
        &mut self,
        record: T,
        time: i64,
        out: &mut Outlet<U>,
        limit: &mut TimeLimit<'_>,
    ) -> Progress;

    /// Finishes adding a record, if that was paused.
    #[inline(always)]
    fn resume(&mut self, _: &mut Outlet<U>, _: &mut TimeLimit<'_>) -> Progress {
        Progress::Done
    }

    /// Emits or drops what `watermark` has made due. If it pauses, it is called again.
    fn fire(&mut self, watermark: i64, out: &mut Outlet<U>, limit: &mut TimeLimit<'_>) -> Progress;

    /// How many entries it holds, of any kind.
    fn size(&self) -> usize;

    /// Frees the spare room.
    fn shrink(&mut self);

    fn gauges(&self) -> Gauges;
}

/// Deals with late records, holds each watermark behind its results, and has the room shrink.
pub(super) struct Waiting<T, R> {
    room: R,
    watermark: i64,
    /// The watermark that comes once more after a restore.
    resumed_at: Option<i64>,
    /// Set while the watermark is held. No element is taken meanwhile.
    size_before_firing: Option<usize>,
    late: LateRecords<T>,
    demand: Demand,
}

impl<T: 'static, R> Waiting<T, R> {
    pub(super) fn new(room: R, late: Option<OutputTag<T>>) -> Self {
        let (late, demand) = (LateRecords::new(late), Demand::default());
        Self { room, watermark: i64::MIN, resumed_at: None, size_before_firing: None, late, demand }
    }

    /// Goes on emitting what is due, and then passes the watermark on.
    #[inline(always)]
    fn fire<U>(&mut self, out: &mut Outlet<U>, limit: &mut TimeLimit<'_>) -> Progress
    where
        R: WaitingRoom<T, U>,
    {
        let Some(size_before) = self.size_before_firing else { return Progress::Done };
        if self.room.fire(self.watermark, out, limit) == Progress::Paused {
            return Progress::Paused;
        }
        self.size_before_firing = None;
        out.mark(Mark::Watermark(self.watermark));
        if self.demand.should_shrink(size_before, self.room.size()) {
            self.room.shrink();
        }
        Progress::Done
    }
}

impl<T: 'static, U, R: WaitingRoom<T, U>> Operator<T, U> for Waiting<T, R> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let limit = &mut TimeLimit::new(cx);
        if !input.is_resumed() {
            self.room.prefetch(input.records());
        }
        let mut elements = input.drain();
        let mut progress = self.room.resume(out, limit);
        while progress == Progress::Done
            && self.fire(out, limit) == Progress::Done
            && !out.is_full()
        {
            match elements.next() {
                Some(Element::Record(record, time)) => match required(time) {
                    time if R::is_late(time, self.watermark) => {
                        self.late.add(record, time, self.watermark, out);
                    }
                    time => progress = self.room.add(record, time, out, limit),
                },
                Some(Element::Mark(Mark::Watermark(watermark)))
                    if self.resumed_at != Some(watermark) =>
                {
                    self.watermark = watermark;
                    self.size_before_firing = Some(self.room.size());
                }
                Some(Element::Mark(mark)) => out.mark(mark),
                None => return Ok(Progress::Done),
            }
        }
        Ok(Progress::Paused)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        match downstream.clone() {
            // Freeing a record later changes no result, and no watermark overtakes one.
            coarse if !coarse.is_at_records() => coarse.at_late_records(),
            fine if R::FIRES => fine.with_timers(),
            fine => fine.at_records(),
        }
    }

    fn gauges(&self) -> Gauges {
        let Gauges { keys, timers, next_due, buffered, .. } = self.room.gauges();
        Gauges { keys, timers, next_due, buffered, ..self.late.gauges() }
    }
}

/// No room has a common part.
impl<T, R: Stateful> Stateful for Waiting<T, R> {
    type Key = R::Key;
    type Value = R::Value;
    type Other = R::Other;

    fn kind(&self) -> String {
        self.room.kind()
    }

    fn save_entries(
        &mut self,
        to: &mut impl Saver<R::Key, R::Value, R::Other>,
    ) -> Result<(), BoxError> {
        self.room.save_entries(to)
    }

    fn resume_at(&mut self, marks: LegalMarks) {
        (self.watermark, self.resumed_at) = (marks.watermark(), Some(marks.watermark()));
    }

    fn restore_entry(
        &mut self,
        key: R::Key,
        from: &mut impl Loader<R::Key, R::Value, R::Other>,
    ) -> Result<(), BoxError> {
        self.room.restore_entry(key, from)
    }
}
