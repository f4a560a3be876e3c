//! The memory under a segment.

#![allow(unsafe_code)]

use alloc::alloc::{alloc, dealloc, handle_alloc_error};
use alloc::boxed::Box;
use core::alloc::Layout;
use core::ptr::{self, NonNull};

use crate::hardware::{HAS_HUGE_PAGES, HUGE_PAGE_BYTES, advise_huge_pages, prefault};

/// How many blocks do without a huge page after one was slow to come.
const PLAIN_BLOCKS: u8 = 32;

/// Whether the first touch of a huge page takes longer than as many small ones would. It does when
/// the kernel has to compact memory for it, or to get it back from a hypervisor.
fn is_slow(touch: impl FnOnce()) -> bool {
    #[cfg(feature = "std")]
    let start = std::time::Instant::now();
    touch();
    #[cfg(feature = "std")]
    return start.elapsed().as_micros() > 750;
    #[cfg(not(feature = "std"))]
    false
}

/// A block from the global allocator, or a dangling pointer if the layout is empty.
pub(super) struct Memory {
    start: NonNull<u8>,
    layout: Layout,
    /// How many of the next blocks do without a huge page.
    plain_blocks: u8,
}

impl Memory {
    /// Allocates at least `layout`, as the block that follows this one in its lane. One that would
    /// nearly fill a huge page gets one, for as long as those are quick to come.
    pub(super) fn successor(&self, layout: Layout) -> Self {
        let fits = (HUGE_PAGE_BYTES / 8 * 7..=HUGE_PAGE_BYTES).contains(&layout.size());
        let aligned = layout.align_to(HUGE_PAGE_BYTES).ok().filter(|_| HAS_HUGE_PAGES && fits);
        let Some(aligned) = aligned else { return Self::allocate(layout) };
        if self.plain_blocks > 0 {
            let mut plain = Self::allocate(layout);
            prefault(plain.block());
            plain.plain_blocks = self.plain_blocks - 1;
            return plain;
        }
        let mut huge = Self::allocate(aligned.pad_to_align());
        advise_huge_pages(huge.block());
        // SAFETY: the block is ours and is not empty, and nobody reads a byte before writing it.
        if is_slow(|| unsafe { huge.start.write_volatile(0) }) {
            huge.plain_blocks = PLAIN_BLOCKS;
        }
        huge
    }

    fn block(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.start, self.layout.size())
    }

    pub(super) fn allocate(layout: Layout) -> Self {
        let start = if layout.size() == 0 {
            ptr::without_provenance_mut(layout.align())
        } else {
            // SAFETY: the layout is not empty.
            unsafe { alloc(layout) }
        };
        let start = NonNull::new(start).unwrap_or_else(|| handle_alloc_error(layout));
        Self { start, layout, plain_blocks: 0 }
    }

    /// Takes over the memory of `elements`. Dropping them becomes the caller's job.
    pub(super) fn adopt<T>(elements: Box<[T]>) -> Self {
        let layout = Layout::for_value(&*elements);
        let start = NonNull::from(Box::leak(elements)).cast();
        Self { start, layout, plain_blocks: 0 }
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
