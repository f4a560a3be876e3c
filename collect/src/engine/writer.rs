//! Writing to an output: when it has room, when it grows, and when it gives up.

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{fmt, mem};

use catchment_core::plumbing::claim;

use super::buffer::Buffer;
use super::growth::LIMIT_BYTES;
use super::need::Need;
use super::queue::{Contents, Queue, Verdict, wake_reader};
use super::step::GrowthStep;
use super::sync::Instant;
use super::{Cost, JobRef, QUEUE_TIME, Subscription};
use crate::buffering::Bounds;
use crate::{Buffering, CollectIter, JobError, Origin};

/// How often a full output is asked whether it may grow, if that may change with time alone. It is
/// also how long a first reader has to turn up before the output grows for nobody in particular.
const RETRY: Duration = Duration::from_millis(50);

/// An output has room for some tens of records, however costly they are. Those that may own memory
/// share that room with the job's other outputs.
const MAX_COST: Cost = Cost::of(32, QUEUE_TIME);

/// Among how many outputs at most, so that each has room for a few.
const MAX_SHARES: usize = 16;

/// Opens an output of `job`. Without real time, nothing about it depends on the clock.
pub fn output<T: Send + 'static>(
    job: JobRef,
    buffering: Buffering,
    is_real_time: bool,
) -> (Writers<T>, CollectIter<T>) {
    let queue = open(buffering.bounds::<T>(is_real_time), &job);
    (Writers(queue.clone(), PhantomData), CollectIter::new(queue, job))
}

fn open(bounds: Bounds, job: &JobRef) -> Arc<Queue> {
    Arc::new(Queue::new(bounds, job.outcome().clone()))
}

/// Makes the writers of one output.
pub struct Writers<T>(Arc<Queue>, PhantomData<fn(T)>);

impl<T> Writers<T> {
    /// Makes the reader wait for the whole job before it ends, and report the job's failure even
    /// if its own stream finished.
    pub fn end_with_job(&self) {
        self.0.end_with_job();
    }

    /// Has the reader ask `verdict` when the stream has finished, and end with its error.
    pub fn set_verdict(&self, verdict: Verdict) {
        self.0.set_verdict(verdict);
    }

    /// One of `count` writers, which replace any earlier ones. Make them all before any finishes.
    ///
    /// `origin` names the output in errors. `waker` is woken when the writer should try again, and
    /// when the output is closed.
    pub fn writer(&self, count: usize, origin: Origin, waker: &Waker) -> Writer<T> {
        Writer(Untyped::new(&self.0, count, origin, waker), PhantomData)
    }
}

/// One subtask's end of an output. The stream has finished when all its writers have.
pub struct Writer<T>(Untyped, PhantomData<fn(T)>);

struct Untyped {
    queue: Arc<Queue>,
    origin: Origin,
    waker: Waker,
    _told_of_close: Subscription,
    /// Among how many outputs the room for costly records is shared.
    shares: f32,
    stall: Option<Stall>,
    /// Whether the last write went beyond the capacity.
    is_growing: bool,
    finished: bool,
}

/// A time in which the writer has had records that the output did not take.
struct Stall {
    /// To the reader's next read, and to the next wait on the job.
    _subscriptions: [Subscription; 2],
    since: Instant,
    /// Since when the output has been at its limit and in somebody's way, and where its reader was.
    overdue: Option<(Instant, usize)>,
}

/// What came of [`Writer::write`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    /// When to offer what is left again, even if the waker has not been woken.
    pub retry: Option<Duration>,
    /// What a record costs the reader.
    pub reader_cost: Cost,
}

impl<T: Send + 'static> Writer<T> {
    /// Moves `records` to the reader, usually by swapping in an emptied buffer, and leaves those
    /// that do not fit. If the output is closed they are dropped.
    ///
    /// Each has cost `cost` so far. With `is_last_chance` the output grows to take them: the job is
    /// failing, and will soon stop trying.
    ///
    /// # Errors
    /// If the output has gone unread at its limit for too long.
    pub fn write(
        &mut self,
        records: &mut Vec<T>,
        cost: Cost,
        is_last_chance: bool,
    ) -> Result<Written, JobError> {
        let len = records.len();
        let written = self.0.write(records, cost, is_last_chance);
        if records.is_empty() {
            claim(records, len);
        }
        written
    }

    /// Whether the reader wants no more.
    pub fn is_closed(&self) -> bool {
        self.0.queue.is_closed()
    }

    /// Declares that this writer has written all its records.
    pub fn finish(&mut self) {
        self.0.finish();
    }
}

impl Untyped {
    fn new(queue: &Arc<Queue>, count: usize, origin: Origin, waker: &Waker) -> Self {
        queue.contents.lock().unfinished = Some(count);
        let outputs = queue.outcome.demand.outputs();
        Self {
            shares: if queue.bounds.owns_heap { outputs.min(MAX_SHARES) as f32 } else { 1.0 },
            queue: queue.clone(),
            origin,
            waker: waker.clone(),
            _told_of_close: queue.writers.subscribe(waker),
            stall: None,
            is_growing: false,
            finished: false,
        }
    }

    fn write(
        &mut self,
        records: &mut dyn Buffer,
        cost: Cost,
        is_last_chance: bool,
    ) -> Result<Written, JobError> {
        if records.len() == 0 {
            return Ok(Written::default());
        }
        let queue = &*self.queue;
        let mut contents = queue.contents.lock();
        if queue.is_closed() {
            drop(contents);
            records.clear();
            return Ok(Written::default());
        }
        // What a record cost to make matters only as a sign of memory that `size_of` cannot see.
        let cost = if queue.bounds.owns_heap { cost } else { Cost::ZERO };
        let reader_cost = contents.reader_cost.min(MAX_COST);
        let cost_of_both = cost.weighted(self.shares) + reader_cost;
        contents.capacity = queue.bounds.capacity(cost_of_both.min(MAX_COST * self.shares));
        let mut written = Written { retry: None, reader_cost };
        let mut must_wake_waiters = false;
        let mut room = contents.capacity.saturating_sub(contents.len);

        let was_growing = mem::take(&mut self.is_growing);
        if room < records.len() {
            let stall = self.stall.get_or_insert_with(|| Stall::new(queue, &self.waker));
            let need =
                queue.outcome.demand.need(queue.index, &queue.bounds, &mut must_wake_waiters);
            written.retry = (need != Need::None).then_some(RETRY);
            let has_waited = || was_growing || stall.since.elapsed() >= RETRY;
            self.is_growing = match need {
                _ if is_last_chance => true,
                // Whoever waits may well be the reader of an empty output.
                _ if contents.len == 0 => false,
                Need::Certain | Need::Likely | Need::Doubtful(_) => true,
                Need::Unread => queue.bounds.is_real_time && has_waited(),
                Need::NotYet | Need::None => false,
            };
            if self.is_growing {
                let (mut more, bytes) = room_to_grow(queue, &contents, need);
                if let Some(bytes) = bytes
                    && more > 0
                    && !is_last_chance
                    && grows_in_steps(&queue.bounds, need)
                {
                    let (in_this_step, time_left) = room_in_step(&mut contents, bytes, cost);
                    more = more.min(in_this_step);
                    written.retry = Some(time_left);
                }
                room = room.max(more);
                written.reader_cost = Cost::ZERO;
            }
            if room == 0 && need >= Need::Likely && stall.is_out_of_patience(queue) {
                let (output, patience) = (self.origin.clone(), queue.bounds.patience);
                let error = JobError::Unread { output, limit: contents.len, patience };
                if need == Need::Certain {
                    return Err(error);
                }
                queue.outcome.demand.refuse_waits(queue.index, &queue.bounds, &error);
                stall.overdue = None;
                must_wake_waiters = true;
            }
        }
        if room > 0 {
            let count = room.min(records.len());
            contents.put(records, count);
            if self.is_growing {
                queue.charge(&mut contents);
            }
            wake_reader(contents);
        } else {
            drop(contents);
        }
        if must_wake_waiters {
            queue.outcome.wake_waiters();
        }
        if records.len() == 0 {
            self.stall = None;
        }
        Ok(written)
    }

    fn finish(&mut self) {
        if !mem::replace(&mut self.finished, true) {
            let mut contents = self.queue.contents.lock();
            contents.unfinished = contents.unfinished.map(|writers| writers - 1);
            if contents.unfinished == Some(0) {
                wake_reader(contents);
            }
        }
    }
}

/// How many more records the output takes before it is at its limit, and how many bytes if that limit
/// is not a count.
fn room_to_grow(queue: &Queue, contents: &Contents, need: Need) -> (usize, Option<usize>) {
    if let Some(limit) = queue.bounds.limit {
        return (limit.saturating_sub(contents.len), None);
    }
    let allowed = if let Need::Doubtful(bytes) = need { bytes } else { LIMIT_BYTES };
    let bytes = queue.outcome.growth.room(allowed);
    (bytes / queue.bounds.record_bytes, Some(bytes))
}

/// Whether the output may grow only a little, as told by the resident size.
fn grows_in_steps(bounds: &Bounds, need: Need) -> bool {
    matches!(need, Need::Doubtful(_)) && bounds.owns_heap && bounds.is_real_time
}

/// How many more records an output with `room` bytes left takes in its present step, and when the next
/// one begins.
fn room_in_step(contents: &mut Contents, room: usize, cost: Cost) -> (usize, Duration) {
    let (len, now) = (contents.len, Instant::now());
    let excess = len.saturating_sub(contents.capacity);
    let ended = contents.step.take_if(|step| step.ends_at <= now);
    let step = contents.step.get_or_insert_with(|| GrowthStep::new(len, excess, room, cost, now));
    if ended.is_some_and(|ended| ended.is_still_rising(room)) {
        step.len = len;
    }
    (step.len.saturating_sub(len), step.ends_at - now)
}

impl Stall {
    fn new(queue: &Queue, waker: &Waker) -> Self {
        let lists = [&queue.stalled, &queue.outcome.demand.stalled];
        let subscriptions = lists.map(|list| list.subscribe(waker));
        Self { _subscriptions: subscriptions, since: Instant::now(), overdue: None }
    }

    /// Notes that the output is at its limit and in somebody's way, and says whether it has been
    /// so, unread, for too long.
    fn is_out_of_patience(&mut self, queue: &Queue) -> bool {
        let position = queue.position.get();
        self.overdue.take_if(|(_, known)| *known != position);
        let (since, _) = self.overdue.get_or_insert_with(|| (Instant::now(), position));
        since.elapsed() >= queue.bounds.patience
    }
}

impl<T> fmt::Debug for Writers<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writers").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Writer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("origin", &self.0.origin).finish_non_exhaustive()
    }
}
