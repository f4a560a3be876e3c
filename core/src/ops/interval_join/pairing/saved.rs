//! An interval join in a checkpoint: an entry for each key that has records.

use alloc::format;
use alloc::string::String;
use core::hash::Hash;

use super::IntervalJoin;
use crate::ops::interval_join::function::{JoinFunction, Met};
use crate::ops::interval_join::side::{Place, Side};
use crate::plumbing::{Loader, Saver, Stateful};
use crate::state::Timeline;
use crate::{BoxError, Either, KeySelector};

impl<L, R, K, S, F> Stateful for IntervalJoin<L, R, K, S, F>
where
    S: KeySelector<Either<L, R>, Key = K>,
    K: Hash + Eq,
    F: JoinFunction<L, R>,
{
    type Key = K;
    type Value = L;
    type Other = R;

    fn kind(&self) -> String {
        let Side { least, most, .. } = self.left;
        let outer = if F::IS_OUTER { "outer " } else { "" };
        format!("{outer}interval join from {least} to {most}")
    }

    fn save_entries(&mut self, to: &mut impl Saver<K, L, R>) -> Result<(), BoxError> {
        for (_, key, buffers) in self.keys.iter().filter(|(.., buffers)| buffers.len > 0) {
            to.key(key)?;
            Self::save_side(&buffers.lefts, to, |to, left| to.value(left))?;
            Self::save_side(&buffers.rights, to, |to, right| to.other(right))?;
        }
        Ok(())
    }

    fn restore_entry(&mut self, key: K, from: &mut impl Loader<K, L, R>) -> Result<(), BoxError> {
        let slot = self.keys.restore(key)?;
        for is_left in [true, false] {
            for _ in 0..from.count()? {
                let (time, met) = (from.number()?, F::Met::default());
                if F::IS_OUTER && from.flag()? {
                    met.set();
                }
                let record = if is_left {
                    Either::Left(from.value()?)
                } else {
                    Either::Right(from.other()?)
                };
                self.buffer(record, met, time, slot);
            }
        }
        Ok(())
    }
}

impl<L, R, K, S, F: JoinFunction<L, R>> IntervalJoin<L, R, K, S, F> {
    /// The order of the records stands for their numbers of arrival.
    fn save_side<T, To: Saver<K, L, R>>(
        records: &Timeline<Place, (T, F::Met)>,
        to: &mut To,
        save: impl Fn(&mut To, &T) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        to.count(records.len() as u64);
        for (place, (record, met)) in records.iter() {
            to.number(place.time);
            if F::IS_OUTER {
                to.flag(!met.is_single());
            }
            save(to, record)?;
        }
        Ok(())
    }
}
