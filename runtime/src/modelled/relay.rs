//! Two workers under a coordinator, the first of which sends the second a record.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{fmt, mem};

use catchment_collect::engine::sync::{Mutex, thread};
use catchment_collect::engine::{Goal, JobRef};
use catchment_collect::{JobError, Origin};
use catchment_core::BoxError;

use super::{Channel, Control, Flight, Parker, Received};
use crate::checkpoint::{
    Checkpoint, Coordinator, Load, Part, Policy, Publisher, Roster, SavedState,
};
use crate::job::{Losses, Report};
use crate::worker::{Links, Pass, RealTime, Task, TaskStep, Worker, WorkerParts, WorkerStep};

/// What the workers and the coordinator have done.
#[derive(Clone, Debug, Default)]
pub struct RelayLog {
    /// By checkpoint, how many records it says were sent, and how many received.
    pub published: Vec<[u64; 2]>,
    /// The last checkpoint that the receiver has committed.
    pub committed: u64,
    /// Whether the receiver took the end of its channel for that of the stream.
    pub has_ended: bool,
}

/// A running job with checkpoints, which takes none unless it is asked to.
pub struct Relay {
    job: JobRef,
    coordinator: Arc<Coordinator>,
    threads: Vec<thread::JoinHandle<()>>,
    log: Arc<Mutex<RelayLog>>,
}

impl Relay {
    /// If it `suspends_itself`, it does so just before it sends.
    pub fn start(suspends_itself: bool, publishes_on_a_thread: bool) -> Self {
        let (job, log) = (super::job(), Arc::<Mutex<RelayLog>>::default());
        let parkers = [(); 2].map(|()| Parker::new());
        let wakers = parkers.each_ref().map(|parker| parker.waker().clone());
        let coordinator = coordinator(&job, &wakers, log.clone(), publishes_on_a_thread);
        let report = Report::new(job.outcome().clone(), Vec::new(), Losses::new(Vec::new()));
        let control = Control::new(Arc::new(report), super::clock(), wakers.to_vec());
        let control = Arc::new(control.with_checkpoints(Some(coordinator.clone())));
        job.outcome().start();

        let channel = Arc::new(Channel::new(1, Flight::new(), wakers));
        let end = || End { channel: channel.clone(), coordinator: coordinator.clone(), records: 0 };
        let (origin, mut parts) =
            (Origin::here("end"), [(); 2].map(|()| WorkerParts::new(true, 1)));
        parts[0].push(&origin, 0, Sender { end: end(), suspends: suspends_itself });
        parts[1].push(&origin, 1, Receiver { end: end(), committed: 0, log: log.clone() });
        let threads = parts.into_iter().zip(parkers).enumerate().map(|(index, (parts, parker))| {
            let worker = Worker::new(index, parts, control.clone(), Box::new(RealTime::new()));
            thread::spawn(move || work(worker, &parker))
        });
        Self { threads: threads.collect(), job, coordinator, log }
    }

    /// What a handle does in `checkpoint`.
    ///
    /// # Errors
    /// If the checkpoint is given up.
    pub fn checkpoint(&self) -> Result<RelayLog, JobError> {
        let request = self.coordinator.request();
        let poll = |_: &Waker| self.coordinator.poll_request(request);
        let waited = self.job.wait_until(Goal::Room, None, poll).ok().flatten();
        waited.expect("it has no timeout").map(|()| self.log.lock().clone())
    }

    /// What a handle does in `suspend`.
    pub fn suspend(&self) {
        self.coordinator.suspend();
    }

    /// Waits for the job to end.
    ///
    /// # Errors
    /// If a checkpoint has failed.
    pub fn join(self) -> Result<RelayLog, JobError> {
        self.threads.into_iter().for_each(|thread| drop(thread.join()));
        self.coordinator.end_attempt(true).map(|()| self.log.lock().clone())
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").finish_non_exhaustive()
    }
}

fn coordinator(
    job: &JobRef,
    wakers: &[Waker],
    log: Arc<Mutex<RelayLog>>,
    is_threaded: bool,
) -> Arc<Coordinator> {
    let publish = move |checkpoint: &Checkpoint| {
        log.lock().published.push([0, 1].map(|end| checkpoint.states[0].parts[end].records));
        Ok(0)
    };
    let never = Duration::MAX;
    let policy =
        Policy { period: never, drain_timeout: never, time_unit: String::new(), chaos: None };
    let publisher = Publisher::new(Box::new(publish), is_threaded);
    let coordinator = Coordinator::new(policy, publisher, super::clock(), job.outcome().clone());
    let state = SavedState { parts: vec![Part::default(); 2], ..SavedState::default() };
    let (wakers, states) = (wakers.to_vec(), vec![Some(state)]);
    let roster = Roster { wakers, states, sinks: 1, committers: 1, ..Roster::default() };
    coordinator.begin_attempt(roster, 0, Load::default());
    coordinator
}

fn work(mut worker: Worker, parker: &Parker) {
    loop {
        match worker.step() {
            WorkerStep::Worked => {}
            WorkerStep::Idle { .. } => parker.park(None),
            WorkerStep::Done => return,
        }
    }
}

/// One end of the channel, and how many records have passed there.
struct End {
    channel: Arc<Channel<()>>,
    coordinator: Arc<Coordinator>,
    records: u64,
}

impl End {
    fn save(&self, subtask: usize) {
        self.coordinator.put(0, subtask, Part { records: self.records, ..Part::default() });
    }
}

struct Sender {
    end: End,
    suspends: bool,
}

impl Task for Sender {
    fn step(&mut self, _: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        if pass.control.is_cut_short() {
            self.end.channel.end();
            return Ok(TaskStep::Finished);
        }
        if pass.orders.is_paused || self.end.records > 0 {
            return Ok(TaskStep::Idle);
        }
        if self.suspends {
            self.end.coordinator.suspend();
        }
        self.end.records += u64::from(self.end.channel.send(1, false, |_| ()));
        Ok(TaskStep::Worked)
    }

    fn pass_cost_back(&mut self, _: &mut Links) {}

    fn abort(&mut self, _: &mut Links) {}

    fn save(&mut self, _: u64) -> Result<(), BoxError> {
        self.end.save(0);
        Ok(())
    }
}

struct Receiver {
    end: End,
    committed: u64,
    log: Arc<Mutex<RelayLog>>,
}

impl Task for Receiver {
    fn step(&mut self, _: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        let published = pass.orders.published;
        if pass.orders.wave.is_none() && mem::replace(&mut self.committed, published) != published {
            self.log.lock().committed = published;
            self.end.coordinator.committed(0, published);
            return Ok(TaskStep::Worked);
        }
        Ok(match self.end.channel.receive(|()| self.end.records += 1) {
            Received::Parcel => TaskStep::Worked,
            Received::Nothing => TaskStep::Idle,
            Received::End => {
                self.log.lock().has_ended |= !pass.control.is_cut_short();
                if pass.orders.is_suspended { TaskStep::Finished } else { TaskStep::Idle }
            }
        })
    }

    fn pass_cost_back(&mut self, _: &mut Links) {}

    fn abort(&mut self, _: &mut Links) {}

    fn save(&mut self, _: u64) -> Result<(), BoxError> {
        self.end.save(1);
        Ok(())
    }
}
