//! Counts the words of UTF-8 text files on all cores, and prints `count<TAB>word` for each, most
//! frequent first.
//!
//! ```sh
//! cargo run --release --example wordcount -- FILE...
//! ```
//!
//! Words are separated by ASCII white space, as for `tr -s '[:space:]'`, and kept as they are spelled.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, mem, thread};

use catchment::windows::Tumbling;
use catchment::{
    BoxError, CollectError, Environment, JobError, Output, Source, SourceOutput, SourceStatus,
    Watermarks,
};
use foldhash::{HashMap, HashMapExt};

const CHUNK_BYTES: u64 = 256 << 10;

fn main() -> ExitCode {
    let mut paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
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

fn count(paths: Vec<PathBuf>) -> Result<Vec<(Reverse<u64>, String)>, BoxError> {
    let env = Environment::new();
    env.set_parallelism(thread::available_parallelism()?.get().min(Environment::MAX_PARALLELISM));

    let mut counts = env
        .add_source(|_, _| Ok(Chunks { paths: paths.into_iter(), file: None, rest: Vec::new() }))
        .set_parallelism(1)
        .set_batch_size(1)
        .flat_map_into(count_chunk)
        // One window holds the whole input, and fires when that ends.
        .assign_timestamps(|_| 0, Watermarks::none())
        .key_by_ref(|(word, _)| word.as_str())
        .window(Tumbling::of(Duration::from_secs(1)))
        .sum(|&(_, count)| count)
        .map(|total| (Reverse(total.value), total.key))
        .execute_and_collect()?
        .try_to_vec()?;
    counts.sort_unstable();
    Ok(counts)
}

/// Counting each chunk first spares the exchange a `String` for every repeated word.
fn count_chunk(text: String, out: &mut Output<(String, u64)>) {
    let mut counts = HashMap::with_capacity(text.len() / 32);
    for word in text.split(is_space).filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
    }
    out.extend(counts.into_iter().map(|(word, count)| (word.to_owned(), count)));
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

fn print(counts: &[(Reverse<u64>, String)]) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let lines =
        counts.iter().try_for_each(|(Reverse(count), word)| writeln!(out, "{count}\t{word}"));
    match lines.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error),
        _ => {}
    }
    let total: u64 = counts.iter().map(|(Reverse(count), _)| count).sum();
    writeln!(io::stderr(), "{total} words, {} distinct", counts.len())
}

/// Reads files in pieces that end between words, so that the length of a line does not matter.
struct Chunks {
    paths: std::vec::IntoIter<PathBuf>,
    file: Option<(PathBuf, File)>,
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
        file: Option<File>,
    ) -> Result<(String, Option<File>), BoxError> {
        let first = file.is_none();
        let mut file = file.map_or_else(|| File::open(path), Ok)?;
        let mut bytes = mem::take(&mut self.rest);
        let more = loop {
            let start = bytes.len();
            bytes.reserve(CHUNK_BYTES as usize);
            if (&mut file).take(CHUNK_BYTES).read_to_end(&mut bytes)? == 0 {
                break false;
            }
            if let Some(space) = bytes[start..].iter().rposition(|&byte| is_space(byte.into())) {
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
