//! What a benchmark consists of.

use std::cell::LazyCell;
use std::fmt;
use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

use catchment_peers::digest::Digest;

pub(crate) const CATCHMENT: &str = "catchment";
pub(crate) const HAND: &str = "hand-written";

/// A factor on the size of every input.
#[derive(Clone, Copy, Debug)]
pub struct Scale(pub f64);

impl Scale {
    pub(crate) fn of(self, records: u64) -> u64 {
        ((records as f64 * self.0) as u64).max(1)
    }
}

/// Workloads that share a table.
#[derive(Debug)]
pub struct Section {
    /// The table's heading.
    pub title: &'static str,
    /// How its workloads are run, in Markdown.
    pub method: &'static str,
    /// Its rows.
    pub workloads: Vec<Workload>,
}

/// One piece of work, and everyone who does it.
pub struct Workload {
    /// A path such as `jobs/map_collect`.
    pub name: String,
    /// What its figures count.
    pub unit: Unit,
    /// The names of a sample's figures, if there are several.
    pub figures: &'static [&'static str],
    /// The first one's result is the one that the others must match.
    pub contenders: Vec<Contender>,
    /// The targets for the first figure.
    pub checks: Vec<Check>,
    /// Makes its input, if that has not been done. Otherwise the first contender does, untimed.
    pub prepare: Box<dyn Fn()>,
}

/// What a figure counts. All are costs, so less is better.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    /// Seconds for this many of the named thing, shown as nanoseconds for each.
    Each(u64, &'static str),
    /// Seconds, shown as microseconds.
    Time,
    /// Seconds of CPU time in a second, shown as microseconds.
    Cpu,
    /// Bytes, shown as MiB.
    Memory,
}

/// One way to do a workload.
pub struct Contender {
    /// Its column.
    pub name: &'static str,
    /// Why its result is known to differ, if it is.
    pub known_fault: Option<&'static str>,
    /// Whether it does only a part of the work, so that its result is not compared.
    pub is_partial: bool,
    /// Does the work once.
    pub run: Box<dyn Fn() -> Sample>,
}

/// The outcome of one run.
#[derive(Clone, Debug)]
pub struct Sample {
    /// What it cost, in the workload's unit.
    pub figures: Vec<f64>,
    /// What it produced.
    pub digest: Digest,
}

/// A target for one contender.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    /// Who has to meet it.
    pub subject: &'static str,
    /// What it is.
    pub target: Target,
}

/// How good a figure has to be.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// At least this many times as fast as the best of these contenders.
    Faster(f64, &'static [&'static str]),
    /// At most this many times the cost of the best of these contenders.
    Within(f64, &'static [&'static str]),
    /// Adds to the cost of `base` at most `factor` times the cost of `rival`.
    Adds {
        /// The limit.
        factor: f64,
        /// The contender that leaves the measured part out.
        base: &'static str,
        /// The contender that does only that part.
        rival: &'static str,
    },
    /// At least this many of the unit's things in a second.
    Rate(f64),
    /// At most this long.
    Under(Duration),
}

impl Workload {
    pub(crate) fn new(name: impl Into<String>, unit: Unit) -> Self {
        let (contenders, checks, prepare) = (Vec::new(), Vec::new(), Box::new(|| ()));
        Self { name: name.into(), unit, figures: &[], contenders, checks, prepare }
    }

    pub(crate) fn per_record(name: impl Into<String>, records: u64) -> Self {
        Self::new(name, Unit::Each(records, "record"))
    }

    pub(crate) fn reading<T: 'static>(
        self,
        input: &Rc<LazyCell<T, impl FnOnce() -> T + 'static>>,
    ) -> Self {
        let input = Rc::clone(input);
        Self { prepare: Box::new(move || _ = LazyCell::force(&input)), ..self }
    }

    /// Adds a contender that measures itself.
    pub(crate) fn with<S: Into<Sample>>(
        mut self,
        name: &'static str,
        run: impl Fn() -> S + 'static,
    ) -> Self {
        let run = Box::new(move || run().into());
        self.contenders.push(Contender { name, known_fault: None, is_partial: false, run });
        self
    }

    /// Adds a contender that is timed from start to end. Its output is digested, and dropped,
    /// after the clock has stopped.
    pub(crate) fn timing<O>(
        self,
        name: &'static str,
        run: impl Fn() -> O + 'static,
        digest: impl Fn(O) -> Digest + 'static,
    ) -> Self {
        self.with(name, move || {
            let (time, output) = timed(&run);
            (time, digest(output))
        })
    }

    /// Says why the latest contender's result differs.
    pub(crate) fn known_fault(mut self, cause: &'static str) -> Self {
        self.contenders.last_mut().expect("a contender was added").known_fault = Some(cause);
        self
    }

    /// Says that the latest contender does only a part of the work.
    #[cfg(feature = "wide")]
    pub(crate) fn partial(mut self) -> Self {
        self.contenders.last_mut().expect("a contender was added").is_partial = true;
        self
    }

    pub(crate) fn target(self, target: Target) -> Self {
        self.target_for(CATCHMENT, target)
    }

    pub(crate) fn target_for(mut self, subject: &'static str, target: Target) -> Self {
        self.checks.push(Check { subject, target });
        self
    }
}

pub(crate) fn timed<O>(run: impl FnOnce() -> O) -> (Duration, O) {
    let start = Instant::now();
    let output = black_box(run());
    (start.elapsed(), output)
}

impl From<(Duration, Digest)> for Sample {
    fn from((time, digest): (Duration, Digest)) -> Self {
        Self { figures: vec![time.as_secs_f64()], digest }
    }
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workload").field("name", &self.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contender").field("name", &self.name).finish_non_exhaustive()
    }
}
