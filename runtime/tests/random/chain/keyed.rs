//! A plan's keyed operators, as streams. What they emit depends on the order of each key's records.

use std::collections::BTreeMap;

use catchment::windows::{
    Assigner, Count, Early, Every, Global, Session, Sliding, Tumbling, Window,
};
use catchment::{BoxError, Either, KeySelector, KeyedStream, TimeDomain, WindowedStream};

use super::plan::{Function, Keyed, Late, Node, Shape, Trigger};
use super::rows::{self, key, payload, stir};
use super::stateless::{Rules, SIDE, Stream, settle, side_input};
use crate::common::fault::Site;
use crate::common::ledger::{Agent, Key, Record};
use crate::common::{Row, Saved, mix, persist, uneven};

/// Adds an operator, and returns its main output and any side output.
pub(super) fn add(
    op: Keyed,
    at: (usize, &Node),
    mut inputs: Vec<Stream>,
    agent: Agent,
) -> Vec<Stream> {
    let input = keyed(inputs.remove(0), &agent);
    if op == Keyed::Map {
        let stirred = input.map(move |mut record| {
            agent.visit(Site::Function);
            record.row = stir(record.row, 0);
            record
        });
        return vec![settle(stirred, at)];
    }
    let (input, second_uid) = (persist(input, at.0), format!("{} timers", at.0));
    let stream = match op {
        Keyed::Map => unreachable!("it has no state"),
        Keyed::Reduce => input.reduce(folder(agent, in_order)),
        Keyed::CountWindow { size, slide } => {
            input.window(Count::of(size).every(slide)).reduce(folder(agent, in_order))
        }
        Keyed::Timers { reads_watermark } => timers(input, reads_watermark, agent),
        Keyed::Window { shape: Shape::Sliding { size, slide }, .. } => {
            return window(
                input,
                Sliding::of(agent.length(size), agent.length(slide)),
                op,
                at,
                agent,
            );
        }
        Keyed::Window { shape: Shape::Session { gap }, .. } => {
            return window(input, Session::with_gap(agent.length(gap)), op, at, agent);
        }
        Keyed::Window { shape: Shape::Uneven, .. } => {
            return window(input, Tumbling::from_fn(uneven), op, at, agent);
        }
        Keyed::Window { shape: Shape::Global, .. } => {
            return window(input, Global, op, at, agent);
        }
        Keyed::Sort { late } => {
            let sorted = match late {
                Late::Reported => input.sort_by_time(),
                Late::Dropped => input.sort_by_time().drop_late_data(),
                Late::SideOutput | Late::Noted => input.sort_by_time().side_output_late_data(SIDE),
            };
            return with_late(settle(sorted.into_stream(), at), late, agent);
        }
        Keyed::SortedTimers { reads_watermark, late: Late::Dropped } => {
            let sorted = input.sort_by_time().drop_late_data().into_keyed();
            timers(persist(sorted, second_uid), reads_watermark, agent)
        }
        Keyed::SortedTimers { reads_watermark, late } => {
            let sorted = input.sort_by_time().side_output_late_data(SIDE).into_stream();
            let sorted = with_late(sorted, late, agent.clone()).remove(0);
            timers(persist(keyed(sorted, &agent), second_uid), reads_watermark, agent)
        }
        Keyed::Expiring { lifetime, is_process } => {
            let expiring = input.expire_state(agent.length(lifetime), TimeDomain::EventTime);
            match is_process {
                false => expiring.reduce(folder(agent, in_order)),
                true => expiring.process(move |folded: &mut Option<u64>, record, cx| {
                    cx.push(fold_into(folded, record, 0));
                    agent.try_visit(Site::Function)
                }),
            }
        }
        Keyed::Lookup => {
            let side = keyed(inputs.remove(0).read_first(), &agent);
            let mut has_had_data = false;
            input.connect(side).process(move |folded: &mut Option<u64>, either, cx| {
                let is_data = matches!(either, Either::Left(_));
                assert!(is_data || !has_had_data, "a side input came second");
                has_had_data |= is_data;
                let (Either::Left(record) | Either::Right(record)) = either;
                cx.push(fold_into(folded, record, 0));
                agent.try_visit(Site::Function)
            })
        }
        Keyed::Rules { is_marked } => {
            let both =
                input.connect_broadcast(side_input(inputs.remove(0), is_marked), Rules::take);
            both.process(move |folded: &mut Option<u64>, record, cx| {
                cx.push(fold_into(folded, record, cx.broadcast_state().digest()));
                agent.try_visit(Site::Function)
            })
        }
    };
    vec![settle(stream, at)]
}

fn keyed(
    stream: Stream,
    agent: &Agent,
) -> KeyedStream<Record, impl KeySelector<Record, Key = Key, Borrowed = Key> + use<>> {
    let agent = agent.clone();
    stream.key_by(move |record| agent.key((key(record.row), 0)))
}

fn in_order(earlier: Row, later: Row) -> Row {
    stir(later, earlier.0)
}

fn folder(agent: Agent, fold: fn(Row, Row) -> Row) -> impl FnMut(Record, Record) -> Record + Clone {
    move |mut total, record| {
        agent.visit(Site::Function);
        total.row = fold(total.row, record.row);
        // Rust leaks a function's result if dropping an argument then panics.
        drop(record);
        total
    }
}

/// Makes the record, and the state, depend on all of its key's records so far.
fn fold_into(folded: &mut Option<u64>, mut record: Record, with: u64) -> Record {
    record.row = stir(record.row, mix(folded.unwrap_or(0), with));
    *folded = Some(record.row.0);
    record
}

fn window(
    input: KeyedStream<Record, impl KeySelector<Record, Key = Key>, Saved>,
    kind: impl Assigner<Record>,
    op: Keyed,
    at: (usize, &Node),
    agent: Agent,
) -> Vec<Stream> {
    let every = match op {
        Keyed::Window { early: Some(Trigger::Records(count)), .. } => Every::Records(count),
        Keyed::Window { early: Some(Trigger::Period(period)), .. } => {
            Every::EventTime(agent.length(period))
        }
        _ => return fold(input.window(kind), op, at, agent),
    };
    fold(input.window(Early(kind, every)), op, at, agent)
}

fn fold(
    windows: WindowedStream<
        Record,
        impl KeySelector<Record, Key = Key>,
        impl Assigner<Record>,
        Saved,
    >,
    op: Keyed,
    at: (usize, &Node),
    mut agent: Agent,
) -> Vec<Stream> {
    let Keyed::Window { function, lateness, late, .. } = op else { unreachable!() };
    let windows = windows.allowed_lateness(agent.length(lateness));
    let windows = match late {
        Late::Reported => windows,
        Late::Dropped => windows.drop_late_data(),
        Late::SideOutput | Late::Noted => windows.side_output_late_data(SIDE),
    };
    let notary = agent.clone();
    let results = match function {
        Function::Reduce => windows.reduce(folder(agent, in_order)),
        Function::InAnyOrder => windows.in_any_order().reduce(folder(agent, rows::add)),
        Function::Process => windows.process(move |_, window, records, out| {
            agent.visit(Site::Function);
            let folded = records.iter().map(|record| record.row).reduce(in_order);
            let (value, time) = folded.expect("a window has a record");
            let is_global = window == Window::GLOBAL;
            out.push(agent.make((value, if is_global { time } else { window.max_timestamp() })));
        }),
    };
    with_late(settle(results, at), late, notary)
}

/// An operator's main output, and its late records if they are to be a stream.
fn with_late(main: Stream, late: Late, notary: Agent) -> Vec<Stream> {
    let mut outputs = vec![main];
    if late == Late::SideOutput {
        outputs.push(outputs[0].side_output(SIDE));
    } else if late == Late::Noted {
        let note = move |record: Record| notary.book().rows.lock().unwrap().push(record.row);
        outputs[0].side_output(SIDE).for_each(note);
    }
    outputs
}

fn timers(
    keyed: KeyedStream<Record, impl KeySelector<Record, Key = Key>, Saved>,
    reads_watermark: bool,
    agent: Agent,
) -> Stream {
    type Folds = Option<BTreeMap<i64, Row>>;

    let (on_record, mut on_timer) = (agent.clone(), agent);
    keyed.process_with_timers(
        move |folds: &mut Folds, mut record, cx| {
            let row = record.row;
            let time = cx.timestamp().expect("the stream is timed");
            let due = (time / 10 + 1 + (payload(row) % 3) as i64) * 10;
            let folded = folds.get_or_insert_default().entry(due).or_insert(row);
            *folded = in_order(*folded, row);
            cx.register_event_time_timer(due);
            if reads_watermark {
                record.row = stir(row, cx.current_watermark() as u64);
                cx.push(record);
            }
            on_record.try_visit(Site::Function)
        },
        move |folds, timer, cx| -> Result<(), BoxError> {
            on_timer.try_visit(Site::Timer)?;
            let folded = folds.as_mut().and_then(|folds| folds.remove(&timer.time));
            folds.take_if(|folds| folds.is_empty());
            let watermark = if reads_watermark { cx.current_watermark() } else { 0 };
            let (value, _) = stir(folded.expect("a timer fires once"), watermark as u64);
            cx.push(on_timer.make((value, timer.time)));
            Ok(())
        },
    )
}
