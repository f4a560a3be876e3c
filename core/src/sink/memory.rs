//! The memory under a segment.

#![allow(unsafe_code)]

use alloc::alloc::{alloc, dealloc};
use alloc::boxed::Box;
use core::alloc::Layout;
use core::ptr::{self, NonNull};

use super::error::AllocError;
use crate::hardware::{HUGE_PAGE_BYTES, is_resident, map_huge_page, prefault, unmap_huge_page};

/// A block of memory, or a dangling pointer if the layout is empty.
pub(super) struct Memory {
    start: NonNull<u8>,
    layout: Layout,
    /// Whether it is a huge page of its own, and not from the global allocator.
    is_mapped: bool,
}

impl Memory {
    /// Allocates a block. If it could be a huge page, its small ones are supplied at once.
    pub(super) fn allocate(layout: Layout) -> Result<Self, AllocError> {
        let block = Self::from_allocator(layout)?;
        if block.is_like_a_fresh_page() {
            prefault(block.as_ptr(), block.size());
        }
        Ok(block)
    }

    /// Whichever is quickest to fill: memory that the allocator has used before, or else a huge page
    /// if the block nearly fills one, or else fresh memory from the allocator.
    pub(super) fn map_or_allocate(layout: Layout) -> Result<Self, AllocError> {
        let block = Self::from_allocator(layout)?;
        let page = block.is_like_a_fresh_page().then(map_huge_page).flatten();
        Ok(page.map_or(block, |start| Self { start, layout, is_mapped: true }))
    }

    fn from_allocator(layout: Layout) -> Result<Self, AllocError> {
        let start = if layout.size() == 0 {
            ptr::without_provenance_mut(layout.align())
        } else {
            // SAFETY: the layout is not empty.
            unsafe { alloc(layout) }
        };
        let start = NonNull::new(start).ok_or(AllocError::refused(layout))?;
        Ok(Self { start, layout, is_mapped: false })
    }

    /// Whether it would nearly fill a huge page, and the allocator has not used it before.
    fn is_like_a_fresh_page(&self) -> bool {
        (HUGE_PAGE_BYTES / 8 * 7..=HUGE_PAGE_BYTES).contains(&self.size())
            && self.layout.align() <= HUGE_PAGE_BYTES
            // The middle, since an allocator may have written at either end.
            && !is_resident(self.as_ptr().wrapping_add(self.size() / 2))
    }

    /// Takes over the memory of `elements`. Dropping them becomes the caller's job.
    pub(super) fn adopt<T>(elements: Box<[T]>) -> Self {
        let layout = Layout::for_value(&*elements);
        let start = NonNull::from(Box::leak(elements)).cast();
        Self { start, layout, is_mapped: false }
    }

    #[inline]
    pub(super) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.is_mapped {
            // SAFETY: the page came from `map_huge_page`, and is not used again.
            unsafe { unmap_huge_page(self.start) };
        } else if self.layout.size() != 0 {
            // SAFETY: the block came from the global allocator with this layout.
            unsafe { dealloc(self.as_ptr(), self.layout) };
        }
    }
}
