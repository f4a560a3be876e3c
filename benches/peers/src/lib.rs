//! The benchmarks' inputs, and the contenders other than catchment.
//!
//! This crate does not depend on catchment, so a change there rebuilds none of it.

pub mod containers;
pub mod data;
pub mod digest;
pub mod hand;
pub mod nexmark;
pub mod renoir;
pub mod timely;
pub mod words;
