//! The memory under a segment.

#![allow(unsafe_code)]

use alloc::alloc::{alloc, dealloc, handle_alloc_error};
use alloc::boxed::Box;
use core::alloc::Layout;
use core::ptr::{self, NonNull};

use crate::hardware::{HAS_HUGE_PAGES, HUGE_PAGE_BYTES, advise_huge_pages};

/// A block from the global allocator, or a dangling pointer if the layout is empty.
pub(super) struct Memory {
    start: NonNull<u8>,
    layout: Layout,
}

impl Memory {
    /// Allocates at least `layout`.
    pub(super) fn allocate(layout: Layout) -> Self {
        Self::huge_page(layout).unwrap_or_else(|| Self::allocate_exactly(layout))
    }

    fn allocate_exactly(layout: Layout) -> Self {
        let start = if layout.size() == 0 {
            ptr::without_provenance_mut(layout.align())
        } else {
            // SAFETY: the layout is not empty.
            unsafe { alloc(layout) }
        };
        let start = NonNull::new(start).unwrap_or_else(|| handle_alloc_error(layout));
        Self { start, layout }
    }

    /// Allocates a huge page if `layout` nearly fills one.
    fn huge_page(layout: Layout) -> Option<Self> {
        if !HAS_HUGE_PAGES || !(HUGE_PAGE_BYTES / 8 * 7..=HUGE_PAGE_BYTES).contains(&layout.size())
        {
            return None;
        }
        let page = Self::allocate_exactly(layout.align_to(HUGE_PAGE_BYTES).ok()?.pad_to_align());
        advise_huge_pages(NonNull::slice_from_raw_parts(page.start, page.layout.size()));
        Some(page)
    }

    /// Takes over the memory of `elements`. Dropping them becomes the caller's job.
    pub(super) fn adopt<T>(elements: Box<[T]>) -> Self {
        let layout = Layout::for_value(&*elements);
        let start = NonNull::from(Box::leak(elements)).cast();
        Self { start, layout }
    }

    pub(super) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.layout.size() != 0 {
            // SAFETY: the block came from the global allocator with this layout.
            unsafe { dealloc(self.as_ptr(), self.layout) };
        }
    }
}
