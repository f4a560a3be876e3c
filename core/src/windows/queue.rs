//! The fold of a moving run of panes, in constant time per pane.

use alloc::collections::VecDeque;

/// One key's accumulators, each under the last window that needs it.
///
/// The first `split` entries each hold the fold of themselves and the rest of those; the others
/// hold only their own, and `back` is their fold. So the whole is the first entry and `back`. When
/// the front runs out, one pass turns the back into the front.
pub(super) struct Queue<I, A> {
    entries: VecDeque<(I, A)>,
    split: usize,
    back: Option<A>,
}

impl<I, A> Default for Queue<I, A> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), split: 0, back: None }
    }
}

impl<I: Ord + Copy, A: Clone> Queue<I, A> {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds `acc` to the windows up to `until`. Only a late record is not added at the end.
    #[inline]
    pub(super) fn insert(&mut self, until: I, acc: A, mut merge: impl FnMut(&mut A, A)) {
        let at = match self.entries.back() {
            Some(&(last, _)) if last == until => self.entries.len() - 1,
            Some(&(last, _)) if last > until => self.entries.partition_point(|&(i, _)| i < until),
            _ => self.entries.len(),
        };
        if at < self.split {
            if self.entries[at].0 != until {
                self.entries.insert(at, (until, self.entries[at].1.clone()));
                self.split += 1;
            }
            return self.entries.range_mut(..=at).for_each(|(_, fold)| merge(fold, acc.clone()));
        }
        match &mut self.back {
            Some(back) => merge(back, acc.clone()),
            None => self.back = Some(acc.clone()),
        }
        match self.entries.get_mut(at) {
            Some((known, fold)) if *known == until => merge(fold, acc),
            Some(_) => self.entries.insert(at, (until, acc)),
            None => self.entries.push_back((until, acc)),
        }
    }

    /// The fold of everything, as a window's result. Drops the first entry if `is_last` says that
    /// no later window needs it.
    #[inline]
    pub(super) fn fire(
        &mut self,
        is_last: impl FnOnce(I) -> bool,
        mut merge: impl FnMut(&mut A, A),
    ) -> Option<A> {
        let is_last = is_last(self.entries.front()?.0);
        if is_last && self.split == 0 {
            let entries = self.entries.make_contiguous();
            for at in (1..entries.len()).rev() {
                let suffix = entries[at].1.clone();
                merge(&mut entries[at - 1].1, suffix);
            }
            (self.split, self.back) = (entries.len(), None);
        }
        let mut result = match (self.split, is_last) {
            (0, _) => return self.back.clone(),
            (_, false) => self.entries[0].1.clone(),
            (_, true) => {
                self.split -= 1;
                self.entries.pop_front()?.1
            }
        };
        if let Some(back) = &self.back {
            merge(&mut result, back.clone());
        }
        Some(result)
    }
}
