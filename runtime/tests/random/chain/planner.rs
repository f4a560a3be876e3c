//! Decoding bytes as a plan that has one right answer.

use super::facts::{Facts, Time};
use super::plan::{
    Function, Keyed, Kind, Late, Node, Plan, Port, Reading, Shape, Sink, Source, Stateless, Trigger,
};
use super::rows::{DISORDER, MAX_LANES, MAX_SOURCES};
use crate::common::fault::{Action, Site};
use crate::common::{Choices, Engine, Fault, Mode, Scope};

/// A stream that has grown this much is only filtered.
const MAX_GROWTH: u64 = 8;

const LAGS: [i64; 4] = [0, 15, DISORDER, DISORDER];

impl Plan {
    pub(crate) fn new(bytes: &[u8], scope: Scope) -> Self {
        use Reading::*;

        let mut choices = Choices::new(bytes);
        let mut engine = Engine::choose(&mut choices, scope);
        if choices.below(4) == 3 {
            (engine.batch_size, engine.queue_capacity) = (None, None);
        }
        let left = [LeftForAWait, LeftForStatusPolls, LeftForPollsOfOne];
        let mut readings = [[InTurn, Interleaved, PollsOfAll], left].concat();
        // A simulation belongs to one thread.
        readings.extend((scope.mode != Mode::Simulated).then_some(Concurrent));
        let reading = choices.pick(&readings);
        let fault = scope.faulty.then(|| choose_fault(&mut choices, scope.records));

        let plan = Self { engine, reading, fault, nodes: Vec::new() };
        let mut planner = Planner { plan, choices, streams: Vec::new() };
        let sources = planner.choices.pick(&[1, 1, 1, 2, 2, MAX_SOURCES]);
        (0..sources).for_each(|_| planner.add_source(scope.records));
        for _ in 0..planner.choices.pick(&[1, 1, 2, 3]) {
            planner.add_chain();
        }
        planner.add_sinks();
        planner.plan
    }
}

/// Most are failures in the midst of the stream, which can leave a gap, or stops in a read.
fn choose_fault(choices: &mut Choices<'_>, records: usize) -> Fault {
    let mut fault = Fault::choose(choices);
    let kind = choices.below(8);
    if kind == 7 {
        (fault.site, fault.action) = (Site::SourceRead, Action::Stop);
        fault.spared = records * choices.below(32) / 64;
    } else if kind > 1 {
        use Site::*;
        fault.site = choices.pick(&[
            Function,
            Function,
            Key,
            Hash,
            Timer,
            SourceRead,
            CloneRecord,
            DropRecord,
        ]);
        fault.action = choices.pick(&[Action::Panic, Action::Error, Action::Error, Action::Stop]);
        fault.spared = records * choices.pick(&[1, 4]) * choices.below(64) / 64;
    }
    fault
}

struct Planner<'a> {
    plan: Plan,
    choices: Choices<'a>,
    streams: Vec<Stream>,
}

#[derive(Clone, Copy)]
struct Stream {
    port: Port,
    facts: Facts,
}

impl Planner<'_> {
    fn add_source(&mut self, records: usize) {
        let stamped = Source::Stamped { lag: self.choices.pick(&LAGS) };
        let style = self.choices.pick(&[Source::Generate, Source::Data, Source::Iter, stamped]);
        let lanes = match style {
            Source::Data | Source::Iter => 1,
            _ => self.choices.pick(&[1, 1, 1, 1, 2, 3, MAX_LANES]),
        };
        let len = records * self.choices.pick(&[64, 64, 48, 32, 16, 4, 1, 0]) / 64;
        let kind = Kind::Source { style, len, lanes };
        self.push(Node { kind, inputs: Vec::new(), width: lanes });
    }

    /// Stateless operators, with timestamps somewhere among them, a keyed one, and more stateless.
    fn add_chain(&mut self) {
        let mut stream = self.choices.pick(&self.streams);
        stream = self.add_stateless_run(stream);
        if stream.facts.time == Time::Untimed && self.choices.below(8) < 7 {
            stream = self.add_timestamps(stream);
        }
        stream = self.add_stateless_run(stream);
        stream = self.add_keyed(stream);
        self.add_stateless_run(stream);
    }

    fn add_stateless_run(&mut self, stream: Stream) -> Stream {
        (0..self.choices.below(4)).fold(stream, |stream, _| self.add_stateless(stream))
    }

    fn add_timestamps(&mut self, input: Stream) -> Stream {
        let lag = self.choices.pick(&LAGS);
        let lag = (self.choices.below(8) < 7).then_some(lag);
        let is_guarded = self.choices.below(4) == 3;
        let has_width = self.choices.below(4) == 3;
        self.add(Kind::Stateless(Stateless::Assign { lag, has_width, is_guarded }), &[input])
    }

    fn add_stateless(&mut self, input: Stream) -> Stream {
        let reads_watermark = input.facts.is_one_lane();
        let op = match self.choices.below(12) {
            _ if input.facts.growth > MAX_GROWTH => Stateless::Filter { one_in: 2 },
            0 => Stateless::Map,
            1 => Stateless::MapAsync { limit: self.choices.pick(&[1, 4, 50]) },
            2 => Stateless::Filter { one_in: self.choices.pick(&[2, 2, 9]) },
            3 => Stateless::FlatMap { most: self.choices.pick(&[2, 5]) },
            4 | 5 => Stateless::Process { reads_watermark },
            6 => Stateless::Split {
                side_keys: 0x0101_0101_0101_0101 * self.choices.pick(&[0x22, 0x0F]),
            },
            7 => return self.add_timestamps(input),
            8 => {
                let (rules, is_marked) = self.rules();
                let op = Stateless::Rules { is_marked, reads_watermark };
                return self.add(Kind::Stateless(op), &[input, rules]);
            }
            _ => return self.add_merge(input),
        };
        self.add(Kind::Stateless(op), &[input])
    }

    /// Two streams may share keys only if one is known to come before the other.
    fn add_merge(&mut self, input: Stream) -> Stream {
        let [plain, side_first] =
            [false, true].map(|is_side_first| Stateless::Connect { is_side_first });
        let op = self.choices.pick(&[Stateless::Union, Stateless::Union, plain, side_first]);
        let may_join = |other: &Stream| {
            let is_in_line = input.facts.is_one_lane() && other.facts.is_one_lane();
            other.facts.keys & input.facts.keys == 0 || (op == side_first && is_in_line)
        };
        let others = Vec::from_iter(self.streams.iter().copied().filter(may_join));
        if others.is_empty() {
            return self.add(Kind::Stateless(Stateless::Map), &[input]);
        }
        let mut other = self.choices.pick(&others);
        if input.facts.time != Time::Untimed && other.facts.time == Time::Untimed {
            other = self.add_timestamps(other);
        }
        self.add(Kind::Stateless(op), &[input, other])
    }

    /// Any stream, the data's own included, and whether it is marked to be read first.
    fn rules(&mut self) -> (Stream, bool) {
        let rules = self.choices.pick(&self.streams);
        (rules, !rules.facts.is_fixed || self.choices.flip())
    }

    fn add_keyed(&mut self, input: Stream) -> Stream {
        let is_one_lane = input.facts.is_one_lane();
        let op = match self.choices.below(if input.facts.suits_event_time() { 19 } else { 5 }) {
            0 => self.choices.pick(&[Keyed::Reduce, Keyed::Reduce, Keyed::Map]),
            1 => {
                let (size, slide) = self.choices.pick(&[(2, 2), (3, 1), (5, 5)]);
                Keyed::CountWindow { size, slide }
            }
            2 => {
                let side = self.choices.pick(&self.streams);
                return self.add(Kind::Keyed(Keyed::Lookup), &[input, side]);
            }
            3 => {
                let (rules, is_marked) = self.rules();
                return self.add(Kind::Keyed(Keyed::Rules { is_marked }), &[input, rules]);
            }
            4 => {
                let (shape, function) = (Shape::Global, self.function());
                let early = self.choices.flip().then_some(Trigger::Records(2));
                Keyed::Window { shape, function, early, lateness: 0, late: Late::Reported }
            }
            5 | 6 => Keyed::Timers { reads_watermark: is_one_lane },
            7 | 8 => Keyed::Sort { late: self.late() },
            9 | 10 => Keyed::Expiring {
                lifetime: self.choices.pick(&[5, 20, 60]),
                is_process: self.choices.flip(),
            },
            11 | 12 => return self.add_sorted_timers(input),
            _ => self.window(is_one_lane),
        };
        self.add(Kind::Keyed(op), &[input])
    }

    /// The sort has the job's parallelism. With another, the timers are behind a second exchange.
    fn add_sorted_timers(&mut self, input: Stream) -> Stream {
        let engine = self.plan.engine;
        let width = engine.width(&mut self.choices);
        let reads_watermark = input.facts.is_one_lane() && width == engine.parallelism;
        let kind = Kind::Keyed(Keyed::SortedTimers { reads_watermark, late: Late::Dropped });
        self.push(Node { kind, inputs: vec![input.port], width })
    }

    fn window(&mut self, is_one_lane: bool) -> Keyed {
        let shape = match self.choices.pick(&[(10, 10), (50, 50), (30, 10), (8, 0), (0, 0)]) {
            (0, 0) => Shape::Uneven,
            // Whether sessions that just touch merge depends on when the watermark comes.
            (gap, 0) if is_one_lane => Shape::Session { gap },
            (size, 0) => Shape::Sliding { size, slide: size },
            (size, slide) => Shape::Sliding { size, slide },
        };
        let [by_count, by_time] = [Trigger::Records(2), Trigger::Period(4)].map(Some);
        // An early result's place among a key's others depends on when the watermark comes.
        let early =
            self.choices.pick(&[None, None, None, by_count, by_time]).filter(|_| is_one_lane);
        Keyed::Window {
            shape,
            function: self.function(),
            early,
            lateness: self.choices.pick(&[0, 0, 12]),
            late: self.late(),
        }
    }

    fn late(&mut self) -> Late {
        self.choices.pick(&[Late::Reported, Late::Dropped, Late::SideOutput])
    }

    fn function(&mut self) -> Function {
        self.choices.pick(&[Function::Reduce, Function::InAnyOrder, Function::Process])
    }

    /// One for each stream that nothing reads, and for a few of the others.
    fn add_sinks(&mut self) {
        for stream in self.streams.clone() {
            let is_read = self.plan.nodes.iter().any(|node| node.inputs.contains(&stream.port));
            if is_read && self.choices.below(8) < 7 {
                continue;
            }
            let collect = Sink::Collect { capacity: self.choices.pick(&[None, Some(1), Some(5)]) };
            let for_each = Sink::ForEach { own_threads: self.choices.flip() };
            let sink = self.choices.pick(&[collect, collect, for_each, for_each, Sink::Snapshot]);
            self.add(Kind::Sink { sink, is_ordered: stream.facts.is_keyed }, &[stream]);
        }
    }

    fn add(&mut self, kind: Kind, inputs: &[Stream]) -> Stream {
        let width = match self.choices.flip() {
            true => self.plan.engine.width(&mut self.choices),
            false => 1 + self.choices.below(self.plan.engine.widest),
        };
        self.push(Node { kind, inputs: inputs.iter().map(|input| input.port).collect(), width })
    }

    /// Returns the node's main output.
    fn push(&mut self, node: Node) -> Stream {
        let facts_at = |port: &Port| self.streams.iter().find(|s| s.port == *port).unwrap().facts;
        let inputs = Vec::from_iter(node.inputs.iter().map(facts_at));
        let index = self.plan.nodes.len();
        let facts = Facts::of(index, &node, &inputs);
        let outputs = [0, 1].map(|port| Stream { port: (index, port), facts: facts[port] });
        let count = match node.kind {
            Kind::Sink { .. } => 0,
            Kind::Stateless(Stateless::Split { .. }) => 2,
            Kind::Keyed(
                Keyed::Window { late: Late::SideOutput, .. }
                | Keyed::Sort { late: Late::SideOutput },
            ) => 2,
            _ => 1,
        };
        self.streams.extend(&outputs[..count]);
        self.plan.nodes.push(node);
        outputs[0]
    }
}
