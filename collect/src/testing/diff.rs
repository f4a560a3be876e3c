//! Comparing records with nothing but `PartialEq` and `Debug`.
//!
//! Equal records nearly always have the same [`fingerprint`], which finds their partners by
//! sorting. Only `==` decides, and lists are not said to differ before every partner has been tried.

use std::collections::{HashMap, VecDeque};
use std::fmt::{self, Debug, Display};
use std::mem;

use super::excerpt::{Excerpt, brief, hidden_difference};
use super::fingerprint::fingerprint;

/// What two lists do not have in common, counting duplicates and ignoring order.
pub(super) struct Difference<'a, T> {
    pub(super) missing: Vec<&'a T>,
    extra: Vec<&'a T>,
}

/// How many comparisons to spend on the rare values that are equal and yet print differently.
const EFFORT: usize = 10_000_000;

impl<'a, T: PartialEq + Debug> Difference<'a, T> {
    /// The first of `missing` is certain, and so is everything if there is none.
    pub(super) fn between(actual: &[&'a T], expected: &[&'a T]) -> Self {
        let [mut extra, mut missing] = unpaired([actual, expected]);

        // Once the lists are known to differ, this only makes the message exact.
        let mut spent = None;
        missing.retain(|&record| {
            if spent > Some(EFFORT) {
                return true;
            }
            let partner = extra.iter().position(|&other| other == record);
            if spent.is_some() || partner.is_none() {
                *spent.get_or_insert(0) += partner.unwrap_or(extra.len());
            }
            partner.and_then(|at| extra.remove(at)).is_none()
        });
        Self { missing: missing.into(), extra: extra.into() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.missing.is_empty() && self.extra.is_empty()
    }
}

/// What is left of each list, in order, once equal records with one fingerprint are paired off.
fn unpaired<'a, T: PartialEq + Debug>(lists: [&[&'a T]; 2]) -> [VecDeque<&'a T>; 2] {
    let [mut left, mut right] = lists.map(|list| {
        let mut prints = Vec::from_iter(list.iter().map(fingerprint).zip(0_usize..));
        prints.sort_unstable();
        prints.into_iter().peekable()
    });
    let mut unpaired = lists.map(|list| Vec::from_iter(list.iter().copied().map(Some)));
    while let (Some(&(one, i)), Some(&(other, j))) = (left.peek(), right.peek()) {
        if one == other && lists[0][i] == lists[1][j] {
            (unpaired[0][i], unpaired[1][j]) = (None, None);
        }
        left.next_if(|_| one <= other);
        right.next_if(|_| other <= one);
    }
    unpaired.map(|list| list.into_iter().flatten().collect())
}

impl<T: Debug> Display for Difference<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "missing: {}\n  extra: {}", Excerpt(&self.missing), Excerpt(&self.extra))?;
        match (self.missing.first(), self.extra.first()) {
            (Some(missing), Some(extra)) => f.write_str(&hidden_difference(missing, extra)),
            _ => Ok(()),
        }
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
        true => {
            let hidden = hidden_difference(expected[index], actual[index]);
            format!("the records are right, but their order is not{hidden}")
        }
        false => difference.to_string(),
    };
    Some(format!("at index {index}, expected {} but got {}\n{rest}", show(expected), show(actual)))
}

/// The first key whose records differ between the two lists, and its [`order_mismatch`].
pub(super) fn key_mismatch<T: PartialEq + Debug, K: PartialEq + Debug>(
    lists: [&[&T]; 2],
    key_of: impl FnMut(&T) -> K,
) -> Option<(K, String)> {
    let (mut keys, mut groups) = group(lists, key_of);
    let are_few = keys.len().saturating_pow(2) <= EFFORT;
    let records = |group: &Group| {
        [0, 1].map(|side| Vec::from_iter(group[side].iter().map(|&index| lists[side][index])))
    };
    for index in 0..keys.len() {
        let [actual, expected] = records(&groups[index]);
        if actual == expected && !are_few {
            continue;
        }
        // Other groups may have the same key, printed differently.
        let mut whole = Group::default();
        for other in (0..keys.len()).filter(|&other| other == index || keys[other] == keys[index]) {
            let part = mem::take(&mut groups[other]);
            whole.iter_mut().zip(part).for_each(|(whole, part)| whole.extend(part));
        }
        whole.iter_mut().for_each(|indices| indices.sort_unstable());
        let [actual, expected] = records(&whole);
        if let Some(mismatch) = order_mismatch(&actual, &expected) {
            return Some((keys.swap_remove(index), mismatch));
        }
    }
    None
}

/// Where one key's records are in each list.
type Group = [Vec<usize>; 2];

/// Both lists split by keys that are equal and print alike, in order of first appearance.
fn group<T, K: PartialEq + Debug>(
    lists: [&[&T]; 2],
    mut key_of: impl FnMut(&T) -> K,
) -> (Vec<K>, Vec<Group>) {
    let (mut keys, mut groups) = (Vec::new(), Vec::<Group>::new());
    let mut by_print: HashMap<u64, Vec<usize>> = HashMap::new();
    for (side, records) in lists.into_iter().enumerate() {
        for (position, record) in records.iter().enumerate() {
            let key = key_of(record);
            let alike = by_print.entry(fingerprint(&key)).or_default();
            let known = alike.iter().copied().find(|&index| keys[index] == key);
            let index = known.unwrap_or_else(|| {
                // A key such as NaN equals no other, so it would only lengthen the search.
                if PartialEq::eq(&key, &key) {
                    alike.push(keys.len());
                }
                keys.push(key);
                groups.push(Group::default());
                keys.len() - 1
            });
            groups[index][side].push(position);
        }
    }
    (keys, groups)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_late_in_long_records_is_shown() {
        let [a, b] = ["a", "b"].map(|end| "é".repeat(300) + end);
        let lead = "é".repeat(20);
        let line =
            format!("\nafter 301 equal characters, expected ...{lead}b\" but got ...{lead}a\"");
        for message in [
            Difference::between(&[&a], &[&b]).to_string(),
            order_mismatch(&[&a], &[&b]).unwrap(),
            order_mismatch(&[&a, &b], &[&b, &a]).unwrap(),
        ] {
            assert!(message.ends_with(&line), "{message}");
        }
    }
}
