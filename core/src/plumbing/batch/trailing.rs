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
        add_watermarks(self.timing(), start, offset, resolution, watermark)
    }
}

fn add_watermarks(
    Timing { times, marks }: Timing<'_>,
    start: usize,
    offset: i64,
    resolution: &Resolution,
    mut highest: i64,
) -> i64 {
    let is_for_late_records = resolution.is_only_at_late_records();
    let alike_up_to = |sent: i64| match is_for_late_records {
        true => sent.max(resolution.next_boundary_after(sent) - 1),
        false => resolution.alike_up_to(sent),
    };
    let (mut sent, mut alike) = (highest, alike_up_to(highest));
    let mut rest = &times[start..];
    while !rest.is_empty() {
        while let Some((block, after)) = rest.split_first_chunk::<BLOCK>()
            && (!is_for_late_records || (block[0] > highest && block.is_sorted()))
            && let reached = block.iter().copied().fold(i64::MIN, i64::max).saturating_add(offset)
            && reached <= alike
        {
            highest = highest.max(reached);
            rest = after;
        }
        let first = times.len() - rest.len();
        let (some, after) = rest.split_at(rest.len().min(AFTER_A_BLOCK));
        for (&time, at) in some.iter().zip(first..) {
            if is_for_late_records && time <= highest && highest > sent {
                marks.push(Placed::new(at, Mark::Watermark(highest)));
                sent = highest;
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
