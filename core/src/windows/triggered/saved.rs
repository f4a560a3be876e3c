//! Windows that fire early, in a checkpoint: an entry for each key.

use alloc::format;
use alloc::string::String;

use super::key::{Earliness, Live, Span};
use super::{Trigger, Triggered};
use crate::plumbing::{Loader, Malformed, Saver};
use crate::windows::function::WindowFunction;
use crate::windows::layout::Layout;
use crate::windows::saved::SavedStore;
use crate::windows::store::StoreContext;
use crate::{BoxError, KeySelector};

impl<T, S, F, L> SavedStore<T, S, F> for Triggered<S::Key, F::Acc, L>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    L: Layout<T>,
{
    const HAS_LATENESS: bool = !L::IS_GLOBAL;

    fn describe(&self) -> String {
        let period = match self.trigger {
            Trigger::Records(count) => format!("{count} records"),
            Trigger::Watermark(period) => format!("{period} of event time"),
            Trigger::Clock(period) => format!("{period} of processing time"),
        };
        format!("{} (early every {period})", self.layout.describe())
    }

    fn save(
        &self,
        function: &F,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        for (_, key, windows) in self.keys.iter() {
            to.key(key)?;
            // The key's next subtask may have had no record to tell this by.
            to.flag(self.is_timed);
            to.count(windows.iter().count() as u64);
            for (span, Live { acc, earliness }) in windows.iter() {
                to.number(span.start);
                to.number(span.last);
                if let Trigger::Records(_) = self.trigger {
                    to.count(earliness.records);
                } else {
                    to.flag(earliness.has_fired);
                    to.optional_number(earliness.due);
                }
                function.save(acc, to)?;
            }
        }
        Ok(())
    }

    fn restore(
        &mut self,
        key: S::Key,
        cx: &mut StoreContext<S, F>,
        from: &mut impl Loader<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        let slot = self.keys.restore(key)?;
        self.is_timed = from.flag()?;
        let windows = self.keys.value(slot);
        windows.unfired_from = Span::first_ending_at(cx.time.watermark.saturating_add(1));
        let mut previous: Option<Span> = None;
        for _ in 0..from.count()? {
            let span = Span { start: from.number()?, last: from.number()? };
            let follows = |previous: Span| {
                if L::MERGES { previous.last < span.start } else { previous < span }
            };
            Malformed::unless(span.start <= span.last && previous.is_none_or(follows))?;
            previous = Some(span);

            let mut earliness = Earliness::default();
            if let Trigger::Records(_) = self.trigger {
                earliness.records = from.count()?;
            } else {
                earliness.has_fired = from.flag()?;
                earliness.due = from.optional_number()?;
            }
            windows.insert(span, Live { acc: cx.function.load(from)?, earliness });
            self.len += 1;
        }
        self.reschedule(slot, cx.time);
        Ok(())
    }
}
