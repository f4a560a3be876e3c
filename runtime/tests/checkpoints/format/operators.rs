//! An operator for each kind of state that docs/checkpoint-format.md lists.

use std::fmt::Debug;
use std::time::Duration;

use catchment::TimeDomain::{EventTime, ProcessingTime as ClockTime};
use catchment::windows::{
    Aggregate, Count, Early, Every, Global, ProcessingTime, Session, Sliding, Tumbling,
};
use catchment::{
    CollectingSink, DataStream, Either, KeySelector, KeyedContext, KeyedStream, Persisted, Timer,
    Watermarks,
};

pub(super) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A little out of order, and different for each number.
pub(super) fn time_of(n: u64) -> i64 {
    (n * 5 + 20 - n % 4 * 6) as i64
}

/// It depends on the order, and never overflows on what a damaged file gives it.
fn fold(folded: u64, n: u64) -> u64 {
    folded.wrapping_mul(31).wrapping_add(n)
}

fn fold_all(numbers: &[u64]) -> u64 {
    numbers.iter().copied().fold(0, fold)
}

fn fold_into(folded: &mut u64, n: u64) -> [u64; 1] {
    *folded = fold(*folded, n);
    [*folded]
}

#[derive(Clone)]
struct Folding;

impl Aggregate<u64> for Folding {
    type Accumulator = u64;
    type Output = u64;

    fn create_accumulator(&mut self) -> u64 {
        0
    }

    fn add(&mut self, total: &mut u64, n: &u64) {
        *total = total.wrapping_add(fold(*n, *n));
    }

    fn merge(&mut self, total: &mut u64, other: u64) {
        *total = total.wrapping_add(other);
    }

    fn result(&mut self, total: u64) -> u64 {
        total
    }
}

fn by_key(
    numbers: DataStream<u64>,
) -> KeyedStream<u64, impl KeySelector<u64, Key = u64, Borrowed = u64>> {
    numbers.key_by(|n| n % 3)
}

pub(super) struct Operators<'a> {
    pub(super) events: DataStream<u64>,
    pub(super) rules: DataStream<u64>,
    /// A line for each result.
    pub(super) results: &'a CollectingSink<String>,
}

impl Operators<'_> {
    pub(super) fn add(&self) {
        self.add_keyed_state();
        self.add_broadcast_state();
        self.add_time_windows();
        self.add_other_windows();
        self.add_joins();
        self.add_watermarks();
    }

    fn note<T: Debug + Send + 'static>(&self, uid: &'static str, results: DataStream<T>) {
        results.map(move |result| format!("{uid}: {result:?}")).sink_to(self.results);
    }

    fn keyed(
        &self,
        uid: &str,
    ) -> KeyedStream<u64, impl KeySelector<u64, Key = u64, Borrowed = u64> + use<>, Persisted> {
        by_key(self.events.clone()).persist(uid)
    }

    fn add_keyed_state(&self) {
        type Context<'a> = KeyedContext<'a, u64, (u64, i64)>;

        fn process(folded: &mut Option<u64>, n: u64, cx: &mut Context<'_>) {
            cx.push((fold_into(folded.get_or_insert(0), n)[0], cx.current_processing_time()));
        }
        fn set_timers(folded: &mut Option<u64>, n: u64, cx: &mut Context<'_>) {
            process(folded, n, cx);
            cx.register_event_time_timer(time_of(n % 100) + 50);
            cx.register_processing_time_timer(
                cx.current_processing_time().saturating_add(50 + n as i64 % 100),
            );
        }
        fn on_timer(folded: &mut Option<u64>, timer: Timer, cx: &mut Context<'_>) {
            cx.push((folded.unwrap_or(0), timer.time));
        }

        let uid = "reduce";
        self.note(uid, self.keyed(uid).reduce(fold));
        let uid = "flat map";
        self.note(uid, self.keyed(uid).flat_map_with_state(fold_into));
        let uid = "timers";
        self.note(uid, self.keyed(uid).process_with_timers(set_timers, on_timer));
        let uid = "expiring reduce";
        self.note(uid, self.keyed(uid).expire_state(millis(60), EventTime).reduce(fold));
        let uid = "expiring flat map";
        let expiring = self.keyed(uid).expire_state(millis(100), ClockTime);
        self.note(uid, expiring.flat_map_with_state(fold_into));
        let uid = "expiring process";
        self.note(uid, self.keyed(uid).expire_state(millis(100), ClockTime).process(process));
        let uid = "expiring timers";
        let expiring = self.keyed(uid).expire_state(millis(60), EventTime);
        self.note(uid, expiring.process_with_timers(set_timers, on_timer));
        let uid = "sort";
        self.note(uid, self.keyed(uid).sort_by_time().drop_late_data().into_stream());
    }

    fn add_broadcast_state(&self) {
        let update = |folded: &mut u64, rule| *folded = fold(*folded, rule);
        let uid = "rules";
        let both = self.events.clone().connect_broadcast(self.rules.clone(), update).persist(uid);
        self.note(uid, both.process(|n, cx| cx.push((n, *cx.broadcast_state()))));
        let uid = "keyed rules";
        let both = self.keyed(uid).connect_broadcast(self.rules.clone(), update);
        let results = both.process(|folded: &mut Option<u64>, n, cx| {
            cx.push((fold_into(folded.get_or_insert(0), n), *cx.broadcast_state()));
        });
        self.note(uid, results);
    }

    fn add_time_windows(&self) {
        let (tumbling, sliding) = (Tumbling::of(millis(80)), Sliding::of(millis(100), millis(20)));
        let uid = "tumbling";
        let windows = self.keyed(uid).window(tumbling).allowed_lateness(millis(30));
        self.note(uid, windows.drop_late_data().count());
        let uid = "panes";
        let windows = self.keyed(uid).window(sliding).allowed_lateness(millis(30));
        self.note(uid, windows.drop_late_data().sum(|&n| n as f64));
        let uid = "sliding";
        let windows = self.keyed(uid).window(sliding).drop_late_data();
        self.note(uid, windows.process(|_, window, all, out| out.push((window, fold_all(all)))));
        let uid = "irregular";
        let irregular = Tumbling::from_fn(|time| if time < 70 { 0..70 } else { 70..10_000 });
        self.note(uid, self.keyed(uid).window(irregular).drop_late_data().reduce(fold));
        let uid = "sessions";
        let windows = self.keyed(uid).window(Session::with_gap(millis(25))).drop_late_data();
        self.note(uid, windows.aggregate(Folding));
        let uid = "dynamic sessions";
        let sessions = Session::with_dynamic_gap(|n: &u64| millis(40 + n % 7));
        self.note(uid, self.keyed(uid).window(sessions).drop_late_data().min_by(|&n| n % 5));
        for (uid, every) in [
            ("early by records", Every::Records(3)),
            ("early by event time", Every::EventTime(millis(15))),
            ("early by the clock", Every::ProcessingTime(millis(50))),
        ] {
            self.note(uid, self.keyed(uid).window(Early(tumbling, every)).drop_late_data().count());
        }
    }

    fn add_other_windows(&self) {
        let uid = "clock";
        self.note(uid, self.keyed(uid).window(ProcessingTime(Tumbling::of(millis(100)))).count());
        let uid = "global";
        self.note(uid, self.keyed(uid).window(Global).max_by(|&n| n % 7));
        for (uid, count) in [("counted", Count::of(4)), ("counted panes", Count::of(6).every(2))] {
            self.note(uid, self.keyed(uid).window(count).sum(|&n| n as f64));
        }
        let sliding = Count::of(5).every(2);
        let uid = "counted folds";
        self.note(uid, self.keyed(uid).window(sliding).reduce(fold));
        let uid = "counted records";
        let windows = self.keyed(uid).window(sliding);
        self.note(uid, windows.process(|_, _, all, out| out.push(fold_all(all))));
    }

    fn add_joins(&self) {
        let side = |parity| by_key(self.events.clone().filter(move |n| n % 2 == parity));
        let join = |uid| side(0).persist(uid).interval_join(side(1), -40..=40).drop_late_data();
        let uid = "interval join";
        self.note(uid, join(uid).apply(|left, right| (*left, *right)));
        let uid = "outer join";
        self.note(uid, join(uid).full_outer(|left, right| (left.copied(), right.copied())));
        for (uid, within) in [("as-of join", None), ("as-of join within", Some(millis(40)))] {
            let join = side(0).persist(uid).as_of_join(side(1)).drop_late_data();
            let join = within.into_iter().fold(join, |join, reach| join.within(reach));
            self.note(uid, join.apply(|left, right| (left, right.copied())));
        }

        let windows = |uid| {
            let both: KeyedStream<Either<u64, u64>, _, _> = side(0).persist(uid).connect(side(1));
            both.window(Tumbling::of(millis(80))).drop_late_data()
        };
        let uid = "window join";
        self.note(uid, windows(uid).join(|left, right| (*left, *right)));
        let uid = "co-group";
        let groups =
            windows(uid).co_group(|_, _, left, right, out| out.push([left, right].map(fold_all)));
        self.note(uid, groups);
    }

    fn add_watermarks(&self) {
        let note = |uid, stamped: DataStream<u64>| {
            self.note(uid, stamped.name(uid).process(|n, cx| cx.push((n, cx.current_watermark()))));
        };
        let (events, time) = (|| self.events.clone(), |&n: &u64| time_of(n));
        let lagging = || Watermarks::bounded_out_of_orderness(millis(20));
        note("watermarks", events().assign_timestamps(time, lagging()));
        note("jumps", events().assign_timestamps(time, lagging().with_max_jump(millis(100))));
        let partitions = lagging().per_partition(3, |n: &u64| n % 3).persist();
        note("partitions", events().assign_timestamps(time, partitions));
    }
}
