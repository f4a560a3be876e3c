//! A timer for one wait, which can count on no executor's.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::task::Waker;
use std::thread;

use crate::engine::sync::Instant;

type Setting = (Instant, Waker);

/// Its thread starts when it is first set, and exits when it is dropped.
#[derive(Default)]
pub(super) struct Alarm {
    thread: Option<Sender<Setting>>,
    latest: Option<Setting>,
}

impl Alarm {
    /// Has `waker` woken at `due` or sooner.
    pub(super) fn set(&mut self, due: Instant, waker: &Waker) {
        if let Some((earlier, known)) = &self.latest
            && (Instant::now()..=due).contains(earlier)
            && known.will_wake(waker)
        {
            return;
        }
        self.thread = self.thread.take().or_else(spawn);
        let setting = (due, waker.clone());
        match &self.thread {
            Some(thread) if thread.send(setting.clone()).is_ok() => self.latest = Some(setting),
            // Without threads, a wait can only keep looking.
            _ => waker.wake_by_ref(),
        }
    }
}

fn spawn() -> Option<Sender<Setting>> {
    let (sender, settings) = channel();
    let builder = thread::Builder::new().name("catchment-wait".to_owned());
    builder.spawn(move || ring(&settings)).ok().map(|_detached| sender)
}

/// The alarm's thread. Each setting replaces the one before.
fn ring(settings: &Receiver<Setting>) {
    let mut next = settings.recv().ok();
    while let Some((due, waker)) = next {
        next = match settings.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Err(RecvTimeoutError::Timeout) => {
                waker.wake();
                settings.recv().ok()
            }
            received => received.ok(),
        };
    }
}
