//! A plan's operators, as streams.

use std::collections::BTreeMap;
use std::time::Duration;

use catchment::windows::{Assigner, Global, Session, Sliding, Tumbling};
use catchment::{
    AsOfJoin, BoxError, DataStream, KeySelector, KeyedStream, OutputTag, TimeDomain, WindowedStream,
};

use super::plan::{Join, Node, Op, Routing, Shape};
use super::reference::{JOIN_SPAN, RUN_GAP, dated, due, joined};
use crate::common::fault::Site;
use crate::common::ledger::{Agent, Key, Record};
use crate::common::{Row, Saved, linger, mix, name, persist, uneven};

pub(super) type Stream = DataStream<Record>;

const SIDE: OutputTag<Record> = OutputTag::new("side");

pub(super) fn settle<T: Send + 'static>(
    stream: DataStream<T>,
    index: usize,
    node: &Node,
) -> DataStream<T> {
    stream.name(name(index)).set_parallelism(node.width)
}

/// The union of a node's inputs, routed.
pub(super) fn input(node: &Node, inputs: Vec<Stream>) -> Stream {
    let union = inputs.into_iter().reduce(Stream::union).expect("only a source has no input");
    match node.routing {
        Routing::Default => union,
        Routing::Rebalance => union.rebalance(),
        Routing::Broadcast => union.broadcast(),
    }
}

/// Adds an operator, and returns its main output and any side output.
pub(super) fn add(
    op: Op,
    (index, node): (usize, &Node),
    mut inputs: Vec<Stream>,
    mut agent: Agent,
) -> Vec<Stream> {
    let right = matches!(op, Op::Join { .. }).then(|| inputs.remove(1));
    let (input, timed) = (input(node, inputs), node.timed);
    let stream = match op {
        Op::Map => input.map(move |record| {
            let (value, time) = call(&mut agent, record);
            agent.make((mix(value, 0), time))
        }),
        Op::TryMap => input.try_map(move |record| {
            let (value, time) = agent.see(&record);
            drop(record);
            agent.try_visit(Site::Function).map(|()| agent.make((mix(value, 0), time)))
        }),
        Op::WithResource => input.process_with(
            move |_, _| agent.try_visit(Site::Function).map(|()| agent),
            |agent, record, cx| {
                let (value, time) = call(agent, record);
                cx.push(agent.make((mix(value, 0), time)));
            },
        ),
        Op::Lookup { limit, is_ordered } => {
            let mut caller = agent.clone();
            let lookup = move |record: Record| {
                let ((value, time), ledger) = (caller.see(&record), caller.ledger.clone());
                async move {
                    linger(value % 4).await;
                    drop(record);
                    // An error that waits for its turn is rightly lost if no more is wanted.
                    let visit = ledger.pass(Site::Function, Some(index), None, !is_ordered);
                    visit.map(|()| (mix(value, 0), time))
                }
            };
            let rows = match is_ordered {
                true => input.map_async(limit, Duration::MAX, lookup),
                false => input.map_async_unordered(limit, Duration::MAX, lookup),
            };
            settle(rows, index, node).map(move |row| agent.make(row))
        }
        Op::Filter(one_in) => input.filter(move |record| {
            agent.visit(Site::Function);
            let (value, _) = agent.see(record);
            agent.stamp(record);
            value % one_in == 0
        }),
        Op::FlatMap(most) => input.flat_map(move |record| {
            let (value, time) = call(&mut agent, record);
            Vec::from_iter((0..value % (most + 1)).map(|i| agent.make((mix(value, i), time))))
        }),
        Op::Split => input.try_flat_map_into(move |record, out| {
            let (value, time) = agent.see(&record);
            assert_eq!(out.timestamp(), timed.then_some(time));
            agent.stamp(&record);
            if value % 3 > 0 {
                out.push(record)
            } else {
                out.push_to(SIDE, record)
            }
            agent.try_visit(Site::Function)
        }),
        Op::Count { keys } => {
            let keyed = keyed(input, &agent, move |(value, time)| (value % keys, time));
            persist(keyed, index).flat_map_with_state(
                move |(count, latest): &mut (u64, Option<Record>), record| {
                    agent.visit(Site::Function);
                    let (value, time) = agent.see(&record);
                    (*count, *latest) = (*count + 1, Some(record));
                    [(value, time), (mix(value % keys, *count), time)].map(|row| agent.make(row))
                },
            )
        }
        Op::Window { keys, shape, buffered } => {
            let (keyed, at) = (persist(by_value(input, &agent, keys), index), (index, node));
            match shape {
                Shape::Sliding { size, slide } => sums(
                    keyed.window(Sliding::of(agent.length(size), agent.length(slide))),
                    buffered,
                    agent,
                    at,
                ),
                Shape::Uneven => sums(keyed.window(Tumbling::from_fn(uneven)), buffered, agent, at),
                Shape::Global => sums(keyed.window(Global), buffered, agent, at),
                Shape::Session { gap } => {
                    sums(keyed.window(Session::with_gap(agent.length(gap))), buffered, agent, at)
                }
            }
        }
        Op::Timers { keys } => timers(persist(by_value(input, &agent, keys), index), agent),
        Op::Runs { keys } => {
            let sorted =
                persist(by_value(input, &agent, keys), format!("{index} sort")).sort_by_time();
            let keyed = match index % 2 {
                0 => sorted.into_keyed(),
                _ => by_value(settle(sorted.into_stream(), index, node), &agent, keys),
            };
            let expiring =
                persist(keyed, index).expire_state(agent.length(RUN_GAP), TimeDomain::EventTime);
            expiring.flat_map_with_state(
                move |(place, latest): &mut (u64, Option<Record>), record| {
                    agent.visit(Site::Function);
                    let (value, time) = record.row;
                    (*place, *latest) = (*place + 1, Some(record));
                    [agent.make((mix(value % keys, *place), time))]
                },
            )
        }
        Op::Join { keys, kind } => {
            let right = by_value(right.expect("a join has two inputs"), &agent, keys);
            let left = persist(by_value(input, &agent, keys), index);
            let tick = agent.length(1);
            let mut make = move |row| {
                agent.visit(Site::Function);
                agent.make(row)
            };
            let row = |record: &Record| record.row;
            match kind {
                Join::Inner => {
                    let join = left.interval_join(right, JOIN_SPAN);
                    join.apply(move |l, r| make(joined(Some(l.row), Some(r.row))))
                }
                Join::Outer { keeps_left, keeps_right } => {
                    let join = left.interval_join(right, JOIN_SPAN);
                    match (keeps_left, keeps_right) {
                        (true, true) => {
                            join.full_outer(move |l, r| make(joined(l.map(row), r.map(row))))
                        }
                        (true, false) => {
                            join.left_outer(move |l, r| make(joined(Some(l.row), r.map(row))))
                        }
                        (false, _) => {
                            join.right_outer(move |l, r| make(joined(l.map(row), Some(r.row))))
                        }
                    }
                }
                Join::AsOf { within } => {
                    let join = within
                        .into_iter()
                        .map(|within| tick * within as u32)
                        .fold(left.as_of_join(right), AsOfJoin::within);
                    join.apply(move |l, r| {
                        let dated = dated(l.row, r.map(|r| r.row.1));
                        drop(l);
                        make(dated)
                    })
                }
            }
        }
    };
    let stream = settle(stream, index, node);
    let side = (op == Op::Split).then(|| stream.side_output(SIDE));
    [stream].into_iter().chain(side).collect()
}

/// Uses the record up. Rust leaks a function's result if dropping an argument then panics, so the
/// functions here drop their records before they make any.
fn call(agent: &mut Agent, record: Record) -> Row {
    agent.visit(Site::Function);
    agent.see(&record)
}

fn keyed<F: Fn(Row) -> (u64, i64) + Clone + Send + 'static>(
    stream: Stream,
    agent: &Agent,
    key: F,
) -> KeyedStream<Record, impl KeySelector<Record, Key = Key, Borrowed = Key> + use<F>> {
    let agent = agent.clone();
    stream.key_by(move |record| agent.key(key(record.row)))
}

fn by_value(
    stream: Stream,
    agent: &Agent,
    keys: u64,
) -> KeyedStream<Record, impl KeySelector<Record, Key = Key, Borrowed = Key> + use<>> {
    keyed(stream, agent, move |(value, _)| (value % keys, 0))
}

fn sums(
    windows: WindowedStream<
        Record,
        impl KeySelector<Record, Key = Key>,
        impl Assigner<Record>,
        Saved,
    >,
    buffered: bool,
    mut agent: Agent,
    (index, node): (usize, &Node),
) -> Stream {
    if buffered {
        return windows.process(move |key, window, records, out| {
            agent.visit(Site::Function);
            let sum = records.iter().map(|record| record.row.0).fold(0, u64::wrapping_add);
            out.push(agent.make((mix(key.value.0, sum), window.max_timestamp())));
        });
    }
    let adder = agent.clone();
    // Such windows may begin before the exchange.
    let windows = if index % 3 > 0 { windows.in_any_order() } else { windows };
    let sums = windows.reduce_windowed(move |mut sum, record| {
        adder.visit(Site::Function);
        sum.row.0 = sum.row.0.wrapping_add(record.row.0);
        drop(record);
        sum
    });
    settle(sums, index, node).map(move |sum| {
        let row = (mix(sum.key.value.0, sum.value.row.0), sum.window.max_timestamp());
        drop(sum);
        agent.make(row)
    })
}

fn timers(
    keyed: KeyedStream<Record, impl KeySelector<Record, Key = Key>, Saved>,
    agent: Agent,
) -> Stream {
    type Sums = Option<BTreeMap<i64, u64>>;

    let (mut on_record, mut on_timer) = (agent.clone(), agent);
    keyed.process_with_timers(
        move |sums: &mut Sums, record, cx| {
            let row = on_record.see(&record);
            assert!(row.1 > cx.current_watermark(), "a watermark overtook a record");
            let sum = sums.get_or_insert_default().entry(due(row)).or_default();
            *sum = sum.wrapping_add(row.0);
            cx.register_event_time_timer(due(row));
            on_record.try_visit(Site::Function)
        },
        move |sums, timer, cx| -> Result<(), BoxError> {
            on_timer.try_visit(Site::Timer)?;
            let sum = sums.as_mut().and_then(|sums| sums.remove(&timer.time));
            sums.take_if(|sums| sums.is_empty());
            let row = (mix(cx.key().value.0, sum.expect("a timer fires once")), timer.time);
            cx.push(on_timer.make(row));
            Ok(())
        },
    )
}
