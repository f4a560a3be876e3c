//! A shared, singly linked list that grows at either end and is freed without recursion.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::{iter, ptr};

use crate::sync::{self, Arc, AtomicPtr, Ordering};

/// A value, and a reference to the next link that is set at most once.
///
/// `AtomicPtr` makes it invariant in `V`, as a list that accepts values through `&self` must be.
pub(super) struct Link<V> {
    pub(super) value: V,
    /// Null, or an `Arc` that this link owns.
    next: AtomicPtr<Link<V>>,
}

impl<V> Link<V> {
    pub(super) fn new(value: V, next: Option<Arc<Self>>) -> Arc<Self> {
        let next = AtomicPtr::new(into_raw(next));
        Arc::new(Self { value, next })
    }

    fn take_next(&mut self) -> Option<Arc<Self>> {
        // Relaxed: `&mut self` comes after every other use of the link.
        let next = self.next.load(Ordering::Relaxed);
        self.next = AtomicPtr::new(ptr::null_mut());
        // SAFETY: the link owned this reference, and no longer does.
        unsafe { from_raw(next) }
    }
}

impl<V> Drop for Link<V> {
    fn drop(&mut self) {
        let mut rest = self.take_next();
        while let Some(mut link) = rest.and_then(sync::into_inner) {
            // If the value panics as `link` drops, unwinding drops `rest` and the loop resumes.
            rest = link.take_next();
        }
    }
}

/// A borrowed link, which unlike `&Link` can be turned back into an `Arc`.
pub(super) struct LinkRef<'a, V> {
    link: *const Link<V>,
    borrow: PhantomData<&'a Link<V>>,
}

impl<'a, V> LinkRef<'a, V> {
    pub(super) fn new(link: &'a Arc<Link<V>>) -> Self {
        // SAFETY: the borrow keeps the link alive.
        unsafe { Self::from_ptr(Arc::as_ptr(link)) }
    }

    /// # Safety
    ///
    /// `link` came from an `Arc`, and is alive whenever the result or a borrow from it is used.
    pub(super) unsafe fn from_ptr(link: *const Link<V>) -> Self {
        let borrow = PhantomData;
        Self { link, borrow }
    }

    pub(super) fn value(self) -> &'a V {
        // SAFETY: the link is alive.
        unsafe { &(*self.link).value }
    }

    pub(super) fn next(self) -> Option<Self> {
        // SAFETY: the link is alive.
        let next = unsafe { &(*self.link).next };
        // Acquire: pairs with `attach`, so that the next link and all earlier writes are visible.
        let next = next.load(Ordering::Acquire);
        // SAFETY: this link owns the next one for as long as it lives.
        (!next.is_null()).then(|| unsafe { Self::from_ptr(next) })
    }

    /// The values from this link on.
    pub(super) fn values(self) -> impl Iterator<Item = &'a V> {
        iter::successors(Some(self), |link| link.next()).map(Self::value)
    }

    /// Puts `next` after this link, which must be the last, or its successor leaks.
    pub(super) fn attach(self, next: Arc<Link<V>>) {
        // SAFETY: the link is alive. Only the atomic is borrowed, because another thread may
        // free the link as soon as it sees the store.
        let slot = unsafe { &(*self.link).next };
        // Release: pairs with `next`.
        slot.store(into_raw(Some(next)), Ordering::Release);
    }

    pub(super) fn to_arc(self) -> Arc<Link<V>> {
        // SAFETY: the pointer came from an `Arc` that is alive, and the new count is the result's.
        unsafe {
            Arc::increment_strong_count(self.link);
            Arc::from_raw(self.link)
        }
    }
}

impl<V> Clone for LinkRef<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for LinkRef<'_, V> {}

/// Turns a reference into a pointer that owns it, or into null.
pub(super) fn into_raw<V>(arc: Option<Arc<V>>) -> *mut V {
    arc.map_or(ptr::null_mut(), |arc| Arc::into_raw(arc).cast_mut())
}

/// Undoes [`into_raw`].
///
/// # Safety
///
/// `pointer` is null, or the caller owns one count of its `Arc` and gives that up.
pub(super) unsafe fn from_raw<V>(pointer: *mut V) -> Option<Arc<V>> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { Arc::from_raw(pointer) })
}
