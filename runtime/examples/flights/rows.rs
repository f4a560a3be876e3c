//! The rows of a CSV file as people save it, from its header on.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use catchment::BoxError;
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator, Trim};

const DELIMITERS: [u8; 3] = *b"\t;,";
/// The header must begin within this many bytes. Whatever comes before it is a title.
const HEAD_BYTES: u64 = 16 << 10;

pub(super) struct Rows<R> {
    pub(super) reader: Reader<Lines<R>>,
    pub(super) delimiter: u8,
    /// The number of the header's line.
    first_line: u64,
}

impl<R: Read> Rows<R> {
    /// The header is the first line that has all the `names`, or else the first of all.
    pub(super) fn new(input: R, names: &[&str]) -> io::Result<Self> {
        let mut lines =
            Lines { input: BufReader::new(input), head: VecDeque::new(), stage: Stage::Reading };
        let mut head = Vec::new();
        let mut ahead = BufReader::new(lines.by_ref().take(HEAD_BYTES));
        let mut header = None;
        for number in 1.. {
            let start = head.len();
            if ahead.read_until(b'\n', &mut head)? == 0 {
                break;
            }
            let line = String::from_utf8_lossy(&head[start..]).to_lowercase();
            if names.iter().all(|name| line.contains(name)) {
                let count = |&delimiter: &u8| line.matches(char::from(delimiter)).count();
                header =
                    DELIMITERS.into_iter().max_by_key(count).map(|delimiter| (number, delimiter));
                break;
            }
        }
        head.extend(ahead.buffer());
        lines.head = head.into();
        if lines.stage == Stage::Exhausted {
            lines.stage = Stage::Terminated;
        }
        let (first_line, delimiter) = header.unwrap_or((1, b','));
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .terminator(Terminator::Any(b'\n'))
            .trim(Trim::All)
            .from_reader(lines);
        Ok(Self { reader, delimiter, first_line })
    }

    /// The next row that is not blank, and the line on which it ends.
    pub(super) fn next(&mut self) -> Result<Option<(u64, ByteRecord)>, BoxError> {
        let mut row = ByteRecord::new();
        while self.reader.read_byte_record(&mut row)? {
            let line = self.reader.position().line() - 1;
            // Only a quote keeps the last newline from ending a row.
            if self.reader.get_ref().stage == Stage::Exhausted {
                let start = row.position().map_or(line, csv::Position::line);
                return Err(format!(
                    "line {start}: a quote is opened here or just below, and never closed"
                )
                .into());
            }
            if line >= self.first_line && !row.iter().all(<[u8]>::is_empty) {
                return Ok(Some((line, row)));
            }
        }
        Ok(None)
    }
}

/// The input with a `\n` for each lone `\r`, and one more at its end. With every row ending in one, the
/// reader is always on the line after the row that it has read. No byte moves, so it can seek.
pub(super) struct Lines<R> {
    input: BufReader<R>,
    /// What was read to find the header, and is to be read again.
    head: VecDeque<u8>,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Reading,
    /// The last newline has been added.
    Terminated,
    /// The reader of the rows has asked for more after that.
    Exhausted,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.head.is_empty() {
            return self.head.read(buffer);
        }
        if self.stage != Stage::Reading {
            self.stage = Stage::Exhausted;
            return Ok(0);
        }
        let length = self.input.read(buffer)?;
        if length == 0 {
            self.stage = Stage::Terminated;
            return (&b"\n"[..]).read(buffer);
        }
        let bytes = &mut buffer[..length];
        for at in 0..length {
            if bytes[at] == b'\r' {
                let next = match bytes.get(at + 1) {
                    Some(&next) => Some(next),
                    None => self.input.fill_buf()?.first().copied(),
                };
                bytes[at] = if next == Some(b'\n') { b'\r' } else { b'\n' };
            }
        }
        Ok(length)
    }
}

impl<R: Seek> Seek for Lines<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        (self.head, self.stage) = (VecDeque::new(), Stage::Reading);
        self.input.seek(to)
    }
}
