#[allow(dead_code, unreachable_pub, reason = "it is a program of its own")]
#[path = "../../examples/flights/main.rs"]
mod example;

use std::fs;
use std::io::Cursor;

use example::{LeftOut, SAMPLE, run};
use jiff::Timestamp;

use crate::support::{sorted, within_deadline};

const HEADER: &str = "scheduled,origin,delay_minutes\n";

fn report(input: &str) -> Result<(String, LeftOut), String> {
    let mut output = Vec::new();
    let left_out = run(Cursor::new(input.to_owned()), &mut output).map_err(|e| e.to_string())?;
    Ok((String::from_utf8(output).unwrap(), left_out))
}

#[test]
fn the_sample_gives_flinks_answer() {
    within_deadline(|| {
        let case: serde_json::Value =
            serde_json::from_str(include_str!("../flink_conformance/cases/flights.jsonl"))?;
        let expected = |name: &str| {
            serde_json::from_value::<Vec<(String, i64, i64)>>(case["expected"][name].clone())
        };
        let (output, left_out) = report(&fs::read_to_string(SAMPLE)?)?;
        let (header, rows) = output.split_once('\n').ok_or("no header")?;
        let mut windows = Vec::new();
        for row in rows.lines() {
            let [origin, hour, flights, delay] = Vec::from_iter(row.split(','))[..] else {
                panic!("{row} does not have four fields");
            };
            let start = hour.parse::<Timestamp>()?.as_millisecond();
            let (end, value) = (start + 3_600_000, flights.parse::<i64>()? * 1000);
            windows.push((
                format!("{origin}@{start}:{end}"),
                end - 1,
                value + delay.parse::<i64>()?,
            ));
        }
        assert_eq!(header, "origin,hour,flights,delay_minutes");
        assert_eq!(sorted(windows), expected("main")?);
        assert_eq!(
            left_out,
            LeftOut { cancelled: Some(903), late: expected("late")?.len() as u64 }
        );
        Ok(())
    });
}

#[test]
fn a_file_from_a_spreadsheet_reads_the_same() {
    within_deadline(|| {
        let file = "\u{feff}Origin, Delay_Minutes ,Scheduled\r\n\r\n\
                    EWR,\"+5\",2013-02-06 05:10:00-05:00\r\n,,\r\nEWR,,\"2013-02-06T10:20:00Z\"";
        let (output, left_out) = report(file)?;
        assert_eq!(output, "origin,hour,flights,delay_minutes\nEWR,2013-02-06T10:00:00Z,1,5\n");
        assert_eq!(left_out, LeftOut { cancelled: Some(1), late: 0 });
        Ok(())
    });
}

#[test]
fn line_ends_delimiters_a_title_and_decimals_change_nothing() {
    within_deadline(|| {
        let rows =
            "2013-02-06T10:00:00Z,EWR,-1,x\n2013-02-06T10:05:00Z,EWR,3,\"two\nlines, here\"\n";
        let clean = format!("scheduled,origin,delay_minutes,note\n{}", rows.repeat(400));
        let expected = report(&clean)?;
        assert!(expected.0.ends_with("EWR,2013-02-06T10:00:00Z,800,800\n"));
        for (from, to) in [("\n", "\r"), ("\n", "\r\n"), (",", ";"), (",", "\t"), ("-1", "-1.0")] {
            let file = clean.replace(from, to);
            assert_eq!(report(&file)?, expected, "{to:?}");
            assert_eq!(report(&format!("Departures, 2013\n\n{file}"))?, expected, "{to:?}");
        }
        Ok(())
    });
}

#[test]
fn a_quote_that_is_not_closed_swallows_no_rows() {
    within_deadline(|| {
        let row = |note: &str| format!("2013-02-06T10:00:00Z,EWR,1,{note}\n");
        for last in ["b", "\"b\""] {
            let rows = [row("\"a"), row(""), row(last)].concat();
            let error =
                report(&format!("scheduled,origin,delay_minutes,note\n{rows}")).unwrap_err();
            assert!(error.starts_with("line ") && error.contains("quote"), "{error}");
        }
        Ok(())
    });
}

#[test]
fn a_bad_row_is_an_error_that_names_its_line() {
    within_deadline(|| {
        for (row, problem) in [
            ("2013-02-06T10:00:00,EWR,1", "`scheduled` is"),
            ("2013-02-06T10:00:00Z,EWR,1.5", "`delay_minutes` is \"1.5\""),
            ("2013-02-06T10:00:00Z,,1", "`origin` is empty"),
            ("2013-02-06T10:00:00Z,EWR", "it has 2 fields"),
        ] {
            let file = format!("{HEADER}2013-02-06T10:00:00Z,EWR,1\n\n{row}");
            for file in [file.clone() + "\n\n", file.replace('\n', "\r\n") + "\r\n", file] {
                let error = report(&file).unwrap_err();
                assert!(error.starts_with(&format!("line 4: {problem}")), "{error}");
            }
        }
        let error = report("scheduled,origin\n2013-02-06T10:00:00Z,EWR\n").unwrap_err();
        assert!(error.starts_with("line 1:") && error.contains("`delay_minutes`"), "{error}");
        Ok(())
    });
}
