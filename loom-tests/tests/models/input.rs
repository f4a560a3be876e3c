//! Models of the senders that wait for room in an `Input`.

use std::pin::pin;
use std::sync::Arc;
use std::task::Context;

use catchment::modelled::{self, Feed, Parker, Taken};
use catchment::{Input, SendError};
use catchment_collect::engine::Cost;
use catchment_core::plumbing::Batch;
use loom::thread;
use loom_tests::model;

use crate::support::park_until;

/// An input that holds `0..4`, and so is full.
fn full() -> (Input<u8>, Arc<Feed<u8>>) {
    let (input, feed) = modelled::input();
    input.send_all(0..4).unwrap();
    assert!(matches!(input.try_send(4), Err(SendError::Full(4))));
    (input, feed)
}

/// What a worker does: it takes records until the feed ends, and sleeps while there are none.
fn take_to_end(feed: &Feed<u8>) -> Vec<u8> {
    let (parker, mut records) = (Parker::new(), Vec::new());
    loop {
        let mut batch = Batch::new();
        match feed.take(&mut batch, Cost::ZERO, parker.waker()) {
            Taken::Batch { .. } => records.extend(batch.records()),
            Taken::Nothing => parker.park(None),
            Taken::End(_) => return records,
        }
    }
}

fn take_one(feed: &Feed<u8>) {
    let taken = feed.take(&mut Batch::new(), Cost::ZERO, Parker::new().waker());
    assert!(matches!(taken, Taken::Batch { .. }));
}

#[test]
fn a_sender_wakes_for_room_and_the_worker_for_its_record() {
    model(2, || {
        let (input, feed) = full();
        thread::spawn(move || input.send(4).unwrap());
        assert_eq!(take_to_end(&feed), [0, 1, 2, 3, 4]);
    });
}

#[test]
fn two_senders_wake_for_room_for_two() {
    model(2, || {
        let (input, feed) = full();
        let senders = [(input.clone(), 4), (input, 5)]
            .map(|(input, record)| thread::spawn(move || input.send(record).unwrap()));
        take_one(&feed);
        take_one(&feed);
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        assert!(matches!(take_to_end(&feed)[..], [2, 3, 4, 5] | [2, 3, 5, 4]));
    });
}

#[test]
fn a_sender_that_waits_gets_its_record_back_when_the_job_wants_no_more() {
    model(3, || {
        let (input, feed) = full();
        thread::spawn(move || feed.abandon());
        assert!(matches!(input.send(4), Err(SendError::Closed(4))));
    });
}

#[test]
fn an_async_sender_that_has_moved_to_another_task_wakes_that_one() {
    model(3, || {
        let (input, feed) = full();
        let mut send = pin!(input.send_async(4));
        let mut is_sent = |task: &Parker| {
            send.as_mut()
                .poll(&mut Context::from_waker(task.waker()))
                .map(Result::unwrap)
                .is_ready()
        };
        assert!(!is_sent(&Parker::new()));
        thread::spawn(move || take_one(&feed));
        let task = Parker::new();
        park_until(&task, || is_sent(&task));
    });
}
