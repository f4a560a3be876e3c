//! Windows whose results can be added up in parts.

use std::cell::LazyCell;
use std::rc::Rc;

use catchment::windows::Windowed;
use catchment::{DataStream, Environment, Watermarks};
use catchment_peers::data::{Event, Load};
use catchment_peers::digest::Digest;
use catchment_peers::words::{self, LINE, Pool};
use catchment_peers::{hand, timely};

use crate::streams::{TUMBLING, as_event, by_key, collect, timed_events};
use crate::workload::{CATCHMENT, HAND, timed};
use crate::{Scale, Section, Target, Unit, Workload};

const PARALLELISM: usize = 2;
const TUNED: &str = "rayon, tuned";

pub(crate) fn section(scale: Scale) -> Section {
    let load = Load { records: scale.of(10_000_000), parallelism: PARALLELISM, keys: 1_000 };
    let windows = |load| by_key(timed_events(load)).window(TUMBLING);
    Section {
        title: "Sums",
        method: "Ten million events under 1,000 keys, in tumbling windows at parallelism 2. The \
                 hand-written threads sum their own events and then merge the sums. timely \
                 exchanges the events. `words` makes a `String` of each of three million words, \
                 from 50,000 distinct ones. rayon folds them into standard hash maps and merges \
                 those. Tuned, it has a quicker hasher and one map for each thread.",
        workloads: vec![
            tumbling("sum", load, move |load| windows(load).sum(|e| e.value), |e| e.value),
            tumbling("count", load, move |load| windows(load).count(), |_| 1),
            word_count(scale.of(300_000)),
        ],
    }
}

fn tumbling(
    name: &str,
    load: Load,
    job: impl Fn(Load) -> DataStream<Windowed<u64, u64>> + 'static,
    term: impl Fn(&Event) -> u64 + Copy + Send + Sync + 'static,
) -> Workload {
    let of_parts = |parts: Vec<Vec<Event>>| Digest::of(parts.iter().flatten());
    Workload::per_record(format!("sums/tumbling/{name}"), load.records)
        .timing(HAND, move || hand::sum_then_merge(load, term), of_parts)
        .timing(CATCHMENT, move || collect(job(load).map(as_event)), Digest::of)
        .timing("timely", move || timely::by_key(load, move || hand::sums_of(term)), of_parts)
        .target(Target::Faster(3.0, &["timely"]))
        .target(Target::Within(1.5, &[HAND]))
}

fn word_count(lines: u64) -> Workload {
    let input = move || (&*words::text(lines).leak(), Pool::new(PARALLELISM));
    let input = Rc::new(LazyCell::new(input));
    let contender = |count: fn(&Pool, &'static [String]) -> (_, Digest)| {
        let input = Rc::clone(&input);
        move || count(&input.1, input.0)
    };
    Workload::new("sums/words", Unit::Each(lines * LINE, "word"))
        .reading(&input)
        .with("rayon", contender(|pool, text| digested(|| words::plain(pool, text))))
        .with(CATCHMENT, contender(|_, text| digested(|| count_words(text))))
        .with(TUNED, contender(|pool, text| digested(|| words::tuned(pool, text))))
        .target(Target::Faster(2.0, &["rayon"]))
        .target(Target::Faster(2.0, &[TUNED]))
}

fn digested<C: IntoIterator<Item = (String, u64)>>(
    count: impl FnOnce() -> C,
) -> (std::time::Duration, Digest) {
    let (time, counts) = timed(count);
    (time, Digest::of(counts))
}

fn count_words(text: &'static [String]) -> Vec<(String, u64)> {
    let env = Environment::new();
    env.set_parallelism(PARALLELISM);
    let share = text.len().div_ceil(PARALLELISM);
    let counts = env
        .generate(move |subtask, _| text.iter().skip(subtask * share).take(share))
        .flat_map(|line| words::words(line))
        .assign_timestamps(|_| 0, Watermarks::none())
        .key_by_ref(String::as_str)
        .window(TUMBLING)
        .count()
        .map(|count| (count.key, count.value));
    counts.execute_and_collect().unwrap().try_to_vec().unwrap()
}
