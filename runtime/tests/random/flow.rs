//! Large records and a reader that pauses: the job holds little memory, and never fails.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use catchment::{Buffering, DataStream, Environment, OutputTag};

use crate::common::{Choices, Engine, Mode, Scope};
use crate::seeds::{SMALL, check_plans};
use crate::support::{child, is_child, within_deadline};

const RECORD_BYTES: usize = 1 << 20;
const MAX_LIVE_BYTES: usize = 256 << 20;

/// Too many to hold at once.
const RECORDS: usize = 400;

/// How many of them a `flat_map` makes from one small record.
const RUN: usize = 50;

/// A pause lasts until the job has made no record for this long. A machine that holds the job up
/// for longer cuts the pause short, which cannot fail the test.
const QUIET: Duration = Duration::from_millis(60);

/// An output grows once it has gone unread for a second, while somebody waits.
const LONG_PAUSE: Duration = Duration::from_millis(1_100);

/// What stands for `QUIET` then. It spans several steps of growth.
const LONG_QUIET: Duration = Duration::from_millis(250);

const ODD: OutputTag<Blob> = OutputTag::new("odd");

#[derive(Debug)]
struct Plan {
    engine: Engine,
    source: Source,
    /// With the width of each.
    operators: Vec<(Operator, usize)>,
    /// The output never grows, and fails the job at once if it is in anybody's way.
    is_impatient: bool,
    /// How many records are read before the pause.
    pause_after: usize,
    /// The pause lasts long enough for the output to grow a little.
    is_long: bool,
}

/// Where the large records are made.
#[derive(Clone, Copy, Debug)]
enum Source {
    SenderOfAnInput,
    BlockingIterator,
    Map,
    /// Each of a few small records gives many.
    FlatMap,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Map,
    Keyed,
    Rebalance,
    /// A side output, and a union with it.
    Diamond,
    /// A copy of the stream goes to a sink with threads of its own.
    Fork,
}

impl Plan {
    fn new(bytes: &[u8], scope: Scope) -> Self {
        use Operator::{Diamond, Fork, Keyed, Map, Rebalance};

        let choices = &mut Choices::new(bytes);
        let engine = Engine::choose(choices, scope);
        let sources =
            [Source::SenderOfAnInput, Source::BlockingIterator, Source::Map, Source::FlatMap];
        let operator = |choices: &mut Choices<'_>| {
            (choices.pick(&[Map, Keyed, Keyed, Rebalance, Diamond, Fork]), engine.width(choices))
        };
        Self {
            engine: Engine { batch_size: None, queue_capacity: None, ..engine },
            source: choices.pick(&sources),
            operators: (0..choices.below(7)).map(|_| operator(choices)).collect(),
            is_impatient: choices.below(4) == 3,
            pause_after: choices.pick(&[1, 2, 20, 100]),
            is_long: choices.below(3) == 2,
        }
    }
}

/// Its counters guard no data, so no order among them matters.
#[derive(Default)]
struct Heap {
    live: AtomicUsize,
    peak: AtomicUsize,
    made: AtomicUsize,
}

struct Blob {
    id: usize,
    bytes: Vec<u8>,
    heap: Arc<Heap>,
}

impl Blob {
    fn new(id: usize, heap: &Arc<Heap>) -> Self {
        heap.made.fetch_add(1, Relaxed);
        heap.peak.fetch_max(heap.live.fetch_add(RECORD_BYTES, Relaxed) + RECORD_BYTES, Relaxed);
        Self { id, bytes: vec![1; RECORD_BYTES], heap: heap.clone() }
    }
}

impl Clone for Blob {
    fn clone(&self) -> Self {
        Self::new(self.id, &self.heap)
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        self.heap.live.fetch_sub(self.bytes.len(), Relaxed);
    }
}

/// Sends the records, on a thread of the test's.
type Feeder = Box<dyn FnOnce() + Send>;

/// An output that has never been read may grow, so all records but the first wait for `was_read`.
fn source(
    source: Source,
    env: &Environment,
    heap: Arc<Heap>,
    was_read: Receiver<()>,
) -> (DataStream<Blob>, Feeder) {
    let ids = (0..RECORDS).inspect(move |&id| _ = (id == 1).then(|| was_read.recv()));
    let make = move |id| Blob::new(id, &heap);
    match source {
        Source::SenderOfAnInput => {
            let (input, blobs) = env.input();
            (blobs, Box::new(move || ids.for_each(|id| input.send(make(id)).unwrap())))
        }
        Source::BlockingIterator => (env.from_iter(ids.map(make)), Box::new(|| ())),
        Source::Map => (env.from_iter(ids).map(make), Box::new(|| ())),
        Source::FlatMap => {
            let starts = ids.filter(|id| *id == 0 || id % RUN == 1);
            let end = |start: usize| if start == 0 { 1 } else { RECORDS.min(start + RUN) };
            let ranges = env.from_iter(starts.map(move |start| start..end(start)));
            (ranges.flat_map(move |ids| ids.map(make.clone())), Box::new(|| ()))
        }
    }
}

fn add(blobs: DataStream<Blob>, &(operator, width): &(Operator, usize)) -> DataStream<Blob> {
    match operator {
        Operator::Map => blobs.map(|blob| blob).set_parallelism(width),
        Operator::Keyed => {
            let keyed = blobs.key_by(|blob| blob.id % 17);
            keyed.flat_map_with_state(|(): &mut (), blob| [blob]).set_parallelism(width)
        }
        Operator::Rebalance => blobs.rebalance().map(|blob| blob).set_parallelism(width),
        Operator::Diamond => {
            let even = blobs.flat_map_into(|blob, out| match blob.id % 2 {
                0 => out.push(blob),
                _ => out.push_to(ODD, blob),
            });
            let even = even.set_parallelism(width);
            even.side_output(ODD).union(even)
        }
        Operator::Fork => {
            blobs.clone().for_each(drop).set_parallelism(width).on_own_threads();
            blobs
        }
    }
}

fn pause(heap: &Heap, is_long: bool) {
    if is_long {
        thread::sleep(LONG_PAUSE);
    }
    let mut made = 0;
    while std::mem::replace(&mut made, heap.made.load(Relaxed)) != made {
        thread::sleep(if is_long { LONG_QUIET } else { QUIET });
    }
}

fn check(plan: &Plan) {
    let (env, heap) = (plan.engine.environment(), Arc::<Heap>::default());
    if plan.is_impatient {
        env.set_buffering(Buffering::bounded(3).patience(Duration::ZERO));
    }
    let (has_read, was_read) = mpsc::channel();
    let (blobs, feed) = source(plan.source, &env, heap.clone(), was_read);
    let output = plan.operators.iter().fold(blobs, add).collect_async();
    let job = env.execute_async().unwrap();

    let mut ids = Vec::new();
    thread::scope(|scope| {
        // It is dropped if the reader panics, which lets the other threads end.
        let mut has_read = Some(has_read);
        scope.spawn(feed);
        // Somebody else's wait is no reason to grow, or to fail.
        scope.spawn(|| job.wait().unwrap());
        for blob in output {
            ids.push(blob.unwrap().id);
            drop(has_read.take());
            if ids.len() == plan.pause_after {
                pause(&heap, plan.is_long);
            }
        }
    });
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..RECORDS));
    let peak = heap.peak.load(Relaxed);
    assert!(peak < MAX_LIVE_BYTES, "{} MiB were live at once", peak >> 20);
    assert_eq!(heap.live.load(Relaxed), 0, "a record outlived the job");
}

/// A simulation has no real time, by which to tell that records are large. Growth goes by the size
/// of the whole process, so it runs in one of its own.
#[test]
fn a_paused_reader_slows_the_job_and_keeps_it_small() {
    if !is_child() {
        let mut test = child("flow::a_paused_reader_slows_the_job_and_keeps_it_small");
        return assert!(test.status().unwrap().success());
    }
    let mode = |seed| if seed % 4 == 3 { Mode::Inline } else { Mode::Threads };
    check_plans(16, Plan::new, check, move |seed| Scope { mode: mode(seed), ..SMALL });
}

/// The output must not add all that is in flight to its 32 MiB.
#[test]
fn a_long_pause_behind_many_links_keeps_the_job_small() {
    use Operator::{Diamond, Rebalance};

    if !is_child() {
        let mut test = child("flow::a_long_pause_behind_many_links_keeps_the_job_small");
        return assert!(test.status().unwrap().success());
    }
    let engine = Engine {
        mode: Mode::Threads,
        seed: 0,
        parallelism: 2,
        widest: 8,
        batch_size: None,
        queue_capacity: None,
    };
    within_deadline(move || {
        check(&Plan {
            engine,
            source: Source::BlockingIterator,
            operators: vec![(Rebalance, 4), (Diamond, 8), (Diamond, 2), (Rebalance, 2)],
            is_impatient: false,
            pause_after: 20,
            is_long: true,
        });
        Ok(())
    });
}
