//! The operator that makes watermarks.

use catchment_core::Either;
use catchment_core::ops::assign_timestamps;
use catchment_core::plumbing::{Element, LegalMarks, Mark};
use catchment_core::time::{WatermarkGenerator, Watermarks};

use crate::job::{Traits, check};
use crate::subtask::{Subtask, boxed};
use crate::{In, inner, ms};

fn assign(watermarks: Watermarks<impl WatermarkGenerator<In> + 'static>) -> Box<dyn Subtask> {
    // Time rises, with some jumps ahead.
    let timestamp =
        |input: &In| if inner(input).1 < 300 { inner(input).1 % 100 } else { inner(input).1 };
    boxed(assign_timestamps(timestamp, watermarks).unwrap())
}

fn resumed(mut subtask: Box<dyn Subtask>, watermark: i64, is_idle: bool) -> Box<dyn Subtask> {
    let mut marks = LegalMarks::new();
    marks.catch_up(watermark, is_idle, &mut drop);
    subtask.resume(marks, None).unwrap();
    subtask
}

#[test]
fn rules_go_on_where_they_were() {
    let traits = Traits { makes_watermarks: true, ..Traits::default() };
    let lag = || Watermarks::bounded_out_of_orderness(ms(3));
    check("watermarks", traits, &|| assign(lag()));
    check("watermarks with a maximum jump", traits, &|| assign(lag().with_max_jump(ms(4))));
    #[cfg(feature = "checkpoints")]
    for expected in [1, 3] {
        let key = |input: &In| inner(input).0;
        check("watermarks per partition", traits, &|| {
            assign(lag().per_partition(expected, key).persist())
        });
        check("watermarks with a maximum jump per partition", traits, &|| {
            assign(lag().with_max_jump(ms(4)).per_partition(expected, key).persist())
        });
    }
}

#[test]
fn partitions_cannot_be_saved_without_persist() {
    let watermarks = Watermarks::monotonic().per_partition(2, |input: &In| inner(input).0);
    assert!(!watermarks.can_be_saved());
    assert!(assign(watermarks).save().unwrap_err().to_string().contains("`persist`"));
}

#[test]
fn the_saved_marks_come_before_all_else() {
    let mut subtask = resumed(assign(Watermarks::monotonic()), 7, true);
    assert_eq!(subtask.wake_at(), Some(i64::MIN));
    let emitted = subtask.call(Some(&[Element::Record(Either::Left((0, 3)), None)]), 0);
    assert_eq!(emitted[..3], [Mark::Watermark(7), Mark::Idle, Mark::Active].map(Element::Mark));
    assert!(matches!(emitted[3..], [Element::Record(_, Some(3))]));
}

#[test]
fn silence_counts_from_the_restore() {
    let watermarks = Watermarks::monotonic().advancing_after(ms(10)).with_idleness(ms(50));
    let mut subtask = resumed(assign(watermarks), 7, false);
    let emitted = [1000, 1010, 1015, 1050].map(|now| subtask.call(Some(&[]), now));
    let marks = [Mark::Watermark(7), Mark::Watermark(12), Mark::Watermark(47), Mark::Idle];
    assert_eq!(emitted.concat(), marks.map(Element::Mark));
}
