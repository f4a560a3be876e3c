//! Models of the channels between two workers, and of the count of what is in flight.

use std::sync::Arc;
use std::task::Waker;

use catchment::modelled::{Channel, Flight, Parker, Received};
use catchment_core::ByValue;
use catchment_core::ops::{flat_map, flat_map_with_state};
use catchment_core::plumbing::{
    Batch, Context, InTurn, Operator, Outlet, Resolution, Route, Spread,
};
use loom::thread;
use loom_tests::model;

use crate::support::park_until;

/// The wakers of a channel from `sender` to `receiver`.
fn between(sender: &Parker, receiver: &Parker) -> [Waker; 2] {
    [sender.waker().clone(), receiver.waker().clone()]
}

/// Sleeps until there is a parcel, or the end.
fn receive(channel: &Channel<u8>, parker: &Parker) -> Option<u8> {
    let mut parcel = None;
    park_until(parker, || channel.receive(|next| parcel = Some(*next)) != Received::Nothing);
    parcel
}

#[test]
fn every_parcel_arrives_in_order_and_then_the_end() {
    for (capacity, last_ends_it) in [(1, false), (2, false), (1, true)] {
        model(3, move || {
            let [sender, receiver] = [(); 2].map(|()| Parker::new());
            let flight = Flight::new();
            let channel =
                Arc::new(Channel::new(capacity, flight.clone(), between(&sender, &receiver)));
            let sending = channel.clone();
            thread::spawn(move || {
                for parcel in 1..=3 {
                    let is_last = parcel == 3 && last_ends_it;
                    park_until(&sender, || sending.send(1, is_last, |_| parcel));
                }
                sending.end();
            });
            let parcels = [(); 4].map(|()| receive(&channel, &receiver));
            assert_eq!(parcels, [Some(1), Some(2), Some(3), None]);
            assert!(flight.is_below(1));
        });
    }
}

#[test]
fn a_close_wakes_the_sender_and_leaves_nothing_in_flight() {
    model(3, || {
        let sender = Parker::new();
        let flight = Flight::new();
        let channel = Arc::new(Channel::new(1, flight.clone(), between(&sender, &Parker::new())));
        let receiver = channel.clone();
        thread::spawn(move || receiver.close());
        for parcel in [1_u8, 2] {
            park_until(&sender, || channel.send(5, false, |_| parcel) || channel.is_closed());
        }
        assert!(channel.is_closed(), "the second parcel had no room");
        park_until(&sender, || flight.is_below(1));
    });
}

#[test]
fn a_sender_wakes_when_both_its_channels_have_landed() {
    model(2, || {
        let [sender, receiver] = [(); 2].map(|()| Parker::new());
        let flight = Flight::new();
        let [read, closed] = [receiver.clone(), Parker::new()]
            .map(|receiver| Arc::new(Channel::new(1, flight.clone(), between(&sender, &receiver))));
        let (reading, closing) = (read.clone(), closed.clone());
        thread::spawn(move || assert_eq!(receive(&reading, &receiver), Some(1)));
        thread::spawn(move || closing.close());
        assert!(read.send(3, false, |_| 1));
        closed.send(4, false, |_| 2);
        park_until(&sender, || flight.is_below(1));
    });
}

/// Mapping in place, `flat_map` and routing all write to a batch's buffer through a pointer.
#[test]
fn records_that_were_written_through_pointers_arrive() {
    model(2, || {
        let [sender, receiver] = [(); 2].map(|()| Parker::new());
        let channel = Arc::new(Channel::new(1, Flight::new(), between(&sender, &receiver)));
        let sending = channel.clone();
        thread::spawn(move || {
            let (mut doubled, mut out) = (Batch::new(), Outlet::new(usize::MAX));
            doubled.append_mapped(&mut Batch::from(Vec::from_iter(0..64_u32)), |n| 2 * n);
            flat_map(|n| [n, n + 1]).process(&mut doubled, &mut out, &Context::default()).unwrap();
            let mut targets = [Batch::new(), Batch::new()];
            InTurn(0).route(out.batch(), &mut targets, &mut Spread::new(Resolution::all()));
            let [_, odd] = targets;
            assert!(sending.send(64, true, |_| odd));
        });
        let mut odd = Batch::new();
        park_until(&receiver, || channel.receive(|sent| odd.append(sent)) == Received::Parcel);
        assert_eq!(odd.records(), Vec::from_iter((1..128).step_by(2)));
    });
}

/// A table of keyed state is its thread's alone, and moves with its operator.
#[test]
fn keyed_state_that_one_thread_has_grown_serves_the_next() {
    model(3, || {
        let mut counts =
            flat_map_with_state(ByValue(|n: &u32| n.to_string()), |count: &mut u32, _| {
                *count += 1;
                [*count]
            });
        let mut count_all = move || {
            let (mut keys, mut out) = (Batch::from(Vec::from_iter(0..40)), Outlet::new(128));
            counts.process(&mut keys, &mut out, &Context::default()).unwrap();
            out.batch().records().to_vec()
        };
        assert_eq!(count_all(), [1; 40]);
        assert_eq!(thread::spawn(count_all).join().unwrap(), [2; 40]);
    });
}
