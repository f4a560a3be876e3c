use core::mem;

use crate::BoxError;
use crate::plumbing::{
    Batch, Context, LegalMarks, Mark, Marks, Operator, Outlet, Progress, Resolution,
};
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
        incoming: Marks::default(),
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
    /// The marks that the batch came with. Empty between calls.
    incoming: Marks,
}

impl<F, G> Assign<F, G> {
    /// Stamps the records from the first that has no timestamp yet up to `end`.
    #[inline]
    fn stamp<T>(&mut self, batch: &mut Batch<T>, end: usize)
    where
        F: FnMut(&T) -> i64,
        G: WatermarkGenerator<T>,
    {
        let start = batch.stamped();
        if start == end {
            return;
        }
        self.set_idle(batch, start, false);
        let Self { timestamp, generator, resolution, legal, .. } = self;
        let mut highest = legal.watermark();
        let mut unstamped = batch.unstamped(end);
        let mut sent = Some(highest);
        while let Some(last) = sent {
            // No consumer can tell a watermark from the last that was sent, unless it is above this.
            let alike = last.max(resolution.next_after(last) - 1);
            sent = unstamped.stamp_to_watermark(|record| {
                let time = timestamp(record);
                let watermark = generator.on_event(record, time).unwrap_or(i64::MIN);
                highest = highest.max(watermark);
                (time, (watermark > alike).then_some(watermark))
            });
        }
        drop(unstamped);
        self.legal.follow(batch);
        self.raise(batch, end, highest);
    }

    fn raise<T>(&mut self, batch: &mut Batch<T>, at: usize, watermark: i64) {
        self.legal.raise_with(watermark, |mark| batch.mark_at(at, mark));
    }

    fn set_idle<T>(&mut self, batch: &mut Batch<T>, at: usize, idle: bool) {
        self.legal.set_idle_with(idle, |mark| batch.mark_at(at, mark));
    }
}

impl<T, F: FnMut(&T) -> i64, G: WatermarkGenerator<T>> Operator<T, T> for Assign<F, G> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<T>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let len = input.records().len();
        let was_idle = self.legal.is_idle();
        input.strip_timestamps();
        input.take_marks(&mut self.incoming);
        let handover = Handover { input, out };
        let input = &mut *handover.input;

        let mut incoming = mem::take(&mut self.incoming);
        for (at, mark) in incoming.iter() {
            if matches!(mark, Mark::Watermark(time) if time < i64::MAX) {
                continue;
            }
            self.stamp(input, at);
            self.set_idle(input, at, mark == Mark::Idle);
            if let Mark::Watermark(end) = mark {
                self.raise(input, at, end);
            }
        }
        incoming.clear();
        self.incoming = incoming;
        self.stamp(input, len);

        if let Some(timeout) = self.idle_timeout {
            let now = cx.clock.now();
            match self.idle_at {
                Some(idle_at) if len == 0 && !cx.held_back && !was_idle => {
                    if now >= idle_at {
                        self.set_idle(input, len, true);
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
        self.input.move_front(self.input.stamped(), &mut self.out.batch);
    }
}
