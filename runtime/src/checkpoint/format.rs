//! A checkpoint as bytes. docs/checkpoint-format.md describes them.

use std::io::{self, Write};
use std::path::Path;

use catchment_collect::CheckpointError;
use crc32fast::Hasher;

use super::Checkpoint;

const MAGIC: &[u8; 12] = b"catchment-ck";
const VERSION: u32 = 1;

/// Writes the checkpoint, and gives its size.
pub(crate) fn write(checkpoint: &Checkpoint, to: impl Write) -> io::Result<u64> {
    for state in &checkpoint.states {
        let mut lengths =
            state.parts.iter().flat_map(|part| [part.common.len(), part.entries.len()]);
        // MessagePack has no longer strings of bytes, and rmp-serde would cut the length short.
        if lengths.any(|length| u32::try_from(length).is_err()) {
            let problem = format!("a subtask of `{}` has over 4 GiB of state", state.uid);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
        }
    }
    let mut to = Summing { to, hasher: Hasher::new(), written: 0 };
    to.write_all(MAGIC)?;
    to.write_all(&VERSION.to_le_bytes())?;
    rmp_serde::encode::write_named(&mut to, checkpoint).map_err(|error| match error {
        rmp_serde::encode::Error::InvalidValueWrite(error) => error.into(),
        error => io::Error::other(error),
    })?;
    to.write_all(&to.written.to_le_bytes())?;
    to.write_all(&to.hasher.clone().finalize().to_le_bytes())?;
    to.flush()?;
    Ok(to.written)
}

/// Reads what is in the file at `path`.
pub(crate) fn read(bytes: &[u8], path: &Path) -> Result<Checkpoint, CheckpointError> {
    let damaged = |problem: &str| CheckpointError::Damaged {
        path: path.to_owned(),
        problem: problem.to_owned(),
    };
    let cut_short = || damaged("it is cut short, or its end was overwritten");
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(damaged("it does not begin as a checkpoint does"));
    }
    let (_, rest) = bytes.split_at_checked(MAGIC.len()).ok_or_else(cut_short)?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    match u32::from_le_bytes(*version) {
        VERSION => {}
        0 => return Err(damaged("its format is 0")),
        version => return Err(CheckpointError::Newer { path: path.to_owned(), version }),
    }
    let (rest, checksum) = rest.split_last_chunk::<4>().ok_or_else(cut_short)?;
    let (body, length) = rest.split_last_chunk::<8>().ok_or_else(cut_short)?;
    let summed = &bytes[..bytes.len() - checksum.len()];
    if u64::from_le_bytes(*length) != (summed.len() - length.len()) as u64 {
        return Err(cut_short());
    }
    if crc32fast::hash(summed) != u32::from_le_bytes(*checksum) {
        return Err(damaged("its checksum is wrong"));
    }
    let mut decoder = rmp_serde::Deserializer::from_read_ref(body);
    decoder.set_max_depth(16);
    let checkpoint: Checkpoint = serde::Deserialize::deserialize(&mut decoder)
        .map_err(|error| damaged(&error.to_string()))?;
    // So that nothing which counts on from here can overflow.
    let parts = checkpoint.states.iter().flat_map(|state| &state.parts);
    let mut counts = parts.map(|part| part.records).chain([checkpoint.id]);
    if counts.any(|count| count >= 1 << 55) {
        return Err(damaged("it has a count that no job can reach"));
    }
    Ok(checkpoint)
}

struct Summing<W> {
    to: W,
    hasher: Hasher,
    written: u64,
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.to.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        self.written += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}
