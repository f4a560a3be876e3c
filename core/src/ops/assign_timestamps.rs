use alloc::vec::Vec;
use core::mem;

use crate::BoxError;
use crate::plumbing::{Batch, Context, LegalMarks, Mark, Operator, Outlet, Progress, Resolution};
use crate::time::{TimeError, WatermarkGenerator, Watermarks, positive_millis};

/// Gives each record a timestamp, and replaces the stream's watermarks by generated ones.
///
/// # Errors
/// If a duration in `watermarks` is not valid.
pub fn assign_timestamps<T, F, G>(
    timestamp: F,
    watermarks: Watermarks<G>,
) -> Result<impl Operator<T, T>, TimeError>
where
    F: FnMut(&T) -> i64,
    G: WatermarkGenerator<T>,
{
    let timeout = watermarks.idle_timeout.map(|timeout| positive_millis("idle timeout", timeout));
    Ok(Assign {
        timestamp,
        generator: watermarks.generator?,
        resolution: Resolution::all(),
        legal: LegalMarks::new(),
        idle_timeout: timeout.transpose()?,
        idle_at: None,
        incoming: Vec::new(),
    })
}

struct Assign<F, G> {
    timestamp: F,
    generator: G,
    resolution: Resolution,
    legal: LegalMarks,
    idle_timeout: Option<i64>,
    /// When the silence so far will have lasted too long. Unknown until the first call.
    idle_at: Option<i64>,
    incoming: Vec<(usize, Mark)>,
}

impl<F, G> Assign<F, G> {
    /// Stamps the records from the first that has no timestamp yet up to `end`.
    #[inline]
    fn stamp<T>(&mut self, batch: &mut Batch<T>, end: usize)
    where
        F: FnMut(&T) -> i64,
        G: WatermarkGenerator<T>,
    {
        let Batch { records, times, marks } = batch;
        let start = times.len();
        if start == end {
            return;
        }
        self.set_idle(false, start, marks);
        let Self { timestamp, generator, resolution, legal, .. } = self;
        let mut highest = legal.watermark();
        let mut next = resolution.next_after(highest);
        times.extend(records[start..end].iter().enumerate().map(|(index, record)| {
            let time = timestamp(record);
            if let Some(watermark) = generator.on_event(record, time) {
                highest = highest.max(watermark);
                if watermark >= next {
                    legal.raise_with(watermark, |mark| marks.push((start + index + 1, mark)));
                    next = resolution.next_after(watermark);
                }
            }
            time
        }));
        self.raise(highest, end, marks);
    }

    fn raise(&mut self, watermark: i64, at: usize, marks: &mut Vec<(usize, Mark)>) {
        self.legal.raise_with(watermark, |mark| marks.push((at, mark)));
    }

    fn set_idle(&mut self, idle: bool, at: usize, marks: &mut Vec<(usize, Mark)>) {
        self.legal.set_idle_with(idle, |mark| marks.push((at, mark)));
    }
}

impl<T, F: FnMut(&T) -> i64, G: WatermarkGenerator<T>> Operator<T, T> for Assign<F, G> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<T>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let (len, was_idle) = (input.records.len(), self.legal.is_idle());
        input.times.clear();
        let handover = Handover { input, out };
        let input = &mut *handover.input;
        let mut incoming = mem::replace(&mut input.marks, mem::take(&mut self.incoming));
        for (at, mark) in incoming.drain(..) {
            if matches!(mark, Mark::Watermark(time) if time < i64::MAX) {
                continue;
            }
            self.stamp(input, at);
            self.set_idle(mark == Mark::Idle, at, &mut input.marks);
            if let Mark::Watermark(end) = mark {
                self.raise(end, at, &mut input.marks);
            }
        }
        self.incoming = incoming;
        self.stamp(input, len);

        if let Some(timeout) = self.idle_timeout {
            let now = cx.clock.now();
            match self.idle_at {
                Some(idle_at) if len == 0 && !cx.held_back && !was_idle => {
                    if now >= idle_at {
                        self.set_idle(true, len, &mut input.marks);
                    }
                }
                _ => self.idle_at = Some(now.saturating_add(timeout)),
            }
        }
        Ok(Progress::Done)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        self.resolution = downstream.clone();
        Resolution::none()
    }

    fn wake_at(&self) -> Option<i64> {
        let watching = self.idle_timeout.is_some()
            && !self.legal.is_idle()
            && self.legal.watermark() < i64::MAX;
        watching.then(|| self.idle_at.unwrap_or(i64::MIN))
    }
}

/// Emits the records that have their timestamps, also when user code panics before the last.
struct Handover<'a, T> {
    input: &'a mut Batch<T>,
    out: &'a mut Outlet<T>,
}

impl<T> Drop for Handover<'_, T> {
    fn drop(&mut self) {
        match self.input.times.len() {
            all if all == self.input.records.len() => self.out.batch.append(self.input),
            stamped => self.input.move_front(stamped, &mut self.out.batch),
        }
    }
}
