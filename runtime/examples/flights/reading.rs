//! Flights from the rows of a CSV file.

use std::collections::HashSet;
use std::io::{self, Read, Seek, SeekFrom};

use catchment::BoxError;
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator, Trim};
use jiff::Timestamp;

const COLUMNS: [&str; 3] = ["scheduled", "origin", "delay_minutes"];

pub(super) struct Flight {
    /// Where the file lists it.
    pub(super) line: u64,
    pub(super) scheduled: Timestamp,
    pub(super) origin: String,
    /// `None` if the flight was cancelled.
    pub(super) delay_minutes: Option<i32>,
}

/// An iterator over the rows after the header.
pub(super) struct Flights<R> {
    pub(super) reader: Reader<Terminated<R>>,
    /// How many fields the header has, and which of them are the `COLUMNS`.
    width: usize,
    columns: [usize; 3],
    /// The origins that have had their warning.
    doubtful: HashSet<String>,
}

impl<R: Read> Flights<R> {
    /// Reads the header.
    pub(super) fn new(input: R) -> Result<Self, BoxError> {
        let mut reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .terminator(Terminator::Any(b'\n'))
            .trim(Trim::All)
            .from_reader(Terminated { input, ending: ENDING });
        let (line, header) = next_row(&mut reader)?.ok_or("the file is empty")?;
        let [scheduled, origin, delay] = COLUMNS.map(|name| {
            let mut named =
                (0..header.len()).filter(|&at| header[at].eq_ignore_ascii_case(name.as_ref()));
            named.next().filter(|_| named.next().is_none()).ok_or_else(|| {
            let found = Vec::from_iter(header.iter().map(String::from_utf8_lossy));
            let found = format!("{found:?}");
            format!(
                "line {line}: the header needs one column `{name}`, between commas: {found:.120}"
            )
        })
        });
        let columns = [scheduled?, origin?, delay?];
        Ok(Self { reader, width: header.len(), columns, doubtful: HashSet::new() })
    }

    fn next_flight(&mut self) -> Result<Option<Flight>, BoxError> {
        let Some((line, row)) = next_row(&mut self.reader)? else { return Ok(None) };
        let flight = match (row.len(), self.width) {
            (found, wanted) if found == wanted => parse(line, self.columns.map(|at| &row[at])),
            (found, wanted) => Err(format!("it has {found} fields, and the header {wanted}")),
        };
        let flight = flight.map_err(|problem| format!("line {line}: {problem}"))?;
        let origin = &flight.origin;
        let is_code = origin.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
        if !is_code && self.doubtful.insert(origin.clone()) {
            eprintln!("warning: line {line}: {origin:?} is no airport code, and is counted apart");
        }
        Ok(Some(flight))
    }
}

impl<R: Read> Iterator for Flights<R> {
    type Item = Result<Flight, BoxError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_flight().transpose()
    }
}

/// The next row that is not blank, and its line.
fn next_row(reader: &mut Reader<impl Read>) -> csv::Result<Option<(u64, ByteRecord)>> {
    let mut row = ByteRecord::new();
    while reader.read_byte_record(&mut row)? {
        if !row.iter().all(<[u8]>::is_empty) {
            return Ok(Some((reader.position().line() - 1, row)));
        }
    }
    Ok(None)
}

fn parse(line: u64, fields: [&[u8]; 3]) -> Result<Flight, String> {
    let [scheduled, origin, delay] =
        fields.map(str::from_utf8).map(|text| text.map_err(|_| "it is not UTF-8".to_owned()));
    let (scheduled, origin, delay) = (scheduled?, origin?, delay?);
    if origin.is_empty() {
        return Err("`origin` is empty".to_owned());
    }
    Ok(Flight {
        line,
        scheduled: scheduled.parse().map_err(|_| {
            format!("`scheduled` is {scheduled:?}, not a time such as 2013-02-06T10:00:00Z")
        })?,
        origin: origin.to_owned(),
        delay_minutes: (!delay.is_empty())
            .then(|| delay.parse())
            .transpose()
            .map_err(|_| format!("`delay_minutes` is {delay:?}, not a whole number or empty"))?,
    })
}

const ENDING: &[u8] = b"\n";

/// The input and then a newline. With every row ending in one, the reader is always on the line after
/// the row that it has read. Unlike a `Chain`, this can seek.
pub(super) struct Terminated<R> {
    input: R,
    /// Empty once the input has ended.
    ending: &'static [u8],
}

impl<R: Read> Read for Terminated<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ending.is_empty() {
            return Ok(0);
        }
        match self.input.read(buffer)? {
            0 => self.ending.read(buffer),
            length => Ok(length),
        }
    }
}

impl<R: Seek> Seek for Terminated<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.ending = ENDING;
        self.input.seek(to)
    }
}
