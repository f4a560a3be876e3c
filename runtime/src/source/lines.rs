//! The lines of a file, as a source that resumes at its offset.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use catchment_core::BoxError;
use serde::{Deserialize, Serialize};

use crate::plan::Stage;
use crate::util::in_file;
use crate::{DataStream, Environment, ReplayableSource, Source, SourceOutput, SourceStatus};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

impl Environment {
    /// A stream of the lines of a UTF-8 file, without their `\n` or `\r\n` and without a byte order mark.
    ///
    /// A job that resumes goes on from the line where it was. It fails if the file no longer has the
    /// last line that was read, at the same offset. The file is read on a worker, so it must be no pipe.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let mut lines = Environment::new().read_lines("Cargo.toml").execute_and_collect()?;
    /// assert_eq!(lines.next().unwrap()?, "[package]");
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "readTextFile", alias = "FileSource")]
    pub fn read_lines(&self, path: impl Into<PathBuf>) -> DataStream<String> {
        let path = path.into();
        self.replayable_source(Stage::new("read_lines").single(), move |_, _, position| {
            Lines::open(&path, position.unwrap_or_default()).map_err(in_file(&path))
        })
    }
}

/// The names of its fields are part of the format.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    /// How many bytes and lines have been read.
    offset: u64,
    lines: u64,
    /// The length and the checksum of the last of those lines, by which another file is told apart.
    last_length: u64,
    last_checksum: u32,
}

struct Lines {
    path: PathBuf,
    reader: BufReader<File>,
    offset: u64,
    lines: u64,
    /// With its ending.
    last: Vec<u8>,
}

impl Lines {
    fn open(path: &Path, position: Position) -> io::Result<Self> {
        let Position { offset, lines, last_length, last_checksum } = position;
        if !path.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a plain file"));
        }
        let mut reader = BufReader::with_capacity(64 << 10, File::open(path)?);
        reader.seek(SeekFrom::Start(offset.saturating_sub(last_length)))?;
        let mut last = Vec::new();
        reader.by_ref().take(last_length).read_to_end(&mut last)?;
        if last.len() as u64 != last_length
            || crc32fast::hash(&last) != last_checksum
            || lines > offset
        {
            let problem = format!("it has changed since the checkpoint, at or before line {lines}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
        Ok(Self { path: path.to_owned(), reader, offset, lines, last })
    }

    fn next(&mut self) -> io::Result<Option<String>> {
        self.last.clear();
        if self.reader.read_until(b'\n', &mut self.last)? == 0 {
            return Ok(None);
        }
        let mut line = &self.last[..];
        if self.offset == 0 {
            line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        }
        self.offset += self.last.len() as u64;
        self.lines += 1;
        if line.is_empty() {
            return Ok(None);
        }
        if let Some(text) = line.strip_suffix(b"\n") {
            line = text.strip_suffix(b"\r").unwrap_or(text);
        }
        let text = str::from_utf8(line).map_err(|_| {
            io::Error::new(io::ErrorKind::InvalidData, format!("line {} is not UTF-8", self.lines))
        })?;
        Ok(Some(text.to_owned()))
    }
}

impl Source for Lines {
    type Item = String;

    const MAY_BLOCK: bool = false;

    fn read(&mut self, out: &mut SourceOutput<'_, String>) -> Result<SourceStatus, BoxError> {
        let Some(line) = self.next().map_err(in_file(&self.path))? else {
            return Ok(SourceStatus::Finished);
        };
        out.push(line);
        Ok(SourceStatus::More)
    }
}

impl ReplayableSource for Lines {
    type Position = Position;

    fn position(&self) -> Position {
        let (last_length, last_checksum) = (self.last.len() as u64, crc32fast::hash(&self.last));
        Position { offset: self.offset, lines: self.lines, last_length, last_checksum }
    }
}
