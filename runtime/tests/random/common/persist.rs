//! With the feature, every job persists its state. So each operator is compiled only once.

use std::fmt::Display;

use catchment::KeyedStream;
#[cfg(feature = "checkpoints")]
pub(crate) use catchment::Persisted as Saved;
#[cfg(not(feature = "checkpoints"))]
pub(crate) use catchment::Transient as Saved;

pub(crate) fn persist<T, S>(
    keyed: KeyedStream<T, S>,
    _uid: impl Display,
) -> KeyedStream<T, S, Saved> {
    #[cfg(feature = "checkpoints")]
    let keyed = keyed.persist(_uid.to_string());
    keyed
}
