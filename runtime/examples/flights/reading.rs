//! Flights from the rows of a CSV file.

use std::collections::HashSet;
use std::io::Read;

use catchment::BoxError;
use jiff::Timestamp;

use super::rows::Rows;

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
    pub(super) rows: Rows<R>,
    /// How many fields the header has, and which of them are the `COLUMNS`.
    width: usize,
    columns: [usize; 3],
    /// The origins that have had their warning.
    doubtful: HashSet<String>,
}

impl<R: Read> Flights<R> {
    /// Reads the header.
    pub(super) fn new(input: R) -> Result<Self, BoxError> {
        let mut rows = Rows::new(input, &COLUMNS)?;
        let (line, header) = rows.next()?.ok_or("the file is empty")?;
        let [scheduled, origin, delay] = COLUMNS.map(|name| {
            let mut named =
                (0..header.len()).filter(|&at| header[at].eq_ignore_ascii_case(name.as_ref()));
            named.next().filter(|_| named.next().is_none()).ok_or_else(|| {
                let found = Vec::from_iter(header.iter().map(String::from_utf8_lossy));
                let found = format!("{found:?}");
                format!("line {line}: the header needs one column `{name}`: {found:.120}")
            })
        });
        let columns = [scheduled?, origin?, delay?];
        Ok(Self { rows, width: header.len(), columns, doubtful: HashSet::new() })
    }

    fn next_flight(&mut self) -> Result<Option<Flight>, BoxError> {
        let Some((line, row)) = self.rows.next()? else { return Ok(None) };
        let flight = match (row.len(), self.width) {
            _ if row.iter().any(|field| has_swallowed_rows(field, self.rows.delimiter)) => {
                Err("a quote that was not closed on an earlier line ends here".to_owned())
            }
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

/// Whether a field has lines that look like flights, as it does between two stray quotes.
fn has_swallowed_rows(field: &[u8], delimiter: u8) -> bool {
    let is_time = |cell: &[u8]| {
        String::from_utf8_lossy(cell).trim_matches([' ', '"', '\r']).parse::<Timestamp>().is_ok()
    };
    let mut cells = field.split(|&byte| byte == delimiter || byte == b'\n');
    field.contains(&b'\n') && field.contains(&delimiter) && cells.any(is_time)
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
            .then(|| whole_number(delay).ok_or(()))
            .transpose()
            .map_err(|()| format!("`delay_minutes` is {delay:?}, not a whole number or empty"))?,
    })
}

/// Reads `-1` and `-1.0` alike, but not `1.000`, which may be a thousand.
fn whole_number(text: &str) -> Option<i32> {
    let zeros = [".0", ",0", ".00", ",00"];
    zeros.iter().find_map(|zeros| text.strip_suffix(zeros)).unwrap_or(text).parse().ok()
}
