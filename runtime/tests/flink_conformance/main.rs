//! Jobs whose results were recorded on Apache Flink. `FLINK_CASES` names a file to run instead of
//! those in `cases/`.

mod case;
mod interpreter;
mod programs;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use catchment::testing::assert_that;
use catchment::{BoxError, Environment};

use crate::case::{Case, Record};

const DEADLINE: Duration = Duration::from_secs(60);
const SEEDS: u64 = 20;

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let cases: Vec<_> = match env::var_os("FLINK_CASES") {
        // Cargo runs tests in the package, and people run cargo in the workspace.
        Some(file) => read(package.join("..").join(file)),
        None => {
            let files = fs::read_dir(package.join("tests/flink_conformance/cases")).unwrap();
            let files = files.map(|entry| entry.unwrap().path());
            files.filter(|file| file.extension() == Some("jsonl".as_ref())).flat_map(read).collect()
        }
    };
    assert!(!cases.is_empty(), "there are no cases");
    cases
});

fn read(file: PathBuf) -> Vec<Case> {
    let parse = || -> Result<_, BoxError> {
        let text = fs::read_to_string(&file)?;
        Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
    };
    parse().unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

fn check(env: &Environment, case: &Case, any_order: bool) -> Result<(), BoxError> {
    let outputs = interpreter::build(env, case, any_order);
    let result = env.execute_async()?.wait_timeout(DEADLINE)?.ok_or("the job did not end")?;
    assert_that(Vec::from_iter(outputs.keys())).equals(case.expected.keys());
    for (name, mut output) in outputs {
        let records = output.try_to_vec()?.into_iter().map(|((key, v), time)| (key, time, v));
        let (records, mut expected) = (Vec::from_iter(records), case.expected[&name].clone());
        if name == "main" && case.stages.iter().any(|stage| stage.args.early_period.is_some()) {
            expected = without_repeats(&expected, &records);
        }
        let tagged = |record: Record| (&name, record);
        let records = Vec::from_iter(records.into_iter().map(tagged));
        assert_that(records).equals_in_any_order(expected.into_iter().map(tagged));
    }
    assert_eq!(result.unfired_timers, 0, "timers or windows are left");
    Ok(())
}

/// Flink's continuous trigger also fires windows that have not changed. This keeps one of each of its
/// sorted results, and a second where `got` has one: an early result may equal the one on time.
fn without_repeats(recorded: &[Record], got: &[Record]) -> Vec<Record> {
    let kept = recorded.chunk_by(|a, b| a == b).flat_map(|equals| {
        let count = got.iter().filter(|&record| *record == equals[0]).count();
        equals.iter().take(count.clamp(1, 2))
    });
    kept.cloned().collect()
}

/// Runs every case in `runs` environments, and fails with the name and diff of each wrong one.
fn check_all(runs: u64, environment: impl Fn(u64) -> (String, Environment)) {
    let first_failure = |case: &Case| {
        (0..runs).find_map(|run| {
            let (how, env) = environment(run);
            let message = match catch_unwind(AssertUnwindSafe(|| check(&env, case, run % 2 == 1))) {
                Ok(result) => result.err()?.to_string(),
                Err(panic) => panic.downcast::<String>().map_or("a panic".into(), |text| *text),
            };
            Some(format!("{} ({how}): {message}", case.name))
        })
    };
    let failures: Vec<_> = CASES.iter().filter_map(first_failure).collect();
    let (failed, all) = (failures.len(), CASES.len());
    assert!(failed == 0, "{failed} of {all} cases differ from Flink\n\n{}", failures.join("\n\n"));
    println!("{all} cases agree with Flink, in {runs} runs each");
}

#[test]
fn on_threads() {
    let batch_sizes = [None, None, Some(1), Some(1), Some(2), Some(7)];
    check_all(batch_sizes.len() as u64, |run| {
        let env = Environment::new();
        let Some(size) = batch_sizes[run as usize] else { return ("default batches".into(), env) };
        env.set_batch_size(size).set_queue_capacity(size);
        (format!("batches of {size}"), env)
    });
}

#[test]
fn in_simulation() {
    check_all(SEEDS, |seed| (format!("seed {seed}"), Environment::simulated(seed)));
}
