//! Models of a source that alignment pauses. Nobody wakes it, so it must ask to be tried again, and
//! then see what the others have done.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use catchment::modelled::{AlignedGenerator, AlignedWorker, Alignment, HeldEntries};
use catchment_collect::engine::Cost;
use loom::thread;
use loom_tests::model;

/// As many entries as a source may pile up.
const PILE: usize = 200_000;

/// Has `generator` emit many records at `time`.
fn advance(generator: &mut AlignedGenerator, time: i64) {
    (0..8).for_each(|_| generator.report(PILE, Cost::ZERO, Some(time), Some(time)));
}

/// A source that is at time 100, the other input, which is at 0, and the shares of two operators.
fn far_ahead() -> (AlignedWorker, AlignedGenerator, [HeldEntries; 2]) {
    let alignment = Alignment::new(2);
    let [mut ahead, mut behind] =
        [0, 1].map(|index| AlignedGenerator::new(alignment.clone(), index, vec![1 - index]));
    advance(&mut ahead, 100);
    advance(&mut behind, 0);
    (AlignedWorker::new(ahead), behind, [(); 2].map(|()| HeldEntries::new(alignment.clone())))
}

/// Steps `source` until it has been read. In each of its sleeps, `nap` passes.
fn run(source: &mut AlignedWorker, nap: Duration) {
    while let Some(timeout) = source.run_until_idle() {
        assert!(timeout.is_some(), "the worker would sleep for ever");
        source.pass_time(nap);
        thread::yield_now();
    }
}

/// Checks that a paused source goes on because of `release`, and not before. No time passes.
fn is_released_by<Kept: 'static>(release: fn(AlignedGenerator, HeldEntries) -> Kept) {
    model(3, move || {
        let (mut source, behind, [mut held, _]) = far_ahead();
        held.report(PILE, Cost::ZERO);
        // loom does not see this flag, so it orders nothing.
        let has_begun = Arc::new(AtomicBool::new(false));
        let flag = has_begun.clone();
        let releasing = thread::spawn(move || {
            flag.store(true, Ordering::SeqCst);
            release(behind, held)
        });
        run(&mut source, Duration::ZERO);
        assert!(has_begun.load(Ordering::SeqCst), "it did not pause");
        releasing.join().unwrap();
    });
}

#[test]
fn a_paused_source_goes_on_when_the_other_catches_up() {
    is_released_by(|mut behind, held| {
        behind.report(1, Cost::ZERO, Some(100), Some(100));
        (behind, held)
    });
}

#[test]
fn a_paused_source_goes_on_when_the_other_is_idle() {
    is_released_by(|mut behind, held| {
        behind.report(0, Cost::ZERO, None, None);
        (behind, held)
    });
}

#[test]
fn a_paused_source_goes_on_when_the_other_has_finished() {
    is_released_by(|_finished, held| held);
}

#[test]
fn a_paused_source_goes_on_when_the_operator_holds_less() {
    is_released_by(|behind, mut held| {
        held.report(PILE / 2, Cost::ZERO);
        (behind, held)
    });
}

#[test]
fn a_paused_source_goes_on_when_the_operator_has_finished() {
    is_released_by(|behind, _finished| behind);
}

#[test]
fn a_paused_source_goes_on_when_the_other_stops_rising() {
    model(3, || {
        let (mut source, mut behind, [mut held, _]) = far_ahead();
        held.report(PILE, Cost::ZERO);
        assert!(source.run_until_idle().is_some(), "it did not pause");
        let rising = thread::spawn(move || {
            behind.report(1, Cost::ZERO, Some(1), Some(1));
            behind
        });
        run(&mut source, Duration::from_millis(100));
        rising.join().unwrap();
    });
}

#[test]
fn the_entries_of_two_operators_add_up() {
    model(3, || {
        let (mut source, _behind, shares) = far_ahead();
        let reporting = shares.map(|mut held| {
            thread::spawn(move || {
                held.report(PILE, Cost::ZERO);
                held.report(PILE / 2, Cost::ZERO);
                held
            })
        });
        let [mut first, _second] = reporting.map(|thread| thread.join().unwrap());
        assert!(source.run_until_idle().is_some(), "it did not pause");
        first.report(PILE / 2 - 100, Cost::ZERO);
        assert_eq!(source.run_until_idle(), None);
    });
}
