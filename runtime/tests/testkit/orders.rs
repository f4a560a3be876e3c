//! Which orders of arrival the seeds reach, and the exhaustive search against counts that are known.

use std::collections::BTreeSet;
use std::time::Duration;

use catchment::testing::{Coverage, explore_all};
use catchment::windows::Global;
use catchment::{BoxError, CollectingSink, DataStream, Either, Environment, Watermarks};

use crate::support::{Outcome, panic_message, within_deadline};

type Letters = DataStream<char>;
type Merge = fn(Letters, Letters) -> Letters;
type Order = Result<String, BoxError>;

const UNION: Merge = |a, b| a.union(b);
const CONNECT: Merge = |a, b| a.connect(b).map(|(Either::Left(c) | Either::Right(c))| c);
const KEYED: Merge = |a, b| a.union(b).key_by(|_| ()).reduce(|_, latest| latest).set_parallelism(3);

/// Sends each text to an input of its own, and gives the order in which their letters come out.
fn merged(env: &Environment, texts: &[&str], merge: Merge) -> Order {
    let (inputs, streams): (Vec<_>, Vec<_>) = texts.iter().map(|_| env.input()).unzip();
    let mut output = streams.into_iter().reduce(merge).unwrap().collect_async();
    let job = env.execute_async()?;
    for (input, text) in inputs.iter().zip(texts) {
        input.send_all(text.chars())?;
    }
    job.barrier()?;
    Ok(String::from_iter(output.try_drain()?))
}

fn text_of(letters: Letters) -> Order {
    Ok(String::from_iter(letters.execute_and_collect()?.try_to_vec()?))
}

/// Checks that so many seeds give at least `wanted` orders.
fn reaches(wanted: usize, seeds: u64, run: impl Fn(&Environment) -> Order) -> Outcome {
    let mut orders = BTreeSet::new();
    let mut enough = None;
    for seed in 0..seeds {
        orders.insert(run(&Environment::simulated(seed))?);
        enough = enough.or((orders.len() == wanted).then_some(seed + 1));
    }
    println!("{wanted} orders in {enough:?} seeds, and {} in {seeds}", orders.len());
    assert!(enough.is_some(), "{seeds} seeds gave only {orders:?}");
    Ok(())
}

#[test]
fn seeds_reach_all_twenty_orders_of_two_inputs() {
    within_deadline(|| {
        for merge in [UNION, CONNECT, KEYED] {
            reaches(20, 500, |env| merged(env, &["aaa", "bbb"], merge))?;
        }
        reaches(20, 500, |env| text_of(env.from_data(['a'; 3]).union(env.from_data(['b'; 3]))))?;
        reaches(20, 500, |env| {
            text_of(env.set_parallelism(2).generate(|at, _| [['a', 'b'][at]; 3]))
        })
    });
}

#[test]
fn seeds_reach_nine_in_ten_of_the_ninety_orders_of_three_inputs() {
    within_deadline(|| {
        reaches(81, 1000, |env| merged(env, &["aa", "bb", "cc"], UNION))?;
        reaches(81, 1000, |env| merged(env, &["aa", "bb", "cc"], CONNECT))
    });
}

/// The search's verdict, and how many different results it saw.
fn search(run: impl Fn(&Environment) -> Order) -> (Coverage, usize) {
    let mut results = BTreeSet::new();
    let coverage = explore_all(2000, |env| run(env).map(|order| _ = results.insert(order)));
    (coverage.unwrap(), results.len())
}

/// Checks that the search is complete after so many runs, no two of which have the same result.
#[track_caller]
fn has_orders(count: u64, run: impl Fn(&Environment) -> Order) {
    let (coverage, results) = search(run);
    assert!(coverage.is_complete(), "{coverage}");
    assert_eq!((coverage.orders(), results as u64), (count, count));
}

#[track_caller]
fn is_incomplete(reason: &str, run: impl Fn(&Environment) -> Order) {
    let (coverage, _) = search(run);
    assert!(!coverage.is_complete() && coverage.to_string().contains(reason), "{coverage}");
}

#[test]
fn the_search_runs_each_interleaving_once() {
    within_deadline(|| {
        for merge in [UNION, CONNECT, KEYED] {
            has_orders(20, |env| merged(env, &["abc", "xyz"], merge));
            has_orders(90, |env| merged(env, &["ab", "mn", "xy"], merge));
        }
        has_orders(1, |env| merged(env, &["abc"], UNION));
        has_orders(1, |env| merged(env, &["abc", ""], UNION));
        has_orders(24, |env| merged(env, &["a", "b", "c", "d"], UNION));
        has_orders(35, |env| text_of(env.from_data(['a'; 3]).union(env.from_data(['b'; 4]))));
        Ok(())
    });
}

#[test]
fn the_search_covers_subtasks_diamonds_and_side_inputs() {
    within_deadline(|| {
        let letters = |env: &Environment| env.from_data('a'..='f');
        has_orders(90, |env| text_of(letters(&env.set_parallelism(3)).rebalance().map(|c| c)));
        has_orders(20, |env| text_of(env.set_parallelism(2).generate(|at, _| [['a', 'b'][at]; 3])));
        has_orders(6, |env| {
            let both = env.from_data(['a', 'b']);
            text_of(both.clone().map(|c| c.to_ascii_uppercase()).union(both))
        });
        has_orders(3, |env| {
            let others = env.from_data(['x']).union(env.from_data(['y', 'z']));
            text_of(letters(env).read_first().union(others))
        });
        Ok(())
    });
}

#[test]
fn phases_and_jobs_multiply() {
    within_deadline(|| {
        has_orders(6 * 3, |env| {
            Ok(merged(env, &["ab", "xy"], UNION)? + &merged(env, &["a", "xy"], UNION)?)
        });
        has_orders(2 * 2, |env| two_phases(env, true));
        Ok(())
    });
}

fn two_phases(env: &Environment, has_barrier: bool) -> Order {
    let ((a, left), (b, right)) = (env.input(), env.input());
    let mut output = left.union(right).collect_async();
    let job = env.execute_async()?;
    let mut order = String::new();
    for _ in 0..2 {
        a.send('a')?;
        b.send('b')?;
        if has_barrier {
            job.barrier()?;
        }
        order.extend(output.wait_for(1)?);
        order.extend(output.try_drain()?);
    }
    Ok(order)
}

#[test]
fn watermarks_have_places_in_the_order() {
    within_deadline(|| {
        let (coverage, results) = search(|env| {
            let ((a, left), (b, right)) = (env.timed_input(), env.timed_input());
            let seen = left.union(right).process(|c: char, cx| {
                cx.push(if cx.current_watermark() >= 5 { c.to_ascii_uppercase() } else { c })
            });
            let mut seen = seen.collect_async();
            let job = env.execute_async()?;
            a.watermark(5);
            b.watermark(5);
            b.send_at('b', 1)?;
            job.barrier()?;
            Ok(String::from_iter(seen.try_drain()?))
        });
        assert_eq!((coverage.is_complete(), coverage.orders(), results), (true, 3, 2));
        Ok(())
    });
}

#[test]
fn the_search_says_why_it_has_not_covered_everything() {
    within_deadline(|| {
        let within =
            |limit| explore_all(limit, |env| merged(env, &["abc", "xyz"], UNION).map(drop));
        assert!(within(20)?.is_complete());
        assert_eq!((within(19)?.is_complete(), within(19)?.orders()), (false, 19));
        assert!(panic_message(|| within(0)).contains("at least one"));

        let letters = |env: &Environment| env.from_data(['a', 'b']);
        is_incomplete("no barrier", |env| two_phases(env, false));
        is_incomplete("which subtask", |env| text_of(letters(&env.set_parallelism(2)).map(|c| c)));
        is_incomplete("lookups", |env| {
            let lookup = |c| async move { Ok::<_, BoxError>(c) };
            text_of(letters(env).map_async_unordered(2, Duration::MAX, lookup))
        });
        is_incomplete("folds", |env| {
            let numbers = env.set_parallelism(2).from_sequence(0..2).key_by(|_| ());
            text_of(numbers.window(Global).count().map(|_| 'a'))
        });
        is_incomplete("one sink", |env| {
            let sink = CollectingSink::new();
            letters(env).sink_to(&sink);
            letters(env).sink_to(&sink);
            Ok(env.execute().map(|_| String::new())?)
        });
        is_incomplete("job failed", |env| {
            let both = letters(env).union(letters(env)).map(|c| c);
            let failing = both.clone().try_map(|_| Err::<char, _>("boom"));
            Ok(text_of(failing.union(both)).unwrap_err().to_string())
        });

        let mut runs = 0;
        let varying = explore_all(100, |env| {
            runs += 1;
            merged(env, if runs == 1 { &["a", "b", "c"] } else { &["a", "b"] }, UNION).map(drop)
        });
        assert!(varying?.to_string().contains("the same each time"));

        let endless = explore_all(2, |env| {
            let both = env.generate(|_, _| std::iter::repeat('a')).union(letters(env));
            assert!(both.execute_and_collect()?.any(|letter| letter.unwrap() == 'b'));
            Ok(())
        });
        assert!(endless?.to_string().contains("endless"));
        Ok(())
    });
}

/// What a process function behind two inputs with watermarks sees.
fn seen_with_watermarks(env: &Environment) -> Order {
    let stamped = |times: [i64; 2]| {
        env.from_data(times).assign_timestamps(|&time| time, Watermarks::monotonic())
    };
    let both = stamped([1, 5]).union(stamped([3, 4])).key_by(|_| ()).into_stream();
    let seen = both.process(|time, cx| cx.push((time, cx.current_watermark())));
    Ok(format!("{:?}", seen.execute_and_collect()?.try_to_vec()?))
}

#[test]
fn no_seed_gives_a_result_that_a_complete_search_has_missed() {
    within_deadline(|| {
        let mut results = BTreeSet::new();
        let coverage = explore_all(2000, |env| {
            seen_with_watermarks(env).map(|seen| _ = results.insert(seen))
        })?;
        assert!(coverage.is_complete() && results.len() > 6, "{coverage}");
        for seed in 0..500 {
            let seen = seen_with_watermarks(&Environment::simulated(seed))?;
            assert!(results.contains(&seen), "seed {seed} gave {seen}");
        }
        Ok(())
    });
}
