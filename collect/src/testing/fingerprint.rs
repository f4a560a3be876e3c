//! A hash for values that have only `Debug`.

use std::fmt::{self, Debug, Write};
use std::hash::{DefaultHasher, Hasher};
use std::mem;

/// A hash of a value's `Debug` text. It ignores the order of the entries between braces, since equal
/// hash sets and maps print theirs in different orders.
pub(super) fn fingerprint(value: &impl Debug) -> u64 {
    let mut text = Text::default();
    write!(text, "{value:?}").expect("a `Debug` implementation returned an error");
    // A string may have opened brackets that nothing closes.
    while text.close() {}
    text.current.entry.finish()
}

#[derive(Default)]
struct Text {
    current: Level,
    outer: Vec<Level>,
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
