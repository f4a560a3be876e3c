//! A section's results as Markdown.

use catchment_benches::{Section, Unit};

use crate::measure::{Measured, Score};

const DIFFERS: &str = "≠";

/// The heading, method and table of a section, and a note on each disagreement.
pub(crate) fn section(section: &Section, results: &[Measured<'_>]) -> String {
    let mut contenders = Vec::new();
    for score in results.iter().flat_map(|result| &result.scores) {
        if !contenders.contains(&score.contender.name) {
            contenders.push(score.contender.name);
        }
    }
    let mut head = [&["Workload", "Unit"], &contenders[..]].concat();
    let mut rule = [vec!["---"; 2], vec!["---:"; contenders.len()]].concat();
    if results.iter().any(|result| !result.verdicts().is_empty()) {
        head.extend(["Ratio", "Target", "Verdict"]);
        rule.extend(["---"; 3]);
    }

    let mut text = format!("### {}\n\n{}\n\n", section.title, section.method);
    text += &(line(&head.join(" | ")) + &line(&rule.join(" | ")));
    for mut row in results.iter().flat_map(|result| rows(result, &contenders)) {
        row.resize(head.len(), String::new());
        text += &line(&row.join(" | "));
    }
    text + &notes(results) + "\n"
}

fn line(cells: &str) -> String {
    format!("| {cells} |\n")
}

/// A row for each figure. Verdicts go beside the first, and on rows of their own after it.
fn rows(result: &Measured<'_>, contenders: &[&str]) -> Vec<Vec<String>> {
    let workload = result.workload;
    let (unit, factor) = shown(workload.unit);
    let mut rows = Vec::new();
    for figure in 0..workload.figures.len().max(1) {
        let which = workload.figures.get(figure).map_or(String::new(), |name| format!(", {name}"));
        let cell = |score: &Score<'_>| {
            let mark = score.different.map_or(String::new(), |_| format!(" {DIFFERS}"));
            rounded(score.median(figure) * factor) + &mark
        };
        let mut row = vec![format!("`{}`{which}", workload.name), unit.clone()];
        row.extend(contenders.iter().map(|name| result.score(name).map_or(String::new(), cell)));
        rows.push(row);
    }
    for (index, verdict) in result.verdicts().into_iter().enumerate() {
        if index > 0 {
            rows.insert(index, vec![String::new(); 2 + contenders.len()]);
        }
        let words = verdict.in_words();
        rows[index].extend([verdict.ratio, verdict.target, words]);
    }
    rows
}

/// The unit's label, and the factor that turns a figure into it.
fn shown(unit: Unit) -> (String, f64) {
    match unit {
        Unit::Each(count, thing) => (format!("ns/{thing}"), 1e9 / count as f64),
        Unit::Time => ("µs".to_owned(), 1e6),
        Unit::Cpu => ("CPU µs/s".to_owned(), 1e6),
        Unit::Memory => ("MiB".to_owned(), 1.0 / f64::from(1 << 20)),
    }
}

fn rounded(figure: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&bound| figure < bound).count();
    format!("{figure:.decimals$}")
}

fn notes(results: &[Measured<'_>]) -> String {
    let (mut text, mut causes) = (String::new(), Vec::new());
    for result in results {
        for score in &result.scores {
            let Some(digest) = score.different else { continue };
            text += &format!(
                "\n{DIFFERS} In `{}`, {} gave other results than {}: {} records against {}.\n",
                result.workload.name,
                score.contender.name,
                result.scores[0].contender.name,
                digest.records,
                result.expected.unwrap_or_default().records,
            );
            causes.extend(score.contender.known_fault.map(|cause| format!("\n{cause}\n")));
        }
    }
    causes.dedup();
    text + &causes.concat()
}
