//! The one batch between two neighbouring tasks of a worker.

use std::any::Any;
use std::ops::{Index, IndexMut};

use catchment_core::plumbing::Batch;

use crate::util::Apart;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LinkId(usize);

/// The writer fills the batch only when it is empty, which is all the back-pressure a chain needs.
pub(crate) struct Link {
    batch: Box<Apart<dyn AnyBatch>>,
    /// The writer will add no more.
    pub(crate) ended: bool,
    /// The reader wants no more.
    pub(super) closed: bool,
}

trait AnyBatch: Any + Send {
    fn is_empty(&self) -> bool;
    fn clear(&mut self);
}

impl<T: Send + 'static> AnyBatch for Batch<T> {
    fn is_empty(&self) -> bool {
        Batch::is_empty(self)
    }

    fn clear(&mut self) {
        Batch::clear(self);
    }
}

impl Link {
    pub(super) fn batch<T: 'static>(&mut self) -> &mut Batch<T> {
        (&mut self.batch.0 as &mut dyn Any).downcast_mut().expect("a link has its stream's type")
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batch.is_empty()
    }

    /// Takes what is in `batch`, or drops it if the reader has gone.
    pub(super) fn put<T: 'static>(&mut self, batch: &mut Batch<T>) {
        if self.closed { batch.clear() } else { self.batch().append(batch) }
    }

    pub(super) fn close(&mut self) {
        self.closed = true;
        self.batch.clear();
    }
}

/// All the links of one worker. Tasks name them by id, so that a worker is `Send` with no locks.
#[derive(Default)]
pub(crate) struct Links(Vec<Link>);

impl Links {
    pub(crate) fn add<T: Send + 'static>(&mut self) -> LinkId {
        self.0.push(Link {
            batch: Box::new(Apart(Batch::<T>::new())),
            ended: false,
            closed: false,
        });
        LinkId(self.0.len() - 1)
    }

    pub(super) fn pair(&mut self, a: LinkId, b: LinkId) -> [&mut Link; 2] {
        self.0.get_disjoint_mut([a.0, b.0]).expect("a task's links are distinct")
    }

    pub(super) fn take_all(&mut self) -> impl Iterator<Item = Link> {
        self.0.drain(..)
    }
}

impl Index<LinkId> for Links {
    type Output = Link;

    fn index(&self, id: LinkId) -> &Link {
        &self.0[id.0]
    }
}

impl IndexMut<LinkId> for Links {
    fn index_mut(&mut self, id: LinkId) -> &mut Link {
        &mut self.0[id.0]
    }
}
