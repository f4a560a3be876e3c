//! Operators that look at one record at a time.

use core::convert::Infallible;

use super::Chain;
use crate::process::{AnyProcessResult, ProcessContext};
use crate::{BoxError, Output, ops};

impl<'a, In: 'a, T: Send + 'a, Time> Chain<'a, In, T, Time> {
    /// Turns each record into one other.
    ///
    /// ```
    /// # use catchment_core::chain::Chain;
    /// let (mut seen, mut squares) = (0, Vec::new());
    /// let mut pipeline = Chain::<&str>::new(|| 0)
    ///     .filter_map(|text| text.parse::<u32>().ok())
    ///     .flat_map(|n| 0..n)
    ///     .inspect(|_| seen += 1)
    ///     .filter(|n| n % 2 == 1)
    ///     .map(|n| n * n)
    ///     .for_each(|square| squares.push(square))?;
    /// pipeline.push("x")?;
    /// pipeline.push("6")?;
    /// pipeline.finish()?;
    /// assert_eq!((seen, squares), (6, vec![1, 9, 25]));
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn map<U, F>(self, function: F) -> Chain<'a, In, U, Time>
    where
        U: Send + 'a,
        F: FnMut(T) -> U + Send + 'a,
    {
        self.apply(ops::map(function))
    }

    /// Like [`map`](Self::map), but an error fails the pipeline.
    ///
    /// ```
    /// # use catchment_core::chain::{Chain, ChainError};
    /// let mut pipeline = Chain::<&str>::new(|| 0).try_map(str::parse::<u8>).for_each(drop)?;
    /// pipeline.push("1")?;
    /// let Err(ChainError::Failed { error, .. }) = pipeline.push("x") else { panic!() };
    /// assert!(error.is::<core::num::ParseIntError>());
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_map<U, E, F>(self, mut function: F) -> Chain<'a, In, U, Time>
    where
        U: Send + 'a,
        E: Into<BoxError> + 'a,
        F: FnMut(T) -> Result<U, E> + Send + 'a,
    {
        self.apply(ops::try_filter_map(move |record| function(record).map(Some)))
    }

    /// Keeps the records that `keep` approves of. See [`map`](Self::map) for an example.
    pub fn filter<F>(self, keep: F) -> Self
    where
        F: FnMut(&T) -> bool + Send + 'a,
    {
        self.apply(ops::filter(keep))
    }

    /// Turns each record into one other, or none. See [`map`](Self::map) for an example.
    pub fn filter_map<U, F>(self, mut function: F) -> Chain<'a, In, U, Time>
    where
        U: Send + 'a,
        F: FnMut(T) -> Option<U> + Send + 'a,
    {
        self.apply(ops::try_filter_map(move |record| Ok::<_, Infallible>(function(record))))
    }

    /// Turns each record into any number of others. The iterator is read a few records at a time,
    /// so a long one takes no memory. See [`map`](Self::map) for an example.
    pub fn flat_map<I, F>(self, function: F) -> Chain<'a, In, I::Item, Time>
    where
        I: IntoIterator<Item: Send, IntoIter: Send> + 'a,
        F: FnMut(T) -> I + Send + 'a,
    {
        self.apply(ops::flat_map(function))
    }

    /// Like [`flat_map`](Self::flat_map), but the function emits through an [`Output`], so it can
    /// borrow from the record. What one call emits is held in memory until the call returns. See
    /// [`side_output`](Self::side_output) for an example.
    pub fn flat_map_into<U, F>(self, mut function: F) -> Chain<'a, In, U, Time>
    where
        U: Send + 'a,
        F: FnMut(T, &mut Output<'_, U>) + Send + 'a,
    {
        self.try_flat_map_into(move |record, out| {
            function(record, out);
            Ok::<_, BoxError>(())
        })
    }

    /// Like [`flat_map_into`](Self::flat_map_into), but an error fails the pipeline. It serves as
    /// the fallible form of `filter` and `flat_map` too.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain};
    /// let numbers = CollectingSink::new();
    /// let mut pipeline = Chain::<&str>::new(|| 0)
    ///     .try_flat_map_into(|line, out| {
    ///         for word in line.split(' ') {
    ///             out.push(word.parse::<u8>()?);
    ///         }
    ///         Ok::<_, core::num::ParseIntError>(())
    ///     })
    ///     .sink_to(&numbers)?;
    /// assert!(pipeline.push("1 2 x 4").is_err());
    /// assert_eq!(numbers.elements(), [1, 2]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_flat_map_into<U, E, F>(self, mut function: F) -> Chain<'a, In, U, Time>
    where
        U: Send + 'a,
        E: Into<BoxError> + 'a,
        F: FnMut(T, &mut Output<'_, U>) -> Result<(), E> + Send + 'a,
    {
        self.apply(ops::emit(move |record, out| function(record, out).map_err(Into::into)))
            .with_side_outputs()
    }

    /// Shows each record to `function`, and passes it on. See [`map`](Self::map) for an example.
    pub fn inspect<F>(self, mut function: F) -> Self
    where
        F: FnMut(&T) + Send + 'a,
    {
        self.filter(move |record| {
            function(record);
            true
        })
    }

    /// Calls `function` with each record and a context, through which it reads the time and emits
    /// to the main and [side](Self::side_output) outputs. It may return a
    /// `Result<(), E>`, whose error fails the pipeline.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain};
    /// let arrivals = CollectingSink::new();
    /// let mut pipeline = Chain::<char>::new(|| 1_500)
    ///     .process(|key, cx| cx.push((key, cx.current_processing_time())))
    ///     .sink_to(&arrivals)?;
    /// pipeline.push('a')?;
    /// assert_eq!(arrivals.elements(), [('a', 1_500)]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn process<U, R, F>(self, mut function: F) -> Chain<'a, In, U, Time>
    where
        U: Send + 'a,
        R: AnyProcessResult + 'a,
        F: FnMut(T, &mut ProcessContext<'_, U>) -> R + Send + 'a,
    {
        self.apply(ops::process(ops::admit_all(), move |record, cx| {
            function(record, cx).into_boxed()
        }))
        .with_side_outputs()
    }
}
