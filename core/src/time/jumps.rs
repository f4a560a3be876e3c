//! Keeping a wrong timestamp from carrying the watermark away.

use alloc::string::String;
use core::time::Duration;

use super::watermarks::{RuleLoader, RuleSaver, prepare_inner};
use super::{TimeError, TimeUnit, WatermarkGenerator};
use crate::BoxError;

/// The rule of [`Watermarks::with_max_jump`](super::Watermarks::with_max_jump).
#[derive(Clone, Debug)]
pub struct MaxJump<G> {
    inner: G,
    bound: Duration,
    /// The same in the job's unit, once that is known.
    max: i64,
    /// The highest that was let through, or `i64::MIN`.
    watermark: i64,
    /// The latest proposal, if that went too far.
    doubted: Option<i64>,
}

impl<G> MaxJump<G> {
    pub(super) fn new(inner: G, bound: Duration) -> Self {
        Self { inner, bound, max: 0, watermark: i64::MIN, doubted: None }
    }

    #[inline(always)]
    fn limit(&mut self, proposed: i64) -> i64 {
        if proposed <= self.watermark.saturating_add(self.max) && self.watermark > i64::MIN {
            self.watermark = self.watermark.max(proposed);
            self.doubted = None;
        } else {
            self.doubt(proposed);
        }
        self.watermark
    }

    #[cold]
    fn doubt(&mut self, proposed: i64) {
        let Some(before) = self.doubted.replace(proposed) else { return };
        if self.watermark > i64::MIN {
            self.watermark += self.max;
            return;
        }
        // The first two have only each other to go by.
        self.watermark = before.min(proposed);
        if proposed <= self.watermark.saturating_add(self.max) {
            (self.watermark, self.doubted) = (proposed, None);
        }
    }
}

impl<T, G: WatermarkGenerator<T>> WatermarkGenerator<T> for MaxJump<G> {
    #[inline(always)]
    fn on_event(&mut self, record: &T, timestamp: i64) -> Option<i64> {
        self.inner.on_event(record, timestamp).map(|proposed| self.limit(proposed))
    }

    fn prepare(&mut self, unit: TimeUnit) -> Result<(), TimeError> {
        self.max = unit.positive_count("maximum jump", self.bound)?;
        prepare_inner(&mut self.inner, unit)
    }

    fn on_advance(&mut self, watermark: i64) {
        self.watermark = self.watermark.max(watermark);
        self.inner.on_advance(watermark);
    }

    fn describe(&self, kind: &mut String) {
        self.inner.describe(kind);
        kind.push_str(" with a maximum jump");
    }

    fn save(&self, to: &mut RuleSaver<'_>) -> Result<(), BoxError> {
        to.number(self.watermark);
        to.optional_number(self.doubted);
        self.inner.save(to)
    }

    fn restore(&mut self, from: &mut RuleLoader<'_>) -> Result<(), BoxError> {
        self.watermark = from.number()?;
        self.doubted = from.optional_number()?;
        self.inner.restore(from)
    }
}
