//! Window functions over two inputs.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::marker::PhantomData;

use super::buffered::{Buffer, Buffered, Evaluate};
use super::function::WindowFunction;
use super::{Window, Windowed};
use crate::plumbing::{Loader, Outlet, Progress, Saver, TimeLimit};
use crate::{BoxError, Either, Output};

/// Calls `function` with the key, the bounds and the records of each side of each window.
pub fn co_group<L, R, K, U, F>(
    function: F,
) -> impl WindowFunction<Either<L, R>, K, Out = U, Value = L, Other = R>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    U: 'static,
    F: FnMut(K, Window, &[L], &[R], &mut Output<'_, U>) + Send + 'static,
{
    Buffered::new(CoGroup { function, sides: Sides::new(), emits: PhantomData })
}

/// Calls `function` with each pair of a left and a right record in a window.
pub fn join<L, R, K, U, F>(
    function: F,
) -> impl WindowFunction<Either<L, R>, K, Out = U, Value = L, Other = R>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    F: FnMut(&L, &R) -> U + Send + 'static,
{
    Buffered::new(Join { function, sides: Sides::new(), left: 0, right: 0, timestamp: None })
}

/// The records of one key and window.
enum Records<L, R> {
    /// In one buffer. Two are slower where keys have few records, as in `wide/join/window`.
    Mixed(Vec<Either<L, R>>),
    /// A late record has fired the window. The sides stay apart, so the next need not part them.
    Parted(Box<Sides<L, R>>),
}

#[derive(Clone)]
struct Sides<L, R> {
    lefts: Vec<L>,
    rights: Vec<R>,
}

impl<L, R> Sides<L, R> {
    fn new() -> Self {
        Self { lefts: Vec::new(), rights: Vec::new() }
    }

    fn has_pairs(&self) -> bool {
        !self.lefts.is_empty() && !self.rights.is_empty()
    }

    #[inline(always)]
    fn push(&mut self, record: Either<L, R>) {
        match record {
            Either::Left(left) => self.lefts.push(left),
            Either::Right(right) => self.rights.push(right),
        }
    }

    #[cold]
    fn push_late(&mut self, record: Either<L, R>) {
        self.push(record);
    }

    /// Moves all of `records` here.
    #[inline(always)]
    fn fill(&mut self, records: &mut Records<L, R>) {
        match records {
            Records::Mixed(mixed) => mixed.drain(..).for_each(|record| self.push(record)),
            Records::Parted(sides) => self.append(sides),
        }
    }

    #[cold]
    fn append(&mut self, other: &mut Self) {
        self.lefts.append(&mut other.lefts);
        self.rights.append(&mut other.rights);
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.lefts.clear();
        self.rights.clear();
    }
}

impl<L, R> Records<L, R> {
    /// The two sides, which are apart from now on.
    #[cold]
    fn parted(&mut self) -> &mut Sides<L, R> {
        if let Self::Mixed(_) = self {
            let mut sides = Box::new(Sides::new());
            sides.fill(self);
            *self = Self::Parted(sides);
        }
        match self {
            Self::Parted(sides) => sides,
            Self::Mixed(_) => unreachable!("the sides have just been parted"),
        }
    }
}

impl<L, R> Default for Records<L, R> {
    fn default() -> Self {
        Self::Mixed(Vec::new())
    }
}

impl<L: Clone, R: Clone> Clone for Records<L, R> {
    fn clone(&self) -> Self {
        match self {
            Self::Mixed(mixed) => Self::Mixed(mixed.clone()),
            Self::Parted(sides) => Self::Parted(sides.clone()),
        }
    }

    /// Unlike the derived one, it keeps the buffer.
    fn clone_from(&mut self, source: &Self) {
        match (self, source) {
            (Self::Mixed(mixed), Self::Mixed(source)) => mixed.clone_from(source),
            (records, _) => *records = source.clone(),
        }
    }
}

impl<L: Clone + Send + 'static, R: Clone + Send + 'static> Buffer for Records<L, R> {
    type Record = Either<L, R>;
    type Value = L;
    type Other = R;

    #[inline(always)]
    fn push(&mut self, record: Either<L, R>) {
        match self {
            Self::Mixed(mixed) => mixed.push(record),
            Self::Parted(sides) => sides.push_late(record),
        }
    }

    fn append(&mut self, other: &mut Self) {
        match (self, other) {
            (Self::Mixed(mixed), Self::Mixed(other)) => mixed.append(other),
            (records, other) => records.parted().fill(other),
        }
    }

    #[inline(always)]
    fn len(&self) -> usize {
        match self {
            Self::Mixed(mixed) => mixed.len(),
            Self::Parted(sides) => sides.lefts.len() + sides.rights.len(),
        }
    }

    #[inline(always)]
    fn prefetch(&self) {
        if let Self::Mixed(mixed) = self {
            mixed.prefetch();
        }
    }

    #[inline(always)]
    fn clear_for_reuse(&mut self, max_room: usize) -> bool {
        match self {
            Self::Mixed(mixed) => mixed.clear_for_reuse(max_room),
            Self::Parted(_) => false,
        }
    }

    fn save<K>(&self, to: &mut impl Saver<K, L, R>) -> Result<(), BoxError> {
        match self {
            Self::Mixed(mixed) => mixed.iter().try_for_each(|record| Self::save_record(record, to)),
            Self::Parted(sides) => {
                sides.lefts.iter().try_for_each(|left| save_side(Either::Left(left), to))?;
                sides.rights.iter().try_for_each(|right| save_side(Either::Right(right), to))
            }
        }
    }

    fn save_record<K>(record: &Either<L, R>, to: &mut impl Saver<K, L, R>) -> Result<(), BoxError> {
        match record {
            Either::Left(left) => save_side(Either::Left(left), to),
            Either::Right(right) => save_side(Either::Right(right), to),
        }
    }

    fn load_record<K>(from: &mut impl Loader<K, L, R>) -> Result<Either<L, R>, BoxError> {
        if from.flag()? { from.other().map(Either::Right) } else { from.value().map(Either::Left) }
    }
}

fn save_side<K, L, R>(
    record: Either<&L, &R>,
    to: &mut impl Saver<K, L, R>,
) -> Result<(), BoxError> {
    to.flag(matches!(record, Either::Right(_)));
    match record {
        Either::Left(left) => to.value(left),
        Either::Right(right) => to.other(right),
    }
}

struct CoGroup<L, R, F, U> {
    function: F,
    /// Empty between calls.
    sides: Sides<L, R>,
    emits: PhantomData<fn(U)>,
}

impl<L, R, K, U, F> Evaluate<Records<L, R>, K> for CoGroup<L, R, F, U>
where
    L: Send + 'static,
    R: Send + 'static,
    U: 'static,
    F: FnMut(K, Window, &[L], &[R], &mut Output<'_, U>) + Send + 'static,
{
    type Out = U;

    const NAME: &str = "co_group";

    #[inline(always)]
    fn evaluate(&mut self, result: Windowed<K, &mut Records<L, R>>, out: &mut Output<'_, U>) {
        self.sides.fill(result.value);
        (self.function)(result.key, result.window, &self.sides.lefts, &self.sides.rights, out);
        self.sides.clear();
    }

    fn evaluate_kept(&mut self, result: Windowed<K, &mut Records<L, R>>, out: &mut Output<'_, U>) {
        let Sides { lefts, rights } = result.value.parted();
        (self.function)(result.key, result.window, lefts, rights, out);
    }

    fn shrink(&mut self) {
        self.sides = Sides::new();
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

impl<L, R, U, F: FnMut(&L, &R) -> U> Join<L, R, F> {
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

impl<L, R, K, U, F> Evaluate<Records<L, R>, K> for Join<L, R, F>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    F: FnMut(&L, &R) -> U + Send + 'static,
{
    type Out = U;

    const NAME: &str = "join";

    #[inline(always)]
    fn evaluate(&mut self, result: Windowed<K, &mut Records<L, R>>, out: &mut Output<'_, U>) {
        // A record alone has no partner, and most sparse keys have no more.
        if result.value.len() < 2 {
            return;
        }
        self.sides.fill(result.value);
        self.timestamp = out.time;
        if !self.sides.has_pairs() {
            self.sides.clear();
        }
    }

    fn evaluate_kept(&mut self, result: Windowed<K, &mut Records<L, R>>, out: &mut Output<'_, U>) {
        let sides = result.value.parted();
        // The copy costs no more than the pairs do.
        if sides.has_pairs() {
            self.sides.lefts.clone_from(&sides.lefts);
            self.sides.rights.clone_from(&sides.rights);
            self.timestamp = out.time;
        }
    }

    #[inline(always)]
    fn resume(&mut self, out: &mut Outlet<U>, limit: &mut TimeLimit<'_>) -> Progress {
        if self.sides.lefts.is_empty() { Progress::Done } else { self.pair(out, limit) }
    }

    fn shrink(&mut self) {
        self.sides = Sides::new();
    }
}
