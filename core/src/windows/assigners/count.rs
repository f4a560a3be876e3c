//! Windows over a number of records.

use super::Assigner;
use crate::KeySelector;
use crate::plumbing::{Operator, Stateful};
use crate::process::TimeDomain;
use crate::time::TimeError;
use crate::windows::counted::{Counted, Overlap};
use crate::windows::function::WindowFunction;
use crate::windows::operator::{Options, WindowOperator};

/// Windows over a number of records of a key. They need no timestamps.
///
/// As in Flink, records that do not complete a window are never emitted, and on a stream with
/// timestamps a result's is `i64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Count {
    size: u64,
    slide: u64,
}

impl Count {
    /// Windows of `size` records that follow each other.
    pub const fn of(size: u64) -> Self {
        Self { size, slide: size }
    }

    /// Fires after every `slide` records instead, over the last `size` or as many as have come.
    pub const fn every(self, slide: u64) -> Self {
        Self { slide, ..self }
    }
}

impl<T: Send + 'static> Assigner<T> for Count {
    const GOES_BY_ARRIVAL: bool = true;

    fn domain(&self) -> Option<TimeDomain> {
        None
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
        if options.by_clock {
            return Err(TimeError::CountInProcessingTime);
        }
        if self.size == 0 || self.slide == 0 {
            let what = if self.size == 0 { "window size" } else { "window slide" };
            return Err(TimeError::Zero { what });
        }
        let overlap = match function.any_order(options.any_order) {
            true => Overlap::Sharing,
            // Such a function asks serde only of its accumulators.
            false if options.is_persisted && !F::KEEPS_RECORDS => Overlap::Staggered,
            false => Overlap::Refolding,
        };
        let store = Counted::new(self.size, self.slide, overlap);
        WindowOperator::new(store, selector, function, options)
    }
}
