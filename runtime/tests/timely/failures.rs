//! A failure on one worker ends them all, and reaches every reader.

use std::sync::mpsc;
use std::time::Duration;

use catchment::CollectIter;
use catchment::timely::TimelyStream;
use catchment::windows::Tumbling;
use timely::Config;
use timely::dataflow::operators::{Exchange, Input};
use timely::dataflow::{InputHandleVec, StreamVec};

use crate::support::{panic_message, sorted, within_deadline};

type Numbers<'scope> = StreamVec<'scope, i64, i64>;

/// What three workers made of a dataflow.
struct Run {
    results: Vec<i64>,
    panics: Vec<String>,
}

/// Runs a dataflow that must fail. The first worker sends each number at its time.
fn fail(sent: &'static [(i64, i64)], build: fn(Numbers<'_>) -> Numbers<'_>) -> Run {
    let (sender, outputs) = mpsc::channel::<CollectIter<i64>>();
    let (panic_sender, panics) = mpsc::channel();
    let workers = timely::execute(Config::process(3), move |worker| {
        let mut input = InputHandleVec::new();
        let output = worker.dataflow(|scope| build(scope.input_from(&mut input)).collect_async());
        sender.send(output).unwrap();
        for &(time, number) in sent.iter().filter(|_| worker.index() == 0) {
            input.advance_to(time);
            input.send(number);
        }
        drop(input);
        let message = panic_message(|| while worker.step_or_park(None) {});
        panic_sender.send(message.clone()).unwrap();
        panic!("{message}");
    });
    assert!(workers.unwrap().join().iter().all(Result::is_err));
    let mut results = Vec::new();
    for mut output in outputs {
        assert!(output.try_to_vec().unwrap_err().to_string().contains("timely worker panicked"));
        results.extend(output.try_drain().unwrap_or_default());
    }
    Run { results: sorted(results), panics: panics.into_iter().collect() }
}

impl Run {
    #[track_caller]
    fn assert_all_say(&self, words: &str) {
        let saying = self.panics.iter().filter(|message| message.contains(words));
        assert_eq!(saying.count(), 3, "{:?}", self.panics);
    }
}

fn not_seven(number: &i64) -> i64 {
    assert!(*number != 7, "unlucky");
    *number
}

#[test]
fn a_panic_in_key_or_timestamp_stops_every_worker() {
    within_deadline(|| {
        let builds: [fn(Numbers<'_>) -> Numbers<'_>; 2] = [
            |numbers| numbers.run_keyed(not_seven, |&n| n, |keyed| keyed.into_stream()).unwrap(),
            |numbers| numbers.run_keyed(|&n| n, not_seven, |keyed| keyed.into_stream()).unwrap(),
        ];
        for build in builds {
            let run = fail(&[(0, 6), (0, 7), (1, 8)], build);
            run.assert_all_say("unlucky");
            run.assert_all_say("`run_keyed` (runtime/tests/timely/failures.rs");
            assert!(!run.results.contains(&7));
        }
        Ok(())
    });
}

/// Sums in windows of `millis`, by the key `n % keys`.
fn sums(numbers: Numbers<'_>, keys: i64, millis: u64) -> Numbers<'_> {
    let windows = Tumbling::of(Duration::from_millis(millis));
    let sums = numbers.run_keyed(
        move |n| n % keys,
        |&n| n,
        |keyed| keyed.window(windows).sum(|&n| n).map(|sum| sum.value),
    );
    sums.unwrap()
}

/// The 3 is late.
const SENT: &[(i64, i64)] = &[(0, 1), (0, 2), (20, 3), (20, 21), (20, 22), (20, 23), (20, 24)];

#[test]
fn a_job_that_drops_late_records_delivers_all_its_results_and_then_fails() {
    within_deadline(|| {
        let run = fail(SENT, |numbers| sums(numbers, 10, 10));
        assert_eq!(run.results, [1, 2, 21, 22, 23, 24]);
        run.assert_all_say("drop_late_data");
        Ok(())
    });
}

#[test]
fn its_results_pass_through_later_operators_and_windows_first() {
    within_deadline(|| {
        let run = fail(SENT, |numbers| {
            let hop = |sums: _, hop: u64| Exchange::exchange(sums, move |&n: &i64| n as u64 + hop);
            sums((0..100).fold(sums(numbers, 10, 10), hop), 1, 1_000)
        });
        assert_eq!(run.results, [1 + 2 + 21 + 22 + 23 + 24]);
        run.assert_all_say("drop_late_data");
        Ok(())
    });
}
