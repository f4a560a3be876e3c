//! A file of version 1 with every kind of state: it restores, and no damage to it does harm.

mod damage;
mod file;
mod job;
#[allow(dead_code, reason = "it counts more than is asked here")]
#[path = "../../support/meter.rs"]
mod meter;
mod operators;

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use catchment::{BoxError, CheckpointError, Checkpoints, Environment};

use self::file::{Body, FIXTURE, seal};
use self::job::{Job, add_bounded_sources, text};
use crate::support::{DEADLINE, sorted, within_deadline};

/// How many records the input of events has had by the checkpoint.
const SENT: u64 = 42;

/// A line for each thing that the job does in its second half.
type Results = Vec<String>;

fn environment(parallelism: usize) -> Environment {
    Environment::inline()
        .use_virtual_clock()
        .set_wait_timeout(DEADLINE)
        .set_parallelism(parallelism)
}

fn in_dir(folder: &Path) -> Checkpoints {
    Checkpoints::in_dir(folder).every(Duration::from_secs(3600)).restarts(0, Duration::ZERO)
}

/// Resumes from the `file`. With none, it runs both halves without checkpoints.
fn run(parallelism: usize, file: Option<&[u8]>) -> Result<Results, BoxError> {
    let (env, folder) = (environment(parallelism), tempfile::tempdir()?);
    if let Some(file) = file {
        fs::write(folder.path().join("checkpoint"), file)?;
        env.set_checkpoints(in_dir(folder.path()));
    }
    let (job, totals) = (Job::new(&env), add_bounded_sources(&env, folder.path())?);
    let handle = env.execute_async()?;
    let mut committed = [job.events.committed(), job.rules.committed()];
    if file.is_none() {
        job.play_first_half(&handle)?;
        committed = [SENT, 2];
    }
    let earlier = job.results.elements().to_vec();
    job.play_second_half(&handle)?;
    let late = handle.wait()?.late_records;

    let mut results = job.results.elements().to_vec();
    for line in earlier {
        results.swap_remove(results.iter().position(|other| *other == line).unwrap());
    }
    results.extend(totals.elements().iter().map(|total| format!("total: {total:?}")));
    results.push(format!("{late} late, {committed:?} committed"));
    results.push(fs::read_to_string(folder.path().join("out"))?);
    Ok(sorted(results))
}

#[track_caller]
fn assert_resumes(file: &[u8]) -> Result<(), BoxError> {
    let expected = run(1, None)?;
    assert!(expected.contains(&text()));
    for parallelism in [1, 2, 3] {
        let results = run(parallelism, Some(file))?;
        let only_in = |one: &Results, other: &Results| {
            Vec::from_iter(one.iter().filter(|line| !other.contains(line)).cloned())
        };
        let (wrong, missing) = (only_in(&results, &expected), only_in(&expected, &results));
        assert!(results == expected, "at {parallelism}: {wrong:#?} for {missing:#?}");
    }
    Ok(())
}

/// A barrier would run the bounded sources to their ends, so they join in a second run.
fn write_checkpoint() -> Result<Vec<u8>, BoxError> {
    let folder = tempfile::tempdir()?;
    let env = environment(2).set_checkpoints(in_dir(folder.path()));
    let (job, handle) = (Job::new(&env), env.execute_async()?);
    job.play_first_half(&handle)?;
    handle.suspend()?;
    handle.wait()?;

    let _job = Job::new(&env.set_batch_size(2));
    add_bounded_sources(&env, folder.path())?;
    let handle = env.execute_async()?;
    let sources = ["read_lines", "from_data", "from_sequence", "generate"];
    while sources.iter().any(|name| handle.operator(name).records_out < 6) {
        assert!(handle.step());
    }
    handle.suspend()?;
    handle.wait()?;
    Ok(fs::read(folder.path().join("checkpoint"))?)
}

#[test]
fn the_fixture_resumes_as_if_its_job_had_never_paused() {
    within_deadline(|| assert_resumes(FIXTURE));
}

#[test]
fn a_checkpoint_that_is_written_now_has_the_fixtures_kinds_and_resumes() {
    within_deadline(|| {
        let kinds =
            |file| sorted(Body::of(file).states.into_iter().map(|s| (s.uid, s.kind)).collect());
        let file = write_checkpoint()?;
        assert_eq!(kinds(&file), kinds(FIXTURE));
        assert_resumes(&file)
    });
}

#[test]
fn every_state_in_the_fixture_matters() {
    let body = Body::of(FIXTURE);
    assert_eq!(seal(body.unsealed()), FIXTURE);
    let parts = || body.states.iter().flat_map(|state| &state.parts);
    assert!(parts().any(|part| part.finished) && parts().any(|part| part.first_late.is_some()));
    let expected = run(1, None).unwrap();
    for (index, state) in body.states.iter().enumerate() {
        let mut without = body.clone();
        // The keys alone, or else its count of late records would make the difference.
        match state.parts.iter().any(|part| !part.entries.is_empty()) {
            true => without.states[index].parts.iter_mut().for_each(|part| part.entries.clear()),
            false => _ = without.states.remove(index),
        }
        let (uid, expected) = (state.uid.clone(), expected.clone());
        within_deadline(move || {
            assert!(run(2, Some(&seal(without.unsealed())))? != expected, "`{uid}` does not");
            Ok(())
        });
    }
}

/// Files of version 1 are in users' hands, so this is for the fixture of a later one.
#[test]
#[ignore = "it writes a fixture"]
fn write_a_fixture() {
    within_deadline(|| {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("new.checkpoint");
        fs::write(&path, write_checkpoint()?)?;
        println!("{}", path.display());
        Ok(())
    });
}

/// `CATCHMENT_SEED=n` runs only file `n`, and `CATCHMENT_SCALE=x` runs `x` times as many.
#[test]
fn a_damaged_file_causes_no_panic_and_no_large_allocation() {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<f64>().expect(name));
    let count = (200.0 * setting("CATCHMENT_SCALE").unwrap_or(1.0)) as u64;
    let seeds = setting("CATCHMENT_SEED").map_or(0..count, |seed| seed as u64..seed as u64 + 1);
    let (note, noted) = std::sync::mpsc::channel();
    for seed in seeds {
        let note = note.clone();
        println!("file {seed}");
        within_deadline(move || {
            let mut edits = [0; 128];
            fastrand::Rng::with_seed(seed).fill(&mut edits);
            let refusal = damage::check(&edits);
            Ok(note.send(match refusal.as_ref().map(crate::checkpoint_error) {
                None => "resumed",
                Some(CheckpointError::Damaged { .. }) => "damaged",
                Some(CheckpointError::Unreadable { .. }) => "unreadable",
                Some(_) => "refused otherwise",
            })?)
        });
    }
    let outcomes = Vec::from_iter(noted.try_iter());
    for kind in ["resumed", "damaged", "unreadable"] {
        let times = outcomes.iter().filter(|&&outcome| outcome == kind).count();
        println!("{times} of {} files were {kind}", outcomes.len());
        assert!(times >= outcomes.len() / 20, "too few were {kind}");
    }
}
