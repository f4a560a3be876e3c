//! A plan's sinks, and the readers of its outputs.

use std::sync::atomic::Ordering::Relaxed;
use std::vec::Drain;

use catchment::{BoxError, Buffering, CollectIter, CollectingSink, Collector, DataStreamSink};

use super::operators::Stream;
use super::plan::{Node, Plan, Reading, Routing, Sink};
use crate::common::fault::Site;
use crate::common::ledger::{Agent, Ledger, Order, Record, discard};
use crate::common::{Row, name};

/// The sinks whose records the test has to fetch.
#[derive(Default)]
pub(super) struct Ends {
    pub(super) readers: Vec<Reader>,
    pub(super) snapshots: Vec<(usize, CollectingSink<Record>)>,
}

impl Ends {
    pub(super) fn add(
        &mut self,
        sink: Sink,
        plan: &Plan,
        index: usize,
        input: Stream,
        mut agent: Agent,
    ) {
        let node = &plan.nodes[index];
        let settle = |sink: DataStreamSink, own_threads| {
            let sink = sink.name(name(index)).set_parallelism(node.width);
            if own_threads {
                drop(sink.on_own_threads())
            }
        };
        match sink {
            Sink::Collect { capacity, quota, rank } => {
                let collector = Collector::with_buffering(buffering(plan, capacity, rank));
                input.collect_async_into(&collector);
                let (output, order) = (collector.into_output().ok(), order(node));
                self.readers.push(Reader { node: index, output, quota, rank, order, end: None });
                self.readers.sort_by_key(|reader| reader.rank);
            }
            Sink::Snapshot => {
                let sink = CollectingSink::new();
                input.sink_to(&sink);
                self.snapshots.push((index, sink));
            }
            Sink::ForEach { own_threads } => {
                let note = move |record: Record| {
                    let row = agent.see(&record);
                    agent.book().rows.lock().unwrap().push(row);
                    agent.try_visit(Site::SinkWrite)
                };
                settle(input.try_for_each(note), own_threads);
            }
            Sink::User { own_threads } => {
                let open = move |subtask, _| {
                    agent.subtask = Some(subtask);
                    agent.try_visit(Site::SinkOpen).map(|()| Buffered(agent, Vec::new()))
                };
                settle(input.add_sink(open), own_threads);
            }
        }
    }
}

fn buffering(plan: &Plan, capacity: Option<usize>, rank: usize) -> Buffering {
    match (plan.reading, capacity) {
        (Reading::Concurrent, Some(records)) if rank.is_multiple_of(2) => {
            Buffering::bounded(records)
        }
        (_, Some(records)) => Buffering::new().capacity(records),
        (_, None) => Buffering::new(),
    }
}

/// A check of order for what all of a sink's subtasks got, if each sender has only one of them.
pub(super) fn order(node: &Node) -> Option<Order> {
    let is_pointwise = node.routing == Routing::Default || node.width == 1;
    (is_pointwise && node.has_distinct_inputs()).then(Order::default)
}

/// A sink whose records count only once they are flushed.
struct Buffered(Agent, Vec<Row>);

impl catchment::Sink<Record> for Buffered {
    fn write(&mut self, records: Drain<'_, Record>) -> Result<(), BoxError> {
        assert_ne!(records.len(), 0);
        self.1.extend(records.map(|record| self.0.see(&record)));
        self.0.try_visit(Site::SinkWrite)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.0.book().rows.lock().unwrap().append(&mut self.1);
        self.0.try_visit(Site::SinkFlush)
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.0.book().count.fetch_add(1, Relaxed);
        self.0.try_visit(Site::SinkFinish)
    }
}

pub(super) struct Reader {
    pub(super) node: usize,
    output: Option<CollectIter<Record>>,
    /// How many more records it reads before it drops the output.
    quota: Option<usize>,
    rank: usize,
    order: Option<Order>,
    /// How the iterator ended, unless it was dropped first.
    pub(super) end: Option<Result<(), String>>,
}

impl Reader {
    pub(super) fn drop_if_due(&mut self, ledger: &Ledger) {
        if self.quota == Some(0) || self.end.is_some() || ledger.readers_dropped.load(Relaxed) {
            discard(self.output.take());
        }
    }

    /// Reads one item, and says whether there was one.
    pub(super) fn read(&mut self, ledger: &Ledger) -> bool {
        self.drop_if_due(ledger);
        let Some(output) = &mut self.output else { return false };
        match output.next() {
            Some(Ok(record)) => {
                self.order.iter_mut().for_each(|order| order.see(&record));
                ledger.books[self.node].rows.lock().unwrap().push(record.row);
                self.quota = self.quota.map(|quota| quota - 1);
                discard(record);
                ledger.visit(Site::Reading);
            }
            Some(Err(error)) => {
                assert!(output.next().is_none(), "an item came after the error: {error}");
                self.end = Some(Err(error.to_string()));
            }
            None => self.end = Some(Ok(())),
        }
        true
    }

    pub(super) fn read_all(&mut self, ledger: &Ledger) {
        while self.read(ledger) {}
    }
}
