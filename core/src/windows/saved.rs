//! The contract between the window operator and a store that goes into checkpoints.

use alloc::string::String;

use super::function::WindowFunction;
use super::store::{Store, StoreContext};
use crate::plumbing::{Loader, Saver};
use crate::{BoxError, KeySelector};

/// The part of [`Stateful`](crate::plumbing::Stateful) that differs between stores.
///
/// A restored window has fired if the watermark has reached it. On processing time that is still
/// `i64::MIN`, and rightly so: no such window outlives its firing.
pub(super) trait SavedStore<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>>:
    Store<T, S, F>
{
    /// Whether the allowed lateness makes a difference to the windows.
    const HAS_LATENESS: bool = true;

    /// The windows, in the words of a kind.
    fn describe(&self) -> String;

    fn save(
        &self,
        function: &F,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError>;

    fn restore(
        &mut self,
        key: S::Key,
        cx: &mut StoreContext<S, F>,
        from: &mut impl Loader<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError>;

    /// A time that the restored entries show to have passed, though the watermark does not.
    fn passed(&self) -> Option<i64> {
        None
    }
}
