//! The jobs on timely dataflow.
//!
//! Workers feed whole batches, and keep their results to themselves. timely has no windows or
//! keyed state, so its last operator runs the hand-written stage.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use timely::Config;
use timely::dataflow::channels::pact::{Exchange, ParallelizationContract, Pipeline};
use timely::dataflow::operators::vec::{Filter, Map};
use timely::dataflow::operators::{Operator, ToStream};
use timely::dataflow::{InputHandleVec, StreamVec};
use timely::worker::Worker;

use crate::data::{Event, Load, ROUND, keep, mix, roll};
use crate::hand::{PerKey, Stage, window_sums};

const BATCH: usize = 1024;

/// The `map_collect` job.
pub fn map_collect(load: Load) -> Vec<Vec<u64>> {
    on_workers(load.parallelism, move |worker, end| {
        let mut input = InputHandleVec::new();
        worker.dataflow(|scope| {
            end.attach(input.to_stream(scope).map(mix).filter(keep), Pipeline, append);
        });
        end.feed(worker, input, load.indices(worker.index()), |&index| index as i64);
    })
}

/// The `rolling_sum` job.
pub fn rolling_sum(load: Load) -> Vec<Vec<(u64, u64)>> {
    by_key(load, || PerKey::new(Event::key, roll))
}

/// The `tumbling` job.
pub fn tumbling(load: Load) -> Vec<Vec<Event>> {
    by_key(load, window_sums)
}

/// Two records, one on each of two workers.
pub fn start_up() -> Vec<Vec<u64>> {
    on_workers(2, |worker, end| {
        let record = worker.index() as u64;
        worker.dataflow(|scope| end.attach([record].to_stream(scope), Pipeline, append));
    })
}

/// Routes the load's events by key, to a stage on each worker.
pub fn by_key<S: Stage<Event, Out: Send> + 'static>(
    load: Load,
    stage: impl Fn() -> S + Send + Sync + 'static,
) -> Vec<Vec<S::Out>> {
    on_workers(load.parallelism, move |worker, end| {
        let (mut input, mut stage) = (InputHandleVec::new(), stage());
        worker.dataflow(|scope| {
            let pact = Exchange::new(|event: &Event| event.key);
            end.attach(input.to_stream(scope), pact, move |message, out| match message {
                Message::Records(events) => events.drain(..).for_each(|e| stage.record(e, out)),
                Message::Frontier(time) => stage.advance(time, out),
            });
        });
        end.feed(worker, input, load.events(worker.index()), |event| event.time);
    })
}

fn on_workers<R: Send + 'static>(
    workers: usize,
    work: impl Fn(&mut Worker, &End<R>) + Send + Sync + 'static,
) -> Vec<Vec<R>> {
    let guards = timely::execute(Config::process(workers), move |worker| {
        let end = End { results: Rc::default(), frontier: Rc::default() };
        work(worker, &end);
        while worker.has_dataflows() {
            worker.step_or_park(None);
        }
        end.results.take()
    });
    guards.unwrap().join().into_iter().map(Result::unwrap).collect()
}

enum Message<'a, T> {
    Records(&'a mut Vec<T>),
    Frontier(i64),
}

fn append<T>(message: Message<'_, T>, results: &mut Vec<T>) {
    if let Message::Records(records) = message {
        results.append(records);
    }
}

/// What a worker sees of its dataflow's last operator.
struct End<R> {
    results: Rc<RefCell<Vec<R>>>,
    frontier: Rc<Cell<i64>>,
}

impl<R: 'static> End<R> {
    fn attach<T: 'static>(
        &self,
        stream: StreamVec<'_, i64, T>,
        pact: impl ParallelizationContract<i64, Vec<T>>,
        mut take: impl FnMut(Message<'_, T>, &mut Vec<R>) + 'static,
    ) {
        let (results, reached) = (Rc::clone(&self.results), Rc::clone(&self.frontier));
        stream.sink(pact, "End", move |(input, frontier)| {
            let results = &mut *results.borrow_mut();
            input.for_each(|_, records| take(Message::Records(records), results));
            reached.set(frontier.frontier().first().copied().unwrap_or(i64::MAX));
            take(Message::Frontier(reached.get()), results);
        });
    }

    /// Sends `records` in rounds, and lets the dataflow fall two rounds behind at most.
    fn feed<T: Clone + 'static>(
        &self,
        worker: &mut Worker,
        mut input: InputHandleVec<i64, T>,
        mut records: impl Iterator<Item = T>,
        time: impl Fn(&T) -> i64,
    ) {
        let (mut batch, mut earlier, mut latest) = (Vec::new(), [*input.time(); 2], 0);
        loop {
            for _ in 0..ROUND / BATCH {
                batch.extend(records.by_ref().take(BATCH));
                let Some(last) = batch.last() else { return };
                latest = time(last);
                input.send_batch(&mut batch);
            }
            input.advance_to(latest);
            worker.step();
            while self.frontier.get() < earlier[0] {
                worker.step_or_park(None);
            }
            earlier = [earlier[1], latest];
        }
    }
}
