//! Run a parallel stream job in your own process and get its results back.
//!
//! ```
//! use catchment::{CollectingSink, Environment};
//!
//! let env = Environment::new();
//! let sink = CollectingSink::new();
//! env.from_data(["event-1", "event-2"]).sink_to(&sink).set_parallelism(2);
//! env.execute()?;
//!
//! let elements = sink.elements();
//! assert_eq!(elements.len(), 2);
//! assert!(elements.contains(&"event-1"));
//! # Ok::<(), catchment::JobError>(())
//! ```
//!
//! An [`Environment`] builds a job: its sources give [`DataStream`]s, whose methods add operators
//! and sinks. Results come back through a [`CollectingSink`], which keeps them for snapshots, or a
//! [`CollectIter`], which yields them while the job runs. [`testing`] has what tests need.

#![forbid(unsafe_code)]
#![warn(unnameable_types, clippy::disallowed_types)]
#![cfg_attr(
    not(all(loom, feature = "loom")),
    allow(unreachable_pub, reason = "`modelled` has them")
)]

mod build;
#[cfg_attr(not(feature = "checkpoints"), allow(dead_code, unreachable_pub, unused_imports))]
mod checkpoint;
#[cfg(feature = "checkpoints")]
mod checkpointing;
mod driver;
mod environment;
mod exchange;
mod handle;
mod job;
mod launch;
mod lookups;
mod parker;
mod plan;
#[cfg(feature = "checkpoints")]
mod recovery;
mod settings;
mod sink;
mod source;
mod stream;
mod task;
mod time;
mod util;
mod worker;

#[cfg(all(loom, feature = "loom"))]
#[doc(hidden)]
pub mod modelled;
pub mod overhead;
pub mod testing;
#[cfg(feature = "timely")]
pub mod timely;

pub use catchment_collect::{
    Buffering, CheckpointError, CollectError, CollectIter, Collector, EngineError, Failure,
    JobError, JobStatus, LateRecords, Misuse, Origin,
};
pub use catchment_core::process::{
    AnyProcessResult, KeyedContext, ProcessContext, ProcessResult, TimeDomain, Timer,
};
pub use catchment_core::time::{
    Clock, Lag, MaxJump, NoWatermarks, PerPartition, TimeError, TimeUnit, WatermarkGenerator,
    Watermarks,
};
pub use catchment_core::{
    AllocError, BoxError, ByRef, ByValue, CollectingSink, Either, KeySelector, Output, OutputTag,
    SinkCursor, SinkRefiller, SinkWriter, Snapshot, SnapshotIntoIter, SnapshotIter, windows,
};
pub use driver::JobThread;
pub use environment::Environment;
pub use handle::JobHandle;
pub use job::{JobResult, OperatorMetrics};
pub use sink::{DataStreamSink, Sink};
pub use source::{Input, SendError, Source, SourceOutput, SourceStatus, TimeKind, Timed, Untimed};
pub use stream::{
    AsOfJoin, BroadcastConnected, DataStream, ExpiringStream, IntervalJoin, KeyedStream, Persists,
    SortedStream, Transient, WindowedStream,
};
#[cfg(feature = "checkpoints")]
pub use {
    checkpoint::{CheckpointMetrics, Checkpoints},
    sink::TwoPhaseSink,
    source::ReplayableSource,
    stream::Persisted,
};

/// Compiles and runs the examples in the README and the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    mod readme {}
    #[cfg(feature = "checkpoints")]
    #[doc = include_str!("../../docs/checkpoints.md")]
    mod checkpoints {}
    #[doc = include_str!("../../docs/collecting.md")]
    mod collecting {}
    #[doc = include_str!("../../docs/exploration.md")]
    mod exploration {}
    #[doc = include_str!("../../docs/lookups.md")]
    mod lookups {}
    #[doc = include_str!("../../docs/no-std.md")]
    mod no_std {}
    #[doc = include_str!("../../docs/overhead.md")]
    mod overhead {}
    #[doc = include_str!("../../docs/parallelism.md")]
    mod parallelism {}
    #[doc = include_str!("../../docs/testing.md")]
    mod testing {}
    #[doc = include_str!("../../docs/performance.md")]
    mod performance {}
    #[doc = include_str!("../../docs/time-and-windows.md")]
    mod time_and_windows {}
}
