//! The half of a window that runs after the exchange.

use super::{Part, PartKey, PartOf};
use crate::plumbing::{Loader, Operator, Outlet, Progress, Saver, Stateful, TimeLimit};
use crate::time::TimeError;
use crate::windows::aligned::Aligned;
use crate::windows::function::WindowFunction;
use crate::windows::operator::{Options, WindowOperator};
use crate::windows::saved::SavedStore;
use crate::windows::{Sliding, Windowed};
use crate::{BoxError, KeySelector, Output};

/// The window operator, for what an [`early_half`](super::early_half) sends [in parts](super::InParts).
/// Unless `SLIDES`, the windows must not overlap.
///
/// # Errors
/// If a duration is not valid.
#[allow(clippy::type_complexity, reason = "an `impl Trait` can have no alias")]
pub fn merging_half<T: 'static, S, F, const SLIDES: bool>(
    windows: Sliding,
    selector: S,
    function: F,
    options: Options<T>,
) -> Result<
    impl Operator<PartOf<T, S, F>, F::Out> + Stateful<Key = S::Key, Value = F::Value, Other = F::Other>,
    TimeError,
>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
{
    let store = Aligned::<_, _, SLIDES>::new(windows.grid(options.unit)?, true);
    merging_half_on(store, selector, function, options)
}

/// Likewise, on any store.
#[allow(clippy::type_complexity, reason = "an `impl Trait` can have no alias")]
pub(super) fn merging_half_on<T: 'static, S, F>(
    store: impl SavedStore<PartOf<T, S, F>, PartKey<S>, Merging<F>>,
    selector: S,
    function: F,
    options: Options<T>,
) -> Result<
    impl Operator<PartOf<T, S, F>, F::Out> + Stateful<Key = S::Key, Value = F::Value, Other = F::Other>,
    TimeError,
>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
{
    WindowOperator::wrapped(store, PartKey(selector), Merging(function), options, |part| match part
    {
        Part::Record(record) => record,
        Part::Partial(..) => unreachable!("a partial result is never late"),
    })
}

/// A window's function, which also takes its own partial results.
pub(super) struct Merging<F>(F);

impl<T, K, F: WindowFunction<T, K>> WindowFunction<Part<T, K, F::Acc>, K> for Merging<F> {
    type Acc = F::Acc;
    type Out = F::Out;
    type Value = F::Value;
    type Other = F::Other;

    fn start_ref(&mut self, part: &Part<T, K, F::Acc>) -> F::Acc {
        match part {
            Part::Record(record) => self.0.start_ref(record),
            Part::Partial(_, partial) => partial.clone(),
        }
    }

    fn add_ref(&mut self, acc: &mut F::Acc, part: &Part<T, K, F::Acc>) {
        match part {
            Part::Record(record) => self.0.add_ref(acc, record),
            Part::Partial(_, partial) => self.0.merge(acc, partial.clone()),
        }
    }

    #[inline(always)]
    fn start(&mut self, part: Part<T, K, F::Acc>) -> F::Acc {
        match part {
            Part::Record(record) => self.0.start(record),
            Part::Partial(_, partial) => partial,
        }
    }

    #[inline(always)]
    fn add(&mut self, acc: &mut F::Acc, part: Part<T, K, F::Acc>) {
        match part {
            Part::Record(record) => self.0.add(acc, record),
            Part::Partial(_, partial) => self.0.merge(acc, partial),
        }
    }

    #[inline(always)]
    fn prefetch(acc: &F::Acc) {
        F::prefetch(acc);
    }

    #[inline(always)]
    fn merge(&mut self, acc: &mut F::Acc, other: F::Acc) {
        self.0.merge(acc, other);
    }

    #[inline(always)]
    fn emit(
        &mut self,
        result: Windowed<K, F::Acc>,
        out: &mut Output<'_, F::Out>,
    ) -> Result<(), BoxError> {
        self.0.emit(result, out)
    }

    fn emit_again(
        &mut self,
        result: Windowed<K, &mut F::Acc>,
        out: &mut Output<'_, F::Out>,
    ) -> Result<(), BoxError> {
        self.0.emit_again(result, out)
    }

    #[inline(always)]
    fn resume(&mut self, out: &mut Outlet<F::Out>, limit: &mut TimeLimit<'_>) -> Progress {
        self.0.resume(out, limit)
    }

    fn copy(&mut self, acc: &F::Acc) -> F::Acc {
        self.0.copy(acc)
    }

    fn discard(&mut self, acc: F::Acc) {
        self.0.discard(acc);
    }

    fn shrink(&mut self) {
        self.0.shrink();
    }

    fn buffered(&self) -> usize {
        self.0.buffered()
    }

    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn save(
        &self,
        acc: &F::Acc,
        to: &mut impl Saver<K, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        self.0.save(acc, to)
    }

    fn load(&mut self, from: &mut impl Loader<K, F::Value, F::Other>) -> Result<F::Acc, BoxError> {
        self.0.load(from)
    }
}
