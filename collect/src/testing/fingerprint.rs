//! A hash for values that have only `Debug`.

use std::fmt::{self, Debug, Write};
use std::hash::{DefaultHasher, Hasher};
use std::mem;

/// A hash of a value's `Debug` text. It ignores the order of the entries between braces, since equal
/// hash sets and maps print theirs in different orders.
pub(super) fn fingerprint(value: &impl Debug) -> u64 {
    let mut text = Text::default();
    write!(text, "{value:?}").expect("a `Debug` implementation returned an error");
    // A custom `Debug` may have opened brackets that nothing closes.
    while text.close() {}
    text.current.entry.finish()
}

#[derive(Default)]
struct Text {
    current: Level,
    outer: Vec<Level>,
    quotes: Quotes,
}

/// Finds strings and characters, in which brackets and commas are only text.
#[derive(Default)]
struct Quotes {
    open: Option<u8>,
    is_escaped: bool,
    previous: u8,
}

impl Quotes {
    /// Reads the next byte, and says whether it follows an opening quote.
    fn enclose(&mut self, byte: u8) -> bool {
        let was_open = self.open.is_some();
        match (self.open, byte) {
            (Some(_), _) if self.is_escaped => self.is_escaped = false,
            (Some(_), b'\\') => self.is_escaped = true,
            (Some(quote), _) if quote == byte => self.open = None,
            // An apostrophe in a word opens nothing.
            (None, b'\'') if self.previous.is_ascii_alphanumeric() => {}
            (None, b'"' | b'\'') => self.open = Some(byte),
            _ => {}
        }
        self.previous = byte;
        was_open
    }
}

/// The text since a bracket was opened.
#[derive(Default)]
struct Level {
    is_unordered: bool,
    /// The sum of the hashes of the entries before `entry`.
    sum: u64,
    entry: DefaultHasher,
    has_begun: bool,
}

impl Level {
    fn end_entry(&mut self) {
        self.sum = self.sum.wrapping_add(mem::take(&mut self.entry).finish());
        self.has_begun = false;
    }
}

impl Text {
    /// Closes the innermost bracket, and says whether there was one.
    fn close(&mut self) -> bool {
        let Some(outer) = self.outer.pop() else { return false };
        let mut inner = mem::replace(&mut self.current, outer);
        inner.end_entry();
        self.current.entry.write_u64(inner.sum);
        true
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            match byte {
                _ if self.quotes.enclose(byte) => self.current.entry.write_u8(byte),
                b',' if self.current.is_unordered => self.current.end_entry(),
                // The first entry has no space before it, and the others have.
                b' ' if self.current.is_unordered && !self.current.has_begun => {}
                _ => {
                    if matches!(byte, b'}' | b']' | b')') {
                        self.close();
                    }
                    self.current.entry.write_u8(byte);
                    self.current.has_begun = true;
                    if matches!(byte, b'{' | b'[' | b'(') {
                        let inner = Level { is_unordered: byte == b'{', ..Level::default() };
                        self.outer.push(mem::replace(&mut self.current, inner));
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> u64 {
        fingerprint(&format_args!("{text}"))
    }

    #[test]
    fn brackets_and_commas_in_quotes_are_only_text() {
        for entry in [r#"":)""#, r#""\"{""#, r#""\\""#, "'('", r"'\''", r#"'"'"#, "it's"] {
            let [one, other] = [format!("{{{entry}, 1, 2}}"), format!("{{2, {entry}, 1}}")];
            assert_eq!(of(&one), of(&other), "{entry}");
        }
        assert_ne!(of(r#""{1, 2}""#), of(r#""{2, 1}""#));
    }

    #[test]
    fn only_the_order_between_braces_is_ignored() {
        assert_eq!(of("A({1: (2, 3), 4: {5, 6}})"), of("A({4: {6, 5}, 1: (2, 3)})"));
        for [one, other] in [
            ["[1, 2]", "[2, 1]"],
            ["{(1, 2), (3, 4)}", "{(1, 4), (3, 2)}"],
            ["P { x: 1, y: 2 }", "P { x: 2, y: 1 }"],
            ["a{b", "c{b"],
            ["a}b", "a}c"],
        ] {
            assert_ne!(of(one), of(other), "{one}");
        }
    }
}
