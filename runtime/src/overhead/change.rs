//! Comparing a measurement with an earlier one.

use std::fmt;

use super::{Cost, Costs, Spread, Way};

/// One of the figures of a [`Cost`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantity {
    /// [`Cost::nanos_per_record`].
    Time,
    /// [`Cost::latency_micros`].
    Latency,
    /// [`Cost::peak_mib`].
    Memory,
}

impl Quantity {
    fn of(self, cost: &Cost) -> Option<Spread> {
        match self {
            Self::Time => Some(cost.nanos_per_record),
            Self::Latency => cost.latency_micros,
            Self::Memory => cost.peak_mib,
        }
    }

    /// A gap up to this is noise, however narrow the spreads. The resident size moves in steps.
    fn resolution(self) -> f64 {
        if self == Self::Memory { 2.0 } else { 0.0 }
    }
}

/// One figure in two measurements. It prints both, and the change or that it is within noise.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// Whose figure it is.
    pub way: Way,
    /// Which figure it is.
    pub quantity: Quantity,
    /// What it was.
    pub saved: Spread,
    /// What it is.
    pub now: Spread,
}

impl Change {
    /// Whether its whole range now lies more than `tolerance` above the saved one: 0.25 is a quarter.
    pub fn is_regression(&self, tolerance: f64) -> bool {
        self.now.least > self.saved.most * (1.0 + tolerance) + self.quantity.resolution()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { way, quantity, saved, now } = *self;
        let unit = match quantity {
            Quantity::Time => "ns per record",
            Quantity::Latency => "µs of latency",
            Quantity::Memory => "MiB at the peak",
        };
        write!(f, "{way}: from {saved} to {now} {unit}, ")?;
        match now.above(saved).or(saved.above(now)) {
            Some(gap) if gap.least > quantity.resolution() => {
                write!(f, "{:+.0}%", (now.median / saved.median - 1.0) * 100.0)
            }
            _ => f.write_str("within noise"),
        }
    }
}

impl Costs {
    /// Each figure that both this and the `saved` measurement have.
    ///
    /// # Panics
    /// If they differ in their number of records or their parallelism.
    #[track_caller]
    pub fn compare(&self, saved: &Self) -> Vec<Change> {
        assert_eq!(
            (self.records, self.parallelism),
            (saved.records, saved.parallelism),
            "the saved run has another number of records, or another parallelism"
        );
        let change = |quantity: Quantity, way: Way| {
            let (saved, now) = (quantity.of(&saved[way])?, quantity.of(&self[way])?);
            Some(Change { way, quantity, saved, now })
        };
        let quantities = [Quantity::Time, Quantity::Latency, Quantity::Memory];
        let changes = quantities.map(|quantity| Way::ALL.map(|way| change(quantity, way)));
        changes.into_iter().flatten().flatten().collect()
    }
}
