//! The examples, run as a user runs them.

#[cfg(all(unix, feature = "checkpoints"))]
mod flights;
#[cfg(all(unix, feature = "serde"))]
mod overhead;
#[cfg(all(unix, feature = "futures"))]
mod service;
#[path = "../support/mod.rs"]
mod support;
mod wordcount;

use std::process::Command;

/// Builds an example, and gives a command that runs it.
fn example(name: &str, features: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--message-format=json", "--example", name, "--features", features]);
    let built = cargo.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter();
    let executable = |message: serde_json::Value| message["executable"].as_str().map(Command::new);
    messages.map(Result::unwrap).filter_map(executable).last().unwrap()
}
