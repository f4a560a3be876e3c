//! What it costs to guard the watermarks of a feed.

use std::time::Duration;

use catchment::Watermarks;
use catchment_peers::data::{Event, Load};
use catchment_peers::digest::Digest;
use catchment_peers::hand::{MAX_JUMP, partitioned_sums};

use super::twins;
use crate::Section;
use crate::streams::{TUMBLING, as_event, by_key, digest, events, millis};

const SILENCE: Duration = Duration::from_secs(60);

pub(super) fn section(load: Load) -> Section {
    let workloads = [4, 256].map(|partitions| {
        let name = format!("feeds/partitions={partitions:03}");
        let hand = move |load| partitioned_sums(load, partitions);
        twins(&name, load, move |load| job(load, partitions), hand)
    });
    Section {
        title: "Partitioned feeds",
        method: "Tumbling sums of four million events, with a watermark per partition, a bound on \
                 its jumps, idleness and a clock for silences. The hand-written threads keep each \
                 partition's bounded time, and look for the least once in 16,384 events.",
        workloads: workloads.into(),
    }
}

fn job(load: Load, partitions: u64) -> Digest {
    let watermarks = Watermarks::monotonic()
        .with_max_jump(millis(MAX_JUMP))
        .per_partition(partitions as usize, move |event: &Event| event.key & (partitions - 1))
        .with_idleness(SILENCE)
        .advancing_after(SILENCE);
    let timed = events(load).assign_timestamps(|event| event.time, watermarks);
    digest(by_key(timed).window(TUMBLING).sum(|event| event.value).map(as_event))
}
