use alloc::string::String;
use core::time::Duration;

use super::Expiring;
use crate::ops::form::Unwrapped;
use crate::plumbing::{
    Batch, Context, Gauges, LegalMarks, Loader, Mark, Operator, Outlet, Progress, Resolution,
    Saver, Stateful,
};
use crate::process::{AnyProcessResult, KeyedContext, ProcessContext, TimeDomain};
use crate::time::{TimeError, TimeUnit, Timers};
use crate::{BoxError, KeySelector, Output};

/// Like [`expiring_process`](crate::ops::expiring_process), and quicker. It fails as soon as a call
/// leaves a timer set.
///
/// # Errors
/// If `lifetime` is not valid.
pub fn expiring_process_without_timers<T, U, K, S, F, R>(
    lifetime: Duration,
    domain: TimeDomain,
    unit: TimeUnit,
    selector: K,
    function: F,
) -> Result<impl Operator<T, U> + Stateful<Key = K::Key, Value = S, Other = ()>, TimeError>
where
    K: KeySelector<T>,
    F: FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K::Key, U>) -> R,
    R: AnyProcessResult,
{
    let keys = Expiring::new(lifetime, domain, unit, selector)?;
    Ok(Process { keys, function, watermark: i64::MIN, refused: Default::default() })
}

struct Process<T, K: KeySelector<T>, S, F> {
    keys: Expiring<T, K, Option<S>>,
    function: F,
    watermark: i64,
    /// Where the function's timers go, by domain. There are none between calls, so all keys can
    /// share one slot.
    refused: [Timers; 2],
}

impl<T, K: KeySelector<T>, S, F> Process<T, K, S, F> {
    /// Takes elements until there are no more, or the outlet is full. The usual case, that state
    /// expires `BY_TIMESTAMP`, has a loop of its own, which asks neither whether there is one nor
    /// whether it counts.
    #[inline(never)]
    fn take<U, R: AnyProcessResult, const BY_TIMESTAMP: bool>(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError>
    where
        F: FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K::Key, U>) -> R,
    {
        let mut elements = input.drain();
        assert!(!BY_TIMESTAMP || elements.is_timed());
        loop {
            while let Some((record, time)) = elements.next_record() {
                let now = self.keys.time_of_write(time.filter(|_| BY_TIMESTAMP));
                self.call((record, time), now, out, cx)?;
                if out.is_full() {
                    return Ok(Progress::Paused);
                }
            }
            let Some(mark) = elements.next_mark() else { return Ok(Progress::Done) };
            if let Mark::Watermark(watermark) = mark {
                self.watermark = watermark;
                self.keys.see_watermark(watermark);
            }
            out.mark(mark);
        }
    }

    #[inline(always)]
    fn call<U, R: AnyProcessResult>(
        &mut self,
        (record, time): (T, Option<i64>),
        now: i64,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<(), BoxError>
    where
        F: FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K::Key, U>) -> R,
    {
        let (mut writing, is_expired) =
            self.keys.states.touch(self.keys.selector.key(&record), now);
        writing.clear_if(is_expired);
        let (key, state) = writing.get();
        let [event_timers, clock_timers] = &mut self.refused;
        let output = Output { stamps: out.needs_timestamps, ..out.at(time) };
        let context = ProcessContext::new(output, self.watermark, &(), cx);
        let mut context = KeyedContext { context, key, slot: 0, event_timers, clock_timers };
        (self.function)(state, record, &mut context).into_boxed()?;
        writing.remove_if_none();
        if event_timers.len() + clock_timers.len() > 0 {
            return Err(TimeError::NoTimerFunction.into());
        }
        Ok(())
    }
}

impl<T, U, K, S, F, R> Operator<T, U> for Process<T, K, S, F>
where
    K: KeySelector<T>,
    F: FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K::Key, U>) -> R,
    R: AnyProcessResult,
{
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        self.keys.see_clock(cx.clock);
        if !input.is_resumed() {
            self.keys.prefetch(input.records());
        }
        let is_timed = input.first_timestamp().is_some();
        let progress = if is_timed && self.keys.goes_by_timestamps() {
            self.take::<U, R, true>(input, out, cx)?
        } else {
            self.take::<U, R, false>(input, out, cx)?
        };
        // Sweeping once for each call spares the dense watermarks a look at the table.
        self.keys.sweep_at(self.watermark);
        Ok(progress)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        downstream.clone().at_records()
    }

    fn wake_at(&self) -> Option<i64> {
        self.keys.wake_at()
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.keys.states.len(), ..Gauges::default() }
    }
}

impl<T, K: KeySelector<T>, S, F> Stateful for Process<T, K, S, F> {
    type Key = K::Key;
    type Value = S;
    type Other = ();

    fn kind(&self) -> String {
        self.keys.kind("keyed process without timers")
    }

    fn save_entries(&mut self, to: &mut impl Saver<K::Key, S, ()>) -> Result<(), BoxError> {
        self.keys.save::<Unwrapped>(to)
    }

    fn resume_at(&mut self, marks: LegalMarks) {
        self.watermark = marks.watermark();
        self.keys.see_watermark(marks.watermark());
    }

    fn restore_entry(
        &mut self,
        key: K::Key,
        from: &mut impl Loader<K::Key, S, ()>,
    ) -> Result<(), BoxError> {
        self.keys.restore::<Unwrapped>(key, from)
    }
}
