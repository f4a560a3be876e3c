//! A queue in a checkpoint. It is saved as it is, so that later results merge the same accumulators
//! in the same order, and floats round alike.

use alloc::boxed::Box;

use super::{Entry, Queue};
use crate::BoxError;
use crate::plumbing::{Loader, Malformed, Saver};
use crate::windows::function::WindowFunction;
use crate::windows::stragglers::Stragglers;

impl<A: Clone> Queue<A> {
    /// Saves a queue that is not empty, and whose next window has the number `next`.
    pub(in crate::windows) fn save<T, K, F: WindowFunction<T, K, Acc = A>>(
        &self,
        next: u64,
        function: &F,
        to: &mut impl Saver<K, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        to.count(self.entries.len() as u64);
        to.count(self.front_len as u64);
        for entry in &self.entries {
            to.count(entry.last_window - next);
            function.save(&entry.acc, to)?;
        }
        self.back.iter().try_for_each(|back| function.save(back, to))?;
        let stragglers = self.stragglers.as_ref().filter(|stragglers| !stragglers.is_empty());
        to.flag(stragglers.is_some());
        stragglers.map_or(Ok(()), |stragglers| stragglers.save(function, to))
    }

    /// Reads a queue, in which nothing may be for more than `reach` windows after the `next`.
    pub(in crate::windows) fn load<T, K, F: WindowFunction<T, K, Acc = A>>(
        next: u64,
        reach: u64,
        function: &mut F,
        from: &mut impl Loader<K, F::Value, F::Other>,
    ) -> Result<Self, BoxError> {
        let (len, front_len) = (from.count()?, from.count()?);
        Malformed::unless(len > 0 && front_len <= len)?;
        let mut queue = Self::default();
        for at in 0..len {
            let more = from.count()?;
            let last_window = next.saturating_add(more);
            let is_in_order = at == 0
                || last_window > queue.last_window
                || (last_window == queue.last_window && at == front_len);
            Malformed::unless(more <= reach && is_in_order)?;
            queue.last_window = last_window;
            queue.entries.push_back(Entry { last_window, acc: function.load(from)? });
        }
        queue.front_len = front_len as usize;
        if front_len < len {
            queue.back = Some(function.load(from)?);
        }
        if from.flag()? {
            queue.stragglers = Some(Box::new(Stragglers::load(function, from)?));
        }
        Ok(queue)
    }

    /// Adds `shift` to the number of each window.
    pub(in crate::windows) fn renumber(&mut self, shift: u64) {
        self.last_window += shift;
        self.entries.iter_mut().for_each(|entry| entry.last_window += shift);
    }
}
