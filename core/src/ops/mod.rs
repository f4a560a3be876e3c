//! The operators, as [state machines over batches](crate::plumbing::Operator).

mod emit;
mod filter;
mod flat_map;
mod map;

pub use emit::emit;
pub use filter::filter;
pub use flat_map::{flat_map, flat_map_with_state};
pub use map::map;
