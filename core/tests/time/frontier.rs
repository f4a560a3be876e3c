use catchment_core::plumbing::Mark::{Active, Idle, Watermark};
use catchment_core::plumbing::{Batch, Element, Frontier, Mark};
use proptest::prelude::*;

fn send(frontier: &mut Frontier, channel: usize, mark: Mark) -> Vec<Mark> {
    let mut batch = Batch::<()>::new();
    batch.mark(mark);
    frontier.merge(channel, &mut batch);
    let marks = batch.drain().map(|element| match element {
        Element::Mark(mark) => mark,
        Element::Record(..) => unreachable!("no record was sent"),
    });
    marks.collect()
}

fn merged(script: &[(usize, Mark)]) -> Vec<Mark> {
    let mut frontier = Frontier::new(2);
    script.iter().flat_map(|&(channel, mark)| send(&mut frontier, channel, mark)).collect()
}

#[test]
fn inputs_that_go_idle_in_either_order_leave_the_highest_watermark() {
    for (first, second) in [(0, 1), (1, 0)] {
        let script = [(0, Watermark(4)), (1, Watermark(5)), (first, Idle), (second, Idle)];
        assert_eq!(merged(&script), [Watermark(4), Watermark(5), Idle]);
    }
}

#[test]
fn a_finished_input_stops_counting() {
    const END: Mark = Watermark(i64::MAX);
    assert_eq!(merged(&[(0, Idle), (1, END)]), [Idle]);
    assert_eq!(merged(&[(1, Watermark(9)), (1, END), (0, Idle)]), [Idle]);
    let goes_on = [(1, END), (0, Idle), (0, Active), (0, Watermark(5)), (0, END)];
    assert_eq!(merged(&goes_on), [Idle, Active, Watermark(5), END]);
    let is_behind = [(0, Idle), (1, Watermark(10)), (0, Active), (1, END), (0, Watermark(3))];
    assert_eq!(merged(&is_behind), [Watermark(10)]);
}

#[test]
fn an_input_that_comes_back_behind_counts_once_it_has_caught_up() {
    let back = [(0, Idle), (1, Watermark(10)), (0, Active), (0, Watermark(3)), (1, Watermark(12))];
    let caught_up = [(0, Watermark(13)), (1, Watermark(20))];
    assert_eq!(merged(&[&back[..], &caught_up].concat()), [10, 12, 13].map(Watermark));
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    /// The model keeps, as Flink does, a flag per channel that says whether it counts. The channels
    /// send any marks, legal or not.
    #[test]
    fn channels_merge_into_the_legal_stream_of_their_least(
        channels in 1..5_usize,
        steps in prop::collection::vec((0..4_usize, any_mark()), 0..60),
    ) {
        let mut frontier = Frontier::new(channels);
        let mut times = vec![i64::MIN; channels];
        let mut idle = vec![false; channels];
        let mut counts = vec![true; channels];
        let mut watermark = i64::MIN;
        let mut all_idle = false;
        let ends = (0..channels).map(|channel| (channel, Watermark(i64::MAX)));
        for (step, (channel, mark)) in (0..).zip(steps.into_iter().chain(ends)) {
            let channel = channel % channels;
            let mark = match mark {
                Watermark(time) => Watermark(time.saturating_add(step)),
                other => other,
            };
            idle[channel] = mark == Idle;
            if let Watermark(time) = mark {
                times[channel] = times[channel].max(time);
            }
            counts[channel] = !idle[channel] && (counts[channel] || times[channel] >= watermark);

            let was_idle = all_idle;
            let before = watermark;
            let unfinished = Vec::from_iter((0..channels).filter(|&c| times[c] < i64::MAX));
            all_idle = !unfinished.is_empty() && unfinished.iter().all(|&c| idle[c]);
            let target = if unfinished.is_empty() {
                Some(i64::MAX)
            } else if all_idle {
                unfinished.iter().map(|&c| times[c]).max()
            } else {
                unfinished.iter().filter(|&&c| counts[c]).map(|&c| times[c]).min()
            };
            watermark = watermark.max(target.unwrap_or(i64::MIN));
            let expected = [
                (was_idle && !all_idle).then_some(Active),
                (watermark > before).then_some(Watermark(watermark)),
                (all_idle && !was_idle).then_some(Idle),
            ];
            let expected: Vec<_> = expected.into_iter().flatten().collect();
            prop_assert_eq!(send(&mut frontier, channel, mark), expected);
        }
        prop_assert_eq!((watermark, all_idle), (i64::MAX, false));
    }
}

fn any_mark() -> impl Strategy<Value = Mark> {
    prop_oneof![
        20 => (0..12_i64).prop_map(Watermark),
        8 => Just(Idle),
        5 => Just(Active),
        1 => Just(Watermark(i64::MAX)),
    ]
}
