//! Comparing and showing records with nothing but `PartialEq` and `Debug`.

use std::collections::HashMap;
use std::fmt::{self, Debug, Display};

/// How many records a message lists, and how many characters of each.
const SHOWN: usize = 10;
const WIDTH: usize = 200;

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
    let text = format!("{record:?}");
    match text.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// What two lists do not have in common, counting duplicates and ignoring order.
pub(super) struct Difference<'a, T> {
    missing: Vec<&'a T>,
    extra: Vec<&'a T>,
}

/// How many comparisons to spend on a list that is known to differ, just to make its diff exact.
const EFFORT: usize = 10_000_000;

impl<'a, T: PartialEq + Debug> Difference<'a, T> {
    /// Equal records nearly always print alike, so grouping by `Debug` text pairs them in linear
    /// time. Only `==` decides, and those left over are tried against each other.
    pub(super) fn between(actual: &[&'a T], expected: &[&'a T]) -> Self {
        let mut unpaired: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, record) in expected.iter().enumerate().rev() {
            unpaired.entry(format!("{record:?}")).or_default().push(index);
        }
        let mut extra = actual.to_vec();
        extra.retain(|&record| {
            let alike = unpaired.get_mut(&format!("{record:?}"));
            alike.and_then(|alike| alike.pop_if(|index| expected[*index] == record)).is_none()
        });
        let mut missing: Vec<usize> = unpaired.into_values().flatten().collect();
        missing.sort_unstable();

        let mut wasted = 0;
        extra.retain(|&record| {
            if wasted > EFFORT {
                return true;
            }
            let partner = missing.iter().position(|&index| expected[index] == record);
            wasted += if partner.is_none() { missing.len() } else { 0 };
            partner.map(|at| missing.remove(at)).is_none()
        });
        Self { missing: missing.into_iter().map(|index| expected[index]).collect(), extra }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.missing.is_empty() && self.extra.is_empty()
    }
}

impl<T: Debug> Display for Difference<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "missing: {}\n  extra: {}", Excerpt(&self.missing), Excerpt(&self.extra))
    }
}

/// Says where two lists first part, and what either lacks, unless they are equal.
pub(super) fn order_mismatch<T: PartialEq + Debug>(
    actual: &[&T],
    expected: &[&T],
) -> Option<String> {
    let index =
        (0..actual.len().max(expected.len())).find(|&i| actual.get(i) != expected.get(i))?;
    let show = |records: &[&T]| records.get(index).map_or("nothing".to_owned(), brief);
    let difference = Difference::between(actual, expected);
    let rest = match difference.is_empty() {
        true => "the records are right, but their order is not".to_owned(),
        false => difference.to_string(),
    };
    Some(format!("at index {index}, expected {} but got {}\n{rest}", show(expected), show(actual)))
}

/// Both lists split by key, in order of each key's first appearance.
pub(super) fn group<'a, T, K: PartialEq + Debug>(
    lists: [&[&'a T]; 2],
    mut key_of: impl FnMut(&'a T) -> K,
) -> Vec<(K, [Vec<&'a T>; 2])> {
    let mut groups: Vec<(K, [Vec<&T>; 2])> = Vec::new();
    let mut by_text: HashMap<String, Vec<usize>> = HashMap::new();
    for (side, records) in lists.into_iter().enumerate() {
        for &record in records {
            let key = key_of(record);
            let alike = by_text.entry(format!("{key:?}")).or_default();
            let known = alike.iter().copied().find(|&index| groups[index].0 == key);
            // Equal keys that print differently are found the slow way, while that is affordable.
            let few = groups.len().saturating_pow(2) <= EFFORT;
            let known = known.or_else(|| few.then(|| groups.iter().position(|g| g.0 == key))?);
            let index = known.unwrap_or_else(|| {
                alike.push(groups.len());
                groups.push((key, Default::default()));
                groups.len() - 1
            });
            groups[index].1[side].push(record);
        }
    }
    groups
}
