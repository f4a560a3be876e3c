//! The arithmetic of tumbling and sliding windows.

use alloc::format;
use alloc::string::String;

use super::Window;
use super::store::WindowTime;
use crate::plumbing::Resolution;
use crate::time::clamp;

/// Windows of `size` that start every `slide`. Each is known by its start, which near the ends of
/// time does not fit in an `i64`.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    size: i64,
    slide: i64,
    /// The least start that is not negative.
    phase: i64,
    /// `size / slide`.
    whole: i64,
    /// `size % slide`.
    rest: i64,
}

/// A longest stretch of time in which no window starts or ends. There are at most two per slide.
#[derive(Clone, Copy)]
pub(super) struct Pane {
    pub(super) from: i64,
    /// Included.
    pub(super) to: i64,
    /// The first window that holds the pane.
    pub(super) earliest: i128,
    /// The last. It is before `earliest` if no window does.
    pub(super) latest: i128,
}

impl Pane {
    #[inline(always)]
    pub(super) fn contains(&self, time: i64) -> bool {
        (self.from..=self.to).contains(&time)
    }

    /// Whether it lies in a gap between two windows.
    #[inline(always)]
    pub(super) fn has_no_window(&self) -> bool {
        self.latest < self.earliest
    }
}

impl Grid {
    /// `size` and `slide` must be positive.
    pub(super) fn new(size: i64, slide: i64, offset: i64) -> Self {
        Self {
            size,
            slide,
            phase: offset.rem_euclid(slide),
            whole: size / slide,
            rest: size % slide,
        }
    }

    pub(super) fn describe(self) -> String {
        let Self { size, slide, phase, .. } = self;
        match size == slide {
            true => format!("tumbling windows of {size} with offset {phase}"),
            false => format!("sliding windows of {size} every {slide} with offset {phase}"),
        }
    }

    /// Whether a window starts there, and holds a timestamp.
    pub(super) fn is_start(self, start: i128) -> bool {
        let least = i128::from(i64::MIN) - i128::from(self.size - 1);
        (least..=i64::MAX.into()).contains(&start)
            && start.rem_euclid(self.slide.into()) == self.phase.into()
    }

    /// The most windows that follow one, and hold a timestamp of it.
    pub(super) fn reach(self) -> u64 {
        ((self.size - 1) / self.slide).cast_unsigned()
    }

    pub(super) fn before(self, start: i128) -> i128 {
        start - i128::from(self.slide)
    }

    pub(super) fn overlaps(self) -> bool {
        self.size > self.slide
    }

    #[inline]
    pub(super) fn after(self, start: i128) -> i128 {
        start + i128::from(self.slide)
    }

    /// How many slides fit between `start` and `later`, which is less than a window's size after it.
    #[inline]
    pub(super) fn steps(self, start: i128, later: i128) -> u64 {
        (later - start) as u64 / self.slide.cast_unsigned()
    }

    #[inline]
    pub(super) fn window(self, start: i128) -> Window {
        Window::new(clamp(start), clamp(start + i128::from(self.size - 1)))
    }

    #[inline]
    pub(super) fn pane(self, time: i64) -> Pane {
        let into = time.rem_euclid(self.slide) - self.phase;
        let into = if into < 0 { into + self.slide } else { into };
        let latest = i128::from(time) - i128::from(into);
        // Windows end `rest` into each slide, which splits it in two. The first part is in one
        // window more.
        let is_first = into < self.rest;
        let part = if is_first { 0..self.rest } else { self.rest..self.slide };
        let earlier = self.whole - i64::from(!is_first);
        Pane {
            from: time.saturating_sub(into - part.start),
            to: time.saturating_add(part.end - 1 - into),
            earliest: latest - i128::from(earlier * self.slide),
            latest,
        }
    }

    /// `pane` with its first window that has not expired as its earliest. Its latest must be live.
    pub(super) fn without_expired(self, pane: Pane, time: WindowTime) -> Pane {
        if !time.is_expired(self.window(pane.earliest).last) {
            return pane;
        }
        // The windows up to this start have expired. The latest has not, so nothing was cut off.
        let expired =
            i128::from(time.watermark) - i128::from(time.lateness) - i128::from(self.size - 1);
        let skipped = self.steps(pane.earliest, expired) + 1;
        Pane { earliest: pane.earliest + i128::from(skipped) * i128::from(self.slide), ..pane }
    }

    /// The watermarks at which a window fires or expires.
    pub(super) fn resolution(self, lateness: i64) -> Resolution {
        if self.size < self.slide {
            // Whether a record between two windows counts as late depends on the exact watermark.
            return Resolution::all();
        }
        [0, lateness].into_iter().fold(Resolution::none(), |resolution, delay| {
            let at = i128::from(self.phase) + i128::from(self.size - 1) + i128::from(delay);
            resolution.with_boundaries(self.slide, clamp(at % i128::from(self.slide)))
        })
    }

    /// The last timestamps of the panes, unless some lie in no window.
    pub(super) fn pane_ends(self) -> Option<Resolution> {
        let ends = self.resolution(0).with_boundaries(self.slide, self.phase - 1);
        (self.size >= self.slide).then_some(ends)
    }
}
