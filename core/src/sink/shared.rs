//! A counted pointer. Unlike `Arc`, it can report a failed allocation, can be let go of without
//! freeing, and runs on the atomics of `sync`.

#![allow(unsafe_code)]

use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::panic::{RefUnwindSafe, UnwindSafe};
use core::ptr::NonNull;

use super::error::AllocError;
use crate::sync::{self, AtomicUsize, Ordering};

struct Counted<V> {
    count: AtomicUsize,
    value: V,
}

/// One of the owners of a value.
pub(super) struct Shared<V> {
    counted: NonNull<Counted<V>>,
    value: PhantomData<V>,
}

// SAFETY: as for `Arc`: every owner reads the value, and any of them may drop it.
unsafe impl<V: Send + Sync> Send for Shared<V> {}
// SAFETY: a borrowed owner can be cloned, so it needs what `Send` does.
unsafe impl<V: Send + Sync> Sync for Shared<V> {}

// Nothing that the sink shares is left half changed by a panic.
impl<V> UnwindSafe for Shared<V> {}
impl<V> RefUnwindSafe for Shared<V> {}
impl<V> Unpin for Shared<V> {}

impl<V> Shared<V> {
    pub(super) fn new(value: V) -> Result<Self, AllocError> {
        let layout = Layout::new::<Counted<V>>();
        // SAFETY: the count makes the layout non-empty.
        let block = unsafe { sync::alloc(layout) };
        let counted = NonNull::new(block).ok_or(AllocError::refused(layout))?.cast();
        // SAFETY: the block is ours and has this type's layout.
        unsafe { counted.write(Counted { count: AtomicUsize::new(1), value }) };
        Ok(Self { counted, value: PhantomData })
    }

    #[inline]
    fn count(&self) -> &AtomicUsize {
        // SAFETY: we own the block. Only the count is borrowed, because another owner may free
        // the block as soon as ours is given up.
        unsafe { &(*self.counted.as_ptr()).count }
    }

    /// How many owners there are. The caller sees all that former owners did.
    pub(super) fn owners(&self) -> usize {
        // Acquire: pairs with `keep_if_last`.
        self.count().load(Ordering::Acquire)
    }

    /// Gives up this owner, unless it is the last. So it never frees anything.
    #[inline]
    pub(super) fn keep_if_last(self) -> Option<Last<V>> {
        let this = ManuallyDrop::new(self);
        // AcqRel: pairs with itself, so that the last owner sees all that the others did.
        let is_last = this.count().fetch_sub(1, Ordering::AcqRel) == 1;
        is_last.then(|| Last { counted: this.counted, value: PhantomData })
    }

    #[inline]
    pub(super) fn as_ref(&self) -> Ref<'_, V> {
        Ref { counted: self.counted, borrow: PhantomData }
    }

    /// What identifies the value for as long as it has an owner.
    #[inline]
    pub(super) fn address(&self) -> usize {
        self.counted.addr().get()
    }

    /// Turns this owner into a pointer.
    pub(super) fn into_raw(self) -> NonNull<()> {
        ManuallyDrop::new(self).counted.cast()
    }

    /// # Safety
    ///
    /// `pointer` came from [`into_raw`](Self::into_raw), and the caller gives up that owner.
    pub(super) unsafe fn from_raw(pointer: NonNull<()>) -> Self {
        Self { counted: pointer.cast(), value: PhantomData }
    }
}

impl<V> Deref for Shared<V> {
    type Target = V;

    #[inline]
    fn deref(&self) -> &V {
        self.as_ref().get()
    }
}

impl<V> Clone for Shared<V> {
    #[inline]
    fn clone(&self) -> Self {
        // Relaxed: the new owner comes from one that keeps the value alive.
        if self.count().fetch_add(1, Ordering::Relaxed) > isize::MAX.cast_unsigned() {
            self.count().fetch_sub(1, Ordering::Relaxed);
            panic!("too many owners");
        }
        Self { counted: self.counted, value: PhantomData }
    }
}

impl<V> Drop for Shared<V> {
    #[inline]
    fn drop(&mut self) {
        // `keep_if_last` takes this copy's place as the owner, and does not drop it.
        let owner = Self { counted: self.counted, value: PhantomData };
        if let Some(last) = owner.keep_if_last() {
            last.free();
        }
    }
}

/// The last owner of a value, which may therefore change it.
pub(super) struct Last<V> {
    counted: NonNull<Counted<V>>,
    value: PhantomData<V>,
}

// SAFETY: it owns the value, as a `Box` does.
unsafe impl<V: Send> Send for Last<V> {}

impl<V> Last<V> {
    pub(super) fn get_mut(&mut self) -> &mut V {
        // SAFETY: the block is alive, and nobody else can reach it.
        unsafe { &mut (*self.counted.as_ptr()).value }
    }

    /// Drops it out of line, which keeps the drop of every other owner small.
    #[inline(never)]
    fn free(self) {}
}

impl<V> Drop for Last<V> {
    fn drop(&mut self) {
        // SAFETY: the block is ours alone and came from `new`. The value moves out first, so the
        // block is freed even if dropping the value panics.
        let counted = unsafe {
            let counted = self.counted.read();
            sync::dealloc(self.counted.as_ptr().cast(), Layout::new::<Counted<V>>());
            counted
        };
        drop(counted);
    }
}

/// A borrowed value, which unlike `&V` can be given another owner.
pub(super) struct Ref<'a, V> {
    counted: NonNull<Counted<V>>,
    borrow: PhantomData<&'a V>,
}

impl<'a, V> Ref<'a, V> {
    /// # Safety
    ///
    /// `pointer` came from a `Shared<V>`, whose value has an owner throughout `'a`.
    #[inline]
    pub(super) unsafe fn from_ptr(pointer: NonNull<()>) -> Self {
        Self { counted: pointer.cast(), borrow: PhantomData }
    }

    pub(super) fn as_ptr(self) -> NonNull<()> {
        self.counted.cast()
    }

    #[inline]
    pub(super) fn get(self) -> &'a V {
        // SAFETY: the value has an owner throughout `'a`.
        unsafe { &(*self.counted.as_ptr()).value }
    }

    fn owner(self) -> ManuallyDrop<Shared<V>> {
        ManuallyDrop::new(Shared { counted: self.counted, value: PhantomData })
    }

    /// As [`Shared::owners`].
    pub(super) fn owners(self) -> usize {
        self.owner().owners()
    }

    pub(super) fn to_shared(self) -> Shared<V> {
        Shared::clone(&self.owner())
    }
}

impl<V> Deref for Ref<'_, V> {
    type Target = V;

    #[inline]
    fn deref(&self) -> &V {
        self.get()
    }
}

impl<V> Clone for Ref<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Ref<'_, V> {}
