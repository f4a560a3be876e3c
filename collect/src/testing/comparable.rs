//! What can stand for a record in an assertion.

/// A record that assertions can compare with an `E`: one of its own type, or a `&str` for a `String`.
///
/// ```
/// # use catchment_collect::testing::assert_that;
/// assert_that(vec!["ada".to_owned()]).equals(["ada"]).contains(&"ada");
/// ```
// `PartialEq<E>` has many impls for most types, so the type of `[]` or `x.into()` would be unknown.
#[diagnostic::on_unimplemented(
    message = "the records are `{Self}`, and cannot be compared with `{E}`",
    note = "to compare a part or a view of each record, call `map` first"
)]
pub trait Comparable<E> {
    /// The record that `expected` stands for.
    fn from_expected(expected: E) -> Self;

    /// Whether `expected` stands for this record.
    fn matches(&self, expected: &E) -> bool;
}

impl<T: PartialEq> Comparable<T> for T {
    fn from_expected(expected: T) -> T {
        expected
    }

    fn matches(&self, expected: &T) -> bool {
        self == expected
    }
}

impl Comparable<&str> for String {
    fn from_expected(expected: &str) -> Self {
        expected.to_owned()
    }

    fn matches(&self, expected: &&str) -> bool {
        self == expected
    }
}
