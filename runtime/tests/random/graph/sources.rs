//! A plan's sources, as streams.

use std::iter::StepBy;
use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex};
use std::task::Waker;

use catchment::{
    BoxError, DataStream, Environment, Input, Source, SourceOutput, SourceStatus, Watermarks,
};

use super::plan::{self, Node};
use super::reference::source_row;
use crate::common::fault::Site;
use crate::common::ledger::{Agent, IS_SOURCE_THREAD, Record, discard};
use crate::common::millis;

/// Keeps the sources that have no more records from ending.
#[derive(Default)]
pub(super) struct Gate {
    /// Whether it is open, and who is to be told.
    state: Mutex<(bool, Vec<Waker>)>,
    opened: Condvar,
    /// The node of each subtask that it has blocked in a read.
    pub(super) blocked: Mutex<Vec<usize>>,
}

impl Gate {
    pub(super) fn open(&self) {
        let (_, wakers) = mem::replace(&mut *self.state.lock().unwrap(), (true, Vec::new()));
        self.opened.notify_all();
        wakers.into_iter().for_each(Waker::wake);
    }

    fn pass(&self, waker: &Waker, block: bool) -> SourceStatus {
        let state = self.state.lock().unwrap();
        let mut state = self.opened.wait_while(state, |(open, _)| block && !*open).unwrap();
        if state.0 {
            return SourceStatus::Finished;
        }
        state.1.push(waker.clone());
        SourceStatus::Pending
    }
}

/// The records of one source, or of one of its subtasks.
#[derive(Clone)]
struct Share {
    agent: Agent,
    node: usize,
    burst: usize,
    indices: StepBy<Range<usize>>,
}

impl Share {
    fn of(mut self, subtask: usize, subtasks: usize) -> Self {
        self.agent.subtask = Some(subtask);
        self.indices = (subtask..self.indices.len()).step_by(subtasks);
        self
    }

    fn make(&mut self) -> Option<Record> {
        let index = self.indices.next()?;
        Some(self.agent.make(source_row(self.node, index, self.burst)))
    }

    fn read(&mut self) -> Option<Record> {
        self.make().inspect(|_| _ = self.agent.book().count.fetch_add(1, Relaxed))
    }

    fn try_read(&mut self) -> Result<Option<Record>, BoxError> {
        self.agent.try_visit(Site::SourceRead).map(|()| self.read())
    }
}

struct Gated<const MAY_BLOCK: bool>(Share, Arc<Gate>);

impl<const MAY_BLOCK: bool> Source for Gated<MAY_BLOCK> {
    type Item = Record;

    const MAY_BLOCK: bool = MAY_BLOCK;

    fn read(&mut self, out: &mut SourceOutput<'_, Record>) -> Result<SourceStatus, BoxError> {
        let Some(record) = self.0.try_read()? else {
            let block = IS_SOURCE_THREAD.get() && self.0.agent.subtask != Some(1);
            if block {
                self.1.blocked.lock().unwrap().push(self.0.node);
            }
            return Ok(self.1.pass(out.waker(), block));
        };
        out.push(record);
        Ok(SourceStatus::More)
    }
}

fn gated<const MAY_BLOCK: bool>(
    env: &Environment,
    all: Share,
    gate: Arc<Gate>,
) -> DataStream<Record> {
    env.add_source(move |subtask, subtasks| {
        let share = all.of(subtask, subtasks);
        share.agent.try_visit(Site::SourceOpen).map(|()| Gated::<MAY_BLOCK>(share, gate))
    })
}

/// An input, and the records that are yet to be sent to it.
pub(super) struct Sender(Input<Record>, Share);

impl Sender {
    /// Sends up to `count` records, unless the job wants no more.
    pub(super) fn send(&mut self, count: usize) {
        for _ in 0..count {
            let Some(record) = self.1.make() else { return };
            match self.0.send(record) {
                Ok(()) => self.1.agent.book().count.fetch_add(1, Relaxed),
                Err(catchment::SendError::Closed(record)) => return discard(record),
                Err(error) => panic!("{error}"),
            };
        }
    }

    pub(super) fn close(&self) {
        self.0.close();
    }
}

/// Adds a source, then a `map` that notes what comes out of it, and then perhaps timestamps.
pub(super) fn add(
    env: &Environment,
    (index, node): (usize, &Node),
    mut agent: Agent,
    gate: &Arc<Gate>,
    senders: &mut Vec<Sender>,
) -> DataStream<Record> {
    let plan::Kind::Source { style, len, burst } = node.kind else { unreachable!() };
    let mut all = Share { agent: agent.clone(), node: index, burst, indices: (0..len).step_by(1) };
    let stream = match style {
        plan::Source::Data => env.from_data(std::iter::from_fn(|| all.make())),
        plan::Source::Generate => env.generate(|subtask, subtasks| {
            let mut share = all.of(subtask, subtasks);
            share.agent.visit(Site::SourceOpen);
            std::iter::from_fn(move || {
                share.agent.visit(Site::SourceRead);
                share.read()
            })
        }),
        plan::Source::Polled => gated::<false>(env, all, gate.clone()),
        plan::Source::Blocking => gated::<true>(env, all, gate.clone()),
        plan::Source::Iter => {
            env.try_from_iter(std::iter::from_fn(move || all.try_read().transpose()))
        }
        plan::Source::Input => {
            let (input, stream) = env.input();
            senders.push(Sender(input, all));
            stream
        }
    };

    let settle = |stream| super::operators::settle(stream, index, node);
    let clock = agent.clone();
    let stream = settle(settle(stream).inspect(move |record| {
        let row = agent.see(record);
        agent.book().rows.lock().unwrap().push(row);
        agent.stamp(record);
    }));
    if node.timed { settle(stamp(stream, index, clock)) } else { stream }
}

/// Gives the records of the source at `index` their timestamps.
pub(super) fn stamp(stream: DataStream<Record>, index: usize, clock: Agent) -> DataStream<Record> {
    let max_jump = clock.length(15);
    let timestamp = move |record: &Record| {
        clock.visit(Site::Function);
        record.row.1
    };
    // These only hold the watermark back, for no silence here is that long.
    let guarded = Watermarks::monotonic()
        .with_max_jump(max_jump)
        .per_partition(3, |record: &Record| record.row.0 % 3)
        .advancing_after(millis(1 << 40));
    #[cfg(feature = "checkpoints")]
    let guarded = guarded.persist();
    match index % 2 {
        1 => stream.assign_timestamps(timestamp, guarded),
        _ => stream.assign_timestamps(timestamp, Watermarks::monotonic()),
    }
}
