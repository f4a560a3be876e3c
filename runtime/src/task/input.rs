//! An operator's or a sink's input link, taken at its pace.

use super::Pace;
use crate::worker::{AnyBatch, BoxedBatch, LinkId, Links};

pub(crate) struct PacedInput {
    pub(super) link: LinkId,
    pub(super) pace: Pace,
    /// The front of a batch that is too long to take at once.
    part: Option<BoxedBatch>,
}

impl PacedInput {
    pub(crate) fn new(link: LinkId, pace: Pace) -> Self {
        Self { link, pace, part: None }
    }

    /// Whether there are neither records nor marks for now.
    pub(super) fn is_empty(&self, links: &Links) -> bool {
        links[self.link].batch.is_empty() && self.part.as_ref().is_none_or(|part| part.is_empty())
    }

    /// The next stretch of the input, of about `limit` records at most.
    pub(super) fn front<'a>(
        &'a mut self,
        links: &'a mut Links,
        limit: usize,
    ) -> &'a mut dyn AnyBatch {
        let whole = &mut *links[self.link].batch;
        let has_part = self.part.as_ref().is_some_and(|part| !part.is_empty());
        if !has_part && !self.pace.must_split(whole.record_count()) {
            return whole;
        }
        let part = &mut **self.part.get_or_insert_with(|| whole.new_empty());
        if !has_part {
            whole.move_front(limit, part);
        }
        part
    }
}
