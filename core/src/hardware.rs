//! Hints to the processor, and huge pages from the kernel. Neither changes what a program computes.

#![allow(unsafe_code)]

pub(crate) use pages::{HAS_HUGE_PAGES, Mapping, is_resident, prefault};

pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Filling fresh memory is mostly page faults, and a huge page has one in place of 512. The advice
/// to use one outlives a `free`, so it is given only for mappings of our own.
#[cfg(all(feature = "std", target_os = "linux", not(miri)))]
mod pages {
    use core::ptr::{self, NonNull};

    use super::HUGE_PAGE_BYTES;

    pub(crate) const HAS_HUGE_PAGES: bool = true;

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

    /// Memory from the kernel, which starts at a huge page.
    pub(crate) struct Mapping {
        start: NonNull<u8>,
        len: usize,
    }

    // SAFETY: it owns its memory, as a `Box` does.
    unsafe impl Send for Mapping {}

    impl Mapping {
        /// Maps at least `bytes`, and asks for as many huge pages as those fill.
        pub(crate) fn new(bytes: usize) -> Option<Self> {
            // What alignment leaves of the extra page stays at the end, without the advice. It keeps
            // the kernel from merging neighbouring mappings, whose threads would share one lock.
            let len =
                bytes.checked_next_multiple_of(HUGE_PAGE_BYTES)?.checked_add(HUGE_PAGE_BYTES)?;
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: a new anonymous mapping touches nothing else.
            let all = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, -1, 0) };
            if all == libc::MAP_FAILED {
                return None;
            }
            let mut mapping = Self { start: NonNull::new(all.cast())?, len };
            drop(mapping.split_off(all.addr().wrapping_neg() % HUGE_PAGE_BYTES));
            let advised = bytes - bytes % HUGE_PAGE_BYTES;
            // SAFETY: the range is ours. If the kernel declines, the memory works as it is.
            unsafe { libc::madvise(mapping.start.as_ptr().cast(), advised, libc::MADV_HUGEPAGE) };
            Some(mapping)
        }

        pub(crate) fn start(&self) -> NonNull<u8> {
            self.start
        }

        /// Gives up its first huge page, if one is left.
        pub(crate) fn split_off_page(&mut self) -> Option<Self> {
            self.split_off(HUGE_PAGE_BYTES)
        }

        /// Gives up its first `len` bytes, unless that is none or all of them.
        fn split_off(&mut self, len: usize) -> Option<Self> {
            if len == 0 || len >= self.len {
                return None;
            }
            let front = Self { start: self.start, len };
            // SAFETY: it stays within the mapping.
            self.start = unsafe { self.start.add(len) };
            self.len -= len;
            Some(front)
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // SAFETY: the range is ours, and is not used again.
            unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
        }
    }
}

#[cfg(not(all(feature = "std", target_os = "linux", not(miri))))]
mod pages {
    use core::ptr::NonNull;

    pub(crate) const HAS_HUGE_PAGES: bool = false;

    pub(crate) fn is_resident(_: *mut u8) -> bool {
        true
    }

    pub(crate) fn prefault(_: *mut u8, _: usize) {}

    pub(crate) enum Mapping {}

    impl Mapping {
        pub(crate) fn new(_: usize) -> Option<Self> {
            None
        }

        pub(crate) fn start(&self) -> NonNull<u8> {
            match *self {}
        }

        pub(crate) fn split_off_page(&mut self) -> Option<Self> {
            None
        }
    }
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
