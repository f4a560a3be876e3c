//! When the answers of lookups, and the marks among their records, are emitted.

use std::collections::{BTreeMap, VecDeque};

use catchment_core::BoxError;
use catchment_core::plumbing::{LegalMarks, Mark, Outlet};

use super::MAX_SPARE_ROOM;

/// The most marks that wait behind lookups before the input does.
const MAX_HELD_MARKS: usize = 1 << 16;

/// What is left of a record while it is looked up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ticket {
    /// From [`Order::admit`].
    pub(super) place: u64,
    pub(super) time: Option<i64>,
}

/// No mark passes a record. If no record is held, no mark is.
pub(crate) trait Order: Default {
    type Record;

    /// How many records were admitted, and have not been emitted.
    fn held(&self) -> usize;

    /// Whether the next record or mark may come.
    fn takes_more(&self) -> bool;

    /// Takes the next record, and says where it belongs.
    fn admit(&mut self) -> u64;

    fn mark(&mut self, mark: Mark, out: &mut Outlet<Self::Record>);

    /// Takes a lookup's answer, and emits what may then go.
    fn answer(
        &mut self,
        ticket: Ticket,
        answer: Result<Self::Record, BoxError>,
        out: &mut Outlet<Self::Record>,
    ) -> Result<(), BoxError>;

    /// Emits what may go, as far as there is room.
    fn release(&mut self, out: &mut Outlet<Self::Record>) -> Result<(), BoxError>;
}

/// Emits all as it came. An error too waits for its turn.
pub(crate) struct InOrder<U> {
    queue: VecDeque<Entry<U>>,
    /// The place of the first entry.
    first: u64,
    records: usize,
    has_error: bool,
}

enum Entry<U> {
    Pending,
    Answer(U, Option<i64>),
    Error(BoxError),
    Mark(Mark),
}

impl<U> Default for InOrder<U> {
    fn default() -> Self {
        Self { queue: VecDeque::new(), first: 0, records: 0, has_error: false }
    }
}

impl<U> Order for InOrder<U> {
    type Record = U;

    fn held(&self) -> usize {
        self.records
    }

    fn takes_more(&self) -> bool {
        let marks = self.queue.len() - self.records;
        !self.has_error && marks < MAX_HELD_MARKS + self.records
    }

    fn admit(&mut self) -> u64 {
        let place = self.first + self.queue.len() as u64;
        self.queue.push_back(Entry::Pending);
        self.records += 1;
        place
    }

    fn mark(&mut self, mark: Mark, out: &mut Outlet<U>) {
        if self.queue.is_empty() { out.mark(mark) } else { self.queue.push_back(Entry::Mark(mark)) }
    }

    fn answer(
        &mut self,
        Ticket { place, time }: Ticket,
        answer: Result<U, BoxError>,
        out: &mut Outlet<U>,
    ) -> Result<(), BoxError> {
        self.has_error |= answer.is_err();
        self.queue[(place - self.first) as usize] =
            answer.map_or_else(Entry::Error, |answer| Entry::Answer(answer, time));
        self.release(out)
    }

    fn release(&mut self, out: &mut Outlet<U>) -> Result<(), BoxError> {
        loop {
            match self.queue.front() {
                Some(Entry::Pending) => return Ok(()),
                Some(Entry::Answer(..)) if out.is_full() => return Ok(()),
                _ => {}
            }
            match self.queue.pop_front() {
                Some(Entry::Answer(answer, time)) => {
                    self.records -= 1;
                    out.at(time).push(answer);
                }
                Some(Entry::Mark(mark)) => out.mark(mark),
                Some(Entry::Error(error)) => return Err(error),
                Some(Entry::Pending) | None => break,
            }
            self.first += 1;
        }
        self.queue.shrink_to(MAX_SPARE_ROOM);
        Ok(())
    }
}

/// Emits answers as they come, even ahead of watermarks that are before their timestamps. One that is
/// behind a watermark waits for that, so the same records are late as without the lookups.
pub(crate) struct AnyOrder<U> {
    /// Only those that hold records.
    spans: BTreeMap<u64, Span<U>>,
    records: usize,
    /// Those of the input.
    marks: LegalMarks,
    /// Those of the output: the first span's, or with none the input's.
    sent: LegalMarks,
}

/// The records between two marks.
struct Span<U> {
    marks: LegalMarks,
    pending: usize,
    /// The answers that wait for its watermark.
    behind: VecDeque<(U, Option<i64>)>,
}

impl<U> Span<U> {
    fn is_empty(&self) -> bool {
        self.pending == 0 && self.behind.is_empty()
    }
}

impl<U> Default for AnyOrder<U> {
    fn default() -> Self {
        let marks = LegalMarks::new();
        Self { spans: BTreeMap::new(), records: 0, marks, sent: marks }
    }
}

impl<U> Order for AnyOrder<U> {
    type Record = U;

    fn held(&self) -> usize {
        self.records
    }

    fn takes_more(&self) -> bool {
        true
    }

    fn admit(&mut self) -> u64 {
        self.records += 1;
        let mut place = 0;
        if let Some(mut last) = self.spans.last_entry() {
            if last.get().marks == self.marks {
                last.get_mut().pending += 1;
                return *last.key();
            }
            place = last.key() + 1;
        }
        self.spans.insert(place, Span { marks: self.marks, pending: 1, behind: VecDeque::new() });
        place
    }

    fn mark(&mut self, mark: Mark, out: &mut Outlet<U>) {
        let watermark = if let Mark::Watermark(time) = mark { time } else { i64::MIN };
        self.marks.catch_up(watermark, mark == Mark::Idle, &mut drop);
        if self.spans.is_empty() {
            catch_up(&mut self.sent, self.marks, out);
        }
    }

    fn answer(
        &mut self,
        Ticket { place, time }: Ticket,
        answer: Result<U, BoxError>,
        out: &mut Outlet<U>,
    ) -> Result<(), BoxError> {
        let answer = answer?;
        let span = self.spans.get_mut(&place).expect("a span lasts while it has lookups");
        span.pending -= 1;
        let watermark = span.marks.watermark();
        if watermark > self.sent.watermark() && time.is_some_and(|time| time <= watermark) {
            span.behind.push_back((answer, time));
            return Ok(());
        }
        self.records -= 1;
        out.at(time).push(answer);
        if !span.is_empty() {
            return Ok(());
        }
        self.spans.remove(&place);
        self.release(out)
    }

    fn release(&mut self, out: &mut Outlet<U>) -> Result<(), BoxError> {
        while let Some(mut first) = self.spans.first_entry() {
            let span = first.get_mut();
            catch_up(&mut self.sent, span.marks, out);
            let count = span.behind.len().min(out.room());
            span.behind.drain(..count).for_each(|(answer, time)| out.at(time).push(answer));
            self.records -= count;
            if !span.is_empty() {
                return Ok(());
            }
            first.remove();
        }
        catch_up(&mut self.sent, self.marks, out);
        Ok(())
    }
}

fn catch_up<U>(sent: &mut LegalMarks, to: LegalMarks, out: &mut Outlet<U>) {
    sent.catch_up(to.watermark(), to.is_idle(), &mut |mark| out.mark(mark));
}
