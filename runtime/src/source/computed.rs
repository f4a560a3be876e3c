//! Sources that only compute, and so run on the workers.

use std::ops::Range;

use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, Context, Operator, Outlet, Progress};

use crate::graph::{Parallelism, Stage};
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
        let mut shares = vec![Vec::from_iter(records)];
        self.source(Stage::new("from_data").parallelism(Parallelism::Fixed(1)), move |setup| {
            if shares.len() < setup.subtasks {
                let all = shares.remove(0);
                shares.resize_with(setup.subtasks, || {
                    Vec::with_capacity(all.len() / setup.subtasks + 1)
                });
                all.into_iter()
                    .zip((0..setup.subtasks).cycle())
                    .for_each(|(x, i)| shares[i].push(x));
            }
            let share = std::mem::take(&mut shares[setup.subtask]);
            Generate::new(|_, _| share)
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
        self.source(Stage::new("from_sequence"), move |_| {
            Generate::new(move |subtask, subtasks| {
                let (first, step) = (start.saturating_add(subtask as u64), subtasks as u64);
                (0..end.saturating_sub(first).div_ceil(step)).map(move |index| first + index * step)
            })
        })
    }

    /// A stream in which each subtask emits the records of `records(subtask, subtasks)`.
    ///
    /// The iterator may be endless, but it runs on a worker and must not block: for that there
    /// is [`from_iter`](Self::from_iter).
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
        self.source(Stage::new("generate"), move |_| Generate::new(records.clone()))
    }
}

struct Generate<F, I: IntoIterator> {
    open: Option<F>,
    records: Option<I::IntoIter>,
}

impl<F: FnOnce(usize, usize) -> I, I: IntoIterator> Generate<F, I> {
    fn new(open: F) -> Self {
        Self { open: Some(open), records: None }
    }
}

impl<F: FnOnce(usize, usize) -> I, I: IntoIterator> Operator<(), I::Item> for Generate<F, I> {
    fn process(
        &mut self,
        _: &mut Batch<()>,
        out: &mut Outlet<I::Item>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        if let Some(open) = self.open.take() {
            self.records = Some(open(cx.subtask, cx.subtasks).into_iter());
        }
        // As a local, the iterator can stay in registers.
        let Some(mut records) = self.records.take() else { return Ok(Progress::Done) };
        let room = out.room();
        out.batch().untimed().extend(records.by_ref().take(room));
        self.records = out.is_full().then_some(records);
        Ok(if self.records.is_some() { Progress::Paused } else { Progress::Done })
    }

    fn stop(&mut self) {
        (self.open, self.records) = (None, None);
    }
}
