//! Where an operator puts what it emits.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

use crossbeam_utils::CachePadded;

use super::{Batch, Drain, LegalMarks, Mark, Progress, Resolution, Stretch};
use crate::{BoxError, Output, OutputTag};

/// An operator's main output batch, and one batch for each side output that has a reader.
pub struct Outlet<T> {
    pub(crate) batch: Batch<T>,
    sides: Vec<Side>,
    limit: usize,
    /// `limit`, less what has gone to side outputs since it was set.
    room: usize,
    /// Records that user code sent to a side output with no reader.
    pub(crate) unread: u64,
    /// Whether any reader can see timestamps.
    pub(crate) needs_timestamps: bool,
    /// The watermarks that its readers can tell apart. Without it, all are passed on.
    resolution: Option<Resolution>,
    /// The least watermark that they can tell from the last one.
    next_watermark: i64,
    /// The latest that was skipped since then.
    skipped: Option<i64>,
}

/// A side output, whatever its record type.
struct Side {
    name: &'static str,
    /// A [`SideBatch`].
    batch: Box<dyn Any + Send>,
    mark: fn(&mut dyn Any, Mark),
}

/// It is padded because it is made beside those of the other subtasks.
type SideBatch<S> = CachePadded<Batch<S>>;

impl Side {
    fn new<S: Send + 'static>(tag: OutputTag<S>) -> Self {
        Self {
            name: tag.name(),
            batch: Box::new(SideBatch::<S>::default()),
            mark: |batch, mark| {
                batch.downcast_mut::<SideBatch<S>>().expect("it has its tag's type").mark(mark);
            },
        }
    }

    /// Its batch, if it is the output of `tag`.
    #[inline(always)]
    fn batch_of<S: 'static>(&mut self, tag: OutputTag<S>) -> Option<&mut Batch<S>> {
        if self.name != tag.name() {
            return None;
        }
        self.batch.downcast_mut::<SideBatch<S>>().map(|batch| &mut **batch)
    }
}

impl<T> Outlet<T> {
    /// An outlet that counts as full at `limit` records.
    pub const fn new(limit: usize) -> Self {
        Self {
            batch: Batch::new(),
            sides: Vec::new(),
            limit,
            room: limit,
            unread: 0,
            needs_timestamps: true,
            resolution: None,
            next_watermark: i64::MIN,
            skipped: None,
        }
    }

    /// Changes the number of records at which the outlet counts as full.
    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
        self.room = limit;
        self.batch.free_excess();
    }

    /// How many more records fit. An operator overshoots only with what one call of user code
    /// emits, or if it makes no more records than it is given.
    #[inline]
    pub fn room(&self) -> usize {
        self.room.saturating_sub(self.batch.records_written())
    }

    /// Whether the operator should pause.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.batch.records_written() >= self.room
    }

    /// Has an operator `fill` the outlet from `input`, and calls it again whenever it has paused
    /// only because it has taken or emitted a stretch.
    ///
    /// # Errors
    /// That of `fill`.
    #[inline(always)]
    pub fn fill_in_stretches<In, E>(
        &mut self,
        input: &mut Batch<In>,
        stretch: Stretch<'_>,
        mut fill: impl FnMut(&mut Batch<In>, &mut Self) -> Result<Progress, E>,
    ) -> Result<Progress, E> {
        loop {
            let withheld = self.room().saturating_sub(stretch.len);
            self.room -= withheld;
            let offered = input.records().len();
            let progress = fill(input, self);
            let is_stretch_over = self.is_full() || offered - input.records().len() >= stretch.len;
            self.room += withheld;
            let wants_more = is_stretch_over && matches!(progress, Ok(Progress::Paused));
            if !wants_more || self.is_full() || (stretch.must_pause)() {
                return progress;
            }
        }
    }

    /// Passes the records before the next mark to `visit`, and pauses once the outlet is full.
    #[inline(always)]
    pub(crate) fn fill_from<In>(
        &mut self,
        elements: &mut Drain<'_, In>,
        mut visit: impl FnMut(In, Output<'_, T>) -> Result<(), BoxError>,
    ) -> Result<Progress, BoxError> {
        loop {
            self.fill_spare_room(elements, &mut visit)?;
            if self.is_full() {
                return Ok(Progress::Paused);
            }
            if elements.records_before_mark() == 0 {
                return Ok(Progress::Done);
            }
            self.batch.make_spare_room(elements.is_timed());
        }
    }

    /// The loop checks for room just as a push does. The first push of each call then needs no code to
    /// grow the batch, so a function that pushes once has a plain loop, with its state in registers.
    ///
    /// Two things keep that so. `visit` is called in one place only, or user code is not inlined. And
    /// this is not `inline(always)`, which would lose the knowledge that nothing else points to `self`.
    #[inline]
    fn fill_spare_room<In>(
        &mut self,
        elements: &mut Drain<'_, In>,
        visit: &mut impl FnMut(In, Output<'_, T>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let is_timed = elements.is_timed();
        while self.batch.has_spare_room(is_timed)
            && let Some((record, time)) = elements.next_record()
        {
            visit(record, self.at(time))?;
            if self.is_full() {
                break;
            }
        }
        Ok(())
    }

    /// The main output.
    #[inline]
    pub fn batch(&mut self) -> &mut Batch<T> {
        &mut self.batch
    }

    /// The view that user code emits through, which stamps every record with `time`.
    #[inline]
    pub fn at(&mut self, time: Option<i64>) -> Output<'_, T> {
        Output { outlet: self, time, stamps: true }
    }

    /// Has [`mark`](Self::mark) skip the watermarks that make no difference at this resolution.
    /// The driver then calls [`catch_up`](Self::catch_up) after each call of the operator.
    pub fn skip_watermarks(&mut self, resolution: &Resolution) {
        self.resolution = coarse(resolution);
    }

    /// Says that no reader can see timestamps. An operator may then leave all of them out.
    pub fn allow_untimed(&mut self) {
        self.needs_timestamps = false;
    }

    /// Appends a mark to the main output and every side output.
    #[inline(always)]
    pub fn mark(&mut self, mark: Mark) {
        match mark {
            Mark::Watermark(time) if time < self.next_watermark => self.skipped = Some(time),
            Mark::Watermark(time) => self.pass_watermark(time),
            Mark::Idle | Mark::Active => {
                self.catch_up();
                self.mark_all(mark);
            }
        }
    }

    /// Appends the latest watermark, if that was skipped.
    #[inline]
    pub fn catch_up(&mut self) {
        if let Some(time) = self.skipped {
            self.pass_watermark(time);
        }
    }

    #[inline(never)]
    fn pass_watermark(&mut self, time: i64) {
        if let Some(resolution) = &self.resolution {
            self.next_watermark = resolution.next_boundary_after(time);
            self.skipped = None;
        }
        self.mark_all(Mark::Watermark(time));
    }

    #[inline]
    fn mark_all(&mut self, mark: Mark) {
        self.batch.mark(mark);
        if !self.sides.is_empty() {
            mark_sides(&mut self.sides, mark);
        }
    }

    /// The batch of a side output. Until this is first called, records sent there are dropped.
    pub fn side<S: Send + 'static>(&mut self, tag: OutputTag<S>) -> &mut Batch<S> {
        self.room = self.limit;
        if self.find(tag).is_none() {
            self.sides.push(Side::new(tag));
        }
        self.find(tag).expect("the side output exists by now")
    }

    /// How many records user code has sent to side outputs with no reader. Late records are not
    /// among them.
    pub fn unread(&self) -> u64 {
        self.unread
    }

    /// Where a stream with these `marks` is at the end of the main output.
    #[inline]
    pub fn marks_after(&self, mut marks: LegalMarks) -> LegalMarks {
        marks.follow(&self.batch);
        marks
    }

    /// Sends a record to a side output, and says whether that output has a reader.
    #[inline]
    pub(crate) fn push_side<S: 'static>(
        &mut self,
        tag: OutputTag<S>,
        record: S,
        time: Option<i64>,
    ) -> bool {
        let Some(side) = self.find(tag) else { return false };
        side.push(record, time);
        self.room = self.room.saturating_sub(1);
        true
    }

    /// Most operators have one side output, so only the first is tried in line.
    #[inline(always)]
    fn find<S: 'static>(&mut self, tag: OutputTag<S>) -> Option<&mut Batch<S>> {
        let (first, others) = self.sides.split_first_mut()?;
        first.batch_of(tag).or_else(|| find_among(others, tag))
    }
}

#[inline(never)]
fn find_among<S: 'static>(sides: &mut [Side], tag: OutputTag<S>) -> Option<&mut Batch<S>> {
    sides.iter_mut().find_map(|side| side.batch_of(tag))
}

/// A copy of `resolution`, if it lets any watermark be skipped.
fn coarse(resolution: &Resolution) -> Option<Resolution> {
    (!resolution.is_at_records()).then(|| resolution.clone())
}

fn mark_sides(sides: &mut [Side], mark: Mark) {
    sides.iter_mut().for_each(|side| (side.mark)(&mut *side.batch, mark));
}

impl<T> fmt::Debug for Outlet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outlet").field("room", &self.room()).finish_non_exhaustive()
    }
}
