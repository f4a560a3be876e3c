//! A script's job, as it runs.

use catchment::windows::{Early, Every, Firing, Global, ProcessingTime, Tumbling, Windowed};
use catchment::{
    CollectingSink, DataStream, Input, JobHandle, JobResult, KeySelector, KeyedStream, OutputTag,
    TimeDomain, Watermarks,
};

use super::plan::{
    self, CLOCK_DELAY, CLOCK_PERIOD, Consumer, EARLY_PERIOD, Event, Events, LIFETIME, Plan, Record,
    Step, WINDOW, event_timer_for, has_heartbeat, next_event_timer,
};
use crate::common::millis;

const LATE: OutputTag<Record> = OutputTag::new("late");

type Keyed = (u8, Event);

pub(super) struct Job {
    handle: JobHandle,
    inputs: Vec<Input<Record>>,
    /// With the consumer of each, and whether it gets the side output.
    sinks: Vec<(Consumer, bool, CollectingSink<Keyed>)>,
}

impl Job {
    pub(super) fn start(plan: &Plan) -> Self {
        let env = plan.engine.environment().use_virtual_clock();
        let (inputs, streams): (_, Vec<_>) = plan.inputs.iter().map(|_| env.input()).unzip();
        let timed = streams.into_iter().zip(&plan.inputs).map(with_timestamps);
        let union = timed.reduce(DataStream::union).expect("there is an input");
        let keyed = through_maps(union, &plan.maps).key_by(|record| record.key);

        let mut sinks = Vec::new();
        for &(consumer, width) in &plan.consumers {
            for (port, stream) in add(consumer, width, keyed.clone()).into_iter().enumerate() {
                let sink = CollectingSink::new();
                stream.sink_to(&sink);
                sinks.push((consumer, port == 1, sink));
            }
        }
        let handle = env.execute_async().unwrap();
        handle.barrier().unwrap();
        Self { handle, inputs, sinks }
    }

    pub(super) fn take(&mut self, step: &Step) {
        match *step {
            Step::Send(input, ref records) => self.inputs[input].send_all(records.clone()).unwrap(),
            Step::MarkIdle(input) => self.inputs[input].mark_idle(),
            Step::Close(input) => self.inputs[input].close(),
            Step::AdvanceClock(by) => self.handle.advance_clock(millis(by)).unwrap(),
        }
        self.handle.barrier().unwrap();
    }

    /// Ends the one input that is still open.
    pub(super) fn end(&mut self, by_stop: bool) -> JobResult {
        if by_stop {
            self.handle.stop();
        } else {
            self.inputs.clear();
        }
        self.handle.wait().unwrap()
    }

    /// Those since the last call.
    pub(super) fn events(&mut self) -> Events {
        let mut events = Events::new();
        for (consumer, is_side, sink) in &self.sinks {
            for &(key, event) in sink.take().iter() {
                events.entry((*consumer, *is_side, key)).or_default().push(event);
            }
        }
        events
    }
}

fn through_maps(stream: DataStream<Record>, widths: &[usize]) -> DataStream<Record> {
    widths.iter().fold(stream, |stream, &width| stream.map(|record| record).set_parallelism(width))
}

fn with_timestamps((stream, input): (DataStream<Record>, &plan::Input)) -> DataStream<Record> {
    let mut watermarks = Watermarks::bounded_out_of_orderness(millis(input.lag));
    if let Some(timeout) = input.idle_timeout {
        watermarks = watermarks.with_idleness(millis(timeout));
    }
    let timed = through_maps(stream, &input.maps[0]).assign_timestamps(|r| r.time, watermarks);
    through_maps(timed, &input.maps[1])
}

/// Returns the consumer's main output and any side output.
fn add(
    consumer: Consumer,
    width: usize,
    keyed: KeyedStream<Record, impl KeySelector<Record, Key = u8>>,
) -> Vec<DataStream<Keyed>> {
    let tumbling = Tumbling::of(millis(WINDOW));
    let event = |count: Windowed<u8, u64>| {
        (count.key, Event::Window { last: count.window.max_timestamp(), count: count.value })
    };
    match consumer {
        Consumer::Timers => vec![timers(keyed).set_parallelism(width)],
        Consumer::EventTimeWindows => {
            let windows = keyed.window(tumbling).side_output_late_data(LATE);
            let counts = windows.count().set_parallelism(width);
            let late = counts.side_output(LATE);
            vec![counts.map(event), late.map(|Record { key, time }| (key, Event::Late { time }))]
        }
        Consumer::EarlyTotals => {
            let early = Early(Global, Every::ProcessingTime(millis(EARLY_PERIOD)));
            vec![keyed.window(early).count().set_parallelism(width).map(|total| {
                let is_early = total.window.firing() == Firing::Early;
                (total.key, Event::Count { count: total.value, is_early })
            })]
        }
        Consumer::ExpiringCounts => {
            let expiring = keyed.expire_state(millis(LIFETIME), TimeDomain::ProcessingTime);
            let counts = expiring.flat_map_with_state(|count: &mut u64, record| {
                *count += 1;
                [(record.key, Event::Count { count: *count, is_early: false })]
            });
            vec![counts.set_parallelism(width)]
        }
        Consumer::ProcessingTimeWindows => {
            vec![keyed.window(ProcessingTime(tumbling)).count().set_parallelism(width).map(event)]
        }
    }
}

fn timers(keyed: KeyedStream<Record, impl KeySelector<Record, Key = u8>>) -> DataStream<Keyed> {
    keyed.process_with_timers(
        |_: &mut Option<()>, record, cx| {
            let (watermark, now) = (cx.current_watermark(), cx.current_processing_time());
            cx.push((record.key, Event::Seen { time: record.time, watermark, now }));
            cx.register_event_time_timer(event_timer_for(record, watermark));
            cx.register_processing_time_timer(now + CLOCK_DELAY);
        },
        |_, timer, cx| {
            let (key, time, is_ending) = (*cx.key(), timer.time, cx.is_ending());
            if timer.domain == TimeDomain::EventTime {
                cx.push((key, Event::WatermarkTimer { time, is_ending }));
                if let Some(next) = next_event_timer(time, is_ending) {
                    cx.register_event_time_timer(next);
                }
            } else {
                cx.push((key, Event::ClockTimer { time, is_ending }));
                if has_heartbeat(key) {
                    cx.register_processing_time_timer(time + CLOCK_PERIOD);
                }
            }
        },
    )
}
