//! Jobs and checkpoints that are refused, and leave what is saved as it was.

use std::fs;
use std::path::Path;
use std::time::Duration;

use catchment::windows::Tumbling;
use catchment::{
    CheckpointError, Checkpoints, Environment, JobError, Misuse, TimeUnit, Watermarks,
};

use crate::support::within_deadline;
use crate::{checkpoint_error, counts, in_memory};

fn misuse(checkpoints: Checkpoints, build: impl FnOnce(&Environment)) -> (Misuse, String) {
    let env = Environment::new().set_checkpoints(checkpoints);
    build(&env);
    match env.execute_async() {
        Err(JobError::Invalid { misuse, operator }) => (misuse, operator.unwrap().name.to_string()),
        other => panic!("it was not refused: {other:?}"),
    }
}

#[test]
fn a_job_that_could_not_be_restored_is_refused_and_the_operator_named() {
    let (found, name) = misuse(in_memory(), |env| {
        env.from_sequence(0..1).key_by(|&n| n).reduce(|a, _| a).for_each(drop);
    });
    assert!(matches!(found, Misuse::NotPersisted) && name == "reduce");
    let (found, name) = misuse(in_memory(), |env| _ = env.from_iter([1]).for_each(drop));
    assert!(matches!(found, Misuse::CannotReplay) && name == "from_iter");
    let (found, name) = misuse(in_memory(), |env| _ = env.from_data([1]).for_each(drop));
    assert!(matches!(found, Misuse::NotReplayable) && name == "from_data");
    let (found, _) = misuse(in_memory(), |env| {
        let watermarks = Watermarks::monotonic().per_partition(1, |&n: &u64| n);
        env.from_sequence(0..1).assign_timestamps(|_| 0, watermarks).for_each(drop);
    });
    assert!(matches!(found, Misuse::PartitionsNotPersisted));
    let (found, _) = misuse(in_memory(), |env| {
        counts(counts(env.from_sequence(0..1), 1).map(|(n, _)| n), 1).for_each(drop);
    });
    assert!(matches!(found, Misuse::SameUid(uid) if &*uid == "counts"));
}

#[test]
fn a_drain_timeout_of_zero_is_refused() {
    let env = Environment::new().set_checkpoints(in_memory().drain_timeout(Duration::ZERO));
    env.from_sequence(0..1).for_each(drop);
    let error = env.execute_async().unwrap_err();
    assert!(matches!(error, JobError::Invalid { misuse: Misuse::ZeroDrainTimeout, .. }), "{error}");
}

/// A program that swapped them would swap their positions.
#[test]
fn two_sources_of_one_name_are_refused_if_another_program_may_read_their_positions() {
    let folder = tempfile::tempdir().unwrap();
    let (found, _) = misuse(Checkpoints::in_dir(folder.path()), |env| {
        env.from_sequence(0..1).union(env.from_sequence(0..9)).for_each(drop);
    });
    assert!(matches!(found, Misuse::SameUid(uid) if &*uid == "from_sequence"));
}

/// Sums one record in a window, and suspends.
fn sum<N>(env: &Environment, folder: &Path, size: u64, term: N) -> Result<(), JobError>
where
    N: std::ops::AddAssign
        + Default
        + Copy
        + Send
        + serde::Serialize
        + serde::de::DeserializeOwned
        + 'static,
{
    let (input, times) = env.set_checkpoints(Checkpoints::in_dir(folder)).input();
    let stamped = times.replayable().assign_timestamps(|&time| time, Watermarks::monotonic());
    let windows =
        stamped.key_by(|_| 0).persist("sums").window(Tumbling::of(Duration::from_millis(size)));
    windows.sum(move |_| term).for_each(drop);
    input.send(1).unwrap();
    let job = env.execute_async()?;
    job.suspend()?;
    job.wait().map(drop)
}

#[test]
fn a_changed_type_window_or_time_unit_is_refused() {
    within_deadline(|| {
        let (env, folder) = (Environment::new(), tempfile::tempdir()?);
        let (folder, file) = (folder.path(), folder.path().join("checkpoint"));
        sum(&env, folder, 10, 0.5)?;
        let saved = fs::read(&file)?;

        let error = sum(&env, folder, 10, 1_u64).unwrap_err();
        assert!(
            matches!(checkpoint_error(&error), CheckpointError::Unreadable { uid, .. } if uid == "sums")
        );
        let error = sum(&env, folder, 20, 0.5).unwrap_err();
        assert!(
            matches!(checkpoint_error(&error), CheckpointError::Mismatch { uid, .. } if uid == "sums")
        );
        let error =
            sum(&env.separate().set_time_unit(TimeUnit::Micros), folder, 10, 0.5).unwrap_err();
        assert!(error.to_string().contains("microseconds"), "{error}");

        assert_eq!(fs::read(&file)?, saved);
        Ok(sum(&env, folder, 10, 0.5)?)
    });
}

#[test]
fn a_file_that_is_cut_short_corrupt_or_newer_is_refused() {
    within_deadline(|| {
        let (env, folder) = (Environment::inline(), tempfile::tempdir()?);
        let (folder, file) = (folder.path(), folder.path().join("checkpoint"));
        sum(&env, folder, 10, 1)?;
        let saved = fs::read(&file)?;
        for at in 0..saved.len() {
            let mut flipped = saved.clone();
            flipped[at] ^= 4;
            for (bytes, is_newer) in [(&saved[..at], false), (&flipped[..], (12..16).contains(&at))]
            {
                fs::write(&file, bytes)?;
                let error = sum(&env, folder, 10, 1).unwrap_err();
                match checkpoint_error(&error) {
                    CheckpointError::Newer { .. } => assert!(is_newer),
                    CheckpointError::Damaged { path, .. } => assert!(!is_newer && *path == file),
                    other => panic!("{other}"),
                }
                assert_eq!(fs::read(&file)?, bytes);
            }
        }
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_the_job_and_leaves_the_last_checkpoint() {
    within_deadline(|| {
        let folder = tempfile::tempdir()?;
        let (folder, file) = (folder.path(), folder.path().join("checkpoint"));
        for env in [Environment::new(), Environment::inline()] {
            sum(&env, folder, 10, 1)?;
            let saved = fs::read(&file)?;
            std::os::unix::fs::symlink("/dev/full", folder.join("checkpoint.new"))?;
            let error = sum(&env, folder, 10, 1).unwrap_err();
            let CheckpointError::Io { error, .. } = checkpoint_error(&error) else {
                panic!("{error}")
            };
            assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
            assert_eq!(fs::read(&file)?, saved);
        }
        Ok(())
    });
}

#[test]
fn a_second_job_is_refused_until_the_first_has_ended() {
    within_deadline(|| {
        let folder = tempfile::tempdir()?;
        for checkpoints in [Checkpoints::in_dir(folder.path().join("a/b")), in_memory()] {
            let env = Environment::new().set_checkpoints(checkpoints);
            let start = || {
                let (input, numbers) = env.input::<u8>();
                numbers.replayable().for_each(drop);
                env.execute_async().map(|job| (job, input))
            };
            let (first, _input) = start()?;
            assert!(matches!(checkpoint_error(&start().unwrap_err()), CheckpointError::Locked(_)));
            first.cancel();
            first.wait().unwrap_err();
            let (second, _input) = start()?;
            second.cancel();
            second.wait().unwrap_err();
        }
        Ok(())
    });
}

#[test]
fn state_that_would_not_come_back_fails_the_job() {
    within_deadline(|| {
        let env = Environment::new().set_checkpoints(in_memory());
        let (input, numbers) = env.input::<u8>();
        let keyed = numbers.replayable().key_by(|&n| n).persist("seen");
        keyed.flat_map_with_state(|seen: &mut Option<()>, _| seen.replace(())).for_each(drop);
        let job = env.execute_async()?;
        input.send(1)?;
        let error = job.checkpoint().unwrap_err();
        assert!(error.to_string().contains("would come back as `None`"), "{error}");
        Ok(())
    });
}

#[test]
fn a_job_without_checkpoints_cannot_be_suspended() {
    within_deadline(|| {
        let env = Environment::new();
        let (input, numbers) = env.input::<u8>();
        numbers.for_each(drop);
        let job = env.execute_async()?;
        for error in [job.suspend(), job.checkpoint()].map(Result::unwrap_err) {
            assert!(matches!(checkpoint_error(&error), CheckpointError::NotEnabled));
        }
        Ok(input.send(1)?)
    });
}
