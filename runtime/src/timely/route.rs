//! Which of a dataflow's workers owns a key.

use std::hash::Hash;

use rustc_stable_hash::{FromStableHash, SipHasher128Hash, StableSipHasher128};

/// The processes of a cluster must agree on this, whatever their version, word size or byte order.
/// It is the low half of the 128-bit SipHash-1-3 with a key of zeros, over little-endian integers.
pub(super) fn owner(key: &(impl Hash + ?Sized), workers: usize) -> u64 {
    let mut hasher = StableSipHasher128::new();
    key.hash(&mut hasher);
    hasher.finish::<LowHalf>().0 % workers as u64
}

struct LowHalf(u64);

impl FromStableHash for LowHalf {
    type Hash = SipHasher128Hash;

    fn from(SipHasher128Hash([low, _]): SipHasher128Hash) -> Self {
        Self(low)
    }
}
