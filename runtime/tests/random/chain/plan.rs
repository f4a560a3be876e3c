//! A job as plain data.

use std::fmt;

use crate::common::{Engine, Fault, Mode};

pub(crate) struct Plan {
    pub(crate) engine: Engine,
    pub(super) reading: Reading,
    pub(super) fault: Option<Fault>,
    /// The sources come first.
    pub(super) nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// One output to its end, then the next.
    InTurn,
    /// A record from each output in turn.
    Interleaved,
    /// A record from each output, and the rest after waiting for the job.
    LeftForAWait,
    /// A record from each output, and the rest once polls of the job's status say that it is over.
    LeftForStatusPolls,
    /// A record from each output, then polls of the first until the job is over, then the rest.
    LeftForPollsOfOne,
    /// Polls of each output in turn, and never a wait.
    PollsOfAll,
    /// A thread for each output.
    Concurrent,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) kind: Kind,
    /// A second one is the side input, if the node has one.
    pub(super) inputs: Vec<Port>,
    pub(super) width: usize,
}

/// A node, and 0 for its main output or 1 for its side output.
pub(super) type Port = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Each subtask has a lane of the records, unless there is only one subtask.
    Source {
        style: Source,
        len: usize,
        lanes: usize,
    },
    Stateless(Stateless),
    Keyed(Keyed),
    /// `is_ordered` says whether each key's records are promised in order.
    Sink {
        sink: Sink,
        is_ordered: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Data,
    Generate,
    /// It has a thread of its own.
    Iter,
    /// It makes its own watermarks.
    Stamped {
        lag: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stateless {
    Map,
    MapAsync {
        limit: usize,
    },
    Filter {
        one_in: u64,
    },
    FlatMap {
        most: u64,
    },
    Process {
        reads_watermark: bool,
    },
    /// The keys whose bits are set go to the side output.
    Split {
        side_keys: u64,
    },
    /// With no lag there are no watermarks. Unless it has a width, it takes that of its input.
    Assign {
        lag: Option<i64>,
        has_width: bool,
        /// Whether the watermarks are per partition, with bounded jumps. That only lowers them.
        is_guarded: bool,
    },
    /// It adds no operator, so the next one has two inputs.
    Union,
    Connect {
        is_side_first: bool,
    },
    /// Rules that are not marked all come from `from_data`.
    Rules {
        is_marked: bool,
        reads_watermark: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyed {
    Map,
    Reduce,
    CountWindow {
        size: u64,
        slide: u64,
    },
    /// Only if the watermark is the same on every run may a timer's place among the records show.
    Timers {
        reads_watermark: bool,
    },
    Window {
        shape: Shape,
        function: Function,
        lateness: i64,
        early: Option<Trigger>,
        late: Late,
    },
    Sort {
        late: Late,
    },
    /// A sort that goes on by `into_keyed`, to timers. It drops late records, or else notes them.
    SortedTimers {
        reads_watermark: bool,
        late: Late,
    },
    /// A fold whose state expires in event time, as a `reduce` or a process function.
    Expiring {
        lifetime: i64,
        is_process: bool,
    },
    /// A keyed `connect` whose second input is read first.
    Lookup,
    Rules {
        is_marked: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Sliding { size: i64, slide: i64 },
    Session { gap: i64 },
    Uneven,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Reduce,
    InAnyOrder,
    Process,
}

/// What fires a window early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trigger {
    Records(u64),
    Period(i64),
}

/// What becomes of late records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Late {
    Reported,
    Dropped,
    SideOutput,
    /// They are noted in the window's own book.
    Noted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sink {
    Collect { capacity: Option<usize> },
    Snapshot,
    ForEach { own_threads: bool },
}

impl Plan {
    /// The same job at parallelism 1, with default settings and no fault. It notes the late records
    /// that this one drops.
    pub(super) fn baseline(&self) -> Self {
        let mut nodes = self.nodes.clone();
        for node in &mut nodes {
            node.width = 1;
            match &mut node.kind {
                Kind::Keyed(
                    Keyed::Window { late, .. }
                    | Keyed::Sort { late }
                    | Keyed::SortedTimers { late, .. },
                ) if *late != Late::SideOutput => {
                    *late = Late::Noted;
                }
                Kind::Source { style: style @ Source::Iter, .. } => *style = Source::Generate,
                Kind::Sink { sink, .. } => *sink = Sink::ForEach { own_threads: false },
                _ => {}
            }
        }
        let (mode, batch_size, queue_capacity) = (Mode::Inline, None, None);
        let engine = Engine { mode, parallelism: 1, batch_size, queue_capacity, ..self.engine };
        Self { engine, reading: Reading::InTurn, fault: None, nodes }
    }

    /// Whether `from` is `node`, or feeds it.
    pub(super) fn feeds(&self, from: usize, node: usize) -> bool {
        from == node || self.nodes[node].inputs.iter().any(|input| self.feeds(from, input.0))
    }
}

/// A line for each node.
impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}, {:?}, {:?}", self.engine, self.reading, self.fault)?;
        self.nodes.iter().enumerate().try_for_each(|(index, Node { kind, inputs, width })| {
            writeln!(f, "{index}: {kind:?} x{width} of {inputs:?}")
        })
    }
}
