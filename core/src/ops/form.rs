//! What a checkpoint holds of the state of a key, in the operators that have no timers.

/// The form in which a state `S` is saved.
pub(super) trait Form<S> {
    type Value;

    /// What there is to save. With nothing, the key is left out.
    fn value(state: &S) -> Option<&Self::Value>;

    fn state(value: Self::Value) -> S;
}

/// The user's own state.
pub(super) struct AsIs;

impl<S> Form<S> for AsIs {
    type Value = S;

    fn value(state: &S) -> Option<&S> {
        Some(state)
    }

    fn state(value: S) -> S {
        value
    }
}

/// What is in an option of the engine's own, such as the total of a [`fold`](super::fold).
pub(super) struct Unwrapped;

impl<T> Form<Option<T>> for Unwrapped {
    type Value = T;

    fn value(state: &Option<T>) -> Option<&T> {
        state.as_ref()
    }

    fn state(value: T) -> Option<T> {
        Some(value)
    }
}
