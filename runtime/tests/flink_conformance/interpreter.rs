//! Builds a case on an environment, through the public API alone.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Duration;
use std::vec;

use catchment::windows::{
    self, Aggregate, Count, Early, Every, Firing, Session, Sliding, Tumbling, Window, Windowed,
};
use catchment::{
    BoxError, CollectIter, DataStream, Either, Environment, KeySelector, KeyedStream, OutputTag,
    Source, SourceOutput, SourceStatus, Timed, Watermarks, WindowedStream,
};

use crate::case::{Args, Assigner, Case, Event, Fold, Function, Op, Script, Stage, pair};
use crate::programs;

/// Key and value. The timestamp is the stream's business.
pub(crate) type Item = (String, i64);

/// Each stage has at most one side output, so one tag serves them all.
pub(crate) const SIDE: OutputTag<Item> = OutputTag::new("side");

/// Adds the case's job to `env`, and returns its outputs by name.
///
/// With `any_order`, the windows whose function allows it are declared free of order.
pub(crate) fn build(
    env: &Environment,
    case: &Case,
    any_order: bool,
) -> BTreeMap<String, CollectIter<(Item, i64)>> {
    env.set_parallelism(case.parallelism);
    let sources = case.sources.iter().map(|script| source(env, script)).collect();
    let mut builder = Builder { sources, outputs: BTreeMap::new(), any_order };
    let main = builder.branch(0, &case.stages);
    builder.output("main", main);
    let outputs = builder.outputs.into_iter();
    outputs.map(|(name, stream)| (name, stream.with_timestamps().collect_async())).collect()
}

struct Replay(vec::IntoIter<Event>);

impl Source<Timed> for Replay {
    type Item = Item;
    const MAY_BLOCK: bool = false;

    fn read(&mut self, out: &mut SourceOutput<'_, Item, Timed>) -> Result<SourceStatus, BoxError> {
        match self.0.next() {
            Some(Event::Record((key, time, value))) => out.push_at((key, value), time),
            Some(Event::Watermark(time)) => out.watermark(time),
            None => return Ok(SourceStatus::Finished),
        }
        Ok(SourceStatus::More)
    }
}

fn source(env: &Environment, script: &Script) -> DataStream<Item> {
    let events = script.events.clone();
    let Some(bound) = script.out_of_orderness else {
        return env.add_source(|_, _| Ok(Replay(events.into_iter()))).set_parallelism(1);
    };
    let records = events.into_iter().map(|event| match event {
        Event::Record(record) => record,
        Event::Watermark(_) => panic!("a script with out_of_orderness has records only"),
    });
    env.from_data(Vec::from_iter(records))
        .set_parallelism(1)
        .assign_timestamps(|record| record.1, Watermarks::bounded_out_of_orderness(millis(bound)))
        .map(|(key, _, value)| (key, value))
        .set_parallelism(1)
}

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn keyed(
    stream: DataStream<Item>,
) -> KeyedStream<Item, impl KeySelector<Item, Key = String, Borrowed = str>> {
    stream.key_by_ref(|item| item.0.as_str())
}

/// Evaluates `$body` with `$name` bound to the assigner, whose type differs by kind.
macro_rules! with_assigner {
    ($stage:expr, $value:expr, |$name:ident| $body:expr) => {{
        let forwards = |offset: i64, period| millis(offset.rem_euclid(period as i64) as u64);
        match $stage.assigner.expect("a window has an assigner") {
            Assigner::Tumbling { size, offset } => {
                let $name = Tumbling::of(millis(size)).with_offset(forwards(offset, size));
                $body
            }
            Assigner::Sliding { size, slide, offset } => {
                let offset = forwards(offset, slide);
                let $name = Sliding::of(millis(size), millis(slide)).with_offset(offset);
                $body
            }
            Assigner::Session { gap } => {
                let $name = Session::with_gap(millis(gap));
                $body
            }
            Assigner::DynamicSession { modulus } => {
                let $name = Session::with_dynamic_gap(move |record| {
                    millis(1 + i64::rem_euclid($value(record), modulus) as u64)
                });
                $body
            }
        }
    }};
}

struct Builder {
    sources: Vec<DataStream<Item>>,
    outputs: BTreeMap<String, DataStream<Item>>,
    any_order: bool,
}

impl Builder {
    fn output(&mut self, name: &str, stream: DataStream<Item>) {
        let all = self.outputs.remove(name).into_iter().fold(stream, DataStream::union);
        self.outputs.insert(name.to_owned(), all);
    }

    fn branch(&mut self, source: usize, stages: &[Stage]) -> DataStream<Item> {
        stages.iter().fold(self.sources[source].clone(), |input, stage| match &stage.right {
            None => self.one_input(input, stage),
            Some(right) => {
                let right = self.branch(right.source, &right.stages);
                self.two_inputs(input, right, stage)
            }
        })
    }

    /// Gives the operator that was just added its parallelism and side output.
    fn finish<T: Send + 'static>(&mut self, stream: DataStream<T>, stage: &Stage) -> DataStream<T> {
        if let Some(name) = &stage.side {
            self.output(name, stream.side_output(SIDE));
        }
        like(stream, stage)
    }

    fn one_input(&mut self, input: DataStream<Item>, stage: &Stage) -> DataStream<Item> {
        let args @ Args { mul, add, modulus, remainder, number, fold, .. } = stage.args;
        let residue = move |value: i64| value.rem_euclid(modulus);
        let mut received = 0;
        let numbering = move |(key, value)| {
            received += 1;
            (key, if number { received } else { value })
        };
        let output = match stage.op {
            Op::Map => input.map(move |(key, v)| (key, v.wrapping_mul(mul).wrapping_add(add))),
            Op::Rekey => input.map(move |(_, value)| (format!("k{}", residue(value)), value)),
            Op::Filter => input.filter(move |item| residue(item.1) != remainder),
            Op::Split => input.process(move |item, cx| match residue(item.1) == remainder {
                true => cx.push_to(SIDE, item),
                false => cx.push(item),
            }),
            Op::FlatMap => input.flat_map(move |(key, value)| {
                (0..residue(value)).map(move |step| (key.clone(), value.wrapping_add(step)))
            }),
            Op::Rebalance => input.rebalance().map(numbering),
            Op::Broadcast => input.broadcast().map(numbering),
            Op::Reduce => keyed(input).reduce(move |a, b| (a.0, fold.apply(a.1, b.1))),
            Op::Process => programs::one_input(keyed(input), args, stage.side.is_some()),
            Op::Window => {
                let value = |item: &Item| item.1;
                return with_assigner!(stage, value, |kind| self.window(input, kind, stage));
            }
            Op::CountWindow => {
                let size = args.size as u64;
                return self.window(
                    input,
                    Count::of(size).every(args.slide.unwrap_or(size)),
                    stage,
                );
            }
            op => panic!("{op:?} needs a right input"),
        };
        self.finish(output, stage)
    }

    fn window(
        &mut self,
        input: DataStream<Item>,
        assigner: impl windows::Assigner<Item>,
        stage: &Stage,
    ) -> DataStream<Item> {
        let Args { early_period, early_count, .. } = stage.args;
        let by_time = early_period.map(|period| Every::EventTime(millis(period)));
        if let Some(every) = by_time.or(early_count.map(Every::Records)) {
            return self.evaluate(keyed(input).window(Early(assigner, every)), |key| key, stage);
        }
        match stage.args.all {
            true => self.evaluate(input.window_all(assigner), |()| "all".to_owned(), stage),
            false => self.evaluate(keyed(input).window(assigner), |key| key, stage),
        }
    }

    fn evaluate<S: KeySelector<Item>>(
        &mut self,
        windows: WindowedStream<Item, S, impl windows::Assigner<Item>>,
        name: fn(S::Key) -> String,
        stage: &Stage,
    ) -> DataStream<Item> {
        let Args { function, fold, label, lateness, early_count, .. } = stage.args;
        let mut windows = windows.allowed_lateness(millis(lateness)).side_output_late_data(SIDE);
        if self.any_order && fold != Fold::Mix {
            windows = windows.in_any_order();
        }
        let label = label && stage.op == Op::Window;
        let item = move |key, window: Window, value| match label {
            // Flink's count trigger takes the place of the firing on time.
            _ if early_count.is_some() && window.firing() != Firing::Early => None,
            true => Some((format!("{}@{}:{}", name(key), window.start(), window.end()), value)),
            false => Some((name(key), value)),
        };
        let results = match function {
            Function::Reduce => {
                let results = windows.reduce_windowed(move |a, b| (a.0, fold.apply(a.1, b.1)));
                self.finish(results, stage).filter_map(move |r| item(r.key, r.window, r.value.1))
            }
            Function::Aggregate => self
                .finish(windows.aggregate(CountAndSum), stage)
                .filter_map(move |Windowed { key, window, value }| item(key, window, value)),
            Function::Process => {
                let results = windows.process(move |key, window, items, out| {
                    let value = fold.over(items.iter().map(|item| item.1));
                    out.extend(item(key, window, value.expect("a window is never empty")));
                });
                self.finish(results, stage)
            }
        };
        like(results, stage)
    }

    fn two_inputs(
        &mut self,
        left: DataStream<Item>,
        right: DataStream<Item>,
        stage: &Stage,
    ) -> DataStream<Item> {
        let args = stage.args;
        let paired = |left: &Item, right: &Item| (left.0.clone(), pair(left.1, right.1));
        let bound =
            |at, exclusive| if exclusive { Bound::Excluded(at) } else { Bound::Included(at) };
        let value = |(Either::Left(item) | Either::Right(item)): &Either<Item, Item>| item.1;
        let output = match stage.op {
            Op::Union => return left.union(right),
            Op::CoMap => left.connect(right).map(|either| match either {
                Either::Left((key, value)) => (key, value.wrapping_mul(2)),
                Either::Right((key, value)) => (key, value.wrapping_mul(2) + 1),
            }),
            Op::CoProcess => programs::two_inputs(keyed(left).connect(keyed(right)), args),
            Op::IntervalJoin => {
                let lower = bound(args.lower, args.lower_exclusive);
                let upper = bound(args.upper, args.upper_exclusive);
                keyed(left).interval_join(keyed(right), (lower, upper)).apply(paired)
            }
            Op::WindowJoin => with_assigner!(stage, value, |kind| {
                keyed(left).connect(keyed(right)).window(kind).join(paired)
            }),
            Op::CoGroup => with_assigner!(stage, value, |kind| {
                let windows = keyed(left).connect(keyed(right)).window(kind);
                windows.co_group(|key, _, lefts, rights, out| {
                    out.push((key, pair(sum(lefts), sum(rights))));
                })
            }),
            op => panic!("{op:?} has no right input"),
        };
        self.finish(output, stage)
    }
}

/// Gives the operator that was just added the parallelism of `stage`.
fn like<T: Send + 'static>(stream: DataStream<T>, stage: &Stage) -> DataStream<T> {
    match if stage.args.all { Some(1) } else { stage.parallelism } {
        Some(parallelism) => stream.set_parallelism(parallelism),
        None => stream,
    }
}

fn sum(items: &[Item]) -> i64 {
    Fold::Sum.over(items.iter().map(|item| item.1)).unwrap_or(0)
}

#[derive(Clone)]
struct CountAndSum;

impl Aggregate<Item> for CountAndSum {
    type Accumulator = (i64, i64);
    type Output = i64;

    fn create_accumulator(&mut self) -> (i64, i64) {
        (0, 0)
    }

    fn add(&mut self, accumulator: &mut (i64, i64), item: &Item) {
        self.merge(accumulator, (1, item.1));
    }

    fn merge(&mut self, accumulator: &mut (i64, i64), (count, sum): (i64, i64)) {
        *accumulator = (accumulator.0 + count, accumulator.1.wrapping_add(sum));
    }

    fn result(&mut self, (count, sum): (i64, i64)) -> i64 {
        pair(count, sum)
    }
}
