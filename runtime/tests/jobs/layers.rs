//! The runtime's modules import each other in one direction only.

use std::fs;
use std::path::Path;

/// Each may import only those after it, as docs/architecture.md shows.
const LAYERS: [&str; 22] = [
    "testing",
    "checkpointing",
    "source",
    "sink",
    "stream",
    "environment",
    "recovery",
    "launch",
    "handle",
    "build",
    "plan",
    "settings",
    "lookups",
    "task",
    "exchange",
    "time",
    "driver",
    "worker",
    "job",
    "checkpoint",
    "parker",
    "util",
];

fn source_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = fs::read_to_string(path.with_extension("rs")).unwrap();
            // A file's unit tests come last in it, and may use anything.
            text.split("#[cfg(test)]").take(1).collect()
        }
    }
}

#[test]
fn no_layer_imports_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (index, layer) in LAYERS.iter().enumerate() {
        let source = source_of(&root.join(layer));
        let code = String::from_iter(source.lines().filter(|line| !line.trim().starts_with("//")));
        for above in &LAYERS[..index] {
            assert!(!code.contains(&format!("crate::{above}::")), "{layer} imports {above}");
        }
        // Below the fluent API, nothing takes the short cut through the crate's re-exports.
        let imports = code.split("crate::").skip(1);
        let mut short_cuts = imports.filter(|path| !path.starts_with(char::is_lowercase));
        assert!(index < 5 || short_cuts.next().is_none(), "{layer} imports from the crate's root");
    }
}
