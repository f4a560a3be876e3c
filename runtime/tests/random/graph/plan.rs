//! A job as plain data, decoded from bytes.

use super::reference;
use crate::common::{Choices, Engine, Fault, Mode, Row, Scope};

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) engine: Engine,
    pub(super) reading: Reading,
    /// If set, the sources that can stay open do, until a barrier and then this.
    pub(super) finale: Option<Finale>,
    pub(super) fault: Option<Fault>,
    pub(super) nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// One output to its end, then the next.
    InTurn,
    AfterTheJob,
    /// A record from each output in turn.
    Interleaved,
    /// A thread for each output, from before the job starts.
    Concurrent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finale {
    EndSources,
    Stop,
    Cancel,
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) kind: Kind,
    /// A union, or the two sides of a join.
    pub(super) inputs: Vec<Port>,
    pub(super) routing: Routing,
    pub(super) width: usize,
    pub(super) timed: bool,
}

/// A node, and 0 for its main output or 1 for its side output.
pub(super) type Port = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Routing {
    Default,
    Rebalance,
    Broadcast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// `burst` records share each timestamp.
    Source {
        style: Source,
        len: usize,
        burst: usize,
    },
    Op(Op),
    Sink(Sink),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Data,
    Generate,
    Polled,
    Blocking,
    Iter,
    Input,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Op {
    Map,
    TryMap,
    WithResource,
    Lookup {
        limit: usize,
        is_ordered: bool,
    },
    Filter(u64),
    FlatMap(u64),
    Split,
    Count {
        keys: u64,
    },
    Window {
        keys: u64,
        shape: Shape,
        buffered: bool,
    },
    Timers {
        keys: u64,
    },
    Join {
        keys: u64,
        kind: Join,
    },
    /// Sorts, and then counts in state that expires.
    Runs {
        keys: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Join {
    Inner,
    Outer { keeps_left: bool, keeps_right: bool },
    AsOf { within: Option<i64> },
}

/// In the job's unit. Every timestamp ends in 9 and every gap in 1, so that no session just touches
/// the next: whether those merge depends on when the watermark comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Sliding {
        size: i64,
        slide: i64,
    },
    Session {
        gap: i64,
    },
    Uneven,
    /// Only on streams without timestamps, since no window or timer could follow its results.
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sink {
    /// It is closed after `quota` records. `rank` is its place in the order of reading.
    Collect {
        capacity: Option<usize>,
        quota: Option<usize>,
        rank: usize,
    },
    Snapshot,
    ForEach {
        own_threads: bool,
    },
    User {
        own_threads: bool,
    },
}

impl Plan {
    pub(crate) fn new(bytes: &[u8], scope: Scope) -> Self {
        use Reading::{AfterTheJob, Concurrent, InTurn, Interleaved};

        let mut choices = Choices::new(bytes);
        let readings = [InTurn, AfterTheJob, Interleaved, InTurn, Concurrent, Concurrent];
        let finales = [None, None, None, Some(Finale::EndSources)];
        let faulty_finales = [None, Some(Finale::Stop), None, Some(Finale::Cancel)];
        let plan = Self {
            engine: Engine::choose(&mut choices, scope),
            // A simulation belongs to one thread.
            reading: choices.pick(&readings[..if scope.mode == Mode::Simulated { 4 } else { 6 }]),
            finale: match scope.faulty && choices.flip() {
                true => choices.pick(&faulty_finales),
                false => choices.pick(&finales),
            },
            fault: scope.faulty.then(|| Fault::choose(&mut choices)),
            nodes: Vec::new(),
        };
        let mut planner = Planner { plan, choices, scope, rows: Vec::new() };
        (0..1 + planner.choices.below(3)).for_each(|_| planner.add_source());
        (0..planner.choices.below(9)).for_each(|_| planner.add_operator());
        planner.add_sinks();
        planner.plan
    }

    /// Whether `node`, or any node that feeds it, meets `test`.
    pub(super) fn any_upstream(&self, node: usize, test: &impl Fn(&Node) -> bool) -> bool {
        let node = &self.nodes[node];
        test(node) || node.inputs.iter().any(|&(input, _)| self.any_upstream(input, test))
    }
}

impl Node {
    /// Whether each subtask before it reaches each of its own by one channel only.
    pub(super) fn has_distinct_inputs(&self) -> bool {
        let ports = &self.inputs;
        (0..ports.len()).all(|index| ports[..index].iter().all(|port| port.0 != ports[index].0))
    }

    /// Whether it holds records until the watermark comes, or pairs them as they arrive.
    pub(super) fn uses_event_time(&self) -> bool {
        matches!(
            self.kind,
            Kind::Op(Op::Window { .. } | Op::Timers { .. } | Op::Join { .. } | Op::Runs { .. })
        )
    }
}

struct Planner<'a> {
    plan: Plan,
    choices: Choices<'a>,
    scope: Scope,
    /// What each node emits, to keep the streams from growing without bound.
    rows: Vec<[Vec<Row>; 2]>,
}

impl Planner<'_> {
    fn add_source(&mut self) {
        use Source::{Blocking, Data, Generate, Input, Iter, Polled};

        let style = self.choices.pick(&[Generate, Data, Polled, Blocking, Iter, Input]);
        let len = self.scope.records * self.choices.below(65) / 64;
        let kind = Kind::Source { style, len, burst: self.choices.pick(&[1, 3, 10]) };
        let width = if matches!(style, Iter | Input) { 1 } else { self.width() };
        let timed = self.choices.below(4) < 3;
        self.add(Node { kind, inputs: Vec::new(), routing: Routing::Default, width, timed });
    }

    fn add_operator(&mut self) {
        let keys = self.choices.pick(&[3, 1, 17]);
        let shape =
            match self.choices.pick(&[(10, 10), (50, 50), (60, 20), (11, 0), (31, 0), (0, 0)]) {
                (0, 0) => Shape::Uneven,
                (gap, 0) => Shape::Session { gap },
                (size, slide) => Shape::Sliding { size, slide },
            };
        let window = Op::Window { keys, shape, buffered: self.choices.flip() };
        let [as_of, within] = [None, Some(10)].map(|within| Join::AsOf { within });
        let outer = |keeps_left, keeps_right| Join::Outer { keeps_left, keeps_right };
        let kind = self.choices.pick(&[
            Join::Inner,
            Join::Inner,
            outer(true, true),
            outer(true, false),
            outer(false, true),
            as_of,
            within,
        ]);
        let (count, timers, join) =
            (Op::Count { keys }, Op::Timers { keys }, Op::Join { keys, kind });
        let (filter, flat_map) = (Op::Filter(keys + 1), Op::FlatMap(keys.min(5) + 1));
        let lookup = |is_ordered| Op::Lookup { limit: keys as usize, is_ordered };
        let maps = [Op::Map, Op::WithResource, lookup(true), lookup(false)];
        let all = [
            Op::Map,
            Op::TryMap,
            filter,
            flat_map,
            Op::Split,
            count,
            window,
            timers,
            join,
            Op::Runs { keys },
        ];
        let op = match self.choices.pick(&all) {
            Op::Map => self.choices.pick(&maps),
            op => op,
        };

        let mut node = self.reader(Kind::Op(op), None);
        if op == join {
            node.inputs = vec![node.inputs[0], self.port()];
            node.timed &= self.plan.nodes[node.inputs[1].0].timed;
        }
        if let (Op::Window { buffered, .. }, false) = (op, node.timed) {
            node.kind = Kind::Op(Op::Window { keys, shape: Shape::Global, buffered });
        } else if node.uses_event_time() && !node.timed {
            node.kind = Kind::Op(count);
            node.timed = node.inputs.iter().all(|port| self.plan.nodes[port.0].timed);
        }
        if node.uses_event_time() || node.kind == Kind::Op(count) {
            node.routing = Routing::Default;
        }
        self.add(node);
    }

    /// One for the last stream, one for most of those that nothing reads, and a few more.
    fn add_sinks(&mut self) {
        for (index, port) in self.ports().into_iter().rev().enumerate() {
            let is_read = self.plan.nodes.iter().any(|node| node.inputs.contains(&port));
            if index > 0 && self.choices.below(8) < if is_read { 7 } else { 1 } {
                continue;
            }
            let collect = Sink::Collect {
                capacity: self.choices.pick(&[None, Some(1), Some(3), Some(20)]),
                quota: self.choices.pick(&[None, None, None, None, Some(0), Some(1), Some(25)]),
                rank: self.choices.below(256),
            };
            let own_threads = self.choices.flip();
            let (for_each, user) = (Sink::ForEach { own_threads }, Sink::User { own_threads });
            let all = [collect, collect, collect, Sink::Snapshot, for_each, user, user];
            let sink = self.choices.pick(&all);

            let mut node = self.reader(Kind::Sink(sink), Some(port));
            if sink == collect || sink == Sink::Snapshot {
                let widest = node.inputs.iter().map(|port| self.plan.nodes[port.0].width).max();
                let followed = widest.filter(|_| node.routing == Routing::Default);
                node.width = followed.unwrap_or(self.plan.engine.parallelism);
            }
            self.add(node);
        }
    }

    fn reader(&mut self, kind: Kind, first: Option<Port>) -> Node {
        let mut inputs = vec![first.unwrap_or_else(|| self.port())];
        (0..self.choices.pick(&[0, 0, 0, 0, 1, 1, 2])).for_each(|_| inputs.push(self.port()));
        let routing = match self.choices.below(8) {
            0..6 => Routing::Default,
            6 => Routing::Rebalance,
            _ => Routing::Broadcast,
        };
        let timed = inputs.iter().all(|port| self.plan.nodes[port.0].timed);
        Node { kind, inputs, routing, width: self.width(), timed }
    }

    fn width(&mut self) -> usize {
        self.plan.engine.width(&mut self.choices)
    }

    fn ports(&self) -> Vec<Port> {
        let count = |node: &Node| match node.kind {
            Kind::Sink(_) => 0,
            kind => 1 + usize::from(kind == Kind::Op(Op::Split)),
        };
        let nodes = self.plan.nodes.iter().enumerate();
        nodes.flat_map(|(index, node)| (0..count(node)).map(move |port| (index, port))).collect()
    }

    /// Half the time the newest, so that chains grow long.
    fn port(&mut self) -> Port {
        let ports = self.ports();
        if self.choices.flip() { self.choices.pick(&ports) } else { ports[ports.len() - 1] }
    }

    fn add(&mut self, mut node: Node) {
        let (index, most) = (self.rows.len(), 4 * self.scope.records);
        let taken: usize =
            node.inputs.iter().map(|&(from, port)| self.rows[from][port].len()).sum();
        if node.routing == Routing::Broadcast && taken * node.width > most {
            node.routing = Routing::Rebalance;
        }
        let mut rows = reference::emit(index, &node, &self.rows);
        if matches!(node.kind, Kind::Op(_)) && rows[0].len() > most {
            node.kind = Kind::Op(Op::Filter(4));
            rows = reference::emit(index, &node, &self.rows);
        }
        self.rows.push(rows);
        self.plan.nodes.push(node);
    }
}
