//! The records that the jobs share. Times are in milliseconds.

pub(crate) const MINUTE: i64 = 60_000;
pub(crate) const HOUR: i64 = 60 * MINUTE;

/// A longitude and a latitude.
pub(crate) type Position = (f64, f64);

pub(crate) const PENN_STATION: Position = (-73.99, 40.75);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    Start,
    End,
}

/// One of the two events of a ride.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ride {
    pub(crate) id: u64,
    pub(crate) event: Event,
    pub(crate) time: i64,
    pub(crate) from: Position,
    pub(crate) to: Position,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fare {
    pub(crate) ride: u64,
    pub(crate) driver: u64,
    pub(crate) start_time: i64,
    pub(crate) tip: f64,
}

pub(crate) fn start(id: u64, time: i64) -> Ride {
    Ride { id, event: Event::Start, time, from: PENN_STATION, to: PENN_STATION }
}

pub(crate) fn end(id: u64, time: i64) -> Ride {
    Ride { event: Event::End, ..start(id, time) }
}
