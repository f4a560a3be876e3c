//! The jobs on renoir, with batches of a fixed size, which is its fastest mode.

mod aligned;
pub mod nexmark;

use renoir::operator::Operator;
use renoir::operator::window::{EventTimeWindow, WindowDescription};
use renoir::{BatchMode, RuntimeConfig, Stream, StreamContext};

use self::aligned::Aligned;
use crate::data::{Event, Load, ROUND, WINDOW, keep, mix, roll};

const BATCH: usize = 4096;

/// The `map_collect` job.
pub fn map_collect(load: Load) -> Vec<u64> {
    let context = context(load.parallelism);
    let numbers = source(&context, move |subtask| load.indices(subtask));
    let output = numbers.map(mix).filter(keep).collect_vec();
    context.execute_blocking();
    output.get().unwrap()
}

/// The `rolling_sum` job.
pub fn rolling_sum(load: Load) -> Vec<(u64, u64)> {
    let (context, mut sum) = (context(load.parallelism), 0);
    let output = source(&context, move |subtask| load.events(subtask))
        .group_by(|event| event.key)
        .rich_filter_map(move |(_, event)| roll(&mut sum, event))
        .drop_key()
        .collect_vec();
    context.execute_blocking();
    output.get().unwrap()
}

/// The `tumbling` job, on windows of our own that give the right sums.
pub fn tumbling(load: Load) -> Vec<Event> {
    window_sums(load, Aligned::tumbling(WINDOW))
}

/// The `tumbling` job, on renoir's `EventTimeWindow`. Its results differ from everyone else's.
///
/// A key's windows start at the time of the first record that arrives for it, not at a multiple of
/// their size. A record from a slower subtask can be on time and yet precede that start. It then
/// falls in no window and is dropped, so the sums come out short.
pub fn tumbling_built_in(load: Load) -> Vec<Event> {
    window_sums(load, EventTimeWindow::tumbling(WINDOW))
}

/// Two records, one on each of two subtasks.
pub fn start_up() -> Vec<u64> {
    let context = context(2);
    let output = source(&context, |subtask| [subtask as u64].into_iter()).collect_vec();
    context.execute_blocking();
    output.get().unwrap()
}

fn window_sums(load: Load, windows: impl WindowDescription<Event> + 'static) -> Vec<Event> {
    let context = context(load.parallelism);
    let output = source(&context, move |subtask| load.events(subtask))
        .add_timestamps(|event| event.time, watermarks())
        .group_by(|event| event.key)
        .window(windows)
        .fold_first(|sum, event| sum.value += event.value)
        .drop_key()
        .collect_vec();
    context.execute_blocking();
    output.get().unwrap()
}

fn context(parallelism: usize) -> StreamContext {
    StreamContext::new(RuntimeConfig::local(parallelism as u64).unwrap())
}

fn source<I: Iterator<Item: Send> + Send + 'static, F: Fn(usize) -> I + Clone + Send + 'static>(
    context: &StreamContext,
    records: F,
) -> Stream<impl Operator<Out = I::Item> + use<I, F>> {
    let records = move |subtask: u64, _: u64| records(subtask as usize);
    context.stream_par_iter(records).batch_mode(BatchMode::fixed(BATCH))
}

/// A watermark after each round. The next record may have the same time as this one.
fn watermarks<T>() -> impl FnMut(&T, &i64) -> Option<i64> + Clone + Send {
    let mut records = 0;
    move |_, time| {
        records += 1;
        (records % ROUND == 0).then_some(time - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sum of two records of one key that arrive in reverse order, before any watermark.
    fn sum_of_two(windows: impl WindowDescription<u64> + 'static) -> Vec<u64> {
        let context = context(1);
        let times = source(&context, |_| [5, 3].into_iter());
        let timed = times.add_timestamps(|&time| time as i64, |_, _| None);
        let output = timed.key_by(|_| ()).window(windows).sum().drop_key().collect_vec();
        context.execute_blocking();
        output.get().unwrap()
    }

    #[test]
    fn built_in_windows_drop_a_record_that_precedes_their_first() {
        assert_eq!(sum_of_two(EventTimeWindow::tumbling(WINDOW)), [5]);
        assert_eq!(sum_of_two(Aligned::tumbling(WINDOW)), [8]);
    }
}
