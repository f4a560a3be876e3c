//! Window functions that see all of a window's records when it fires.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem;

use super::function::WindowFunction;
use super::{Window, Windowed};
use crate::hardware::prefetch;
use crate::plumbing::{Loader, Malformed, Outlet, Progress, Saver, TimeLimit};
use crate::{BoxError, Output};

/// The most records that are copied for an early or late firing.
const MAX_COPIED: usize = 256;

/// Calls `function` with the key, the bounds and the records of each window.
///
/// A window that lives on gives it a copy, unless one of more than 256 records fires early or late.
/// Copying those each time would take quadratic time.
pub fn process<T, K, U, F>(function: F) -> impl WindowFunction<T, K, Out = U, Value = T, Other = ()>
where
    T: Clone + Send + 'static,
    U: 'static,
    F: FnMut(K, Window, &mut [T], &mut Output<'_, U>) + Send + 'static,
{
    Buffered::<Vec<T>, _>::new(Process(function, PhantomData))
}

/// The records of one key and window.
pub(super) trait Buffer: Default + Clone + Send + 'static {
    type Record: Clone;

    /// The user's types in a saved record.
    type Value;
    type Other;

    fn push(&mut self, record: Self::Record);

    fn append(&mut self, other: &mut Self);

    fn len(&self) -> usize;

    /// Starts loading both ends of the records.
    fn prefetch(&self);

    /// Says whether the buffer is worth using again, and has room for at most `max_room` records.
    /// If so, it is now empty.
    fn clear_for_reuse(&mut self, max_room: usize) -> bool;

    /// Saves each record, in an order in which they can be pushed again.
    fn save<K>(&self, to: &mut impl Saver<K, Self::Value, Self::Other>) -> Result<(), BoxError>;

    fn save_record<K>(
        record: &Self::Record,
        to: &mut impl Saver<K, Self::Value, Self::Other>,
    ) -> Result<(), BoxError>;

    fn load_record<K>(
        from: &mut impl Loader<K, Self::Value, Self::Other>,
    ) -> Result<Self::Record, BoxError>;
}

impl<T: Clone + Send + 'static> Buffer for Vec<T> {
    type Record = T;
    type Value = T;
    type Other = ();

    #[inline(always)]
    fn push(&mut self, record: T) {
        self.push(record);
    }

    fn append(&mut self, other: &mut Self) {
        self.append(other);
    }

    fn len(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn prefetch(&self) {
        prefetch(self.as_ptr());
        prefetch(self.as_ptr_range().end);
    }

    #[inline(always)]
    fn clear_for_reuse(&mut self, max_room: usize) -> bool {
        self.clear();
        self.capacity() <= max_room
    }

    fn save<K>(&self, to: &mut impl Saver<K, T, ()>) -> Result<(), BoxError> {
        self.iter().try_for_each(|record| to.value(record))
    }

    fn save_record<K>(record: &T, to: &mut impl Saver<K, T, ()>) -> Result<(), BoxError> {
        to.value(record)
    }

    fn load_record<K>(from: &mut impl Loader<K, T, ()>) -> Result<T, BoxError> {
        from.value()
    }
}

/// The part that differs between the buffering functions.
pub(super) trait Evaluate<B, K>: Send + 'static {
    type Out;

    /// See [`WindowFunction::name`].
    const NAME: &str;

    /// Evaluates records that are no longer needed. It may take them.
    fn evaluate(&mut self, result: Windowed<K, &mut B>, out: &mut Output<'_, Self::Out>);

    /// Evaluates the records of a window that lives on.
    fn evaluate_kept(&mut self, result: Windowed<K, &mut B>, out: &mut Output<'_, Self::Out>) {
        self.evaluate(result, out);
    }

    /// Whether `evaluate_kept` may change the records.
    const MAY_CHANGE: bool = false;

    #[inline(always)]
    fn resume(&mut self, _: &mut Outlet<Self::Out>, _: &mut TimeLimit<'_>) -> Progress {
        Progress::Done
    }

    fn shrink(&mut self) {}
}

struct Process<F, U>(F, PhantomData<fn(U)>);

impl<T, K, U: 'static, F> Evaluate<Vec<T>, K> for Process<F, U>
where
    F: FnMut(K, Window, &mut [T], &mut Output<'_, U>) + Send + 'static,
{
    type Out = U;

    const NAME: &str = "process";
    const MAY_CHANGE: bool = true;

    #[inline]
    fn evaluate(&mut self, result: Windowed<K, &mut Vec<T>>, out: &mut Output<'_, U>) {
        (self.0)(result.key, result.window, result.value, out);
    }
}

pub(super) struct Buffered<B, E> {
    evaluate: E,
    /// Emptied buffers, for later windows.
    spare: Vec<B>,
    /// The records in all buffers.
    held: usize,
}

impl<B: Buffer, E> Buffered<B, E> {
    pub(super) fn new(evaluate: E) -> Self {
        Self { evaluate, spare: Vec::new(), held: 0 }
    }

    /// Keeps a buffer that held `len` records for another window. One that was mostly empty is
    /// dropped, or in time every key would hold as much room as the busiest.
    #[inline(always)]
    fn recycle(&mut self, mut buffer: B, len: usize) {
        self.held -= len;
        if buffer.clear_for_reuse(8 * len.max(4)) {
            self.spare.push(buffer);
        }
    }
}

impl<B: Buffer, K, E: Evaluate<B, K>> WindowFunction<B::Record, K> for Buffered<B, E> {
    type Acc = B;
    type Out = E::Out;
    type Value = B::Value;
    type Other = B::Other;

    const KEEPS_RECORDS: bool = true;

    #[inline]
    fn start_ref(&mut self, record: &B::Record) -> B {
        self.start(record.clone())
    }

    #[inline]
    fn add_ref(&mut self, buffer: &mut B, record: &B::Record) {
        self.add(buffer, record.clone());
    }

    #[inline(always)]
    fn start(&mut self, record: B::Record) -> B {
        let mut buffer = self.spare.pop().unwrap_or_default();
        self.add(&mut buffer, record);
        buffer
    }

    #[inline(always)]
    fn add(&mut self, buffer: &mut B, record: B::Record) {
        self.held += 1;
        buffer.push(record);
    }

    #[inline(always)]
    fn prefetch(buffer: &B) {
        buffer.prefetch();
    }

    fn merge(&mut self, buffer: &mut B, mut other: B) {
        // Moving the shorter keeps a session that grows backwards from taking quadratic time.
        if buffer.len() < other.len() {
            mem::swap(buffer, &mut other);
        }
        buffer.append(&mut other);
        self.recycle(other, 0);
    }

    #[inline(always)]
    fn emit(
        &mut self,
        result: Windowed<K, B>,
        out: &mut Output<'_, E::Out>,
    ) -> Result<(), BoxError> {
        let Windowed { key, window, value: mut buffer } = result;
        let len = buffer.len();
        self.evaluate.evaluate(Windowed { key, window, value: &mut buffer }, out);
        self.recycle(buffer, len);
        Ok(())
    }

    fn emit_again(
        &mut self,
        result: Windowed<K, &mut B>,
        out: &mut Output<'_, E::Out>,
    ) -> Result<(), BoxError> {
        if E::MAY_CHANGE && result.value.len() <= MAX_COPIED {
            let value = self.copy(result.value);
            return self.emit(Windowed { key: result.key, window: result.window, value }, out);
        }
        self.evaluate.evaluate_kept(result, out);
        Ok(())
    }

    #[inline(always)]
    fn resume(&mut self, out: &mut Outlet<E::Out>, limit: &mut TimeLimit<'_>) -> Progress {
        self.evaluate.resume(out, limit)
    }

    fn any_order(&self, _: bool) -> bool {
        false
    }

    fn copy(&mut self, buffer: &B) -> B {
        self.held += buffer.len();
        let mut copy = self.spare.pop().unwrap_or_default();
        copy.clone_from(buffer);
        copy
    }

    fn discard(&mut self, buffer: B) {
        let len = buffer.len();
        self.recycle(buffer, len);
    }

    fn shrink(&mut self) {
        self.spare = Vec::new();
        self.evaluate.shrink();
    }

    fn buffered(&self) -> usize {
        self.held
    }

    fn name(&self) -> &'static str {
        E::NAME
    }

    fn save(&self, acc: &B, to: &mut impl Saver<K, B::Value, B::Other>) -> Result<(), BoxError> {
        to.count(acc.len() as u64);
        acc.save(to)
    }

    fn load(&mut self, from: &mut impl Loader<K, B::Value, B::Other>) -> Result<B, BoxError> {
        let (len, mut buffer) = (from.count()?, B::default());
        Malformed::unless(len > 0)?;
        for _ in 0..len {
            buffer.push(B::load_record(from)?);
        }
        self.held += buffer.len();
        Ok(buffer)
    }

    fn save_record(
        record: &B::Record,
        to: &mut impl Saver<K, B::Value, B::Other>,
    ) -> Result<(), BoxError> {
        B::save_record(record, to)
    }

    fn load_record(from: &mut impl Loader<K, B::Value, B::Other>) -> Result<B::Record, BoxError> {
        B::load_record(from)
    }
}
