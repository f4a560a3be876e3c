//! Whether a job gave what its baseline gave, or as much of that as its fault allows.

use catchment::{JobError, LateRecords};

use super::plan::{Keyed, Kind, Late, Plan, Sink};
use super::rows::{KEYS, key};
use super::run::Report;
use crate::common::{Row, judge_outcome, name};

pub(super) fn judge(plan: &Plan, report: &Report, baseline: &Report) {
    if let Err(error) = &baseline.outcome {
        panic!("the job failed at parallelism 1: {error}");
    }
    let case = Case { plan, report, baseline };
    let error = report.outcome.as_ref().err();
    judge_outcome(plan.fault, &report.story, error, case.has_dropped_reader());
    case.judge_losses();
    for (index, node) in plan.nodes.iter().enumerate() {
        if let Kind::Sink { sink, is_ordered } = node.kind {
            case.judge_sink(index, sink, is_ordered);
        }
    }
}

struct Case<'a> {
    plan: &'a Plan,
    report: &'a Report,
    baseline: &'a Report,
}

impl Case<'_> {
    fn has_dropped_reader(&self) -> bool {
        self.plan.nodes.iter().zip(&self.report.ends).any(|(node, end)| {
            matches!(node.kind, Kind::Sink { sink: Sink::Collect { .. }, .. }) && end.is_none()
        })
    }

    /// The windows and sorts that treat late records in this way, and have some.
    fn windows_with_late(&self, policy: Late) -> impl Iterator<Item = usize> {
        (0..self.plan.nodes.len()).filter(move |&index| {
            let kind = self.plan.nodes[index].kind;
            matches!(kind, Kind::Keyed(Keyed::Window { late, .. } | Keyed::Sort { late } | Keyed::SortedTimers { late, .. }) if late == policy)
                && !self.baseline.rows[index].is_empty()
        })
    }

    /// A window may be stopped early if a reader was dropped, and then counts fewer.
    fn judge_losses(&self) {
        let is_whole = !self.has_dropped_reader();
        match &self.report.outcome {
            Ok(result) if is_whole => {
                let silent = self.windows_with_late(Late::Reported).next();
                assert_eq!(silent, None, "a window dropped late records in silence");
                let dropped = self.windows_with_late(Late::Dropped);
                let dropped: usize = dropped.map(|node| self.baseline.rows[node].len()).sum();
                assert_eq!(result.late_records, dropped as u64, "late records were miscounted");
                assert!(result.blocked_sources.is_empty(), "{:?}", result.blocked_sources);
            }
            Err(JobError::Late(late)) => _ = self.judge_late_error(late, is_whole),
            _ => {}
        }
    }

    /// Returns the window that it blames.
    fn judge_late_error(&self, late: &LateRecords, is_whole: bool) -> usize {
        let mut windows = self.windows_with_late(Late::Reported);
        let window = windows.find(|&node| *late.operator.name == name(node));
        let window = window.unwrap_or_else(|| panic!("no record should be lost there: {late}"));
        let rows = &self.baseline.rows[window];
        let expected = rows.len() as u64;
        assert!(late.count == expected || !is_whole, "{expected} are late, but: {late}");
        assert!(rows.iter().any(|row| row.1 == late.timestamp), "none had that time: {late}");
        assert!(late.timestamp <= late.watermark, "that record was on time: {late}");
        let mut feeders = (0..window).filter(|&node| self.plan.feeds(node, window));
        assert!(feeders.any(|node| *late.generator.name == name(node)), "not upstream: {late}");
        window
    }

    /// Says whether the output claims to have had all its records.
    fn judge_end(&self, index: usize) -> bool {
        let Some(end) = &self.report.ends[index] else { return false };
        match end.as_ref().map_err(|error| error.job_error().expect("the job has started")) {
            Ok(()) => {
                let mut lossy = self.windows_with_late(Late::Reported);
                let silent = lossy.find(|&window| self.plan.feeds(window, index));
                assert_eq!(silent, None, "output {index} was not told of late records");
                true
            }
            Err(JobError::Late(late)) => {
                let window = self.judge_late_error(late, true);
                assert!(self.plan.feeds(window, index), "output {index} lost nothing: {late}");
                true
            }
            Err(error) => {
                let cause = self.report.outcome.as_ref().err().map(JobError::to_string);
                assert_eq!(Some(error.to_string()), cause, "output {index} has another cause");
                false
            }
        }
    }

    fn judge_sink(&self, index: usize, sink: Sink, is_ordered: bool) {
        let is_whole = match sink {
            Sink::Collect { .. } => self.judge_end(index),
            _ => matches!(self.report.outcome, Ok(_) | Err(JobError::Late(_))),
        };
        let [got, expected] = [self.report, self.baseline].map(|run| by_key(&run.rows[index]));
        for (key, (mut got, mut expected)) in got.into_iter().zip(expected).enumerate() {
            let (len, expected_len) = (got.len(), expected.len());
            if is_ordered {
                let wrong = (0..len).find(|&at| got.get(at) != expected.get(at));
                assert_eq!(wrong, None, "sink {index}, key {key}: {got:?} for {expected:?}");
            } else {
                got.sort_unstable();
                expected.sort_unstable();
                let mut left = expected.iter();
                let stray = got.iter().find(|&row| !left.any(|other| other == row));
                assert_eq!(stray, None, "sink {index} got a wrong record, or one twice");
            }
            let is_complete = len == expected_len;
            assert!(is_complete || !is_whole, "sink {index}, key {key}: {len} of {expected_len}");
        }
    }
}

fn by_key(rows: &[Row]) -> Vec<Vec<Row>> {
    let mut keyed = vec![Vec::new(); KEYS as usize];
    rows.iter().for_each(|&row| keyed[key(row) as usize].push(row));
    keyed
}
