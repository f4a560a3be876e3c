//! Whether the next operator's state goes into checkpoints, as a type.

use std::sync::Arc;

use catchment_core::plumbing::{Operator, Stateful};

use crate::task::{BoxedOperator, box_operator};

/// Says of a stream that its next operator's state is in no checkpoint. It is the default.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transient;

/// Says of a stream that its next operator's state is in checkpoints, after `persist`.
#[cfg(feature = "checkpoints")]
#[derive(Clone, Debug)]
pub struct Persisted(Arc<str>);

#[cfg(feature = "checkpoints")]
impl Persisted {
    pub(super) fn new(uid: &str) -> Self {
        Self(uid.into())
    }
}

/// What an operator with keys `K` and state of `V` and `W` asks of its stream, for use in bounds.
///
/// A [`Transient`] stream has it for all types. After `persist`, they must be `Serialize` and
/// `DeserializeOwned`.
#[diagnostic::on_unimplemented(
    message = "after `persist`, the key `{K}` and the state `{V}` must have serde",
    note = "derive `Serialize` and `Deserialize` for them, and let them borrow nothing"
)]
pub trait Persists<K, V, W = ()>: sealed::Sealed<K, V, W> + Clone + Send + 'static {}

impl<K, V, W, P: sealed::Sealed<K, V, W> + Clone + Send + 'static> Persists<K, V, W> for P {}

#[allow(private_interfaces, unnameable_types, unreachable_pub, reason = "it seals `Persists`")]
mod sealed {
    use super::{Arc, BoxedOperator, Operator, Stateful, Transient, box_operator};

    pub trait Sealed<K, V, W> {
        /// The name of the state in a checkpoint.
        fn uid(&self) -> Option<Arc<str>>;

        /// Boxes the operator. Code to save it is built only for one that is persisted.
        fn box_operator<In: Send + 'static, Out: Send + 'static>(
            operator: impl Operator<In, Out> + Stateful<Key = K, Value = V, Other = W> + Send + 'static,
        ) -> BoxedOperator;
    }

    impl<K, V, W> Sealed<K, V, W> for Transient {
        fn uid(&self) -> Option<Arc<str>> {
            None
        }

        fn box_operator<In: Send + 'static, Out: Send + 'static>(
            operator: impl Operator<In, Out> + Stateful<Key = K, Value = V, Other = W> + Send + 'static,
        ) -> BoxedOperator {
            box_operator(operator)
        }
    }

    #[cfg(feature = "checkpoints")]
    impl<K, V, W> Sealed<K, V, W> for super::Persisted
    where
        K: serde::Serialize + serde::de::DeserializeOwned + std::hash::Hash,
        V: serde::Serialize + serde::de::DeserializeOwned,
        W: serde::Serialize + serde::de::DeserializeOwned,
    {
        fn uid(&self) -> Option<Arc<str>> {
            Some(self.0.clone())
        }

        fn box_operator<In: Send + 'static, Out: Send + 'static>(
            operator: impl Operator<In, Out> + Stateful<Key = K, Value = V, Other = W> + Send + 'static,
        ) -> BoxedOperator {
            crate::task::box_saved_operator(operator)
        }
    }
}
