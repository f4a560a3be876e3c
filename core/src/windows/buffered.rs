//! Window functions that see all of a window's records when it fires.

use alloc::vec::Vec;
use core::marker::PhantomData;

use super::function::WindowFunction;
use super::{Window, Windowed};
use crate::plumbing::Outlet;
use crate::{Either, Output};

/// Calls `function` with the key, the bounds and the records of each window.
pub fn process<T, K, U, F>(function: F) -> impl WindowFunction<T, K, Out = U>
where
    T: Clone + Send + 'static,
    U: 'static,
    F: FnMut(K, Window, &mut Vec<T>, &mut Output<'_, U>) + Send + 'static,
{
    Buffered::new(Process(function, PhantomData))
}

/// Like [`process`], with the records of the two sides apart.
pub fn co_group<L, R, K, U, F>(mut function: F) -> impl WindowFunction<Either<L, R>, K, Out = U>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    U: 'static,
    F: FnMut(K, Window, &[L], &[R], &mut Output<'_, U>) + Send + 'static,
{
    let mut sides = Sides::new();
    process(move |key, window, records, out| {
        sides.fill(records);
        function(key, window, &sides.lefts, &sides.rights, out);
        sides.clear();
    })
}

/// Calls `function` with each pair of a left and a right record in a window.
pub fn join<L, R, K, U, F>(function: F) -> impl WindowFunction<Either<L, R>, K, Out = U>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    F: FnMut(&L, &R) -> U + Send + 'static,
{
    Buffered::new(Join { function, sides: Sides::new(), done: 0, time: None })
}

/// The part that differs between the buffering functions.
trait Evaluate<T, K>: Send + 'static {
    type Out;

    fn evaluate(&mut self, result: Windowed<K, &mut Vec<T>>, out: &mut Output<'_, Self::Out>);

    fn resume(&mut self, _: &mut Outlet<Self::Out>) {}
}

struct Process<F, U>(F, PhantomData<fn(U)>);

impl<T, K, U: 'static, F> Evaluate<T, K> for Process<F, U>
where
    F: FnMut(K, Window, &mut Vec<T>, &mut Output<'_, U>) + Send + 'static,
{
    type Out = U;

    #[inline]
    fn evaluate(&mut self, result: Windowed<K, &mut Vec<T>>, out: &mut Output<'_, U>) {
        (self.0)(result.key, result.window, result.value, out);
    }
}

struct Sides<L, R> {
    lefts: Vec<L>,
    rights: Vec<R>,
}

impl<L, R> Sides<L, R> {
    fn new() -> Self {
        Self { lefts: Vec::new(), rights: Vec::new() }
    }

    fn fill(&mut self, records: &mut Vec<Either<L, R>>) {
        records.drain(..).for_each(|record| match record {
            Either::Left(left) => self.lefts.push(left),
            Either::Right(right) => self.rights.push(right),
        });
    }

    fn clear(&mut self) {
        self.lefts.clear();
        self.rights.clear();
    }
}

struct Join<L, R, F> {
    function: F,
    sides: Sides<L, R>,
    /// How many of the left records have been paired.
    done: usize,
    time: Option<i64>,
}

impl<L, R, U, F: FnMut(&L, &R) -> U> Join<L, R, F> {
    fn pair(&mut self, out: &mut Outlet<U>, may_pause: bool) {
        for left in &self.sides.lefts[self.done..] {
            if may_pause && out.is_full() {
                return;
            }
            let pairs = self.sides.rights.iter().map(|right| (self.function)(left, right));
            out.at(self.time).extend(pairs);
            self.done += 1;
        }
        self.sides.clear();
        self.done = 0;
    }
}

impl<L, R, K, U, F> Evaluate<Either<L, R>, K> for Join<L, R, F>
where
    L: Send + 'static,
    R: Send + 'static,
    F: FnMut(&L, &R) -> U + Send + 'static,
{
    type Out = U;

    fn evaluate(&mut self, result: Windowed<K, &mut Vec<Either<L, R>>>, out: &mut Output<'_, U>) {
        // One late record can fire several windows, with no pause between them.
        self.pair(out.outlet, false);
        self.sides.fill(result.value);
        self.time = out.time;
        self.pair(out.outlet, true);
    }

    fn resume(&mut self, out: &mut Outlet<U>) {
        self.pair(out, true);
    }
}

struct Buffered<T, E> {
    evaluate: E,
    spare: Vec<Vec<T>>,
    held: usize,
}

impl<T, E> Buffered<T, E> {
    fn new(evaluate: E) -> Self {
        Self { evaluate, spare: Vec::new(), held: 0 }
    }

    /// Keeps a buffer that held `len` records for another window. One that was mostly empty is
    /// dropped, or in time every key would hold as much room as the busiest.
    #[inline]
    fn recycle(&mut self, mut buffer: Vec<T>, len: usize) {
        self.held -= len;
        if buffer.capacity() <= 8 * len.max(4) {
            buffer.clear();
            self.spare.push(buffer);
        }
    }
}

impl<T: Clone + Send + 'static, K, E: Evaluate<T, K>> WindowFunction<T, K> for Buffered<T, E> {
    type Acc = Vec<T>;
    type Out = E::Out;

    #[inline]
    fn start_ref(&mut self, record: &T) -> Vec<T> {
        self.start(record.clone())
    }

    #[inline]
    fn add_ref(&mut self, buffer: &mut Vec<T>, record: &T) {
        self.add(buffer, record.clone());
    }

    #[inline]
    fn start(&mut self, record: T) -> Vec<T> {
        let mut buffer = self.spare.pop().unwrap_or_default();
        self.add(&mut buffer, record);
        buffer
    }

    #[inline(always)]
    fn add(&mut self, buffer: &mut Vec<T>, record: T) {
        self.held += 1;
        buffer.push(record);
    }

    fn merge(&mut self, buffer: &mut Vec<T>, mut other: Vec<T>) {
        // Moving the shorter keeps a session that grows backwards from taking quadratic time.
        if buffer.len() < other.len() {
            core::mem::swap(buffer, &mut other);
        }
        buffer.append(&mut other);
        self.recycle(other, 0);
    }

    #[inline]
    fn emit(&mut self, result: Windowed<K, Vec<T>>, out: &mut Output<'_, E::Out>) {
        let Windowed { key, window, value: mut buffer } = result;
        let len = buffer.len();
        self.evaluate.evaluate(Windowed { key, window, value: &mut buffer }, out);
        self.recycle(buffer, len);
    }

    fn resume(&mut self, out: &mut Outlet<E::Out>) {
        self.evaluate.resume(out);
    }

    fn any_order(&self, _: bool) -> bool {
        false
    }

    fn copy(&mut self, buffer: &Vec<T>) -> Vec<T> {
        self.held += buffer.len();
        let mut copy = self.spare.pop().unwrap_or_default();
        copy.extend_from_slice(buffer);
        copy
    }

    fn discard(&mut self, buffer: Vec<T>) {
        let len = buffer.len();
        self.recycle(buffer, len);
    }

    fn buffered(&self) -> usize {
        self.held
    }
}
