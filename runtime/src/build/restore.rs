//! Giving an attempt's subtasks their saved state, and their parts in its checkpoints.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use catchment_collect::engine::sync::Mutex;
use catchment_collect::{CheckpointError, Failure, JobError};
use catchment_core::BoxError;
use catchment_core::plumbing::LegalMarks;

use super::logic::{Logic, StageLogic};
use crate::checkpoint::{Checkpoint, Coordinator, Floor, Level, Load, Part, Roster, SavedState};
use crate::job::StageId;
use crate::plan::{Graph, Half, Keeps, Node, Role, Subtask};
use crate::task::{Committer, Journal, Kept, Resuming, Saving, Seat};

/// What a job keeps from one attempt to the next, besides its checkpoint.
#[derive(Default)]
pub(crate) struct Carried {
    /// By uid and subtask.
    pub(crate) journals: BTreeMap<(Arc<str>, usize), Journal>,
    staged: BTreeMap<Subtask, Arc<Mutex<Kept>>>,
}

/// What an attempt with checkpoints is built from, and what its coordinator must be told of it.
pub(crate) struct Resumption<'a> {
    coordinator: &'a Arc<Coordinator>,
    /// An empty one if the job begins afresh.
    checkpoint: &'a Checkpoint,
    carried: &'a mut Carried,
    pub(crate) roster: Roster,
    /// What is committed, and has yet to be handed to the outputs.
    pub(crate) staged: Load,
}

/// What one subtask does about checkpoints.
pub(super) enum Keeping {
    Source(Box<Resuming>),
    Operator(Box<Saving>),
    Staged(Committer, Arc<Mutex<Kept>>),
    TwoPhase(Committer),
}

impl<'a> Resumption<'a> {
    pub(crate) fn new(
        coordinator: &'a Arc<Coordinator>,
        checkpoint: &'a Checkpoint,
        carried: &'a mut Carried,
    ) -> Self {
        Self {
            coordinator,
            checkpoint,
            carried,
            roster: Roster::default(),
            staged: Load::default(),
        }
    }

    /// Restores the `stages`, which are by id. It runs users' `Deserialize`, but opens nothing.
    pub(super) fn restore(
        &mut self,
        graph: &Graph,
        stages: &mut [StageLogic],
    ) -> Result<(), JobError> {
        self.roster.states = vec![None; graph.nodes.len()];
        // Backwards, so that a window comes before its early halves.
        let mut levels: BTreeMap<StageId, Arc<Level>> = BTreeMap::new();
        for &id in graph.order.iter().rev() {
            let (node, stage) = (&graph.nodes[id], &mut stages[id]);
            let restore = AssertUnwindSafe(|| self.restore_stage(graph, id, stage));
            let watermark = catch_unwind(restore)
                .map_err(|panic| Failure::from_panic(node.stage.origin.clone(), 0, &*panic))??;
            if node.stage.role == Role::Sink {
                self.roster.sinks += node.width;
            }
            let floor = |subtask| match node.half {
                Some(Half::Early(window)) => Some(Floor::new(levels.get(&window)?.clone(), None)),
                _ => {
                    let level =
                        levels.entry(id).or_insert_with(|| Level::new(node.width, watermark));
                    Some(Floor::new(level.clone(), Some(subtask)))
                }
            };
            stage.floors = (0..node.width).filter(|_| node.has_floor).filter_map(floor).collect();
            stage.floor = levels.get(&id).map(|level| level.floor());
        }
        self.roster.levels = graph.order.iter().filter_map(|id| levels.remove(id)).collect();
        Ok(())
    }

    /// Gives the highest watermark that the stage had.
    fn restore_stage(
        &mut self,
        graph: &Graph,
        id: StageId,
        stage: &mut StageLogic,
    ) -> Result<i64, CheckpointError> {
        let node = &graph.nodes[id];
        let mut saved: &[Part] = &[];
        let uid = node.stage.uid().map_or("", |uid| uid);
        if node.stage.uid().is_some() {
            let kind = kind(&mut stage.subtasks[0]);
            let checkpoint = self.checkpoint;
            if let Some(state) = checkpoint.states.iter().find(|state| state.uid == uid) {
                if state.kind != kind {
                    let (uid, saved) = (state.uid.clone(), state.kind.clone());
                    return Err(CheckpointError::Mismatch { uid, saved, now: kind });
                }
                saved = &state.parts;
            }
            let parts = vec![Part::default(); node.width];
            self.roster.states[id] = Some(SavedState { uid: uid.to_owned(), kind, parts });
        } else if node.stage.keeps != Keeps::Staged {
            return Ok(i64::MIN);
        }
        let unreadable = |error| CheckpointError::Unreadable { uid: uid.to_owned(), error };
        restore_operators(node, &mut stage.subtasks, saved).map_err(unreadable)?;
        for (index, logic) in std::mem::take(&mut stage.subtasks).into_iter().enumerate() {
            let at = Subtask { stage: id, index };
            let (logic, keeping) = self.seat(graph, at, logic, saved).map_err(unreadable)?;
            stage.subtasks.push(logic);
            stage.keepings.push(keeping);
        }
        Ok(saved.iter().map(|part| part.watermark).max().unwrap_or(i64::MIN))
    }

    fn seat(
        &mut self,
        graph: &Graph,
        at: Subtask,
        mut logic: Logic,
        saved: &[Part],
    ) -> Result<(Logic, Keeping), BoxError> {
        let node = &graph.nodes[at.stage];
        let records = node.ports.first().unwrap_or_else(|| graph.port(node.inputs[0].from)).records;
        let seat = Seat {
            coordinator: self.coordinator.clone(),
            stage: at.stage,
            subtask: at.index,
            origin: node.stage.origin.clone(),
            record_size: records.size,
            owns_heap: records.owns_heap,
        };
        let (id, own) = (self.checkpoint.id, saved.get(at.index));
        if let Some((uid, copy)) = node.stage.uid().zip(node.stage.copy())
            && let Logic::Source(source) = logic
        {
            let journal = self.carried.journals.entry((uid.clone(), at.index));
            let journal = journal.or_insert_with(|| Journal::new(source, copy));
            let reader = journal.reader(seat.clone(), id, own)?;
            let (input, feeds_a_side) = (reader.cut_short(), graph.feeds_a_side(at.stage));
            let resuming = Resuming::new(seat, own, feeds_a_side || input.is_some());
            self.roster.inputs.extend(input.filter(|_| !feeds_a_side));
            return Ok((Logic::Source(reader), Keeping::Source(Box::new(resuming))));
        }
        let keeping = match &mut logic {
            Logic::Source(source) => {
                own.filter(|part| !part.finished).map_or(Ok(()), |part| source.resume(part))?;
                Keeping::Source(Box::new(Resuming::new(seat, own, graph.feeds_a_side(at.stage))))
            }
            Logic::Operator(_) => {
                // The first subtask answers for all the records that were dropped as late.
                Keeping::Operator(Box::new(Saving::new(
                    seat,
                    if at.index == 0 { saved } else { &[] },
                )))
            }
            Logic::Sink(sink) => {
                let committer = Committer::new(seat, self.roster.committers, id);
                self.roster.committers += 1;
                if node.stage.keeps == Keeps::Transaction {
                    own.map_or(Ok(()), |part| sink.resume(&part.common))?;
                    Keeping::TwoPhase(committer)
                } else {
                    let staged = self.carried.staged.entry(at).or_default();
                    drop(staged.lock().split_after(id));
                    self.staged += staged.lock().load();
                    Keeping::Staged(committer, staged.clone())
                }
            }
        };
        Ok((logic, keeping))
    }
}

fn kind(logic: &mut Logic) -> String {
    match logic {
        Logic::Source(source) => source.kind(),
        Logic::Operator(operator) => {
            let (operator, access) = operator.state().expect("an operator with a uid is persisted");
            (access.kind)(operator)
        }
        Logic::Sink(_) => "two-phase sink".to_owned(),
    }
}

fn restore_operators(node: &Node, subtasks: &mut [Logic], saved: &[Part]) -> Result<(), BoxError> {
    let mut restore = None;
    let mut operators = Vec::new();
    for (index, logic) in subtasks.iter_mut().enumerate().filter(|_| !saved.is_empty()) {
        if let Logic::Operator(operator) = logic
            && let Some((operator, access)) = operator.state()
        {
            restore = Some(access.restore);
            operators.push((operator, own_part(node, saved, index)));
        }
    }
    restore.map_or(Ok(()), |restore| restore(&mut operators, saved))
}

/// The marks and the common state with which a subtask of an operator begins.
fn own_part(node: &Node, saved: &[Part], subtask: usize) -> Part {
    let watermarks = saved.iter().map(|part| part.watermark);
    let at = |watermark: Option<i64>| Part {
        watermark: watermark.unwrap_or(i64::MIN),
        ..Part::at(LegalMarks::new())
    };
    let unfinished = saved.iter().filter(|part| !part.finished);
    let common = || unfinished.cycle().nth(subtask).map_or(Vec::new(), |part| part.common.clone());
    match node.stage.keeps {
        Keeps::Keys if node.has_floor => Part { common: common(), ..at(watermarks.max()) },
        Keeps::Keys | Keeps::Rules => Part { common: common(), ..at(None) },
        _ if saved.len() == node.width => saved[subtask].clone(),
        // Its subtasks now get other records, which only the least watermark is sure to be right for.
        _ => at(watermarks.min()),
    }
}
