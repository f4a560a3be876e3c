//! What the functions of `map_async` wait for.

use std::future::poll_fn;
use std::task::Poll;

/// Is pending for so many polls, and asks for each next one.
pub(crate) fn linger(mut polls: u64) -> impl Future<Output = ()> {
    poll_fn(move |cx| {
        let Some(left) = polls.checked_sub(1) else { return Poll::Ready(()) };
        polls = left;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}
