//! Making the tasks, and the links and channels between them.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use super::logic::{Logic, Sending, StageLogic};
use super::restore::Keeping;
use super::ties::Ties;
use super::{Placement, races};
use crate::driver::{Gap, Mode, Race};
use crate::exchange::{
    Channel, Deal, Flight, FlightLimit, Fork, Gate, Gather, Inflow, Outbox, Precedence, Scatter,
    Way,
};
use crate::job::{Control, Report, StageId};
use crate::plan::{
    Edge, Exchange, Graph, Late, Node, Plan, PortId, RecordType, Role, RouteKind, Subtask,
    Timestamps,
};
use crate::settings::Settings;
use crate::task::{
    Meter, OperatorOutput, OperatorTask, Pace, PacedInput, Place, SinkTask, SourceTask,
    StagingTask, TwoPhaseTask,
};
use crate::worker::{LinkId, WorkerParts};

/// Gives each worker its tasks, in stream order.
pub(super) fn wire(
    plan: &Plan,
    placement: &Placement,
    control: &Control,
    report: &Report,
    mut stages: Vec<StageLogic>,
    ties: &Ties<'_>,
) -> Vec<WorkerParts> {
    let graph = &plan.graph;
    let mut readers = vec![Vec::new(); graph.nodes.len()];
    for &id in &graph.order {
        for (index, edge) in graph.nodes[id].inputs.iter().enumerate() {
            readers[edge.from.stage].push(EdgeId { to: id, index });
        }
    }
    let is_threaded = plan.settings.mode == Mode::Threads;
    let mut wiring = Wiring {
        graph,
        settings: &plan.settings,
        placement,
        control,
        report,
        ties,
        workers: (0..placement.workers)
            .map(|_| WorkerParts::new(is_threaded, graph.nodes.len()))
            .collect(),
        edge_links: BTreeMap::new(),
        is_wanted: stages.iter().map(|stage| stage.is_wanted).collect(),
        heap_outboxes: count_heap_outboxes(graph),
        lineages: graph.lineages(),
    };
    if let (Some(director), Some(_)) = (&plan.settings.director, control.coordinator()) {
        director.note(Gap::Checkpoints);
    }
    for &id in &graph.order {
        wiring.add_stage(id, mem::take(&mut stages[id]), &readers[id]);
    }
    wiring.workers
}

/// How many outboxes the job has for records that may own memory.
fn count_heap_outboxes(graph: &Graph) -> usize {
    let readers = graph.order.iter().map(|&id| &graph.nodes[id]);
    let edges = readers.filter(|node| !node.reads_directly()).flat_map(|node| &node.inputs);
    let edges = edges.filter(|edge| graph.port(edge.from).records.owns_heap);
    edges.map(|edge| graph.nodes[edge.from.stage].width).sum()
}

/// An input of a stage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EdgeId {
    to: StageId,
    index: usize,
}

struct Wiring<'a> {
    graph: &'a Graph,
    settings: &'a Settings,
    placement: &'a Placement,
    control: &'a Control,
    report: &'a Report,
    ties: &'a Ties<'a>,
    workers: Vec<WorkerParts>,
    /// For each edge whose producer has been added, the link that each of its subtasks fills.
    edge_links: BTreeMap<EdgeId, Vec<LinkId>>,
    /// By stage, as in [`StageLogic`].
    is_wanted: Vec<bool>,
    heap_outboxes: usize,
    /// By stage and subtask.
    lineages: Vec<Vec<usize>>,
}

impl<'a> Wiring<'a> {
    fn parts(&mut self, stage: StageId, subtask: usize) -> &mut WorkerParts {
        &mut self.workers[self.placement.worker(stage, subtask)]
    }

    /// A new link on the worker of each subtask of `stage`.
    fn new_links(&mut self, stage: StageId, records: RecordType) -> Vec<LinkId> {
        let subtasks = 0..self.graph.nodes[stage].width;
        subtasks
            .map(|subtask| self.parts(stage, subtask).links.add((records.new_batch)()))
            .collect()
    }

    fn edge(&self, id: EdgeId) -> &'a Edge {
        &self.graph.nodes[id.to].inputs[id.index]
    }

    fn add_stage(&mut self, id: StageId, mut logic: StageLogic, readers: &[EdgeId]) {
        let node = &self.graph.nodes[id];
        let mut inputs = self.connect_inputs(id, &mut logic);
        let director = self.settings.director.as_ref();
        let mut race = director.and_then(|director| races::among_subtasks(director, node));
        if let Some(race) = race.take_if(|race| race.director().holds) {
            inputs = self.add_gates(id, &inputs, &race);
        }
        if node.stage.role == Role::Relay {
            self.edge_links.insert(readers[0], inputs);
            return;
        }
        let mut ports = Vec::new();
        for (index, port) in node.ports.iter().enumerate() {
            let from = PortId { stage: id, index };
            let edges: Vec<_> =
                readers.iter().copied().filter(|&e| self.edge(e).from == from).collect();
            if !edges.is_empty() {
                let is_wanted = edges.iter().any(|edge| self.is_wanted[edge.to]);
                ports.push(ReadPort {
                    index,
                    edges,
                    is_wanted,
                    links: self.new_links(id, port.records),
                });
            }
        }
        let mut keepings = logic.keepings.into_iter();
        for (index, logic) in logic.subtasks.into_iter().enumerate() {
            let (at, input) = (Subtask { stage: id, index }, inputs.get(index).copied());
            self.add_task(at, logic, keepings.next(), input, &ports, race.as_ref());
        }
        ports.into_iter().for_each(|port| self.connect_readers(id, port));
    }

    /// Holds the input of each subtask of a sink until it is its turn in `race`. Gives the new inputs.
    fn add_gates(&mut self, id: StageId, inputs: &[LinkId], race: &Race) -> Vec<LinkId> {
        let node = &self.graph.nodes[id];
        let links = self.new_links(id, self.graph.port(node.inputs[0].from).records);
        for (subtask, (&input, &output)) in inputs.iter().zip(&links).enumerate() {
            let ways = vec![Way::Link(input, None)];
            let inflow = Inflow::new(ways, false, false, Precedence::Ordinary, 0);
            let mut gather = Gather::new(vec![inflow], output, false, false);
            gather.gate = Some(Gate::new(race.lane(subtask), 1, false));
            self.parts(id, subtask).push(&node.stage.origin, subtask, gather);
        }
        links
    }

    fn add_task(
        &mut self,
        at: Subtask,
        logic: Logic,
        keeping: Option<Keeping>,
        input: Option<LinkId>,
        ports: &[ReadPort],
        race: Option<&Race>,
    ) {
        let node = &self.graph.nodes[at.stage];
        let origin = &node.stage.origin;
        let place = Place { subtask: at.index, subtasks: node.width };
        let probe = &self.report.stage(at.stage).probes[at.index];
        let meter = Meter::new(probe.clone(), origin, at.index);
        let pace = self.pace(node);
        let (ties, report) = (self.ties, self.report);
        let parts = self.parts(at.stage, at.index);
        let link = || input.expect("only a source has no input");
        let input = |pace| PacedInput::new(link(), pace);
        let sink_task = |logic, pace, meter| {
            let mut task = SinkTask::new(logic, place, input(pace), meter);
            task.race = race.map(|race| Box::new(race.lane(at.index)));
            task
        };
        match logic {
            Logic::Source(logic) => {
                let output = ports[0].links[at.index];
                let (generator, hold_signal) = (ties.generator_role(at), ties.hold_signal(at));
                let mut task =
                    SourceTask::new(logic, place, output, pace, meter, generator, hold_signal);
                if let Some(Keeping::Source(resuming)) = keeping {
                    task.resume(resuming);
                }
                parts.push(origin, at.index, task);
            }
            Logic::Operator(operator) => {
                let outputs = ports.iter().map(|read| {
                    let (port, link) = (&node.ports[read.index], read.links[at.index]);
                    if matches!(node.stage.late, Late::Side(name, id) if port.is_side(name, id)) {
                        parts.links[link].late_records_of = Some(probe.clone());
                        // At once, or the first records would pass it and be dropped uncounted.
                        if !read.is_wanted {
                            parts.links[link].close();
                        }
                    }
                    OperatorOutput {
                        link,
                        side: port.side.as_ref().map(|(_, batch)| batch.clone()),
                    }
                });
                let outputs = outputs.collect();
                let time = ties.operator_time(at, report);
                let mut task =
                    OperatorTask::new(operator, place, input(pace), outputs, time, meter);
                if let Some(Keeping::Operator(saving)) = keeping {
                    task.saving = Some(saving);
                }
                parts.push(origin, at.index, task);
            }
            Logic::Sink(logic) => match keeping {
                Some(Keeping::Staged(committer, staged)) => {
                    let task = StagingTask::new(logic, place, link(), meter, committer, staged);
                    parts.push(origin, at.index, task);
                }
                Some(Keeping::TwoPhase(committer)) => {
                    let sink = sink_task(logic, pace, meter);
                    parts.push(origin, at.index, TwoPhaseTask::new(sink, committer));
                }
                _ => parts.push(origin, at.index, sink_task(logic, pace, meter)),
            },
        }
    }

    /// A stage takes no more at a time than fits a batch of its input, or of its output.
    fn pace(&self, node: &Node) -> Pace {
        let input = node.inputs.first().map(|edge| self.graph.port(edge.from).records);
        let input = input.map(|records| records.batch_size(self.settings));
        let output =
            node.ports.first().map(|port| node.stage.batch_size(port.records, self.settings));
        let max = input.into_iter().chain(output).min().unwrap_or(1);
        let is_strict = node.stage.batch_size.or(self.settings.batch_size).is_some();
        Pace::new(max, is_strict, node.ports.iter().any(|port| port.records.owns_heap))
    }

    /// Hands a port's links to the edge that reads it, or to a fork if there are several.
    fn connect_readers(&mut self, id: StageId, port: ReadPort) {
        if let [edge] = port.edges[..] {
            self.edge_links.insert(edge, port.links);
            return;
        }
        let node = &self.graph.nodes[id];
        let copy = port.edges.iter().find_map(|&edge| self.edge(edge).copy.clone());
        let copy = copy.expect("only a cloned stream has two readers");
        let records = node.ports[port.index].records;
        let branches: Vec<_> = port.edges.iter().map(|_| self.new_links(id, records)).collect();
        for (subtask, input) in port.links.into_iter().enumerate() {
            let fork = Fork::new(input, branches.iter().map(|links| links[subtask]), copy.clone());
            self.parts(id, subtask).push(&node.stage.origin, subtask, fork);
        }
        self.edge_links.extend(port.edges.into_iter().zip(branches));
    }

    /// The link that each subtask of a stage reads.
    fn connect_inputs(&mut self, id: StageId, logic: &mut StageLogic) -> Vec<LinkId> {
        let node = &self.graph.nodes[id];
        let Some(first) = node.inputs.first() else { return Vec::new() };
        if node.reads_directly() {
            return self.take_links(EdgeId { to: id, index: 0 });
        }
        let mut inflows: Vec<Vec<Inflow>> = (0..node.width).map(|_| Vec::new()).collect();
        for (index, senders) in mem::take(&mut logic.senders).into_iter().enumerate() {
            self.add_exchange(EdgeId { to: id, index }, senders, logic, &mut inflows);
        }
        let links = self.new_links(id, self.graph.port(first.from).records);
        // In a join, or a window after a `union`, what one input has ahead of another only waits.
        let favours_laggards = node.inputs.len() > 1 && node.stage.timestamps == Timestamps::Needs;
        let mut floors = mem::take(&mut logic.floors).into_iter();
        for (subtask, inflows) in inflows.into_iter().enumerate() {
            let director = self.settings.director.as_ref();
            let race = director.and_then(|it| races::among_inflows(it, self.graph, id, subtask));
            let gate =
                race.map(|race| Gate::new(race, inflows.len(), node.stage.role != Role::Sink));
            let mut gather =
                Gather::new(inflows, links[subtask], node.input_is_timed(), favours_laggards);
            (gather.floor, gather.gate) = (floors.next(), gate);
            self.parts(id, subtask).push(&node.stage.origin, subtask, gather);
        }
        links
    }

    fn take_links(&mut self, edge: EdgeId) -> Vec<LinkId> {
        self.edge_links.remove(&edge).expect("a stage comes after those that it reads")
    }

    /// A way for an outbox on the first of two workers to a receiver on the second.
    fn new_way(
        &mut self,
        workers: [usize; 2],
        capacity: usize,
        flight: &Arc<Flight>,
        records: RecordType,
    ) -> Way {
        if workers[0] == workers[1] {
            let link = self.workers[workers[0]].links.add((records.new_batch)());
            return Way::Link(link, Some(flight.clone()));
        }
        let wakers = workers.map(|worker| self.control.waker(worker).clone());
        Way::Channel(Arc::new(Channel::new(capacity, flight.clone(), wakers)))
    }

    /// Adds the sending tasks of an edge, and what they send to `inflows`, which is by receiver.
    fn add_exchange(
        &mut self,
        id: EdgeId,
        senders: Vec<Sending>,
        reader: &StageLogic,
        inflows: &mut [Vec<Inflow>],
    ) {
        let edge = self.edge(id);
        let (from, to) = (&self.graph.nodes[edge.from.stage], &self.graph.nodes[id.to]);
        let records = self.graph.port(edge.from).records;
        let batch_size = from.stage.batch_size(records, self.settings);
        let (peers, senders_per_receiver) = match edge.exchange {
            Exchange::Pointwise => (1, 1.0),
            _ => (from.width.max(to.width), from.width as f32 / to.width as f32),
        };
        let capacity = self.settings.queue_capacity(peers);
        let limit = match self.settings.queue_capacity {
            Some(_) => FlightLimit::None,
            None if self.settings.mode.is_simulated() => FlightLimit::None,
            None if records.owns_heap => FlightLimit::TimeBothWays { outboxes: self.heap_outboxes },
            None => FlightLimit::TimeAhead,
        };

        // Only then can a sender tell which records are surely not late, and share their timestamp.
        let knows_its_marks = self.graph.knows_its_marks(edge.from.stage);

        // A broadcast copies whole batches, which takes their room over anyway.
        let claims_room = edge.routing.as_ref().is_none_or(|r| r.kind != RouteKind::Broadcast);

        // By receiver, and then by sender.
        let mut ways = vec![None; to.width * from.width];
        for (sender, (input, sending)) in self.take_links(id).into_iter().zip(senders).enumerate() {
            let (receivers, router) = match sending {
                Sending::Outbox { receivers, router } => (receivers, router),
                Sending::Direct(receiver) => {
                    ways[receiver * from.width + sender] = Some(Way::Link(input, None));
                    continue;
                }
            };
            let worker = self.placement.worker(edge.from.stage, sender);
            let flight = Flight::new();
            let own = receivers.into_iter().map(|receiver| {
                let workers = [worker, self.placement.worker(id.to, receiver)];
                let way = self.new_way(workers, capacity, &flight, records);
                ways[receiver * from.width + sender] = Some(way.clone());
                way
            });
            let own = own.collect();
            let outbox = Outbox::new(own, flight, senders_per_receiver, limit, claims_room);
            // A panic in a key function is blamed on the operator that the key is for.
            let (origin, parts) = (&to.stage.origin, self.parts(edge.from.stage, sender));
            if let Some(router) = router {
                let timestamps = reader.timestamps.clone().filter(|_| knows_its_marks);
                let watermarks = reader.watermarks.clone();
                let mut scatter =
                    Scatter::new(input, router, outbox, batch_size, timestamps, watermarks);
                reader.floor.into_iter().for_each(|floor| scatter.note_floor(floor));
                parts.push(origin, sender, scatter);
            } else {
                let deal = Deal::new(input, outbox, batch_size, (records.new_batch)());
                parts.push(origin, sender, deal);
            }
        }

        let passes_turns_on =
            to.takes_turns() && matches!(edge.exchange, Exchange::Deal | Exchange::Pointwise);
        let out_of_turn = !passes_turns_on && self.graph.has_marks_out_of_turn(edge.from.stage);
        for (receiver, ways) in ways.chunks_mut(from.width).enumerate() {
            for senders in self.graph.senders(edge, to, receiver) {
                let mut senders = senders.peekable();
                let first = *senders.peek().expect("a stream has a sender");
                let lineage = self.lineages[edge.from.stage][first];
                let ways = senders.filter_map(|sender| ways[sender].take()).collect();
                let inflow =
                    Inflow::new(ways, passes_turns_on, out_of_turn, edge.precedence, lineage);
                inflows[receiver].push(inflow);
            }
        }
    }
}

/// An output of a stage that something reads.
struct ReadPort {
    index: usize,
    edges: Vec<EdgeId>,
    is_wanted: bool,
    /// By subtask.
    links: Vec<LinkId>,
}
