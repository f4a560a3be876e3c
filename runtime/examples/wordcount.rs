//! Counts the words of text files on all cores.
//!
//! ```sh
//! cargo run --release --example wordcount -- FILE...
//! ```

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{iter, mem, thread};

use catchment::windows::Global;
use catchment::{
    BoxError, CollectError, Environment, JobError, Source, SourceOutput, SourceStatus,
};
use clap::Parser;

const CHUNK_BYTES: u64 = 256 << 10;
const SHORT_BYTES: usize = 32;

/// A word after its count, so that the most frequent sorts first.
type Count = (Reverse<u64>, Vec<u8>);

/// Counts the words of UTF-8 text files, and prints `count<TAB>word` for each, most frequent first.
///
/// Words are separated by ASCII white space, as for `tr -s '[:space:]'`, and kept as they are spelled.
#[derive(Parser)]
struct Arguments {
    /// The files, where `-` is standard input. The default is catchment's README.
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let Arguments { mut paths } = Arguments::parse();
    if paths.is_empty() {
        paths.push(Path::new(env!("CARGO_MANIFEST_DIR")).join(env!("CARGO_PKG_README")));
    }
    match count(paths).and_then(|counts| Ok(print(&counts)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // The job's error also names the operator, which is of no use to the user.
            let failure = error.downcast_ref().and_then(CollectError::job_error);
            let failure = failure.and_then(JobError::failure);
            eprintln!("wordcount: {}", failure.map_or(&error.to_string(), |f| &f.message));
            ExitCode::FAILURE
        }
    }
}

fn count(paths: Vec<PathBuf>) -> Result<Vec<Count>, BoxError> {
    let env = Environment::new();
    env.set_parallelism(thread::available_parallelism()?.get().min(Environment::MAX_PARALLELISM));

    let mut counts = env
        .add_source(|_, _| Ok(Chunks { paths: paths.into_iter(), file: None, rest: Vec::new() }))
        .set_parallelism(1)
        .set_batch_size(1)
        .flat_map(words)
        .key_by_ref(Word::bytes)
        .window(Global)
        .count()
        .map(|total| (Reverse(total.value), total.key))
        .execute_and_collect()?
        .try_to_vec()?;
    counts.sort_unstable();
    Ok(counts)
}

/// Most words are short, and then need no allocation until they are stored as a key.
enum Word {
    /// The word with whatever follows it, and its length.
    Short([u8; SHORT_BYTES], usize),
    Long(Vec<u8>),
}

impl Word {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(bytes, len) => &bytes[..*len],
            Self::Long(bytes) => bytes,
        }
    }
}

fn words(text: String) -> impl Iterator<Item = Word> {
    let mut end = 0;
    iter::from_fn(move || {
        let bytes = text.as_bytes();
        let start = end + bytes[end..].iter().position(|byte| !is_space(byte))?;
        let len = first_word_len(&bytes[start..]);
        end = start + len;
        Some(match bytes[start..].first_chunk() {
            Some(&first) if len <= SHORT_BYTES => Word::Short(first, len),
            _ => Word::Long(bytes[start..end].to_vec()),
        })
    })
}

fn first_word_len(bytes: &[u8]) -> usize {
    // With no branch in it, this looks at a whole block at once.
    let is_all_word = |block: &&[u8]| block.iter().fold(true, |all, &byte| all & (byte > b' '));
    let skipped = 16 * bytes.chunks_exact(16).take_while(is_all_word).count();
    skipped + bytes[skipped..].iter().take_while(|byte| !is_space(byte)).count()
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn print(counts: &[Count]) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let lines = counts.iter().try_for_each(|(Reverse(count), word)| {
        write!(out, "{count}\t")?;
        out.write_all(word)?;
        out.write_all(b"\n")
    });
    match lines.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error),
        _ => {}
    }
    let total: u64 = counts.iter().map(|(Reverse(count), _)| count).sum();
    writeln!(io::stderr(), "{total} words, {} distinct", counts.len())
}

type Reader = Box<dyn Read + Send>;

fn open(path: &Path) -> io::Result<Reader> {
    Ok(if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// Reads files in pieces that end between words, so that the length of a line does not matter.
struct Chunks {
    paths: std::vec::IntoIter<PathBuf>,
    file: Option<(PathBuf, Reader)>,
    /// The start of a word that the last read cut off.
    rest: Vec<u8>,
}

impl Source for Chunks {
    type Item = String;

    fn read(&mut self, out: &mut SourceOutput<String>) -> Result<SourceStatus, BoxError> {
        let (path, file) = match self.file.take() {
            Some((path, file)) => (path, Some(file)),
            None => match self.paths.next() {
                Some(path) => (path, None),
                None => return Ok(SourceStatus::Finished),
            },
        };
        let (text, file) =
            self.chunk(&path, file).map_err(|e| format!("{}: {e}", path.display()))?;
        self.file = file.map(|file| (path, file));
        out.push(text);
        Ok(SourceStatus::More)
    }
}

impl Chunks {
    /// The next piece of a file, which is opened if need be, and the file unless it has ended.
    fn chunk(
        &mut self,
        path: &Path,
        file: Option<Reader>,
    ) -> Result<(String, Option<Reader>), BoxError> {
        let first = file.is_none();
        let mut file = file.map_or_else(|| open(path), Ok)?;
        let mut bytes = mem::take(&mut self.rest);
        let more = loop {
            let start = bytes.len();
            bytes.reserve(CHUNK_BYTES as usize);
            if (&mut file).take(CHUNK_BYTES).read_to_end(&mut bytes)? == 0 {
                break false;
            }
            if let Some(space) = bytes[start..].iter().rposition(is_space) {
                self.rest = bytes.split_off(start + space);
                break true;
            }
        };
        let mut text = String::from_utf8(bytes).map_err(|_| "the file is not valid UTF-8")?;
        // A byte order mark is not part of the first word.
        if first && text.starts_with('\u{FEFF}') {
            text.remove(0);
        }
        Ok((text, more.then_some(file)))
    }
}
