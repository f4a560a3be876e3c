//! The kinds of window, as the user names them. Each picks its store.

mod count;
mod early;
mod from_fn;
mod global;
mod processing_time;
mod regular;
mod session;

pub use self::count::Count;
pub use self::early::{Early, Every};
pub use self::from_fn::Irregular;
pub use self::global::Global;
pub use self::processing_time::ProcessingTime;
pub use self::regular::{Sliding, Tumbling};
pub use self::session::Session;
use super::function::WindowFunction;
use super::layout::{AllTime, Layout};
use super::operator::Options;
use crate::KeySelector;
use crate::plumbing::{Operator, Stateful};
use crate::process::TimeDomain;
use crate::time::{TimeError, TimeUnit};

/// A way to group records into windows: [`Tumbling`], [`Sliding`], [`Session`], [`Count`],
/// [`Global`], or one of the first three in [`ProcessingTime`]. All but `Count` can be
/// [`Early`].
///
/// It is for use in bounds, and cannot be implemented outside this crate.
#[doc(alias = "WindowAssigner")]
pub trait Assigner<T>: sealed::Sealed + Clone + Send + 'static {
    /// The time that the windows go by, if any.
    #[doc(hidden)]
    fn domain(&self) -> Option<TimeDomain> {
        Some(TimeDomain::EventTime)
    }

    /// Whether the order in which records arrive decides what each result holds.
    #[doc(hidden)]
    const GOES_BY_ARRIVAL: bool = false;

    /// Whether it is [`Global`], so that code for its halves is built only then.
    #[doc(hidden)]
    const IS_GLOBAL: bool = false;

    /// Whether it has [`aligned`](Self::aligned) windows, so that code for those is built only then.
    #[doc(hidden)]
    const IS_ALIGNED: bool = false;

    /// Whether those may overlap, for the same purpose.
    #[doc(hidden)]
    const SLIDES: bool = false;

    /// The windows, if they go by event time and all keys share their bounds.
    #[doc(hidden)]
    fn aligned(&self) -> Option<Sliding> {
        None
    }

    /// The windows, for [`Early`] to fire.
    ///
    /// # Errors
    /// If they cannot fire early, or a size or duration is not valid.
    #[doc(hidden)]
    fn layout(self, _: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        Err::<AllTime, _>(TimeError::CannotFireEarly)
    }

    /// One subtask of the window operator. On event time it panics at a record without a timestamp.
    ///
    /// # Errors
    /// If a size or duration is not valid.
    #[doc(hidden)]
    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<
        impl Operator<T, F::Out>
        + Stateful<Key = S::Key, Value = F::Value, Other = F::Other>
        + Send
        + 'static,
        TimeError,
    >;
}

mod sealed {
    use super::{Count, Early, Global, Irregular, ProcessingTime, Session, Sliding, Tumbling};

    pub trait Sealed {}

    impl Sealed for Tumbling {}
    impl<F> Sealed for Irregular<F> {}
    impl<A> Sealed for Early<A> {}
    impl Sealed for Sliding {}
    impl<G> Sealed for Session<G> {}
    impl Sealed for Count {}
    impl Sealed for Global {}
    impl<A> Sealed for ProcessingTime<A> {}
}
