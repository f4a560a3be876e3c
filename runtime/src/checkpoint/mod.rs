//! What a checkpoint is, where it is kept, and how the workers agree on taking one.

mod saved;

pub(crate) use self::saved::{Checkpoint, Part, SavedState};
