//! The one thing that goes wrong in a job: where, when and how.

use super::Choices;

/// A kind of user code, or a stage of the job's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Site {
    Spawn,
    SourceOpen,
    SourceRead,
    Function,
    Key,
    Hash,
    Timer,
    CloneRecord,
    DropRecord,
    CloneFunction,
    DropFunction,
    SinkOpen,
    SinkWrite,
    SinkFlush,
    SinkFinish,
    Built,
    Started,
    Reading,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Action {
    /// Before the job is executed, this drops the environment.
    Cancel,
    Stop,
    DropReaders,
    Panic,
    /// A panic, in code that cannot return an error.
    Error,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub(crate) site: Site,
    pub(crate) action: Action,
    /// How many visits to the site go well first.
    pub(crate) spared: usize,
    /// Whether a function's `Drop` panics too, once the job has its cause.
    pub(crate) aftershock: bool,
}

impl Fault {
    /// Every site, with each action that it can take.
    pub(crate) fn kinds() -> Vec<(Site, Action)> {
        use {Action::*, Site::*};

        let infallible = [Key, Hash, CloneRecord, DropRecord, CloneFunction, DropFunction];
        let fallible =
            [SourceOpen, SourceRead, Function, Timer, SinkOpen, SinkWrite, SinkFlush, SinkFinish];
        let groups: [(&[Site], &[Action]); 4] = [
            (&infallible, &[Panic, Cancel, Stop, DropReaders]),
            (&fallible, &[Panic, Error, Cancel, Stop, DropReaders]),
            (&[Built, Started, Reading, Ended], &[Cancel, Stop, DropReaders]),
            (&[Spawn], &[Error]),
        ];
        let mut kinds = Vec::new();
        for (sites, actions) in groups {
            kinds.extend(sites.iter().flat_map(|&s| actions.iter().map(move |&a| (s, a))));
        }
        kinds
    }

    pub(crate) fn choose(choices: &mut Choices<'_>) -> Self {
        let mut kinds = Self::kinds();
        // Failures take more paths through the runtime, so they come up more often.
        let failing = Vec::from_iter(kinds.iter().copied().filter(|kind| kind.1.fails()));
        kinds.extend(failing.repeat(2));
        let (site, action) = choices.pick(&kinds);
        let most = match site {
            Site::Built | Site::Started | Site::Ended => 1,
            Site::SourceOpen | Site::SinkOpen | Site::SinkFinish | Site::Spawn => {
                choices.pick(&[1, 2, 4])
            }
            _ => choices.pick(&[1, 4, 16, 100]),
        };
        Self { site, action, spared: choices.below(most), aftershock: choices.flip() }
    }
}

impl Action {
    pub(crate) fn fails(self) -> bool {
        matches!(self, Self::Panic | Self::Error)
    }
}
