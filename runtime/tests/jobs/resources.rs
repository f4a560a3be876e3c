//! A resource per subtask.

use std::sync::mpsc::{Sender, channel};
use std::thread::{self, ThreadId};

use catchment::{BoxError, OutputTag, Watermarks};

use crate::support::{DEADLINE, on_every_engine, sorted};

/// It is not `Clone`, and reports its subtask and its number of uses when it is dropped.
struct Connection {
    subtask: usize,
    thread: ThreadId,
    uses: u64,
    closed: Sender<(usize, u64)>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        _ = self.closed.send((self.subtask, self.uses));
    }
}

fn opener(
    closed: Sender<(usize, u64)>,
) -> impl FnOnce(usize, usize) -> Result<Connection, BoxError> + Clone {
    |subtask, _| Ok(Connection { subtask, thread: thread::current().id(), uses: 0, closed })
}

#[test]
fn each_subtask_opens_one_on_its_own_thread_even_with_no_records() {
    on_every_engine(|env| {
        let (closed, reports) = channel();
        let routed = env.set_parallelism(3).from_sequence(0..100).key_by(|_| ()).into_stream();
        let used = routed.process_with(opener(closed), |connection, n, cx| {
            assert_eq!(connection.thread, thread::current().id());
            assert_eq!(connection.subtask, cx.subtask());
            connection.uses += 1;
            cx.push(n.to_string());
        });
        let mut used = used.collect_async();
        env.execute()?;
        assert_eq!(used.try_to_vec()?.len(), 100);
        let (subtasks, uses) = reports.try_iter().unzip();
        assert_eq!((sorted(subtasks), sorted(uses)), (vec![0, 1, 2], vec![0, 0, 100]));
        Ok(())
    });
}

#[test]
fn an_error_in_open_fails_the_job_before_any_record_comes() {
    on_every_engine(|env| {
        let (_input, numbers) = env.set_parallelism(3).input::<u8>();
        let open = |subtask, subtasks| match subtask {
            2 => Err(format!("no connection for the last of {subtasks}")),
            _ => Ok(()),
        };
        numbers.process_with(open, |(), n, cx| cx.push(n)).name("enrich").for_each(drop);
        let error = env.execute_async()?.wait().unwrap_err();
        let failure = error.failure().unwrap();
        assert_eq!((&*failure.operator.name, failure.subtask), ("enrich", 2));
        assert_eq!(failure.message, "no connection for the last of 3");
        Ok(())
    });
}

#[test]
fn it_is_dropped_after_a_stop_or_a_cancel() {
    for is_cancelled in [false, true] {
        on_every_engine(move |env| {
            let (closed, reports) = channel();
            let (input, numbers) = env.input();
            let used = numbers.process_with(opener(closed), |connection, n: u64, cx| {
                connection.uses += n;
                cx.push(n);
            });
            used.for_each(drop);
            let job = env.execute_async()?;
            input.send_all([1, 2])?;
            job.barrier()?;
            assert!(reports.try_recv().is_err());
            if is_cancelled {
                job.cancel()
            } else {
                job.stop()
            }
            assert_eq!(job.wait().is_err(), is_cancelled);
            assert_eq!(reports.recv_timeout(DEADLINE)?, (0, 3));
            Ok(())
        });
    }
}

#[test]
fn the_function_sees_each_watermark_and_has_side_outputs() {
    const LATE: OutputTag<i64> = OutputTag::new("late");
    on_every_engine(|env| {
        let times = env.set_parallelism(2).from_data([5, 9, 3, 10]);
        let on_time = times.assign_timestamps(|&time| time, Watermarks::monotonic()).process_with(
            |_, _| "100".parse::<i64>(),
            |offset, time, cx| match time > cx.current_watermark() {
                true => cx.push(*offset + time),
                false => cx.push_to(LATE, time),
            },
        );
        let mut late = on_time.side_output(LATE).collect_async();
        assert_eq!(sorted(on_time.execute_and_collect()?.try_to_vec()?), [105, 109, 110]);
        assert_eq!(late.try_to_vec()?, [3]);
        Ok(())
    });
}
