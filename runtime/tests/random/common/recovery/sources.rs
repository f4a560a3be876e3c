//! Sources that can give their rows again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use catchment::{
    BoxError, DataStream, Input, ReplayableSource, SendError, Source, SourceOutput, SourceStatus,
    Timed,
};

use super::Run;
use crate::common::fault::Site;
use crate::common::ledger::{Agent, Record};
use crate::common::{Row, name};

#[derive(Clone, Copy)]
pub(crate) enum Replay {
    Data,
    Generate,
    Polled,
    Blocking,
    Input,
    /// It makes its own watermarks.
    Stamped {
        lag: i64,
    },
}

/// Every `step`th row, from `next` on.
#[derive(Clone)]
struct Share {
    agent: Agent,
    rows: Arc<[Row]>,
    next: usize,
    step: usize,
}

impl Share {
    fn of(self, subtask: usize, subtasks: usize, position: Option<usize>) -> Self {
        Self { next: position.unwrap_or(subtask), step: subtasks, ..self }
    }

    fn try_read(&mut self) -> Result<Option<Record>, BoxError> {
        self.agent.try_visit(Site::SourceRead).map(|()| self.next())
    }
}

impl Iterator for Share {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        let row = *self.rows.get(self.next)?;
        self.next += self.step;
        Some(self.agent.make(row))
    }
}

struct Plain<const MAY_BLOCK: bool>(Share);

impl<const MAY_BLOCK: bool> Source for Plain<MAY_BLOCK> {
    type Item = Record;

    const MAY_BLOCK: bool = MAY_BLOCK;

    fn read(&mut self, out: &mut SourceOutput<'_, Record>) -> Result<SourceStatus, BoxError> {
        let Some(record) = self.0.try_read()? else { return Ok(SourceStatus::Finished) };
        out.push(record);
        Ok(SourceStatus::More)
    }
}

impl<const MAY_BLOCK: bool> ReplayableSource for Plain<MAY_BLOCK> {
    type Position = usize;

    fn position(&self) -> usize {
        self.0.next
    }
}

/// With its lag.
struct Stamped(Share, i64);

impl Source<Timed> for Stamped {
    type Item = Record;

    const MAY_BLOCK: bool = false;

    fn read(
        &mut self,
        out: &mut SourceOutput<'_, Record, Timed>,
    ) -> Result<SourceStatus, BoxError> {
        let Some(record) = self.0.try_read()? else { return Ok(SourceStatus::Finished) };
        let time = record.row.1;
        out.push_at(record, time);
        out.watermark(time - self.1 - 1);
        Ok(SourceStatus::More)
    }
}

impl ReplayableSource<Timed> for Stamped {
    type Position = usize;

    fn position(&self) -> usize {
        self.0.next
    }
}

pub(super) struct Sender(Input<Record>, Share);

impl Sender {
    /// Sends up to `count` records, from the first that no earlier run has committed.
    pub(super) fn send(&mut self, count: usize) {
        self.1.next = self.0.committed() as usize;
        for record in self.1.by_ref().take(count) {
            match self.0.send(record) {
                Ok(()) => {}
                Err(SendError::Closed(_)) => return,
                Err(error) => panic!("{error}"),
            }
        }
    }
}

impl Run<'_, '_> {
    /// Adds a source of the `rows`, and a step that counts them, both with `width` subtasks.
    pub(crate) fn source(
        &mut self,
        style: Replay,
        node: usize,
        width: usize,
        rows: Arc<[Row]>,
    ) -> DataStream<Record> {
        self.records += rows.len();
        let (env, mut agent) = (&self.env, Agent::new(&self.ledger, node, None));
        let all = Share { agent: agent.clone(), rows, next: 0, step: 1 };
        let stream = match style {
            Replay::Data => env.from_data(all).replayable(),
            Replay::Generate => env.generate(|subtask, subtasks| all.of(subtask, subtasks, None)),
            Replay::Polled => env.add_replayable_source(|subtask, subtasks, position| {
                Ok::<_, BoxError>(Plain::<false>(all.of(subtask, subtasks, position)))
            }),
            Replay::Blocking => env.add_replayable_source(|subtask, subtasks, position| {
                Ok::<_, BoxError>(Plain::<true>(all.of(subtask, subtasks, position)))
            }),
            Replay::Stamped { lag } => {
                env.add_replayable_source(move |subtask, subtasks, position| {
                    Ok::<_, BoxError>(Stamped(all.of(subtask, subtasks, position), lag))
                })
            }
            Replay::Input => {
                let (input, stream) = env.input();
                self.senders.push(Sender(input, all));
                stream.replayable()
            }
        };
        let counted = stream.name(name(node)).set_parallelism(width).inspect(move |record| {
            agent.book().count.fetch_add(1, Relaxed);
            agent.stamp(record);
        });
        counted.set_parallelism(width)
    }
}
