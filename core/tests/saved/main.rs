//! Saving and restoring each stateful operator, driven by hand.

mod job;
mod keyed;
mod subtask;
mod tokens;
mod watermarks;
mod windows;

use std::time::Duration;

use catchment_core::{ByValue, Either, KeySelector};

const END: i64 = i64::MAX;

/// A key and a number.
type Record = (u8, i64);

/// What every operator here takes. Most treat both sides alike.
type In = Either<Record, Record>;

fn inner(input: &In) -> Record {
    let (Either::Left(record) | Either::Right(record)) = *input;
    record
}

fn by_key() -> impl KeySelector<In, Key = u8, Borrowed = u8> {
    ByValue(|input: &In| inner(input).0)
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
