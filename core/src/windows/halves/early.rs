//! The half of a window that runs before the exchange.

use alloc::collections::VecDeque;
use core::marker::PhantomData;
use core::mem;
use core::time::Duration;

use super::Packing;
use super::gate::{Gate, Way};
use super::payoff::Payoff;
use crate::plumbing::{
    Batch, Context, Drain, Element, Gauges, Loader, Operator, Outlet, Progress, Saver,
};
use crate::state::Demand;
use crate::time::{TimeError, TimeUnit, required};
use crate::windows::function::WindowFunction;
use crate::windows::grid::{Grid, Pane};
use crate::windows::store::{StoreContext, WindowTime};
use crate::windows::tables::Tables;
use crate::windows::{Sliding, Windowed};
use crate::{BoxError, KeySelector, Output};

/// Folds records into partial results, of which it holds `most` and one batch's worth at most. It
/// sends each before the watermark that fires its first window, and passes other records on.
///
/// # Errors
/// If a duration in `windows` is not valid.
pub fn early_half<T, S, F, P>(
    packing: P,
    windows: Sliding,
    unit: TimeUnit,
    selector: S,
    function: F,
    most: usize,
) -> Result<impl Operator<T, P::Packed>, TimeError>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    P: Packing<T, S::Key, F>,
{
    Ok(early_half_on(packing, windows.grid(unit)?, selector, function, most))
}

pub(super) fn early_half_on<T, S, F, P>(
    _: P,
    grid: Grid,
    selector: S,
    function: F,
    most: usize,
) -> impl Operator<T, P::Packed>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    P: Packing<T, S::Key, F>,
{
    let payoff = Payoff::new(most.div_ceil(16), mem::needs_drop::<T>());
    let function = Unbounded { function, selector: selector.clone(), full: VecDeque::new() };
    Early {
        gate: Gate::new(grid, F::WINNER.is_some(), payoff),
        cx: StoreContext { selector, function, time: WindowTime::START },
        tables: Tables::new(),
        most,
        demand: Demand::default(),
        current: None,
        sending: VecDeque::new(),
        sending_time: 0,
        is_sending: false,
        waiting: None,
        packing: PhantomData::<fn(P)>,
    }
}

struct Early<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, P> {
    gate: Gate,
    cx: StoreContext<S, Unbounded<S, F, S::Key, F::Acc>>,
    /// One for each held pane, under its first timestamp.
    tables: Tables<S::Key, F::Acc>,
    most: usize,
    demand: Demand,
    /// The pane of the last record that was folded, and the slot of its table.
    current: Option<(Pane, usize)>,
    /// Partial results of the pane at `sending_time`. It trades buffers with the tables.
    sending: VecDeque<(S::Key, F::Acc)>,
    sending_time: i64,
    /// Whether anything may be left to send. No element is taken until that is out.
    is_sending: bool,
    /// An element that was taken, and must follow it.
    waiting: Option<Element<T>>,
    packing: PhantomData<fn(P)>,
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, P: Packing<T, S::Key, F>>
    Early<T, S, F, P>
{
    /// Emits the partial results that are due.
    #[inline(never)]
    fn send(&mut self, out: &mut Outlet<P::Packed>) -> Progress {
        loop {
            while !out.is_full()
                && let Some((key, acc)) = self.sending.pop_front()
            {
                out.batch.push(P::partial(key, acc), Some(self.sending_time));
            }
            if out.is_full() {
                return Progress::Paused;
            }
            let Some(first) = self.gate.take_due() else { break };
            let before = self.tables.len();
            self.current = None;
            self.sending_time = first;
            self.tables.close(first.into(), &mut self.sending);
            self.gate.payoff.count_sent(self.sending.len(), self.tables.len());
            if self.demand.should_shrink(before, self.tables.len()) {
                self.tables.shrink();
            }
        }
        self.is_sending = false;
        Progress::Done
    }

    /// Folds the records that come next, if they are in the current pane.
    #[inline(always)]
    fn fold_run(&mut self, elements: &mut Drain<'_, T>) {
        let Some((pane, slot)) = self.current else { return };
        let count = elements.count_within(pane.from, pane.to, |mark| self.gate.may_overtake(mark));
        if count > 0 {
            self.tables.add_run(slot, elements, count, &mut self.cx);
            self.note_folded(count, pane);
        }
    }

    #[inline(always)]
    fn note_folded(&mut self, records: usize, pane: Pane) {
        self.gate.payoff.count_taken(records);
        if !self.cx.function.full.is_empty() {
            mem::swap(&mut self.sending, &mut self.cx.function.full);
            self.sending_time = pane.from;
            self.is_sending = true;
        }
        if self.tables.len() >= self.most {
            self.is_sending |= self.gate.flush();
        }
    }

    /// Handles one element, or gives it back if something must be sent first.
    #[inline(always)]
    fn take(&mut self, element: Element<T>, out: &mut Outlet<P::Packed>) -> Option<Element<T>> {
        let (record, time) = match element {
            Element::Record(record, time) => (record, required(time)),
            Element::Mark(mark) => {
                if self.gate.follow(mark) && self.gate.has_due() {
                    return Some(element);
                }
                out.mark(mark);
                return None;
            }
        };
        let (pane, slot) = match self.current.filter(|(pane, _)| pane.contains(time)) {
            Some(current) => current,
            None => match self.gate.way(time) {
                Way::Fold(pane) => {
                    let (slot, is_new) = self.tables.open(pane.from.into());
                    if is_new {
                        self.gate.hold(pane);
                    }
                    *self.current.insert((pane, slot))
                }
                Way::Pass => {
                    out.batch.push(P::record(record), Some(time));
                    self.is_sending = out.is_full() || self.gate.has_due();
                    return None;
                }
                Way::Wait => return Some(Element::Record(record, Some(time))),
            },
        };
        self.tables.add_one(slot, record, &mut self.cx);
        self.note_folded(1, pane);
        None
    }
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, P: Packing<T, S::Key, F>>
    Operator<T, P::Packed> for Early<T, S, F, P>
{
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<P::Packed>,
        _: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let mut elements = input.drain();
        loop {
            if self.is_sending && self.send(out) == Progress::Paused {
                return Ok(Progress::Paused);
            }
            let element = match self.waiting.take() {
                Some(element) => element,
                None if self.gate.is_open() => break,
                None => {
                    self.fold_run(&mut elements);
                    if self.is_sending {
                        continue;
                    }
                    let Some(element) = elements.next() else { return Ok(Progress::Done) };
                    element
                }
            };
            self.waiting = self.take(element, out);
            self.is_sending |= self.waiting.is_some();
        }
        drop(elements);

        // Nothing is held, and all the rest passes. It gets an outlet to itself.
        if !out.batch.records().is_empty() {
            return Ok(Progress::Paused);
        }
        input.marks().for_each(|mark| _ = self.gate.follow(mark));
        self.gate.payoff.count_passed(input.records().len());
        out.catch_up();
        P::batch(input, &mut out.batch);
        Ok(Progress::Done)
    }

    fn end(&mut self, out: &mut Outlet<P::Packed>, _: &Context<'_>) -> Result<Progress, BoxError> {
        self.gate.flush();
        Ok(self.send(out))
    }

    fn flush(&mut self) -> bool {
        self.is_sending = self.gate.flush();
        self.is_sending
    }

    fn learn_cost(&mut self, records: usize, took: Duration) {
        self.gate.payoff.time(records, took);
        self.is_sending |= self.gate.has_due();
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.tables.len() + self.sending.len(), ..Gauges::default() }
    }
}

/// Sets aside an accumulator that cannot take the next record, and starts another. Merged in order,
/// the two overflow only where the records themselves would have.
struct Unbounded<S, F, K, A> {
    function: F,
    selector: S,
    full: VecDeque<(K, A)>,
}

impl<T, S, F> WindowFunction<T, S::Key> for Unbounded<S, F, S::Key, F::Acc>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
{
    type Acc = F::Acc;
    type Out = F::Out;
    type Value = F::Value;
    type Other = F::Other;

    #[inline(always)]
    fn start_ref(&mut self, record: &T) -> F::Acc {
        self.function.start_ref(record)
    }

    #[inline(always)]
    fn add_ref(&mut self, acc: &mut F::Acc, record: &T) {
        self.function.add_ref(acc, record);
    }

    #[inline(always)]
    fn start(&mut self, record: T) -> F::Acc {
        self.function.start(record)
    }

    #[inline(always)]
    fn add(&mut self, acc: &mut F::Acc, record: T) {
        if let Some((record, full)) = self.function.add_or_restart(acc, record) {
            set_aside(&mut self.full, self.selector.key(&record).into_owned(), full);
        }
    }

    fn merge(&mut self, acc: &mut F::Acc, other: F::Acc) {
        self.function.merge(acc, other);
    }

    fn emit(
        &mut self,
        result: Windowed<S::Key, F::Acc>,
        out: &mut Output<'_, F::Out>,
    ) -> Result<(), BoxError> {
        self.function.emit(result, out)
    }

    fn name(&self) -> &'static str {
        self.function.name()
    }

    fn save(
        &self,
        acc: &F::Acc,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        self.function.save(acc, to)
    }

    fn load(
        &mut self,
        from: &mut impl Loader<S::Key, F::Value, F::Other>,
    ) -> Result<F::Acc, BoxError> {
        self.function.load(from)
    }
}

#[cold]
#[inline(never)]
fn set_aside<K, A>(full: &mut VecDeque<(K, A)>, key: K, acc: A) {
    full.push_back((key, acc));
}
