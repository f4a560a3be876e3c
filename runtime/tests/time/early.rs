//! Early results.

use catchment::windows::Firing::{self, Late, OnTime};
use catchment::windows::{
    Assigner, Early, Every, Global, ProcessingTime, Session, Sliding, Tumbling, Window,
};
use catchment::{BoxError, Environment, Watermarks};

use crate::ms;
use crate::support::on_every_engine;

const EARLY: Firing = Firing::Early;

/// The key, the window and its firing, and what it held, in order for each key.
type Results = Vec<(String, Window, Firing, Vec<i64>)>;

/// Adds a job over disordered records, some of them late, and returns what reads its results.
fn disordered(
    env: &Environment,
    windows: impl Assigner<i64>,
) -> impl FnOnce() -> Result<Results, BoxError> {
    let mut results = env
        .from_data((0..300).map(|n| 2 * n - 100 - n * 14 % 37))
        .assign_timestamps(|&time| time, Watermarks::bounded_out_of_orderness(ms(9)))
        .key_by(|time| (time % 3).to_string())
        .window(windows)
        .allowed_lateness(ms(12))
        .drop_late_data()
        .process(|key, window, times, out| {
            times.sort_unstable();
            out.push((key, window, window.firing(), times.to_vec()));
        })
        .collect_async();
    move || {
        let mut results = results.try_to_vec()?;
        results.sort_by_key(|result| result.0.clone());
        Ok(results)
    }
}

fn early_results_only_add(windows: impl Assigner<i64>) {
    on_every_engine(move |env| {
        env.set_parallelism(2);
        let plain = disordered(env, windows.clone());
        let early = [Every::Records(2), Every::EventTime(ms(4))];
        let early = early.map(|every| disordered(env, Early(windows.clone(), every)));
        env.execute()?;
        let plain = plain()?;
        for results in early {
            let (early, others): (Results, _) = results()?.into_iter().partition(|r| r.2 == EARLY);
            assert_eq!(others, plain);
            assert!(!early.is_empty());
        }
        assert!(plain.iter().any(|result| result.2 == Late || result.1 == Window::GLOBAL));
        Ok(())
    });
}

#[test]
fn every_kind_of_window_keeps_its_on_time_and_late_results() {
    early_results_only_add(Tumbling::of(ms(20)));
    early_results_only_add(Sliding::of(ms(25), ms(10)));
    early_results_only_add(Sliding::of(ms(15), ms(20)));
    early_results_only_add(Session::with_gap(ms(7)));
    early_results_only_add(Session::with_dynamic_gap(
        |time: &i64| ms(1 + time.unsigned_abs() % 11),
    ));
    early_results_only_add(Tumbling::from_fn(|time| time & !31..(time | 31) + 1));
    early_results_only_add(Global);
}

#[test]
fn a_window_fires_at_a_tick_only_if_it_has_changed() {
    on_every_engine(|env| {
        let (input, units) = env.timed_input();
        let windows = units.window_all(Early(Tumbling::of(ms(100)), Every::EventTime(ms(10))));
        let counts = windows.allowed_lateness(ms(5)).count();
        let counts = counts.map(|count| (count.window.firing(), count.value));
        let mut counts = counts.with_timestamps().collect_async();
        let job = env.execute_async()?;
        for (record, watermark, expected) in [
            (Some(13), 19, None),
            (None, 20, Some((EARLY, 1))),
            (None, 55, None),
            (Some(90), 59, None),
            (Some(3), 60, Some((EARLY, 3))),
            (None, 99, Some((OnTime, 3))),
            (Some(0), 200, Some((Late, 4))),
        ] {
            record.map(|time| input.send_at((), time)).transpose()?;
            input.watermark(watermark);
            job.barrier()?;
            assert_eq!(counts.try_drain()?, Vec::from_iter(expected.map(|count| (count, 99))));
        }
        Ok(())
    });
}

/// Sends a record or not before each step of the clock, and checks what the windows then emit.
fn by_the_clock(windows: impl Assigner<()>, at_thirty: Firing, at_the_end: u64) {
    on_every_engine(move |env| {
        env.use_virtual_clock();
        let (input, units) = env.timed_input();
        let counts = units.window_all(windows.clone()).count();
        let mut counts = counts.map(|count| (count.window.firing(), count.value)).collect_async();
        let job = env.execute_async()?;
        for (sends, step, expected) in [
            (true, 9, None),
            (true, 1, Some((EARLY, 2))),
            (false, 15, None),
            (true, 5, Some((at_thirty, 3))),
            (true, 1, None),
        ] {
            sends.then(|| input.send_at((), 0)).transpose()?;
            job.barrier()?;
            job.advance_clock(ms(step))?;
            assert_eq!(counts.try_drain()?, Vec::from_iter(expected));
        }
        job.stop();
        assert_eq!(counts.try_to_vec()?, [(OnTime, at_the_end)]);
        assert_eq!(job.wait()?.unfired_timers, 0);
        Ok(())
    });
}

#[test]
fn the_clock_fires_windows_of_either_time() {
    let (thirties, every) = (Tumbling::of(ms(30)), Every::ProcessingTime(ms(10)));
    by_the_clock(Early(thirties, every), EARLY, 4);
    by_the_clock(Early(Global, every), EARLY, 4);
    by_the_clock(ProcessingTime(Early(Global, every)), EARLY, 4);
    by_the_clock(Early(ProcessingTime(thirties), every), OnTime, 1);
    by_the_clock(ProcessingTime(Early(thirties, every)), OnTime, 1);
}

#[test]
fn running_totals_need_no_timestamps_and_keep_their_order() {
    on_every_engine(|env| {
        env.set_parallelism(3);
        let keyed = env.from_data(1..=7_u64).map(|n| n).key_by(|_| ());
        let sums = keyed.window(Early(Global, Every::Records(3))).sum(|&n| n);
        let sums =
            sums.process(|sum, cx| cx.push((sum.window.firing(), sum.value, cx.timestamp())));
        let expected = [(EARLY, 6, None), (EARLY, 21, None), (OnTime, 28, None)];
        assert_eq!(sums.execute_and_collect()?.try_to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn sessions_that_merge_add_up_their_records_towards_the_next_result() {
    on_every_engine(|env| {
        let times =
            env.from_data([0, 20, 10, 21, 22]).assign_timestamps(|&t| t, Watermarks::none());
        let counts = times.window_all(Early(Session::with_gap(ms(10)), Every::Records(3))).count();
        let counts = counts.map(|count| (count.window.firing(), count.window.end(), count.value));
        assert_eq!(counts.execute_and_collect()?.try_to_vec()?, [(EARLY, 30, 3), (OnTime, 32, 5)]);
        Ok(())
    });
}

#[test]
fn the_ends_of_time_cost_no_more_than_a_firing_each() {
    on_every_engine(|env| {
        let times = env.from_data([i64::MIN, 0, i64::MAX]);
        let times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
        let counts = times.window_all(Early(Global, Every::EventTime(ms(1)))).count();
        let counts = counts.map(|count| (count.window.firing(), count.value));
        assert_eq!(
            counts.execute_and_collect()?.try_to_vec()?,
            [(EARLY, 2), (EARLY, 3), (OnTime, 3)]
        );
        Ok(())
    });
}
