//! Aligned windows in a checkpoint: an entry for each key and window, unless panes have it.

use alloc::string::String;

use super::Aligned;
use crate::plumbing::{Loader, Malformed, Saver};
use crate::windows::function::WindowFunction;
use crate::windows::panes::{LINGERING, OPEN, QUEUE};
use crate::windows::saved::SavedStore;
use crate::windows::store::StoreContext;
use crate::windows::tiling::Tiling;
use crate::{BoxError, KeySelector};

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, const SLIDES: bool, G: Tiling>
    SavedStore<T, S, F> for Aligned<S::Key, F::Acc, SLIDES, G>
{
    fn describe(&self) -> String {
        self.tiling.describe() + if self.panes.is_some() { " in panes" } else { "" }
    }

    fn save(
        &self,
        function: &F,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        let panes = self.panes.as_ref().filter(|_| SLIDES);
        for (id, entries) in self.windows.iter() {
            for (key, acc) in entries {
                to.key(key)?;
                if panes.is_some() {
                    to.count(LINGERING);
                }
                G::save_id(id, to);
                function.save(acc, to)?;
            }
        }
        match panes {
            Some(panes) if SLIDES => panes.save(function, to),
            _ => Ok(()),
        }
    }

    fn restore(
        &mut self,
        key: S::Key,
        cx: &mut StoreContext<S, F>,
        from: &mut impl Loader<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        if SLIDES && let Some(panes) = &mut self.panes {
            match from.count()? {
                LINGERING => {}
                OPEN => return panes.restore_open(key, &mut cx.function, cx.time, from),
                QUEUE => return panes.restore_queue(key, &mut cx.function, cx.time, from),
                _ => return Err(Malformed.into()),
            }
        }
        let id = G::load_id(from)?;
        let (slot, is_new) = self.windows.open(id);
        if is_new {
            Malformed::unless(self.tiling.is_id(id))?;
            if cx.time.is_due(self.tiling.window_of(id).last) {
                self.lingering.push(id);
            } else {
                Malformed::unless(self.panes.is_none())?;
                self.unfired.push(id);
            }
        }
        Ok(self.windows.restore(slot, key, cx.function.load(from)?)?)
    }

    fn passed(&self) -> Option<i64> {
        self.panes.as_ref().filter(|_| SLIDES)?.passed()
    }
}
