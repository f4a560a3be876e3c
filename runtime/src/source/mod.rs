//! The starts of streams.
//!
//! Sources that only compute (`computed`) and those that are polled (`user`) run on the workers.
//! Records from other threads, be they a blocking source's or an [`Input`]'s, cross a `feed`.

mod computed;
mod feed;
mod input;
mod iterators;
mod output;
mod send_error;
mod user;

use catchment_core::plumbing::Operator;

pub use self::input::Input;
pub use self::output::{SourceOutput, Timed, Untimed};
pub use self::send_error::SendError;
pub use self::user::{Source, SourceStatus};
use crate::graph::{Role, Setup, Stage};
use crate::{DataStream, Environment};

impl Environment {
    fn source<T: Send + 'static, O: Operator<(), T> + Send + 'static>(
        &self,
        stage: Stage,
        make: impl FnMut(&mut Setup<'_>) -> O + Send + 'static,
    ) -> DataStream<T> {
        DataStream::<()>::nothing(self).apply(stage.role(Role::Source), make)
    }
}
