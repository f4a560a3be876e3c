//! Building a plan's job, and seeing it through.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{mem, thread};

use catchment::testing::WaitErrorKind;
use catchment::{Environment, JobError, JobHandle, JobResult};

use super::operators::{self, Stream};
use super::plan::{Finale, Kind, Plan, Reading};
use super::sinks::{self, Ends, Reader};
use super::sources::{self, Gate, Sender};
use crate::common::fault::Site;
use crate::common::ledger::{Agent, Ledger, Order, Story};
use crate::common::{Row, Threads};

/// Some reads block until the job has ended, so a stopped job waits for all of this.
const STOP_GRACE: Duration = Duration::from_millis(2);

/// What came of a job. The lists have an entry for each node.
pub(super) struct Report {
    pub(super) outcome: Result<JobResult, JobError>,
    pub(super) story: Story,
    pub(super) rows: Vec<Vec<Row>>,
    pub(super) counts: Vec<usize>,
    /// How each reader's iterator ended, unless it was dropped first.
    pub(super) ends: Vec<Option<Result<(), String>>>,
    /// How many records each sink had at the barrier, if no fault had struck by then.
    pub(super) at_barrier: Option<Vec<usize>>,
    /// The sources that had come to the gate on their own threads when the job ended.
    pub(super) blocked: Vec<usize>,
}

/// A job that has been built, apart from its environment and its readers.
struct Rig<'a> {
    plan: &'a Plan,
    ledger: &'a Arc<Ledger>,
    gate: Arc<Gate>,
    senders: Vec<Sender>,
    ends: Ends,
    at_barrier: Option<Vec<usize>>,
}

pub(super) fn run(plan: &Plan) -> Report {
    let unit = plan.engine.time_unit();
    let ledger = &Ledger::new(plan.fault, unit, plan.nodes.len());
    let env = plan.engine.environment().set_stop_grace(STOP_GRACE).set_time_unit(unit);
    let threads = Threads::watch(&env, ledger);
    let mut rig = Rig::build(plan, ledger, &env);
    let mut readers = mem::take(&mut rig.ends.readers);

    ledger.armed.store(true, Relaxed);
    ledger.visit(Site::Built);
    readers.iter_mut().for_each(|reader| reader.drop_if_due(ledger));
    let outcome = if plan.reading == Reading::Concurrent {
        thread::scope(|scope| {
            readers.iter_mut().for_each(|reader| _ = scope.spawn(|| reader.read_all(ledger)));
            rig.see_through(env, &mut [])
        })
    } else {
        rig.see_through(env, &mut readers)
    };
    threads.assert_workers_exited();
    let blocked = rig.gate.blocked.lock().unwrap().clone();
    rig.gate.open();
    threads.await_sources();
    ledger.armed.store(false, Relaxed);

    // The handle lives on, and must keep nothing of the job's alive.
    let story = mem::take(&mut *ledger.story());
    let mut rows = Vec::from_iter(ledger.books.iter().map(|b| b.rows.lock().unwrap().clone()));
    for (node, sink) in &rig.ends.snapshots {
        let (records, mut order) = (sink.elements(), sinks::order(&plan.nodes[*node]));
        order.iter_mut().for_each(|order| records.iter().for_each(|record| order.see(record)));
        rows[*node].extend(records.iter().map(|record| record.row));
    }
    let mut ends = vec![None; plan.nodes.len()];
    readers.into_iter().for_each(|reader| ends[reader.node] = reader.end);
    let at_barrier = rig.at_barrier.take();
    drop(rig);
    assert_eq!(Arc::strong_count(ledger), 1, "a record, key or function leaked: {outcome:?}");
    let counts = ledger.books.iter().map(|book| book.count.load(Relaxed)).collect();
    Report { outcome, story, rows, counts, ends, at_barrier, blocked }
}

impl<'a> Rig<'a> {
    fn build(plan: &'a Plan, ledger: &'a Arc<Ledger>, env: &Environment) -> Self {
        let (gate, mut senders, mut ends) = (Arc::default(), Vec::new(), Ends::default());
        let mut streams: Vec<Vec<Stream>> = Vec::new();
        for (index, node) in plan.nodes.iter().enumerate() {
            let agent = Agent::new(ledger, index, node.has_distinct_inputs().then(Order::default));
            let inputs = node.inputs.iter().map(|&(from, port)| streams[from][port].clone());
            let inputs = inputs.collect();
            streams.push(match node.kind {
                Kind::Source { .. } => {
                    vec![sources::add(env, (index, node), agent, &gate, &mut senders)]
                }
                Kind::Op(op) => operators::add(op, (index, node), inputs, agent),
                Kind::Sink(sink) => {
                    ends.add(sink, plan, index, operators::input(node, inputs), agent);
                    Vec::new()
                }
            });
        }
        senders.iter_mut().for_each(|sender| sender.send(plan.engine.seed as usize % 16));
        Self { plan, ledger, gate, senders, ends, at_barrier: None }
    }

    fn see_through(
        &mut self,
        env: Environment,
        readers: &mut [Reader],
    ) -> Result<JobResult, JobError> {
        let (plan, ledger) = (self.plan, self.ledger);
        if plan.finale.is_none() {
            self.gate.open();
        }
        let abandon = ledger.story().cancelled;
        let job = if abandon { Err(JobError::Abandoned) } else { env.execute_async() };
        drop(env);

        if let Ok(job) = &job {
            ledger.steer(|story| story.job = Some(job.clone()));
            ledger.visit(Site::Started);
            readers.iter_mut().for_each(|reader| reader.drop_if_due(ledger));
            self.feed(job);
            if plan.reading == Reading::AfterTheJob {
                _ = job.wait();
            }
        }
        while plan.reading == Reading::Interleaved
            && readers.iter_mut().map(|reader| reader.read(ledger)).fold(false, |a, b| a | b)
        {
        }
        readers.iter_mut().for_each(|reader| reader.read_all(ledger));

        let outcome = job.and_then(|job| job.wait());
        ledger.visit(Site::Ended);
        outcome
    }

    /// Sends what the inputs have left, and sees to it that the job will end.
    fn feed(&mut self, job: &JobHandle) {
        self.senders.iter_mut().for_each(|sender| sender.send(usize::MAX));
        if self.plan.finale.is_some() {
            self.barrier(job);
        }
        match self.plan.finale {
            None | Some(Finale::EndSources) => {
                self.senders.iter().for_each(Sender::close);
                self.gate.open();
            }
            Some(Finale::Stop) => self.ledger.steer(|story| story.stopped = true),
            Some(Finale::Cancel) => self.ledger.steer(|story| story.cancelled = true),
        }
    }

    fn barrier(&mut self, job: &JobHandle) {
        if let Err(error) = job.barrier() {
            return assert!(matches!(error.kind(), WaitErrorKind::Failed(_)), "{error}");
        }
        let books = self.ledger.books.iter();
        let mut lens = Vec::from_iter(books.map(|book| book.rows.lock().unwrap().len()));
        self.ends.snapshots.iter().for_each(|(node, sink)| lens[*node] = sink.len());
        self.at_barrier = self.ledger.story().strike.is_none().then_some(lens);
    }
}
