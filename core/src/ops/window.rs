//! The parts of a window operator, which [`Assigner::operator`](crate::windows::Assigner::operator)
//! puts together.
//!
//! ```
//! use core::time::Duration;
//! use catchment_core::ByValue;
//! use catchment_core::ops::window::{Options, sum};
//! use catchment_core::plumbing::{Batch, Context, Mark, Operator, Outlet};
//! use catchment_core::windows::{Assigner, Tumbling};
//!
//! let mut sums = Tumbling::of(Duration::from_millis(10)).operator(
//!     ByValue(|&(key, _): &(char, u32)| key),
//!     sum(|&(_, value)| value),
//!     Options::default(),
//! )?;
//! let mut input = Batch::new();
//! let mut out = Outlet::new(1024);
//! input.push(('a', 2), Some(1));
//! input.push(('a', 3), Some(7));
//! input.mark(Mark::Watermark(9));
//! sums.process(&mut input, &mut out, &Context::default())?;
//!
//! let [result] = out.batch().records() else { panic!("one window is due") };
//! assert_eq!((result.key, result.window.end(), result.value), ('a', 10, 5));
//! # Ok::<(), catchment_core::BoxError>(())
//! ```

pub use crate::windows::buffered::process;
pub use crate::windows::function::WindowFunction;
pub use crate::windows::halves::{
    AsRecords, InParts, Packing, Part, PartKey, PartOf, early_half, global_early_half,
    global_merging_half, merging_half,
};
pub use crate::windows::incremental::{aggregate, extreme, reduce};
pub use crate::windows::operator::Options;
pub use crate::windows::pairs::{co_group, join};
pub use crate::windows::sum::{count, sum};
