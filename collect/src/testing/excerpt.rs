//! Showing records in a message that stays short.

use std::fmt::{self, Debug, Display};

/// How many records a message lists, and how many characters of each.
const SHOWN: usize = 10;
const WIDTH: usize = 200;
/// How many characters it shows before a difference.
const LEAD: usize = 20;

/// The start of a list of records, and how many there are.
pub(super) struct Excerpt<'a, T>(pub(super) &'a [&'a T]);

impl<T: Debug> Display for Excerpt<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<String> = self.0.iter().take(SHOWN).map(brief).collect();
        match self.0.len() - shown.len() {
            0 => write!(f, "[{}]", shown.join(", ")),
            more => write!(f, "[{}, and {more} more]", shown.join(", ")),
        }
    }
}

/// "1 record", or any other number of records.
pub(super) fn records(count: usize) -> String {
    format!("{count} record{}", if count == 1 { "" } else { "s" })
}

/// A record's `Debug` text, cut short if it is long.
pub(super) fn brief<T: Debug>(record: &T) -> String {
    cut(&format!("{record:?}"))
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// A line on where two records part, if [`brief`] cuts that off. Otherwise it is empty.
pub(super) fn hidden_difference<T: Debug>(expected: &T, actual: &T) -> String {
    let texts = [expected, actual].map(|record| format!("{record:?}"));
    let alike = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    if alike < WIDTH || texts[0] == texts[1] {
        return String::new();
    }
    let [expected, actual] =
        texts.map(|text| cut(&String::from_iter(text.chars().skip(alike - LEAD))));
    format!("\nafter {alike} equal characters, expected ...{expected} but got ...{actual}")
}

/// The line of a failed wait that shows what came.
pub(super) fn arrived<'a, T: Debug + 'a>(records: impl IntoIterator<Item = &'a T>) -> String {
    format!("\narrived: {}", Excerpt(&Vec::from_iter(records)))
}
