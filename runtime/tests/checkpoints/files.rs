//! The source and the sink for files.

use std::fs;

use catchment::testing::explore;
use catchment::{BoxError, Checkpoints, Environment};

use crate::in_memory;
use crate::support::within_deadline;

#[test]
fn a_file_is_copied_line_for_line_through_crashes_and_suspensions() {
    within_deadline(|| {
        let folder = tempfile::tempdir()?;
        let [from, to] = ["from", "to"].map(|name| folder.path().join(name));
        let text = String::from_iter((0..80).map(|n| "é".repeat(n % 5) + "\n"));
        fs::write(&from, &text)?;
        explore(40, |env| {
            env.set_checkpoints(in_memory()).simulate_crashes().set_batch_size(4);
            for suspends in [true, true, false, false] {
                env.read_lines(&from).write_lines(&to);
                let job = env.execute_async()?;
                if suspends {
                    (0..5).for_each(|_| _ = job.step());
                    job.suspend()?;
                }
                job.wait()?;
                assert!(text.starts_with(&fs::read_to_string(&to)?));
            }
            assert_eq!(fs::read_to_string(&to)?, text);
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn lines_are_the_same_however_the_file_was_saved() {
    within_deadline(|| {
        let file = tempfile::NamedTempFile::new()?;
        let read = |bytes: &[u8]| -> Result<_, BoxError> {
            fs::write(&file, bytes)?;
            Ok(Environment::new().read_lines(file.path()).execute_and_collect()?.try_to_vec()?)
        };
        for text in ["a\n\nb\n", "a\r\n\r\nb", "\u{FEFF}a\n\nb\r\n"] {
            assert_eq!(read(text.as_bytes())?, ["a", "", "b"]);
        }
        assert!(read("\u{FEFF}".as_bytes())?.is_empty());
        assert!(read(b"a\ncaf\xE9\n").unwrap_err().to_string().contains("line 2 is not UTF-8"));
        Ok(())
    });
}

#[test]
fn without_checkpoints_the_file_is_replaced() {
    within_deadline(|| {
        let (env, file) = (Environment::new(), tempfile::NamedTempFile::new()?);
        for end in [50_000, 3] {
            env.from_sequence(0..end).write_lines(file.path());
            env.execute()?;
            assert_eq!(
                fs::read_to_string(&file)?,
                String::from_iter((0..end).map(|n| format!("{n}\n")))
            );
        }
        Ok(())
    });
}

#[test]
fn a_file_that_has_changed_since_the_checkpoint_is_named() {
    within_deadline(|| {
        let folder = tempfile::tempdir()?;
        let [from, to] = ["from", "to"].map(|name| folder.path().join(name));
        let env = Environment::inline().set_batch_size(1);
        env.set_checkpoints(Checkpoints::in_memory().restarts(0, std::time::Duration::ZERO));
        let start = || {
            env.read_lines(&from).write_lines(&to);
            env.execute_async()
        };
        fs::write(&from, "a\n".repeat(100))?;
        let job = start()?;
        (0..10).for_each(|_| _ = job.step());
        job.checkpoint()?;
        job.suspend()?;
        job.wait()?;
        let written = fs::read(&to)?;

        fs::write(&from, "b\n".repeat(100))?;
        assert!(start()?.wait().unwrap_err().to_string().contains("from: it has changed"));
        fs::write(&from, "a\n".repeat(100))?;
        for other in [Vec::new(), written.repeat(2)] {
            fs::write(&to, &other)?;
            assert!(start()?.wait().unwrap_err().to_string().contains("to: it has"));
            assert_eq!(fs::read(&to)?, other);
        }
        fs::write(&to, written)?;
        start()?.wait()?;
        assert_eq!(fs::read(&to)?, fs::read(&from)?);
        Ok(())
    });
}
