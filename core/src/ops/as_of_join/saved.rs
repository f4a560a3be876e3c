//! An as-of join in a checkpoint: an entry for each record.

use alloc::format;
use alloc::string::String;

use super::AsOfJoin;
use crate::plumbing::{Loader, Malformed, Saver, Stateful};
use crate::{BoxError, KeySelector};

/// What an entry holds.
const LEFT: u64 = 0;
const RIGHT: u64 = 1;
const CURRENT: u64 = 2;

impl<L, R, A, B, F> Stateful for AsOfJoin<L, R, A, B, F>
where
    A: KeySelector<L>,
    B: KeySelector<R, Key = A::Key>,
{
    type Key = A::Key;
    type Value = L;
    type Other = R;

    fn kind(&self) -> String {
        self.within.map_or("as-of join".into(), |within| format!("as-of join within {within}"))
    }

    fn save_entries(&mut self, to: &mut impl Saver<A::Key, L, R>) -> Result<(), BoxError> {
        self.lefts.try_for_each(|time, left| {
            to.key(&self.selectors.0.key(left).into_owned())?;
            to.count(LEFT);
            to.number(time);
            to.value(left)
        })?;
        self.rights.try_for_each(|time, right| {
            to.key(&self.selectors.1.key(right).into_owned())?;
            to.count(RIGHT);
            to.number(time);
            to.other(right)
        })?;
        for (slot, key, right) in self.current.iter() {
            let Some(right) = right else { continue };
            to.key(key)?;
            to.count(CURRENT);
            // There is one if the join has a reach, and else none.
            self.ends.times_of(slot).for_each(|end| to.number(end));
            to.other(right)?;
        }
        Ok(())
    }

    fn restore_entry(
        &mut self,
        key: A::Key,
        from: &mut impl Loader<A::Key, L, R>,
    ) -> Result<(), BoxError> {
        match from.count()? {
            LEFT => self.lefts.push(from.number()?, from.value()?),
            RIGHT => self.rights.push(from.number()?, from.other()?),
            CURRENT => {
                let slot = self.current.restore(key)?;
                if self.within.is_some() {
                    self.ends.register(from.number()?, slot);
                }
                *self.current.value(slot) = Some(from.other()?);
            }
            _ => return Err(Malformed.into()),
        }
        Ok(())
    }
}
