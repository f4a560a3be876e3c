//! Bugs of different kinds. Each is found, shrunk and replayed, in as many seeds as the manual says.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use catchment::testing::{assert_that, replay, try_explore};
use catchment::windows::Tumbling;
use catchment::{BoxError, DataStream, Either, Environment, Watermarks};

use crate::support::{Outcome, panic_message, within_deadline};

const MANUAL: &str = include_str!("../../../docs/exploration.md");

fn finds(bug: &'static str, test: fn(&Environment) -> Outcome) {
    within_deadline(move || {
        let found = try_explore(1000, test).expect_err("the bug was not found");
        let seeds = 1 + (0..).position(|seed| fails(test, seed)).unwrap();
        let row = format!("| {bug} | {seeds} | {} |", found.switches());
        println!("{found}\n{row}");
        let replayed = panic_message(|| replay(found.schedule(), test));
        assert!(replayed.contains(found.message()), "{found}\n{replayed}");
        let passes = (0..1000).any(|seed| !fails(test, seed));
        assert!(passes, "it fails under every seed, so it is no race");
        assert!(MANUAL.contains(&row), "the manual lacks {row}");
        Ok(())
    });
}

fn fails(test: fn(&Environment) -> Outcome, seed: u64) -> bool {
    !matches!(std::panic::catch_unwind(|| test(&Environment::simulated(seed))), Ok(Ok(())))
}

fn all<T: Send + 'static>(stream: DataStream<T>) -> Result<Vec<T>, BoxError> {
    Ok(stream.execute_and_collect()?.try_to_vec()?)
}

#[test]
fn payment_before_order() {
    finds("A join drops a payment that comes before its order", |env| {
        let ids = || env.from_data(0..3).key_by(|&id| id);
        let paid = ids().connect(ids()).flat_map_with_state(|ordered: &mut bool, event| {
            *ordered |= matches!(event, Either::Left(_));
            (*ordered && matches!(event, Either::Right(_))).then_some(())
        });
        assert_that(all(paid)?).has_len(3);
        Ok(())
    });
}

#[test]
fn lost_update() {
    finds("Two clients read and then write, and one update is lost", |env| {
        let client = |id: usize| env.from_data([(id, false), (id, true)]);
        let steps = client(0).union(client(1)).key_by(|_| ());
        let balances = steps.flat_map_with_state(|(balance, read): &mut (u8, [u8; 2]), step| {
            match step {
                (id, false) => read[id] = *balance,
                (id, true) => *balance = read[id] + 1,
            }
            [*balance]
        });
        assert_eq!(all(balances)?.last(), Some(&2));
        Ok(())
    });
}

#[test]
fn one_order_in_seventy() {
    finds("Only one of 70 orders fails: strict alternation", |env| {
        let both = env.from_data(['a'; 4]).union(env.from_data(['b'; 4]));
        assert_ne!(String::from_iter(all(both)?), "babababa");
        Ok(())
    });
}

#[test]
fn three_parties() {
    finds("A cancellation comes between a reservation and its payment, of three inputs", |env| {
        let [a, b, c] = ["reserve", "cancel", "pay"].map(|event| env.from_data([event]));
        assert_ne!(all(c.union(b).union(a))?, ["reserve", "cancel", "pay"]);
        Ok(())
    });
}

#[test]
fn one_input_far_ahead() {
    finds("A buffer overflows when one input is 150 records ahead", |env| {
        let steps = env.from_data([-1; 200]).union(env.from_data([1; 200]));
        let leads = all(steps.key_by(|_| ()).reduce(|lead, step| lead + step))?;
        assert!(leads.iter().all(|&lead| lead < 150), "the buffer overflowed");
        Ok(())
    });
}

#[test]
fn rule_after_record() {
    finds("A record is checked before a broadcast rule that was sent first", |env| {
        let ((ban, bans), (say, words)) = (env.set_parallelism(2).input(), env.input());
        let allowed = words
            .connect_broadcast(bans, |banned: &mut HashSet<u8>, word| _ = banned.insert(word))
            .process(|word: u8, cx| {
                if !cx.broadcast_state().contains(&word) {
                    cx.push(word);
                }
            });
        let mut allowed = allowed.collect_async();
        let job = env.execute_async()?;
        ban.send(1)?;
        say.send_all([1, 2])?;
        job.barrier()?;
        assert_that(allowed.try_drain()?).equals([2]);
        Ok(())
    });
}

#[test]
fn watermark_after_union() {
    finds("Timestamps are assigned after a `union`, so the slower input is late", |env| {
        let times = env.from_data([1, 12, 23]).union(env.from_data([24, 25]));
        let stamped = times.assign_timestamps(|&time| time, Watermarks::monotonic());
        all(stamped.window_all(Tumbling::of(Duration::from_millis(10))).count()).map(drop)
    });
}

#[test]
fn timer_against_record() {
    finds("A timeout fires before a reply, if another input's watermark comes first", |env| {
        let ((a, requests), (b, replies)) = (env.timed_input(), env.timed_input());
        let alerts = requests.union(replies).key_by(|_: &bool| ()).process_with_timers(
            |replied: &mut Option<()>, is_reply, cx| match is_reply {
                true => *replied = Some(()),
                false => cx.register_event_time_timer(10),
            },
            |replied, _, cx| cx.push(replied.is_some()),
        );
        let mut alerts = alerts.collect_async();
        let job = env.execute_async()?;
        a.send_at(false, 0)?;
        a.watermark(10);
        b.watermark(10);
        b.send_at(true, 11)?;
        job.barrier()?;
        assert_that(alerts.try_drain()?).equals([true]);
        Ok(())
    });
}

#[test]
fn order_after_rebalance() {
    finds("A `reduce` that depends on order follows a `rebalance`", |env| {
        let letters = env.set_parallelism(2).from_data(["a", "b", "c"]).rebalance();
        let joined = letters.map(String::from).key_by(|_| ()).reduce(|a, b| a + &b);
        assert_eq!(all(joined)?[2], "abc");
        Ok(())
    });
}

#[test]
fn state_in_a_closure() {
    finds("A closure counts per subtask what should be counted per key", |env| {
        let mut counts = HashMap::new();
        let keys = env.set_parallelism(2).from_data(['a', 'b', 'a', 'b']);
        let counted = keys.map(move |key| *counts.entry(key).and_modify(|n| *n += 1).or_insert(1));
        assert_that(all(counted)?).equals_in_any_order([1, 1, 2, 2]);
        Ok(())
    });
}

#[test]
fn order_of_a_parallel_sink() {
    finds("A test expects the subtasks of a sink to write in order", |env| {
        assert_eq!(all(env.set_parallelism(2).from_sequence(0..4))?, [0, 1, 2, 3]);
        Ok(())
    });
}

#[test]
fn diamond() {
    finds("One branch of a cloned stream is taken to be the quicker", |env| {
        let ids = env.from_data(0..2);
        let events = all(ids.clone().map(|id| (id, "put")).union(ids.map(|id| (id, "get"))))?;
        let place = |event| events.iter().position(|&other| other == event);
        assert!(place((1, "put")) < place((1, "get")), "a get missed");
        Ok(())
    });
}

#[test]
fn unordered_lookups() {
    finds("Unordered lookups are taken to answer in order", |env| {
        let lookup = |n| async move { Ok::<_, BoxError>(n) };
        let answers = env.from_data(0..3).map_async_unordered(3, Duration::MAX, lookup);
        assert_that(all(answers)?).equals(0..3);
        Ok(())
    });
}

#[cfg(feature = "checkpoints")]
#[test]
fn state_outside_the_checkpoint() {
    finds("A counter in a closure starts again after a crash", |env| {
        let letters = |letter| env.simulate_crashes().from_data([letter; 4]).replayable();
        let mut count = 0;
        let numbered = letters('a').union(letters('b')).map(move |_| {
            count += 1;
            count
        });
        assert_that(all(numbered)?).equals(1..=8);
        Ok(())
    });
}
