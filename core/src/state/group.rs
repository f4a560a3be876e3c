//! Finding a byte in a group of them, without a branch for each.

use core::num::NonZero;

pub(super) use compare::GROUP;

/// The offsets at which a group has a byte, in rising order. After a true match there may be false
/// ones, of bytes that differ from it only in the lowest bit.
pub(super) struct Matches(usize);

impl Matches {
    #[inline(always)]
    pub(super) fn new(group: [u8; GROUP], byte: u8) -> Self {
        Self(compare::marks(group, byte))
    }

    /// The offsets of the other bytes, none of which may differ from `byte` only in the lowest bit.
    #[inline(always)]
    pub(super) fn other_than(group: [u8; GROUP], byte: u8) -> Self {
        Self(compare::marks(group, byte) ^ compare::marks([byte; GROUP], byte))
    }

    #[inline(always)]
    pub(super) fn first(&self) -> Option<usize> {
        Some(NonZero::new(self.0)?.trailing_zeros() as usize / compare::BITS_PER_BYTE)
    }

    /// There is a first.
    #[inline(always)]
    pub(super) fn skip_first(&mut self) {
        self.0 &= self.0 - 1;
    }
}

/// With the other form, keyed state over a thousand keys takes a tenth longer.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[allow(unsafe_code)]
mod compare {
    use core::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};

    pub(crate) const GROUP: usize = 16;
    pub(super) const BITS_PER_BYTE: usize = 1;

    #[inline(always)]
    pub(super) fn marks(group: [u8; GROUP], byte: u8) -> usize {
        // SAFETY: the target has SSE2, and the load reads just the group.
        unsafe {
            let group = _mm_loadu_si128(group.as_ptr().cast());
            _mm_movemask_epi8(_mm_cmpeq_epi8(group, _mm_set1_epi8(byte.cast_signed()))) as usize
        }
    }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
mod compare {
    pub(crate) const GROUP: usize = size_of::<usize>();
    pub(super) const BITS_PER_BYTE: usize = 8;

    /// Subtracting one from a zero byte sets a top bit that it did not have.
    #[inline(always)]
    pub(super) fn marks(group: [u8; GROUP], byte: u8) -> usize {
        let each = |byte| usize::from_le_bytes([byte; GROUP]);
        let differences = usize::from_le_bytes(group) ^ each(byte);
        differences.wrapping_sub(each(1)) & !differences & each(0x80)
    }
}
