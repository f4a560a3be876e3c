//! The pass that tells operators of the same default name apart.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Graph;

impl Graph {
    /// Numbers the second `map` as `map 2`, and so on. A name that the user chose stays as it is.
    pub(super) fn number_default_names(&mut self) {
        let stages = self.order.iter().map(|&id| &self.nodes[id].stage);
        let chosen = stages.filter(|stage| stage.named).map(|stage| stage.origin.name.clone());
        // Each name that is taken, and the last number that was tried after it.
        let mut taken: BTreeMap<Arc<str>, usize> = chosen.map(|name| (name, 1)).collect();
        for &id in &self.order {
            let stage = &mut self.nodes[id].stage;
            if stage.named {
                continue;
            }
            let default = stage.origin.name.clone();
            while taken.contains_key(&stage.origin.name) {
                let number = taken.get_mut(&default).expect("it was the first to be tried");
                *number += 1;
                stage.origin.name = format!("{default} {number}").into();
            }
            taken.insert(stage.origin.name.clone(), 1);
        }
    }
}
