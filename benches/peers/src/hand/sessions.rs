//! Session windows.

use foldhash::HashMap;

use super::Stage;
use crate::data::Event;

/// Each key's open sessions as start, end and sum, in order of time. All are checked each round.
#[derive(Debug)]
pub struct SessionSums<Gap> {
    gap: Gap,
    open: HashMap<u64, Vec<(i64, i64, u64)>>,
}

impl<Gap: Fn(&Event) -> i64> SessionSums<Gap> {
    /// Each event keeps its session open for `gap` milliseconds.
    pub fn new(gap: Gap) -> Self {
        Self { gap, open: HashMap::default() }
    }
}

impl<Gap: Fn(&Event) -> i64> Stage<Event> for SessionSums<Gap> {
    type Out = Event;

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Event>) {
        let sessions = self.open.entry(event.key).or_default();
        let new = (event.time, event.time + (self.gap)(&event), event.value);
        let merge =
            |a: (i64, i64, u64), b: (i64, i64, u64)| (a.0.min(b.0), a.1.max(b.1), a.2 + b.2);
        let index = sessions.iter().rposition(|session| session.1 < new.0).map_or(0, |i| i + 1);
        match sessions.get_mut(index) {
            Some(session) if session.0 <= new.1 => *session = merge(*session, new),
            _ => sessions.insert(index, new),
        }
        while sessions.get(index + 1).is_some_and(|next| next.0 <= sessions[index].1) {
            let next = sessions.remove(index + 1);
            sessions[index] = merge(sessions[index], next);
        }
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Event>) {
        self.open.retain(|&key, sessions| {
            let over = sessions.partition_point(|session| session.1 < time);
            out.extend(sessions.drain(..over).map(|(time, _, value)| Event { key, time, value }));
            !sessions.is_empty()
        });
    }
}
