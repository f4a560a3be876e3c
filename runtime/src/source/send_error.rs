//! Why a send failed.

use std::error::Error;
use std::fmt;

/// A record that an [`Input`](crate::Input) did not take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendError<T> {
    /// There is no room now. After a wait, none can come: a simulation is stuck, or an output is
    /// [unread](crate::JobError::Unread).
    Full(T),
    /// The input is closed, or the job has ended or wants no more of it. If the job failed,
    /// [`wait`](crate::JobHandle::wait) gives the cause.
    Closed(T),
}

impl<T> SendError<T> {
    /// The record.
    pub fn into_inner(self) -> T {
        let (Self::Full(record) | Self::Closed(record)) = self;
        record
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "the input is full",
            Self::Closed(_) => {
                "the input is closed, or its job wants no more (if it failed, `wait` says why)"
            }
        })
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> Error for SendError<T> {}
