//! What a plan's nodes emit, worked out one whole stream at a time.
//!
//! Whatever the schedule, a job's streams hold the same records: none is ever late, and no function
//! depends on the order in which it is called.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::plan::{Join, Kind, Node, Op, Plan, Routing, Shape};
use crate::common::{Row, mix, uneven};

/// How much later the right side of a join may be than the left.
pub(super) const JOIN_SPAN: RangeInclusive<i64> = -10..=20;

/// How long a key must be silent for its run to end.
pub(super) const RUN_GAP: i64 = 20;

/// What an outer join makes of its records. A single one has the time at which it is given up.
pub(super) fn joined(left: Option<Row>, right: Option<Row>) -> Row {
    match (left, right) {
        (Some(left), Some(right)) => (mix(left.0, right.0), left.1.max(right.1)),
        (Some(left), None) => (mix(left.0, 0), left.1 + JOIN_SPAN.end()),
        (None, Some(right)) => (mix(0, right.0), right.1 - JOIN_SPAN.start()),
        (None, None) => panic!("a join emitted no record at all"),
    }
}

/// What an as-of join makes of a record. Which of equally late partners it gets is a race.
pub(super) fn dated((value, time): Row, partner_time: Option<i64>) -> Row {
    (mix(value, partner_time.map_or(0, |time| time as u64)), time)
}

/// Record `index` of a source.
pub(super) fn source_row(node: usize, index: usize, burst: usize) -> Row {
    (mix(node as u64, index as u64), (index / burst * 10 + 9) as i64)
}

/// The timer that a record adds its value to.
pub(super) fn due((value, time): Row) -> i64 {
    time + (value / 64 % 3 * 10) as i64
}

/// What every node emits or, if it is a sink, gets. `read` has the rows of the sources, if they
/// may not have read all that they had.
pub(super) fn evaluate(plan: &Plan, read: Option<&[Vec<Row>]>) -> Vec<Vec<Row>> {
    let mut rows = Vec::new();
    for (index, node) in plan.nodes.iter().enumerate() {
        rows.push(match (node.kind, read) {
            (Kind::Source { .. }, Some(read)) => [read[index].clone(), Vec::new()],
            _ => emit(index, node, &rows),
        });
    }
    rows.into_iter().map(|[main, _]| main).collect()
}

/// The main and side outputs of a node, given those of the nodes before it.
pub(super) fn emit(index: usize, node: &Node, earlier: &[[Vec<Row>; 2]]) -> [Vec<Row>; 2] {
    let inputs = Vec::from_iter(node.inputs.iter().map(|&(from, port)| &earlier[from][port][..]));
    let copies = if node.routing == Routing::Broadcast { node.width } else { 1 };
    let rows = inputs.concat().repeat(copies).into_iter();
    let main = match node.kind {
        Kind::Source { len, burst, .. } => (0..len).map(|i| source_row(index, i, burst)).collect(),
        Kind::Sink(_) => rows.collect(),
        Kind::Op(Op::Map | Op::TryMap | Op::WithResource | Op::Lookup { .. }) => {
            rows.map(|(value, time)| (mix(value, 0), time)).collect()
        }
        Kind::Op(Op::Filter(one_in)) => rows.filter(|row| row.0 % one_in == 0).collect(),
        Kind::Op(Op::FlatMap(most)) => rows
            .flat_map(|(value, time)| (0..value % (most + 1)).map(move |i| (mix(value, i), time)))
            .collect(),
        Kind::Op(Op::Split) => return rows.partition::<Vec<_>, _>(|row| row.0 % 3 > 0).into(),
        Kind::Op(Op::Count { keys }) => {
            let mut counts = BTreeMap::new();
            let counted = |(value, time): Row| {
                let count = counts.entry((value % keys, time)).and_modify(|n| *n += 1).or_insert(1);
                [(value, time), (mix(value % keys, *count), time)]
            };
            rows.flat_map(counted).collect()
        }
        Kind::Op(Op::Timers { keys }) => sums(rows.map(|row| ((row.0 % keys, due(row)), row.0))),
        Kind::Op(Op::Window { keys, shape, .. }) => windows(rows.collect(), keys, shape),
        Kind::Op(Op::Runs { keys }) => runs(rows.collect(), keys),
        Kind::Op(Op::Join { keys, kind }) => match kind {
            Join::Inner => join(inputs[0], inputs[1], keys),
            Join::Outer { keeps_left, keeps_right } => {
                let singles = singles(inputs[0], inputs[1], keys, [keeps_left, keeps_right]);
                [join(inputs[0], inputs[1], keys), singles].concat()
            }
            Join::AsOf { within } => as_of(inputs[0], inputs[1], keys, within),
        },
    };
    [main, Vec::new()]
}

/// A row for each key and time, made from the sum of its values.
fn sums(values: impl Iterator<Item = ((u64, i64), u64)>) -> Vec<Row> {
    let mut sums = BTreeMap::<_, u64>::new();
    for (group, value) in values {
        let sum = sums.entry(group).or_default();
        *sum = sum.wrapping_add(value);
    }
    sums.into_iter().map(|((key, time), sum)| (mix(key, sum), time)).collect()
}

fn windows(mut rows: Vec<Row>, keys: u64, shape: Shape) -> Vec<Row> {
    match shape {
        Shape::Sliding { size, slide } => sums(rows.into_iter().flat_map(|(value, time)| {
            let starts = (0..size / slide).map(move |back| (time / slide - back) * slide);
            starts.map(move |start| ((value % keys, start + size - 1), value))
        })),
        Shape::Uneven => sums(
            rows.into_iter().map(|(value, time)| ((value % keys, uneven(time).end - 1), value)),
        ),
        Shape::Global => sums(rows.into_iter().map(|(value, _)| ((value % keys, i64::MAX), value))),
        Shape::Session { gap } => {
            rows.sort_by_key(|&(value, time)| (value % keys, time));
            let sessions = rows.chunk_by(|a, b| a.0 % keys == b.0 % keys && b.1 - a.1 < gap);
            sums(sessions.flat_map(|session| {
                let last = session[session.len() - 1].1 + gap - 1;
                session.iter().map(move |&(value, _)| ((value % keys, last), value))
            }))
        }
    }
}

/// Each row's key and place in its run.
fn runs(mut rows: Vec<Row>, keys: u64) -> Vec<Row> {
    rows.sort_by_key(|&(value, time)| (value % keys, time));
    let runs = rows.chunk_by(|a, b| a.0 % keys == b.0 % keys && b.1 - a.1 < RUN_GAP);
    let places = runs.flat_map(|run| run.iter().zip(1..));
    places.map(|(&(value, time), place)| (mix(value % keys, place), time)).collect()
}

fn join(left: &[Row], right: &[Row], keys: u64) -> Vec<Row> {
    let mut partners = BTreeMap::<_, Vec<u64>>::new();
    for &(value, time) in right {
        partners.entry((value % keys, time)).or_default().push(value);
    }
    let mut pairs = Vec::new();
    for &(value, time) in left {
        let [first, last] = [JOIN_SPAN.start(), JOIN_SPAN.end()].map(|d| (value % keys, time + d));
        for (&(_, later), others) in partners.range(first..=last) {
            pairs.extend(others.iter().map(|&other| (mix(value, other), time.max(later))));
        }
    }
    pairs
}

fn keys_and_times(rows: &[Row], keys: u64) -> BTreeSet<(u64, i64)> {
    rows.iter().map(|&(value, time)| (value % keys, time)).collect()
}

fn singles(
    left: &[Row],
    right: &[Row],
    keys: u64,
    [keeps_left, keeps_right]: [bool; 2],
) -> Vec<Row> {
    let [lefts, rights] = [left, right].map(|rows| keys_and_times(rows, keys));
    let (least, most) = JOIN_SPAN.into_inner();
    let has_none = |others: &BTreeSet<_>, (value, time): Row, from, to| {
        others.range((value % keys, time + from)..=(value % keys, time + to)).next().is_none()
    };
    let left = left.iter().filter(|&&row| keeps_left && has_none(&rights, row, least, most));
    let right = right.iter().filter(|&&row| keeps_right && has_none(&lefts, row, -most, -least));
    let left = left.map(|&row| joined(Some(row), None));
    left.chain(right.map(|&row| joined(None, Some(row)))).collect()
}

fn as_of(left: &[Row], right: &[Row], keys: u64, within: Option<i64>) -> Vec<Row> {
    let rights = keys_and_times(right, keys);
    let date = |&(value, time): &Row| {
        let from = within.map_or(i64::MIN, |within| time - within);
        let latest = rights.range((value % keys, from)..=(value % keys, time)).next_back();
        dated((value, time), latest.map(|&(_, time)| time))
    };
    left.iter().map(date).collect()
}
