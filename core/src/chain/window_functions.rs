//! What becomes of a window's records.

use core::cmp::Ordering;
use core::ops::AddAssign;

use super::{Chain, WindowedChain};
use crate::ops::window;
use crate::windows::{Aggregate, Assigner, Window, Windowed};
use crate::{KeySelector, Output};

impl<'a, In: 'a, T, S, A, Time> WindowedChain<'a, In, T, S, A, Time>
where
    T: Send + 'static,
    S: KeySelector<T>,
    A: Assigner<T>,
{
    /// Combines each window's records into one, two at a time and in order of arrival.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, windows::Count};
    /// let sums = CollectingSink::new();
    /// let mut pipeline = Chain::<u32>::new(|| 0)
    ///     .window_all(Count::of(3).every(1))
    ///     .in_any_order()
    ///     .reduce(|a, b| a + b)
    ///     .sink_to(&sums)?;
    /// (1..5).try_for_each(|n| pipeline.push(n))?;
    /// assert_eq!(sums.elements(), [1, 3, 6, 9]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn reduce<F>(self, function: F) -> Chain<'a, In, T, Time>
    where
        T: Clone,
        F: FnMut(T, T) -> T + Send + 'static,
    {
        self.apply(window::reduce(function, |result: Windowed<S::Key, T>| result.value))
    }

    /// Like [`reduce`](Self::reduce), and each result comes with its key and window.
    ///
    /// ```
    /// # use catchment_core::{chain::Chain, windows::Session};
    /// # use core::time::Duration;
    /// let mut peaks = Vec::new();
    /// let mut pipeline = Chain::<u8>::timed(|| 0)
    ///     .window_all(Session::with_gap(Duration::from_millis(10)))
    ///     .reduce_windowed(u8::max)
    ///     .for_each(|peak| peaks.push((peak.window.end(), peak.value)))?;
    /// pipeline.push_at(9, 0)?;
    /// pipeline.push_at(4, 8)?;
    /// pipeline.finish()?;
    /// assert_eq!(peaks, [(18, 9)]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn reduce_windowed<F>(self, function: F) -> Chain<'a, In, Windowed<S::Key, T>, Time>
    where
        T: Clone,
        F: FnMut(T, T) -> T + Send + 'static,
    {
        self.apply(window::reduce(function, |result| result))
    }

    /// Folds each window's records into an accumulator of another type, as they arrive.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, windows::{Aggregate, Count}};
    /// #[derive(Clone)]
    /// struct PinsSeen;
    ///
    /// impl Aggregate<u8> for PinsSeen {
    ///     type Accumulator = u32;
    ///     type Output = u32;
    ///
    ///     fn create_accumulator(&mut self) -> u32 { 0 }
    ///     fn add(&mut self, mask: &mut u32, pin: &u8) { *mask |= 1 << pin }
    ///     fn merge(&mut self, mask: &mut u32, other: u32) { *mask |= other }
    ///     fn result(&mut self, mask: u32) -> u32 { mask.count_ones() }
    /// }
    ///
    /// let seen = CollectingSink::new();
    /// let pins = Chain::new(|| 0).window_all(Count::of(3)).aggregate(PinsSeen);
    /// let mut pipeline = pins.map(|result| result.value).sink_to(&seen)?;
    /// [7, 8, 7].into_iter().try_for_each(|pin| pipeline.push(pin))?;
    /// assert_eq!(seen.elements(), [2]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn aggregate<F>(self, aggregate: F) -> Chain<'a, In, Windowed<S::Key, F::Output>, Time>
    where
        F: Aggregate<T, Output: Send>,
    {
        self.apply(window::aggregate(aggregate))
    }

    /// Counts each window's records. See [`side_output_late_data`](Self::side_output_late_data)
    /// for an example.
    #[track_caller]
    pub fn count(self) -> Chain<'a, In, Windowed<S::Key, u64>, Time> {
        self.sum(|_| 1)
    }

    /// Adds up what `term` gives for each of a window's records, with `+=`. An integer that
    /// overflows fails the pipeline with [`SumOverflow`](crate::windows::SumOverflow). See the
    /// [module](super) for an example.
    #[track_caller]
    pub fn sum<N, F>(self, term: F) -> Chain<'a, In, Windowed<S::Key, N>, Time>
    where
        N: AddAssign + Default + Clone + Send + 'static,
        F: FnMut(&T) -> N + Clone + Send + 'static,
    {
        self.apply(window::sum(term))
    }

    /// Emits each window's record with the least `measure`. Of equals the first to arrive wins,
    /// and NaN loses to every number.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, windows::Count};
    /// let floors = CollectingSink::new();
    /// let mut pipeline = Chain::<f32>::new(|| 0)
    ///     .window_all(Count::of(2))
    ///     .min_by(|&volts| volts)
    ///     .window_all(Count::of(2))
    ///     .max_by(|&volts| volts)
    ///     .sink_to(&floors)?;
    /// [3.1, 3.3, 3.4, 3.2].into_iter().try_for_each(|volts| pipeline.push(volts))?;
    /// assert_eq!(floors.elements(), [3.2]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn min_by<M, F>(self, measure: F) -> Chain<'a, In, T, Time>
    where
        T: Clone,
        M: PartialOrd + 'static,
        F: FnMut(&T) -> M + Send + 'static,
    {
        self.apply(window::extreme(Ordering::Less, measure))
    }

    /// Like [`min_by`](Self::min_by), for the greatest `measure`.
    #[track_caller]
    pub fn max_by<M, F>(self, measure: F) -> Chain<'a, In, T, Time>
    where
        T: Clone,
        M: PartialOrd + 'static,
        F: FnMut(&T) -> M + Send + 'static,
    {
        self.apply(window::extreme(Ordering::Greater, measure))
    }

    /// Keeps each window's records, and calls `function` with the key, the window and all of them
    /// when it fires. They are in order of arrival, except in sessions that have merged, and the
    /// function may reorder them.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain};
    /// let medians = CollectingSink::new();
    /// let mut pipeline = Chain::<u8>::new(|| 0)
    ///     .key_by(|n| n % 2)
    ///     .count_window(3)
    ///     .process(|key, _window, records, out| {
    ///         records.sort_unstable();
    ///         out.push((key, records[records.len() / 2]));
    ///     })
    ///     .sink_to(&medians)?;
    /// [9, 1, 5].into_iter().try_for_each(|n| pipeline.push(n))?;
    /// assert_eq!(medians.elements(), [(1, 5)]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn process<U, F>(self, function: F) -> Chain<'a, In, U, Time>
    where
        T: Clone,
        U: Send + 'static,
        F: FnMut(S::Key, Window, &mut [T], &mut Output<'_, U>) + Send + 'static,
    {
        self.apply(window::process(function)).with_side_outputs()
    }
}
