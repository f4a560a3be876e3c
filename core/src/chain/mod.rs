//! A stream job with no runtime: one input, one line of operators and one sink.
//!
//! A [`Chain`] has the methods of `catchment`'s `DataStream`, and runs the same operators. Giving it
//! a sink makes it a [`Pipeline`], which does all its work inside your calls.
//!
//! ```
//! use core::time::Duration;
//! use catchment_core::chain::Chain;
//! use catchment_core::time::Watermarks;
//! use catchment_core::windows::Tumbling;
//!
//! let mut sums = Vec::new();
//! let mut pipeline = Chain::<(char, i64, u32)>::new(|| 0)
//!     .assign_timestamps(|&(_, millis, _)| millis, Watermarks::monotonic())
//!     .key_by(|&(sensor, _, _)| sensor)
//!     .window(Tumbling::of(Duration::from_secs(1)))
//!     .sum(|&(_, _, value)| value)
//!     .for_each(|sum| sums.push((sum.key, sum.window.end(), sum.value)))?;
//!
//! for reading in [('a', 100, 2), ('a', 900, 3), ('b', 1_200, 7)] {
//!     pipeline.push(reading)?;
//! }
//! pipeline.finish()?;
//! assert_eq!(sums, [('a', 1_000, 5), ('b', 2_000, 7)]);
//! # Ok::<(), catchment_core::chain::ChainError>(())
//! ```
//!
//! - **Memory.** Buffers and state grow to what the job needs, and are then used again, so a steady
//!   pipeline allocates nothing. Only [`WindowedChain::process`] goes on allocating, if its windows
//!   differ much in size. A failed allocation aborts, as a `Vec`'s does.
//! - **Functions** are `Send`, so that a pipeline is. They may borrow for `'a`, but for key
//!   functions and those of windows, which are `'static`.
//! - **Mistakes,** such as a window of no size, are returned by the method that adds the sink.

mod clock;
mod error;
mod expiry;
mod keyed;
mod pipeline;
mod sink;
mod sort;
mod stage;
mod time;
mod transform;
mod window;
mod window_functions;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;
use core::panic::Location;

pub use error::ChainError;
pub use expiry::ExpiringChain;
pub use keyed::KeyedChain;
pub use pipeline::{Pipeline, Summary};
pub use sort::SortedChain;
use stage::{BoxedOperator, BoxedStage, OnLate, OperatorStage, Readers, SideReader};
pub use window::WindowedChain;

use crate::OutputTag;
use crate::plumbing::Operator;
use crate::time::{Clock, TimeError, TimeUnit, Timed, Untimed};

/// A job that is being built, which takes records of type `In` and so far turns them into `T`.
///
/// `Time` says whether the input comes with timestamps. See the [module](self) for an example.
#[must_use = "a chain does nothing until it is given a sink"]
pub struct Chain<'a, In, T = In, Time = Untimed> {
    /// Or else the first mistake, which waits for the sink to return it.
    assemble: Result<Assemble<'a, In, T>, ChainError>,
    /// The readers of the last operator's side outputs. `None` if it can have none.
    sides: Option<Vec<SideReader<'a, T>>>,
    /// Whether the records have timestamps at this point.
    is_timed: bool,
    unit: TimeUnit,
    has_operators: bool,
    clock: Box<dyn Clock + 'a>,
    time: PhantomData<Time>,
}

/// Given what reads the last operator, makes the stages from last to first, and returns the first.
type Assemble<'a, In, T> = Box<dyn FnOnce(Readers<'a, T>) -> BoxedStage<'a, In> + Send + 'a>;

impl<'a, T: 'a> Chain<'a, T> {
    /// Starts a chain that is fed by [`Pipeline::push`].
    ///
    /// `clock` gives the processing time in milliseconds, and any `Fn() -> i64` is one. A chain that
    /// does not use processing time can pass `|| 0`. If the clock falls, the pipeline's time stands
    /// still until it has caught up.
    pub fn new(clock: impl Clock + 'a) -> Self {
        Self::start(Box::new(clock), false)
    }

    /// Like [`new`](Self::new), for a chain that is fed by [`Pipeline::push_at`] and
    /// [`Pipeline::watermark`], with your own timestamps and watermarks.
    ///
    /// ```
    /// # use catchment_core::chain::Chain;
    /// Chain::<char>::timed(|| 0).for_each(drop)?.push_at('a', 7)?;
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    ///
    /// It takes no record without a timestamp:
    ///
    /// ```compile_fail
    /// # use catchment_core::chain::Chain;
    /// Chain::<char>::timed(|| 0).for_each(drop)?.push('a')?;
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn timed(clock: impl Clock + 'a) -> Chain<'a, T, T, Timed> {
        Chain::start(Box::new(clock), true)
    }
}

impl<'a, T: 'a, Time> Chain<'a, T, T, Time> {
    fn start(clock: Box<dyn Clock + 'a>, is_timed: bool) -> Self {
        let assemble: Assemble<'a, T, T> = Box::new(|readers| readers.main);
        let (unit, has_operators, time) = (TimeUnit::Millis, false, PhantomData);
        Self { assemble: Ok(assemble), sides: None, is_timed, unit, has_operators, clock, time }
    }

    /// Sets what event time is counted in, before any operator is added. The default is milliseconds.
    ///
    /// ```
    /// # use catchment_core::{chain::Chain, time::TimeUnit, windows::Tumbling};
    /// # use core::time::Duration;
    /// let mut ends = Vec::new();
    /// let mut pipeline = Chain::<char>::timed(|| 0)
    ///     .with_time_unit(TimeUnit::Micros)
    ///     .window_all(Tumbling::of(Duration::from_millis(1)))
    ///     .count()
    ///     .for_each(|count| ends.push(count.window.end()))?;
    /// pipeline.push_at('a', 1_700)?;
    /// pipeline.finish()?;
    /// assert_eq!(ends, [2_000]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn with_time_unit(self, unit: TimeUnit) -> Self {
        let too_late =
            ChainError::Argument { at: Location::caller(), error: TimeError::UnitSetLate };
        match self.has_operators {
            true => Self { assemble: self.assemble.and(Err(too_late)), ..self },
            false => Self { unit, ..self },
        }
    }
}

impl<'a, In: 'a, T: Send + 'a, Time> Chain<'a, In, T, Time> {
    /// Calls `function` with each record that the last operator sends to `tag`.
    ///
    /// That operator must be a `process`, a `flat_map_into`, or a window that was given
    /// [`side_output_late_data`](WindowedChain::side_output_late_data). What a function sends to
    /// a tag that nothing reads is dropped, and counted in the [`Summary`].
    ///
    /// ```
    /// # use catchment_core::{OutputTag, chain::Chain};
    /// const BAD: OutputTag<&str> = OutputTag::new("bad");
    ///
    /// let (mut numbers, mut bad) = (Vec::new(), Vec::new());
    /// let mut pipeline = Chain::<&str>::new(|| 0)
    ///     .flat_map_into(|text, out| match text.parse::<u8>() {
    ///         Ok(number) => out.push(number),
    ///         Err(_) => out.push_to(BAD, text),
    ///     })
    ///     .side_output(BAD, |text| bad.push(text))
    ///     .for_each(|number| numbers.push(number))?;
    /// pipeline.push("1")?;
    /// pipeline.push("x")?;
    /// pipeline.finish()?;
    /// assert_eq!((numbers, bad), (vec![1], vec!["x"]));
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn side_output<S, F>(mut self, tag: OutputTag<S>, function: F) -> Self
    where
        S: Send + 'static,
        F: FnMut(S) + Send + 'a,
    {
        let at = Location::caller();
        match &mut self.sides {
            None => self.refuse(ChainError::NoSideOutputs { at }),
            Some(sides) if sides.iter().any(|side| side.reads(tag)) => {
                self.refuse(ChainError::SideOutputReused { at })
            }
            Some(sides) => {
                sides.push(SideReader::new(tag, function));
                self
            }
        }
    }

    /// Adds an operator.
    #[track_caller]
    fn apply<U: Send + 'a>(
        self,
        operator: impl Operator<T, U> + Send + 'a,
    ) -> Chain<'a, In, U, Time> {
        self.try_apply(Ok(Box::new(operator)), OnLate::Fail)
    }

    /// Adds an operator, or notes why there is none.
    #[track_caller]
    fn try_apply<U: Send + 'a>(
        self,
        operator: Result<BoxedOperator<'a, T, U>, ChainError>,
        on_late: OnLate,
    ) -> Chain<'a, In, U, Time> {
        let at = Location::caller();
        let Self { assemble, sides, is_timed, unit, clock, time, .. } = self;
        let assemble = assemble.and_then(|assemble_earlier| {
            let mut operator = operator?;
            let assemble: Assemble<'a, In, U> = Box::new(move |readers| {
                let resolution = operator.resolve(&readers.resolution);
                let main = Box::new(OperatorStage::new(operator, at, on_late, readers));
                assemble_earlier(Readers { main, resolution, sides: sides.unwrap_or_default() })
            });
            Ok(assemble)
        });
        Chain { assemble, sides: None, is_timed, unit, has_operators: true, clock, time }
    }

    /// Lets the last operator's side outputs be read.
    fn with_side_outputs(self) -> Self {
        Self { sides: Some(Vec::new()), ..self }
    }

    /// Notes a mistake, unless there was an earlier one.
    fn refuse(self, mistake: ChainError) -> Self {
        Self { assemble: self.assemble.and(Err(mistake)), ..self }
    }
}

impl<In, T, Time> fmt::Debug for Chain<'_, In, T, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chain")
            .field("mistake", &self.assemble.as_ref().err())
            .finish_non_exhaustive()
    }
}
