//! Mistakes in building a job.

use catchment::{Collector, Environment, JobError, Misuse, OutputTag, Watermarks};

use crate::support::within_deadline;

/// The mistake that `build` makes, and its message. An innocent output gets the same error, and
/// the environment works again afterwards.
fn mistake(build: impl FnOnce(&Environment) + Send + 'static) -> (Misuse, String) {
    let (sender, receiver) = std::sync::mpsc::channel();
    within_deadline(move || {
        let env = Environment::new();
        build(&env);
        let mut innocent = env.from_data([1]).collect_async();
        let error = env.execute().unwrap_err();
        assert_eq!(innocent.try_to_vec().unwrap_err().to_string(), error.to_string());

        env.set_parallelism(1).set_batch_size(1).set_queue_capacity(1);
        assert_eq!(env.from_data([2]).execute_and_collect()?.try_to_vec()?, [2]);
        Ok(sender.send(error)?)
    });
    match receiver.recv().unwrap() {
        ref error @ JobError::Invalid { ref misuse, .. } => (misuse.clone(), error.to_string()),
        error => panic!("{error}"),
    }
}

#[test]
fn parallelism_must_be_in_range() {
    for given in [0, 257, usize::MAX] {
        let (misuse, _) = mistake(move |env| _ = env.set_parallelism(given));
        assert!(matches!(misuse, Misuse::Parallelism { given: g, max: 256 } if g == given));

        let (_, message) = mistake(move |env| {
            env.from_data([1]).map(|n| n).set_parallelism(given).name("wide").for_each(drop);
        });
        assert!(message.starts_with("`wide` (") && message.ends_with(&format!("not {given}")));
    }
    let (misuse, message) = mistake(|env| _ = env.from_iter([1]).set_parallelism(2).for_each(drop));
    assert!(message.ends_with("it runs as one subtask, so its parallelism cannot be 2"));
    assert!(matches!(misuse, Misuse::Parallelism { given: 2, max: 1 }));
}

#[test]
fn settings_must_be_in_range() {
    assert!(mistake(|env| _ = env.set_batch_size(0)).1.contains("batch size"));
    for capacity in [0, usize::MAX] {
        assert!(
            mistake(move |env| _ = env.set_queue_capacity(capacity)).1.contains("queue capacity")
        );
    }
}

#[test]
fn a_job_needs_a_sink() {
    let env = Environment::new();
    for _ in 0..2 {
        assert!(matches!(env.execute(), Err(JobError::Invalid { misuse: Misuse::NoSink, .. })));
        let _unfinished = env.from_data([1]).map(|n| n + 1);
    }
}

#[test]
fn streams_of_two_environments_cannot_be_combined() {
    for ours_first in [true, false] {
        let (misuse, _) = mistake(move |env| {
            let (ours, theirs) = (env.from_data([1]), Environment::new().from_data([2]));
            if ours_first { ours.union(theirs) } else { theirs.union(ours) }.for_each(drop);
        });
        assert!(matches!(misuse, Misuse::ForeignStream));
    }
}

#[test]
fn a_stream_of_an_executed_job_cannot_be_used() {
    for usage in 0..4 {
        let (misuse, _) = mistake(move |env| {
            let old = env.from_data([1]).map(|n| n).map(|n| n);
            old.clone().for_each(drop);
            env.execute().unwrap();
            match usage {
                0 => drop(old.for_each(drop)),
                1 => drop(old.name("late")),
                2 => drop(env.from_data([1]).union(old)),
                _ => assert!(old.collect_async().next().unwrap().is_err()),
            }
        });
        assert!(matches!(misuse, Misuse::StaleStream));
    }
}

#[test]
fn a_collector_takes_one_stream_and_keeps_it() {
    let (misuse, _) = mistake(|env| {
        let mut collector = Collector::new();
        env.from_data([1]).collect_async_into(&collector);
        env.execute().unwrap();
        env.from_data([2]).collect_async_into(&collector);
        assert_eq!(collector.output().unwrap().try_to_vec().unwrap(), [1]);
    });
    assert!(matches!(misuse, Misuse::CollectorReused));
}

#[test]
fn options_and_side_outputs_need_an_operator_that_has_them() {
    const TAG: OutputTag<u8> = OutputTag::new("tag");
    let (_, message) = mistake(|env| drop(env.from_data([1]).rebalance().set_parallelism(2)));
    assert!(message.starts_with("`set_parallelism`") && message.contains("directly follow"));
    assert!(mistake(|env| drop(env.from_data([1]).side_output(TAG))).1.contains("no side outputs"));
    let (_, message) = mistake(|env| {
        let stream = env.from_data([1]).flat_map_into(|n, out| out.push(n));
        drop((stream.side_output(TAG), stream.side_output(TAG)));
    });
    assert!(message.contains("read already"));
}

#[test]
fn late_data_can_be_read_only_if_it_is_sent() {
    const LATE: OutputTag<u8> = OutputTag::new("late");
    let keyed = |env: &Environment| {
        env.from_data([1_u8]).assign_timestamps(|_| 0, Watermarks::monotonic()).key_by(|&n| n)
    };
    let (_, window) =
        mistake(move |env| drop(keyed(env).count_window(1).count().side_output(LATE)));
    let (_, join) = mistake(move |env| {
        drop(keyed(env).interval_join(keyed(env), 0..=0).apply(|_, _| ()).side_output(LATE));
    });
    assert!(window.contains("side_output_late_data") && join.contains("side_output_late_data"));
}
