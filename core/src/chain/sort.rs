//! Putting a chain's records in order of event time.

use alloc::boxed::Box;
use core::fmt;

use super::stage::OnLate;
use super::{Chain, KeyedChain};
use crate::time::Untimed;
use crate::{KeySelector, OutputTag, ops};

/// A keyed chain that is to be sorted, from [`KeyedChain::sort_by_time`].
#[must_use = "nothing is sorted until `into_keyed` or `into_chain` is called"]
pub struct SortedChain<'a, In, T, S, Time = Untimed> {
    keyed: KeyedChain<'a, In, T, S, Time>,
    late: Option<OutputTag<T>>,
    on_late: OnLate,
}

impl<'a, In, T, S, Time> KeyedChain<'a, In, T, S, Time> {
    /// Puts each key's records in order of their timestamps. Equals keep their order of arrival.
    ///
    /// A record is held until the watermark reaches its timestamp, and is late if that has happened
    /// before it comes.
    ///
    /// ```
    /// # use catchment_core::chain::Chain;
    /// let mut sorted = Vec::new();
    /// let chain = Chain::<char>::timed(|| 0).key_by(|_| ()).sort_by_time().into_chain();
    /// let mut pipeline = chain.for_each(|letter| sorted.push(letter))?;
    /// [('b', 2), ('a', 1), ('c', 2)].into_iter().try_for_each(|(c, at)| pipeline.push_at(c, at))?;
    /// pipeline.finish()?;
    /// assert_eq!(sorted, ['a', 'b', 'c']);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn sort_by_time(self) -> SortedChain<'a, In, T, S, Time> {
        SortedChain { keyed: self, late: None, on_late: OnLate::Fail }
    }
}

impl<'a, In: 'a, T: Send + 'static, S: KeySelector<T>, Time> SortedChain<'a, In, T, S, Time> {
    /// Sends late records to a [side output](Chain::side_output) of [`into_chain`](Self::into_chain),
    /// as [for windows](super::WindowedChain::side_output_late_data).
    pub fn side_output_late_data(self, tag: OutputTag<T>) -> Self {
        Self { late: Some(tag), on_late: OnLate::Fail, ..self }
    }

    /// Drops late records, as [for windows](super::WindowedChain::drop_late_data).
    pub fn drop_late_data(self) -> Self {
        Self { late: None, on_late: OnLate::Count, ..self }
    }

    /// The sorted records.
    #[track_caller]
    pub fn into_chain(self) -> Chain<'a, In, T, Time> {
        let operator = Box::new(ops::sort_by_time(self.keyed.selector, self.late));
        let chain = self.keyed.chain.needing_timestamps().try_apply(Ok(operator), self.on_late);
        if self.late.is_some() { chain.with_side_outputs() } else { chain }
    }

    /// The sorted records, under the same key as before.
    #[track_caller]
    pub fn into_keyed(self) -> KeyedChain<'a, In, T, S, Time> {
        let selector = self.keyed.selector.clone();
        KeyedChain { chain: self.into_chain(), selector }
    }
}

impl<In, T, S, Time> fmt::Debug for SortedChain<'_, In, T, S, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SortedChain").field("keyed", &self.keyed).finish_non_exhaustive()
    }
}
