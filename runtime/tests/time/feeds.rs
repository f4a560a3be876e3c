//! Watermarks of feeds that have partitions, wrong timestamps and silences.

use std::time::Duration;

use catchment::windows::Tumbling;
use catchment::{
    BoxError, CollectIter, Environment, Input, JobHandle, WatermarkGenerator, Watermarks,
};
use catchment_core::chain::Chain;

use crate::ms;
use crate::support::{on_every_engine, sorted};

/// A partition and a timestamp.
type Message = (String, i64);

const NONE: i64 = i64::MIN;
const FAR: i64 = 4_000_000_000_000;

fn partition(message: &Message) -> String {
    message.0.clone()
}

/// Watermarks that are the timestamps themselves.
fn exact() -> Watermarks<impl WatermarkGenerator<Message> + Clone + Send> {
    Watermarks::from_fn(|_: &Message, time| Some(time))
}

/// A job that counts the messages of each tenth of a second.
struct Feed {
    job: JobHandle,
    input: Input<Message>,
    counts: CollectIter<(i64, u64)>,
}

impl Feed {
    fn start(
        env: &Environment,
        watermarks: Watermarks<impl WatermarkGenerator<Message> + Clone + Send + 'static>,
    ) -> Result<Self, BoxError> {
        let (input, messages) = env.use_virtual_clock().set_parallelism(3).input::<Message>();
        let timed = messages.assign_timestamps(|message| message.1, watermarks).name("stamp");
        let counts = timed.key_by(|_| ()).window(Tumbling::of(ms(100))).count();
        let counts = counts.map(|count| (count.window.start(), count.value)).collect_async();
        Ok(Self { job: env.execute_async()?, input, counts })
    }

    /// Gives the watermark after the message.
    fn send(&self, partition: &str, time: i64) -> i64 {
        self.input.send((partition.to_owned(), time)).unwrap();
        self.wait(0)
    }

    /// Gives the watermark after the wait.
    fn wait(&self, millis: u64) -> i64 {
        self.job.advance_clock(ms(millis)).unwrap();
        self.job.operator("stamp").watermark
    }

    fn partitions(&self) -> usize {
        self.job.operator("stamp").keys
    }
}

#[test]
fn the_slowest_partition_sets_the_watermark_once_all_have_come() {
    on_every_engine(|env| {
        let feed = Feed::start(env, exact().per_partition(2, partition))?;
        let sends = [("a", 500), ("a", 600), ("b", 10), ("b", 700), ("c", 650), ("a", 900)];
        assert_eq!(
            sends.map(|(from, time)| feed.send(from, time)),
            [NONE, NONE, 10, 600, 600, 650]
        );
        assert_eq!((feed.wait(1_000_000), feed.partitions()), (650, 3));
        Ok(())
    });
}

#[test]
fn partitions_that_are_read_one_after_another_lose_nothing_at_any_parallelism() {
    for parallelism in [1, 2, 5] {
        on_every_engine(move |env| {
            let messages = env.set_parallelism(parallelism).generate(|subtask, _| {
                let chunk = move |(chunk, partition): (i64, i64)| {
                    (0..50).map(move |n| (format!("{subtask}/{partition}"), chunk * 50 + n))
                };
                (0..12).map(|n| (n / 3, n % 3)).flat_map(chunk)
            });
            let watermarks = Watermarks::monotonic().per_partition(3, partition);
            let timed = messages.assign_timestamps(|message| message.1, watermarks);
            let counts = timed.key_by(partition).window(Tumbling::of(ms(10))).count();
            let counts = counts.map(|count| count.value).execute_and_collect()?.try_to_vec()?;
            assert_eq!(counts, vec![10; 60 * parallelism]);
            Ok(())
        });
    }
}

#[test]
fn an_idle_partition_is_set_aside_and_forgotten_until_it_comes_back() {
    on_every_engine(|env| {
        let feed = Feed::start(env, exact().per_partition(2, partition).with_idleness(ms(50)))?;
        assert_eq!([feed.send("a", 10), feed.send("b", 20)], [NONE, 10]);
        assert_eq!([feed.wait(30), feed.send("b", 300), feed.wait(19)], [10, 10, 10]);
        assert_eq!((feed.wait(1), feed.partitions()), (300, 1));
        assert_eq!([feed.send("a", 310), feed.send("b", 400)], [300, 310]);
        assert_eq!((feed.wait(50), feed.partitions()), (400, 0));
        Ok(())
    });
}

#[test]
fn missing_partitions_are_awaited_for_the_idle_timeout_also_after_an_outage() {
    on_every_engine(|env| {
        let feed = Feed::start(env, exact().per_partition(2, partition).with_idleness(ms(50)))?;
        assert_eq!([feed.wait(1_000), feed.send("a", 10), feed.wait(30)], [NONE; 3]);
        assert_eq!([feed.send("a", 20), feed.wait(19), feed.wait(1)], [NONE, NONE, 20]);
        assert_eq!([feed.wait(1_000), feed.send("a", 900), feed.send("b", 30)], [20, 20, 30]);
        feed.input.close();
        feed.job.wait()?;
        Ok(())
    });
}

#[test]
fn a_lone_wrong_timestamp_moves_nothing_wherever_it_comes() {
    for place in 0..4 {
        on_every_engine(move |env| {
            let mut feed = Feed::start(env, exact().with_max_jump(ms(1_000)))?;
            let mut times = vec![10, 110, 210, 310];
            times.insert(place, FAR);
            let last = times.iter().map(|&time| feed.send("a", time)).max();
            assert_eq!(last, Some(310));
            feed.input.close();
            let counts = sorted(feed.counts.try_to_vec()?);
            assert_eq!(counts, [(0, 1), (100, 1), (200, 1), (300, 1), (FAR, 1)]);
            Ok(())
        });
    }
}

#[test]
fn after_a_real_gap_the_watermark_catches_up_by_the_bound() {
    on_every_engine(|env| {
        let feed = Feed::start(env, exact().with_max_jump(ms(100)))?;
        let watermarks = [1, 2, 350, 351, 352, 353, 354].map(|time| feed.send("a", time));
        assert_eq!(watermarks, [NONE, 2, 2, 102, 202, 302, 354]);
        Ok(())
    });
}

#[test]
fn a_wrong_timestamp_does_not_outlast_its_partition() {
    on_every_engine(|env| {
        let bounded = exact().with_max_jump(ms(100));
        let feed = Feed::start(env, bounded.per_partition(2, partition).with_idleness(ms(50)))?;
        for (from, time) in [("a", 1), ("b", 2), ("a", 3), ("b", 4), ("a", FAR)] {
            feed.send(from, time);
        }
        assert_eq!(feed.wait(1_000), 4);
        Ok(())
    });
}

#[test]
fn the_clock_closes_the_last_window_of_a_quiet_feed() {
    for idleness in [None, Some(ms(10))] {
        on_every_engine(move |env| {
            let watermarks = exact().advancing_after(ms(500));
            let watermarks = idleness.into_iter().fold(watermarks, Watermarks::with_idleness);
            let mut feed = Feed::start(env, watermarks)?;
            assert_eq!([feed.wait(5_000), feed.send("a", 10), feed.wait(400)], [NONE, 10, 10]);
            feed.send("a", 30);
            feed.wait(568);
            assert_eq!(feed.counts.try_drain()?, []);
            assert_eq!(feed.wait(1), 99);
            assert_eq!(feed.counts.try_drain()?, [(0, 2)]);
            assert_eq!(feed.job.operator("window_count").keys, 0);
            // A record that is as far on in event time as the clock is on time.
            assert_eq!([feed.wait(1_000), feed.send("a", 1_599)], [1_099, 1_599]);
            feed.input.close();
            assert_eq!(feed.counts.try_to_vec()?, [(1_500, 1)]);
            Ok(())
        });
    }
}

#[test]
fn the_clock_fires_timers_and_leaves_a_bounded_jump_nothing_to_catch_up() {
    on_every_engine(|env| {
        let (input, times) = env.use_virtual_clock().input();
        let watermarks = Watermarks::monotonic().with_max_jump(ms(2_000));
        let watermarks = watermarks.per_partition(1, |_: &i64| ()).advancing_after(ms(1_000));
        let timed = times.assign_timestamps(|&time| time, watermarks).name("stamp");
        let mut alarms = timed
            .key_by(|_| ())
            .process_with_timers(
                |_: &mut Option<()>, time, cx| cx.register_event_time_timer(time + 300),
                |_, timer, cx| cx.push(timer.time),
            )
            .collect_async();
        let job = env.execute_async()?;
        input.send_all([0, 1])?;
        job.advance_clock(ms(1_200))?;
        assert!(alarms.try_drain()?.is_empty());
        job.advance_clock(ms(58_800))?;
        assert_eq!(alarms.try_drain()?, [300, 301]);
        input.send(60_000)?;
        job.barrier()?;
        assert_eq!(job.operator("stamp").watermark, 59_999);
        Ok(())
    });
}

#[test]
fn a_quiet_feed_that_is_idle_never_overtakes_a_busy_one() {
    on_every_engine(|env| {
        let watermarks = exact().with_idleness(ms(10)).advancing_after(ms(10));
        let (quiet, messages) = env.use_virtual_clock().input::<Message>();
        let (busy, others) = env.timed_input();
        let both = messages.assign_timestamps(|message| message.1, watermarks).union(others);
        both.process(|_, cx| cx.push(())).for_each(drop);
        let job = env.execute_async()?;
        quiet.send(("a".to_owned(), 0))?;
        busy.watermark(50);
        job.advance_clock(ms(1_010))?;
        assert_eq!(job.operator("process").watermark, 50);
        busy.close();
        job.advance_clock(ms(1_000))?;
        assert_eq!(job.operator("process").watermark, 2_000);
        Ok(())
    });
}

#[test]
fn a_chain_closes_its_last_window_by_the_clock_too() -> Result<(), BoxError> {
    let (now, counts) = (std::sync::Mutex::new(0), catchment::CollectingSink::new());
    let watermarks = exact().with_max_jump(Duration::from_secs(9)).per_partition(1, partition);
    let mut pipeline = Chain::<Message>::new(|| *now.lock().unwrap())
        .assign_timestamps(|message| message.1, watermarks.advancing_after(ms(500)))
        .key_by(|_| ())
        .window(Tumbling::of(ms(100)))
        .count()
        .map(|count| count.value)
        .sink_to(&counts)?;
    [10, 30].into_iter().try_for_each(|time| pipeline.push(("a".to_owned(), time)))?;
    assert_eq!(pipeline.next_timer(), Some(569));
    *now.lock().unwrap() = 569;
    pipeline.poll()?;
    assert_eq!(counts.elements(), [2]);
    Ok(())
}
