use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::example;
use crate::support::within_deadline;

#[test]
fn prints_totals_live_and_loses_nothing_on_ctrl_c() {
    let mut service = example("service", "futures");
    within_deadline(move || {
        let mut service =
            service.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut stdin = service.stdin.take().unwrap();
        let parse =
            |line: std::io::Result<String>| serde_json::from_str::<Value>(&line.unwrap()).unwrap();
        let mut totals = BufReader::new(service.stdout.take().unwrap()).lines().map(parse);
        let dead_letters = BufReader::new(service.stderr.take().unwrap()).lines().map(parse);
        let event = |key, time, amount| json!({ "key": key, "time": time, "amount": amount });
        let total = |key, start: i64, total| json!({ "key": key, "start": start, "end": start + 10_000, "total": total });

        write!(stdin, "\u{FEFF}{}\r\n\r\n{}\n", event("a\"b", 1, 2), event("a\"b", 9_999, 3))?;
        writeln!(stdin, "{}", event("c", 12_000, 1))?;
        assert_eq!(totals.next(), Some(total("a\"b", 0, 5)));

        stdin.write_all(b"not json \xFF\n")?;
        writeln!(stdin, "{}", event("late", 5, 9))?;
        for _ in 0..1000 {
            writeln!(stdin, "{}", event("c", 13_000, 1))?;
        }
        // Standard input stays open: only the signal can end the service.
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill -INT {}", service.id()))
                .status()?
                .success()
        );
        assert_eq!(Vec::from_iter(totals), [total("c", 10_000, 1001)]);
        let dead_letters: Vec<_> =
            dead_letters.map(|letter| letter["dead_letter"].clone()).collect();
        assert_eq!(dead_letters.len(), 2);
        assert!(
            dead_letters.contains(&json!("not json \u{FFFD}"))
                && dead_letters.contains(&event("late", 5, 9))
        );
        assert!(service.wait()?.success());
        Ok(())
    });
}

#[test]
fn has_help_and_refuses_arguments() {
    for (argument, code) in [("--help", 0), ("events.jsonl", 2)] {
        let mut service = example("service", "futures");
        within_deadline(move || {
            let output = service.arg(argument).output()?;
            assert_eq!(output.status.code(), Some(code));
            assert!(String::from_utf8([output.stdout, output.stderr].concat())?.contains("Usage:"));
            Ok(())
        });
    }
}
