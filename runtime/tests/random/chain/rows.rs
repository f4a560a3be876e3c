//! What the records hold. A value's low bits are its key, which no function changes.

use crate::common::{Row, mix};

pub(super) const KEYS: u64 = 64;

/// Each source has this many keys to itself.
const KEYS_OF_A_SOURCE: u64 = 16;
pub(super) const MAX_SOURCES: usize = (KEYS / KEYS_OF_A_SOURCE) as usize;

/// A source's records come in at most this many lanes, which share no key.
pub(super) const MAX_LANES: usize = 4;

/// No timestamp of a source is further than this behind an earlier one.
pub(super) const DISORDER: i64 = 40;

pub(super) fn key(row: Row) -> u64 {
    row.0 % KEYS
}

/// What tells a record from others of its key.
pub(super) fn payload(row: Row) -> u64 {
    row.0 / KEYS
}

/// Changes the payload in a way that depends on the order of such changes.
pub(super) fn stir(row: Row, with: u64) -> Row {
    (mix(row.0, with) / KEYS * KEYS + key(row), row.1)
}

/// Merges two rows of one key, in a way that does not depend on order or grouping.
pub(super) fn add(a: Row, b: Row) -> Row {
    (a.0.wrapping_add(payload(b) * KEYS), a.1.max(b.1))
}

/// Record `index` of the source at `node`. Its lane is `index % lanes`.
pub(super) fn source_row(node: usize, index: usize, lanes: usize) -> Row {
    let noise = mix(node as u64, index as u64);
    let key = node as u64 * KEYS_OF_A_SOURCE + (index % lanes) as u64 * 4 + noise % 3;
    stir((key, 3 * index as i64 + (noise >> 8) as i64 % DISORDER), noise)
}

/// The keys of the source at `node`, as a bit for each.
pub(super) fn keys_of_source(node: usize) -> u64 {
    ((1 << KEYS_OF_A_SOURCE) - 1) << (node as u64 * KEYS_OF_A_SOURCE)
}
