//! Splitting a batch among the subtasks of the next operator.

use core::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

use super::batch::share_out;
use super::{Batch, Drain, Element, Spread};
use crate::KeySelector;

/// To [share out](share_out) a run, each target must have room for all of it. That pays for a run
/// which is this long at least, and targets which are this many at most.
const LONG_RUN: usize = 64;
const FEW_TARGETS: usize = 16;
/// The most room to make in a target at once.
const MOST_SHARED: usize = 512;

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
        let mut next = self.0 % targets.len();
        scatter(input, targets, spread, |_, count| {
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
        scatter(input, targets, spread, |record, count| self.owner(record, count));
    }
}

impl<S> ByKey<S> {
    /// Which of so many subtasks owns the key of `record`.
    #[inline]
    pub fn owner<T>(&mut self, record: &T, subtasks: usize) -> usize
    where
        S: KeySelector<T>,
    {
        owner_of(&*self.0.key(record), subtasks)
    }
}

/// Which of so many subtasks owns `key`. A key has the same owner however it is borrowed.
#[inline(always)]
pub fn owner_of(key: &(impl Hash + ?Sized), subtasks: usize) -> usize {
    let hash = FixedState::with_seed(0).hash_one(key);
    // The top bits pick the owner, and those of small integers' hashes lie close together. An odd
    // multiplier carries all the other bits into them.
    let mixed = hash.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (((mixed >> 32) * subtasks as u64) >> 32) as usize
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

/// `pick` is given a record and the number of targets.
#[inline]
fn scatter<T>(
    input: &mut Batch<T>,
    targets: &mut [Batch<T>],
    spread: &mut Spread,
    mut pick: impl FnMut(&T, usize) -> usize,
) {
    if let [only] = targets {
        return only.append(input);
    }
    let count = targets.len();
    if spread.begin(input, count) {
        return scatter_skipping(input, targets, spread, pick);
    }
    let may_share = size_of::<T>() > 0 && count <= FEW_TARGETS;
    let mut elements = input.drain();
    loop {
        while may_share && elements.records().len() >= LONG_RUN {
            share_run(&mut elements, targets, &mut pick);
        }
        while let Some((record, time)) = elements.next_record() {
            targets[pick(&record, count)].push(record, time);
        }
        let Some(mark) = elements.next_mark() else { return };
        targets.iter_mut().for_each(|target| target.mark(mark));
    }
}

/// Routes the next of many records, and the marks between them, in two thirds of the time of pushing.
#[inline(always)]
fn share_run<T>(
    elements: &mut Drain<'_, T>,
    targets: &mut [Batch<T>],
    pick: &mut impl FnMut(&T, usize) -> usize,
) {
    let count = elements.records().len().min(MOST_SHARED);
    match targets.len() {
        2 => share_out::<T, 2>(elements, count, targets, pick),
        _ => share_out::<T, FEW_TARGETS>(elements, count, targets, pick),
    }
}

#[inline(never)]
fn scatter_skipping<T>(
    input: &mut Batch<T>,
    targets: &mut [Batch<T>],
    spread: &mut Spread,
    mut pick: impl FnMut(&T, usize) -> usize,
) {
    let count = targets.len();
    let mut targets = spread.skipping(targets);
    for element in input.drain() {
        match element {
            Element::Record(record, time) => {
                targets.target(pick(&record, count)).push(record, time)
            }
            Element::Mark(mark) => targets.mark(mark),
        }
    }
}
