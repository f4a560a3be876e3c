//! Windows of one size at regular steps.

use core::time::Duration;

use super::Assigner;
use crate::KeySelector;
use crate::plumbing::{Operator, Stateful};
use crate::time::{TimeError, TimeUnit};
use crate::windows::aligned::Aligned;
use crate::windows::function::WindowFunction;
use crate::windows::grid::Grid;
use crate::windows::layout::{Layout, OnGrid};
use crate::windows::operator::{Options, WindowOperator};

/// Windows of one size that follow each other without gap or overlap, counted from time 0. For
/// local days or calendar months, see [`from_fn`](Self::from_fn).
#[doc(alias = "TumblingEventTimeWindows")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Tumbling(Sliding);

impl Tumbling {
    /// Windows of this size.
    pub const fn of(size: Duration) -> Self {
        Self(Sliding::of(size, size))
    }

    /// Starts the windows later by `offset`. To start them earlier, subtract from the size: days
    /// in UTC+8 have an offset of 16 hours.
    pub const fn with_offset(self, offset: Duration) -> Self {
        Self(self.0.with_offset(offset))
    }
}

impl<T: 'static> Assigner<T> for Tumbling {
    const IS_ALIGNED: bool = true;

    fn aligned(&self) -> Option<Sliding> {
        Some(self.0)
    }

    fn layout(self, unit: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        self.0.grid(unit).map(OnGrid::new)
    }

    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<
        impl Operator<T, F::Out>
        + Stateful<Key = S::Key, Value = F::Value, Other = F::Other>
        + Send
        + 'static,
        TimeError,
    > {
        let store = Aligned::<_, _, false>::new(self.0.grid(options.unit)?, false);
        WindowOperator::new(store, selector, function, options)
    }
}

/// Windows of one size that start at regular steps, counted from time 0.
#[doc(alias = "SlidingEventTimeWindows")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Sliding {
    size: Duration,
    slide: Duration,
    offset: Duration,
}

impl Sliding {
    /// The most windows that one record may be in. It admits a day that slides by the second.
    pub const MAX_OVERLAP: u64 = 100_000;

    /// Windows of `size` that start every `slide`. If the slide is the longer, records between
    /// two windows are dropped.
    pub const fn of(size: Duration, slide: Duration) -> Self {
        Self { size, slide, offset: Duration::ZERO }
    }

    /// Starts the windows later by `offset`. To start them earlier, subtract from the slide.
    pub const fn with_offset(self, offset: Duration) -> Self {
        Self { offset, ..self }
    }

    pub(in crate::windows) fn grid(self, unit: TimeUnit) -> Result<Grid, TimeError> {
        let size = unit.positive_count("window size", self.size)?;
        let slide = unit.positive_count("window slide", self.slide)?;
        let overlap = size.cast_unsigned().div_ceil(slide.cast_unsigned());
        if overlap > Self::MAX_OVERLAP {
            return Err(TimeError::TooManyWindows { overlap });
        }
        Ok(Grid::new(size, slide, unit.count("window offset", self.offset)?))
    }
}

impl<T: 'static> Assigner<T> for Sliding {
    const IS_ALIGNED: bool = true;
    const SLIDES: bool = true;

    fn aligned(&self) -> Option<Sliding> {
        Some(*self)
    }

    fn layout(self, unit: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        self.grid(unit).map(OnGrid::new)
    }

    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<
        impl Operator<T, F::Out>
        + Stateful<Key = S::Key, Value = F::Value, Other = F::Other>
        + Send
        + 'static,
        TimeError,
    > {
        let store = Aligned::<_, _, true>::new(
            self.grid(options.unit)?,
            function.any_order(options.any_order),
        );
        WindowOperator::new(store, selector, function, options)
    }
}
