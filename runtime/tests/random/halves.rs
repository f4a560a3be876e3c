//! Windows that fold before the exchange, against the same job at parallelism 1, which has none.

use std::collections::BTreeMap;
use std::time::Duration;

use catchment::windows::{Sliding, Tumbling, Windowed};
use catchment::{CollectingSink, DataStream, Environment, JobError, OutputTag, Watermarks};
use fastrand::Rng;

use crate::common::millis;
use crate::seeds::{scaled, seeds};
use crate::with_deadline;

/// A key, a timestamp, and a number that tells records apart.
type Record = (String, i64, u64);
/// A key, the start of a window or a timestamp, and a value.
type Row = (String, i64, u64);

const LATE: OutputTag<Record> = OutputTag::new("late");

/// Each key's results and late records in order, the late count, and the first that was late.
type Seen = ([BTreeMap<String, Vec<Row>>; 2], u64, Option<i64>);

/// Runs the job that `seed` stands for, and says whether its window was split.
fn run(seed: u64, env: &Environment) -> (Seen, bool) {
    let mut rng = Rng::with_seed(seed);
    let (keys, disorder, pace) = (rng.u8(1..9), rng.i64(1..30), rng.u64(1..20));
    let record = |n| (rng.u8(0..keys).to_string(), (n / pace) as i64 - rng.i64(0..disorder), n);
    let records = Vec::from_iter((0..400).map(record));
    if rng.bool() {
        env.set_batch_size(rng.usize(1..64));
    }

    let watermarks = Watermarks::bounded_out_of_orderness(millis(rng.i64(0..disorder)));
    let mut stream = env.from_data(records).assign_timestamps(|record| record.1, watermarks);
    if rng.bool() {
        // Its subtasks take turns.
        stream = stream.map(|record| record);
    }
    let size = rng.i64(1..30);
    let slide = if rng.bool() { size } else { rng.i64(1..size + 3) };
    let windows = stream
        .key_by_ref(|record| record.0.as_str())
        .window(Sliding::of(millis(size), millis(slide)))
        .allowed_lateness(millis(rng.i64(0..2) * rng.i64(0..15)));
    let has_side_output = rng.bool();
    let windows = if has_side_output { windows.side_output_late_data(LATE) } else { windows };

    let sinks = [CollectingSink::new(), CollectingSink::new()];
    fn finish<T: Send + 'static>(
        results: DataStream<T>,
        row: fn(T) -> Row,
        sinks: &[CollectingSink<Row>],
    ) {
        if let Some(late) = sinks.get(1) {
            results.side_output(LATE).sink_to(late);
        }
        results.map(row).sink_to(&sinks[0]);
    }
    let used = &sinks[..1 + usize::from(has_side_output)];
    let row = |r: Windowed<String, u64>| (r.key, r.window.start(), r.value);
    match rng.u8(0..5) {
        0 => finish(windows.count(), row, used),
        1 => finish(windows.sum(|record| record.2), row, used),
        2 => finish(windows.min_by(|record| record.2 % 3), |record| record, used),
        3 => finish(windows.max_by(|record| record.2 % 3), |record| record, used),
        _ => {
            let add = |a: Record, b: Record| (a.0, a.1.max(b.1), a.2 + b.2);
            finish(windows.in_any_order().reduce(add), |record| record, used);
        }
    }

    let is_split = env.plan().contains("partial window");
    let job = env.execute_async().unwrap();
    let first_late = match job.wait() {
        Ok(_) => None,
        Err(JobError::Late(late)) => Some(late.timestamp),
        Err(error) => panic!("{error}"),
    };
    // Where several subtasks drop records, the error names the first to tell.
    let first_late = first_late.map(|first| if keys == 1 { first } else { 0 });
    let metrics = job.metrics();
    let window = metrics.iter().find(|metrics| metrics.operator.name.starts_with("window"));
    assert_eq!(window.unwrap().records_in, 400);
    let by_key = sinks.map(|sink| {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        sink.elements()
            .iter()
            .for_each(|row| rows.entry(row.0.clone()).or_default().push(row.clone()));
        rows
    });
    ((by_key, window.unwrap().late_records, first_late), is_split)
}

#[test]
fn windows_in_halves_match_parallelism_one() {
    with_deadline(|announce| {
        for seed in seeds().take(scaled(300)) {
            announce.send(format!("job {seed}")).unwrap();
            let (expected, is_split) = run(seed, &Environment::inline());
            assert!(!is_split);
            let env = match seed % 3 {
                0 => Environment::new(),
                1 => Environment::inline(),
                _ => Environment::simulated(seed),
            };
            let (seen, is_split) = run(seed, &env.set_parallelism(2 + seed as usize % 4));
            assert!(is_split);
            assert_eq!(seen, expected);
        }
    });
}

#[test]
fn a_barrier_and_a_stop_leave_nothing_with_the_senders() {
    with_deadline(|_| {
        for env in [Environment::new(), Environment::inline(), Environment::simulated(1)] {
            let (input, words) = env.set_parallelism(2).timed_input::<String>();
            let windows = words.key_by_ref(String::as_str).window(Tumbling::of(millis(10)));
            let sink = CollectingSink::new();
            windows.count().map(|count| (count.window.start(), count.value)).sink_to(&sink);
            assert!(env.set_wait_timeout(Duration::from_secs(60)).plan().contains("partial"));
            let job = env.execute_async().unwrap();

            (0..15).for_each(|time| input.send_at("word".to_owned(), time).unwrap());
            input.watermark(9);
            job.barrier().unwrap();
            assert_eq!(sink.elements(), [(0, 10)]);
            let window = job.operator("window_count");
            assert_eq!((window.records_in, window.keys, window.timers), (15, 1, 1));

            input.send_at("word".to_owned(), 15).unwrap();
            job.stop();
            job.wait().unwrap();
            assert_eq!(sink.elements(), [(0, 10), (10, 6)]);
        }
    });
}
