//! Window functions over two inputs.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem;

use super::buffered::{Buffer, Buffered, Evaluate};
use super::function::WindowFunction;
use super::{Window, Windowed};
use crate::plumbing::{Outlet, Progress, TimeLimit};
use crate::{Either, Output};

/// Calls `function` with the key, the bounds and the records of each side of each window.
pub fn co_group<L, R, K, U, F>(function: F) -> impl WindowFunction<Either<L, R>, K, Out = U>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    U: 'static,
    F: FnMut(K, Window, &[L], &[R], &mut Output<'_, U>) + Send + 'static,
{
    Buffered::<Sides<L, R>, _>::new(CoGroup(function, PhantomData))
}

/// Calls `function` with each pair of a left and a right record in a window.
pub fn join<L, R, K, U, F>(function: F) -> impl WindowFunction<Either<L, R>, K, Out = U>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    F: FnMut(&L, &R) -> U + Send + 'static,
{
    Buffered::new(Join { function, sides: Sides::default(), left: 0, right: 0, timestamp: None })
}

struct Sides<L, R> {
    lefts: Vec<L>,
    rights: Vec<R>,
}

impl<L, R> Sides<L, R> {
    fn has_pairs(&self) -> bool {
        !self.lefts.is_empty() && !self.rights.is_empty()
    }
}

impl<L, R> Default for Sides<L, R> {
    fn default() -> Self {
        Self { lefts: Vec::new(), rights: Vec::new() }
    }
}

impl<L: Clone, R: Clone> Clone for Sides<L, R> {
    fn clone(&self) -> Self {
        Self { lefts: self.lefts.clone(), rights: self.rights.clone() }
    }

    /// Unlike the derived one, it keeps the buffers.
    fn clone_from(&mut self, source: &Self) {
        self.lefts.clone_from(&source.lefts);
        self.rights.clone_from(&source.rights);
    }
}

impl<L: Clone + Send + 'static, R: Clone + Send + 'static> Buffer for Sides<L, R> {
    type Record = Either<L, R>;

    #[inline(always)]
    fn push(&mut self, record: Either<L, R>) {
        match record {
            Either::Left(left) => self.lefts.push(left),
            Either::Right(right) => self.rights.push(right),
        }
    }

    fn append(&mut self, other: &mut Self) {
        self.lefts.append(&mut other.lefts);
        self.rights.append(&mut other.rights);
    }

    fn len(&self) -> usize {
        self.lefts.len() + self.rights.len()
    }

    fn capacity(&self) -> usize {
        // A side that takes no memory claims endless room.
        let left = if size_of::<L>() > 0 { self.lefts.capacity() } else { 0 };
        let right = if size_of::<R>() > 0 { self.rights.capacity() } else { 0 };
        left.max(right)
    }

    fn clear(&mut self) {
        self.lefts.clear();
        self.rights.clear();
    }
}

struct CoGroup<F, U>(F, PhantomData<fn(U)>);

impl<L, R, K, U: 'static, F> Evaluate<Sides<L, R>, K> for CoGroup<F, U>
where
    F: FnMut(K, Window, &[L], &[R], &mut Output<'_, U>) + Send + 'static,
{
    type Out = U;

    #[inline]
    fn evaluate(&mut self, result: Windowed<K, &mut Sides<L, R>>, out: &mut Output<'_, U>) {
        let Sides { lefts, rights } = result.value;
        (self.0)(result.key, result.window, lefts, rights, out);
    }
}

/// Evaluating only takes a window's records. Resuming pairs them, and can pause at any pair.
struct Join<L, R, F> {
    function: F,
    /// The window that is being paired. Both sides have records, or neither has.
    sides: Sides<L, R>,
    /// The indices of the next pair.
    left: usize,
    right: usize,
    timestamp: Option<i64>,
}

impl<L: Clone + Send + 'static, R: Clone + Send + 'static, U, F: FnMut(&L, &R) -> U> Join<L, R, F> {
    fn pair(&mut self, out: &mut Outlet<U>, limit: &mut TimeLimit<'_>) -> Progress {
        while let Some(left) = self.sides.lefts.get(self.left) {
            for right in &self.sides.rights[self.right..] {
                if out.is_full() {
                    return Progress::Paused;
                }
                out.batch.push((self.function)(left, right), self.timestamp);
                self.right += 1;
                if limit.is_up_after_step() {
                    return Progress::Paused;
                }
            }
            self.left += 1;
            self.right = 0;
        }
        self.left = 0;
        self.sides.clear();
        Progress::Done
    }
}

impl<L, R, K, U, F> Evaluate<Sides<L, R>, K> for Join<L, R, F>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    F: FnMut(&L, &R) -> U + Send + 'static,
{
    type Out = U;

    #[inline]
    fn evaluate(&mut self, result: Windowed<K, &mut Sides<L, R>>, out: &mut Output<'_, U>) {
        if result.value.has_pairs() {
            mem::swap(&mut self.sides, result.value);
            self.timestamp = out.time;
        }
    }

    fn evaluate_kept(&mut self, result: Windowed<K, &mut Sides<L, R>>, out: &mut Output<'_, U>) {
        // The copy costs no more than the pairs do.
        if result.value.has_pairs() {
            self.sides.clone_from(result.value);
            self.timestamp = out.time;
        }
    }

    #[inline(always)]
    fn resume(&mut self, out: &mut Outlet<U>, limit: &mut TimeLimit<'_>) -> Progress {
        if self.sides.lefts.is_empty() { Progress::Done } else { self.pair(out, limit) }
    }

    fn shrink(&mut self) {
        self.sides = Sides::default();
    }
}
