//! Turning a graph into the workers' tasks.

use std::collections::BTreeSet;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;

use catchment_collect::{Failure, JobError, Origin};
use catchment_core::plumbing::Resolution;

use super::lineage::{Lineage, Subtask};
use super::{Graph, Node, Port};
use crate::metrics::{Probe, Watched};
use crate::settings::{Mode, Settings};
use crate::worker::{Alignment, Kit, LinkId, TimeLinks};

/// A job that is ready to start.
pub(crate) struct Assembled {
    pub(crate) kits: Vec<Kit>,
    /// The loops of the sources that may block, each for a thread of its own.
    pub(crate) feeders: Vec<Box<dyn FnOnce() + Send>>,
    pub(crate) operators: Vec<Watched>,
}

/// What an operator's factory is told about the subtask that it is making.
pub(crate) struct Setup<'a> {
    pub(crate) subtask: usize,
    pub(crate) subtasks: usize,
    pub(crate) origin: &'a Origin,
    pub(crate) mode: Mode,
    /// The most records in a batch of its output.
    pub(crate) batch_size: usize,
    pub(crate) feeders: &'a mut Vec<Box<dyn FnOnce() + Send>>,
}

/// The work in progress. Nodes are added from the sinks backwards, so that each finds the links
/// that its consumers read from, and knows which watermarks they can tell apart.
pub(crate) struct Assembly<'a> {
    pub(super) nodes: &'a [Node],
    pub(super) settings: &'a Settings,
    pub(super) widths: Vec<usize>,
    /// The worker of each node's subtask 0.
    first_workers: Vec<usize>,
    pub(super) kits: Vec<Kit>,
    pub(super) feeders: Vec<Box<dyn FnOnce() + Send>>,
    pub(super) probes: Vec<Vec<Arc<Probe>>>,
    /// For each node, the consumers of its ports: the port's index, and a link per subtask.
    readers: Vec<Vec<(usize, Vec<LinkId>)>>,
    /// What each node's consumers can tell apart.
    pub(super) resolutions: Vec<Resolution>,
    /// Whether each node needs watermarks, for itself or to pass on.
    pub(super) cares: Vec<bool>,
    lineage: Lineage,
    /// The subtask whose user code is being cloned, in case that panics.
    pub(super) subtask: usize,
}

impl Graph {
    /// Checks the job and builds its workers. No user code runs here but `Clone` and `Drop`.
    /// `waker` stands for all of them, if they are not to be woken through their own parkers.
    pub(crate) fn assemble(
        &mut self,
        settings: &Settings,
        waker: Option<Waker>,
    ) -> Result<Assembled, JobError> {
        let live = self.live_nodes();
        self.check(settings, &live)?;
        let blueprints = mem::take(&mut self.blueprints);
        let mut assembly = Assembly::new(self, settings, &live);
        assembly.kits.iter_mut().for_each(|kit| kit.waker.clone_from(&waker));
        for (node, blueprint) in blueprints.into_iter().enumerate().rev() {
            let build = || live[node].then(|| blueprint.build(node, &mut assembly));
            catch_unwind(AssertUnwindSafe(build)).map_err(|panic| {
                let origin = self.nodes[node].stage.origin.clone();
                Failure::from_panic(origin, assembly.subtask, &*panic)
            })?;
        }
        Ok(assembly.finish(&live))
    }
}

impl<'a> Assembly<'a> {
    fn new(graph: &'a Graph, settings: &'a Settings, live: &[bool]) -> Self {
        let (nodes, mut widths) = (&graph.nodes[..], graph.widths(settings));
        let lineage = graph.lineage(&widths, live);
        widths.iter_mut().zip(live).for_each(|(width, &live)| *width *= usize::from(live));

        let sized = || nodes.iter().map(|node| node.stage.own_threads).zip(&widths);
        let mut workers = sized().filter(|(own, _)| !own).map(|(_, &w)| w).max().unwrap_or(0);
        let first_workers = sized()
            .map(|(own, width)| {
                let first = workers;
                workers += if own { *width } else { 0 };
                if own { first } else { 0 }
            })
            .collect();
        Self {
            nodes,
            settings,
            first_workers,
            kits: (0..workers).map(|_| Kit::default()).collect(),
            feeders: Vec::new(),
            probes: widths.iter().map(|&w| (0..w).map(|_| Arc::default()).collect()).collect(),
            readers: vec![Vec::new(); nodes.len()],
            resolutions: vec![Resolution::none(); nodes.len()],
            cares: vec![false; nodes.len()],
            widths,
            lineage,
            subtask: 0,
        }
    }

    pub(super) fn worker(&self, node: usize, subtask: usize) -> usize {
        self.first_workers[node] + subtask
    }

    pub(super) fn kit(&mut self, node: usize, subtask: usize) -> &mut Kit {
        &mut self.kits[self.first_workers[node] + subtask]
    }

    /// A new link on the worker of each subtask of `node`.
    pub(super) fn links<T: Send + 'static>(&mut self, node: usize) -> Vec<LinkId> {
        (0..self.widths[node]).map(|subtask| self.kit(node, subtask).links.add::<T>()).collect()
    }

    /// Has `port` write to `links`, one for each subtask of its node.
    pub(super) fn read(&mut self, port: Port, links: Vec<LinkId>) {
        self.readers[port.node].push((port.index, links));
    }

    /// The links of everything that reads `port`.
    pub(super) fn take_readers(&mut self, port: Port) -> Vec<Vec<LinkId>> {
        let readers = self.readers[port.node].extract_if(.., |(index, _)| *index == port.index);
        readers.map(|(_, links)| links).collect()
    }

    /// What a watermark generator watches to tell an idle source from one that is held back.
    pub(super) fn sources_of(&self, generator: Subtask) -> Vec<Arc<Probe>> {
        let found = self.lineage.generators.iter().filter(|(subtask, _)| *subtask == generator);
        let sources = found.flat_map(|(_, sources)| sources);
        sources.map(|&(node, subtask)| self.probes[node][subtask].clone()).collect()
    }

    fn finish(mut self, live: &[bool]) -> Assembled {
        for group in self.lineage.groups(|node| self.cares[node]) {
            self.align(&group);
        }
        let operators = (0..self.nodes.len()).filter(|&node| live[node]).map(|node| Watched {
            origin: self.nodes[node].stage.origin.clone(),
            node,
            timed: self.nodes[node].output_is_timed(),
            generators: self.lineage.heard[node].iter().copied().collect(),
            probes: self.probes[node].clone(),
        });
        Assembled { operators: operators.collect(), kits: self.kits, feeders: self.feeders }
    }

    /// Ties the subtasks of these generators, and of their sources, to one [`Alignment`].
    fn align(&mut self, group: &BTreeSet<usize>) {
        let generators =
            self.lineage.generators.iter().filter(|((node, _), _)| group.contains(node));
        let generators: Vec<_> = generators.cloned().collect();
        let sources: BTreeSet<Subtask> = generators.iter().flat_map(|(_, s)| s).copied().collect();
        if sources.len() < 2 {
            return;
        }
        let fed_by = |source: &Subtask| -> Vec<usize> {
            (0..generators.len()).filter(|&index| generators[index].1.contains(source)).collect()
        };
        let real_time = !self.settings.mode.is_simulated();
        let feeds = sources.iter().map(fed_by).collect();
        let alignment = Arc::new(Alignment::new(generators.len(), feeds, real_time));
        for (index, &(subtask, _)) in generators.iter().enumerate() {
            self.time_links(subtask).generator = Some((alignment.clone(), index));
        }
        for (index, &subtask) in sources.iter().enumerate() {
            self.time_links(subtask).source = Some((alignment.clone(), index));
        }
    }

    fn time_links(&mut self, (node, subtask): Subtask) -> &mut TimeLinks {
        self.kit(node, subtask).time_links(node).expect("every live subtask has a task")
    }
}
