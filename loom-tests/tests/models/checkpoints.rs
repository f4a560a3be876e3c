//! Models of the coordinator, as it leads two workers from a drain to a commit.

use catchment::modelled::Relay;
use loom_tests::model;

#[test]
fn a_record_in_flight_reaches_its_receiver_before_the_checkpoint_that_suspends() {
    for publishes_on_a_thread in [false, true] {
        model(1, move || {
            let log = Relay::start(true, publishes_on_a_thread).join().unwrap();
            assert_eq!(log.published, [[1, 1]]);
            assert_eq!(log.committed, 1);
            assert!(!log.has_ended);
        });
    }
}

#[test]
fn a_request_is_met_once_a_consistent_checkpoint_is_committed() {
    model(1, || {
        let relay = Relay::start(false, false);
        assert_eq!(relay.checkpoint().unwrap().committed, 1);
        relay.suspend();
        let log = relay.join().unwrap();
        assert!(log.published.iter().all(|[sent, received]| sent == received), "{log:?}");
        assert_eq!((log.published.len(), log.committed), (2, 2));
        assert!(!log.has_ended);
    });
}
