//! State that expires, in a checkpoint: an entry for each key.

use alloc::format;
use alloc::string::String;

use super::Expiring;
use crate::ops::form::Form;
use crate::plumbing::{Loader, Saver};
use crate::state::describe_lifetime;
use crate::{BoxError, KeySelector};

impl<T, K: KeySelector<T>, S: Default> Expiring<T, K, S> {
    /// The kind of the operator that has this `name`.
    pub(super) fn kind(&self, name: &str) -> String {
        format!("{name} {}", describe_lifetime(self.states.lifetime(), self.domain))
    }

    pub(super) fn save<M: Form<S>>(
        &self,
        to: &mut impl Saver<K::Key, M::Value, ()>,
    ) -> Result<(), BoxError> {
        for (key, written, state) in self.states.iter() {
            let Some(value) = M::value(state) else { continue };
            to.key(key)?;
            to.number(written);
            to.value(value)?;
        }
        Ok(())
    }

    pub(super) fn restore<M: Form<S>>(
        &mut self,
        key: K::Key,
        from: &mut impl Loader<K::Key, M::Value, ()>,
    ) -> Result<(), BoxError> {
        Ok(self.states.restore(key, from.number()?, M::state(from.value()?))?)
    }
}
