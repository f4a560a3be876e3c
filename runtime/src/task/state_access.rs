//! Saving and restoring an operator, whatever its types.

use std::any::Any;

use catchment_core::BoxError;

use crate::checkpoint::Part;

/// The methods of `Stateful` for one type of operator.
#[derive(Clone, Copy)]
pub(crate) struct StateAccess {
    pub(crate) kind: fn(&dyn Any) -> String,
    pub(crate) save: fn(&mut dyn Any, &mut Part) -> Result<(), BoxError>,
    pub(crate) restore: Restore,
}

/// Restores all of a stage's subtasks, each from the part beside it, and shares out the entries of
/// all the saved parts.
type Restore = fn(&mut [(&mut dyn Any, Part)], &[Part]) -> Result<(), BoxError>;

#[cfg(feature = "checkpoints")]
pub(super) mod encoded {
    use std::hash::Hash;

    use catchment_core::plumbing::encoding::{Decoder, encode};
    use catchment_core::plumbing::{Loader, Malformed, Saver, Stateful, owner_of};
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use super::{Any, BoxError, Part, StateAccess};

    /// An operator all of whose types have serde.
    pub(crate) trait Encodable:
        Stateful<
            Key: Serialize + DeserializeOwned + Hash,
            Value: Serialize + DeserializeOwned,
            Other: Serialize + DeserializeOwned,
        > + 'static
    {
    }

    impl<O: Stateful + 'static> Encodable for O
    where
        O::Key: Serialize + DeserializeOwned + Hash,
        O::Value: Serialize + DeserializeOwned,
        O::Other: Serialize + DeserializeOwned,
    {
    }

    const HAS_ITS_TYPE: &str = "a stage's operators have one type";

    impl StateAccess {
        pub(crate) fn of<O: Encodable>() -> Self {
            let kind =
                |operator: &dyn Any| operator.downcast_ref::<O>().expect(HAS_ITS_TYPE).kind();
            Self { kind, save: save::<O>, restore: restore::<O> }
        }
    }

    fn save<O: Encodable>(operator: &mut dyn Any, part: &mut Part) -> Result<(), BoxError> {
        let operator: &mut O = operator.downcast_mut().expect(HAS_ITS_TYPE);
        operator.save_common(&mut Encoding(&mut part.common))?;
        operator.save_entries(&mut Encoding(&mut part.entries))
    }

    fn restore<O: Encodable>(
        subtasks: &mut [(&mut dyn Any, Part)],
        saved: &[Part],
    ) -> Result<(), BoxError> {
        let mut operators = Vec::new();
        for (operator, own) in subtasks {
            let operator: &mut O = operator.downcast_mut().expect(HAS_ITS_TYPE);
            operator.resume_at(own.marks());
            if !own.common.is_empty() {
                let mut from = Decoding(Decoder::new(&own.common));
                operator.restore_common(&mut from)?;
                from.0.is_empty().then_some(()).ok_or(Malformed)?;
            }
            operators.push(operator);
        }
        for part in saved {
            let mut from = Decoding(Decoder::new(&part.entries));
            while !from.0.is_empty() {
                let key: O::Key = from.0.decode()?;
                let owner = owner_of(&key, operators.len());
                operators[owner].restore_entry(key, &mut from)?;
            }
        }
        operators.into_iter().for_each(O::finish_restoring);
        Ok(())
    }

    struct Encoding<'a>(&'a mut Vec<u8>);

    impl Encoding<'_> {
        #[inline]
        fn plain(&mut self, value: impl Serialize) {
            encode(&value, self.0).expect("a number or a flag can be encoded");
        }
    }

    impl<K: Serialize, V: Serialize, W: Serialize> Saver<K, V, W> for Encoding<'_> {
        fn key(&mut self, key: &K) -> Result<(), BoxError> {
            encode(key, self.0)
        }

        fn value(&mut self, value: &V) -> Result<(), BoxError> {
            encode(value, self.0)
        }

        fn other(&mut self, other: &W) -> Result<(), BoxError> {
            encode(other, self.0)
        }

        fn number(&mut self, number: i64) {
            self.plain(number);
        }

        fn count(&mut self, count: u64) {
            self.plain(count);
        }

        fn flag(&mut self, flag: bool) {
            self.plain(flag);
        }
    }

    struct Decoding<'a>(Decoder<'a>);

    impl<K: DeserializeOwned, V: DeserializeOwned, W: DeserializeOwned> Loader<K, V, W>
        for Decoding<'_>
    {
        fn key(&mut self) -> Result<K, BoxError> {
            self.0.decode()
        }

        fn value(&mut self) -> Result<V, BoxError> {
            self.0.decode()
        }

        fn other(&mut self) -> Result<W, BoxError> {
            self.0.decode()
        }

        fn number(&mut self) -> Result<i64, BoxError> {
            self.0.decode()
        }

        fn count(&mut self) -> Result<u64, BoxError> {
            self.0.decode()
        }

        fn flag(&mut self) -> Result<bool, BoxError> {
            self.0.decode()
        }
    }
}
