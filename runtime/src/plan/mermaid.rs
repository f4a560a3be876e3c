//! The job's plan as a Mermaid flowchart.

use super::{Edge, Exchange, Graph, Half, Role, RouteKind};
use crate::exchange::Precedence;
use crate::settings::Settings;

impl Graph {
    /// The graph as it would be laid out, with the stages that reach no sink yet.
    pub(crate) fn to_mermaid(&self, settings: &Settings) -> String {
        let mut graph = self.clone();
        graph.rewrite(settings);
        let mut text = String::from("flowchart LR\n");
        for &id in &graph.order {
            let node = &graph.nodes[id];
            let name = match (node.stage.role, node.half) {
                (Role::Relay, _) => "merge",
                (_, Some(Half::Early(_))) => &format!("partial {}", node.stage.origin.name),
                _ => &node.stage.origin.name,
            };
            text += &format!("    n{id}[\"{}<br>parallelism {}\"]\n", escape(name), node.width);
            for edge in &node.inputs {
                let label = graph.label(edge, node.inputs.len() > 1);
                text += &format!("    n{} -->{label} n{id}\n", edge.from.stage);
            }
        }
        text
    }

    fn label(&self, edge: &Edge, has_siblings: bool) -> String {
        let side = self.port(edge.from).side.as_ref().map(|(name, _)| *name);
        let exchange = match (edge.route_kind(), edge.exchange) {
            (Some(RouteKind::Hash), _) => Some("hash"),
            (Some(RouteKind::Broadcast), _) => Some("broadcast"),
            (Some(RouteKind::Rebalance), _) | (None, Exchange::Routed) => Some("rebalance"),
            (None, Exchange::Deal) => Some("in turns"),
            (None, Exchange::Funnel) => Some("in order"),
            (None, Exchange::Pointwise) => None,
        };
        let first = (has_siblings && edge.precedence == Precedence::First).then_some("first");
        let words: Vec<_> = [side, exchange, first].into_iter().flatten().map(escape).collect();
        if words.is_empty() { String::new() } else { format!("|\"{}\"|", words.join(", ")) }
    }
}

/// Labels are read as Mermaid, Markdown and HTML in turn, so all ASCII but letters, digits and
/// spaces is written as entity codes.
fn escape(name: &str) -> String {
    let plain = |c: char| c == ' ' || c.is_alphanumeric();
    let encode = |c: char| if plain(c) { c.to_string() } else { format!("#{};", c as u32) };
    // Mermaid takes any line with `direction TB` or the like for a statement, even inside quotes.
    String::from_iter(name.chars().map(encode)).replace("direction ", "direction#32;")
}
