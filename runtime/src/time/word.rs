//! A number that workers share with no lock, and that loom can see.

/// It has 64 bits on every target, unlike the standard library's.
#[cfg(not(all(loom, feature = "loom")))]
pub(super) type Word = crossbeam_utils::atomic::AtomicCell<i64>;

#[cfg(all(loom, feature = "loom"))]
pub(super) use modelled::Word;

#[cfg(all(loom, feature = "loom"))]
mod modelled {
    use catchment_collect::engine::sync::atomic::{AtomicI64, Ordering};

    /// Relaxed throughout, which is less than the real one gives: a word guards no other data.
    #[derive(Debug)]
    pub(crate) struct Word(AtomicI64);

    impl Word {
        pub(crate) fn new(value: i64) -> Self {
            Self(AtomicI64::new(value))
        }

        pub(crate) fn load(&self) -> i64 {
            self.0.load(Ordering::Relaxed)
        }

        pub(crate) fn store(&self, value: i64) {
            self.0.store(value, Ordering::Relaxed);
        }
    }
}
