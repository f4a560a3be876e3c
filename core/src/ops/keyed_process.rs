use core::hash::Hash;
use core::mem;

use super::Admit;
use crate::plumbing::{
    Batch, Context, Element, Gauges, Mark, Operator, Outlet, Progress, Resolution,
};
use crate::process::{KeyedContext, ProcessContext, ProcessResult, TimeDomain, Timer};
use crate::state::Slots;
use crate::time::Timers;
use crate::{BoxError, KeySelector, Output};

/// The most timers to fire in one go. Timers that set timers and emit nothing must not keep a
/// worker from noticing that its job was cancelled.
const TIMERS_PER_CALL: usize = 4096;

/// Calls `on_record` with each record and `on_timer` with each timer, both with the state of the
/// key. A key whose state is `None` and that has no timer takes no memory.
///
pub fn keyed_process<In, T, U, K, S, B, A, F, G, R, Q>(
    admit: A,
    selector: K,
    on_record: F,
    on_timer: G,
) -> impl Operator<In, U>
where
    K: KeySelector<T>,
    B: Default,
    A: Admit<In, Record = T, State = B>,
    F: FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K::Key, U, B>) -> R,
    G: FnMut(&mut Option<S>, Timer, &mut KeyedContext<'_, K::Key, U, B>) -> Q,
    R: ProcessResult,
    Q: ProcessResult,
{
    let keys = Keys {
        states: Slots::new(),
        broadcast: B::default(),
        event_timers: Timers::default(),
        clock_timers: Timers::default(),
        watermark: i64::MIN,
        latest: None,
        firing: None,
        mid_batch: false,
    };
    KeyedProcess { admit, selector, on_record, on_timer, keys }
}

struct KeyedProcess<A, K, F, G, Keys> {
    admit: A,
    selector: K,
    on_record: F,
    on_timer: G,
    keys: Keys,
}

/// Everything but the user's functions.
struct Keys<K, S, B> {
    /// Each key's state and number of timers.
    states: Slots<K, (Option<S>, usize)>,
    broadcast: B,
    event_timers: Timers,
    clock_timers: Timers,
    watermark: i64,
    /// The latest timestamp so far, if the stream has timestamps.
    latest: Option<i64>,
    /// The time up to which timers are being fired.
    firing: Option<(TimeDomain, i64)>,
    mid_batch: bool,
}

impl<K: Hash + Eq, S, B> Keys<K, S, B> {
    /// Runs `function` for the key in `slot`, and forgets the key if it is left with nothing.
    #[inline(always)]
    fn call<U, E, R: ProcessResult>(
        &mut self,
        slot: usize,
        function: &mut impl FnMut(&mut Option<S>, E, &mut KeyedContext<'_, K, U, B>) -> R,
        event: E,
        output: Output<'_, U>,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        let Self { states, event_timers, clock_timers, .. } = self;
        let (key, (state, timers)) = states.get(slot);
        let output = Output { outlet: output.outlet, time: output.time };
        let context = ProcessContext::new(output, self.watermark, &self.broadcast, cx);
        let mut context = KeyedContext { context, key, slot, timers, event_timers, clock_timers };
        let result = function(state, event, &mut context).into_result();
        if state.is_none() && *timers == 0 {
            states.release(slot);
        }
        result
    }

    /// Goes on firing timers, and says whether it got to the end.
    fn fire<U, R: ProcessResult>(
        &mut self,
        on_timer: &mut impl FnMut(&mut Option<S>, Timer, &mut KeyedContext<'_, K, U, B>) -> R,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<bool, BoxError> {
        let Some((domain, now)) = self.firing else { return Ok(true) };
        let by_event = domain == TimeDomain::EventTime;
        for _ in 0..TIMERS_PER_CALL {
            let timers = if by_event { &mut self.event_timers } else { &mut self.clock_timers };
            let Some((time, slot)) = timers.pop_due(now) else {
                if by_event {
                    out.mark(Mark::Watermark(now));
                }
                self.firing = None;
                return Ok(true);
            };
            self.states.value(slot).1 -= 1;
            let on_time = self.watermark.saturating_add(1);
            let stamp = self.latest.map(|latest| if by_event { time } else { latest.max(on_time) });
            self.call(slot, on_timer, Timer { time, domain }, out.at(stamp), cx)?;
            if out.is_full() {
                break;
            }
        }
        Ok(false)
    }
}

impl<In, T, U, K, S, B, A, F, G, R, Q> Operator<In, U>
    for KeyedProcess<A, K, F, G, Keys<K::Key, S, B>>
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
        if keys.firing.is_none() && keys.clock_timers.next().is_some() {
            keys.firing = Some((TimeDomain::ProcessingTime, cx.clock.now()));
        }
        if !keys.fire(on_timer, out, cx)? {
            return Ok(Progress::Paused);
        }
        if !mem::replace(&mut keys.mid_batch, true) {
            keys.states.prefetch(A::preview(input.records()), selector);
        }
        for element in input.drain() {
            let goes_on = match element {
                Element::Record(input, time) => {
                    let Some(record) = admit.admit(&mut keys.broadcast, input) else { continue };
                    keys.latest = keys.latest.max(time);
                    let slot = keys.states.claim(selector.key(&record));
                    keys.call(slot, on_record, record, out.at(time), cx)?;
                    !out.is_full()
                }
                Element::Mark(Mark::Watermark(watermark))
                    if keys.event_timers.next().is_some_and(|next| next <= watermark) =>
                {
                    keys.watermark = watermark;
                    keys.firing = Some((TimeDomain::EventTime, watermark));
                    keys.fire(on_timer, out, cx)?
                }
                Element::Mark(mark) => {
                    if let Mark::Watermark(watermark) = mark {
                        keys.watermark = watermark;
                    }
                    out.mark(mark);
                    true
                }
            };
            if !goes_on {
                return Ok(Progress::Paused);
            }
        }
        keys.mid_batch = false;
        Ok(Progress::Done)
    }

    fn resolve(&mut self, _: &Resolution) -> Resolution {
        Resolution::all()
    }

    fn wake_at(&self) -> Option<i64> {
        self.keys.clock_timers.next()
    }

    fn gauges(&self) -> Gauges {
        let Keys { states, event_timers, clock_timers, .. } = &self.keys;
        let timers = event_timers.len() + clock_timers.len();
        Gauges { keys: states.len(), timers, ..Gauges::default() }
    }
}
