//! Results as JSON, and the comparison with them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use catchment::overhead::{Costs, Quantity};

use crate::case::Case;

pub(crate) const NEEDS_SERDE: &str = "--save and --baseline need `--features serde`";

/// The costs of each case, by its name.
type Saved = BTreeMap<String, Costs>;

#[cfg(feature = "serde")]
use serde_json::{from_str, to_string_pretty};

#[cfg(not(feature = "serde"))]
fn from_str(_: &str) -> Result<Saved> {
    anyhow::bail!(NEEDS_SERDE)
}

#[cfg(not(feature = "serde"))]
fn to_string_pretty(_: &Saved) -> Result<String> {
    anyhow::bail!(NEEDS_SERDE)
}

pub(crate) fn to_json(results: &[(Case, Costs)]) -> Result<String> {
    let saved: Saved = results.iter().map(|(case, costs)| (case.to_string(), *costs)).collect();
    Ok(to_string_pretty(&saved)? + "\n")
}

/// The saved costs of each of `cases`. One that is missing is an error, or it would pass unchecked.
pub(crate) fn load(path: &Path, cases: &[Case]) -> Result<Vec<Costs>> {
    let unreadable = || format!("cannot read {}", path.display());
    let json = fs::read_to_string(path).with_context(unreadable)?;
    let saved: Saved = from_str(&json).with_context(unreadable)?;
    let find = |case: &Case| {
        let costs = saved.get(&case.to_string()).filter(|costs| case.fits(costs));
        costs.copied().with_context(|| format!("{} has no results for {case}", path.display()))
    };
    cases.iter().map(find).collect()
}

/// A line for each figure, and how many are regressions.
pub(crate) fn compare(
    results: &[(Case, Costs)],
    saved: &[Costs],
    tolerance: f64,
) -> (String, usize) {
    let (mut report, mut regressions) = (String::new(), 0);
    for ((case, costs), saved) in results.iter().zip(saved) {
        report += &format!("\n### Against the baseline: {case}\n\n");
        for change in costs.compare(saved) {
            // Latency depends too much on where the system puts the threads to fail a build.
            let is_worse = change.quantity != Quantity::Latency && change.is_regression(tolerance);
            regressions += usize::from(is_worse);
            report += &format!("- {change}{}\n", if is_worse { " **REGRESSION**" } else { "" });
        }
    }
    (report, regressions)
}
