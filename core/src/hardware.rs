//! Hints to the processor, and huge pages from the kernel. Neither changes what a program computes.

#![allow(unsafe_code)]

pub(crate) use pages::{is_resident, map_huge_page, prefault, unmap_huge_page};

pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Filling fresh memory is mostly page faults, and a huge page has one in place of 512. The advice
/// to use one outlives a `free`, so it is given only for mappings of our own.
#[cfg(all(feature = "std", target_os = "linux", not(miri)))]
mod pages {
    use core::ptr::{self, NonNull};

    use super::HUGE_PAGE_BYTES;

    /// A multiple of every base page in common use.
    const PAGE_BYTES: usize = 64 << 10;

    /// Whether the page around `address` can be written without the kernel having to supply it.
    pub(crate) fn is_resident(address: *mut u8) -> bool {
        let page = address.map_addr(|address| address / PAGE_BYTES * PAGE_BYTES);
        let mut state = 0;
        // SAFETY: it accesses no memory but `state`, in which it describes one page.
        unsafe { libc::mincore(page.cast(), 1, &raw mut state) };
        state & 1 == 1
    }

    /// Has the kernel supply a block's pages at once, which costs less than a fault for each. As
    /// with writing to them, no advice remains.
    pub(crate) fn prefault(start: *mut u8, len: usize) {
        const MADV_POPULATE_WRITE: libc::c_int = 23;
        let skipped = start.addr().next_multiple_of(PAGE_BYTES) - start.addr();
        let (start, len) = (start.wrapping_add(skipped), len.saturating_sub(skipped));
        // SAFETY: it changes no contents or permissions, whatever the range. An old kernel declines.
        unsafe { libc::madvise(start.cast(), len, MADV_POPULATE_WRITE) };
    }

    /// Maps `HUGE_PAGE_BYTES`, aligned to their size.
    pub(crate) fn map_huge_page() -> Option<NonNull<u8>> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping touches nothing else.
        let both =
            unsafe { libc::mmap(ptr::null_mut(), 2 * HUGE_PAGE_BYTES, access, flags, -1, 0) };
        if both == libc::MAP_FAILED {
            return None;
        }
        // The higher of the aligned pages: it adjoins the previous one, so the kernel merges them.
        let after = both.addr() % HUGE_PAGE_BYTES;
        let before = HUGE_PAGE_BYTES - after;
        // SAFETY: all three ranges are within our mapping. If the kernel declines the advice, the
        // page works as it is.
        unsafe {
            let page = both.byte_add(before);
            libc::munmap(both, before);
            if after > 0 {
                libc::munmap(page.byte_add(HUGE_PAGE_BYTES), after);
            }
            libc::madvise(page, HUGE_PAGE_BYTES, libc::MADV_HUGEPAGE);
            NonNull::new(page.cast())
        }
    }

    /// # Safety
    ///
    /// `page` came from [`map_huge_page`], and is not used again.
    pub(crate) unsafe fn unmap_huge_page(page: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(page.as_ptr().cast(), HUGE_PAGE_BYTES) };
    }
}

#[cfg(not(all(feature = "std", target_os = "linux", not(miri))))]
mod pages {
    use core::ptr::NonNull;

    pub(crate) fn is_resident(_: *mut u8) -> bool {
        true
    }

    pub(crate) fn prefault(_: *mut u8, _: usize) {}

    pub(crate) fn map_huge_page() -> Option<NonNull<u8>> {
        None
    }

    /// # Safety
    ///
    /// There is no page to call it with.
    pub(crate) unsafe fn unmap_huge_page(_: NonNull<u8>) {}
}

/// Starts loading what is at `address` into the cache, and does not wait. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    let address: *const i8 = address.cast();
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    // SAFETY: the target has SSE, and a prefetch accesses nothing.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch accesses nothing, and leaves the stack and the flags alone.
    unsafe {
        core::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
