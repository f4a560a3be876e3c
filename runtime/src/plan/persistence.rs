//! The passes that fit a graph for checkpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use catchment_collect::{CheckpointError, JobError, Misuse};

use super::{Graph, Half, Keeps, Parallelism, Role};
use crate::checkpoint::Checkpoint;
use crate::job::StageId;
use crate::settings::{MAX_PARALLELISM, Settings};

impl Graph {
    /// Gives a uid to each stage that has state, or finds one that cannot be saved. If a changed program
    /// `may_read` the checkpoints, no uid may depend on the order in which the stages were added.
    pub(crate) fn name_states(&mut self, may_read: bool) -> Result<(), JobError> {
        let mut taken = BTreeSet::new();
        for id in self.order.clone() {
            let invalid = |graph: &Self, misuse| JobError::Invalid {
                misuse,
                operator: Some(graph.nodes[id].stage.origin.clone()),
            };
            let Some((mut uid, is_chosen)) =
                self.uid(id).map_err(|misuse| invalid(self, misuse))?
            else {
                continue;
            };
            if taken.contains(&uid) && !is_chosen && !may_read {
                uid = format!("{uid} {id}").into();
            }
            if !taken.insert(uid.clone()) {
                return Err(invalid(self, Misuse::SameUid(uid)));
            }
            self.nodes[id].stage.saving_mut().uid = Some(uid);
        }
        Ok(())
    }

    /// The name of a stage's state, if it has any, and whether the user chose that.
    fn uid(&self, id: StageId) -> Result<Option<(Arc<str>, bool)>, Misuse> {
        let stage = &self.nodes[id].stage;
        let uid = match stage.keeps {
            Keeps::Nothing if stage.role == Role::Source => return Err(Misuse::CannotReplay),
            Keeps::Nothing | Keeps::Staged => return Ok(None),
            Keeps::Count if stage.copy().is_none() => return Err(Misuse::NotReplayable),
            Keeps::UnsavedPartitions => return Err(Misuse::PartitionsNotPersisted),
            Keeps::Keys | Keeps::Rules => {
                return Ok(Some((stage.uid().ok_or(Misuse::NotPersisted)?.clone(), true)));
            }
            Keeps::Watermarks if !stage.named => {
                let feeds = self.upstream_of([id]);
                let sources = self.with_role(Role::Source).filter(|&source| feeds[source]);
                let uids = sources.filter_map(|source| self.nodes[source].stage.uid());
                let sorted = Vec::from_iter(uids.map(|uid| &**uid).collect::<BTreeSet<_>>());
                format!("watermarks of {}", sorted.join(" and ")).into()
            }
            _ => stage.origin.name.clone(),
        };
        Ok(Some((uid, stage.named)))
    }

    /// Checks that all that is `saved` has a stage, and has the sources and two-phase sinks keep the
    /// subtasks that they had. Only those know what their positions and transactions mean.
    pub(crate) fn fit_to(
        &mut self,
        saved: &Checkpoint,
        discarded: &[String],
        settings: &Settings,
    ) -> Result<(), CheckpointError> {
        let named =
            self.order.iter().filter_map(|&id| Some((self.nodes[id].stage.uid()?.clone(), id)));
        let stages: BTreeMap<Arc<str>, StageId> = named.collect();
        let mut partitions = vec![0; self.nodes.len()];
        for state in &saved.states {
            let (uid, saved, width) = (state.uid.clone(), state.kind.clone(), state.parts.len());
            let Some(&id) = stages.get(&*uid) else {
                match discarded.contains(&uid) {
                    true => continue,
                    false => return Err(CheckpointError::Unclaimed { uid, saved }),
                }
            };
            let stage = &mut self.nodes[id].stage;
            let is_pinned =
                matches!(stage.keeps, Keeps::Position | Keeps::Count | Keeps::Transaction);
            let most = if is_pinned { stage.max_parallelism } else { MAX_PARALLELISM };
            if !(1..=most).contains(&width) {
                let saved = format!("{saved}, with {width} subtasks");
                return Err(CheckpointError::Mismatch { uid, saved, now: format!("1 to {most}") });
            }
            if is_pinned {
                stage.parallelism = Parallelism::Fixed(width);
                partitions[id] = width;
            }
        }
        self.keep_partitions_apart(partitions, settings);
        Ok(())
    }

    /// Has the stages between a source and its watermarks keep as many subtasks as it has `partitions`.
    /// Fewer would mix them, and so make records late.
    fn keep_partitions_apart(&mut self, mut partitions: Vec<usize>, settings: &Settings) {
        let generates = |&id: &StageId| self.nodes[id].stage.keeps == Keeps::Watermarks;
        let leads_to_watermarks = self.upstream_of(self.order.iter().copied().filter(generates));
        for &id in self.order.iter().filter(|&&id| leads_to_watermarks[id]) {
            let node = &mut self.nodes[id];
            let unrouted = node.inputs.iter().filter(|edge| edge.routing.is_none());
            let Some(most) = unrouted.map(|edge| partitions[edge.from.stage]).max() else {
                continue;
            };
            partitions[id] = most;
            if node.stage.parallelism == Parallelism::Default && most > settings.parallelism {
                node.stage.parallelism = Parallelism::Fixed(most);
            }
        }
    }

    /// Has each keyed operator with timestamps, and its early halves, read through a gather, which is
    /// where a restored watermark comes in.
    pub(crate) fn lay_floors(&mut self) {
        for node in &mut self.nodes {
            let is_keyed =
                node.stage.keeps == Keeps::Keys || matches!(node.half, Some(Half::Early(_)));
            node.has_floor = is_keyed && node.input_is_timed();
        }
    }
}
