//! Sinks that promise each record once, and the store that keeps their rows from run to run.

use std::collections::BTreeSet;
use std::mem;
use std::sync::{Arc, Mutex};
use std::vec::Drain;

use catchment::{
    BoxError, Buffering, CollectError, CollectIter, CollectingSink, Collector, DataStream, Sink,
    TwoPhaseSink,
};

use super::Run;
use crate::common::fault::Site;
use crate::common::ledger::{Agent, Record};
use crate::common::{Row, name};

#[derive(Clone, Copy)]
pub(crate) enum End {
    Collect { capacity: Option<usize> },
    Snapshot,
    TwoPhase { own_threads: bool },
}

#[derive(Clone)]
pub(super) struct Store(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    /// By node.
    rows: Vec<Vec<Row>>,
    transactions: u64,
    committed: BTreeSet<u64>,
}

impl Store {
    pub(super) fn new(nodes: usize) -> Self {
        Self(Arc::new(Mutex::new(Contents {
            rows: vec![Vec::new(); nodes],
            ..Contents::default()
        })))
    }

    pub(super) fn rows(&self) -> Vec<Vec<Row>> {
        self.0.lock().unwrap().rows.clone()
    }

    fn add(&self, node: usize, record: &Record) {
        self.0.lock().unwrap().rows[node].push(record.row);
    }
}

/// The sinks of one run whose records the test has to fetch.
pub(super) struct Ends {
    store: Store,
    outputs: Vec<(usize, CollectIter<Record>)>,
    snapshots: Vec<(usize, CollectingSink<Record>)>,
}

impl Ends {
    pub(super) fn new(store: &Store) -> Self {
        Self { store: store.clone(), outputs: Vec::new(), snapshots: Vec::new() }
    }

    /// Says, by node, how each ended.
    pub(super) fn read_outputs(&mut self) -> Vec<Option<Result<(), CollectError>>> {
        let mut ends = Vec::from_iter(self.store.rows().iter().map(|_| None));
        for (node, output) in &mut self.outputs {
            let add = |item: Result<Record, _>| item.map(|record| self.store.add(*node, &record));
            ends[*node] = Some(output.try_for_each(add));
        }
        ends
    }

    pub(super) fn read_snapshots(&self) {
        for (node, sink) in &self.snapshots {
            sink.elements().iter().for_each(|record| self.store.add(*node, record));
        }
    }
}

struct Entries {
    agent: Agent,
    store: Store,
    node: usize,
    rows: Vec<Row>,
}

impl Sink<Record> for Entries {
    fn write(&mut self, records: Drain<'_, Record>) -> Result<(), BoxError> {
        self.rows.extend(records.map(|record| record.row));
        self.agent.try_visit(Site::SinkWrite)
    }
}

impl TwoPhaseSink<Record> for Entries {
    type Transaction = (u64, Vec<Row>);

    fn prepare(&mut self) -> Result<Self::Transaction, BoxError> {
        self.agent.try_visit(Site::SinkFlush)?;
        let mut contents = self.store.0.lock().unwrap();
        contents.transactions += 1;
        Ok((contents.transactions, mem::take(&mut self.rows)))
    }

    fn commit(&mut self, (id, rows): Self::Transaction) -> Result<(), BoxError> {
        self.agent.try_visit(Site::SinkFlush)?;
        let mut contents = self.store.0.lock().unwrap();
        if contents.committed.insert(id) {
            contents.rows[self.node].extend(rows);
        }
        Ok(())
    }
}

impl Run<'_, '_> {
    pub(crate) fn sink(&mut self, end: End, node: usize, width: usize, input: DataStream<Record>) {
        match end {
            End::Collect { capacity } => {
                let buffering = capacity.map(|records| Buffering::new().capacity(records));
                let collector = Collector::with_buffering(buffering.unwrap_or_default());
                input.collect_async_into(&collector);
                self.ends.outputs.push((node, collector.into_output().unwrap()));
            }
            End::Snapshot => {
                let sink = CollectingSink::new();
                input.sink_to(&sink).name(name(node)).set_parallelism(width);
                self.ends.snapshots.push((node, sink));
            }
            End::TwoPhase { own_threads } => {
                let (agent, store) =
                    (Agent::new(&self.ledger, node, None), self.ends.store.clone());
                let open =
                    move |_, _| Ok::<_, BoxError>(Entries { agent, store, node, rows: Vec::new() });
                let sink = input.add_two_phase_sink(open).name(name(node)).set_parallelism(width);
                if own_threads {
                    sink.on_own_threads();
                }
            }
        }
    }
}
