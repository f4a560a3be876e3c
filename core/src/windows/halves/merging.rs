//! The half of a window that runs after the exchange.

use super::{Part, PartOf};
use crate::plumbing::{Batch, Context, Element, Gauges, Operator, Outlet, Progress, Resolution};
use crate::time::{TimeError, required};
use crate::windows::Sliding;
use crate::windows::aligned::Aligned;
use crate::windows::function::WindowFunction;
use crate::windows::operator::{Options, WindowOperator};
use crate::windows::store::{Store, StoreContext};
use crate::{BoxError, KeySelector};

/// The window operator, for the output of [`early_half`](super::early_half). Unless
/// `SLIDES`, the windows must not overlap.
///
/// # Errors
/// If a duration is not valid.
pub fn merging_half<T: 'static, S, F, const SLIDES: bool>(
    windows: Sliding,
    selector: S,
    function: F,
    options: Options<T>,
) -> Result<impl Operator<PartOf<T, S, F>, F::Out>, TimeError>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
{
    let store = Aligned::<_, _, SLIDES>::new(windows.grid(options.unit)?, true);
    WindowOperator::new(store, selector, function, options).map(Merging::new)
}

/// A store to which an early half's partial results can be added.
pub(super) trait TakesPartials<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>>:
    Store<T, S, F>
{
    fn take_partial(
        &mut self,
        key: S::Key,
        acc: F::Acc,
        time: Option<i64>,
        cx: &mut StoreContext<S, F>,
    );
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, const SLIDES: bool> TakesPartials<T, S, F>
    for Aligned<S::Key, F::Acc, SLIDES>
{
    #[inline(always)]
    fn take_partial(
        &mut self,
        key: S::Key,
        acc: F::Acc,
        time: Option<i64>,
        cx: &mut StoreContext<S, F>,
    ) {
        self.add_partial(key, acc, required(time), cx);
    }
}

pub(super) struct Merging<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, W> {
    window: WindowOperator<T, S, F, W>,
    /// The records and marks that the window is to take next.
    bare: Batch<T>,
    /// A partial result that follows them, and its timestamp.
    waiting: Option<(S::Key, F::Acc, Option<i64>)>,
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, W> Merging<T, S, F, W> {
    pub(super) fn new(window: WindowOperator<T, S, F, W>) -> Self {
        Self { window, bare: Batch::new(), waiting: None }
    }
}

impl<T: 'static, S, F, W> Operator<PartOf<T, S, F>, F::Out> for Merging<T, S, F, W>
where
    W: TakesPartials<T, S, F>,
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
{
    fn process(
        &mut self,
        input: &mut Batch<PartOf<T, S, F>>,
        out: &mut Outlet<F::Out>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        while self.window.process(&mut self.bare, out, cx)? == Progress::Done {
            if self.waiting.is_none() && input.is_empty() {
                return Ok(Progress::Done);
            }
            let is_record = |part: &Part<_, _, _>| matches!(part, Part::Record(_));
            if self.waiting.is_none() && input.records().iter().all(is_record) {
                self.bare.append_mapped(input, |part| match part {
                    Part::Record(record) => record,
                    Part::Partial(..) => unreachable!("all are records"),
                });
                continue;
            }
            let mut elements = input.drain();
            while self.waiting.is_none() || self.bare.is_empty() {
                if let Some((key, acc, time)) = self.waiting.take() {
                    let (store, cx) = self.window.store();
                    store.take_partial(key, acc, time, cx);
                }
                match elements.next() {
                    Some(Element::Record(Part::Partial(key, acc), time)) => {
                        self.waiting = Some((key, acc, time));
                    }
                    Some(Element::Record(Part::Record(record), time)) => {
                        self.bare.push(record, time);
                    }
                    Some(Element::Mark(mark)) => self.bare.mark(mark),
                    None => break,
                }
            }
        }
        Ok(Progress::Paused)
    }

    fn end(&mut self, out: &mut Outlet<F::Out>, cx: &Context<'_>) -> Result<Progress, BoxError> {
        self.window.end(out, cx)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        self.window.resolve(downstream)
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        self.window.timestamp_resolution()
    }

    fn gauges(&self) -> Gauges {
        self.window.gauges()
    }
}
