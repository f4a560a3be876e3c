//! Whether what came of a job is what the promises allow.

use catchment::{JobError, JobStatus};

use super::fault::Site;
use super::ledger::PLANNED;
use super::operators::name;
use super::plan::{Kind, Mode, Node, Plan, Sink, Source};
use super::reference::{self, Row};
use super::run::Report;

pub(super) fn judge(plan: &Plan, report: &Report) {
    judge_outcome(plan, report);
    let read = report.story.stopped.then_some(&report.rows[..]);
    let expected = reference::evaluate(plan, read);
    for (index, node) in plan.nodes.iter().enumerate() {
        match node.kind {
            Kind::Source { style, .. } => judge_source(plan, report, index, style),
            Kind::Op(_) => {}
            Kind::Sink(sink) => judge_sink(plan, report, index, sink, &expected[index]),
        }
    }
}

fn judge_outcome(plan: &Plan, report: &Report) {
    let Report { outcome, story, .. } = report;
    let failure = plan.fault.zip(story.strike).filter(|(fault, _)| fault.action.fails());
    let status = match (outcome, failure) {
        (Ok(()), None) => JobStatus::Finished,
        (Ok(()), Some((_, strike))) => {
            // A job's outcome does not wait for a source that it wants no more of.
            let unwanted = story.stopped || has_dropped_reader(plan, report);
            assert!(strike.on_source_thread && unwanted, "the failure was lost: {strike:?}");
            JobStatus::Finished
        }
        (Err(JobError::Cancelled | JobError::Abandoned), _) if story.cancelled => {
            JobStatus::Cancelled
        }
        (Err(JobError::Spawn(_)), Some((fault, _))) if fault.site == Site::Spawn => return,
        (Err(JobError::Failed(failure)), Some((_, strike))) => {
            assert_eq!(failure.message, PLANNED);
            assert_eq!(failure.error.is_some(), strike.returned_error);
            let is_blamed = strike.node.is_none_or(|node| *failure.operator.name == name(node))
                && strike.subtask.is_none_or(|subtask| failure.subtask == subtask);
            assert!(is_blamed, "{failure}, but the fault was {strike:?}");
            JobStatus::Failed
        }
        (Err(error), _) => panic!("the job ended with the wrong cause: {error}"),
    };
    let seen = story.after_cancel.iter().copied().chain(story.job.iter().map(|job| job.status()));
    seen.for_each(|seen| assert_eq!(seen, status, "the status changed after it was final"));
}

fn has_dropped_reader(plan: &Plan, report: &Report) -> bool {
    let is_output = |node: &Node| matches!(node.kind, Kind::Sink(Sink::Collect { .. }));
    plan.nodes.iter().zip(&report.ends).any(|(node, end)| is_output(node) && end.is_none())
}

fn has_own_threads(plan: &Plan, style: Source) -> bool {
    plan.mode != Mode::Simulated && matches!(style, Source::Blocking | Source::Iter)
}

/// What a source has read goes through, even if the job is stopped.
fn judge_source(plan: &Plan, report: &Report, index: usize, style: Source) {
    let node = &plan.nodes[index];
    let is_live = (0..plan.nodes.len()).any(|sink| {
        matches!(plan.nodes[sink].kind, Kind::Sink(_))
            && plan.any_upstream(sink, &|other| std::ptr::eq(other, node))
    });
    let (read, passed) = (report.counts[index], report.rows[index].len());
    if is_live && report.outcome.is_ok() && !has_dropped_reader(plan, report) {
        // A read on a source's own thread can return after the stop.
        let late = if has_own_threads(plan, style) { node.width } else { 0 };
        assert!(passed + late >= read, "source {index} read {read} and passed on {passed}");
    }
}

fn judge_sink(plan: &Plan, report: &Report, index: usize, sink: Sink, expected: &[Row]) {
    let is_whole = match (sink, &report.ends[index]) {
        (Sink::Collect { .. }, Some(Err(error))) => {
            let cause = report.outcome.as_ref().map_err(JobError::to_string);
            assert_eq!(Err(error), cause.as_ref(), "output {index} has another cause than its job");
            false
        }
        (Sink::Collect { .. }, end) => end.is_some(),
        (Sink::User { .. }, _) => {
            let all_finished = report.counts[index] == plan.nodes[index].width;
            assert!(all_finished || report.outcome.is_err(), "sink {index} did not finish once");
            all_finished
        }
        (Sink::Snapshot | Sink::ForEach { .. }, _) => report.outcome.is_ok(),
    };

    let (mut got, mut expected) = (report.rows[index].clone(), expected.to_vec());
    if is_whole {
        assert_eq!(got.len(), expected.len(), "sink {index} has the wrong number of records");
    }
    let mixes = |node: &Node| node.width > 1 || node.inputs.len() > 1 || node.uses_event_time();
    if plan.any_upstream(index, &mixes) {
        got.sort_unstable();
        expected.sort_unstable();
        let mut left = expected.iter();
        let stray = got.iter().find(|&row| !left.any(|other| other == row));
        assert_eq!(stray, None, "sink {index} got a record that it should not, or got it twice");
    } else {
        assert!(expected.starts_with(&got), "sink {index} got {got:?} for {expected:?}");
    }

    let lags = |node: &Node| match node.kind {
        Kind::Source { style, .. } => has_own_threads(plan, style),
        _ => node.uses_event_time(),
    };
    if let Some(lens) = &report.at_barrier
        && !matches!(sink, Sink::Collect { .. })
        && !plan.any_upstream(index, &lags)
    {
        assert_eq!(lens[index], expected.len(), "the barrier came before sink {index} had all");
    }
}
