//! What runs a job, and with which settings.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use catchment::{Environment, TimeUnit};

use super::fault::Site;
use super::ledger::{IS_SOURCE_THREAD, Ledger};
use super::{Choices, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Threads,
    Inline,
    Simulated,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Engine {
    pub(crate) mode: Mode,
    pub(crate) seed: u64,
    pub(crate) parallelism: usize,
    /// The most subtasks that an operator may have.
    pub(crate) widest: usize,
    pub(crate) batch_size: Option<usize>,
    pub(crate) queue_capacity: Option<usize>,
}

impl Engine {
    pub(crate) fn choose(choices: &mut Choices<'_>, scope: Scope) -> Self {
        let widest = choices.pick(&[2, 2, 2, 2, 4, 4, 4, 4, 4, 4, 4, 4, 8, 8, 8, 64]);
        let widest = widest.min(scope.max_parallelism);
        Self {
            mode: scope.mode,
            seed: choices.below(256) as u64,
            parallelism: 1 + choices.below(widest),
            widest,
            batch_size: choices.pick(&[None, Some(1), Some(1), Some(2), Some(7), Some(64)]),
            queue_capacity: choices.pick(&[None, Some(1), Some(1), Some(2)]),
        }
    }

    /// Chooses the parallelism of one operator.
    pub(crate) fn width(&self, choices: &mut Choices<'_>) -> usize {
        let any = 1 + choices.below(self.widest);
        choices.pick(&[self.parallelism, self.parallelism, 1, any])
    }

    /// The unit of event time, for a job that takes its durations from [`Agent::length`].
    ///
    /// [`Agent::length`]: super::ledger::Agent::length
    pub(crate) fn time_unit(&self) -> TimeUnit {
        [TimeUnit::Millis, TimeUnit::Micros, TimeUnit::Nanos][self.seed as usize % 3]
    }

    pub(crate) fn environment(&self) -> Environment {
        let env = match self.mode {
            Mode::Threads => Environment::new(),
            Mode::Inline => Environment::inline(),
            Mode::Simulated => Environment::simulated(self.seed),
        };
        env.set_parallelism(self.parallelism).set_wait_timeout(Duration::MAX);
        self.batch_size.map(|records| env.set_batch_size(records));
        self.queue_capacity.map(|batches| env.set_queue_capacity(batches));
        env
    }
}

/// The threads of one environment. Each channel is cut once that is dropped and they are done.
pub(crate) struct Threads {
    workers: mpsc::Receiver<()>,
    sources: mpsc::Receiver<()>,
}

impl Threads {
    pub(crate) fn watch(env: &Environment, ledger: &Arc<Ledger>) -> Self {
        let [(worker, workers), (source, sources)] = [(); 2].map(|()| mpsc::channel());
        let ledger = ledger.clone();
        env.set_thread_spawner(move |job_thread| {
            ledger.pass(Site::Spawn, None, None, true).map_err(io::Error::other)?;
            let is_source = job_thread.name().starts_with("catchment-in-");
            let alive = if is_source { source.clone() } else { worker.clone() };
            thread::Builder::new().spawn(move || {
                IS_SOURCE_THREAD.set(is_source);
                job_thread.run();
                drop(alive);
            })
        });
        Self { workers, sources }
    }

    pub(crate) fn assert_workers_exited(&self) {
        let exited = self.workers.try_recv() == Err(mpsc::TryRecvError::Disconnected);
        assert!(exited, "a worker's thread outlived the wait");
    }

    pub(crate) fn await_sources(&self) {
        self.sources.iter().for_each(drop);
    }
}
