//! What a failure shrinks to, how it is shown, and its replay.

use catchment::Environment;
use catchment::testing::{explore, explore_all, replay, try_explore};

use crate::support::{Outcome, child, is_child, panic_message, within_deadline};

/// Fails if the merged letters contain `bad`.
fn avoids(env: &Environment, each: usize, bad: &str) -> Outcome {
    let source = |letter, name| env.from_data(vec![letter; each]).name(name);
    let both = source('a', "left").union(source('b', "right"));
    let order = String::from_iter(both.execute_and_collect()?.try_to_vec()?);
    if order.contains(bad) { Err(order.into()) } else { Ok(()) }
}

#[test]
fn a_failure_shrinks_to_the_fewest_switches_and_replays() {
    within_deadline(|| {
        for (bad, fewest) in [("ba", 1), ("aba", 3), ("abba", 3), ("abab", 3), ("babab", 5)] {
            let test = |env: &Environment| avoids(env, 20, bad);
            for found in [try_explore(100, test).unwrap_err(), explore_all(2000, test).unwrap_err()]
            {
                assert_eq!(found.switches(), fewest, "{found}");
                let replayed = panic_message(|| replay(found.schedule(), test));
                assert!(replayed.contains(found.message()), "{found}\n{replayed}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_failure_shows_what_came_from_where() {
    let text = panic_message(|| explore(100, |env| avoids(env, 3, "abbbaa")));
    let lines = text.lines().filter(|line| line.starts_with("  "));
    assert_eq!(
        Vec::from_iter(lines.map(|line| line.split(" (").next().unwrap())),
        [
            "  `collect left`",
            "    record 1 from `left`",
            "    records 1 to 3 from `right`",
            "    records 2 to 3 from `left`",
        ]
    );
    assert!(text.contains("CATCHMENT_SEED=") && text.contains(":0=0.1,"), "{text}");
}

#[test]
fn the_variable_replays_a_line() {
    if is_child() {
        explore(1, |env| avoids(env, 3, ""));
    }
    let mut replay = child("shrinking::the_variable_replays_a_line");
    let output = replay.env("CATCHMENT_SEED", "0:0=1x2.0.1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("schedule 0:0=1x2.0.1: bbabaa"));
}

#[test]
fn a_later_job_of_a_test_shrinks_too() {
    within_deadline(|| {
        let test = |env: &Environment| avoids(env, 9, "c").and_then(|()| avoids(env, 9, "aba"));
        let found = try_explore(100, test).unwrap_err();
        assert!(found.switches() == 1 + 3 && found.to_string().contains("start 2"), "{found}");
        assert!(panic_message(|| replay(found.schedule(), test)).contains(found.message()));
        Ok(())
    });
}

#[test]
fn a_failure_of_an_endless_job_is_reported() {
    within_deadline(|| {
        let found = try_explore(10, |env| {
            let [a, b] =
                ['a', 'b'].map(|letter| env.generate(move |_, _| std::iter::repeat(letter)));
            let mut letters = a.union(b).execute_and_collect()?.map(Result::unwrap);
            assert!(letters.any(|letter| letter == 'a') && letters.any(|letter| letter == 'b'));
            Err("both came".into())
        });
        assert_eq!(found.unwrap_err().message(), "both came");
        Ok(())
    });
}

#[test]
fn a_failure_that_does_not_repeat_says_so() {
    let mut bad = ["", "c"].into_iter();
    let found = try_explore(1, |env| avoids(env, 1, bad.next().unwrap())).unwrap_err();
    assert!(found.to_string().contains("passed when run again"), "{found}");
}

#[test]
fn a_malformed_line_is_refused_and_one_for_another_job_is_harmless() {
    for line in ["", "x", "1:0", "1:0=", "1:0=1x", "1:0=1x99999999999", "1b"] {
        assert!(panic_message(|| replay(line, |_| Ok(()))).contains("must be"), "{line}");
    }
    replay("0:0=7x3/9=1", |env| avoids(env, 2, "c"));
}

/// Shrinking keeps any failure, so directing a run must cause none.
#[cfg(feature = "checkpoints")]
#[test]
fn a_right_job_passes_under_any_line_even_with_crashes() {
    use catchment::windows::Tumbling;
    use catchment::{DataStream, Watermarks, testing::assert_that};

    let test = |env: &Environment| {
        let stamped = |times: DataStream<i64>| {
            times.replayable().assign_timestamps(|&time| time, Watermarks::monotonic()).map(|n| n)
        };
        let (input, sent) = env.simulate_crashes().set_parallelism(3).input();
        let both = stamped(sent).union(stamped(env.from_data(0..20))).key_by(|time| time % 2);
        let tens = both.persist("tens").window(Tumbling::of(std::time::Duration::from_millis(10)));
        let mut counts = tens.count().map(|count| count.value).collect_async();
        let job = env.execute_async()?;
        input.send_all(0..12)?;
        job.barrier()?;
        assert_that(counts.try_drain()?).equals([10; 2]);
        input.send_all(12..20)?;
        input.close();
        assert_that(counts.try_to_vec()?).equals([10; 2]);
        Ok(())
    };
    within_deadline(move || {
        for seed in 0..40 {
            replay(&format!("{seed}:-"), test);
            replay(&format!("{seed}b:0=1.0.1x3/1=1x9.0/2=1.0.2"), test);
        }
        Ok(())
    });
}
