//! Which way each race of a directed run goes.

use std::collections::BTreeMap;

use fastrand::Rng;

/// What is next in a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Head {
    Record,
    Mark,
    /// Something whose place in the order nothing can tell, such as the end of a turn.
    Formality,
}

/// A lane that is to go next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cue {
    pub(crate) lane: usize,
    /// What it is to bring. That is set for the cues of a seeded run, which may have had other marks.
    pub(crate) brings: Option<Head>,
}

/// A point at which a run could go several ways.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Branch {
    pub(crate) taken: usize,
    pub(crate) count: usize,
}

pub(crate) enum Guide {
    /// The cues of each race.
    Script(BTreeMap<usize, Vec<Cue>>),
    /// Takes these branches, and then the first of each, which it adds.
    Path {
        branches: Vec<Branch>,
        passed: usize,
        has_strayed: bool,
    },
    Random(Rng),
}

impl Guide {
    pub(crate) fn path(branches: Vec<Branch>) -> Self {
        Self::Path { branches, passed: 0, has_strayed: false }
    }

    /// Which lane among `heads` goes next in a race, if it has a view.
    pub(super) fn choose(&mut self, race: usize, heads: &[(usize, Head)]) -> Option<usize> {
        match self {
            Self::Script(races) => follow(races.get_mut(&race)?, heads),
            Self::Path { .. } if heads.len() == 1 => None,
            Self::Path { branches, passed, has_strayed } => {
                if *passed == branches.len() {
                    branches.push(Branch { taken: 0, count: heads.len() });
                }
                let Branch { taken, count } = branches[*passed];
                *passed += 1;
                *has_strayed |= count != heads.len();
                Some(heads[taken % heads.len()].0)
            }
            Self::Random(rng) => Some(heads[rng.u32(..heads.len() as u32) as usize].0),
        }
    }
}

/// Follows the first cue that can be followed. Those before it stay, since their lanes may fill later.
fn follow(cues: &mut Vec<Cue>, heads: &[(usize, Head)]) -> Option<usize> {
    let head_of = |cue: &Cue| heads.iter().find(|(lane, _)| *lane == cue.lane);
    loop {
        let mut ready = cues.iter().enumerate();
        let (at, &(lane, head)) = ready.find_map(|(at, cue)| Some((at, head_of(cue)?)))?;
        let brings = cues[at].brings.unwrap_or(head);
        // The marks before a record go with it.
        if (brings, head) != (Head::Record, Head::Mark) {
            cues.remove(at);
        }
        if (brings, head) != (Head::Mark, Head::Record) {
            return Some(lane);
        }
    }
}
