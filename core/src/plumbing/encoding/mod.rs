//! Users' values as they are in a checkpoint: MessagePack with named fields.

mod check;

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::check::Check;
use crate::BoxError;

/// How deeply a value may nest, so that reading it back cannot run out of stack.
const MAX_DEPTH: usize = 128;

/// Appends `value` to `bytes`.
///
/// # Errors
/// If its `Serialize` fails, or it would not be read back as it is.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) -> Result<(), BoxError> {
    value.serialize(Check::new())?;
    Ok(rmp_serde::encode::write_named(bytes, value)?)
}

/// Reads values one after another.
#[derive(Debug)]
pub struct Decoder<'a>(rmp_serde::Deserializer<rmp_serde::decode::ReadReader<&'a [u8]>>);

impl<'a> Decoder<'a> {
    /// Begins at the front of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut deserializer = rmp_serde::Deserializer::new(bytes);
        // A variant with fields is two levels there.
        deserializer.set_max_depth(2 * MAX_DEPTH + 2);
        Self(deserializer)
    }

    /// Whether all has been read.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.get_ref().is_empty()
    }

    /// Reads the next value.
    ///
    /// # Errors
    /// If it is no `T`, or has a field that `T` would drop.
    #[inline]
    pub fn decode<T: DeserializeOwned>(&mut self) -> Result<T, BoxError> {
        let mut lost = None;
        let value = serde_ignored::deserialize(&mut self.0, |path| lost = Some(path.to_string()))?;
        lost.map_or(Ok(value), |field| Err(Unfaithful::LostField(field).into()))
    }
}

/// Why a value would not come back as it was.
#[derive(Debug)]
enum Unfaithful {
    SomeNothing,
    TooDeep,
    LostField(String),
    /// The error of a user's `Serialize`.
    Custom(String),
}

impl fmt::Display for Unfaithful {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SomeNothing => f.write_str(
                "it holds `Some(())` or `Some(None)`, which would come back as `None`: \
                 use a `bool` or an enum there",
            ),
            Self::TooDeep => write!(f, "it nests more than {MAX_DEPTH} levels deep"),
            Self::LostField(field) => write!(
                f,
                "the type no longer has the field `{field}`: to drop that, keep it for one run \
                 with `#[serde(default, skip_serializing)]`"
            ),
            Self::Custom(message) => f.write_str(message),
        }
    }
}

impl core::error::Error for Unfaithful {}

impl serde::ser::Error for Unfaithful {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Custom(message.to_string())
    }
}

#[cfg(test)]
mod tests {
    use alloc::boxed::Box;
    use alloc::collections::BTreeMap;
    use alloc::vec;

    use serde::Deserialize;

    use super::*;

    fn recode<U: DeserializeOwned>(value: &impl Serialize) -> Result<U, String> {
        let mut bytes = Vec::new();
        encode(value, &mut bytes).map_err(|error| error.to_string())?;
        Decoder::new(&bytes).decode().map_err(|error| error.to_string())
    }

    #[test]
    fn an_option_that_would_come_back_as_none_is_refused_wherever_it_lies() {
        #[derive(Serialize)]
        struct Wrapper(Option<u8>);

        let errors = [
            recode::<()>(&Some(())),
            recode(&Some(None::<u8>)),
            recode(&Some(Wrapper(None))),
            recode(&vec![(1, BTreeMap::from([(2, Ok::<_, ()>(Some(())))]))]),
        ];
        assert!(errors.iter().all(|error| error.as_ref().unwrap_err().contains("as `None`")));
        assert_eq!(recode(&Some(Some(1))), Ok(Some(Some(1))));
        assert_eq!(recode(&Some([None::<u8>])), Ok(Some([None::<u8>])));
    }

    #[test]
    fn a_field_may_be_added_or_moved_but_not_lost() {
        #[derive(Serialize, Deserialize, Debug, PartialEq)]
        struct Old {
            a: u8,
            b: u8,
        }
        #[derive(Serialize, Deserialize, Debug, PartialEq)]
        struct New {
            b: u8,
            c: Option<u8>,
            a: u8,
        }

        assert_eq!(recode(&Old { a: 1, b: 2 }), Ok(New { b: 2, c: None, a: 1 }));
        assert!(recode::<Old>(&New { b: 2, c: Some(3), a: 1 }).unwrap_err().contains("`c`"));
    }

    #[test]
    fn a_value_is_read_back_however_deep_it_was_allowed_to_be() {
        #[derive(Serialize, Deserialize, Debug, PartialEq)]
        enum List {
            End,
            Link { next: Box<List> },
        }

        let list = |len| (0..len).fold(List::End, |next, _| List::Link { next: Box::new(next) });
        assert_eq!(recode(&list(MAX_DEPTH)), Ok(list(MAX_DEPTH)));
        assert!(recode::<List>(&list(MAX_DEPTH + 1)).unwrap_err().contains("levels deep"));
    }
}
