//! Each assertion passes when it should, and fails with a useful message when it should.

use std::collections::HashSet;
use std::time::Duration;

use catchment::testing::assert_that;
use catchment::windows::Tumbling;
use catchment::{CollectingSink, Environment};

use crate::support::{on_every_engine, panic_message, within_deadline};

#[test]
fn size_and_membership() {
    let sink = CollectingSink::from_iter([1, 2, 3]);
    let records = assert_that(&sink);
    records
        .has_len(3)
        .contains(&2)
        .any_match(|&n| n == 3)
        .all_match(|&n| n > 0)
        .none_match(|&n| n > 3);
    assert_that(Vec::<u8>::new()).is_empty();

    let failures = [
        (panic_message(|| records.has_len(2)), "expected 2 records but got 3: [1, 2, 3]"),
        (panic_message(|| records.is_empty()), "expected 0 records but got 3: [1, 2, 3]"),
        (panic_message(|| records.contains(&9)), "9 is not among [1, 2, 3]"),
        (panic_message(|| records.any_match(|&n| n == 9)), "no record matches: [1, 2, 3]"),
        (panic_message(|| records.all_match(|&n| n == 2)), "records that do not match: [1, 3]"),
        (
            panic_message(|| records.none_match(|&n| n == 2)),
            "records that match but should not: [2]",
        ),
        (
            panic_message(|| _ = assert_that([0; 0]).all_match(|_| true)),
            "expected records that all match but got none",
        ),
    ];
    failures.iter().for_each(|(message, expected)| assert_eq!(message, expected));
}

#[test]
fn any_order_counts_duplicates() {
    let records = assert_that(['a', 'b', 'b']);
    records.equals_in_any_order(['b', 'a', 'b']);
    assert_eq!(
        panic_message(|| records.equals_in_any_order(['a', 'a', 'b'])),
        "the records differ\nmissing: ['a']\n  extra: ['b']"
    );
}

#[test]
fn order_is_checked_overall_or_per_key() {
    let records = assert_that([('a', 1), ('b', 1), ('a', 2)]);
    records
        .equals([('a', 1), ('b', 1), ('a', 2)])
        .equals_per_key(|r| r.0, [('b', 1), ('a', 1), ('a', 2)]);
    assert_eq!(
        panic_message(|| records.equals([('a', 1), ('b', 1)])),
        "the records differ at index 2, expected nothing but got ('a', 2)\nmissing: []\n  extra: [('a', 2)]"
    );
    assert_eq!(
        panic_message(|| records.equals_per_key(|r| r.0, [('a', 2), ('a', 1), ('b', 1)])),
        "the records of key 'a' differ at index 0, expected ('a', 2) but got ('a', 1)\n\
         the records are right, but their order is not"
    );
    let absent =
        panic_message(|| records.equals_per_key(|r| r.0, [('a', 1), ('a', 2), ('b', 1), ('c', 1)]));
    assert!(absent.starts_with("the records of key 'c' differ"));
}

#[test]
fn equality_decides_and_not_the_debug_text() {
    assert_that([0.0, 1.0]).equals_in_any_order([1.0, -0.0]).equals_per_key(|&x| x, [1.0, -0.0]);
    assert!(
        panic_message(|| _ = assert_that([f64::NAN]).equals_in_any_order([f64::NAN]))
            .contains("NaN")
    );
    let sets = || (0..50).map(|n| HashSet::<u32>::from_iter(n..n + 8));
    assert_that(Vec::from_iter(sets())).equals_in_any_order(sets().rev());
}

#[test]
fn a_diff_of_100_000_records_is_short() {
    within_deadline(|| {
        let records = assert_that(Vec::from_iter(0..100_000));
        records.equals_in_any_order((0..100_000).rev()).equals_per_key(|&n| n, (0..100_000).rev());
        assert_eq!(
            panic_message(|| records.equals_in_any_order((1..=100_000).rev())),
            "the records differ\nmissing: [100000]\n  extra: [0]"
        );
        let disjoint = panic_message(|| records.equals(100_000..200_000));
        assert!(disjoint.len() < 300 && disjoint.ends_with("9, and 99990 more]"), "{disjoint}");
        assert!(panic_message(|| _ = assert_that(["x".repeat(1 << 20)]).is_empty()).len() < 300);
        Ok(())
    });
}

#[test]
fn a_final_assertion_needs_a_finished_job() {
    within_deadline(|| {
        let (env, sink) = (Environment::new(), CollectingSink::new());
        // The second round checks that an earlier job's success does not count.
        for succeeds in [true, false] {
            let (input, numbers) = env.input::<u8>();
            numbers.clone().sink_to(&sink);
            let mut output = numbers.collect_async();
            let mut both_say = |expected: &str| {
                assert!(panic_message(|| output.assert_final()).contains(expected));
                assert!(panic_message(|| env.assert_final(&sink)).contains(expected));
            };
            both_say("the job never ran");
            let job = env.execute_async()?;
            both_say("still running");
            if succeeds {
                input.close();
                job.wait()?;
                output.assert_final().is_empty();
                env.assert_final(&sink).is_empty();
            } else {
                input.fail("boom");
                job.wait().unwrap_err();
                both_say("boom");
            }
        }
        Ok(())
    });
}

#[test]
fn a_final_assertion_needs_a_sink_that_the_job_wrote_to() {
    within_deadline(|| {
        let env = Environment::new();
        let [attached, pushed_to, forgotten] = [(); 3].map(|()| CollectingSink::new());
        let by_hand = pushed_to.clone();
        env.from_data([1]).filter(|&n| n > 1).sink_to(&attached.clone());
        env.from_data([1]).for_each(move |n| by_hand.push(n));
        env.execute()?;
        env.assert_final(&attached).is_empty();
        env.assert_final(&pushed_to).equals([1]);
        assert!(panic_message(|| env.assert_final(&forgotten)).contains("call sink_to"));

        env.from_data([1]).for_each(drop);
        env.execute()?;
        assert!(panic_message(|| env.assert_final(&attached)).contains("call sink_to"));
        Ok(())
    });
}

#[test]
fn a_failure_points_at_the_callers_line() {
    const NAME: &str = "assertions::a_failure_points_at_the_callers_line";
    let line = line!() + 2;
    if crate::support::is_child() {
        assert_that([1]).is_empty();
    }
    let output = crate::support::child(NAME).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains(&format!("panicked at {}:{line}:", file!()))
    );
}

#[test]
fn contains_all_counts_duplicates() {
    let records = assert_that([1, 2, 2, 3]);
    records.contains_all([2, 3, 2]).contains_all([]);
    assert_eq!(
        panic_message(|| records.contains_all([4, 1, 1])),
        "missing: [4, 1]\n  among: [1, 2, 2, 3]"
    );
}

#[test]
fn a_str_stands_for_a_string() {
    let names = assert_that(["ada", "bob"].map(String::from));
    names.equals(["ada", "bob"]).equals_in_any_order(["bob", "ada"]).contains_all(["bob"]);
    names.equals_per_key(String::clone, ["bob", "ada"]).contains(&"bob");
    names.equals(["ada".to_owned(), "bob".to_owned()]).contains(&"ada".to_owned());
    names.map(|name| (&name[..1], name.len())).equals([("a", 3), ("b", 3)]);
    assert_eq!(panic_message(|| names.contains(&"eve")), r#""eve" is not among ["ada", "bob"]"#);
    // For other records, the expected type is still inferred.
    assert_that([("ada".to_owned(), 1_u64)]).equals([("ada".into(), 1)]);
    assert_that([1_u64]).equals([1_u8.into()]).contains(&"1".parse().unwrap());
    assert_that([1_u64]).contains(&Box::new(1));
}

#[test]
fn many_equal_keys_may_print_differently() {
    #[derive(Debug)]
    struct Magnitude(i32);
    impl PartialEq for Magnitude {
        fn eq(&self, other: &Self) -> bool {
            self.0.abs() == other.0.abs()
        }
    }

    let set = |n: &u64| HashSet::<u64>::from_iter(5 * n..5 * n + 5);
    assert_that(Vec::from_iter(0..3_200)).equals_per_key(set, 0..3_200);
    let records = assert_that(Vec::from_iter((0..3_200).map(Magnitude)));
    let flipped = |n: i32| Magnitude(if n > 3_190 { -n } else { n });
    records.equals_per_key(|record| Magnitude(record.0), (0..3_200).map(flipped));
    let short = || records.equals_per_key(|record| Magnitude(record.0), (0..3_199).map(flipped));
    assert!(panic_message(short).starts_with("the records of key Magnitude(3199) differ"));
}

#[test]
fn sets_are_paired_in_one_comparison_each() {
    thread_local!(static COMPARISONS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    #[derive(Debug)]
    struct Counted(HashSet<u32>);
    impl PartialEq for Counted {
        fn eq(&self, other: &Self) -> bool {
            COMPARISONS.set(COMPARISONS.get() + 1);
            self.0 == other.0
        }
    }

    let sets = || (0..1_000).map(|n| Counted(HashSet::from_iter(n..n + 5)));
    assert_that(Vec::from_iter(sets())).equals_in_any_order(sets().rev());
    assert_eq!(COMPARISONS.get(), 1_000);
}

#[test]
fn state_that_is_left_is_named() {
    on_every_engine(|env| {
        let (input, clicks) = env.set_parallelism(2).timed_input();
        let users = || clicks.clone().key_by(|&user: &char| user);
        users().window(Tumbling::of(Duration::from_millis(10))).count().name("tens").for_each(drop);
        users().sort_by_time().into_stream().for_each(drop);
        let job = env.execute_async()?;
        job.assert_no_state();

        input.send_at('a', 1)?;
        input.send_at('b', 2)?;
        let message = panic_message(|| job.assert_no_state());
        assert_eq!(message.lines().count(), 3, "{message}");
        for expected in ["holds state:\n  `tens` (", "): 2 keys", "2 buffered records"] {
            assert!(message.contains(expected), "{expected:?} is not in:\n{message}");
        }
        input.watermark(9);
        job.assert_no_state();

        input.fail("boom");
        assert!(panic_message(|| job.assert_no_state()).contains("boom"));
        Ok(())
    });
}
