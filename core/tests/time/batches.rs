use std::collections::VecDeque;

use catchment_core::plumbing::{Batch, Element, Mark};
use proptest::prelude::*;

use crate::support::{batch, record, watermark};

fn is_mark<T>(element: &Element<T>) -> bool {
    matches!(element, Element::Mark(_))
}

/// Applies each step to a batch and to a queue of elements.
fn check<T: Clone + PartialEq + std::fmt::Debug>(steps: &[(u8, usize)], make: fn(i64) -> T) {
    let mut real = Batch::new();
    let mut model = VecDeque::new();
    for (time, &(step, count)) in (0..).zip(steps) {
        match step {
            0..=3 => {
                real.push(make(time), Some(time));
                model.push_back(record(make(time), time));
            }
            4 => {
                real.mark(Mark::Watermark(time));
                model.push_back(watermark(time));
            }
            5 => {
                let more = [record(make(time), time), watermark(time)];
                real.append(&mut batch(more.clone()));
                model.extend(more);
            }
            6 => assert!(real.drain().take(count).eq(model.drain(..count.min(model.len())))),
            _ => {
                let mut front = batch([record(make(-1), -1)]);
                real.move_front(count, &mut front);
                let mut records = (0..model.len()).filter(|&at| !is_mark(&model[at]));
                let moved = records.nth(count).unwrap_or(model.len());
                assert!(front.drain().skip(1).eq(model.drain(..moved)));
            }
        }
        let mut copy = Batch::new();
        copy.extend_from(&real);
        assert_eq!(copy.first_timestamp(), real.first_timestamp());
        assert_eq!(copy.watermark(), real.watermark());
        assert!(copy.drain().eq(model.iter().cloned()));
        assert_eq!((real.len(), real.is_empty()), (model.len(), model.is_empty()));
        let first_mark = model.iter().position(is_mark).unwrap_or(model.len());
        assert_eq!(real.records_before_mark(0), first_mark);
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_batch_is_a_queue_of_elements(steps in prop::collection::vec((0..8_u8, 0..4_usize), 0..80)) {
        check(&steps, |time| time.to_string());
        check(&steps, |_| ());
    }
}

#[test]
fn taking_the_front_leaves_the_rest_where_it_is() {
    let mut whole = batch((0..100).flat_map(|n| [record(n, n), watermark(n)]));
    let buffer = whole.records().as_ptr();
    whole.move_front(10, &mut Batch::new());
    assert_eq!(whole.records().as_ptr(), buffer.wrapping_add(10));
    assert_eq!(whole.drain().take(10).count(), 10);
    assert_eq!(whole.records().as_ptr(), buffer.wrapping_add(15));

    whole.drain().for_each(drop);
    whole.push(0, None);
    assert_eq!(whole.records().as_ptr(), buffer, "the buffer is used again");
}
