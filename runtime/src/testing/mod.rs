//! Tests of pipelines that cannot be flaky, hang, or pass by accident.
//!
//! A test feeds [`Input`](crate::Input)s, calls [`barrier`](crate::JobHandle::barrier) or waits
//! for records, and asserts. It runs unchanged on threads and in
//! [simulation](crate::Environment::simulated), and [`explore`] runs it under many schedules:
//!
//! ```
//! use catchment::testing::{assert_that, explore};
//!
//! explore(100, |env| {
//!     env.set_parallelism(4);
//!     let (input, numbers) = env.input();
//!     let mut sums = numbers.key_by(|n| n % 2).reduce(|a, b| a + b).collect_async();
//!     let job = env.execute_async()?;
//!
//!     input.send_all([1, 2, 3])?;
//!     assert_that(sums.wait_for(3)?).equals_per_key(|&n| n == 2, [1, 4, 2]);
//!     job.barrier()?;
//!     assert_that(sums.try_drain()?).is_empty();
//!     Ok(())
//! });
//! ```

mod control;
mod counterexample;
mod exhaustive;
mod explore;
mod schedule;
mod shrink;

pub use catchment_collect::testing::{
    Assert, Comparable, IntoRecords, Records, SinkWaits, WaitError, WaitErrorKind, assert_that,
};
pub use counterexample::Counterexample;
pub use exhaustive::{Coverage, explore_all};
pub use explore::{explore, replay, try_explore};
