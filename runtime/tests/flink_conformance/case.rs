//! The format of a case. `cases/README.md` describes it.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Key, timestamp and value.
pub(crate) type Record = (String, i64, i64);

#[derive(Deserialize)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) parallelism: usize,
    pub(crate) sources: Vec<Script>,
    pub(crate) stages: Vec<Stage>,
    pub(crate) expected: BTreeMap<String, Vec<Record>>,
}

#[derive(Deserialize)]
pub(crate) struct Script {
    pub(crate) events: Vec<Event>,
    pub(crate) out_of_orderness: Option<u64>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub(crate) enum Event {
    Record(Record),
    Watermark(i64),
}

#[derive(Deserialize)]
pub(crate) struct Stage {
    pub(crate) op: Op,
    pub(crate) parallelism: Option<usize>,
    pub(crate) right: Option<Branch>,
    pub(crate) assigner: Option<Assigner>,
    #[serde(alias = "late")]
    pub(crate) side: Option<String>,
    #[serde(flatten)]
    pub(crate) args: Args,
}

#[derive(Deserialize)]
pub(crate) struct Branch {
    pub(crate) source: usize,
    #[serde(default)]
    pub(crate) stages: Vec<Stage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Op {
    Map,
    Rekey,
    Filter,
    Split,
    FlatMap,
    Rebalance,
    Broadcast,
    Reduce,
    Window,
    CountWindow,
    Process,
    Union,
    CoMap,
    CoProcess,
    IntervalJoin,
    WindowJoin,
    CoGroup,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Assigner {
    Tumbling {
        size: u64,
        #[serde(default)]
        offset: i64,
    },
    Sliding {
        size: u64,
        slide: u64,
        #[serde(default)]
        offset: i64,
    },
    Session {
        gap: u64,
    },
    DynamicSession {
        modulus: i64,
    },
}

/// The fields that a stage's functions capture.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Args {
    pub(crate) function: Function,
    pub(crate) fold: Fold,
    pub(crate) program: Option<Program>,
    pub(crate) mul: i64,
    pub(crate) add: i64,
    pub(crate) modulus: i64,
    pub(crate) remainder: i64,
    pub(crate) number: bool,
    pub(crate) all: bool,
    pub(crate) label: bool,
    pub(crate) lateness: u64,
    pub(crate) early_period: Option<u64>,
    pub(crate) early_count: Option<u64>,
    pub(crate) size: i64,
    pub(crate) slide: Option<u64>,
    pub(crate) delay: i64,
    pub(crate) round: i64,
    pub(crate) step: i64,
    pub(crate) repeats: i64,
    pub(crate) lower: i64,
    pub(crate) upper: i64,
    pub(crate) lower_exclusive: bool,
    pub(crate) upper_exclusive: bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Function {
    #[default]
    Reduce,
    Aggregate,
    Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Program {
    Watermark,
    Delta,
    Buffer,
    Buckets,
    Timeout,
    Timers,
    Balance,
    Pairs,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fold {
    #[default]
    Sum,
    Min,
    Max,
    Mix,
}

impl Fold {
    pub(crate) fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Sum => a.wrapping_add(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Mix => a.wrapping_mul(31).wrapping_add(b).rem_euclid(1_000_003),
        }
    }

    pub(crate) fn over(self, values: impl IntoIterator<Item = i64>) -> Option<i64> {
        values.into_iter().reduce(|a, b| self.apply(a, b))
    }
}

pub(crate) fn pair(a: i64, b: i64) -> i64 {
    a.wrapping_mul(1000).wrapping_add(b)
}
