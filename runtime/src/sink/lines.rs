//! A file that ends up with each record once.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::mem;
use std::path::{Path, PathBuf};
use std::vec::Drain;

use catchment_core::BoxError;
use serde::{Deserialize, Serialize};

use crate::checkpoint::sync_directory;
use crate::plan::Stage;
use crate::util::in_file;
use crate::{DataStream, DataStreamSink, Sink, TwoPhaseSink};

/// Without checkpoints, lines are written when this many bytes of them have come.
const BUFFER: usize = 64 << 10;

impl<T: Display + Send + 'static> DataStream<T> {
    /// Writes each record and a `\n` to a file, which ends up with each once, however often the job
    /// crashes and resumes. A line is written when a checkpoint includes it, and is never taken back.
    ///
    /// A job that begins afresh empties the file. One that resumes fails if the file's length is not as
    /// it was left.
    ///
    /// ```
    /// # use catchment::Environment;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("squares.txt");
    /// let env = Environment::simulated(3).simulate_crashes();
    /// env.from_sequence(1..4).map(|n| n * n).write_lines(&path);
    /// env.execute()?;
    /// assert_eq!(std::fs::read_to_string(path)?, "1\n4\n9\n");
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "writeAsText", alias = "FileSink")]
    pub fn write_lines(self, path: impl Into<PathBuf>) -> DataStreamSink {
        let path = path.into();
        self.two_phase_sink(Stage::new("write_lines").single(), move |has_checkpoints, _, _| {
            Lines::open(&path, has_checkpoints).map_err(in_file(&path))
        })
    }
}

/// The lines themselves are in the checkpoint, so the file needs no others beside it. The names of the
/// fields are part of the format.
#[derive(Serialize, Deserialize)]
struct Transaction {
    offset: u64,
    #[serde(with = "serde_bytes")]
    text: Vec<u8>,
}

struct Lines {
    path: PathBuf,
    file: File,
    has_checkpoints: bool,
    /// The file's length once all that was prepared is committed.
    length: u64,
    text: Vec<u8>,
}

impl Lines {
    fn open(path: &Path, has_checkpoints: bool) -> io::Result<Self> {
        let file = File::options().create(true).write(true).truncate(false).open(path)?;
        std::path::absolute(path)?.parent().map_or(Ok(()), sync_directory)?;
        Ok(Self { path: path.to_owned(), file, has_checkpoints, length: 0, text: Vec::new() })
    }

    fn write_at(&mut self, Transaction { offset, text }: Transaction) -> io::Result<()> {
        let (found, end) = (self.file.metadata()?.len(), offset.saturating_add(text.len() as u64));
        if !(offset..=end).contains(&found) {
            let problem = format!("it has {found} bytes, and the checkpoint expects {end}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
        self.length = self.length.max(end);
        if text.is_empty() {
            return Ok(());
        }
        // All of it again, since after a power cut a file can have its length without its bytes.
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(&text)?;
        if self.has_checkpoints { self.file.sync_data() } else { Ok(()) }
    }

    fn take_text(&mut self) -> Transaction {
        let offset = self.length;
        self.length += self.text.len() as u64;
        Transaction { offset, text: mem::take(&mut self.text) }
    }

    fn commit_text(&mut self, transaction: Transaction) -> Result<(), BoxError> {
        Ok(self.write_at(transaction).map_err(in_file(&self.path))?)
    }
}

impl<T: Display> Sink<T> for Lines {
    fn write(&mut self, records: Drain<'_, T>) -> Result<(), BoxError> {
        for record in records {
            writeln!(self.text, "{record}")?;
        }
        if self.text.len() >= BUFFER { Sink::<T>::flush(self) } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        if self.has_checkpoints {
            return Ok(());
        }
        let transaction = self.take_text();
        self.commit_text(transaction)
    }
}

impl<T: Display> TwoPhaseSink<T> for Lines {
    type Transaction = Transaction;

    fn prepare(&mut self) -> Result<Transaction, BoxError> {
        Ok(self.take_text())
    }

    fn commit(&mut self, transaction: Transaction) -> Result<(), BoxError> {
        self.commit_text(transaction)
    }

    fn abort(&mut self) -> Result<(), BoxError> {
        Ok(self.file.set_len(self.length).map_err(in_file(&self.path))?)
    }
}
