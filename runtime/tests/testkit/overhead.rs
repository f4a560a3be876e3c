//! Measuring collect overhead. Nothing here depends on how long anything takes.

use std::sync::{Arc, Mutex};

use catchment::JobError;
use catchment::overhead::{Costs, Quantity, Spread, Way, measure};

use crate::support::{child, is_child, panic_message, within_deadline};

fn spread(least: f64, median: f64, most: f64) -> Spread {
    Spread { least, median, most }
}

/// Costs in which every figure is 10 (9–11).
fn level_costs() -> Result<Costs, JobError> {
    let (mut costs, ten) = (measure(1, 1, |index| index)?, spread(9.0, 10.0, 11.0));
    for way in Way::ALL {
        let cost = &mut costs[way];
        (cost.nanos_per_record, cost.latency_micros, cost.peak_mib) = (ten, Some(ten), Some(ten));
    }
    Ok(costs)
}

#[test]
fn each_way_makes_and_drops_every_record_once() {
    within_deadline(|| {
        for way in Way::ALL {
            let made = Arc::new(Mutex::new(vec![0; 20_000]));
            let shared = Arc::clone(&made);
            way.run(20_000, 2, move |index| {
                shared.lock().unwrap()[index as usize] += 1;
                Arc::clone(&shared)
            })?;
            assert!(made.lock().unwrap().iter().all(|&times| times == 1), "{way}");
            assert_eq!(Arc::strong_count(&made), 1, "{way}");
        }
        Ok(())
    });
}

#[test]
fn every_way_with_a_reader_has_a_latency() {
    within_deadline(|| {
        let costs = measure(3, 2, |index| ['a', 'b', 'c'][index as usize])?;
        for way in Way::ALL {
            assert_eq!(costs[way].way, way);
            assert_eq!(costs[way].latency_micros.is_some(), way != Way::Discard);
        }
        assert_eq!(costs.mutex_vec, costs[Way::MutexVecPerRecord].nanos_per_record.median);
        assert!(!costs.to_string().contains("Peak"));
        Ok(())
    });
}

#[test]
fn bad_arguments_and_panics_are_reported() {
    within_deadline(|| {
        assert!(matches!(measure(1, 0, |index| index), Err(JobError::Invalid { .. })));
        assert!(panic_message(|| measure(0, 1, |index| index)).contains("at least one record"));
        // With one record, each way's timed run makes one, and its run for latency makes 31.
        let runs = (0..7).map(|way| if way == 0 { 0 } else { 2 + 32 * (way - 1) });
        for fatal in runs.flat_map(|first| [first, first + 5]) {
            let made = Arc::new(Mutex::new(0..));
            let make = move |_| assert_ne!({ made.lock().unwrap().next() }, Some(fatal));
            assert!(measure(1, 1, make).unwrap_err().failure().is_some());
        }
        Ok(())
    });
}

#[test]
fn a_spread_leaves_out_one_disturbed_run_of_many() {
    assert_eq!(Spread::of([]), None);
    assert_eq!(Spread::of([4.0, 1.0]), Some(spread(1.0, 2.5, 4.0)));
    assert_eq!(Spread::of([5.0, 90.0, 1.0, 4.0, 2.0, 3.0, 6.0]), Some(spread(2.0, 4.0, 6.0)));
}

#[test]
fn noise_is_never_shown_as_overhead() {
    within_deadline(|| {
        let mut costs = level_costs()?;
        costs[Way::CollectingSink].nanos_per_record = spread(10.5, 30.0, 40.0);
        costs[Way::MutexVecPerBatch].nanos_per_record = spread(1.0, 2.0, 3.0);
        costs[Way::CollectAsync].nanos_per_record = spread(12.0, 13.0, 15.0);
        costs[Way::ChannelPerBatch].nanos_per_record = spread(11.1, 20.0, 30.0);
        let clear = Way::ALL.into_iter().filter_map(|way| Some((way, costs.overhead(way)?)));
        assert_eq!(Vec::from_iter(clear), [(Way::CollectAsync, spread(1.0, 3.0, 6.0))]);
        let table = costs.to_string();
        assert_eq!(table.matches("lost in noise").count(), 5, "{table}");
        assert!(table.contains(" 3.0 (1.0–6.0) |"), "{table}");
        Ok(())
    });
}

#[test]
fn a_regression_must_exceed_both_spreads_and_the_tolerance() {
    within_deadline(|| {
        let saved = level_costs()?;
        let mut costs = saved;
        costs[Way::Discard].nanos_per_record = spread(10.0, 50.0, 60.0);
        costs[Way::CollectingSink].nanos_per_record = spread(13.0, 15.0, 16.0);
        costs[Way::Discard].peak_mib = Some(spread(12.0, 12.0, 12.0));
        costs[Way::CollectAsync].peak_mib = Some(spread(20.0, 20.0, 20.0));
        let changes = costs.compare(&saved);
        let worse = |tolerance| {
            let worse = changes.iter().filter(|change| change.is_regression(tolerance));
            Vec::from_iter(worse.map(|change| (change.way, change.quantity)))
        };
        let memory = (Way::CollectAsync, Quantity::Memory);
        assert_eq!(worse(0.0), [(Way::CollectingSink, Quantity::Time), memory]);
        assert_eq!(worse(0.25), [memory]);
        assert!(changes[0].to_string().ends_with("within noise"));
        assert!(changes[1].to_string().ends_with("to 15.0 (13.0–16.0) ns per record, +50%"));
        costs.parallelism += 1;
        assert!(panic_message(|| costs.compare(&saved)).contains("another parallelism"));
        Ok(())
    });
}

#[test]
#[cfg(feature = "serde")]
fn costs_survive_json() {
    within_deadline(|| {
        let costs = level_costs()?;
        let read: Costs = serde_json::from_str(&serde_json::to_string(&costs)?)?;
        assert_eq!(Way::ALL.map(|way| read[way]), Way::ALL.map(|way| costs[way]));
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn peak_memory_counts_what_a_way_keeps() {
    if !is_child() {
        let output = child("overhead::peak_memory_counts_what_a_way_keeps").output().unwrap();
        return assert!(output.status.success(), "{output:?}");
    }
    within_deadline(|| {
        let peak = Way::CollectingSink.peak_mib(32 << 10, 2, |index| [index; 128])?;
        assert!(peak >= Some(30.0), "{peak:?} MiB for 32 MiB of records");
        Ok(())
    });
}
