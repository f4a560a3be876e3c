mod ending;
mod keys;

use core::time::Duration;

use keys::Keys;

use super::{Admit, admit_all};
use crate::plumbing::{
    Batch, Context, Gauges, Mark, Operator, Outlet, Progress, Resolution, Stateful, TimeLimit,
};
use crate::process::{AnyProcessResult, KeyedContext, ProcessResult, TimeDomain, Timer};
use crate::state::Expiry;
use crate::time::{TimeError, TimeUnit};
use crate::{BoxError, KeySelector};

/// Calls `on_record` with each record and `on_timer` with each timer, both with the state of the
/// key. A key whose state is `None` and that has no timer takes no memory.
///
/// All pending timers fire before the last watermark is passed on. If records follow that
/// watermark, [`end`](Operator::end) fires those that are pending then.
pub fn keyed_process<In, T, U, K, S, B, A, F, G, R, Q>(
    admit: A,
    selector: K,
    on_record: F,
    on_timer: G,
) -> impl Operator<In, U> + Stateful<Key = K::Key, Value = S, Other = B>
where
    K: KeySelector<T>,
    B: Default,
    A: Admit<In, Record = T, State = B>,
    F: FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K::Key, U, B>) -> R,
    G: FnMut(&mut Option<S>, Timer, &mut KeyedContext<'_, K::Key, U, B>) -> Q,
    R: ProcessResult,
    Q: ProcessResult,
{
    let keys = Keys::<_, _, _, false>::new(Expiry::unused());
    KeyedProcess { admit, selector, on_record, on_timer, keys }
}

/// Like [`keyed_process`], and a key's state is dropped once `lifetime` has passed since the last
/// call for that key. In event time, a record without a timestamp counts as just after the watermark.
///
/// # Errors
/// If `lifetime` is not valid.
pub fn expiring_process<T, U, K, S, F, G, R, Q>(
    lifetime: Duration,
    domain: TimeDomain,
    unit: TimeUnit,
    selector: K,
    on_record: F,
    on_timer: G,
) -> Result<impl Operator<T, U> + Stateful<Key = K::Key, Value = S, Other = ()>, TimeError>
where
    K: KeySelector<T>,
    F: FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K::Key, U>) -> R,
    G: FnMut(&mut Option<S>, Timer, &mut KeyedContext<'_, K::Key, U>) -> Q,
    R: AnyProcessResult,
    Q: AnyProcessResult,
{
    let keys = Keys::<_, _, _, true>::new(Expiry::new(lifetime, domain, unit)?);
    let (on_record, on_timer) = (boxing_errors(on_record), boxing_errors(on_timer));
    Ok(KeyedProcess { admit: admit_all(), selector, on_record, on_timer, keys })
}

/// `function`, with its error as a [`BoxError`].
pub(crate) fn boxing_errors<S, E, K, U, R: AnyProcessResult>(
    mut function: impl FnMut(&mut Option<S>, E, &mut KeyedContext<'_, K, U>) -> R,
) -> impl FnMut(&mut Option<S>, E, &mut KeyedContext<'_, K, U>) -> Result<(), BoxError> {
    move |state, event, cx| function(state, event, cx).into_boxed()
}

/// The timer function of a process function that was given none.
///
/// # Errors
/// Always.
pub fn refuse_timer<S, K, U, B>(
    _: &mut Option<S>,
    _: Timer,
    _: &mut KeyedContext<'_, K, U, B>,
) -> Result<(), BoxError> {
    Err(TimeError::NoTimerFunction.into())
}

struct KeyedProcess<A, K, F, G, Keys> {
    admit: A,
    selector: K,
    on_record: F,
    on_timer: G,
    keys: Keys,
}

impl<In, T, U, K, S, B, A, F, G, R, Q, const EXPIRES: bool> Operator<In, U>
    for KeyedProcess<A, K, F, G, Keys<K::Key, S, B, EXPIRES>>
where
    K: KeySelector<T>,
    A: Admit<In, Record = T, State = B>,
    F: FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K::Key, U, B>) -> R,
    G: FnMut(&mut Option<S>, Timer, &mut KeyedContext<'_, K::Key, U, B>) -> Q,
    R: ProcessResult,
    Q: ProcessResult,
{
    fn process(
        &mut self,
        input: &mut Batch<In>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let Self { admit, selector, on_record, on_timer, keys } = self;
        let limit = &mut TimeLimit::new(cx);
        keys.see_clock(cx.clock);
        if keys.fire(on_timer, out, cx, limit)? == Progress::Paused {
            return Ok(Progress::Paused);
        }
        keys.is_timed |= input.first_timestamp().is_some();
        if !input.is_resumed() {
            keys.prefetch(A::preview(input.records()), selector);
        }
        let mut elements = input.drain();
        loop {
            while let Some((input, time)) = elements.next_record() {
                let Some(record) = admit.admit(&mut keys.broadcast, input) else { continue };
                let slot = keys.claim(selector.key(&record));
                keys.take_record(slot, on_record, record, out.at(time), cx)?;
                if out.is_full() {
                    return Ok(Progress::Paused);
                }
            }
            match elements.next_mark() {
                None => return Ok(Progress::Done),
                Some(Mark::Watermark(watermark)) if keys.see_watermark(watermark) => {
                    if keys.fire(on_timer, out, cx, limit)? == Progress::Paused {
                        return Ok(Progress::Paused);
                    }
                }
                Some(mark) => out.mark(mark),
            }
        }
    }

    fn end(&mut self, out: &mut Outlet<U>, cx: &Context<'_>) -> Result<Progress, BoxError> {
        self.keys.see_end();
        self.keys.fire(&mut self.on_timer, out, cx, &mut TimeLimit::new(cx))
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        downstream.clone().with_timers().with_lookups()
    }

    fn wake_at(&self) -> Option<i64> {
        self.keys.wake_at()
    }

    fn gauges(&self) -> Gauges {
        let next_due = self.keys.next_event_timer();
        Gauges { keys: self.keys.len(), timers: self.keys.timers(), next_due, ..Gauges::default() }
    }
}
