//! A shared, singly linked chain that is freed without recursion.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem;
use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};

use super::error::AllocError;
use super::shared::{Ref, Shared};
use crate::sync::{AtomicPtr, Ordering};

/// A pointer that is set at most once, while other threads read it.
///
/// It is covariant, for the sake of snapshots. That is sound because what is set always comes from
/// a sink, and a sink is invariant.
pub(super) struct SetOnce<V> {
    /// Null, or a `Shared` that this owns.
    pointer: AtomicPtr<()>,
    value: PhantomData<Shared<V>>,
}

impl<V> SetOnce<V> {
    pub(super) fn new(value: Option<Shared<V>>) -> Self {
        let pointer = value.map_or(ptr::null_mut(), |value| value.into_raw().as_ptr());
        Self { pointer: AtomicPtr::new(pointer), value: PhantomData }
    }

    pub(super) fn get(&self) -> Option<Ref<'_, V>> {
        // Acquire: pairs with `set`, so that the value and all earlier writes are visible.
        let pointer = NonNull::new(self.pointer.load(Ordering::Acquire))?;
        // SAFETY: this owns the value for as long as it is borrowed.
        Some(unsafe { Ref::from_ptr(pointer) })
    }

    /// Sets it, or drops `value` if it is set already.
    pub(super) fn set(&self, value: Shared<V>) {
        let (unset, new) = (ptr::null_mut(), value.as_ref().as_ptr().as_ptr());
        // Release: pairs with `get`. Relaxed on failure: the pointer is not followed.
        if self.pointer.compare_exchange(unset, new, Ordering::Release, Ordering::Relaxed).is_ok() {
            mem::forget(value);
        }
    }

    pub(super) fn take(&mut self) -> Option<Shared<V>> {
        // Relaxed: `&mut self` comes after every other use.
        let pointer = NonNull::new(self.pointer.load(Ordering::Relaxed))?;
        self.pointer = AtomicPtr::new(ptr::null_mut());
        // SAFETY: this owned the value, and no longer does.
        Some(unsafe { Shared::from_raw(pointer) })
    }
}

impl<V> Drop for SetOnce<V> {
    fn drop(&mut self) {
        drop(self.take());
    }
}

/// A value, and the rest of its chain.
pub(super) struct Link<V> {
    value: V,
    pub(super) next: SetOnce<Link<V>>,
}

impl<V> Link<V> {
    pub(super) fn new(value: V, next: Option<Shared<Self>>) -> Result<Shared<Self>, AllocError> {
        Shared::new(Self { value, next: SetOnce::new(next) })
    }
}

impl<V> Deref for Link<V> {
    type Target = V;

    #[inline]
    fn deref(&self) -> &V {
        &self.value
    }
}

impl<V> DerefMut for Link<V> {
    fn deref_mut(&mut self) -> &mut V {
        &mut self.value
    }
}

impl<V> Drop for Link<V> {
    fn drop(&mut self) {
        let mut rest = self.next.take();
        while let Some(mut link) = rest.and_then(Shared::keep_if_last) {
            // If the value panics as `link` drops, unwinding drops `rest` and the loop resumes.
            rest = link.get_mut().next.take();
        }
    }
}
