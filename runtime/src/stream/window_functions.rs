//! What becomes of a window's records.

use std::cmp::Ordering;
use std::ops::AddAssign;

use catchment_core::ops::window;

use crate::plan::{Order, Stage};
use crate::windows::{Aggregate, Assigner, Window, Windowed};
use crate::{DataStream, KeySelector, Output, Persists, WindowedStream};

impl<T: Send + 'static, S: KeySelector<T>, A: Assigner<T>, P> WindowedStream<T, S, A, P> {
    /// Combines each window's records into one, two at a time and in order of arrival.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks, windows::Tumbling};
    /// # use std::time::Duration;
    /// let totals = Environment::new()
    ///     .from_data([("a", 1), ("a", 2), ("a", 10)])
    ///     .assign_timestamps(|&(_, time)| time, Watermarks::monotonic())
    ///     .key_by(|&(key, _)| key)
    ///     .window(Tumbling::of(Duration::from_millis(10)))
    ///     .reduce(|(key, a), (_, b)| (key, a + b));
    /// assert_eq!(totals.execute_and_collect()?.try_to_vec()?, [("a", 3), ("a", 10)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn reduce<F>(self, function: F) -> DataStream<T>
    where
        T: Clone,
        P: Persists<S::Key, T>,
        F: FnMut(T, T) -> T + Clone + Send + 'static,
    {
        let stage = self.fold_stage("window_reduce");
        self.fold(stage, move || {
            window::reduce(function.clone(), |result: Windowed<S::Key, T>| result.value)
        })
    }

    /// Like [`reduce`](Self::reduce), and each result comes with its key and window.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks, windows::Tumbling};
    /// # use std::time::Duration;
    /// let latest = Environment::new()
    ///     .from_data([1, 2, 15])
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .window_all(Tumbling::of(Duration::from_millis(10)))
    ///     .reduce_windowed(i64::max)
    ///     .map(|latest| (latest.window.end(), latest.value));
    /// assert_eq!(latest.execute_and_collect()?.try_to_vec()?, [(10, 2), (20, 15)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn reduce_windowed<F>(self, function: F) -> DataStream<Windowed<S::Key, T>>
    where
        T: Clone,
        P: Persists<S::Key, T>,
        F: FnMut(T, T) -> T + Clone + Send + 'static,
    {
        let stage = self.fold_stage("window_reduce");
        self.fold(stage, move || window::reduce(function.clone(), |r| r))
    }

    /// Folds each window's records into an accumulator of another type, as they arrive.
    ///
    /// ```
    /// # use catchment::{Environment, windows::{Aggregate, Count}};
    /// # use std::collections::HashSet;
    /// #[derive(Clone)]
    /// struct Distinct;
    ///
    /// impl Aggregate<u8> for Distinct {
    ///     type Accumulator = HashSet<u8>;
    ///     type Output = usize;
    ///
    ///     fn create_accumulator(&mut self) -> HashSet<u8> { HashSet::new() }
    ///     fn add(&mut self, seen: &mut HashSet<u8>, record: &u8) { seen.insert(*record); }
    ///     fn merge(&mut self, seen: &mut HashSet<u8>, other: HashSet<u8>) { seen.extend(other); }
    ///     fn result(&mut self, seen: HashSet<u8>) -> usize { seen.len() }
    /// }
    ///
    /// let distinct = Environment::new().from_data([7, 8, 7]).window_all(Count::of(3));
    /// let distinct = distinct.aggregate(Distinct).map(|result| result.value);
    /// assert_eq!(distinct.execute_and_collect()?.try_to_vec()?, [2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn aggregate<F>(self, aggregate: F) -> DataStream<Windowed<S::Key, F::Output>>
    where
        F: Aggregate<T, Output: Send + 'static>,
        P: Persists<S::Key, F::Accumulator>,
    {
        let stage = self.fold_stage("window_aggregate");
        self.fold(stage, move || window::aggregate(aggregate.clone()))
    }

    /// Counts each window's records.
    ///
    /// ```
    /// # use catchment::{Environment, windows::Count};
    /// let counts = Environment::new().from_sequence(0..3).window_all(Count::of(2).every(1)).count();
    /// assert_eq!(counts.map(|count| count.value).execute_and_collect()?.try_to_vec()?, [1, 2, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn count(self) -> DataStream<Windowed<S::Key, u64>>
    where
        P: Persists<S::Key, u64>,
    {
        self.fold(Stage::new("window_count").order(Order::Commutes), window::count)
    }

    /// Adds up what `term` gives for each of a window's records, with `+=`. Sliding windows and
    /// parallel jobs use partial sums, so a float may round differently than it would in order of
    /// arrival. An integer that overflows fails the job with [`SumOverflow`](crate::windows::SumOverflow).
    ///
    /// ```
    /// # use catchment::Environment;
    /// let fares = Environment::new().from_data([("ann", 1.5), ("ann", 2.0)]);
    /// let tips = fares.key_by(|fare| fare.0).count_window(2).sum(|fare| fare.1);
    /// let tips = tips.map(|tips| (tips.key, tips.value));
    /// assert_eq!(tips.execute_and_collect()?.try_to_vec()?, [("ann", 3.5)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn sum<N, F>(self, term: F) -> DataStream<Windowed<S::Key, N>>
    where
        N: AddAssign + Default + Clone + Send + 'static,
        F: FnMut(&T) -> N + Clone + Send + 'static,
        P: Persists<S::Key, N>,
    {
        self.fold(Stage::new("window_sum").order(Order::Commutes), move || {
            window::sum(term.clone())
        })
    }

    /// Emits each window's record with the least `measure`. Of equals the first to arrive wins,
    /// and NaN loses to every number.
    ///
    /// ```
    /// # use catchment::{Environment, windows::Count};
    /// let words = Environment::new().from_data(["one", "to", "be"]).window_all(Count::of(3));
    /// assert_eq!(words.min_by(|word| word.len()).execute_and_collect()?.try_to_vec()?, ["to"]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "minBy")]
    pub fn min_by<M, F>(self, measure: F) -> DataStream<T>
    where
        T: Clone,
        P: Persists<S::Key, T>,
        M: PartialOrd + 'static,
        F: FnMut(&T) -> M + Clone + Send + 'static,
    {
        let make = move || window::extreme(Ordering::Less, measure.clone());
        self.fold(Stage::new("window_min_by"), make)
    }

    /// Like [`min_by`](Self::min_by), for the greatest `measure`.
    ///
    /// ```
    /// # use catchment::{Environment, windows::Count};
    /// let tips = Environment::new().from_data([f64::NAN, 2.5, 1.0]).window_all(Count::of(3));
    /// assert_eq!(tips.max_by(|&tip| tip).execute_and_collect()?.try_to_vec()?, [2.5]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "maxBy")]
    pub fn max_by<M, F>(self, measure: F) -> DataStream<T>
    where
        T: Clone,
        P: Persists<S::Key, T>,
        M: PartialOrd + 'static,
        F: FnMut(&T) -> M + Clone + Send + 'static,
    {
        let make = move || window::extreme(Ordering::Greater, measure.clone());
        self.fold(Stage::new("window_max_by"), make)
    }

    /// Keeps each window's records, and calls `function` with the key, the window and all of them
    /// when it fires. They are in order of arrival, except in sessions that have merged, and the
    /// function may reorder them. When a window of more than 256 records fires early or late,
    /// it is not copied, so later firings see what that one changed.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let medians = Environment::new().from_data([9, 1, 5]).key_by(|n| n % 2).count_window(3);
    /// let medians = medians.process(|key, _window, records, out| {
    ///     records.sort();
    ///     out.push((key, records[records.len() / 2]));
    /// });
    /// assert_eq!(medians.execute_and_collect()?.try_to_vec()?, [(1, 5)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "ProcessWindowFunction", alias = "apply")]
    pub fn process<U, F>(self, function: F) -> DataStream<U>
    where
        T: Clone,
        P: Persists<S::Key, T>,
        U: Send + 'static,
        F: FnMut(S::Key, Window, &mut [T], &mut Output<'_, U>) + Clone + Send + 'static,
    {
        self.apply(Stage::new("window_process").with_side_outputs(), move || {
            let mut function = function.clone();
            window::process(move |key, window, records, out| function(key, window, records, out))
        })
    }
}
