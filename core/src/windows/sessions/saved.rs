//! Sessions in a checkpoint: an entry for each key.

use alloc::string::String;

use super::{Session, Sessions};
use crate::plumbing::{Loader, Malformed, Saver};
use crate::time::TimeError;
use crate::windows::function::WindowFunction;
use crate::windows::saved::SavedStore;
use crate::windows::store::StoreContext;
use crate::{BoxError, KeySelector};

impl<T, S, F, G> SavedStore<T, S, F> for Sessions<S::Key, F::Acc, G>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    G: FnMut(&T) -> Result<i64, TimeError>,
{
    fn describe(&self) -> String {
        self.gaps.describe()
    }

    fn save(
        &self,
        function: &F,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        for (_, key, sessions) in self.keys.iter() {
            to.key(key)?;
            to.count(sessions.live.len() as u64);
            for (last, session) in sessions.live.iter() {
                to.number(session.start);
                to.number(last);
                function.save(&session.acc, to)?;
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
        let sessions = self.keys.value(slot);
        sessions.fired = cx.time.watermark;
        let mut previous = None;
        for _ in 0..from.count()? {
            let (start, last) = (from.number()?, from.number()?);
            Malformed::unless(previous < Some(start) && start <= last)?;
            previous = Some(last);
            sessions.live.insert(last, Session { start, acc: cx.function.load(from)? });
            self.len += 1;
        }
        self.reschedule(slot, cx.time);
        Ok(())
    }
}
