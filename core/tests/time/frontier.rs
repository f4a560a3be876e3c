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
fn a_finished_input_beside_an_idle_one_ends_event_time() {
    assert_eq!(merged(&[(0, Idle), (1, Watermark(i64::MAX))]), [Watermark(i64::MAX)]);
    assert_eq!(merged(&[(1, Watermark(i64::MAX)), (0, Idle)]), [Watermark(i64::MAX)]);
}

#[test]
fn an_input_that_comes_back_behind_counts_once_it_has_caught_up() {
    let back = [(0, Idle), (1, Watermark(10)), (0, Active), (0, Watermark(3)), (1, Watermark(12))];
    let caught_up = [(0, Watermark(13)), (1, Watermark(20))];
    assert_eq!(merged(&[&back[..], &caught_up].concat()), [10, 12, 13].map(Watermark));
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    /// The model keeps, as Flink does, a flag per channel that says whether it counts.
    #[test]
    fn legal_channels_merge_into_the_legal_stream_of_their_least(
        channels in 1..5_usize,
        steps in prop::collection::vec((0..4_usize, prop::option::weighted(0.7, 1..6_i64)), 0..60),
    ) {
        let mut frontier = Frontier::new(channels);
        let (mut times, mut idle) = (vec![i64::MIN; channels], vec![false; channels]);
        let mut counts = vec![true; channels];
        let (mut watermark, mut all_idle) = (i64::MIN, false);
        let ends = (0..2 * channels).map(|step| (step / 2, Some(i64::MAX)));
        for (channel, rise) in steps.into_iter().chain(ends) {
            let channel = channel % channels;
            let mark = match rise {
                _ if idle[channel] => Active,
                _ if times[channel] == i64::MAX => continue,
                Some(rise) => Watermark(times[channel].max(0).saturating_add(rise)),
                None => Idle,
            };
            idle[channel] = mark == Idle;
            if let Watermark(time) = mark {
                times[channel] = time;
            }
            counts[channel] = !idle[channel] && (counts[channel] || times[channel] >= watermark);

            let (was_idle, before) = (all_idle, watermark);
            all_idle = !idle.contains(&false);
            let least = (0..channels).filter(|&c| counts[c]).map(|c| times[c]).min();
            let target = if all_idle { times.iter().copied().max() } else { least };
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
