//! What an operator does to have its state saved in a checkpoint, and to get it back.

use alloc::string::String;

use super::LegalMarks;
use crate::BoxError;

/// An operator whose state can be saved. It says what to save, and its driver knows how.
///
/// It is saved between two calls, when it is `Done` and has been flushed, and it goes on afterwards
/// as if nothing had happened. Its state is *entries*, each of which belongs to a key, and a *common*
/// part. No entry may refer to a hash, a slot or another key's entry, since each is routed afresh.
///
/// A new operator is restored before its first call: [`resume_at`](Self::resume_at), then the common
/// part of one saved subtask, then its entries in the order in which they were saved. What it reads
/// may be anything: it must then fail, and neither panic nor allocate by a count that it has read.
pub trait Stateful {
    /// What its entries are routed by.
    type Key;
    /// What it keeps of its user's: state, accumulators or records.
    type Value;
    /// A second such type: broadcast state, or the right records of a join.
    type Other;

    /// What kind of operator it is, with every argument that gives its state a meaning, in words for
    /// the user. State is restored only to the same kind, so the words are part of the format.
    fn kind(&self) -> String;

    /// Saves what belongs to no key. The watermark is saved for it.
    ///
    /// # Errors
    /// If `to` fails.
    fn save_common(
        &mut self,
        _to: &mut impl Saver<Self::Key, Self::Value, Self::Other>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Saves its entries, each beginning with [`Saver::key`]. A key may have several.
    ///
    /// # Errors
    /// If `to` fails.
    fn save_entries(
        &mut self,
        _to: &mut impl Saver<Self::Key, Self::Value, Self::Other>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Learns where its stream was. A keyed operator is then sent this watermark once more, which it
    /// passes on without firing anything, and never a lower one. One that makes watermarks emits these
    /// marks itself, before all else.
    fn resume_at(&mut self, _marks: LegalMarks) {}

    /// Reads what [`save_common`](Self::save_common) wrote. It is not called for an operator that had
    /// finished, nor for one that makes watermarks and now has another number of subtasks.
    ///
    /// # Errors
    /// If that is not what it finds.
    fn restore_common(
        &mut self,
        _from: &mut impl Loader<Self::Key, Self::Value, Self::Other>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Reads the rest of an entry of `key`.
    ///
    /// # Errors
    /// If that is not what it finds.
    fn restore_entry(
        &mut self,
        _key: Self::Key,
        _from: &mut impl Loader<Self::Key, Self::Value, Self::Other>,
    ) -> Result<(), BoxError> {
        Err(Malformed.into())
    }

    /// All the entries have been read.
    fn finish_restoring(&mut self) {}
}

/// Where a [`Stateful`] operator writes. Each method fails if the user's type cannot be encoded.
#[allow(clippy::missing_errors_doc, reason = "the trait says it for all")]
pub trait Saver<K, V, W> {
    /// Writes a key.
    fn key(&mut self, key: &K) -> Result<(), BoxError>;
    /// Writes a value. An option of the engine's own must be a [`flag`](Self::flag) and a value.
    fn value(&mut self, value: &V) -> Result<(), BoxError>;
    /// Writes a value of the second type.
    fn other(&mut self, other: &W) -> Result<(), BoxError>;
    /// Writes a time, or another number of the engine's own.
    fn number(&mut self, number: i64);
    /// Writes a count.
    fn count(&mut self, count: u64);
    /// Writes a flag.
    fn flag(&mut self, flag: bool);

    /// Writes a flag, and the number if there is one.
    fn optional_number(&mut self, number: Option<i64>) {
        self.flag(number.is_some());
        number.into_iter().for_each(|number| self.number(number));
    }
}

/// Reads what a [`Saver`] wrote. Each method fails if something else comes next.
#[allow(missing_docs, clippy::missing_errors_doc, reason = "each mirrors a method of `Saver`")]
pub trait Loader<K, V, W> {
    fn key(&mut self) -> Result<K, BoxError>;
    fn value(&mut self) -> Result<V, BoxError>;
    fn other(&mut self) -> Result<W, BoxError>;
    fn number(&mut self) -> Result<i64, BoxError>;
    fn count(&mut self) -> Result<u64, BoxError>;
    fn flag(&mut self) -> Result<bool, BoxError>;

    fn optional_number(&mut self) -> Result<Option<i64>, BoxError> {
        self.flag()?.then(|| self.number()).transpose()
    }
}

/// Saved state that no operator of its kind can have written.
#[derive(Clone, Copy, Debug)]
pub struct Malformed;

impl Malformed {
    /// Fails unless what was read `is_valid`.
    #[inline]
    pub(crate) fn unless(is_valid: bool) -> Result<(), Self> {
        if is_valid { Ok(()) } else { Err(Self) }
    }
}

impl core::fmt::Display for Malformed {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("it is not state that such an operator can have")
    }
}

impl core::error::Error for Malformed {}
