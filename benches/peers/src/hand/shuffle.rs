//! Threads that each read a share of the input and exchange it in batches.

use crossbeam_channel::{Receiver, unbounded};

use super::{Stage, on_threads};
use crate::data::ROUND;

/// One round's records from one thread.
struct Parcel<T> {
    from: usize,
    progress: Progress,
    records: Vec<T>,
}

/// How many rounds a thread has sent, and a time that its later records will not precede.
#[derive(Clone, Copy)]
struct Progress {
    rounds: usize,
    time: i64,
}

const FINISHED: Progress = Progress { rounds: usize::MAX, time: i64::MAX };

/// Sends each record of each thread's `source` to the stage of the thread that `route` picks.
///
/// `time` gives a time that no later record of the same source precedes. No thread gets more than
/// two rounds ahead of another, which bounds memory, and emptied buffers are used again.
///
/// # Panics
/// Unless `threads` is a power of two, which spares a division per record.
pub fn shuffle<T, I, S, C>(
    threads: usize,
    source: impl Fn(usize) -> I + Sync,
    route: impl Fn(&T) -> u64 + Sync,
    time: impl Fn(&T) -> i64 + Sync,
    stage: impl Fn() -> S + Sync,
) -> Vec<C>
where
    T: Send,
    I: Iterator<Item = T>,
    S: Stage<T>,
    C: Default + Extend<S::Out> + Send,
{
    let place = |record, _, buffers: &mut [Vec<T>]| {
        buffers[route(&record) as usize & (buffers.len() - 1)].push(record);
    };
    scatter(threads, source, place, time, stage)
}

/// Like [`shuffle`], but `place` puts the nth record of a round in the threads' buffers itself.
pub fn scatter<T, I, S, C>(
    threads: usize,
    source: impl Fn(usize) -> I + Sync,
    place: impl Fn(T, usize, &mut [Vec<T>]) + Sync,
    time: impl Fn(&T) -> i64 + Sync,
    stage: impl Fn() -> S + Sync,
) -> Vec<C>
where
    T: Send,
    I: Iterator<Item = T>,
    S: Stage<T>,
    C: Default + Extend<S::Out> + Send,
{
    assert!(threads.is_power_of_two());
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..threads).map(|_| unbounded()).unzip();
    on_threads(receivers.into_iter().enumerate(), |(from, receiver)| {
        let heard = vec![Progress { rounds: 0, time: i64::MIN }; threads];
        let mut inbox = Inbox { receiver, heard, stage: stage(), out: C::default(), spare: vec![] };
        let mut buffers: Vec<Vec<T>> = (0..threads).map(|_| Vec::new()).collect();
        let (mut source, mut rounds) = (source(from), 0);
        loop {
            for (nth, record) in source.by_ref().take(ROUND).enumerate() {
                place(record, nth, &mut buffers);
            }
            rounds += 1;
            let reached = buffers.iter().filter_map(|buffer| buffer.last()).map(&time).max();
            let progress = reached.map_or(FINISHED, |time| Progress { rounds, time });
            for (buffer, sender) in buffers.iter_mut().zip(&senders) {
                let records = std::mem::replace(buffer, inbox.spare.pop().unwrap_or_default());
                sender.send(Parcel { from, progress, records }).expect("its thread waits for it");
            }
            if reached.is_none() {
                inbox.receive_until(FINISHED.rounds);
                return inbox.out;
            }
            inbox.receive_until(rounds - 1);
        }
    })
}

struct Inbox<T, S, C> {
    receiver: Receiver<Parcel<T>>,
    /// The latest from each thread.
    heard: Vec<Progress>,
    stage: S,
    out: C,
    spare: Vec<Vec<T>>,
}

impl<T, S: Stage<T>, C: Extend<S::Out>> Inbox<T, S, C> {
    /// Takes all that has come, and waits until every thread has sent `rounds` rounds.
    fn receive_until(&mut self, rounds: usize) {
        while !self.receiver.is_empty() || self.heard.iter().any(|heard| heard.rounds < rounds) {
            let Parcel { from, progress, mut records } = self.receiver.recv().unwrap();
            records.drain(..).for_each(|record| self.stage.record(record, &mut self.out));
            self.spare.push(records);
            self.heard[from] = progress;
        }
        let time = self.heard.iter().map(|heard| heard.time).min().expect("there is a thread");
        self.stage.advance(time, &mut self.out);
    }
}
