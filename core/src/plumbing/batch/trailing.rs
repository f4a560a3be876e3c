//! Watermarks that trail the timestamps by a fixed distance, worked out from those alone.

use super::{Batch, Mark, Placed, Timing};
use crate::plumbing::Resolution;

/// How many timestamps are passed over at one look. It is fixed so that the look is unrolled.
const BLOCK: usize = 8;

/// How many are then taken one by one, before the next look.
const AFTER_A_BLOCK: usize = 64;

impl<T> Batch<T> {
    /// Each record from `start` on raises the watermark to its timestamp plus `offset`, which is
    /// negative. Adds the marks that make a difference to a stream at `watermark`, and returns the
    /// highest watermark, which may have none.
    #[inline(always)]
    pub(crate) fn add_watermarks(
        &mut self,
        start: usize,
        offset: i64,
        resolution: &Resolution,
        watermark: i64,
    ) -> i64 {
        if resolution.is_at_records() && !resolution.is_only_at_late_records() {
            add_every_rise(self.timing(), start, offset, watermark)
        } else {
            add_watermarks(self.timing(), start, offset, resolution, watermark)
        }
    }
}

fn add_every_rise(
    Timing { times, marks }: Timing<'_>,
    start: usize,
    offset: i64,
    mut highest: i64,
) -> i64 {
    // No timestamp up to this raises the watermark.
    let mut latest = highest.saturating_sub(offset);
    for (&time, after) in times[start..].iter().zip(start + 1..) {
        if time > latest {
            (latest, highest) = (time, time + offset);
            marks.push(Placed::new(after, Mark::Watermark(highest)));
        }
    }
    highest
}

/// For a resolution that lets most rises be left out.
fn add_watermarks(
    Timing { times, marks }: Timing<'_>,
    start: usize,
    offset: i64,
    resolution: &Resolution,
    mut highest: i64,
) -> i64 {
    let is_for_late_records = resolution.is_only_at_late_records();
    let alike_up_to = |sent: i64| sent.max(resolution.next_boundary_after(sent) - 1);
    let mut sent = highest;
    // The first rise after a late record matters too, and an earlier batch may have had one.
    let mut alike = if is_for_late_records { highest } else { alike_up_to(highest) };
    let mut rest = &times[start..];
    while !rest.is_empty() {
        while let Some((block, after)) = rest.split_first_chunk::<BLOCK>()
            && let Some(latest) = match is_for_late_records {
                true => (block[0] > highest && block.is_sorted()).then_some(block[BLOCK - 1]),
                false => Some(block.iter().copied().fold(i64::MIN, i64::max)),
            }
            && let reached = latest.saturating_add(offset)
            && reached <= alike
        {
            highest = highest.max(reached);
            rest = after;
        }
        let first = times.len() - rest.len();
        let (some, after) = rest.split_at(rest.len().min(AFTER_A_BLOCK));
        for (&time, at) in some.iter().zip(first..) {
            if is_for_late_records && time <= highest {
                if highest > sent {
                    marks.push(Placed::new(at, Mark::Watermark(highest)));
                }
                (sent, alike) = (highest, highest);
            }
            highest = highest.max(time.saturating_add(offset));
            if highest > alike {
                marks.push(Placed::new(at + 1, Mark::Watermark(highest)));
                (sent, alike) = (highest, alike_up_to(highest));
            }
        }
        rest = after;
    }
    highest
}
