//! What a script's job emits, worked out one record and one millisecond at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::event_time::EventTime;
use super::plan::{
    CLOCK_DELAY, CLOCK_PERIOD, Consumer, EARLY_PERIOD, Event, Events, LIFETIME, Plan, Record, Step,
    WINDOW, event_timer_for, has_heartbeat, next_event_timer,
};

/// A time and a key.
type Due = (i64, u8);

pub(super) struct Model<'a> {
    plan: &'a Plan,
    time: EventTime,
    now: i64,
    is_ending: bool,
    event_timers: BTreeSet<Due>,
    clock_timers: BTreeSet<Due>,
    /// The count of each open window, by its last millisecond.
    event_windows: BTreeMap<Due, u64>,
    clock_windows: BTreeMap<Due, u64>,
    /// By key, all its records, and whether any has come since its last early result.
    totals: BTreeMap<u8, (u64, bool)>,
    /// By key, the count that expires, and when it was last written.
    expiring: BTreeMap<u8, (u64, i64)>,
    events: Events,
}

impl<'a> Model<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            time: EventTime::new(&plan.inputs),
            now: 0,
            is_ending: false,
            event_timers: BTreeSet::new(),
            clock_timers: BTreeSet::new(),
            event_windows: BTreeMap::new(),
            clock_windows: BTreeMap::new(),
            totals: BTreeMap::new(),
            expiring: BTreeMap::new(),
            events: Events::new(),
        }
    }

    /// Those since the last call.
    pub(super) fn events(&mut self) -> Events {
        std::mem::take(&mut self.events)
    }

    pub(super) fn take(&mut self, step: &Step) {
        match *step {
            Step::Send(input, ref records) => {
                self.time.wake(input);
                self.fire_event_time(self.time.watermark);
                for &record in records {
                    self.see(record);
                    self.time.pass(input, record, self.now);
                    self.fire_event_time(self.time.watermark);
                }
            }
            Step::MarkIdle(input) => self.time.mark_idle(input),
            Step::Close(input) => self.time.finish(input),
            Step::AdvanceClock(by) => (0..by).for_each(|_| self.tick()),
        }
        self.fire_event_time(self.time.watermark);
    }

    /// Fires all that is pending, once. Returns how many timers that leaves.
    pub(super) fn end(&mut self) -> usize {
        self.is_ending = true;
        self.fire_event_time(i64::MAX);
        self.fire_clock(i64::MAX);
        for (key, (count, _)) in self.totals.clone() {
            self.emit(Consumer::EarlyTotals, key, Event::Count { count, is_early: false });
        }
        if self.has(Consumer::Timers) { self.clock_timers.len() } else { 0 }
    }

    fn has(&self, consumer: Consumer) -> bool {
        self.plan.consumers.iter().any(|&(kind, _)| kind == consumer)
    }

    fn emit(&mut self, consumer: Consumer, key: u8, event: Event) {
        if self.has(consumer) {
            let is_side = matches!(event, Event::Late { .. });
            self.events.entry((consumer, is_side, key)).or_default().push(event);
        }
    }

    fn see(&mut self, record: Record) {
        let (Record { key, time }, watermark, now) = (record, self.time.watermark, self.now);
        self.emit(Consumer::Timers, key, Event::Seen { time, watermark, now });
        self.event_timers.insert((event_timer_for(record, watermark), key));
        self.clock_timers.insert((now + CLOCK_DELAY, key));

        let (total, is_new) = self.totals.entry(key).or_default();
        (*total, *is_new) = (*total + 1, true);
        let live = self.expiring.get(&key).filter(|&&(_, written)| now - written < LIFETIME);
        let count = live.map_or(1, |(count, _)| count + 1);
        self.expiring.insert(key, (count, now));
        self.emit(Consumer::ExpiringCounts, key, Event::Count { count, is_early: false });

        let last_of_window = |time: i64| time / WINDOW * WINDOW + WINDOW - 1;
        *self.clock_windows.entry((last_of_window(now), key)).or_default() += 1;
        if last_of_window(time) <= watermark {
            self.emit(Consumer::EventTimeWindows, key, Event::Late { time });
        } else {
            *self.event_windows.entry((last_of_window(time), key)).or_default() += 1;
        }
    }

    fn tick(&mut self) {
        self.now += 1;
        self.time.see_clock(self.now);
        self.fire_event_time(self.time.watermark);
        self.fire_clock(self.now);
        if self.now % EARLY_PERIOD == 0 {
            for (key, (count, _)) in self.totals.clone().into_iter().filter(|total| total.1.1) {
                self.totals.insert(key, (count, false));
                self.emit(Consumer::EarlyTotals, key, Event::Count { count, is_early: true });
            }
        }
    }

    fn fire_event_time(&mut self, until: i64) {
        let is_ending = self.is_ending;
        while let Some(&(time, key)) = self.event_timers.first().filter(|due| due.0 <= until) {
            self.event_timers.pop_first();
            self.emit(Consumer::Timers, key, Event::WatermarkTimer { time, is_ending });
            self.event_timers.extend(next_event_timer(time, is_ending).map(|next| (next, key)));
        }
        for ((last, key), count) in take_until(&mut self.event_windows, until) {
            self.emit(Consumer::EventTimeWindows, key, Event::Window { last, count });
        }
    }

    /// Only the timers that are pending fire, not those that they set.
    fn fire_clock(&mut self, until: i64) {
        let is_ending = self.is_ending;
        let pending = Vec::from_iter(self.clock_timers.range(..=(until, u8::MAX)).copied());
        for (time, key) in pending {
            self.clock_timers.remove(&(time, key));
            self.emit(Consumer::Timers, key, Event::ClockTimer { time, is_ending });
            self.clock_timers.extend(has_heartbeat(key).then_some((time + CLOCK_PERIOD, key)));
        }
        for ((last, key), count) in take_until(&mut self.clock_windows, until) {
            self.emit(Consumer::ProcessingTimeWindows, key, Event::Window { last, count });
        }
    }
}

fn take_until(windows: &mut BTreeMap<Due, u64>, until: i64) -> BTreeMap<Due, u64> {
    let later = windows.split_off(&(until, u8::MAX));
    std::mem::replace(windows, later)
}
