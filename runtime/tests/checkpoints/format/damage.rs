//! Reads any bytes as edits to the fixture, and has its job resume from the result.
//!
//! A fuzz target includes it by path, with `file`, `job`, `operators` and `meter`.

use std::time::Duration;
use std::{fs, slice};

use catchment::{Checkpoints, Environment, JobError};

use super::file::{Body, FIXTURE, seal};
use super::job::{Job, add_bounded_sources};
use super::meter::Meter;

/// What the job may allocate whatever the file, and what for each byte of that.
const JOB_BYTES: usize = 4 << 20;
const BYTES_PER_BYTE: usize = 256;

/// A file may rightly ask for any amount of work, such as skipping records.
const MAX_STEPS: usize = 300;

/// MessagePack's beginnings of long lists, maps, strings and bytes, and its extreme numbers.
const EXTREMES: [&[u8]; 8] = [
    b"\xDD\x7F\xFF\xFF\xFF",
    b"\xDF\x7F\xFF\xFF\xFF",
    b"\xDB\x7F\xFF\xFF\xFF",
    b"\xC6\x7F\xFF\xFF\xFF",
    b"\xCE\x01\0\0\0",
    b"\xCF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF",
    b"\xD3\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF",
    b"\xD3\x80\0\0\0\0\0\0\0",
];

/// Once the bytes run out, every choice is the first.
struct Edits<'a>(slice::Iter<'a, u8>);

impl Edits<'_> {
    fn byte(&mut self) -> u8 {
        self.0.next().copied().unwrap_or(0)
    }

    fn below(&mut self, count: usize) -> usize {
        usize::from(u16::from_le_bytes([self.byte(), self.byte()])) % count.max(1)
    }

    fn pick<'a, T>(&mut self, all: &'a mut [T]) -> Option<&'a mut T> {
        let index = self.below(all.len());
        all.get_mut(index)
    }

    fn number(&mut self) -> i64 {
        let near = [0, i64::MIN, i64::MAX, 1 << 54][self.below(4)];
        near.wrapping_add(self.byte().cast_signed().into())
    }

    fn edit_bytes(&mut self, bytes: &mut Vec<u8>) {
        let start = self.below(bytes.len());
        let end = bytes.len().min(start + [1, 1, 2, 0, 9][self.below(5)]);
        let new = match self.below(8) {
            0..3 => vec![self.byte()],
            3..6 => EXTREMES[self.below(EXTREMES.len())].to_vec(),
            6 => bytes[self.below(end)..end].to_vec(),
            _ => return bytes.truncate(start),
        };
        bytes.splice(start..end, new);
    }

    fn edit_body(&mut self, body: &mut Body) -> Option<()> {
        let kind = self.below(24);
        let state = self.pick(&mut body.states)?;
        let part = self.pick(&mut state.parts)?;
        match kind {
            0 => body.id = self.number().cast_unsigned(),
            1 => body.clock = self.number(),
            2 => body.stopped ^= true,
            3 => part.watermark = self.number(),
            4 => part.idle ^= true,
            5 => part.finished ^= true,
            6 => part.records = self.number().cast_unsigned(),
            7 => part.first_late = Some((self.number(), self.number())),
            8 => state.parts = vec![part.clone(); [0, 1, 3, 20, 256, 257][self.below(6)]],
            9 => {
                let copy = state.clone();
                body.states.push(copy);
            }
            _ if part.entries.is_empty() || kind == 10 => self.edit_bytes(&mut part.common),
            _ => self.edit_bytes(&mut part.entries),
        }
        Some(())
    }

    /// Most files have the right length and checksum, and so get past the reader.
    fn file(&mut self) -> Vec<u8> {
        let (mut body, depth) = (Body::of(FIXTURE), self.below(16));
        for _ in 0..[1, 1, 2, 5][self.below(4)] {
            self.edit_body(&mut body);
        }
        let mut file = body.unsealed();
        if depth >= 13 {
            self.edit_bytes(&mut file);
        }
        let mut file = seal(file);
        if depth == 12 {
            self.edit_bytes(&mut file);
        }
        file
    }
}

/// Gives the error with which the file was refused, if it was.
///
/// Panics if the job does, if that allocates too much, or if it changes a file that it refuses.
pub(super) fn check(edits: &[u8]) -> Option<JobError> {
    let (file, folder) = (Edits(edits.iter()).file(), tempfile::tempdir().unwrap());
    let path = folder.path().join("checkpoint");
    fs::write(&path, &file).unwrap();
    let env = Environment::inline().use_virtual_clock().set_parallelism(1 + file.len() % 2);
    env.set_checkpoints(Checkpoints::in_dir(folder.path()).restarts(0, Duration::ZERO));
    let job = Job::new(&env);
    add_bounded_sources(&env, folder.path()).unwrap();
    job.send(42..50).unwrap();
    job.close();

    let meter = Meter::start(&env);
    let started = env.execute_async();
    let refusal = started.as_ref().err().cloned();
    let outcome = started.and_then(|handle| {
        (0..MAX_STEPS).take_while(|_| handle.step()).for_each(drop);
        handle.cancel();
        handle.wait()
    });
    let peak = meter.usage().peak_bytes.cast_unsigned();
    assert!(peak <= JOB_BYTES + BYTES_PER_BYTE * file.len(), "{peak} bytes for {}", file.len());
    if let Some(failure) = outcome.as_ref().err().and_then(JobError::failure) {
        assert!(failure.error.is_some(), "{failure}");
    }
    assert!(refusal.is_none() || fs::read(path).unwrap() == file, "a refused file was changed");
    refusal
}
