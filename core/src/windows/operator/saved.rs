//! The window operator in a checkpoint.

use alloc::format;
use alloc::string::String;

use super::WindowOperator;
use crate::plumbing::{LegalMarks, Loader, Saver, Stateful};
use crate::windows::function::WindowFunction;
use crate::windows::saved::SavedStore;
use crate::{BoxError, KeySelector};

impl<T, S, F, W, L> Stateful for WindowOperator<T, S, F, W, L>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    W: SavedStore<T, S, F>,
{
    type Key = S::Key;
    type Value = F::Value;
    type Other = F::Other;

    fn kind(&self) -> String {
        let kind = format!("{} over {}", self.cx.function.name(), self.store.describe());
        match (W::HAS_LATENESS, self.by_clock) {
            (false, _) => kind,
            (true, true) => format!("{kind} in processing time"),
            (true, false) => format!("{kind} and lateness {}", self.cx.time.lateness),
        }
    }

    fn save_common(
        &mut self,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        if self.by_clock {
            to.number(self.now);
        }
        Ok(())
    }

    fn save_entries(
        &mut self,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        self.store.save(&self.cx.function, to)
    }

    fn resume_at(&mut self, marks: LegalMarks) {
        self.resumed_at = Some(marks.watermark());
        if !self.by_clock {
            self.cx.time.watermark = marks.watermark();
        }
    }

    fn restore_common(
        &mut self,
        from: &mut impl Loader<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        if self.by_clock {
            self.now = self.now.max(from.number()?);
        }
        Ok(())
    }

    fn restore_entry(
        &mut self,
        key: S::Key,
        from: &mut impl Loader<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        self.store.restore(key, &mut self.cx, from)
    }

    fn finish_restoring(&mut self) {
        if let Some(passed) = self.store.passed() {
            self.now = self.now.max(passed.saturating_add(1));
        }
    }
}
