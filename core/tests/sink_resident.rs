//! A sink's memory as the kernel counts it. It takes a process of its own.

#![cfg(all(feature = "std", target_os = "linux", not(all(loom, feature = "loom"))))]

use std::fs;

use catchment_core::CollectingSink;
use catchment_core::chain::Chain;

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

fn is_huge_page<T>(slice: &[T]) -> bool {
    slice.as_ptr().addr().is_multiple_of(2 << 20)
}

fn a_lane_goes_early_to_huge_pages_only_while_its_sink_is_large() {
    let sink = CollectingSink::new();
    let mut writers = Vec::new();
    let mut ends_in_huge_page = |kib| {
        let mut writer = sink.writer();
        writer.extend((0..kib).map(|_| [1_u8; 1024]));
        writers.push(writer);
        sink.elements().slices().last().is_some_and(is_huge_page)
    };
    assert!(!ends_in_huge_page(300));
    assert!(ends_in_huge_page(3000));
    assert!(ends_in_huge_page(300));
    assert!(!ends_in_huge_page(200));
    sink.clear();
    assert!(!ends_in_huge_page(300));
}

fn a_large_table_of_keys_is_in_huge_pages(advised_before: usize) {
    let mut counts = Chain::new(|| 0)
        .key_by(|&key: &u64| key)
        .flat_map_with_state(|count: &mut u64, _| {
            *count += 1;
            None::<()>
        })
        .for_each(drop)
        .unwrap();
    (0..200_000).for_each(|key| counts.push(key).unwrap());
    // A kernel without huge pages takes no advice.
    let has_huge_pages = fs::exists("/sys/kernel/mm/transparent_hugepage").unwrap();
    assert_eq!(advised_mappings(), advised_before + usize::from(has_huge_pages));
}

#[test]
fn resident_memory_follows_the_elements_and_no_advice_outlives_them() {
    let advised = advised_mappings();
    // First, while the allocator has nothing to use again.
    a_lane_goes_early_to_huge_pages_only_while_its_sink_is_large();
    let before = resident_mib();
    for _ in 0..12 {
        let sink = CollectingSink::new();
        sink.writer().extend((0..HELD_MIB * 256).map(|_| [1_u8; 4096]));
        let grown = resident_mib().saturating_sub(before);
        assert!(grown <= HELD_MIB + HELD_MIB / 4 + 2, "{grown} MiB for {HELD_MIB}");
    }
    a_large_table_of_keys_is_in_huge_pages(advised);
    assert_eq!(advised_mappings(), advised);
}
