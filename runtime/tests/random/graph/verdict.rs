//! Whether what came of a job is what the promises allow.

use catchment::JobError;

use super::plan::{Finale, Kind, Node, Op, Plan, Sink, Source};
use super::reference;
use super::run::Report;
use crate::common::{Mode, Row, judge_outcome, name};

pub(super) fn judge(plan: &Plan, report: &Report) {
    let is_unwanted = report.story.stopped || has_dropped_reader(plan, report);
    judge_outcome(plan.fault, &report.story, report.outcome.as_ref().err(), is_unwanted);
    assert!(!matches!(report.outcome, Err(JobError::Late(_))), "no record here is late");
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

fn has_dropped_reader(plan: &Plan, report: &Report) -> bool {
    let is_output = |node: &Node| matches!(node.kind, Kind::Sink(Sink::Collect { .. }));
    plan.nodes.iter().zip(&report.ends).any(|(node, end)| is_output(node) && end.is_none())
}

fn has_own_threads(plan: &Plan, style: Source) -> bool {
    plan.engine.mode != Mode::Simulated && matches!(style, Source::Blocking | Source::Iter)
}

/// What a source has read goes through, even if the job is stopped, or the result names it.
fn judge_source(plan: &Plan, report: &Report, index: usize, style: Source) {
    let node = &plan.nodes[index];
    let is_live = (0..plan.nodes.len()).any(|sink| {
        matches!(plan.nodes[sink].kind, Kind::Sink(_))
            && plan.any_upstream(sink, &|other| std::ptr::eq(other, node))
    });
    let (read, passed) = (report.counts[index], report.rows[index].len());
    let Ok(result) = &report.outcome else { return };
    let is_named = result.blocked_sources.iter().any(|source| *source.name == name(index));
    let may_block = report.story.stopped && has_own_threads(plan, style);
    assert!(may_block || !is_named, "source {index} is said to be blocked");
    if is_live && !has_dropped_reader(plan, report) {
        let in_flight = if is_named { node.width } else { 0 };
        assert!(passed + in_flight >= read, "source {index} read {read} and passed on {passed}");
        let is_blocked = plan.finale == Some(Finale::Stop) && report.blocked.contains(&index);
        assert!(is_named || !is_blocked, "source {index} is blocked, and nobody is told");
    }
}

fn judge_sink(plan: &Plan, report: &Report, index: usize, sink: Sink, expected: &[Row]) {
    let is_whole = match (sink, &report.ends[index]) {
        (Sink::Collect { .. }, Some(Err(error))) => {
            let cause = report.outcome.as_ref().err().map(JobError::to_string);
            assert_eq!(
                Some(error),
                cause.as_ref(),
                "output {index} has another cause than its job"
            );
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
    let mixes = |node: &Node| {
        let is_unordered = matches!(node.kind, Kind::Op(Op::Lookup { is_ordered: false, .. }));
        node.width > 1 || node.inputs.len() > 1 || node.uses_event_time() || is_unordered
    };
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
