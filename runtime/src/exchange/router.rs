//! A route and the buffers that it fills, whatever their record type.

use catchment_core::plumbing::{Batch, Route, Spread};

use crate::util::Padded;
use crate::worker::AnyBatch;

pub(crate) type BoxedRouter = Box<dyn Router>;

pub(crate) trait Router: Send {
    /// Makes a buffer for each receiver. Every record writes to them, so the worker's own thread
    /// must allocate them.
    fn open(&mut self, receivers: usize);

    /// Empties `input` into the buffers. If user code panics, the earlier records are in them.
    fn route(&mut self, input: &mut dyn AnyBatch, spread: &mut Spread);

    fn buffer(&mut self, receiver: usize) -> &mut dyn AnyBatch;

    /// How many records all the buffers hold.
    fn record_count(&self) -> usize;

    /// The first receiver from `start` on whose buffer has at least `len` records, or at least
    /// `marks` marks.
    fn find_filled(&self, start: usize, len: usize, marks: usize) -> Option<usize>;
}

pub(crate) fn router<T: Send + 'static>(route: impl Route<T> + Send + 'static) -> BoxedRouter {
    Box::new(Padded::new(Buffered { route, buffers: Vec::new() }))
}

struct Buffered<T, R> {
    route: R,
    buffers: Vec<Batch<T>>,
}

impl<T: Send + 'static, R: Route<T> + Send> Router for Padded<Buffered<T, R>> {
    fn open(&mut self, receivers: usize) {
        open(&mut self.buffers, receivers);
    }

    fn route(&mut self, input: &mut dyn AnyBatch, spread: &mut Spread) {
        let Buffered { route, buffers } = &mut **self;
        route.route(input.typed(), buffers, spread);
    }

    fn buffer(&mut self, receiver: usize) -> &mut dyn AnyBatch {
        &mut self.buffers[receiver]
    }

    fn record_count(&self) -> usize {
        record_count(&self.buffers)
    }

    fn find_filled(&self, start: usize, len: usize, marks: usize) -> Option<usize> {
        find_filled(&self.buffers, start, len, marks)
    }
}

// These three are compiled for each record type, and not for each route as well.

#[inline(never)]
fn open<T>(buffers: &mut Vec<Batch<T>>, receivers: usize) {
    buffers.reserve_exact(receivers.saturating_sub(buffers.len()));
    while buffers.len() < receivers {
        buffers.push(Batch::new());
    }
}

#[inline(never)]
fn record_count<T>(buffers: &[Batch<T>]) -> usize {
    buffers.iter().map(|buffer| buffer.records().len()).sum()
}

#[inline(never)]
fn find_filled<T>(buffers: &[Batch<T>], start: usize, len: usize, marks: usize) -> Option<usize> {
    let is_filled =
        |buffer: &Batch<T>| buffer.records().len() >= len || buffer.marks_len() >= marks;
    (start..buffers.len()).find(|&receiver| is_filled(&buffers[receiver]))
}

/// Routes wrapped records as `inner` would the bare ones.
pub(crate) fn wrapping_router<Bare: Send + 'static, Wrapped: Send + 'static>(
    inner: BoxedRouter,
    wrap: impl Fn(Bare) -> Wrapped + Send + 'static,
    unwrap: impl Fn(Wrapped) -> Bare + Send + 'static,
) -> BoxedRouter {
    router(Unwrapping { inner, wrap, unwrap, bare: Batch::new() })
}

struct Unwrapping<Bare, W, U> {
    inner: BoxedRouter,
    wrap: W,
    unwrap: U,
    bare: Batch<Bare>,
}

impl<Bare, Wrapped, W, U> Route<Wrapped> for Unwrapping<Bare, W, U>
where
    Bare: Send + 'static,
    W: Fn(Bare) -> Wrapped,
    U: Fn(Wrapped) -> Bare,
{
    fn route(
        &mut self,
        input: &mut Batch<Wrapped>,
        targets: &mut [Batch<Wrapped>],
        spread: &mut Spread,
    ) {
        self.inner.open(targets.len());
        self.bare.append_mapped(input, &self.unwrap);
        // The records before one whose key function panics must reach the targets too.
        let route = std::panic::AssertUnwindSafe(|| self.inner.route(&mut self.bare, spread));
        let routed = std::panic::catch_unwind(route);
        for (receiver, target) in targets.iter_mut().enumerate() {
            target.append_mapped(self.inner.buffer(receiver).typed(), &self.wrap);
        }
        routed.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}
