//! Building a plan's job, and seeing it through.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use catchment::{
    Buffering, CollectError, CollectingSink, Collector, Environment, JobError, JobResult,
};

use super::plan::{Kind, Node, Plan, Sink};
use super::readers::{self, Reader};
use super::stateless::{self, Stream};
use super::{keyed, sources};
use crate::common::fault::Site;
use crate::common::ledger::{Agent, Ledger, Record, Story};
use crate::common::{Row, Threads, name};

/// Longer than any test, so a stopped job passes on every read.
const STOP_GRACE: Duration = Duration::from_secs(3600);

/// What came of a job. The lists have an entry for each node.
pub(super) struct Report {
    pub(super) outcome: Result<JobResult, JobError>,
    pub(super) story: Story,
    /// What a source read, a window noted as late, or a sink got.
    pub(super) rows: Vec<Vec<Row>>,
    /// How each output ended, unless it was dropped first.
    pub(super) ends: Vec<Option<Result<(), CollectError>>>,
}

/// The sinks whose records the test has to fetch.
#[derive(Default)]
struct Ends {
    readers: Vec<Reader>,
    snapshots: Vec<(usize, CollectingSink<Record>)>,
}

/// With `only`, each source has just the rows that are listed for it.
pub(super) fn run(plan: &Plan, only: Option<&[Vec<Row>]>) -> Report {
    let unit = plan.engine.time_unit();
    let ledger = &Ledger::new(plan.fault, unit, plan.nodes.len());
    let env = plan.engine.environment().set_stop_grace(STOP_GRACE).set_time_unit(unit);
    let threads = Threads::watch(&env, ledger);
    let Ends { mut readers, snapshots } = build(plan, &env, ledger, only);

    ledger.armed.store(true, Relaxed);
    ledger.visit(Site::Built);
    let job = env.execute_async();
    drop(env);
    if let Ok(job) = &job {
        ledger.steer(|story| story.job = Some(job.clone()));
        ledger.visit(Site::Started);
        readers::begin(plan.reading, &mut readers, job, ledger);
    }
    readers.iter_mut().for_each(|reader| reader.read_all(ledger));
    let outcome = job.and_then(|job| job.wait());
    ledger.visit(Site::Ended);
    threads.assert_workers_exited();
    threads.await_sources();
    ledger.armed.store(false, Relaxed);

    let story = mem::take(&mut *ledger.story());
    let mut rows = Vec::from_iter(ledger.books.iter().map(|b| b.rows.lock().unwrap().clone()));
    for (node, sink) in snapshots {
        rows[node].extend(sink.elements().iter().map(|record| record.row));
    }
    let mut ends = Vec::from_iter(plan.nodes.iter().map(|_| None));
    readers.into_iter().for_each(|reader| ends[reader.node] = reader.end);
    let error = outcome.as_ref().err();
    assert_eq!(Arc::strong_count(ledger), 1, "a record, key or function leaked, after {error:?}");
    Report { outcome, story, rows, ends }
}

fn build(plan: &Plan, env: &Environment, ledger: &Arc<Ledger>, only: Option<&[Vec<Row>]>) -> Ends {
    let mut ends = Ends::default();
    let mut streams: Vec<Vec<Stream>> = Vec::new();
    for at @ (index, node) in plan.nodes.iter().enumerate() {
        let agent = Agent::new(ledger, index, None);
        let inputs = node.inputs.iter().map(|&(from, port)| streams[from][port].clone());
        let mut inputs = Vec::from_iter(inputs);
        streams.push(match node.kind {
            Kind::Source { .. } => {
                vec![sources::add(env, at, agent, only.map(|rows| &rows[index][..]))]
            }
            Kind::Stateless(op) => stateless::add(op, at, inputs, agent),
            Kind::Keyed(op) => keyed::add(op, at, inputs, agent),
            Kind::Sink { sink, .. } => {
                ends.add(sink, at, inputs.remove(0), agent);
                Vec::new()
            }
        });
    }
    ends
}

impl Ends {
    fn add(&mut self, sink: Sink, (index, node): (usize, &Node), input: Stream, agent: Agent) {
        match sink {
            Sink::Collect { capacity } => {
                let buffering = capacity.map(|records| Buffering::new().capacity(records));
                let collector = Collector::with_buffering(buffering.unwrap_or_default());
                input.collect_async_into(&collector);
                self.readers.push(Reader::new(index, collector.into_output().unwrap()));
            }
            Sink::Snapshot => {
                let sink = CollectingSink::new();
                input.sink_to(&sink).name(name(index)).set_parallelism(node.width);
                self.snapshots.push((index, sink));
            }
            Sink::ForEach { own_threads } => {
                let sink = input.try_for_each(move |record| {
                    agent.book().rows.lock().unwrap().push(record.row);
                    agent.try_visit(Site::SinkWrite)
                });
                let sink = sink.name(name(index)).set_parallelism(node.width);
                if own_threads {
                    sink.on_own_threads();
                }
            }
        }
    }
}
