//! The tasks that run user code: one for sources, one for operators and one for sinks.
//!
//! Each drives a small contract. [`SourceLogic`] and [`SinkLogic`] are here, and the operators'
//! is in the core.

mod committing;
mod input;
#[cfg_attr(not(feature = "checkpoints"), allow(dead_code))]
mod journal;
mod kept;
mod meter;
mod operator;
mod pace;
mod resuming;
mod saving;
mod sink;
mod source;
mod state_access;
mod typed_operator;
mod watermarks;

pub(crate) use committing::{Committer, StagingTask, TwoPhaseTask};
pub(crate) use input::PacedInput;
pub(crate) use journal::{CopyRecords, Journal};
pub(crate) use kept::{Kept, Seat};
pub(crate) use meter::Meter;
pub(crate) use operator::{CountHeld, OperatorOutput, OperatorTask, OperatorTime};
pub(crate) use pace::Pace;
pub(crate) use resuming::Resuming;
pub(crate) use saving::Saving;
pub(crate) use sink::{BoxedSink, SinkContext, SinkLogic, SinkTask, box_sink};
pub(crate) use source::{BoxedSource, Read, SourceContext, SourceLogic, SourceTask, box_source};
pub(crate) use state_access::StateAccess;
#[cfg(feature = "checkpoints")]
pub(crate) use typed_operator::box_saved_operator;
pub(crate) use typed_operator::{BoxedOperator, SideBatch, box_operator, side_batch};
pub(crate) use watermarks::GeneratorRole;

/// Which of a stage's subtasks a task is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) subtask: usize,
    pub(crate) subtasks: usize,
}
