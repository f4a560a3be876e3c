//! How much a worker does at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use catchment::Environment;

use crate::support::{eventually, on_every_engine, within_deadline};

#[test]
fn slow_user_code_gets_one_record_at_a_time() {
    within_deadline(|| {
        let (env, slow) = (Environment::inline(), Arc::new(AtomicBool::new(false)));
        let is_slow = slow.clone();
        let numbers = env.set_batch_size(16).generate(|_, _| 0_u64..).map(move |n| {
            let start = Instant::now();
            eventually(|| !is_slow.load(Relaxed) || start.elapsed() > Duration::from_millis(1));
            n
        });
        numbers.for_each(drop);
        let job = env.execute_async()?;
        let step = || {
            let before = job.operator("map").records_in;
            job.step();
            job.operator("map").records_in - before
        };
        eventually(|| step() == 16);
        slow.store(true, Relaxed);
        step();
        assert_eq!([(); 20].map(|()| step()), [1; 20]);
        Ok(())
    });
}

#[test]
fn a_rare_record_leaves_a_worker_that_is_never_idle() {
    on_every_engine(|env| {
        let rare = env.set_parallelism(2).generate(|_, _| 0_u64..).filter(|&n| n == 7).rebalance();
        assert_eq!(rare.execute_and_collect()?.wait_for(2)?, [7, 7]);
        Ok(())
    });
}
