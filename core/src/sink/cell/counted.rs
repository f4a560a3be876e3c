//! The cell without `std` and under loom, on pointer-sized atomics alone.
//!
//! A load reads the pointer and then raises its count, and the value must survive in between. So
//! loads announce themselves in `loading`, and a replaced value waits in `retired` until someone
//! finds that no load is under way. Whoever cannot free it leaves it to the last load out.
//!
//! Every access to `loading` is a read-modify-write. That orders them all, with no need for
//! sequential consistency: a load either is counted by a check, or begins after it and sees the
//! replacement.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ptr;

use super::super::link::{from_raw, into_raw};
use super::address;
use crate::sync::{Arc, AtomicPtr, AtomicUsize, Ordering};

pub(crate) struct ArcCell<V> {
    /// Null, or an `Arc` that the cell owns.
    current: AtomicPtr<V>,
    /// How many threads are between reading `current` and owning what they read.
    loading: AtomicUsize,
    /// A stack of boxes that the cell owns.
    retired: AtomicPtr<Retired<V>>,
    values: PhantomData<Arc<V>>,
}

struct Retired<V> {
    value: Arc<V>,
    below: *mut Retired<V>,
}

impl<V> ArcCell<V> {
    pub(crate) fn empty() -> Self {
        Self {
            current: AtomicPtr::new(ptr::null_mut()),
            loading: AtomicUsize::new(0),
            retired: AtomicPtr::new(ptr::null_mut()),
            values: PhantomData,
        }
    }

    pub(crate) fn load(&self) -> Option<Arc<V>> {
        // Acquire: pairs with `is_quiet`. After a check that missed us, we see the replacement.
        self.loading.fetch_add(1, Ordering::Acquire);
        // Acquire: pairs with `replace`, so that the value is visible.
        let current = self.current.load(Ordering::Acquire);
        // SAFETY: nothing retired is freed while `loading` counts us, so the `Arc` is alive. The
        // new count is the result's.
        let value = unsafe {
            if !current.is_null() {
                Arc::increment_strong_count(current);
            }
            from_raw(current)
        };
        // AcqRel: pairs with `is_quiet` both ways. It sees our count on the value, and we see
        // what it left for us in `retired`.
        // No model: both halves order read-modify-writes of another atomic, and loom always runs
        // those in the order of its schedule.
        if self.loading.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.reclaim();
        }
        value
    }

    /// Stores `new` if the cell still holds `current`, and says whether it did.
    pub(crate) fn replace(&self, current: &Option<Arc<V>>, new: Option<Arc<V>>) -> bool {
        // `current` is alive, so no other value can have its address.
        let (current, new) = (address(current).cast_mut(), into_raw(new));
        // Release: pairs with `load`. Relaxed on failure: the value found is not used.
        let swap =
            self.current.compare_exchange(current, new, Ordering::Release, Ordering::Relaxed);
        match swap {
            Ok(old) => {
                // SAFETY: the swap passed the cell's reference to us.
                if let Some(old) = unsafe { from_raw(old) } {
                    self.retire(old);
                    self.reclaim();
                }
            }
            // SAFETY: `new` was not stored, so it is still ours.
            Err(_) => drop(unsafe { from_raw(new) }),
        }
        swap.is_ok()
    }

    fn retire(&self, value: Arc<V>) {
        let mut below = ptr::null_mut();
        let top = Box::into_raw(Box::new(Retired { value, below }));
        // Release: pairs with `take_retired`. Relaxed on failure: the pointer is not followed.
        while let Err(found) =
            self.retired.compare_exchange(below, top, Ordering::Release, Ordering::Relaxed)
        {
            below = found;
            // SAFETY: the box is ours until the exchange succeeds.
            unsafe { (*top).below = below };
        }
    }

    fn take_retired(&self) -> Vec<Arc<V>> {
        let mut values = Vec::new();
        // Acquire: pairs with `retire`, so that the boxes and the replacements are visible.
        let mut top = self.retired.swap(ptr::null_mut(), Ordering::Acquire);
        while !top.is_null() {
            // SAFETY: the swap made the whole stack ours.
            let retired = unsafe { Box::from_raw(top) };
            top = retired.below;
            values.push(retired.value);
        }
        values
    }

    /// Frees what is retired, or leaves it to a load that is under way.
    fn reclaim(&self) {
        loop {
            let values = self.take_retired();
            if values.is_empty() || self.is_quiet() {
                return;
            }
            values.into_iter().for_each(|value| self.retire(value));
            // The last load may have left while we held the values.
            if !self.is_quiet() {
                return;
            }
        }
    }

    fn is_quiet(&self) -> bool {
        // AcqRel: pairs with both ends of `load`.
        // No model: the Acquire puts a finished load's count on the value before our drop of it,
        // and loom never reorders those.
        self.loading.fetch_add(0, Ordering::AcqRel) == 0
    }
}

impl<V> Drop for ArcCell<V> {
    fn drop(&mut self) {
        // `retired` is empty: the last operation to finish reclaimed it.
        // Relaxed: `&mut self` comes after every other use of the cell.
        let current = self.current.load(Ordering::Relaxed);
        // SAFETY: the cell owned this reference.
        drop(unsafe { from_raw(current) });
    }
}
