use std::process::{Command, Output, Stdio};
use std::{fs, io};

use serde_json::Value;

use crate::example;
use crate::support::within_deadline;

/// The example, on one small case.
fn overhead(program: &Command) -> Command {
    let mut command = Command::new(program.get_program());
    command.args(["--record", "8", "--count", "100"]);
    command
}

fn texts(output: &Output) -> [&str; 2] {
    [&output.stdout, &output.stderr].map(|bytes| str::from_utf8(bytes).unwrap())
}

#[test]
fn a_saved_run_that_was_quicker_fails_a_later_one() {
    let program = example("overhead", "serde");
    within_deadline(move || {
        let folder = tempfile::tempdir()?;
        let [saved, chart] = ["saved.json", "chart.svg"].map(|name| folder.path().join(name));
        let first =
            overhead(&program).arg("--save").arg(&saved).arg("--chart").arg(&chart).output()?;
        let [table, progress] = texts(&first);
        assert!(first.status.success() && progress.contains("[1/1] 8 bytes"), "{progress}");
        assert!(table.contains("mutex per batch") && table.contains("mutex per record"));
        assert!(fs::read_to_string(chart)?.contains("CollectingSink"));

        let mut json: Value = serde_json::from_slice(&fs::read(&saved)?)?;
        zero_all_figures(&mut json);
        fs::write(&saved, json.to_string())?;
        let later = overhead(&program).arg("--baseline").arg(&saved).output()?;
        assert!(!later.status.success() && texts(&later)[0].contains("REGRESSION"));

        let other = overhead(&program).args(["-p", "3", "--baseline"]).arg(&saved).output()?;
        assert!(!other.status.success() && texts(&other)[1].contains("has no results for"));
        Ok(())
    });
}

fn zero_all_figures(json: &mut Value) {
    match json {
        Value::Number(number) if number.is_f64() => *json = 0.0.into(),
        Value::Array(items) => items.iter_mut().for_each(zero_all_figures),
        Value::Object(fields) => fields.values_mut().for_each(zero_all_figures),
        _ => {}
    }
}

#[test]
fn it_has_help_and_outlives_a_closed_pipe() {
    let program = example("overhead", "serde");
    within_deadline(move || {
        assert!(texts(&overhead(&program).arg("--help").output()?)[0].contains("Usage:"));
        let (_, closed) = io::pipe()?;
        let stderr = Stdio::from(closed.try_clone()?);
        assert!(overhead(&program).stdout(closed).stderr(stderr).status()?.success());
        Ok(())
    });
}
