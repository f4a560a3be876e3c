//! Models of the timer of an inline job's futures. In them its thread exits as soon as it has rung.

use std::task::Poll;
use std::time::Duration;

use catchment::modelled::Alarm;
use catchment_collect::engine::Goal;
use loom::thread;
use loom_tests::model;

use crate::support::running_job;

const HOUR: Duration = Duration::from_secs(3600);

/// Sets an alarm for each of a round's `timeouts`, sleeps until it rings, and so on for all `rounds`.
fn sleep_through(rounds: &'static [&[Duration]]) {
    model(3, move || {
        let (job, alarm) = (running_job(), Alarm::default());
        let mut rounds = rounds.iter();
        let waited = job.wait_until(Goal::Job, None, |waker| {
            let Some(timeouts) = rounds.next() else { return Poll::Ready(()) };
            for &timeout in *timeouts {
                alarm.set(timeout, job.outcome(), waker);
                thread::yield_now();
            }
            Poll::Pending
        });
        assert_eq!(waited.unwrap(), Some(()));
    });
}

#[test]
fn an_alarm_rings_again_if_it_is_set_while_its_thread_exits() {
    sleep_through(&[&[Duration::ZERO], &[Duration::ZERO]]);
}

#[test]
fn an_alarm_that_sleeps_until_later_wakes_for_an_earlier_time() {
    sleep_through(&[&[HOUR, Duration::ZERO]]);
}
