//! Blocks of raw memory, under a sink's segments and a table's cells.

#![allow(unsafe_code)]

use alloc::alloc::{alloc, dealloc};
use alloc::boxed::Box;
use core::alloc::Layout;
use core::ptr::{self, NonNull};

use crate::hardware::{HUGE_PAGE_BYTES, Mapping, is_resident, prefault};

/// A block of memory, or a dangling pointer if the layout is empty.
pub(crate) struct Memory {
    start: NonNull<u8>,
    layout: Layout,
    /// What it lies in, unless it is from the global allocator.
    mapping: Option<Mapping>,
}

// SAFETY: it owns its block, as a `Box` does.
unsafe impl Send for Memory {}
// SAFETY: `&Memory` gives only an address.
unsafe impl Sync for Memory {}

impl Memory {
    /// A block from the global allocator. If it could be a huge page, its small ones are supplied
    /// at once, which makes filling it a fifth quicker.
    pub(crate) fn allocate(layout: Layout) -> Option<Self> {
        let block = Self::from_allocator(layout)?;
        if suits_a_huge_page(layout) && block.is_fresh() {
            prefault(block.as_ptr(), block.size());
        }
        Some(block)
    }

    /// Whichever is quickest to fill: memory that the allocator has used before, or else a huge page
    /// if the block nearly fills one, or else fresh memory from the allocator.
    ///
    /// A huge page has to be zeroed, and perhaps got back from a hypervisor. Without the first choice,
    /// `push/10m/threads=8` takes up to ten times as long in a process that has freed much memory.
    pub(crate) fn quickest(layout: Layout, spare: &mut SparePages) -> Option<Self> {
        if !suits_a_huge_page(layout) {
            return Self::from_allocator(layout);
        }
        // While pages are left, the allocator would most likely offer the block that we last refused.
        if let Some(page) = spare.take(layout) {
            return Some(page);
        }
        let block = Self::from_allocator(layout)?;
        if block.is_fresh() {
            spare.0 = Mapping::new(SparePages::MAPPED_AT_ONCE * HUGE_PAGE_BYTES);
        }
        spare.take(layout).or(Some(block))
    }

    fn from_allocator(layout: Layout) -> Option<Self> {
        let start = NonNull::new(if layout.size() == 0 {
            ptr::without_provenance_mut(layout.align())
        } else {
            // SAFETY: the layout is not empty.
            unsafe { alloc(layout) }
        })?;
        Some(Self { start, layout, mapping: None })
    }

    /// Whether the allocator has not used it before.
    fn is_fresh(&self) -> bool {
        // The middle, since an allocator may have written at either end.
        !is_resident(self.as_ptr().wrapping_add(self.size() / 2))
    }

    /// A block in huge pages of its own, if it is large enough and they can be had.
    pub(crate) fn map(layout: Layout) -> Option<Self> {
        let is_suited = layout.size() >= HUGE_PAGE_BYTES && layout.align() <= HUGE_PAGE_BYTES;
        let mapping = is_suited.then(|| Mapping::new(layout.size()))??;
        Some(Self { start: mapping.start(), layout, mapping: Some(mapping) })
    }

    /// Takes over the memory of `elements`. Dropping them becomes the caller's job.
    pub(crate) fn adopt<T>(elements: Box<[T]>) -> Self {
        let layout = Layout::for_value(&*elements);
        let start = NonNull::from(Box::leak(elements)).cast();
        Self { start, layout, mapping: None }
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.mapping.is_none() && self.layout.size() != 0 {
            // SAFETY: the block came from the global allocator with this layout.
            unsafe { dealloc(self.as_ptr(), self.layout) };
        }
    }
}

/// Huge pages that are mapped several at a time, since each change of a process's mappings can make
/// other threads wait. One takes no memory until it is written.
#[derive(Default)]
pub(crate) struct SparePages(Option<Mapping>);

impl SparePages {
    const MAPPED_AT_ONCE: usize = 8;

    /// The next page, for a layout that suits one.
    fn take(&mut self, layout: Layout) -> Option<Memory> {
        let page = self.0.as_mut()?.split_off_page()?;
        Some(Memory { start: page.start(), layout, mapping: Some(page) })
    }
}

fn suits_a_huge_page(layout: Layout) -> bool {
    (HUGE_PAGE_BYTES / 8 * 7..=HUGE_PAGE_BYTES).contains(&layout.size())
        && layout.align() <= HUGE_PAGE_BYTES
}
