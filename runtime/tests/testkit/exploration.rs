//! Exploration finds bugs that a run at parallelism 1 cannot.

use std::collections::HashMap;

use catchment::testing::{assert_that, explore};
use catchment::{Either, Environment};

use crate::support::{Outcome, child, is_child, panic_message, within_deadline};

/// Checks that `test` passes at parallelism 1 under every seed, and that exploring it at 4 gives a
/// seed under which it fails again.
fn finds(test: fn(&Environment) -> Outcome) {
    within_deadline(move || {
        explore(100, test);
        let message = panic_message(|| explore(100, |env| test(&env.set_parallelism(4))));
        let seed = message.split_once("under seed ").unwrap().1.split(':').next().unwrap();
        let env = Environment::simulated(seed.parse()?);
        let replayed = panic_message(|| test(&env.set_parallelism(4)));
        assert!(message.contains(&replayed) && replayed.contains("differ"), "{message}");
        Ok(())
    });
}

#[test]
fn a_join_that_assumes_which_side_comes_first() {
    finds(|env| {
        // Each order is read before its payment, but a rebalance can swap them.
        let log = env.from_data((0..4).flat_map(|id| [Either::Left(id), Either::Right(id)]));
        let paid =
            log.rebalance().map(|event| event).key_by(|&(Either::Left(id) | Either::Right(id))| id);
        let paid = paid.flat_map_with_state(|ordered: &mut bool, event| match event {
            Either::Left(_) => {
                *ordered = true;
                None
            }
            Either::Right(id) => ordered.then_some(id),
        });
        assert_that(paid.execute_and_collect()?.try_to_vec()?).equals_in_any_order(0..4);
        Ok(())
    });
}

#[test]
fn state_kept_per_subtask_instead_of_per_key() {
    finds(|env| {
        let mut counts = HashMap::new();
        let counted = env
            .from_data(['a', 'b', 'a'])
            .map(move |key| (key, *counts.entry(key).and_modify(|count| *count += 1).or_insert(1)));
        assert_that(counted.execute_and_collect()?.try_to_vec()?).equals_in_any_order([
            ('a', 1),
            ('a', 2),
            ('b', 1),
        ]);
        Ok(())
    });
}

#[test]
fn an_order_sensitive_reduce_after_a_rebalance() {
    finds(|env| {
        let letters = env.from_data(["a", "b", "c"]).rebalance().map(String::from);
        let joined = letters.key_by(|_| ()).reduce(|a, b| a + &b);
        assert_that(joined.execute_and_collect()?.try_to_vec()?)
            .equals(["a", "ab", "abc"].map(String::from));
        Ok(())
    });
}

#[test]
fn an_exploration_that_tests_nothing_fails() {
    assert!(panic_message(|| explore(0, |_| Ok(()))).contains("at least one seed"));
    assert!(panic_message(|| explore(5, |_| Ok(()))).contains("executed no job"));
    assert!(panic_message(|| explore(5, |_| Err("boom".into()))).contains("seed 0: boom"));
}

#[test]
fn the_variable_replays_one_seed() {
    if is_child() {
        explore(5, |_| Err("boom".into()));
    }
    let mut replay = child("exploration::the_variable_replays_one_seed");
    let output = replay.env("CATCHMENT_SEED", "1234").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("under seed 1234: boom"));
}
