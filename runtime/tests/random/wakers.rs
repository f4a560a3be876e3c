//! What a job does with the wakers and sources that it is given.

use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use catchment::{
    BoxError, Buffering, Environment, Input, JobHandle, Source, SourceOutput, SourceStatus,
};

use crate::with_deadline;

/// Looks at the job when it is woken, as an executor that polls at once would.
struct Nosy(JobHandle);

impl Wake for Nosy {
    fn wake(self: Arc<Self>) {
        self.0.status();
    }
}

#[test]
fn a_waker_may_use_the_job() {
    with_deadline(|_| {
        let env = Environment::inline();
        env.set_buffering(Buffering::bounded(1));
        let mut numbers = env.from_sequence(0..9).collect_async();
        let job = env.execute_async().unwrap();
        while job.step() {}

        let waker = Waker::from(Arc::new(Nosy(job.clone())));
        let mut ended = job.clone().into_future();
        assert!(ended.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        // A new waiter wakes the stalled worker, and so whoever may have to step it.
        assert!(job.wait_timeout(Duration::ZERO).unwrap().is_none());
        assert_eq!(numbers.try_to_vec().unwrap(), Vec::from_iter(0..9));
    });
}

#[test]
fn a_waker_may_use_an_input() {
    struct Closer(Input<u8>);

    impl Wake for Closer {
        fn wake(self: Arc<Self>) {
            self.0.close();
        }
    }

    with_deadline(|_| {
        let env = Environment::inline();
        let (input, numbers) = env.input();
        let mut numbers = numbers.collect_async();
        let job = env.execute_async().unwrap();
        while job.step() {}

        let (waker, mut ended) = (Waker::from(Arc::new(Closer(input.clone()))), job.into_future());
        assert!(ended.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        input.send(7).unwrap();
        assert_eq!(numbers.try_to_vec().unwrap(), [7]);
    });
}

#[test]
fn a_wait_that_is_given_up_leaves_no_waker_behind() {
    for env in [Environment::new(), Environment::inline()] {
        let (_input, numbers) = env.input::<u8>();
        numbers.for_each(drop);
        let job = env.execute_async().unwrap();
        let nosy = Arc::new(Nosy(job.clone()));
        let waker = Waker::from(nosy.clone());
        assert!(job.into_future().as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        drop(waker);
        assert_eq!(Arc::strong_count(&nosy), 1);
    }
}

#[test]
fn a_pending_source_is_not_read_again_after_its_job() {
    /// Reports each read.
    struct Silent(mpsc::Sender<()>);

    impl Source for Silent {
        type Item = u8;

        fn read(&mut self, _: &mut SourceOutput<'_, u8>) -> Result<SourceStatus, BoxError> {
            self.0.send(())?;
            Ok(SourceStatus::Pending)
        }
    }

    with_deadline(|_| {
        let (env, (sender, reads)) = (Environment::new(), mpsc::channel());
        env.add_source(|_, _| Ok(Silent(sender))).for_each(drop);
        let job = env.execute_async().unwrap();
        reads.recv().unwrap();
        job.barrier().unwrap();
        job.stop();
        job.wait().unwrap();
        assert_eq!(reads.iter().count(), 0);
    });
}
