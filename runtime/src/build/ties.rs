//! Tying the subtasks that make watermarks to each other, to their sources and to their consumers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::logic::StageLogic;
use crate::job::{ClockChoice, GeneratorId, LateDrops, Report, StageId};
use crate::plan::{Graph, Late, Subtask, Timestamps};
use crate::task::{CountHeld, GeneratorRole, OperatorTime};
use crate::time::{AlignedGenerator, Alignment, HeldEntries, HoldSignal, HoldWatch};

pub(super) struct Ties<'a> {
    graph: &'a Graph,
    /// Each generator subtask's id, and the source subtasks that feed it.
    generators: BTreeMap<Subtask, (GeneratorId, BTreeSet<Subtask>)>,
    groups: Vec<Group>,
    /// Those of the source subtasks behind a generator that may go idle.
    hold_signals: BTreeMap<Subtask, HoldSignal>,
}

/// Generators whose watermarks meet, and the stages that they meet in.
struct Group {
    generators: Vec<Subtask>,
    consumers: BTreeSet<StageId>,
    alignment: Arc<Alignment>,
}

impl<'a> Ties<'a> {
    pub(super) fn new(graph: &'a Graph, stages: &[StageLogic], clock: &ClockChoice) -> Self {
        let numbered = graph.generators().enumerate();
        let generators: BTreeMap<_, _> =
            numbered.map(|(id, subtask)| (subtask, (id, graph.sources_of(subtask)))).collect();
        let idling =
            generators.iter().filter(|(subtask, _)| graph.nodes[subtask.stage].stage.may_idle);
        // A virtual clock moves only at barriers, where nothing is held back.
        let holds_take_time = !matches!(clock, ClockChoice::Virtual);
        let watched = idling.flat_map(|(_, (_, sources))| sources).filter(|_| holds_take_time);
        let hold_signals = watched.map(|&source| (source, HoldSignal::default())).collect();
        let groups = if generators.len() < 2 { Vec::new() } else { groups(graph, stages) };
        Self { graph, generators, groups, hold_signals }
    }

    pub(super) fn hold_signal(&self, source: Subtask) -> Option<HoldSignal> {
        self.hold_signals.get(&source).cloned()
    }

    pub(super) fn generator_role(&self, subtask: Subtask) -> Option<GeneratorRole> {
        let (id, sources) = self.generators.get(&subtask)?;
        let mut stages = sources.iter().chain([&subtask]).map(|s| &self.graph.nodes[s.stage].stage);
        let is_exempt = stages.any(|stage| !stage.is_aligned);
        let alignment = self.groups.iter().find_map(|group| {
            let index = group.generators.iter().position(|&member| member == subtask)?;
            // Pausing would hold up a generator that has the same source.
            let waits_for = |&peer: &usize| {
                !is_exempt && self.generators[&group.generators[peer]].1.is_disjoint(sources)
            };
            let peers = (0..group.generators.len()).filter(waits_for).collect();
            Some(AlignedGenerator::new(group.alignment.clone(), index, peers))
        });
        Some(GeneratorRole { id: *id, alignment })
    }

    pub(super) fn operator_time(&self, subtask: Subtask, report: &Report) -> OperatorTime {
        let stage = &self.graph.nodes[subtask.stage].stage;
        let sources =
            self.generators.get(&subtask).filter(|_| stage.may_idle).map(|(_, sources)| {
                HoldWatch::new(
                    sources.iter().filter_map(|&source| self.hold_signal(source)).collect(),
                )
            });
        // All that a window or a join holds waits for a watermark. Other keyed state does not.
        let count: CountHeld = match stage.timestamps {
            Timestamps::Needs => |gauges| gauges.keys.max(gauges.buffered),
            _ => |gauges| gauges.timers,
        };
        let group = self.groups.iter().find(|group| group.consumers.contains(&subtask.stage));
        let late_drops =
            || LateDrops::new(report.losses.clone(), subtask.stage, stage.origin.clone());
        OperatorTime {
            generator: self.generator_role(subtask),
            sources,
            held_entries: group.map(|group| (HeldEntries::new(group.alignment.clone()), count)),
            late_drops: (stage.late == Late::Fails).then(late_drops),
        }
    }
}

fn groups(graph: &Graph, stages: &[StageLogic]) -> Vec<Group> {
    #[derive(Default)]
    struct Meeting {
        generators: BTreeSet<StageId>,
        consumers: BTreeSet<StageId>,
    }

    let mut meetings: Vec<Meeting> = Vec::new();
    for (id, heard) in graph.generators_heard().into_iter().enumerate() {
        if heard.is_empty() || stages[id].watermarks.is_none() {
            continue;
        }
        let mut merged = Meeting::default();
        for other in meetings.extract_if(.., |other| !other.generators.is_disjoint(&heard)) {
            merged.generators.extend(other.generators);
            merged.consumers.extend(other.consumers);
        }
        merged.generators.extend(heard);
        merged.consumers.insert(id);
        meetings.push(merged);
    }
    let groups = meetings.into_iter().map(|Meeting { generators, consumers }| {
        let subtasks: Vec<_> =
            graph.generators().filter(|s| generators.contains(&s.stage)).collect();
        Group { alignment: Alignment::new(subtasks.len()), generators: subtasks, consumers }
    });
    groups.filter(|group| group.generators.len() > 1).collect()
}
