//! Hints to the processor and the kernel. None of them changes what a program computes.

#![allow(unsafe_code)]

use core::ffi::c_int;
use core::ptr::NonNull;

pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Whether the advice below does anything here.
pub(crate) const HAS_HUGE_PAGES: bool = cfg!(all(feature = "std", target_os = "linux", not(miri)));

/// The largest base page in common use. A multiple of it is a multiple of the smaller ones.
const PAGE_BYTES: usize = 64 << 10;

/// Asks for the huge pages that fit inside `block`. Filling fresh memory is mostly page faults, and
/// random reads of it mostly misses in the address cache; a huge page has one in place of 512.
pub(crate) fn advise_huge_pages(block: NonNull<[u8]>) {
    const MADV_HUGEPAGE: c_int = 14;
    advise(block, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

/// Has the kernel map the pages of `block` now, which costs less than a fault for each.
pub(crate) fn prefault(block: NonNull<[u8]>) {
    const MADV_POPULATE_WRITE: c_int = 23;
    advise(block, PAGE_BYTES, MADV_POPULATE_WRITE);
}

/// Gives Linux `advice` on the aligned units that fit inside `block`.
fn advise(block: NonNull<[u8]>, unit: usize, advice: c_int) {
    let start = block.cast::<u8>().as_ptr();
    let skipped = start.align_offset(unit);
    let (start, len) =
        (start.wrapping_add(skipped), block.len().saturating_sub(skipped) / unit * unit);
    #[cfg(all(feature = "std", target_os = "linux", not(miri)))]
    if len > 0 {
        unsafe extern "C" {
            fn madvise(start: *mut core::ffi::c_void, len: usize, advice: c_int) -> c_int;
        }
        // SAFETY: neither advice changes contents or permissions, whatever the range. If the
        // kernel declines it, the block works as it is.
        unsafe { madvise(start.cast(), len, advice) };
    }
    let _ = (start, len, advice);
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
