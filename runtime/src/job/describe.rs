//! What a job holds and waits for, in words, for the message of a wait that failed.

use super::{OperatorMetrics, StageMetrics};

/// A line or a few for each operator.
pub(super) fn describe(stages: &[StageMetrics]) -> String {
    let lines = stages.iter().map(|stage| format!("\n  {}", describe_stage(stage, stages)));
    format!("operators:{}", String::from_iter(lines))
}

fn describe_stage(stage: &StageMetrics, all: &[StageMetrics]) -> String {
    let OperatorMetrics {
        operator, records_in, records_out, timers, watermark, late_records, ..
    } = stage.metrics();
    let mut text = format!("{operator}: {records_in} in, {records_out} out");
    if late_records > 0 {
        text += &format!(", {late_records} dropped as late");
    }
    if stage.readings().all(|reading| reading.finished) {
        return text + ", finished";
    }
    if stage.timed {
        text += &format!(", {}", show_watermark(watermark));
    }
    if stage.readings().all(|reading| reading.marks.is_idle()) {
        text += ", idle";
    }
    if stage.readings().any(|reading| reading.held_since.is_some()) {
        text += ", held back";
    }
    if timers > 0 {
        text += &format!(", pending timers: {timers}");
    }
    if let Some(time) = stage.readings().filter_map(|reading| reading.next_timer).min() {
        text += &format!("\n    waits for processing time {time}");
    }
    if let Some(slowest) = slowest_generator(stage, all).filter(|_| timers > 0) {
        text += &format!("\n    its watermark is held back by {slowest}");
    }
    text
}

/// The generator subtask that is furthest behind, among those that `stage` waits for.
fn slowest_generator(stage: &StageMetrics, all: &[StageMetrics]) -> Option<String> {
    let generators = all.iter().filter(|other| stage.generators.contains(&other.id));
    let subtasks = generators.flat_map(|generator| {
        let readings = generator.readings().enumerate();
        let active = readings.filter(|(_, reading)| !reading.marks.is_idle() && !reading.finished);
        active.map(|(subtask, reading)| (&generator.origin, subtask, reading.marks.watermark()))
    });
    let (origin, subtask, watermark) = subtasks.min_by_key(|&(_, _, watermark)| watermark)?;
    Some(format!("{origin}, subtask {subtask}: {}", show_watermark(watermark)))
}

fn show_watermark(watermark: i64) -> String {
    match watermark {
        i64::MIN => "no watermark yet".to_owned(),
        time => format!("watermark {time}"),
    }
}
