//! The pass that tells operators of the same default name apart.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Graph;

impl Graph {
    /// Numbers the second `map` as `map 2`, and so on. A name that the user chose stays as it is.
    pub(super) fn number_default_names(&mut self) {
        let stages = self.order.iter().map(|&id| &self.nodes[id].stage);
        let chosen = stages.filter(|stage| stage.named).map(|stage| stage.origin.name.clone());
        let mut taken: BTreeSet<Arc<str>> = chosen.collect();
        for &id in &self.order {
            let stage = &mut self.nodes[id].stage;
            let default = stage.origin.name.clone();
            let mut number = 1;
            while !stage.named && !taken.insert(stage.origin.name.clone()) {
                number += 1;
                stage.origin.name = format!("{default} {number}").into();
            }
        }
    }
}
