//! A simulation's choices, which all come from its seed.

use std::time::Duration;

use catchment_collect::engine::sync::Instant;
use fastrand::Rng;

use crate::job::StageId;
use crate::worker::{Choices, Chooser};

/// How much time passes in a simulation whenever a worker asks for it.
const TICK: Duration = Duration::from_micros(25);

/// Chooses which worker steps next, and makes each worker's [`Choices`].
pub(crate) struct Simulation {
    rng: Rng,
    /// How many times in 8 it stays with the same worker.
    stay_chance: u8,
}

impl Simulation {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { stay_chance: rng.u8(..8), rng }
    }

    /// Which of `count` workers to try first, given the one that stepped last.
    pub(super) fn next_worker(&mut self, last: usize, count: usize) -> usize {
        let stays = self.rng.u8(..8) < self.stay_chance && last < count;
        if stays { last } else { self.rng.usize(..count) }
    }

    /// How many steps the workers take before the thread that waits looks at the job again.
    pub(super) fn steps_in_a_row(&mut self) -> usize {
        1 << self.rng.u8(..4)
    }

    /// The choices of a worker with so many tasks.
    pub(super) fn worker_choices(&mut self, tasks: usize) -> Box<dyn Choices> {
        let mut rng = self.rng.fork();
        let skip_chances = (0..tasks).map(|_| [0, 2, 4, 7][rng.usize(..4)]).collect();
        Box::new(Seeded { rng, skip_chances, uptime: Duration::ZERO })
    }
}

/// The [`Chooser`] of one subtask of a stage.
pub(super) fn chooser(seed: u64, stage: StageId, subtask: usize) -> Chooser {
    let mut rng = Rng::with_seed(seed ^ ((stage as u64) << 48 | (subtask as u64) << 32));
    Box::new(move |ready| {
        rng.shuffle(ready);
        rng.usize(1..=ready.len())
    })
}

struct Seeded {
    rng: Rng,
    /// For each task, how many times in 8 it is left out of a pass.
    skip_chances: Vec<u8>,
    uptime: Duration,
}

impl Choices for Seeded {
    fn is_real_time(&self) -> bool {
        false
    }

    fn uptime(&mut self) -> Duration {
        self.uptime += TICK;
        self.uptime
    }

    fn is_flush_due(&mut self, _: &mut Option<Instant>) -> bool {
        self.rng.bool()
    }

    fn skips(&mut self, task: usize) -> bool {
        self.rng.u8(..8) < self.skip_chances[task]
    }

    /// Small sizes are as likely as large.
    fn batch_size(&mut self, _: usize, max: usize) -> usize {
        let scale = 1 << [0, 0, 1, 2, 3, 5, 8, 12][self.rng.usize(..8)];
        usize::from(self.rng.u16(1..=scale)).min(max)
    }

    fn first_input(&mut self, _: usize, count: usize) -> usize {
        self.rng.usize(..count)
    }
}
