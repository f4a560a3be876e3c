//! An inline job as one operator of a timely dataflow.

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use ::timely::ExchangeData;
use ::timely::container::CapacityContainerBuilder;
use ::timely::dataflow::StreamVec;
use ::timely::dataflow::channels::pact::{Exchange, Pipeline};
use ::timely::dataflow::operators::Operator;
use ::timely::dataflow::operators::generic::OutputBuilder;
use ::timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use ::timely::dataflow::operators::vec::Broadcast;
use catchment_core::plumbing::ByKey;

use crate::{
    BoxError, Buffering, CollectIter, Collector, DataStream, Environment, Input, JobError,
    JobHandle, KeySelector, KeyedStream, Misuse, Timed,
};

/// The key that timely has partitioned by. Users cannot make one, so a stream that is routed by it
/// is known to be in the right place already.
#[derive(Clone, Debug)]
pub struct Partitioned<S>(S);

impl<T, S: KeySelector<T>> KeySelector<T> for Partitioned<S> {
    type Key = S::Key;
    type Borrowed = S::Borrowed;

    #[inline(always)]
    fn key<'a>(&mut self, record: &'a T) -> Cow<'a, S::Borrowed> {
        self.0.key(record)
    }
}

pub(super) fn run<'scope, T: ExchangeData, U: Send + 'static, S: KeySelector<T>>(
    stream: StreamVec<'scope, i64, T>,
    selector: S,
    timestamp: impl FnMut(&T) -> i64 + 'static,
    function: impl FnOnce(KeyedStream<T, Partitioned<S>>) -> DataStream<U>,
) -> Result<StreamVec<'scope, i64, U>, JobError> {
    let mut share = Share::start(selector.clone(), timestamp, function)?;
    let scope = stream.scope();
    let (mut by_key, peers) = (ByKey(selector), scope.peers());

    let mut builder = OperatorBuilder::new("Catchment".to_owned(), scope);
    let activator = scope.activator_for(builder.operator_info().address);
    let mut input =
        builder.new_input(stream, Exchange::new(move |x| by_key.owner(x, peers) as u64));
    let (output, results) = builder.new_output::<Vec<U>>();
    let (alarm, failures) = builder.new_output::<Vec<String>>();
    let mut output = OutputBuilder::<_, CapacityContainerBuilder<_>>::from(output);
    let mut alarm = OutputBuilder::<_, CapacityContainerBuilder<_>>::from(alarm);

    // Records wait here until all earlier times are complete, so that lateness is repeatable.
    let mut early: BTreeMap<i64, Vec<Vec<T>>> = BTreeMap::new();
    let (mut failed, mut alarm_clock) = (false, None);
    builder.build(move |mut capabilities| {
        move |frontiers| {
            input.for_each(|at, records| {
                let time = at.least().copied().unwrap_or(i64::MIN);
                early.entry(time).or_default().push(mem::take(records));
            });
            if failed || capabilities.is_empty() {
                return;
            }
            let frontier = frontiers[0].frontier().as_option().copied();
            let mut output = output.activate();
            let advanced = share.advance(&mut early, frontier, |mut results, next| {
                if !results.is_empty() {
                    output.session(&capabilities[0]).give_container(&mut results);
                }
                match next {
                    Some(time) => capabilities.iter_mut().for_each(|held| held.downgrade(&time)),
                    None => capabilities.clear(),
                }
            });
            if let Err(error) = advanced {
                // The capabilities are kept for ever, so that nothing downstream looks complete.
                alarm.activate().session(&capabilities[1]).give(error.to_string());
                failed = true;
            }
            let control = share.job.attempt().control;
            if let Some(time) = control.next_timer() {
                let left = time.saturating_sub(control.clock().now());
                if alarm_clock.replace(time) != Some(time) || left <= 1 {
                    activator.activate_after(Duration::from_millis(left.try_into().unwrap_or(0)));
                }
            }
        }
    });
    // A worker that panicked alone would leave the others waiting for it.
    failures.broadcast().sink(Pipeline, "CatchmentFailure", |(failures, _)| {
        failures.for_each(|_, messages| assert!(messages.is_empty(), "{}", messages[0]));
    });
    Ok(results)
}

/// One timely worker's part of the job.
struct Share<T, U, F> {
    job: JobHandle,
    input: Input<T, Timed>,
    timestamp: F,
    output: CollectIter<U>,
}

impl<T: Send + 'static, U: Send + 'static, F: FnMut(&T) -> i64> Share<T, U, F> {
    fn start<S: KeySelector<T>>(
        selector: S,
        timestamp: F,
        function: impl FnOnce(KeyedStream<T, Partitioned<S>>) -> DataStream<U>,
    ) -> Result<Self, JobError> {
        let env = Environment::inline();
        let (input, stream) = env.set_wait_timeout(Duration::MAX).timed_input();
        let collector = Collector::with_buffering(Buffering::bounded(usize::MAX));
        let results = function(KeyedStream { stream, selector: Partitioned(selector) });
        // The union refuses results that come from another environment.
        DataStream::nothing(&env).union(results).collect_async_into(&collector);

        let builder = env.lock();
        let partitioning = TypeId::of::<ByKey<Partitioned<S>>>();
        if let Some(node) = builder.draft.graph.find_repartition(&builder.settings, partitioning) {
            builder.draft.refuse(Misuse::NeedsRepartition, node.stage.origin.clone());
        }
        drop(builder);
        let job = env.execute_async()?;
        let output = collector.into_output().expect("the collector was attached just now");
        Ok(Self { job, input, timestamp, output })
    }

    /// Runs the job up to `frontier`, or to its end. `emit` gets the results of each stretch, and
    /// the time that has been reached after them.
    fn advance(
        &mut self,
        early: &mut BTreeMap<i64, Vec<Vec<T>>>,
        frontier: Option<i64>,
        mut emit: impl FnMut(Vec<U>, Option<i64>),
    ) -> Result<(), BoxError> {
        while let Some(due) = early.first_entry().filter(|e| frontier.is_none_or(|f| *e.key() <= f))
        {
            let (time, records) = due.remove_entry();
            emit(self.reach(Some(time))?, Some(time));
            for record in records.into_iter().flatten() {
                let timestamp = (self.timestamp)(&record);
                // Only a failed job refuses a record, and `reach` reports that.
                self.input.send_at(record, timestamp).unwrap_or_default();
            }
        }
        emit(self.reach(frontier)?, frontier);
        Ok(())
    }

    fn reach(&mut self, time: Option<i64>) -> Result<Vec<U>, BoxError> {
        match time {
            Some(time) => self.input.watermark(time.saturating_sub(1)),
            None => self.input.close(),
        }
        self.job
            .barrier()
            .map_err(|_| self.job.wait().expect_err("only a failure ends the wait"))?;
        Ok(self.output.try_drain()?)
    }
}
