//! Inline jobs on a target that has no threads, and whose standard clocks panic. `run.mjs` calls
//! these functions and checks what they return.

use std::time::Duration;

use catchment::windows::{ProcessingTime, Tumbling};
use catchment::{Environment, Watermarks};

const SECOND: Duration = Duration::from_secs(1);

/// The greatest sum of the even or the odd milliseconds below `end` in any one second.
#[unsafe(no_mangle)]
pub extern "C" fn greatest_sum(end: i64) -> i64 {
    let times = Environment::inline().set_parallelism(2).from_data(0..end);
    let times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
    let sums = times.key_by(|time| time % 2).window(Tumbling::of(SECOND)).sum(|&time| time);
    let sums = sums.map(|sum| sum.value).execute_and_collect().unwrap().try_to_vec().unwrap();
    sums.into_iter().max().unwrap()
}

/// When the processing-time window of a record that is sent now starts. The input stays open, so
/// only the host's clock can fire the window.
#[unsafe(no_mangle)]
pub extern "C" fn start_of_this_window() -> i64 {
    let env = Environment::inline();
    let (input, clicks) = env.input();
    let windows = clicks.window_all(ProcessingTime(Tumbling::of(Duration::from_millis(10))));
    let mut starts = windows.count().map(|count| count.window.start()).collect_async();
    let job = env.execute_async().unwrap();
    input.send("click".to_owned()).unwrap();
    loop {
        job.step();
        if let Some(&start) = starts.try_drain().unwrap().first() {
            return start;
        }
    }
}
