//! The halves of the window over the whole input.

use core::time::Duration;

use super::early::early_half_on;
use super::merging::merging_half_on;
use super::{Packing, PartOf};
use crate::plumbing::{Batch, Context, Gauges, Operator, Outlet, Progress, Stateful};
use crate::time::TimeError;
use crate::windows::function::WindowFunction;
use crate::windows::global::WholeInput;
use crate::windows::grid::Grid;
use crate::windows::operator::Options;
use crate::{BoxError, KeySelector};

/// The start of a tumbling window that only the last watermark fires.
const START: i64 = 1;

/// Nothing but lack of room makes partial results leave early, so this half gets so many times the
/// usual. That saves `wordcount` a twentieth of its time.
const MORE_ROOM: usize = 4;

/// Like [`early_half`](super::early_half), for a [`Global`](crate::windows::Global) window.
pub fn global_early_half<T, S, F, P>(
    packing: P,
    selector: S,
    function: F,
    most: usize,
) -> impl Operator<T, P::Packed>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    P: Packing<T, S::Key, F>,
{
    let grid = Grid::new(i64::MAX, i64::MAX, START);
    let early = early_half_on(packing, grid, selector, function, MORE_ROOM * most);
    InOneWindow { early, is_timed: None }
}

/// The window operator, for what a [`global_early_half`] sends [in parts](super::InParts).
///
/// # Errors
/// If a duration is not valid.
#[allow(clippy::type_complexity, reason = "an `impl Trait` can have no alias")]
pub fn global_merging_half<T: 'static, S, F>(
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
    merging_half_on(WholeInput::new(), selector, function, options)
}

/// Shows an early half every record at [`START`].
struct InOneWindow<O> {
    early: O,
    /// Whether the first record came with a timestamp. The parts keep theirs only then.
    is_timed: Option<bool>,
}

impl<O> InOneWindow<O> {
    fn restore_timing<U>(&self, out: &mut Outlet<U>) {
        if self.is_timed == Some(false) {
            out.batch.strip_timestamps();
        }
    }
}

impl<T, U, O: Operator<T, U>> Operator<T, U> for InOneWindow<O> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        if !input.is_resumed() && !input.records().is_empty() {
            self.is_timed.get_or_insert(input.first_timestamp().is_some());
            input.strip_timestamps();
            input.stamp_rest(START);
        }
        let progress = self.early.process(input, out, cx);
        self.restore_timing(out);
        progress
    }

    fn end(&mut self, out: &mut Outlet<U>, cx: &Context<'_>) -> Result<Progress, BoxError> {
        let progress = self.early.end(out, cx);
        self.restore_timing(out);
        progress
    }

    fn flush(&mut self) -> bool {
        self.early.flush()
    }

    fn learn_cost(&mut self, records: usize, took: Duration) {
        self.early.learn_cost(records, took);
    }

    fn gauges(&self) -> Gauges {
        self.early.gauges()
    }
}
