//! A timer for the futures that wait on an inline job, which can count on no executor's.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use catchment_collect::engine::Outcome;
use catchment_collect::engine::sync::{IS_MODEL, Instant, Mutex, thread};

use crate::parker::Parker;
use crate::util::earlier;

/// How long the alarm's thread waits for another timer before it exits.
const LINGER: Duration = Duration::from_millis(if IS_MODEL { 0 } else { 100 });

/// It has a thread only while it is in use.
#[derive(Debug, Default)]
pub struct Alarm(Arc<Mutex<Setting>>);

#[derive(Debug, Default)]
struct Setting {
    due: Option<Instant>,
    /// Wakes the thread, while there is one.
    thread: Option<Waker>,
}

impl Alarm {
    /// Has the job's waiters, `waker` among them, woken after `timeout` or sooner.
    pub fn set(&self, timeout: Duration, outcome: &Arc<Outcome>, waker: &Waker) {
        let mut setting = self.0.lock();
        setting.due = earlier(setting.due, Instant::now().checked_add(timeout));
        if let Some(thread) = &setting.thread {
            return thread.wake_by_ref();
        }
        let (shared, outcome) = (self.0.clone(), outcome.clone());
        let parker = Parker::new();
        let thread = parker.waker().clone();
        let builder = thread::Builder::new().name("catchment-timer".to_owned());
        match builder.spawn(move || ring(&shared, &outcome, &parker)) {
            Ok(_detached) => setting.thread = Some(thread),
            Err(_) => {
                // Without threads, a future can only keep looking.
                drop(setting);
                waker.wake_by_ref();
            }
        }
    }
}

/// The alarm's thread.
fn ring(shared: &Mutex<Setting>, outcome: &Outcome, parker: &Parker) {
    loop {
        let mut setting = shared.lock();
        let Some(due) = setting.due else {
            setting.thread = None;
            return;
        };
        let left = due.saturating_duration_since(Instant::now());
        setting.due.take_if(|_| left.is_zero());
        drop(setting);
        if left.is_zero() {
            outcome.wake_waiters();
        }
        let nap = if left.is_zero() { LINGER } else { left };
        if !nap.is_zero() {
            parker.park(Some(nap));
        }
    }
}
