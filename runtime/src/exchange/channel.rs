//! The bounded queue between a sending and a receiving subtask on different workers.

use std::sync::Arc;
use std::task::Waker;
use std::{fmt, mem};

use catchment_collect::engine::sync::Mutex;
use catchment_collect::engine::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use catchment_collect::engine::{BatchQueue, Cost};
use crossbeam_utils::atomic::AtomicCell;

use crate::util::Padded;
use crate::worker::UNTRIED_COST;

/// The top bit of a count of records in flight.
const SENDER_WAITS: usize = !(usize::MAX >> 1);

/// What one sender has on its way, in all of its channels.
#[derive(Debug)]
pub struct Flight(Padded<FlightCounters>);

#[derive(Debug)]
struct FlightCounters {
    records: AtomicUsize,
    /// The nanoseconds that a record costs from its receiver on, by the latest report.
    nanos_ahead: AtomicCell<f32>,
}

impl Flight {
    /// Nothing on its way, to receivers that have not been timed.
    pub fn new() -> Arc<Self> {
        let nanos_ahead = UNTRIED_COST.nanos().into();
        Arc::new(Self(Padded::new(FlightCounters { records: AtomicUsize::new(0), nanos_ahead })))
    }

    /// Whether fewer than `limit` records are in the channels. If not, the sender is woken when some
    /// have left them.
    pub fn is_below(&self, limit: usize) -> bool {
        // Relaxed: it guards no data.
        if self.0.records.load(Ordering::Relaxed) & !SENDER_WAITS < limit {
            return true;
        }
        // Relaxed: this and `land` are ordered as writes to one word. Either that sees the flag, or
        // this sees the lower count.
        self.0.records.fetch_or(SENDER_WAITS, Ordering::Relaxed) & !SENDER_WAITS < limit
    }

    /// Counts records that have left a channel, and says whether the sender waits for that.
    fn land(&self, records: usize) -> bool {
        // Relaxed: see `is_below`.
        let sender_waits = self.0.records.fetch_sub(records, Ordering::Relaxed) & SENDER_WAITS != 0;
        if sender_waits {
            // Relaxed: the caller wakes the sender afterwards, so it will look again.
            self.0.records.fetch_and(!SENDER_WAITS, Ordering::Relaxed);
        }
        sender_waits
    }

    /// Tells the sender what a record costs from a receiver on.
    pub(super) fn report_cost(&self, cost: Cost) {
        self.0.nanos_ahead.store(cost.nanos());
    }

    pub(super) fn cost_ahead(&self) -> Cost {
        Cost::from_nanos(self.0.nanos_ahead.load())
    }
}

/// Full parcels go one way and emptied ones come back, so a steady job allocates nothing.
pub struct Channel<P> {
    shared: Padded<Written<P>>,
    closed: AtomicBool,
    capacity: usize,
    flight: Arc<Flight>,
    sender: Waker,
    receiver: Waker,
}

/// The part of a channel that every parcel writes to.
struct Written<P> {
    contents: Mutex<Contents<P>>,
    /// Whether the receiver has a reason to take the lock. It is written under the lock.
    has_news: AtomicBool,
}

struct Contents<P> {
    parcels: BatchQueue<Counted<P>>,
    ended: bool,
    /// Whether the sender has found it full since the last parcel left. Waking one that waits for
    /// something else would cost a switch of threads.
    sender_waits: bool,
}

struct Counted<P> {
    parcel: P,
    records: usize,
}

/// What came of [`Channel::receive`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received {
    /// The next parcel.
    Parcel,
    /// Nothing for now. The receiver will be woken.
    Nothing,
    /// Nothing ever again.
    End,
}

impl<P> Channel<P> {
    /// A channel of `capacity` parcels, between the workers with these wakers.
    pub fn new(capacity: usize, flight: Arc<Flight>, [sender, receiver]: [Waker; 2]) -> Self {
        let contents =
            Contents { parcels: BatchQueue::new(capacity), ended: false, sender_waits: false };
        Self {
            shared: Padded::new(Written {
                contents: Mutex::new(contents),
                has_news: AtomicBool::new(false),
            }),
            closed: AtomicBool::new(false),
            capacity,
            flight,
            sender,
            receiver,
        }
    }

    /// Sends a parcel of `records` records, which `pack` makes from an emptied one if there is one.
    /// Says whether there was room: if not, the sender is woken when there is. A closed channel
    /// has none. A parcel that `is_last` also ends the channel, which saves a wake-up.
    pub fn send(&self, records: usize, is_last: bool, pack: impl FnOnce(Option<P>) -> P) -> bool {
        let mut contents = self.shared.contents.lock();
        if contents.parcels.full.len() >= self.capacity || self.is_closed() {
            contents.sender_waits = true;
            return false;
        }
        let parcel = pack(contents.parcels.spare().map(|spare| spare.parcel));
        contents.parcels.full.push_back(Counted { parcel, records });
        contents.ended = is_last;
        // Relaxed: the lock orders this before the receiver's subtraction.
        self.flight.0.records.fetch_add(records, Ordering::Relaxed);
        self.set_news(true);
        drop(contents);
        self.receiver.wake_by_ref();
        true
    }

    /// Lets `unpack` empty the next parcel.
    pub fn receive(&self, unpack: impl FnOnce(&mut P)) -> Received {
        // Relaxed: the lock orders the contents, and the sender wakes the receiver after the store.
        if !self.shared.has_news.load(Ordering::Relaxed) {
            return Received::Nothing;
        }
        let mut contents = self.shared.contents.lock();
        let Some(mut next) = contents.parcels.full.pop_front() else {
            return if contents.ended { Received::End } else { Received::Nothing };
        };
        unpack(&mut next.parcel);
        let sender_waits = self.flight.land(next.records) | mem::take(&mut contents.sender_waits);
        if !contents.ended {
            contents.parcels.recycle(next);
        }
        self.set_news(contents.ended || !contents.parcels.full.is_empty());
        drop(contents);
        if sender_waits {
            self.sender.wake_by_ref();
        }
        Received::Parcel
    }

    pub(super) fn flight(&self) -> &Flight {
        &self.flight
    }

    /// The sender has sent everything.
    pub fn end(&self) {
        let mut contents = self.shared.contents.lock();
        if mem::replace(&mut contents.ended, true) {
            return;
        }
        self.set_news(true);
        drop(contents);
        self.receiver.wake_by_ref();
    }

    /// The receiver wants no more. What is queued is dropped, and no longer counts as in flight.
    pub fn close(&self) {
        let mut contents = self.shared.contents.lock();
        // Relaxed: see `is_closed`.
        self.closed.store(true, Ordering::Relaxed);
        let unread = contents.parcels.take_all();
        drop(contents);
        self.flight.land(unread.iter().map(|counted| counted.records).sum());
        self.sender.wake_by_ref();
    }

    /// Whether the receiver wants no more.
    pub fn is_closed(&self) -> bool {
        // Relaxed: `send` holds the lock, and a sender that does not is woken after the store.
        self.closed.load(Ordering::Relaxed)
    }

    fn set_news(&self, has_news: bool) {
        // Relaxed: see `receive`.
        self.shared.has_news.store(has_news, Ordering::Relaxed);
    }
}

impl<P> fmt::Debug for Channel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}
