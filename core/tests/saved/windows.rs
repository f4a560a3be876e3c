//! Each store with a few functions, and each function in a few stores.

use std::cmp::Ordering;

use catchment_core::Either;
use catchment_core::ops::window::{self, Options, Part, WindowFunction};
use catchment_core::plumbing::{Element, owner_of};
use catchment_core::process::TimeDomain;
use catchment_core::windows::{
    Aggregate, Assigner, Count, Early, Every, Global, ProcessingTime, Session, Sliding,
    SumOverflow, Tumbling, Windowed,
};

use crate::job::{Job, Step, Traits, check};
use crate::keyed::mix;
use crate::subtask::{Subtask, Visible, boxed, wrapping};
use crate::{END, In, Record, by_key, inner, ms};

trait Function: WindowFunction<In, u8, Out: Visible + 'static, Value: Clone, Other: Clone> {}

impl<F: WindowFunction<In, u8, Out: Visible + 'static, Value: Clone, Other: Clone>> Function for F {}

/// Lists the records in the order in which they were added and merged.
#[derive(Clone)]
struct List;

impl Aggregate<In> for List {
    type Accumulator = Vec<i64>;
    type Output = Vec<i64>;

    fn create_accumulator(&mut self) -> Vec<i64> {
        Vec::new()
    }

    fn add(&mut self, list: &mut Vec<i64>, input: &In) {
        list.push(inner(input).1);
    }

    fn merge(&mut self, list: &mut Vec<i64>, other: Vec<i64>) {
        list.extend(other);
    }

    fn result(&mut self, list: Vec<i64>) -> Vec<i64> {
        list
    }
}

fn list() -> impl Function {
    window::aggregate(List)
}

fn process() -> impl Function {
    window::process(|key, window, records: &mut [In], out| {
        out.push(Windowed { key, window, value: records.to_vec() })
    })
}

fn options(lateness: u64, any_order: bool) -> Options<In> {
    let mut options = Options::default();
    (options.allowed_lateness, options.any_order, options.is_persisted) =
        (ms(lateness), any_order, true);
    options
}

fn operator(
    windows: impl Assigner<In>,
    function: impl Function,
    options: Options<In>,
) -> Box<dyn Subtask> {
    boxed(windows.operator(by_key(), function, options).unwrap())
}

/// `kind` lacks the lateness.
fn check_windows<F: Function>(
    kind: &str,
    windows: impl Assigner<In>,
    function: fn() -> F,
    any_order: bool,
) {
    let domain = windows.domain();
    let traits =
        Traits { may_be_untimed: domain != Some(TimeDomain::EventTime), ..Traits::default() };
    for lateness in [0, 7] {
        let kind = match domain {
            Some(TimeDomain::EventTime) if !kind.contains("global") => {
                format!("{kind} and lateness {lateness}")
            }
            _ if lateness > 0 => continue,
            Some(TimeDomain::ProcessingTime) => format!("{kind} in processing time"),
            _ => kind.into(),
        };
        check(&kind, traits, &|| {
            operator(windows.clone(), function(), options(lateness, any_order))
        });
    }
}

const TUMBLING: Tumbling = Tumbling::of(std::time::Duration::from_millis(10));

fn sliding() -> Sliding {
    Sliding::of(ms(14), ms(3)).with_offset(ms(1))
}

const SLIDING: &str = "sliding windows of 14 every 3 with offset 1";

fn irregular() -> impl Assigner<In> {
    Tumbling::from_fn(|time: i64| match time.rem_euclid(16) {
        into @ ..5 => time - into..time - into + 5,
        into => time - into + 5..(time - into).saturating_add(16),
    })
}

#[test]
fn aligned_windows() {
    let tumbling = "aggregate over tumbling windows of 10 with offset 0";
    check_windows(tumbling, TUMBLING, list, false);
    check_windows(tumbling, ProcessingTime(TUMBLING), list, false);
    for (any_order, panes) in [(false, ""), (true, " in panes")] {
        let kind = format!("aggregate over {SLIDING}{panes}");
        check_windows(&kind, sliding(), list, any_order);
        check_windows(&kind, ProcessingTime(sliding()), list, any_order);
    }
    let kind = "aggregate over sliding windows of 3 every 5 with offset 0";
    check_windows(kind, Sliding::of(ms(3), ms(5)), list, true);
    check_windows("aggregate over windows from a function", irregular(), list, false);
}

#[test]
fn sessions_and_the_global_window() {
    let (kind, sessions) = ("aggregate over sessions with gap 4", Session::with_gap(ms(4)));
    check_windows(kind, sessions, list, false);
    check_windows(kind, ProcessingTime(sessions), list, false);
    let dynamic = Session::with_dynamic_gap(|input: &In| ms(1 + inner(input).1.unsigned_abs() % 7));
    check_windows("aggregate over sessions with dynamic gaps", dynamic, list, false);
    check_windows("aggregate over the global window", Global, list, false);
}

#[test]
fn count_windows() {
    for (size, slide) in [(3, 3), (2, 5), (6, 2), (7, 3), (u64::MAX, 1)] {
        let (kind, windows) =
            (format!("count windows of {size} every {slide}"), Count::of(size).every(slide));
        let panes = if size > slide { " in panes" } else { "" };
        check_windows(&format!("aggregate over {kind}"), windows, list, false);
        check_windows(&format!("aggregate over {kind}{panes}"), windows, list, true);
        check_windows(&format!("process over {kind}"), windows, process, false);
    }
}

#[test]
fn persisted_count_windows_give_what_others_do() {
    for (size, slide) in (1..9).flat_map(|size| (1..9).map(move |slide| (size, slide))) {
        let records = Vec::from_iter((0..30).map(|n| Element::Record(Either::Left((0, n)), None)));
        let [persisted, transient] = [options(0, false), Options::default()].map(|options| {
            operator(Count::of(size).every(slide), list(), options).call(Some(&records), 0)
        });
        assert_eq!(persisted, transient, "{size} every {slide}");
    }
}

#[test]
fn windows_that_fire_early() {
    let sessions = Session::with_gap(ms(4));
    for (every, period) in [
        (Every::Records(3), "3 records"),
        (Every::EventTime(ms(4)), "4 of event time"),
        (Every::ProcessingTime(ms(4)), "4 of processing time"),
    ] {
        let kind = |windows| format!("aggregate over {windows} (early every {period})");
        check_windows(
            &kind("tumbling windows of 10 with offset 0"),
            Early(TUMBLING, every),
            list,
            false,
        );
        check_windows(&kind(SLIDING), Early(sliding(), every), list, false);
        check_windows(&kind("sessions with gap 4"), Early(sessions, every), list, false);
        check_windows(&kind("windows from a function"), Early(irregular(), every), list, false);
        check_windows(&kind("the global window"), Early(Global, every), list, false);
        if !matches!(every, Every::EventTime(_)) {
            check_windows(
                &kind("sessions with gap 4"),
                Early(ProcessingTime(sessions), every),
                list,
                false,
            );
        }
    }
}

fn check_function<F: Function>(name: &str, function: fn() -> F, panes: &str) {
    check_windows(&format!("{name} over {SLIDING}{panes}"), sliding(), function, false);
    check_windows(
        &format!("{name} over sessions with gap 4"),
        Session::with_gap(ms(4)),
        function,
        false,
    );
    check_windows(
        &format!("{name} over count windows of 5 every 2{panes}"),
        Count::of(5).every(2),
        function,
        false,
    );
}

#[test]
fn functions_that_fold() {
    let hundreds = |input: &In| inner(input).1 / 100;
    check_function("reduce", || window::reduce(mix, |result| result), "");
    check_function("count", window::count, " in panes");
    check_function("sum", || window::sum(|input: &In| inner(input).1 as f32 / 7.0), " in panes");
    assert!(
        operator(Global, window::extreme(Ordering::Less, hundreds), options(0, false))
            .kind()
            .starts_with("min_by")
    );
    check_function(
        "max_by",
        || window::extreme(Ordering::Greater, |input: &In| inner(input).1 / 100),
        " in panes",
    );
}

#[test]
fn functions_that_keep_records() {
    check_function("process", process, "");
    check_function(
        "join",
        || window::join(|left: &Record, right: &Record| (left.0, (left.1, right.1))),
        "",
    );
    let co_group = || {
        window::co_group(|key, _, lefts: &[Record], rights: &[Record], out| {
            out.push((key, [lefts.to_vec(), rights.to_vec()]))
        })
    };
    check_function("co_group", co_group, "");
}

#[test]
fn a_merging_half_and_a_whole_window_take_each_others_state() {
    let turn = std::cell::Cell::new(0);
    let is_half = || turn.replace(turn.get() + 1) % 3 == 0;
    let options = options(7, true);
    check(&format!("aggregate over {SLIDING} in panes and lateness 7"), Traits::default(), &|| {
        let half = window::merging_half::<_, _, _, true>(sliding(), by_key(), list(), options);
        let (half, whole) =
            (wrapping(Part::Record, half.unwrap()), operator(sliding(), list(), options));
        assert_eq!(half.kind(), whole.kind());
        if is_half() { half } else { whole }
    });
    check("aggregate over the global window", Traits::default(), &|| {
        let half = window::global_merging_half(by_key(), list(), options);
        let (half, whole) =
            (wrapping(Part::Record, half.unwrap()), operator(Global, list(), options));
        assert_eq!(half.kind(), whole.kind());
        if is_half() { half } else { whole }
    });
}

#[test]
fn subtasks_that_have_seen_different_times_of_the_clock_fire_each_window_once() {
    let make =
        || operator(ProcessingTime(Sliding::of(ms(40), ms(10))), window::count(), options(0, true));
    let key_of = |subtask| (0..).find(|key: &u8| owner_of(key, 2) == subtask).unwrap();
    let record = |subtask| Step::Record(Either::Left((key_of(subtask), 0)), None);
    for restored_clock in [0, 25] {
        let mut job = Job::new(&make, Traits::default(), 2);
        let mut results =
            [record(0), record(1), Step::Clock(10)].map(|step| job.take(step)).concat();
        results.extend(job.subtasks[1].call(Some(&[]), 25));
        let saved = job.save();
        job.restore(saved, 1).unwrap();
        job.now = restored_clock;
        results.extend([record(1), Step::Watermark(END)].map(|step| job.take(step)).concat());

        let counts = [0, 1].map(|subtask| {
            Vec::from_iter(results.iter().filter_map(|result| match result {
                Element::Record((key, text), Some(last)) if *key == key_of(subtask) => {
                    Some((last + 1, text.chars().last()?))
                }
                _ => None,
            }))
        });
        assert_eq!(counts[0], [(10, '1'), (20, '1'), (30, '1'), (40, '1')]);
        assert_eq!(counts[1], [(10, '1'), (20, '1'), (30, '2'), (40, '2'), (50, '1'), (60, '1')]);
    }
}

#[test]
fn a_sum_that_has_overflowed_is_not_saved() {
    let mut sums = operator(Global, window::sum(|_: &In| 200_u8), options(0, false));
    sums.call(Some(&[0, 1].map(|n| Element::Record(Either::Left((0, n)), None))), 0);
    assert!(sums.save().unwrap_err().is::<SumOverflow>());
}
