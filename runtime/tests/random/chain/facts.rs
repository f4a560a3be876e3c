//! What is promised of a stream, which decides what may follow it.
//!
//! In every stream of a plan, each key's records and their order are the same on every run.

use super::plan::{Keyed, Kind, Node, Shape, Source, Stateless};
use super::rows::{DISORDER, keys_of_source};

#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    /// A bit for each key that it may have.
    pub(super) keys: u64,
    /// How many source subtasks' streams it is, if those have not been mixed.
    lanes: Option<usize>,
    /// Whether a lane's times may be further out of order than a source's.
    is_jumbled: bool,
    pub(super) time: Time,
    /// Whether it has all been through a `key_by`.
    pub(super) is_keyed: bool,
    /// Whether it all comes from `from_data`.
    pub(super) is_fixed: bool,
    /// At most how many records it has for each that a source has.
    pub(super) growth: u64,
}

/// The worse of two is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Time {
    Untimed,
    MayBeLate,
    NeverLate,
}

impl Time {
    fn with_lag(lag: i64) -> Self {
        if lag < DISORDER { Self::MayBeLate } else { Self::NeverLate }
    }
}

impl Facts {
    /// Whether the records and watermarks of all keys together have one order on every run.
    pub(super) fn is_one_lane(&self) -> bool {
        self.lanes == Some(1)
    }

    /// Whether windows and timers give the same results on every run.
    pub(super) fn suits_event_time(&self) -> bool {
        self.time == Time::NeverLate || (self.time == Time::MayBeLate && self.is_one_lane())
    }

    /// Those of the main and the side output of the node at `index`, given those of its inputs.
    pub(super) fn of(index: usize, node: &Node, inputs: &[Self]) -> [Self; 2] {
        let main = match node.kind {
            Kind::Source { style, lanes, .. } => Self::of_source(index, style, lanes),
            Kind::Stateless(Stateless::Split { side_keys }) => {
                let all = inputs[0].narrowed_to(node.width);
                return [!side_keys, side_keys].map(|keys| Self { keys: all.keys & keys, ..all });
            }
            Kind::Stateless(op @ Stateless::Assign { has_width: false, .. }) => {
                Self::after_stateless(op, inputs[0], inputs)
            }
            Kind::Stateless(op) => {
                Self::after_stateless(op, inputs[0].narrowed_to(node.width), inputs)
            }
            Kind::Keyed(op) => Self::after_keyed(op, inputs),
            Kind::Sink { .. } => inputs[0],
        };
        [main, Self { time: Time::MayBeLate, ..main }]
    }

    fn of_source(index: usize, style: Source, lanes: usize) -> Self {
        Self {
            keys: keys_of_source(index),
            lanes: Some(lanes),
            is_jumbled: false,
            time: match style {
                Source::Stamped { lag } => Time::with_lag(lag),
                _ => Time::Untimed,
            },
            is_keyed: false,
            is_fixed: style == Source::Data,
            growth: 1,
        }
    }

    /// An operator with fewer subtasks than there are lanes has to mix them.
    fn narrowed_to(self, width: usize) -> Self {
        Self { lanes: self.lanes.filter(|&lanes| lanes <= width), ..self }
    }

    /// `input` is the first of the `inputs`, as the operator gets it.
    fn after_stateless(op: Stateless, input: Self, inputs: &[Self]) -> Self {
        match op {
            Stateless::FlatMap { most } => Self { growth: input.growth * most, ..input },
            Stateless::Assign { lag: None, .. } => Self { time: Time::NeverLate, ..input },
            Stateless::Assign { lag: Some(lag), .. } => {
                let is_sorted = input.lanes.is_some() && !input.is_jumbled;
                Self {
                    time: if is_sorted { Time::with_lag(lag) } else { Time::MayBeLate },
                    ..input
                }
            }
            Stateless::Connect { is_side_first: true } => {
                let is_one_lane = inputs.iter().all(Self::is_one_lane);
                Self { lanes: is_one_lane.then_some(1), ..input.merged_with(inputs[1]) }
            }
            Stateless::Union | Stateless::Connect { .. } => input.merged_with(inputs[1]),
            Stateless::Rules { .. } => input.ruled_by(inputs[1]),
            _ => input,
        }
    }

    fn after_keyed(op: Keyed, inputs: &[Self]) -> Self {
        let input = inputs[0];
        let facts = match op {
            Keyed::Lookup => input.merged_with(inputs[1]),
            Keyed::Rules { .. } => input.ruled_by(inputs[1]),
            // Their results have the last timestamp of all, which no window or timer can follow.
            Keyed::CountWindow { .. } | Keyed::Window { shape: Shape::Global, .. } => {
                Self { time: input.time.min(Time::MayBeLate), ..input }
            }
            Keyed::Window { early: Some(_), .. } => Self { growth: input.growth * 6, ..input },
            Keyed::Timers { .. } | Keyed::SortedTimers { .. } | Keyed::Window { .. } => {
                Self { growth: input.growth * 3, ..input }
            }
            Keyed::Map | Keyed::Reduce | Keyed::Sort { .. } | Keyed::Expiring { .. } => input,
        };
        Self { lanes: None, is_keyed: true, ..facts }
    }

    fn merged_with(self, other: Self) -> Self {
        Self {
            keys: self.keys | other.keys,
            lanes: None,
            is_jumbled: true,
            time: self.time.min(other.time),
            is_keyed: self.is_keyed && other.is_keyed,
            is_fixed: self.is_fixed && other.is_fixed,
            growth: self.growth + other.growth,
        }
    }

    fn ruled_by(self, rules: Self) -> Self {
        let time = if rules.time == Time::Untimed { Time::Untimed } else { self.time };
        Self { time, is_fixed: self.is_fixed && rules.is_fixed, ..self }
    }
}
