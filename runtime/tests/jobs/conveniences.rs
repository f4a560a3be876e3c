//! Errors of other types, default names, and stateless operators on a keyed stream.

use std::time::Duration;

use anyhow::{Context, ensure};
use catchment::{DataStream, DataStreamSink, Environment, TimeDomain};

use crate::support::{on_every_engine, sorted};

fn check(n: u8) -> anyhow::Result<u8> {
    ensure!(n > 1, "too small");
    Ok(n)
}

#[test]
fn an_anyhow_error_fails_the_job_from_any_function() {
    let ends: [fn(DataStream<u8>) -> DataStreamSink; 7] = [
        |s| s.try_map(check).for_each(drop),
        |s| s.try_for_each(|n| check(n).map(drop)),
        |s| s.process_with(|_, _| check(0), |_, n, cx| cx.push(n)).for_each(drop),
        |s| s.process_with(|_, _| check(2), |_, n, cx| check(n).map(|n| cx.push(n))).for_each(drop),
        |s| {
            let expiring =
                s.key_by(|&n| n).expire_state(Duration::from_secs(1), TimeDomain::ProcessingTime);
            expiring
                .process(|_: &mut Option<()>, n, cx| check(n).map(|n| cx.push(n)))
                .for_each(drop)
        },
        |s| s.try_flat_map_into(|n, out| Ok(check(n).map(|n| out.push(n))?)).for_each(drop),
        |s| {
            let checked = s.key_by(|&n| n).process(|last: &mut Option<u8>, n, cx| {
                cx.push(last.replace(n).context("too small")?);
                Ok(())
            });
            checked.for_each(drop)
        },
    ];
    for end in ends {
        let env = Environment::inline();
        end(env.from_data([1]));
        assert_eq!(env.execute().unwrap_err().failure().unwrap().message, "too small");
    }
}

#[test]
fn default_names_are_distinct() {
    let env = Environment::inline();
    let _unused = env.from_data([0]).map(|n| n);
    let numbers = env.from_data([1]).map(|n| n).map(|n| n).map(|n| n).name("map 2").map(|n| n);
    numbers.clone().for_each(drop);
    numbers.try_for_each(|_| Ok::<(), String>(())).name("for_each");
    let result = env.execute().unwrap();
    let names = Vec::from_iter(result.operators.iter().map(|metrics| &*metrics.operator.name));
    assert_eq!(names, ["from_data", "map", "map 3", "map 2", "map 4", "for_each 2", "for_each"]);
}

#[test]
fn the_plan_and_errors_use_the_same_names() {
    let env = Environment::inline();
    env.from_data([2]).try_map(check).map(|n| n - 1).try_map(check).for_each(drop);
    assert!(env.plan().contains("try#95;map 2"), "{}", env.plan());
    assert_eq!(&*env.execute().unwrap_err().failure().unwrap().operator.name, "try_map 2");
}

#[test]
fn stateless_operators_on_a_keyed_stream_get_all_of_a_key() {
    on_every_engine(|env| {
        let keyed = env.set_parallelism(3).from_sequence(0..60).key_by(|n| n % 5);
        // Each subtask has a copy of its own, so a key that two of them got would come twice.
        let mut seen = [false; 5];
        let mut is_new = move |n: u64| !std::mem::replace(&mut seen[n as usize % 5], true);
        let mut firsts = [
            keyed.clone().map(move |n| is_new(n).then_some(n)).filter_map(|n| n),
            keyed.clone().filter(move |&n| is_new(n)),
            keyed.flat_map(move |n| is_new(n).then_some(n)),
        ]
        .map(|firsts| firsts.map(|n| n % 5).collect_async());
        env.execute()?;
        for firsts in &mut firsts {
            assert_eq!(sorted(firsts.try_to_vec()?), [0, 1, 2, 3, 4]);
        }
        Ok(())
    });
}
