//! Records that own much memory, which `size_of` does not show.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use catchment::windows::Tumbling;
use catchment::{
    CollectIter, DataStream, Environment, JobError, JobHandle, KeySelector, Watermarks,
    WindowedStream,
};

use crate::support::{child, eventually, is_child, within_deadline};

/// Stands for a record of 1 MiB: it takes as long to make as filling fresh memory does.
struct Blob(Arc<Census>);

#[derive(Default)]
struct Census {
    live: AtomicUsize,
    peak: AtomicUsize,
}

impl Blob {
    fn new(census: &Arc<Census>) -> Self {
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(100) {}
        census.peak.fetch_max(census.live.fetch_add(1, Relaxed) + 1, Relaxed);
        Self(census.clone())
    }
}

impl Clone for Blob {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        self.0.live.fetch_sub(1, Relaxed);
    }
}

/// The most blobs that are ever alive, if the reader is quick at first and then pauses.
fn peak(env: &Environment, build: impl FnOnce(Arc<Census>) -> DataStream<Blob>) -> usize {
    let census = Arc::new(Census::default());
    let mut output: CollectIter<Blob> = build(census.clone()).collect_async();
    // An output that has had no reader grows.
    assert!(output.try_drain().is_err());
    let job = env.execute_async().unwrap();
    assert!(output.nth(300).unwrap().is_ok());
    let held = |job: &JobHandle| job.metrics()[0].back_pressured;
    let before = held(&job);
    eventually(|| !job.step() && held(&job) > before + Duration::from_millis(100));
    job.cancel();
    census.peak.load(Relaxed)
}

#[test]
fn no_kind_of_queue_holds_many() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline(), Environment::simulated(0)] {
            env.set_parallelism(2);
            let keyed = peak(&env, |census| {
                let blobs = env.generate(|_, _| 0_u64..).map(move |n| (n, Blob::new(&census)));
                blobs.key_by(|blob| blob.0).into_stream().map(|blob| blob.1)
            });
            let forked = peak(&env, |census| {
                let blobs = env.from_iter(std::iter::repeat_with(move || Blob::new(&census)));
                blobs.clone().union(blobs)
            });
            assert!(keyed.max(forked) < 256, "{keyed} and {forked} blobs in {env:?}");
        }
        Ok(())
    });
}

/// Makes a record that is small before the number `turn`, and large from there on.
type Make = Arc<dyn Fn(u64) -> Option<Blob> + Send + Sync>;

/// The most blobs that are ever alive if the reader pauses at the first, wherever in a batch that is.
fn peak_after_a_turn(build: fn(&Environment, Make) -> DataStream<Option<Blob>>) -> usize {
    let turning_at = |turn: u64| {
        let (env, census) = (Environment::inline().set_parallelism(2), Arc::<Census>::default());
        let counted = census.clone();
        let make = move |n| (n >= turn).then(|| Blob::new(&counted));
        let mut output = build(&env, Arc::new(make)).execute_and_collect().unwrap();
        assert!(output.any(|record| record.unwrap().is_some()));
        let job = JobHandle::of(&output).unwrap();
        let held = || job.operator("collect").back_pressured;
        let before = held();
        eventually(|| !job.step() && held() > before + Duration::from_millis(50));
        job.cancel();
        census.peak.load(Relaxed)
    };
    [30_000, 30_300].map(turning_at).into_iter().max().unwrap()
}

#[test]
fn records_can_turn_large_after_many_small_ones() {
    fn numbers(env: &Environment) -> DataStream<u64> {
        env.from_sequence(0..1 << 40)
    }

    fn windows(
        env: &Environment,
    ) -> WindowedStream<u64, impl KeySelector<u64, Key = u64, Borrowed = u64>, Tumbling> {
        let times = numbers(env).assign_timestamps(|&n| n as i64, Watermarks::monotonic());
        times.key_by(|&n| n).window(Tumbling::of(Duration::from_secs(8)))
    }

    let jobs: [fn(&Environment, Make) -> _; 8] = [
        |env, make| env.generate(move |_, _| (0..).map(move |n| make(n))),
        |env, make| env.from_iter((0..).map(move |n| make(n))),
        |env, make| numbers(env).map(move |n| make(n)),
        |env, make| numbers(env).filter_map(move |n| Some(make(n))),
        |env, make| numbers(env).flat_map_into(move |n, out| out.extend([make(n), make(n)])),
        |env, make| env.from_data([make]).flat_map(|make| (0..).map(move |n| make(n))),
        |env, make| windows(env).count().map(move |count| make(count.key)),
        |env, make| windows(env).process(move |n, _, _, out| out.push(make(n))),
    ];
    within_deadline(move || {
        let peaks = jobs.map(peak_after_a_turn);
        assert!(peaks.iter().all(|&peak| peak < 256), "{peaks:?} blobs");
        Ok(())
    });
}

#[test]
fn many_outputs_share_their_room() {
    within_deadline(|| {
        let (env, census) = (Environment::inline(), Arc::new(Census::default()));
        let counted = census.clone();
        let blobs = env.generate(|_, _| 0_u64..).map(move |_| Blob::new(&counted));
        let mut outputs = [(); 8].map(|()| blobs.clone().collect_async());
        let job = env.execute_async()?;
        for _ in 0..3 {
            while job.step() {}
            outputs.iter_mut().for_each(|output| assert!(output.next().unwrap().is_ok()));
        }
        let peak = census.peak.load(Relaxed);
        assert!(peak < 100, "{peak} blobs");
        Ok(())
    });
}

#[test]
fn an_input_pushes_back_after_a_few() {
    let (env, census) = (Environment::inline(), Arc::new(Census::default()));
    let (input, blobs) = env.input();
    let _output = blobs.execute_and_collect().unwrap();
    while input.try_send(Blob::new(&census)).is_ok() {}
    assert!(census.peak.load(Relaxed) < 64);
}

#[test]
fn watermarks_sent_to_a_busy_job_do_not_pile_up() {
    let env = Environment::inline();
    let meter = crate::meter::Meter::start(&env);
    let (input, events) = env.timed_input::<()>();
    events.for_each(drop);
    let job = env.execute_async().unwrap();
    (0..200_000).for_each(|time| input.watermark(time));
    job.barrier().unwrap();
    assert_eq!(job.operator("for_each").watermark, 199_999);
    assert!(meter.usage().peak_bytes < 1 << 18, "{:?}", meter.usage());
}

#[test]
fn a_watermark_per_record_takes_memory_in_step_with_parallelism() {
    let peak_bytes = |parallelism| {
        let env = Environment::inline().set_parallelism(parallelism);
        let meter = crate::meter::Meter::start(&env);
        let times = env.from_sequence(0..8_192 * parallelism as u64);
        let times = times.assign_timestamps(|&n| n as i64, Watermarks::monotonic());
        times.key_by(|n| n % 1_000).process(|_: &mut Option<()>, n, cx| cx.push(n)).for_each(drop);
        env.execute().unwrap();
        meter.usage().peak_bytes
    };
    within_deadline(move || {
        // A batch's watermarks, copied for every receiver, would alone be 3 MiB in each subtask.
        let each = peak_bytes(32) / 32;
        assert!(each < 5 << 19, "{each} bytes for each subtask");
        Ok(())
    });
}

/// Alignment goes by the size of the whole process, so it runs in one of its own.
#[test]
fn an_input_of_large_records_does_not_run_far_ahead() {
    if !is_child() {
        let mut test = child("heap::an_input_of_large_records_does_not_run_far_ahead");
        return assert!(test.status().unwrap().success());
    }
    within_deadline(|| {
        let env = Environment::inline();
        let [dense, sparse] = [1, 100].map(|step| {
            let blobs = env.from_sequence(0..600).map(move |n| (n * step, vec![1_u8; 1 << 20]));
            let blobs = blobs.assign_timestamps(|blob| blob.0 as i64, Watermarks::monotonic());
            blobs.key_by(|blob| blob.0)
        });
        dense.interval_join(sparse, 0..=0).apply(|_, _| ()).name("join").for_each(drop);
        let job = env.execute_async()?;
        let mut most = 0;
        eventually(|| {
            job.step();
            most = most.max(job.operator("join").buffered);
            job.metrics()[0].records_out == 600
        });
        job.cancel();
        assert!(most < 200, "{most} MiB");
        Ok(())
    });
}

/// The limit goes by the size of the whole process, so it runs in one of its own.
#[test]
#[ignore = "it fills a gibibyte"]
fn unread_outputs_stop_at_one_gibibyte_together() {
    if !is_child() {
        let mut test = child("heap::unread_outputs_stop_at_one_gibibyte_together");
        return assert!(test.arg("--ignored").status().unwrap().success());
    }
    within_deadline(|| {
        let env =
            Environment::new().set_buffering(catchment::Buffering::new().patience(Duration::ZERO));
        let outputs = [(); 2].map(|()| env.generate(|_, _| std::iter::repeat(vec![1_u8; 1 << 18])));
        let _outputs = outputs.map(DataStream::collect_async);
        let job = env.execute_async()?;
        assert!(matches!(job.wait(), Err(JobError::Unread { .. })));
        let held: u64 = job.metrics().iter().map(|operator| operator.records_in).sum();
        assert!((900..1_100).contains(&(held / 4)), "{} MiB", held / 4);
        Ok(())
    });
}
