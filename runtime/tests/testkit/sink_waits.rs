//! Waits on a sink that no job writes to.

use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use catchment::testing::{SinkWaits, WaitErrorKind};
use catchment::{CollectingSink, Snapshot};
use futures::executor::block_on;

use crate::support::{DEADLINE, eventually, within_deadline};

/// A condition that has another thread push what it wants, once it has been asked in vain.
pub(crate) fn met_by_a_later_push(sink: &CollectingSink<u8>) -> impl FnMut(&Snapshot<u8>) -> bool {
    let (mut sink, len) = (Some(sink.clone()), sink.len());
    move |seen| {
        if let Some(sink) = sink.take() {
            thread::spawn(move || sink.push(1));
        }
        seen.len() > len
    }
}

#[test]
fn a_wait_sees_a_later_push() {
    within_deadline(|| {
        let sink = CollectingSink::new();
        assert_eq!(sink.wait_until(met_by_a_later_push(&sink), Duration::MAX)?, [1]);
        let waited = sink.wait_until_async(met_by_a_later_push(&sink), Duration::MAX);
        assert_eq!(block_on(waited)?, [1, 1]);
        assert_eq!(sink.wait_for(1, Duration::ZERO)?, [1, 1]);
        assert_eq!(block_on(sink.wait_for_async(2, Duration::ZERO))?, [1, 1]);
        Ok(())
    });
}

#[test]
fn an_async_wait_lets_the_task_that_pushes_run() {
    within_deadline(|| {
        tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
            let sink = CollectingSink::new();
            let watched = sink.clone();
            let waiter =
                tokio::spawn(async move { watched.wait_for_async(1, Duration::MAX).await });
            tokio::task::yield_now().await;
            sink.push(7);
            assert_eq!(waiter.await??, [7]);
            Ok(())
        })
    });
}

#[test]
fn a_wait_that_times_out_shows_what_came() {
    within_deadline(|| {
        let (sink, timeout) = (CollectingSink::from_iter([1, 2]), Duration::from_millis(5));
        for (wanted, waited) in [
            ("3 records", sink.wait_for(3, timeout)),
            ("3 records", block_on(sink.wait_for_async(3, timeout))),
            ("a condition", sink.wait_until(|_| false, timeout)),
            ("a condition", block_on(sink.wait_until_async(|_| false, timeout))),
        ] {
            let error = waited.unwrap_err();
            assert!(matches!(error.kind(), WaitErrorKind::TimedOut));
            let expected = format!("waiting for {wanted}: timed out after 5ms\narrived: [1, 2]");
            assert_eq!(error.to_string(), expected);
        }
        Ok(())
    });
}

#[test]
fn an_async_wait_does_not_spin() {
    within_deadline(|| {
        let (sink, start, mut looks) = (CollectingSink::<u8>::new(), Instant::now(), 0);
        let twentieth = |_: &Snapshot<u8>| {
            looks += 1;
            looks == 20
        };
        block_on(sink.wait_until_async(twentieth, Duration::MAX))?;
        // A busy machine only makes this longer.
        assert!(start.elapsed() >= Duration::from_millis(20));
        Ok(())
    });
}

#[test]
fn an_async_wait_wakes_its_latest_waker_and_keeps_none_once_dropped() {
    struct Signal(Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }

    let (sink, (sender, woken)) = (CollectingSink::<u8>::new(), channel());
    let signal = Arc::new(Signal(sender));
    {
        let mut wait = pin!(sink.wait_for_async(1, Duration::MAX));
        for waker in [Waker::noop(), &Waker::from(signal.clone())] {
            assert!(wait.as_mut().poll(&mut Context::from_waker(waker)).is_pending());
        }
        woken.recv_timeout(DEADLINE).unwrap();
    }
    eventually(|| Arc::strong_count(&signal) == 1);
}
