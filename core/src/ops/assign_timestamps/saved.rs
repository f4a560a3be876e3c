//! The watermarks that were made so far, in a checkpoint.

use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

use super::Assign;
use crate::BoxError;
use crate::plumbing::{Context, LegalMarks, Loader, Outlet, Saver, Stateful};
use crate::time::WatermarkGenerator;

impl<T, F, G> Assign<T, F, G> {
    /// In the first call after a restore, emits the saved marks and begins a silence.
    #[inline]
    pub(super) fn resume(&mut self, out: &mut Outlet<T>, cx: &Context<'_>) {
        if !mem::take(&mut self.is_resuming) {
            return;
        }
        let (watermark, is_idle) = (self.legal.watermark(), self.legal.is_idle());
        LegalMarks::new().catch_up(watermark, is_idle, &mut |mark| out.batch.mark(mark));
        if let Some(quiet) = &mut self.quiet {
            quiet.advance(cx.clock.now(), false, watermark);
        }
    }
}

impl<T, F, G: WatermarkGenerator<T>> Stateful for Assign<T, F, G> {
    type Key = ();
    /// The encoded key of a partition.
    type Value = Vec<u8>;
    type Other = ();

    fn kind(&self) -> String {
        let mut kind = String::from("watermarks");
        self.generator.describe(&mut kind);
        kind
    }

    fn save_common(&mut self, to: &mut impl Saver<(), Vec<u8>, ()>) -> Result<(), BoxError> {
        self.generator.save(to)
    }

    fn resume_at(&mut self, marks: LegalMarks) {
        (self.legal, self.is_resuming) = (marks, true);
        // This is all that a rule learns, if its own state is not restored.
        self.generator.on_advance(marks.watermark());
    }

    fn restore_common(&mut self, from: &mut impl Loader<(), Vec<u8>, ()>) -> Result<(), BoxError> {
        self.generator.restore(from)
    }
}
