//! The starts of streams.
//!
//! Sources that only compute (`computed`) and those that are polled (`user`) run on the workers.
//! Records from other threads, be they a blocking source's (`pump`) or an [`Input`]'s, cross a
//! `feed`, which a worker empties through an `intake`.

mod computed;
pub(crate) mod feed;
mod input;
mod intake;
mod iterators;
#[cfg(feature = "checkpoints")]
mod lines;
mod output;
pub(crate) mod pump;
#[cfg(feature = "checkpoints")]
mod replay;
mod send_error;
mod user;

pub use self::input::Input;
pub use self::output::{SourceOutput, TimeKind, Timed, Untimed};
#[cfg(feature = "checkpoints")]
pub use self::replay::ReplayableSource;
pub use self::send_error::SendError;
pub use self::user::{Source, SourceStatus};
use crate::plan::{Factory, Role, Setup, Stage};
use crate::stream::Untyped;
use crate::task::{SourceLogic, box_source};
use crate::{DataStream, Environment};

impl Environment {
    /// Adds a source. `make` gives the logic of each subtask.
    fn source<S: SourceLogic>(
        &self,
        stage: Stage,
        make: impl Fn(&mut Setup<'_>) -> S + Send + 'static,
    ) -> DataStream<S::Record> {
        let factory = Factory::Source(Box::new(move |setup| box_source(make(setup))));
        Untyped::nothing(self).add_stage(stage.role(Role::Source), factory)
    }
}
