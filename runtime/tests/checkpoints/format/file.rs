//! The file as docs/checkpoint-format.md describes it, so that tests can change what is in one.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub(super) const FIXTURE: &[u8] = include_bytes!("version-1.checkpoint");

const HEAD: &[u8] = b"catchment-ck\x01\0\0\0";
/// The size of the length and the checksum.
const TAIL: usize = 12;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Body {
    pub(super) id: u64,
    time_unit: String,
    pub(super) clock: i64,
    pub(super) stopped: bool,
    pub(super) states: Vec<State>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct State {
    pub(super) uid: String,
    pub(super) kind: String,
    pub(super) parts: Vec<Part>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Part {
    pub(super) watermark: i64,
    pub(super) idle: bool,
    pub(super) finished: bool,
    pub(super) records: u64,
    pub(super) first_late: Option<(i64, i64)>,
    pub(super) common: ByteBuf,
    pub(super) entries: ByteBuf,
}

impl Body {
    pub(super) fn of(file: &[u8]) -> Self {
        rmp_serde::from_slice(&file[HEAD.len()..file.len() - TAIL]).unwrap()
    }

    /// The file, but for its length and checksum.
    pub(super) fn unsealed(&self) -> Vec<u8> {
        [HEAD, &rmp_serde::to_vec_named(self).unwrap()].concat()
    }
}

/// Adds the length and the checksum.
pub(super) fn seal(mut file: Vec<u8>) -> Vec<u8> {
    file.extend((file.len() as u64).to_le_bytes());
    file.extend(crc32fast::hash(&file).to_le_bytes());
    file
}
