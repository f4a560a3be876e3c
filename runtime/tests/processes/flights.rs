use std::fmt::Write as _;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use jiff::Timestamp;
use tempfile::TempDir;

use crate::example;
use crate::support::eventually;

const HEADER: &str = "scheduled,origin,delay_minutes\n";

/// Rows over many hours, of which some are cancelled, late, blank, quoted or on two lines.
fn departures(rows: i64) -> String {
    let (mut text, mut random) = (HEADER.to_owned(), fastrand::Rng::with_seed(15));
    for row in 0..rows {
        let behind = if random.u8(..) < 5 { 7_200 } else { 1_500 };
        let time = Timestamp::from_second(1_360_000_000 + row * 20 - random.i64(0..behind));
        let delay = if random.u8(..) < 9 { String::new() } else { random.i32(-9..99).to_string() };
        let ending = ["\n", "\r\n", "\n\n"][random.usize(..3)];
        let origin = match random.u8(..40) {
            0 => "\"A0\n\"".to_owned(),
            airport => format!("A{airport}"),
        };
        write!(text, "{},{origin},{delay}{ending}", time.unwrap()).unwrap();
    }
    text
}

/// A process that is killed when this is dropped.
struct Running(Child);

impl Running {
    fn new(command: &mut Command) -> Self {
        Self(command.stderr(Stdio::piped()).spawn().unwrap())
    }

    fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Its exit code and its standard error.
    fn end(mut self) -> (Option<i32>, String) {
        eventually(|| self.has_ended());
        let mut errors = String::new();
        self.0.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        (self.0.wait().unwrap().code(), errors)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ended = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A folder with a FILE in it, and room for OUT and DIR.
struct Folder(TempDir);

impl Folder {
    fn with(flights: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("in"), flights).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn flights(&self, arguments: &str) -> Command {
        static PROGRAM: LazyLock<PathBuf> =
            LazyLock::new(|| example("flights", "checkpoints").get_program().into());
        let mut command = Command::new(&*PROGRAM);
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command.stdout(fs::File::create(self.path("printed")).unwrap());
        command
    }

    /// What a plain run prints, and how it ends.
    fn plain(&self) -> (String, (Option<i32>, String)) {
        let end = Running::new(&mut self.flights("in")).end();
        (self.read("printed"), end)
    }

    fn resume(&self, options: &str) -> Running {
        Running::new(&mut self.flights(&format!("in --output out --state state {options}")))
    }

    /// Gives a run that has added to OUT, or has ended.
    fn advance(&self, options: &str) -> Running {
        let length = || self.path("out").metadata().map_or(0, |file| file.len());
        let (before, mut run) = (length().max(100), self.resume(options));
        eventually(|| length() > before || run.has_ended());
        run
    }
}

#[test]
fn killed_again_and_again_it_leaves_what_a_plain_run_prints() {
    let folder = Folder::with(&departures(150_000));
    let (expected, (code, counts)) = folder.plain();
    let (_, late) = counts.split_once(", ").unwrap();
    assert!(code == Some(0) && !late.starts_with('0'), "{counts}");
    let counts = format!("resumed, so cancelled flights are not counted, {late}");

    let mut lengths = Vec::new();
    for parallelism in [1, 3, 2, 4, 1, 2, 5, 3, 1, 4, 2, 3] {
        drop(folder.advance(&format!("--every 2 --parallelism {parallelism}")));
        let written = folder.read("out");
        assert!(expected.starts_with(&written), "wrong lines after {lengths:?}");
        lengths.push(written.len());
    }
    lengths.dedup();
    let midway = lengths.iter().filter(|&&length| length < expected.len()).count();
    assert!(midway >= 3, "too few runs were killed midway: {lengths:?} of {}", expected.len());

    // The second of these finds nothing left to do.
    for parallelism in ["--parallelism 2", ""] {
        assert_eq!(folder.resume(parallelism).end(), (Some(0), counts.clone()));
        assert!(folder.read("out") == expected);
    }
}

#[test]
fn a_run_that_is_left_alone_also_counts_as_a_plain_one() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/data/departures.csv");
    for flights in [fs::read_to_string(sample).unwrap(), departures(3_000), HEADER.to_owned()] {
        let folder = Folder::with(&flights);
        fs::write(folder.path("out"), "what was there before").unwrap();
        let end = folder.resume("--parallelism 3 --every 1").end();
        assert!((folder.read("out"), end) == folder.plain());
    }
}

#[test]
fn a_bad_row_has_the_same_message_in_a_run_that_resumes() {
    let folder = Folder::with(&(departures(30_000) + "2013-02-06T10:00:00Z,EWR,1.5"));
    let (printed, end) = folder.plain();
    assert!(end.0 == Some(1) && end.1.starts_with("flights: in: line "), "{end:?}");
    for _ in 0..2 {
        assert_eq!(folder.resume("--every 1").end(), end);
        assert!(folder.read("out").len() > 100 && printed.starts_with(&folder.read("out")));
    }
}

#[test]
fn a_changed_file_is_refused_midway_and_after_the_end() {
    let flights = departures(30_000);
    let folder = Folder::with(&flights);
    let message =
        "flights: in: it has changed since the checkpoint. To begin again, remove state\n";
    drop(folder.advance("--every 1"));
    for _ in 0..2 {
        let written = folder.read("out");
        for changed in [flights.replacen("A1,", "A2,", 1), flights.clone() + "\n", HEADER.into()] {
            fs::write(folder.path("in"), changed).unwrap();
            assert_eq!(folder.resume("").end(), (Some(1), message.to_owned()));
            assert!(folder.read("out") == written);
        }
        fs::write(folder.path("in"), &flights).unwrap();
        assert_eq!(folder.resume("").end().0, Some(0));
    }
}

#[test]
fn a_lost_output_is_an_error_midway_and_after_the_end() {
    let folder = Folder::with(&departures(30_000));
    drop(folder.advance("--every 1"));
    drop(folder.advance("--every 1"));
    for _ in 0..2 {
        fs::rename(folder.path("out"), folder.path("kept")).unwrap();
        let (code, error) = folder.resume("").end();
        assert!(code == Some(1) && error.contains("out: it has 0 bytes"), "{error}");
        fs::rename(folder.path("kept"), folder.path("out")).unwrap();
        assert_eq!(folder.resume("").end().0, Some(0));
    }
}

#[test]
fn the_file_is_no_output_under_any_name() {
    let folder = Folder::with(HEADER);
    fs::hard_link(folder.path("in"), folder.path("out")).unwrap();
    let message = "flights: in: --output is the same file, and would overwrite it\n";
    assert_eq!(folder.resume("").end(), (Some(1), message.to_owned()));
    assert_eq!(folder.read("in"), HEADER);
}

#[test]
fn the_output_cannot_take_the_place_of_a_checkpoint() {
    let folder = Folder::with(HEADER);
    let end =
        Running::new(&mut folder.flights("in --output ./state/checkpoint --state state")).end();
    let message = "flights: --output must be outside the directory of --state\n";
    assert_eq!(end, (Some(1), message.to_owned()));
}

#[test]
fn a_second_process_on_the_directory_is_refused() {
    // The first cannot end, since nobody reads its many warnings.
    let doubtful = String::from_iter((0..30_000).map(|n| format!("2014-01-01T00:00:00Z,a{n},1\n")));
    let folder = Folder::with(&(departures(10_000) + &doubtful));
    let mut first = folder.resume("");
    eventually(|| folder.path("out").exists());
    let message = "flights: another job is using the checkpoints in state\n";
    assert_eq!(folder.resume("").end(), (Some(1), message.to_owned()));
    assert!(!first.has_ended());
}

#[test]
fn only_a_plain_run_reads_a_pipe() {
    let flights = departures(300);
    let folder = Folder::with(&flights);
    let mut piped = Running::new(folder.flights("/dev/stdin").stdin(Stdio::piped()));
    piped.0.stdin.take().unwrap().write_all(flights.as_bytes()).unwrap();
    let end = piped.end();
    assert_eq!((folder.read("printed"), end), folder.plain());

    let mut resuming = folder.flights("/dev/stdin --output out --state state");
    let (code, error) = Running::new(resuming.stdin(Stdio::piped())).end();
    assert!(code == Some(1) && error.contains("needs a plain file"), "{error}");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut flights = example("flights", "checkpoints");
    crate::support::within_deadline(move || {
        let output = flights.stdout(writer).output()?;
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        Ok(())
    });
}
