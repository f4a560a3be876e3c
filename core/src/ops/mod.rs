//! The operators, as [state machines over batches](crate::plumbing::Operator).
//!
//! This module is public only so that the `catchment` crate can use it. It is no promise, and may
//! change in any release. To run operators without that crate, use a [`chain`](crate::chain).

mod admit;
mod as_of_join;
mod assign_timestamps;
mod emit;
mod expiring;
mod filter;
mod filter_map;
mod flat_map;
mod form;
mod interval_join;
mod keyed_flat_map;
mod keyed_process;
pub(crate) mod late;
mod map;
mod process;
mod process_with;
mod sort_by_time;
mod waiting;
pub mod window;

pub use admit::{Admit, admit_all, admit_left};
pub use as_of_join::as_of_join;
pub use assign_timestamps::assign_timestamps;
pub use emit::emit;
pub use expiring::{expiring_flat_map, expiring_process_without_timers, expiring_reduce};
pub use filter::filter;
pub use filter_map::try_filter_map;
pub use flat_map::flat_map;
pub use interval_join::{interval_join, outer_interval_join};
pub(crate) use keyed_flat_map::fold;
pub use keyed_flat_map::{flat_map_with_state, reduce};
pub(crate) use keyed_process::boxing_errors;
pub use keyed_process::{expiring_process, keyed_process, refuse_timer};
pub use map::map;
pub use process::process;
pub use process_with::process_with;
pub use sort_by_time::sort_by_time;
