//! An inline job as one operator of a timely dataflow.
//!
//! The operator holds a time back only while it has records or timers for it. One that always held
//! its input's time would keep a loop around it going for ever.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use ::timely::ExchangeData;
use ::timely::dataflow::StreamVec;
use ::timely::dataflow::channels::pact::Exchange;
use ::timely::dataflow::channels::pushers::Output;
use ::timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use ::timely::dataflow::operators::{Capability, CapabilitySet, InputCapability};

use super::share::{Blame, Partitioned, Share};
use super::{alarm, route};
use crate::{DataStream, JobError, KeySelector, KeyedStream, Origin};

/// The operator's port for results.
const RESULTS: usize = 0;

#[track_caller]
pub(super) fn run<'scope, T: ExchangeData, U: Send + 'static, S: KeySelector<T>>(
    stream: StreamVec<'scope, i64, T>,
    mut selector: S,
    timestamp: impl FnMut(&T) -> i64 + 'static,
    function: impl FnOnce(KeyedStream<T, Partitioned<S>>) -> DataStream<U>,
) -> Result<StreamVec<'scope, i64, U>, JobError> {
    let scope = stream.scope();
    let blame = Blame { origin: Origin::here("run_keyed"), worker: scope.index() };
    let share = Share::start(selector.clone(), timestamp, function, blame.clone())?;

    let key_failure = Rc::new(Cell::new(None));
    let failure = key_failure.clone();
    let workers = scope.peers();
    let by_key = Exchange::new(move |record: &T| {
        blame.guard(|| route::owner(&*selector.key(record), workers)).unwrap_or_else(|error| {
            failure.set(failure.take().or(Some(error)));
            // Here the record has the operator scheduled, and keeps its time from completing.
            blame.worker as u64
        })
    });

    let mut builder = OperatorBuilder::new("Catchment".to_owned(), scope);
    let activator = scope.activator_for(builder.operator_info().address);
    let mut input = builder.new_input(stream, by_key);
    let (output, results) = builder.new_output();
    let (mut alarm, notices) = builder.new_output();
    builder.build(move |mut capabilities| {
        // The last time has no successor, so holding it holds no loop.
        capabilities.iter_mut().for_each(|held| held.downgrade(&i64::MAX));
        let mut may_alarm = capabilities.pop();
        let mut operator = Keyed::new(share, output, capabilities.pop());
        let mut clock_timer = None;
        move |frontiers| {
            input.for_each(|stamp, records| operator.receive(&stamp, mem::take(records)));
            let Some(capability) = &may_alarm else { return };
            let frontier = frontiers[0].frontier().as_option().copied();
            let advanced = key_failure.take().map_or_else(|| operator.advance(frontier), Err);
            if let Err(error) = &advanced {
                alarm.activate().give(capability, &mut vec![alarm::notice(error)]);
            }
            if advanced.is_err() || frontier.is_none() {
                may_alarm = None;
            } else if let Some((time, left)) = operator.share.next_clock_timer()
                && (clock_timer.replace(time) != Some(time) || left <= Duration::from_millis(1))
            {
                activator.activate_after(left);
            }
        }
    });
    alarm::panic_on(notices);
    Ok(results)
}

/// After a failure it keeps its capabilities for ever, so that nothing downstream looks complete.
struct Keyed<T, U: 'static, F> {
    share: Share<T, U, F>,
    output: Output<i64, Vec<U>>,
    /// Records wait here until all earlier times are complete, so that lateness is repeatable.
    early: BTreeMap<i64, Early<T>>,
    /// Records that came with no time, and so wait for none.
    unstamped: Vec<T>,
    /// The time that the job has been run up to.
    reached: i64,
    /// For the results of what the job has been given.
    held: Option<Capability<i64>>,
    /// For the last time. It keeps the stream open until the job has finished.
    last: Option<Capability<i64>>,
}

/// The records of one time.
struct Early<T> {
    capability: Capability<i64>,
    batches: Vec<Vec<T>>,
}

impl<T: Send + 'static, U: Send + 'static, F: FnMut(&T) -> i64> Keyed<T, U, F> {
    fn new(
        share: Share<T, U, F>,
        output: Output<i64, Vec<U>>,
        last: Option<Capability<i64>>,
    ) -> Self {
        let early = BTreeMap::new();
        Self { share, output, early, unstamped: Vec::new(), reached: i64::MIN, held: None, last }
    }

    fn receive(&mut self, stamp: &InputCapability<i64>, records: Vec<T>) {
        let Some(&time) = stamp.least() else { return self.unstamped.extend(records) };
        let first = || Early { capability: stamp.delayed(&time, RESULTS), batches: Vec::new() };
        self.early.entry(time).or_insert_with(first).batches.push(records);
    }

    /// Runs the job up to `frontier`, or to its end.
    fn advance(&mut self, frontier: Option<i64>) -> Result<(), JobError> {
        self.run_unstamped()?;
        let is_due = |time: i64| frontier.is_none_or(|frontier| time <= frontier);
        while let Some(&time) = self.early.keys().next().filter(|&&time| is_due(time)) {
            self.reach(time)?;
            let due = self.early.remove(&time).expect("it was found just now");
            self.held = Some(due.capability);
            self.share.send(due.batches.into_iter().flatten())?;
        }
        let Some(frontier) = frontier else { return self.finish() };
        self.reach(frontier)?;
        match self.share.next_result(frontier).zip(self.held.as_mut()) {
            // A timer that an unstamped record has set may be before the time that is held.
            Some((next, held)) => held.downgrade(&next.max(*held.time())),
            None => self.held = None,
        }
        Ok(())
    }

    fn run_unstamped(&mut self) -> Result<(), JobError> {
        if self.unstamped.is_empty() {
            return Ok(());
        }
        // A time that is held for a later timer would delay their results.
        let later = self.held.take_if(|held| *held.time() > self.reached);
        let sent = self.share.send(self.unstamped.drain(..));
        let reached = sent.and_then(|()| self.reach(self.reached));
        self.held = self.held.take().or(later);
        reached
    }

    fn reach(&mut self, time: i64) -> Result<(), JobError> {
        self.reached = time;
        let reached = self.share.reach(Some(time));
        self.emit();
        reached
    }

    fn finish(&mut self) -> Result<(), JobError> {
        let finished = self.share.reach(None);
        self.held = self.held.take().or_else(|| self.last.clone());
        self.emit();
        // The results are all out, so later operators may fire their own windows.
        if matches!(finished, Ok(()) | Err(JobError::Late(_))) {
            self.held = None;
        }
        finished.map(|()| self.last = None)
    }

    /// With no time held, the results come from unstamped records, and go unstamped.
    fn emit(&mut self) {
        let mut results = self.share.take_results();
        let mut output = self.output.activate();
        match &self.held {
            Some(held) => output.give(held, &mut results),
            None => output.give(&CapabilitySet::new(), &mut results),
        }
    }
}
