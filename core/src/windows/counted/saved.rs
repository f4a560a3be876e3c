//! Count windows in a checkpoint: an entry for each key.

use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;

use super::{Counted, Disjoint, Keys, Refolding, Sharing, Staggered};
use crate::plumbing::{Loader, Malformed, Saver};
use crate::windows::function::WindowFunction;
use crate::windows::queue::Queue;
use crate::windows::saved::SavedStore;
use crate::windows::store::StoreContext;
use crate::{BoxError, KeySelector};

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> SavedStore<T, S, F>
    for Counted<T, S::Key, F::Acc>
{
    const HAS_LATENESS: bool = false;

    fn describe(&self) -> String {
        let panes = if let Keys::Sharing(_) = self.keys { " in panes" } else { "" };
        format!("count windows of {} every {}{panes}", self.size, self.slide)
    }

    fn save(
        &self,
        function: &F,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        match &self.keys {
            Keys::Disjoint(keys) => {
                keys.iter().try_for_each(|(_, key, Disjoint { since_firing, acc })| {
                    to.key(key)?;
                    to.count(*since_firing);
                    to.flag(acc.is_some());
                    acc.iter().try_for_each(|acc| function.save(acc, to))
                })
            }
            Keys::Sharing(keys) => {
                keys.iter().try_for_each(|(_, key, Sharing { since_firing, panes, next })| {
                    to.key(key)?;
                    to.count(*since_firing);
                    panes.save(*next, function, to)
                })
            }
            Keys::Refolding(keys) => {
                keys.iter().try_for_each(|(_, key, Refolding { since_firing, records })| {
                    to.key(key)?;
                    to.count(*since_firing);
                    to.count(records.len() as u64);
                    records.iter().try_for_each(|record| F::save_record(record, to))
                })
            }
            Keys::Staggered(keys) => {
                keys.iter().try_for_each(|(_, key, Staggered { since_firing, open })| {
                    to.key(key)?;
                    to.count(*since_firing);
                    to.count(open.len() as u64);
                    open.iter().try_for_each(|acc| function.save(acc, to))
                })
            }
        }
    }

    fn restore(
        &mut self,
        key: S::Key,
        cx: &mut StoreContext<S, F>,
        from: &mut impl Loader<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        let Self { size, slide, .. } = *self;
        let since_firing = from.count()?;
        Malformed::unless(since_firing < slide)?;
        match &mut self.keys {
            Keys::Disjoint(keys) => {
                let slot = keys.restore(key)?;
                let acc = from.flag()?.then(|| cx.function.load(from)).transpose()?;
                *keys.value(slot) = Disjoint { since_firing, acc };
            }
            Keys::Sharing(keys) => {
                let slot = keys.restore(key)?;
                let next = keys.value(slot).next;
                let panes = Queue::load(next, (size - 1) / slide, &mut cx.function, from)?;
                *keys.value(slot) = Sharing { since_firing, panes, next };
            }
            Keys::Refolding(keys) => {
                let slot = keys.restore(key)?;
                let records = load_all(from.count()?, size, || F::load_record(from))?;
                self.buffered += records.len();
                *keys.value(slot) = Refolding { since_firing, records };
            }
            Keys::Staggered(keys) => {
                let slot = keys.restore(key)?;
                let open =
                    load_all(from.count()?, size.div_ceil(slide), || cx.function.load(from))?;
                *keys.value(slot) = Staggered { since_firing, open };
            }
        }
        Ok(())
    }
}

/// Reads `len` items, which must be no more than `most`.
fn load_all<T>(
    len: u64,
    most: u64,
    mut load: impl FnMut() -> Result<T, BoxError>,
) -> Result<VecDeque<T>, BoxError> {
    Malformed::unless(len <= most)?;
    let mut all = VecDeque::new();
    for _ in 0..len {
        all.push_back(load()?);
    }
    Ok(all)
}
