//! An immutable list, and a cell in which threads load and replace one without waiting.
//!
//! A load reads the head's pointer and then raises its count, and the head must survive in between.
//! So loads announce themselves in `loading`, and a replaced head waits in `retired` until someone
//! finds that no load is under way. Whoever cannot free it leaves it to the last load out.
//!
//! Every access to `loading` is a read-modify-write. That orders them all, with no need for
//! sequential consistency: a load either is counted by a check, or begins after it and sees the
//! replacement.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::{iter, mem};

use super::error::AllocError;
use super::link::Link;
use super::shared::{Ref, Shared};
use crate::sync::{AtomicPtr, AtomicUsize, Ordering, UnsafeCell};

struct Entry<V> {
    value: V,
    /// The next in the stack of retired heads, so that retiring allocates nothing.
    below: AtomicPtr<()>,
    /// Null, or the node further down this list at which a search is to carry on. `Relaxed` will
    /// do: whoever holds a node keeps all that follow it alive, and has seen them.
    resume_at: AtomicPtr<()>,
    owned: Witness,
}

/// Has loom check that a load owns its head before the cell lets go of that. loom would not see
/// otherwise, since it never reorders the changes to a count.
struct Witness(UnsafeCell<()>);

// SAFETY: it holds nothing.
unsafe impl Sync for Witness {}

type Node<V> = Link<Entry<V>>;

pub(super) struct List<V> {
    head: Option<Shared<Node<V>>>,
}

impl<V> List<V> {
    pub(super) const EMPTY: Self = Self { head: None };

    /// A list of `value` and then these values.
    pub(super) fn with_front(&self, value: V) -> Result<Self, AllocError> {
        let resume_at = self.head.as_ref().map(|head| head.resume_at.load(Ordering::Relaxed));
        let resume_at = AtomicPtr::new(resume_at.unwrap_or(ptr::null_mut()));
        let (below, owned) = (AtomicPtr::new(ptr::null_mut()), Witness(UnsafeCell::new(())));
        let entry = Entry { value, below, resume_at, owned };
        Ok(Self { head: Some(Link::new(entry, self.head.clone())?) })
    }

    fn nodes(&self) -> impl Iterator<Item = Ref<'_, Node<V>>> {
        iter::successors(self.head.as_ref().map(Shared::as_ref), |node| node.get().next.get())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &V> {
        self.nodes().map(|node| &node.get().value)
    }

    /// Tries `pick` on the first `reach` values, and then on as many of the rest. Searches go round
    /// those in turn, so that each is short and yet no value is out of reach.
    pub(super) fn search<R>(
        &self,
        reach: usize,
        mut pick: impl FnMut(&V) -> Option<R>,
    ) -> Option<R> {
        let mut nodes = self.nodes();
        if let Some(found) = nodes.by_ref().take(reach).find_map(|node| pick(&node.value)) {
            return Some(found);
        }
        let rest = nodes.next()?;
        let resume_at = &self.head.as_ref()?.resume_at;
        let mut next = match NonNull::new(resume_at.load(Ordering::Relaxed)) {
            // SAFETY: the node is in this list, which owns it.
            Some(node) => unsafe { Ref::from_ptr(node) },
            None => rest,
        };
        let found = (0..reach).find_map(|_| {
            let node = next.get();
            next = node.next.get().unwrap_or(rest);
            pick(&node.value)
        });
        resume_at.store(next.as_ptr().as_ptr(), Ordering::Relaxed);
        found
    }

    /// How many values were put in front of `older` to make this list, if that is how it was made.
    /// `older` is not empty.
    pub(super) fn added_to(&self, older: &Self) -> Option<usize> {
        self.nodes().position(|node| node.as_ptr().as_ptr() == older.as_ptr())
    }

    fn as_ptr(&self) -> *mut () {
        self.head.as_ref().map_or(ptr::null_mut(), |head| head.as_ref().as_ptr().as_ptr())
    }

    /// # Safety
    ///
    /// `head` is null, or the caller gives up an owner of that node.
    unsafe fn from_raw(head: *mut ()) -> Self {
        // SAFETY: the caller's promise.
        Self { head: NonNull::new(head).map(|head| unsafe { Shared::from_raw(head) }) }
    }
}

impl<V> Clone for List<V> {
    fn clone(&self) -> Self {
        Self { head: self.head.clone() }
    }
}

pub(super) struct ListCell<V> {
    /// Null, or a head that the cell owns.
    current: AtomicPtr<()>,
    /// How many threads are between reading `current` and owning what they read.
    loading: AtomicUsize,
    /// A stack of former heads that the cell owns.
    retired: AtomicPtr<()>,
    lists: PhantomData<List<V>>,
    /// The cell accepts values through `&self`.
    invariant: PhantomData<fn(V) -> V>,
}

impl<V> ListCell<V> {
    pub(super) fn empty() -> Self {
        Self {
            current: AtomicPtr::new(ptr::null_mut()),
            loading: AtomicUsize::new(0),
            retired: AtomicPtr::new(ptr::null_mut()),
            lists: PhantomData,
            invariant: PhantomData,
        }
    }

    pub(super) fn load(&self) -> List<V> {
        // Acquire: pairs with `is_quiet`. After a check that missed us, we see the replacement.
        self.loading.fetch_add(1, Ordering::Acquire);
        // Acquire: pairs with `swap`, so that the list is visible.
        let head = NonNull::new(self.current.load(Ordering::Acquire));
        // SAFETY: nothing retired is freed while `loading` counts us, so the head has an owner.
        let head = head.map(|head| unsafe { Ref::<Node<V>>::from_ptr(head) });
        let list = List { head: head.map(Ref::to_shared) };
        head.inspect(|head| head.owned.0.with(|_| ()));
        // AcqRel: pairs with `is_quiet` both ways. It sees our count on the head, and we see what
        // it left for us in `retired`.
        if self.loading.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.reclaim();
        }
        list
    }

    /// Whether the cell holds `list`.
    pub(super) fn holds(&self, list: &List<V>) -> bool {
        // Relaxed: the pointer is not followed. `list` is alive, so no other has its address.
        self.current.load(Ordering::Relaxed) == list.as_ptr()
    }

    /// Puts `value` in front of the list.
    pub(super) fn push_front(&self, value: &V) -> Result<(), AllocError>
    where
        V: Clone,
    {
        loop {
            let older = self.load();
            let all = older.with_front(value.clone())?;
            // The old head need not be retired: the new one keeps it for as long as a load could.
            if self.swap(&older, &all).is_some() {
                return Ok(());
            }
        }
    }

    /// Stores `new` if the cell still holds `current`, and says whether it did. If so, it calls
    /// `commit` before anything is dropped.
    ///
    /// # Safety
    ///
    /// The head of `new` has never been stored, since a head can be retired only once.
    pub(super) unsafe fn replace(
        &self,
        current: &List<V>,
        new: &List<V>,
        commit: impl FnOnce(),
    ) -> bool {
        let Some(old) = self.swap(current, new) else { return false };
        commit();
        if let Some(head) = old.head {
            self.retire(head);
            self.reclaim();
        }
        true
    }

    /// Stores `new` if the cell still holds `current`, and then returns what the cell owned. A load
    /// may be about to count itself as an owner of that.
    fn swap(&self, current: &List<V>, new: &List<V>) -> Option<List<V>> {
        let stored = new.clone();
        // Release: pairs with `load`. Relaxed on failure: the list found is not used.
        let swap = self.current.compare_exchange(
            current.as_ptr(),
            stored.as_ptr(),
            Ordering::Release,
            Ordering::Relaxed,
        );
        let old = swap.ok()?;
        mem::forget(stored);
        // SAFETY: the exchange passed the cell's owner to us.
        Some(unsafe { List::from_raw(old) })
    }

    fn retire(&self, head: Shared<Node<V>>) {
        let top = head.into_raw();
        let mut below = ptr::null_mut();
        loop {
            // SAFETY: `top` is our owner until the exchange succeeds.
            let head = unsafe { Ref::<Node<V>>::from_ptr(top) };
            // Relaxed: the exchange publishes it.
            head.below.store(below, Ordering::Relaxed);
            // Release: pairs with `take_retired`. Relaxed on failure: the pointer is not followed.
            let swap = self.retired.compare_exchange(
                below,
                top.as_ptr(),
                Ordering::Release,
                Ordering::Relaxed,
            );
            match swap {
                Ok(_) => return,
                Err(found) => below = found,
            }
        }
    }

    fn take_retired(&self) -> Retired<V> {
        // Acquire: pairs with `retire`, so that the stack and the replacements are visible.
        let top = self.retired.swap(ptr::null_mut(), Ordering::Acquire);
        Retired { top, heads: PhantomData }
    }

    /// Frees what is retired, or leaves it to a load that is under way.
    fn reclaim(&self) {
        // Relaxed: whatever was left for us was retired before a check that we have acquired.
        while !self.retired.load(Ordering::Relaxed).is_null() {
            let heads = self.take_retired();
            if self.is_quiet() {
                return;
            }
            heads.for_each(|head| self.retire(head));
            // The last load may have left while we held the heads.
            if !self.is_quiet() {
                return;
            }
        }
    }

    fn is_quiet(&self) -> bool {
        // AcqRel: pairs with both ends of `load`.
        self.loading.fetch_add(0, Ordering::AcqRel) == 0
    }
}

impl<V> Drop for ListCell<V> {
    fn drop(&mut self) {
        // `retired` is empty: the last operation to finish reclaimed it.
        // Relaxed: `&mut self` comes after every other use of the cell.
        let current = self.current.load(Ordering::Relaxed);
        // SAFETY: the cell owned this head.
        drop(unsafe { List::<V>::from_raw(current) });
    }
}

/// A stack of former heads, which this owns.
struct Retired<V> {
    top: *mut (),
    heads: PhantomData<List<V>>,
}

impl<V> Iterator for Retired<V> {
    type Item = Shared<Node<V>>;

    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: the stack owns its top, and moves on from it below.
        let head = unsafe { List::<V>::from_raw(self.top) }.head?;
        // Relaxed: `take_retired` has acquired it.
        self.top = head.below.load(Ordering::Relaxed);
        Some(head)
    }
}

impl<V> Drop for Retired<V> {
    fn drop(&mut self) {
        while let Some(head) = self.next() {
            // If an element panics as `head` drops, unwinding drops `rest` and the loop resumes.
            let top = mem::replace(&mut self.top, ptr::null_mut());
            let mut rest = Self { top, heads: PhantomData };
            head.owned.0.with_mut(|_| ());
            drop(head);
            mem::swap(self, &mut rest);
        }
    }
}
