//! Firing and dropping the windows that are due.

use core::hash::Hash;

use super::Triggered;
use super::key::{Span, Step};
use crate::BoxError;
use crate::plumbing::Outlet;
use crate::windows::function::WindowFunction;
use crate::windows::store::WindowTime;
use crate::windows::{Firing, Windowed};

impl<K: Hash + Eq + Clone, A, L> Triggered<K, A, L> {
    /// The next step that the watermark or the clock has made due, with the slot of its key.
    pub(super) fn pop_due(&mut self, time: WindowTime) -> Option<(usize, Step, Span)> {
        if let Some((_, slot)) = self.steps.pop_due(time.watermark) {
            let goes_by_watermark = self.goes_by_watermark();
            let (_, step, span) = self.keys.value(slot).next_step(time, goes_by_watermark)?;
            return Some((slot, step, span));
        }
        let (_, slot) = self.alarms.pop_due(self.clock)?;
        let (_, span) = self.keys.value(slot).early.first()?;
        Some((slot, Step::FireEarly, span))
    }

    /// Emits a window that lives on.
    pub(super) fn emit_live<T, F: WindowFunction<T, K, Acc = A>>(
        &mut self,
        (slot, span, firing): (usize, Span, Firing),
        function: &mut F,
        out: &mut Outlet<F::Out>,
    ) -> Result<(), BoxError> {
        let (key, windows) = self.keys.get(slot);
        let value = &mut windows.get(span).expect("a window that fires is live").acc;
        let result = Windowed { key: key.clone(), window: span.window().fired(firing), value };
        function.emit_again(result, &mut out.at(self.is_timed.then_some(span.last)))
    }

    pub(super) fn take_step<T, F: WindowFunction<T, K, Acc = A>>(
        &mut self,
        (slot, step, span): (usize, Step, Span),
        function: &mut F,
        time: WindowTime,
        out: &mut Outlet<F::Out>,
    ) -> Result<(), BoxError> {
        let windows = self.keys.value(slot);
        windows.disarm(span);
        let live = windows.get(span).expect("a step is for a live window");
        if step == Step::FireEarly {
            live.earliness.has_fired = true;
            self.reschedule(slot, time);
            return self.emit_live((slot, span, Firing::Early), function, out);
        }
        let value = if step == Step::Complete && !time.is_expired(span.last) {
            let copy = function.copy(&live.acc);
            windows.unfired_from = Span { start: span.start + 1, ..span };
            copy
        } else {
            self.len -= 1;
            windows.remove(span).expect("it was there just now").acc
        };
        let released = self.reschedule(slot, time);
        if step == Step::Expire {
            function.discard(value);
            return Ok(());
        }
        let key = released.unwrap_or_else(|| self.keys.get(slot).0.clone());
        let result = Windowed { key, window: span.window(), value };
        function.emit(result, &mut out.at(self.is_timed.then_some(span.last)))
    }
}
