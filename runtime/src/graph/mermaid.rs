//! The job's plan as a Mermaid flowchart.

use super::Graph;
use crate::settings::Settings;

impl Graph {
    pub(crate) fn to_mermaid(&self, settings: &Settings) -> String {
        let widths = self.widths(settings);
        let mut text = String::from("flowchart LR\n");
        for (index, node) in self.nodes.iter().enumerate() {
            let (name, width) = (escape(&node.stage.origin.name), widths[index]);
            text += &format!("    n{index}[\"{name}<br>parallelism {width}\"]\n");
            for wire in &node.inputs {
                let sides = &self.nodes[wire.from.node].sides;
                let side = wire.from.index.checked_sub(1).map(|side| sides[side].tag.0);
                let exchanged = !node.is_pointwise(wire, &widths, width);
                let routing =
                    wire.routing.map(|(name, _)| name).or(exchanged.then_some("rebalance"));
                let label: Vec<_> = side.into_iter().chain(routing).map(escape).collect();
                let label = match label.join(", ") {
                    label if label.is_empty() => label,
                    label => format!("|\"{label}\"|"),
                };
                text += &format!("    n{} -->{label} n{index}\n", wire.from.node);
            }
        }
        text
    }
}

/// Labels are read as Mermaid, Markdown and HTML in turn, so all ASCII but letters, digits and
/// spaces is written as entity codes.
fn escape(name: &str) -> String {
    let plain = |c: char| c == ' ' || c.is_alphanumeric();
    name.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", c as u32) }).collect()
}
