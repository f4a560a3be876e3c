//! Splitting a batch among the subtasks of the next operator.

use core::convert::Infallible;
use core::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::{Batch, Element, Spread};
use crate::KeySelector;

/// A way to share records among subtasks. Marks go to all of them, as a [`Spread`] sees fit.
pub trait Route<T> {
    /// Empties `input` onto the ends of `targets`, which has one batch per subtask. If user
    /// code panics over a record, the elements before it are in `targets`.
    fn route(&mut self, input: &mut Batch<T>, targets: &mut [Batch<T>], spread: &mut Spread);
}

/// Deals records out one by one, starting with the subtask of this index.
#[derive(Clone, Copy, Debug)]
pub struct InTurn(pub usize);

impl<T> Route<T> for InTurn {
    fn route(&mut self, input: &mut Batch<T>, targets: &mut [Batch<T>], spread: &mut Spread) {
        let count = targets.len();
        let mut next = self.0 % count;
        scatter(input, targets, spread, |_| {
            let target = next;
            next = if target + 1 == count { 0 } else { target + 1 };
            target
        });
        self.0 = next;
    }
}

/// Sends each record to the subtask that owns its key. The owner is the same on every run.
#[derive(Clone, Copy, Debug)]
pub struct ByKey<S>(pub S);

impl<T, S: KeySelector<T>> Route<T> for ByKey<S> {
    fn route(&mut self, input: &mut Batch<T>, targets: &mut [Batch<T>], spread: &mut Spread) {
        let count = targets.len();
        scatter(input, targets, spread, |record| self.owner(record, count));
    }
}

impl<S> ByKey<S> {
    /// Which of so many subtasks owns the key of `record`.
    #[inline]
    pub fn owner<T>(&mut self, record: &T, subtasks: usize) -> usize
    where
        S: KeySelector<T>,
    {
        let hash = FixedState::with_seed(0).hash_one(&*self.0.key(record));
        // The top bits pick the owner, and those of small integers' hashes lie close together. An
        // odd multiplier carries all the other bits into them.
        let mixed = hash.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ((u128::from(mixed) * subtasks as u128) >> 64) as usize
    }
}

/// Sends every record to every subtask.
#[derive(Clone, Copy, Debug)]
pub struct Broadcast;

impl<T: Clone> Route<T> for Broadcast {
    fn route(&mut self, input: &mut Batch<T>, targets: &mut [Batch<T>], _: &mut Spread) {
        if let Some((last, others)) = targets.split_last_mut() {
            others.iter_mut().for_each(|target| target.extend_from(input));
            last.append(input);
        }
    }
}

#[inline]
fn scatter<T>(
    input: &mut Batch<T>,
    targets: &mut [Batch<T>],
    spread: &mut Spread,
    mut pick: impl FnMut(&T) -> usize,
) {
    if let [only] = targets {
        return only.append(input);
    }
    if spread.begin(input, targets.len()) {
        return scatter_skipping(input, targets, spread, pick);
    }
    let Ok(()) = input.consume::<Infallible>(
        #[inline(always)]
        |element| {
            match element {
                Element::Record(record, time) => targets[pick(&record)].push(record, time),
                Element::Mark(mark) => targets.iter_mut().for_each(|target| target.mark(mark)),
            }
            Ok(())
        },
    );
}

#[inline(never)]
fn scatter_skipping<T>(
    input: &mut Batch<T>,
    targets: &mut [Batch<T>],
    spread: &mut Spread,
    mut pick: impl FnMut(&T) -> usize,
) {
    let mut targets = spread.skipping(targets);
    for element in input.drain() {
        match element {
            Element::Record(record, time) => targets.target(pick(&record)).push(record, time),
            Element::Mark(mark) => targets.mark(mark),
        }
    }
}
