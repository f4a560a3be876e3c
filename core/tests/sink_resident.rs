//! A sink's memory as the kernel counts it. It takes a process of its own.

#![cfg(all(feature = "std", target_os = "linux", not(all(loom, feature = "loom"))))]

use std::fs;

use catchment_core::CollectingSink;

const HELD_MIB: usize = 40;

fn resident_mib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() / 1024
}

/// How many mappings are advised to use huge pages.
fn advised_mappings() -> usize {
    let maps = fs::read_to_string("/proc/self/smaps").unwrap();
    maps.lines().filter(|line| line.starts_with("VmFlags") && line.contains(" hg")).count()
}

#[test]
fn resident_memory_follows_the_elements_and_no_advice_outlives_them() {
    let advised = advised_mappings();
    let before = resident_mib();
    for round in 0..12 {
        let sink = CollectingSink::new();
        sink.writer().extend((0..HELD_MIB * 256).map(|_| [1_u8; 4096]));
        let grown = resident_mib().saturating_sub(before);
        assert!(grown <= HELD_MIB + HELD_MIB / 4 + 2, "{grown} MiB for {HELD_MIB}");
        if round == 0 {
            // The allocator has nothing to use again yet, so the largest segments are huge pages.
            assert!(sink.elements().slices().any(|slice| slice.as_ptr().addr() % (2 << 20) == 0));
        }
    }
    assert_eq!(advised_mappings(), advised);
}
