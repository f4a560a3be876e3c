//! Operators that look at one record at a time.

use std::convert::Infallible;

use catchment_core::{BoxError, Output, ops};

use crate::DataStream;
use crate::plan::{Stage, Yield};

impl<T: Send + 'static> DataStream<T> {
    /// Turns each record into one other.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let squares = Environment::new().from_sequence(1..4).map(|n| n * n);
    /// assert_eq!(squares.execute_and_collect()?.try_to_vec()?, [1, 4, 9]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn map<U, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(T) -> U + Clone + Send + 'static,
    {
        self.apply(one_each("map"), move || ops::map(function.clone()))
    }

    /// Like [`map`](Self::map), but an error fails the job, and can be downcast from its error.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let numbers = Environment::new().from_data(["1", "x"]).try_map(|text| text.parse::<u8>());
    /// let mut numbers = numbers.execute_and_collect()?;
    /// assert_eq!(numbers.next().unwrap()?, 1);
    /// let error = numbers.next().unwrap().unwrap_err();
    /// assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_map<U, E, F>(self, mut function: F) -> DataStream<U>
    where
        U: Send + 'static,
        E: Into<BoxError>,
        F: FnMut(T) -> Result<U, E> + Clone + Send + 'static,
    {
        let function = move |record| function(record).map(Some).map_err(Into::<BoxError>::into);
        self.apply(one_each("try_map"), move || ops::try_filter_map(function.clone()))
    }

    /// Keeps the records that `keep` approves of.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let odd = Environment::new().from_sequence(0..5).filter(|n| n % 2 == 1);
    /// assert_eq!(odd.execute_and_collect()?.try_to_vec()?, [1, 3]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn filter<F>(self, keep: F) -> Self
    where
        F: FnMut(&T) -> bool + Clone + Send + 'static,
    {
        self.apply(one_each("filter"), move || ops::filter(keep.clone()))
    }

    /// Turns each record into one other, or none.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let numbers = Environment::new().from_data(["1", "x"]).filter_map(|t| t.parse::<u8>().ok());
    /// assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, [1]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn filter_map<U, F>(self, mut function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(T) -> Option<U> + Clone + Send + 'static,
    {
        let function = move |record| Ok::<_, Infallible>(function(record));
        self.apply(one_each("filter_map"), move || ops::try_filter_map(function.clone()))
    }

    /// Turns each record into any number of others. The iterator is read only as fast as the
    /// job consumes it, so it may be long or endless. It cannot borrow from the record, as
    /// `line.split(' ')` does: for that there is [`flat_map_into`](Self::flat_map_into).
    ///
    /// ```
    /// # use catchment::Environment;
    /// let counts = Environment::new().from_data([2, 3]).flat_map(|n| 0..n);
    /// assert_eq!(counts.execute_and_collect()?.try_to_vec()?, [0, 1, 0, 1, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "flatMap")]
    pub fn flat_map<I, F>(self, function: F) -> DataStream<I::Item>
    where
        I: IntoIterator<Item: Send, IntoIter: Send> + 'static,
        F: FnMut(T) -> I + Clone + Send + 'static,
    {
        self.apply(many_each("flat_map"), move || ops::flat_map(function.clone()))
    }

    /// Like [`flat_map`](Self::flat_map), but the function emits through an [`Output`], so it can
    /// borrow from the record and use [side outputs](Self::side_output). What one call emits is
    /// held in memory until the call returns.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let lengths = Environment::new()
    ///     .from_data(["to be or".to_owned()])
    ///     .flat_map_into(|line, out| out.extend(line.split_whitespace().map(str::len)));
    /// assert_eq!(lengths.execute_and_collect()?.try_to_vec()?, [2, 2, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn flat_map_into<U, F>(self, mut function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(T, &mut Output<'_, U>) + Clone + Send + 'static,
    {
        self.emit(many_each("flat_map_into").with_side_outputs(), move |record, out| {
            function(record, out);
            Ok::<(), BoxError>(())
        })
    }

    /// Like [`flat_map_into`](Self::flat_map_into), but an error fails the job. It serves as the
    /// fallible form of `filter` and `flat_map` too.
    ///
    /// ```
    /// # use catchment::{BoxError, Environment};
    /// let numbers = Environment::new().from_data(["1 2", "3"]).try_flat_map_into(|line, out| {
    ///     for word in line.split(' ') {
    ///         out.push(word.parse::<u8>()?);
    ///     }
    ///     Ok(())
    /// });
    /// assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, [1, 2, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_flat_map_into<U, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(T, &mut Output<'_, U>) -> Result<(), BoxError> + Clone + Send + 'static,
    {
        self.emit(many_each("try_flat_map_into").with_side_outputs(), function)
    }

    /// Shows each record to `function`, and passes it on.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let (seen, received) = std::sync::mpsc::channel();
    /// let numbers = Environment::new().from_data([1, 2]).inspect(move |&n| seen.send(n).unwrap());
    /// assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, Vec::from_iter(received));
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn inspect<F>(self, mut function: F) -> Self
    where
        F: FnMut(&T) + Clone + Send + 'static,
    {
        let keep = move |record: &T| {
            function(record);
            true
        };
        self.apply(one_each("inspect"), move || ops::filter(keep.clone()))
    }

    /// Adds a stage that calls `function` with each record and an output.
    pub(crate) fn emit<U, E, F>(self, stage: Stage, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        E: Into<BoxError>,
        F: FnMut(T, &mut Output<'_, U>) -> Result<(), E> + Clone + Send + 'static,
    {
        self.apply(stage, move || {
            let mut function = function.clone();
            ops::emit(move |record, out| function(record, out).map_err(Into::into))
        })
    }
}

#[track_caller]
fn one_each(name: &str) -> Stage {
    Stage::new(name).yields(Yield::OneEach)
}

#[track_caller]
fn many_each(name: &str) -> Stage {
    Stage::new(name).yields(Yield::ManyEach)
}
