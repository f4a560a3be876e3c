//! A simulation's choices, which all come from its seed.

use std::sync::Arc;
use std::time::Duration;

use catchment_collect::engine::sync::Instant;
use fastrand::Rng;

use super::Director;
use crate::job::StageId;
use crate::worker::{Choices, Chooser};

/// How much time passes in a simulation whenever a worker asks for it.
const TICK: Duration = Duration::from_micros(25);

/// How many of a worker's first batches have one record, in the fine style.
const FINE_BATCHES: u8 = 12;

/// No one way of choosing makes all orders likely, so each seed has one of these.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// Tasks run at speeds of their own, and batches are sometimes taken apart. It can give any order.
    Uneven,
    /// Inputs are merged record by record, which makes the orders of a small job about equally likely.
    Fine,
    /// One worker and one input go first whenever they can, until that changes at a few random points,
    /// one choice in so many. As in probabilistic concurrency testing, one can get far ahead.
    Ranked { change_odds: u8 },
    /// A director decides the order, so nothing else is to vary.
    Directed { varies_batches: bool },
}

/// Chooses which worker steps next, and makes each worker's [`Choices`].
pub(crate) struct Simulation {
    rng: Rng,
    style: Style,
    /// How many times in 8 it stays with the same worker.
    stay_chance: u8,
    /// The worker that goes first, if they are ranked.
    favourite: usize,
    /// Set if that decides the order of arrival, with its number for this attempt.
    pub(super) director: Option<(Arc<Director>, usize)>,
}

impl Simulation {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let style = match rng.u8(..8) {
            0..3 => Style::Uneven,
            3..6 => Style::Fine,
            _ => Style::Ranked { change_odds: 4 << rng.u8(..6) },
        };
        let stay_chance = if style == Style::Fine { 0 } else { rng.u8(..8) };
        let favourite = rng.u8(..).into();
        Self { rng, style, stay_chance, favourite, director: None }
    }

    /// It is called before the attempt is built.
    pub(super) fn submit_to(&mut self, director: &Arc<Director>) {
        let attempt = director.begin_attempt();
        if director.holds {
            self.style = Style::Directed { varies_batches: director.varies_batches };
            self.director = Some((director.clone(), attempt));
        }
    }

    /// Which of `count` workers to try first, given the one that stepped last.
    pub(super) fn next_worker(&mut self, last: usize, count: usize) -> usize {
        match self.style {
            Style::Directed { .. } => last.wrapping_add(1),
            Style::Ranked { change_odds } => {
                if self.rng.u8(..change_odds) == 0 {
                    self.favourite = self.rng.usize(..count);
                }
                self.favourite
            }
            _ if self.rng.u8(..8) < self.stay_chance && last < count => last,
            _ => self.rng.usize(..count),
        }
    }

    /// How many steps the workers take before the thread that waits looks at the job again.
    pub(super) fn steps_in_a_row(&mut self) -> usize {
        1 << self.rng.u8(..4)
    }

    /// The choices of a worker with so many tasks.
    pub(super) fn worker_choices(&mut self, tasks: usize) -> Box<dyn Choices> {
        let (mut rng, style) = (self.rng.fork(), self.style);
        let uneven_tasks = if style == Style::Uneven { tasks } else { 0 };
        let skip_chances = (0..uneven_tasks).map(|_| [0, 2, 4, 7][rng.usize(..4)]).collect();
        let (ranks, singles) = (rng.u64(..), if style == Style::Fine { FINE_BATCHES } else { 0 });
        Box::new(Seeded {
            rng,
            style,
            skip_chances,
            ranks,
            singles,
            task: 0,
            uptime: Duration::ZERO,
        })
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
    style: Style,
    /// For each task, how many times in 8 it is left out of a pass. Empty if none ever is.
    skip_chances: Vec<u8>,
    /// Random bits, some of which give each task its favourite input.
    ranks: u64,
    /// How many more batches have one record, so that workers can take turns record by record too.
    singles: u8,
    /// The task that was last asked about.
    task: usize,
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
        matches!(self.style, Style::Directed { .. }) || self.rng.bool()
    }

    fn skips(&mut self, task: usize) -> bool {
        self.task = task;
        task < self.skip_chances.len() && self.rng.u8(..8) < self.skip_chances[task]
    }

    /// Small sizes are as likely as large.
    fn batch_size(&mut self, _: usize, max: usize) -> usize {
        if self.singles > 0 || matches!(self.style, Style::Directed { varies_batches: false }) {
            self.singles = self.singles.saturating_sub(1);
            return 1;
        }
        let scale = 1 << [0, 0, 1, 2, 3, 5, 8, 12][self.rng.usize(..8)];
        usize::from(self.rng.u16(1..=scale)).min(max)
    }

    fn first_input(&mut self, next: usize, count: usize) -> usize {
        match self.style {
            Style::Ranked { change_odds } => {
                if self.rng.u8(..change_odds) == 0 {
                    self.ranks = self.rng.u64(..);
                }
                usize::from(self.ranks.rotate_right(5 * self.task as u32) as u16) % count
            }
            // Of all orders, most switch more often than dice would, since an input that has gone has
            // fewer records left. So the one before `next` gets a second throw.
            Style::Fine => match self.rng.usize(..count) {
                input if (input + 1) % count == next && self.rng.bool() => self.rng.usize(..count),
                input => input,
            },
            Style::Uneven | Style::Directed { .. } => self.rng.usize(..count),
        }
    }

    fn takes_one(&mut self) -> bool {
        match self.style {
            Style::Fine => true,
            Style::Uneven | Style::Ranked { .. } => self.rng.u8(..4) == 0,
            Style::Directed { .. } => false,
        }
    }
}
