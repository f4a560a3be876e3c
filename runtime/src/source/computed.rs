//! Sources that only compute, and so run on the workers.

use std::cell::RefCell;
use std::mem;
use std::ops::Range;

use catchment_collect::EngineError;
use catchment_core::BoxError;
use catchment_core::plumbing::Batch;

use crate::checkpoint::Part;
use crate::plan::{Keeps, Parallelism, Stage, Yield};
use crate::task::{Read, SourceContext, SourceLogic};
use crate::{DataStream, Environment};

impl Environment {
    /// A stream of the given records, which are gathered now. It has one subtask whatever the
    /// environment's parallelism, unless it is given more; they then take the records in turn.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let words = Environment::new().from_data("a b".split(' '));
    /// assert_eq!(words.execute_and_collect()?.try_to_vec()?, ["a", "b"]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "fromData", alias = "fromElements", alias = "fromCollection")]
    pub fn from_data<T: Send + 'static>(
        &self,
        records: impl IntoIterator<Item = T>,
    ) -> DataStream<T> {
        let records = Vec::from_iter(records);
        let stage =
            Stage::new("from_data").yields(Yield::Fixed(records.len())).keeps(Keeps::Count, None);
        let shares = RefCell::new(vec![Some(records)]);
        self.source(stage.parallelism(Parallelism::Fixed(1)), move |setup| {
            let mut shares = shares.borrow_mut();
            if shares.len() < setup.place.subtasks {
                *shares = deal(shares[0].take().unwrap_or_default(), setup.place.subtasks);
            }
            // The records are moved out, so a later attempt finds none.
            let share = shares[setup.place.subtask].take();
            Generate::new(Kind::Data, share.map(|share| |_, _, _: &mut u64| share))
        })
    }

    /// A stream of the numbers in `range`. Its subtasks take them in turn.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let numbers = Environment::new().from_sequence(5..8);
    /// assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, [5, 6, 7]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "fromSequence")]
    pub fn from_sequence(&self, range: Range<u64>) -> DataStream<u64> {
        let Range { start, end } = range;
        self.source(Stage::new("from_sequence").keeps(Keeps::Position, None), move |_| {
            let open = move |subtask: usize, subtasks: usize, skip: &mut u64| {
                let first = start.saturating_add(subtask as u64);
                let step = subtasks as u64;
                let indices = mem::take(skip)..end.saturating_sub(first).div_ceil(step);
                indices.map(move |index| first + index * step)
            };
            Generate::new(Kind::Sequence { start }, Some(open))
        })
    }

    /// A stream in which each subtask emits the records of `records(subtask, subtasks)`.
    ///
    /// The iterator may be endless, but it runs on a worker and must not block: for that there
    /// is [`from_iter`](Self::from_iter). With checkpoints it must give the same records each time,
    /// since it replays by skipping those that it had emitted.
    ///
    /// ```
    /// # use catchment::{Environment, testing::assert_that};
    /// let numbers = Environment::new()
    ///     .generate(|subtask, subtasks| (subtask..5).step_by(subtasks))
    ///     .set_parallelism(2);
    /// assert_that(numbers.execute_and_collect()?.try_to_vec()?).equals_in_any_order(0..5);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn generate<I, F>(&self, records: F) -> DataStream<I::Item>
    where
        I: IntoIterator<Item: Send, IntoIter: Send> + 'static,
        F: FnOnce(usize, usize) -> I + Clone + Send + 'static,
    {
        self.source(Stage::new("generate").keeps(Keeps::Position, None), move |_| {
            let records = records.clone();
            let open = move |subtask, subtasks, _: &mut u64| records(subtask, subtasks);
            Generate::new(Kind::Generated, Some(open))
        })
    }
}

/// Gives the records to so many subtasks in turn.
fn deal<T>(records: Vec<T>, subtasks: usize) -> Vec<Option<Vec<T>>> {
    let share_len = records.len() / subtasks + 1;
    let mut shares: Vec<_> = (0..subtasks).map(|_| Vec::with_capacity(share_len)).collect();
    for (record, subtask) in records.into_iter().zip((0..subtasks).cycle()) {
        shares[subtask].push(record);
    }
    shares.into_iter().map(Some).collect()
}

/// The most records that one read skips.
const SKIPPED_AT_ONCE: u64 = 1 << 16;

enum Kind {
    Data,
    Sequence { start: u64 },
    Generated,
}

impl Kind {
    fn name(&self) -> String {
        match self {
            Self::Data => "given records".to_owned(),
            Self::Sequence { start } => format!("sequence from {start}"),
            Self::Generated => "generated records".to_owned(),
        }
    }
}

struct Generate<F, I: IntoIterator> {
    kind: Kind,
    /// It may also skip records, if it has a quick way.
    open: Option<F>,
    records: Option<I::IntoIter>,
    /// How many records a checkpoint includes, that have yet to be skipped.
    skip: u64,
    is_stopped: bool,
}

impl<F: FnOnce(usize, usize, &mut u64) -> I, I: IntoIterator> Generate<F, I> {
    fn new(kind: Kind, open: Option<F>) -> Self {
        Self { kind, open, records: None, skip: 0, is_stopped: false }
    }
}

impl<F, I> SourceLogic for Generate<F, I>
where
    F: FnOnce(usize, usize, &mut u64) -> I + Send + 'static,
    I: IntoIterator<Item: Send, IntoIter: Send> + 'static,
{
    type Record = I::Item;

    fn read(&mut self, out: &mut Batch<I::Item>, cx: &SourceContext<'_>) -> Result<Read, BoxError> {
        if self.is_stopped {
            return Ok(Read::Finished);
        }
        if let Some(open) = self.open.take() {
            self.records =
                Some(open(cx.place.subtask, cx.place.subtasks, &mut self.skip).into_iter());
        }
        if cfg!(feature = "checkpoints")
            && let (Some(records), count @ 1..) =
                (&mut self.records, self.skip.min(SKIPPED_AT_ONCE))
        {
            records.nth(count as usize - 1).ok_or(EngineError::ReplayedTooFew)?;
            self.skip -= count;
            return Ok(Read::More);
        }
        // As a local, the iterator can stay in registers.
        let mut records = self.records.take().ok_or(EngineError::SourceConsumed)?;
        let out = out.untimed();
        for end in cx.stretch_ends() {
            out.extend(records.by_ref().take(end - out.len()));
            if out.len() < end {
                return Ok(Read::Finished);
            }
        }
        self.records = Some(records);
        Ok(Read::More)
    }

    fn stop(&mut self) {
        self.is_stopped = true;
    }

    fn kind(&self) -> String {
        self.kind.name()
    }

    fn resume(&mut self, part: &Part) -> Result<(), BoxError> {
        self.skip = part.records;
        Ok(())
    }
}
