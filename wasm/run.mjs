// Runs the module whose path is the argument. An application would have wasm-bindgen generate the
// imports. The jobs need only the two clocks, so these few stand in for them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

// A handle on a JavaScript object. Nothing here has to tell one from another.
const OBJECT = 1 << 20;

// By a part of the import's name.
const provided = {
  _static_accessor_: () => OBJECT,
  _performance_: () => OBJECT,
  _object_clone_ref: () => OBJECT,
  _object_drop_ref: () => {},
  _is_undefined_: () => false,
  _statics_end: () => OBJECT,
  // `performance.now` is a method, and so gets a handle.
  _now_: (handle) => (handle === undefined ? Date.now() : performance.now()),
};

const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const imports = {};
for (const { module: group, name } of WebAssembly.Module.imports(module)) {
  const part = Object.keys(provided).find((part) => name.includes(part));
  imports[group] ??= {};
  imports[group][name] = provided[part] ?? (() => assert.fail(`${name} was called`));
}
const jobs = new WebAssembly.Instance(module, imports).exports;

// The odd numbers from 9,001 to 9,999.
assert.equal(jobs.greatest_sum(10_000n), 500n * 9_500n);

const before = Date.now();
const start = Number(jobs.start_of_this_window());
assert.ok(before - 20 <= start && start <= Date.now(), `${start} is not about ${before}`);

console.log("Inline jobs run on wasm32-unknown-unknown");
