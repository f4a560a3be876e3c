//! A plan's stateless operators, as streams.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use catchment::{DataStream, Either, OutputTag, Watermarks};

use super::plan::{Node, Stateless};
use super::rows::{key, payload, stir};
use crate::common::fault::Site;
use crate::common::ledger::{Agent, Record};
use crate::common::{linger, mix, name};

pub(super) type Stream = DataStream<Record>;

pub(super) const SIDE: OutputTag<Record> = OutputTag::new("side");

pub(super) fn settle(stream: Stream, (index, node): (usize, &Node)) -> Stream {
    stream.name(name(index)).set_parallelism(node.width)
}

/// Broadcast state, which depends on the order of each key's rules.
#[derive(Clone, Default)]
#[cfg_attr(feature = "checkpoints", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Rules {
    by_key: BTreeMap<u64, u64>,
    is_in_use: Cell<bool>,
}

impl Rules {
    pub(super) fn take(&mut self, rule: Record) {
        assert!(!self.is_in_use.get(), "a rule came after the data");
        let folded = self.by_key.entry(key(rule.row)).or_default();
        *folded = mix(*folded, rule.row.0);
    }

    pub(super) fn digest(&self) -> u64 {
        self.is_in_use.set(true);
        self.by_key.values().copied().fold(0, mix)
    }
}

pub(super) fn side_input(stream: Stream, is_marked: bool) -> Stream {
    if is_marked { stream.read_first() } else { stream }
}

/// Adds an operator, and returns its main output and any side output.
pub(super) fn add(
    op: Stateless,
    at: (usize, &Node),
    mut inputs: Vec<Stream>,
    mut agent: Agent,
) -> Vec<Stream> {
    let input = inputs.remove(0);
    let stream = match op {
        Stateless::Map => input.map(move |mut record| {
            agent.visit(Site::Function);
            record.row = stir(record.row, 0);
            record
        }),
        Stateless::MapAsync { limit } => {
            input.map_async(limit, Duration::MAX, move |mut record| {
                agent.visit(Site::Function);
                async move {
                    linger(payload(record.row) % 4).await;
                    record.row = stir(record.row, 0);
                    Ok::<_, Infallible>(record)
                }
            })
        }
        Stateless::Filter { one_in } => input.filter(move |record| {
            agent.visit(Site::Function);
            payload(stir(record.row, one_in)).is_multiple_of(one_in)
        }),
        Stateless::FlatMap { most } => input.flat_map(move |record| {
            agent.visit(Site::Function);
            let row = record.row;
            drop(record);
            Vec::from_iter((0..payload(row) % (most + 1)).map(|i| agent.make(stir(row, i))))
        }),
        Stateless::Process { reads_watermark } => input.process(move |mut record, cx| {
            let watermark = if reads_watermark { cx.current_watermark() } else { 0 };
            record.row = stir(record.row, watermark as u64);
            cx.push(record);
            agent.try_visit(Site::Function)
        }),
        Stateless::Split { side_keys } => {
            let main = input.try_flat_map_into(move |record, out| {
                match side_keys >> key(record.row) & 1 {
                    0 => out.push(record),
                    _ => out.push_to(SIDE, record),
                }
                agent.try_visit(Site::Function)
            });
            let main = settle(main, at);
            let side = main.side_output(SIDE);
            return vec![main, side];
        }
        Stateless::Assign { lag, has_width, is_guarded } => {
            let max_jump = agent.length(20);
            let lag = lag.map(|lag| agent.length(lag));
            let time = move |record: &Record| {
                agent.visit(Site::Function);
                record.row.1
            };
            let stream = match lag.map(Watermarks::bounded_out_of_orderness) {
                Some(each) if is_guarded => {
                    let partition = |record: &Record| key(record.row) % 2;
                    let guarded = each.with_max_jump(max_jump).per_partition(2, partition);
                    #[cfg(feature = "checkpoints")]
                    let guarded = guarded.persist();
                    input.assign_timestamps(time, guarded)
                }
                Some(watermarks) => input.assign_timestamps(time, watermarks),
                None => input.assign_timestamps(time, Watermarks::none()),
            };
            if !has_width {
                return vec![stream.name(name(at.0))];
            }
            stream
        }
        Stateless::Union => return vec![input.union(inputs.remove(0))],
        Stateless::Connect { is_side_first } => {
            let mut has_had_data = false;
            input.connect(side_input(inputs.remove(0), is_side_first)).map(move |either| {
                agent.visit(Site::Function);
                let is_data = matches!(either, Either::Left(_));
                assert!(is_data || !is_side_first || !has_had_data, "a side input came second");
                has_had_data |= is_data;
                let (Either::Left(record) | Either::Right(record)) = either;
                record
            })
        }
        Stateless::Rules { is_marked, reads_watermark } => {
            let rules = side_input(inputs.remove(0), is_marked);
            let both = input.connect_broadcast(rules, Rules::take);
            #[cfg(feature = "checkpoints")]
            let both = both.persist(at.0.to_string());
            both.process(move |mut record: Record, cx| {
                let watermark = if reads_watermark { cx.current_watermark() } else { 0 };
                record.row = stir(record.row, mix(cx.broadcast_state().digest(), watermark as u64));
                cx.push(record);
                agent.try_visit(Site::Function)
            })
        }
    };
    vec![settle(stream, at)]
}
