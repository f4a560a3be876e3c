//! The model's watermark: that of several inputs, which go idle, come back and finish.

use super::plan::{self, Record};

pub(super) struct EventTime {
    /// `None` for one that has finished.
    inputs: Vec<Option<Input>>,
    pub(super) watermark: i64,
}

struct Input {
    lag: i64,
    idle_timeout: Option<i64>,
    watermark: i64,
    is_idle: bool,
    /// When its last record came, by the clock.
    last_heard: i64,
}

impl EventTime {
    pub(super) fn new(inputs: &[plan::Input]) -> Self {
        let input = |&plan::Input { lag, idle_timeout, .. }| {
            Some(Input { lag, idle_timeout, watermark: i64::MIN, is_idle: false, last_heard: 0 })
        };
        Self { inputs: inputs.iter().map(input).collect(), watermark: i64::MIN }
    }

    /// An idle input counts again just before whatever it sends next, be that a record or its end.
    pub(super) fn wake(&mut self, input: usize) {
        self.inputs[input].as_mut().expect("it is open").is_idle = false;
        self.update();
    }

    /// The record has been processed.
    pub(super) fn pass(&mut self, input: usize, record: Record, now: i64) {
        let input = self.inputs[input].as_mut().expect("it is open");
        input.watermark = input.watermark.max(record.time - input.lag - 1);
        input.last_heard = now;
        self.update();
    }

    pub(super) fn mark_idle(&mut self, input: usize) {
        self.inputs[input].as_mut().expect("it is open").is_idle = true;
        self.update();
    }

    pub(super) fn finish(&mut self, input: usize) {
        self.wake(input);
        self.inputs[input] = None;
        self.update();
    }

    pub(super) fn see_clock(&mut self, now: i64) {
        for input in self.inputs.iter_mut().flatten() {
            input.is_idle |= input.idle_timeout.is_some_and(|wait| input.last_heard + wait <= now);
        }
        self.update();
    }

    /// An input counts unless it has finished, is idle, or has come back behind.
    fn update(&mut self) {
        let open = || self.inputs.iter().flatten();
        let next = if open().all(|input| input.is_idle) {
            open().map(|input| input.watermark).max()
        } else {
            let active = open().filter(|input| !input.is_idle).map(|input| input.watermark);
            active.filter(|&watermark| watermark >= self.watermark).min()
        };
        self.watermark = self.watermark.max(next.unwrap_or(i64::MIN));
    }
}
