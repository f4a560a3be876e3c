//! A plan's sources, as streams. Each notes in its book the rows that it has read.

use std::collections::HashSet;
use std::time::Duration;
use std::{iter, vec};

use catchment::{BoxError, DataStream, Environment, SourceOutput, SourceStatus, Timed};

use super::plan::{Kind, Node, Source};
use super::rows::source_row;
use crate::common::fault::Site;
use crate::common::ledger::{Agent, IS_SOURCE_THREAD, Record};
use crate::common::{Row, name};

/// How long a blocking read goes on once the job is stopped.
const SLOW_READ: Duration = Duration::from_millis(5);

/// The rows that a source, or one of its subtasks, has yet to read.
#[derive(Clone)]
struct Share {
    agent: Agent,
    rows: vec::IntoIter<Row>,
}

impl Share {
    fn of(mut self, subtask: usize, subtasks: usize) -> Self {
        self.agent.subtask = Some(subtask);
        self.rows = Vec::from_iter(self.rows.skip(subtask).step_by(subtasks)).into_iter();
        self
    }

    fn read(&mut self) -> Option<Record> {
        let row = self.rows.next()?;
        self.agent.book().rows.lock().unwrap().push(row);
        Some(self.agent.make(row))
    }

    fn try_read(&mut self) -> Result<Option<Record>, BoxError> {
        self.agent.try_visit(Site::SourceRead).map(|()| self.read())
    }

    /// If the job is stopped meanwhile, this gives it every chance to end without the record.
    fn blocking_read(&mut self) -> Result<Option<Record>, BoxError> {
        let read = self.try_read();
        let story = self.agent.ledger.story().clone();
        if let Some(job) = story.job.filter(|_| story.stopped && IS_SOURCE_THREAD.get()) {
            _ = job.wait_timeout(SLOW_READ);
        }
        read
    }
}

struct Stamped {
    share: Share,
    lag: i64,
}

impl catchment::Source<Timed> for Stamped {
    type Item = Record;

    const MAY_BLOCK: bool = false;

    fn read(
        &mut self,
        out: &mut SourceOutput<'_, Record, Timed>,
    ) -> Result<SourceStatus, BoxError> {
        let Some(record) = self.share.try_read()? else { return Ok(SourceStatus::Finished) };
        let time = record.row.1;
        out.push_at(record, time);
        out.watermark(time - self.lag - 1);
        Ok(SourceStatus::More)
    }
}

/// With `only`, the source leaves out all other rows.
pub(super) fn add(
    env: &Environment,
    (index, node): (usize, &Node),
    mut agent: Agent,
    only: Option<&[Row]>,
) -> DataStream<Record> {
    let Kind::Source { style, len, lanes } = node.kind else { unreachable!() };
    let mut rows = Vec::from_iter((0..len).map(|position| source_row(index, position, lanes)));
    if let Some(only) = only.map(HashSet::<&Row>::from_iter) {
        rows.retain(|row| only.contains(row));
    }
    let settle = |stream: DataStream<Record>| stream.name(name(index)).set_parallelism(node.width);
    let mut all = Share { agent: agent.clone(), rows: rows.into_iter() };
    settle(match style {
        // Its reads run no user code, so what it has read shows only in what it passes on.
        Source::Data => settle(env.from_data(all.rows.map(|row| agent.make(row))))
            .inspect(move |record| agent.book().rows.lock().unwrap().push(record.row)),
        Source::Generate => env.generate(|subtask, subtasks| {
            let mut share = all.of(subtask, subtasks);
            share.agent.visit(Site::SourceOpen);
            iter::from_fn(move || {
                share.agent.visit(Site::SourceRead);
                share.read()
            })
        }),
        Source::Iter => env.try_from_iter(iter::from_fn(move || all.blocking_read().transpose())),
        Source::Stamped { lag } => env.add_source(move |subtask, subtasks| {
            let share = all.of(subtask, subtasks);
            share.agent.try_visit(Site::SourceOpen).map(|()| Stamped { share, lag })
        }),
    })
}
