//! The one way to wake several parties.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::sync::Mutex;

/// Wakers that are woken together, each for as long as its [`Subscription`] lives.
///
/// No wake-up is lost if the waiter subscribes before it looks at what it waits for, and the other
/// side changes that before it wakes the list. Clones are the same list.
#[derive(Clone, Debug, Default)]
pub struct WakeList(Arc<Mutex<Slots>>);

#[derive(Debug, Default)]
struct Slots {
    wakers: Vec<Option<Waker>>,
    /// The indices in `wakers` that are `None`.
    free: Vec<usize>,
}

impl WakeList {
    /// Adds `waker` until the result is dropped.
    pub fn subscribe(&self, waker: &Waker) -> Subscription {
        let waker = Some(waker.clone());
        let mut slots = self.0.lock();
        let index = slots.free.pop().unwrap_or(slots.wakers.len());
        match slots.wakers.get_mut(index) {
            Some(slot) => *slot = waker,
            None => slots.wakers.push(waker),
        }
        Subscription { list: self.clone(), index }
    }

    /// A waker that wakes the list.
    pub(super) fn waker(&self) -> Waker {
        Arc::new(self.clone()).into()
    }

    /// Wakes everybody. It allocates nothing.
    pub fn wake_all(&self) {
        let mut next = 0;
        loop {
            let slots = self.0.lock();
            let mut rest = slots.wakers.iter().enumerate().skip(next);
            let found = rest.find_map(|(index, slot)| Some((index, slot.clone()?)));
            let len = slots.wakers.len();
            // A waker may be anybody's code, so it runs outside the lock.
            drop(slots);
            let Some((index, waker)) = found else { return };
            waker.wake();
            next = index + 1;
            if next == len {
                return;
            }
        }
    }
}

impl Wake for WakeList {
    fn wake(self: Arc<Self>) {
        self.wake_all();
    }
}

/// A waker's place in a [`WakeList`].
#[derive(Debug)]
#[must_use = "the waker leaves the list when this is dropped"]
pub struct Subscription {
    list: WakeList,
    index: usize,
}

impl Subscription {
    /// A small number that no other subscription to the list has meanwhile.
    pub(super) fn index(&self) -> usize {
        self.index
    }

    /// Has `waker` woken in place of the earlier one.
    pub(super) fn set_waker(&self, waker: &Waker) {
        let _earlier = self.list.0.lock().wakers[self.index].replace(waker.clone());
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut slots = self.list.0.lock();
        let waker = slots.wakers[self.index].take();
        slots.free.push(self.index);
        if slots.free.len() == slots.wakers.len() {
            slots.free.clear();
            slots.wakers.clear();
        }
        // The waker may own a task, which may own another subscription.
        drop(slots);
        drop(waker);
    }
}
