//! Running a job in several runs, each of which crashes, fails, and has a parallelism of its own.

mod sinks;
mod sources;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{array, thread};

use catchment::{
    Checkpoints, CollectError, Environment, JobError, JobHandle, JobResult, JobStatus, TimeUnit,
};

pub(crate) use self::sinks::End;
use self::sinks::{Ends, Store};
pub(crate) use self::sources::Replay;
use self::sources::Sender;
use super::fault::{Action, Site};
use super::ledger::Ledger;
use super::{Choices, Engine, Fault, Mode, Row, Threads, mix};

/// It bounds the search for a point at which to suspend, which a source that nothing reads puts off.
const MAX_STEPS: usize = 2000;

thread_local! {
    static RESTORED_KEYS: Cell<usize> = const { Cell::new(0) };
}

/// What comes out of a checkpoint reports to a ledger that has no fault.
pub(super) fn ledger_of_record() -> Arc<Ledger> {
    static LEDGER: LazyLock<Arc<Ledger>> = LazyLock::new(|| Ledger::new(None, TimeUnit::Millis, 0));
    LEDGER.clone()
}

pub(super) fn ledger_of_key() -> Arc<Ledger> {
    RESTORED_KEYS.set(RESTORED_KEYS.get() + 1);
    ledger_of_record()
}

/// What a job went through, in any of its runs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ordeal {
    pub(crate) restarted: bool,
    pub(crate) failed: bool,
    /// Whether a restart restored keys. It is known only of a job without threads.
    pub(crate) restarted_with_keys: bool,
    /// Whether keys were restored at another parallelism.
    pub(crate) rescaled_with_keys: bool,
    /// The same, in a job with a window in halves, and in one whose subtasks take turns.
    pub(crate) rescaled_with_halves: bool,
    pub(crate) rescaled_with_turns: bool,
}

/// What came of all the runs. The lists have an entry for each node.
pub(crate) struct Recovered {
    /// That of the last run.
    pub(crate) outcome: Result<JobResult, JobError>,
    /// How each output ended in the last run.
    pub(crate) ends: Vec<Option<Result<(), CollectError>>>,
    pub(crate) rows: Vec<Vec<Row>>,
    pub(crate) ordeal: Ordeal,
}

/// One run, to which a job adds its sources and sinks.
pub(crate) struct Run<'a, 'b> {
    pub(crate) engine: Engine,
    pub(crate) is_first: bool,
    pub(crate) choices: &'a mut Choices<'b>,
    pub(crate) ledger: Arc<Ledger>,
    env: Environment,
    /// How many records the sources have in all.
    records: usize,
    senders: Vec<Sender>,
    ends: Ends,
}

/// Has `build` make the job for each run. All but the last are suspended, where `seed` says.
pub(crate) fn recover(
    mut engine: Engine,
    nodes: usize,
    seed: u64,
    build: &dyn Fn(&mut Run<'_, '_>),
) -> Recovered {
    let bytes: [u8; 1024] = array::from_fn(|index| mix(mix(seed, 0), index as u64) as u8);
    let choices = &mut Choices::new(&bytes);
    let checkpoints = Checkpoints::in_memory().restarts(1, Duration::ZERO);
    let (unit, store, mut ordeal) = (engine.time_unit(), Store::new(nodes), Ordeal::default());
    let last = 1 + choices.below(3);
    for number in 0.. {
        engine.seed = mix(seed, number as u64);
        if number > 0 {
            let others = engine.widest.max(2);
            engine.parallelism = 1 + (engine.parallelism + choices.below(others - 1)) % others;
        }
        let env = engine.environment().set_time_unit(unit).simulate_crashes();
        // A simulation chooses for itself when to take checkpoints.
        let period =
            if engine.mode == Mode::Simulated { Duration::from_secs(1) } else { Duration::ZERO };
        env.set_checkpoints(checkpoints.clone().every(period));
        let ledger = Ledger::new(choose_failure(choices, engine.mode), unit, nodes);
        let (senders, ends, is_first) = (Vec::new(), Ends::new(&store), number == 0);
        let mut run = Run { engine, is_first, choices, ledger, env, records: 0, senders, ends };
        build(&mut run);

        let (outcome, ends) = run.see_through(number == last, &mut ordeal);
        if number == last {
            return Recovered { outcome, ends, rows: store.rows(), ordeal };
        }
        assert!(matches!(outcome, Ok(_) | Err(JobError::Late(_))), "run {number}: {outcome:?}");
    }
    unreachable!("the last run returns")
}

/// A failure in user code, which is all that can restart a job outside a simulation.
fn choose_failure(choices: &mut Choices<'_>, mode: Mode) -> Option<Fault> {
    use Site::{Function, Key, SinkFlush, SinkWrite, SourceRead, Timer};

    let site = choices.pick(&[Function, Function, Key, Timer, SourceRead, SinkWrite, SinkFlush]);
    let action = choices.pick(&[Action::Panic, Action::Error]);
    let most = choices.pick(&[4, 16, 64]);
    let fault = Fault { site, action, spared: choices.below(most), aftershock: false };
    (mode != Mode::Simulated || choices.below(4) == 0).then_some(fault)
}

type Outcome = (Result<JobResult, JobError>, Vec<Option<Result<(), CollectError>>>);

impl Run<'_, '_> {
    fn see_through(mut self, is_last: bool, ordeal: &mut Ordeal) -> Outcome {
        let plan = self.env.plan();
        let threads = Threads::watch(&self.env, &self.ledger);
        RESTORED_KEYS.set(0);
        self.ledger.armed.store(true, Relaxed);
        let job = self.env.execute_async().unwrap_or_else(|error| panic!("refused: {error}"));
        let has_keys = RESTORED_KEYS.replace(0) > 0;
        ordeal.rescaled_with_keys |= has_keys;
        ordeal.rescaled_with_halves |= has_keys && plan.contains("partial ");
        ordeal.rescaled_with_turns |= has_keys && plan.contains("in turns");

        for sender in &mut self.senders {
            sender.send(if is_last { usize::MAX } else { self.choices.below(32) });
        }
        if is_last {
            self.senders.clear();
        } else {
            self.run_a_while(&job);
            job.suspend().unwrap();
        }
        let ends = self.ends.read_outputs();
        let outcome = job.wait();
        self.ends.read_snapshots();
        self.ledger.armed.store(false, Relaxed);

        ordeal.restarted |= job.restarts() > 0;
        ordeal.restarted_with_keys |= job.restarts() > 0 && RESTORED_KEYS.get() > 0;
        ordeal.failed |= self.ledger.story().strike.is_some();
        let ledger = self.ledger.clone();
        drop(self);
        threads.await_sources();
        assert_eq!(Arc::strong_count(&ledger), 1, "a record, key or function leaked");
        (outcome, ends)
    }

    /// Lets the sources pass on up to half of their records.
    fn run_a_while(&mut self, job: &JobHandle) {
        let wanted = self.records * (4 + self.choices.below(29)) / 64;
        let passed =
            || self.ledger.books.iter().map(|book| book.count.load(Relaxed)).sum::<usize>();
        for _ in 0..MAX_STEPS {
            if passed() >= wanted || job.status() != JobStatus::Running {
                break;
            }
            if !job.step() {
                thread::yield_now();
            }
        }
        (0..self.choices.below(8)).for_each(|_| _ = job.step());
    }
}
