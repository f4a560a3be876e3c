use catchment_core::OutputTag;
use catchment_core::plumbing::Mark::{Active, Idle, Watermark};
use catchment_core::plumbing::{Batch, Element, LegalMarks, Mark, Outlet, Resolution};

fn marks_of(batch: &mut Batch<()>) -> Vec<Mark> {
    let marks = batch.drain().filter_map(|element| match element {
        Element::Mark(mark) => Some(mark),
        Element::Record(..) => None,
    });
    marks.collect()
}

#[test]
fn only_legal_marks_are_added() {
    let mut legal = LegalMarks::new();
    let mut batch = Batch::new();
    legal.set_idle(&mut batch, false);
    legal.raise(&mut batch, 5);
    legal.set_idle(&mut batch, true);
    legal.set_idle(&mut batch, true);
    legal.raise(&mut batch, 5);
    assert!(legal.is_idle());
    legal.record(&mut batch, (), None);
    legal.set_idle(&mut batch, true);
    legal.raise(&mut batch, i64::MAX);
    legal.set_idle(&mut batch, true);

    let mut follower = LegalMarks::new();
    follower.follow(&batch);
    assert_eq!(follower, legal);
    assert_eq!([2, 3, 6].map(|mark| batch.records_before_mark(mark)), [0, 1, 1]);
    let expected = [Watermark(5), Idle, Active, Idle, Active, Watermark(i64::MAX)];
    assert_eq!(marks_of(&mut batch), expected);
}

#[test]
fn trailing_marks_squash_to_the_shortest_run() {
    let cases: [(&[Mark], &[Mark]); 7] = [
        (&[Watermark(1), Watermark(2)], &[Watermark(2)]),
        (&[Idle, Active], &[]),
        (&[Active, Idle], &[]),
        (&[Idle, Active, Idle], &[Idle]),
        (&[Active, Idle, Active], &[Active]),
        (&[Idle, Active, Watermark(1), Idle, Active], &[Watermark(1)]),
        (&[Active, Watermark(1), Watermark(2), Idle], &[Active, Watermark(2), Idle]),
    ];
    for (run, shortest) in cases {
        let mut batch = Batch::new();
        batch.mark(Watermark(0));
        batch.push((), None);
        run.iter().for_each(|&mark| batch.mark(mark));
        batch.squash_trailing_marks();
        assert_eq!(batch.marks_len(), 1 + shortest.len());
        assert_eq!(marks_of(&mut batch)[1..], *shortest);
    }
}

#[test]
fn an_outlet_skips_the_watermarks_that_its_readers_cannot_tell_apart() {
    const SIDE: OutputTag<()> = OutputTag::new("side");
    let [one, two, nine, ten, eleven, twelve, thirteen] = [1, 2, 9, 10, 11, 12, 13].map(Watermark);
    let all = [one, two, nine, ten, eleven, Idle, Active, twelve, thirteen];
    let passed_on = |resolution: Resolution| {
        let mut out = Outlet::new(1);
        out.side(SIDE);
        out.skip_watermarks(&resolution);
        all.into_iter().for_each(|mark| out.mark(mark));
        out.catch_up();
        out.catch_up();
        let marks = marks_of(out.batch());
        assert_eq!(marks_of(out.side(SIDE)), marks);
        marks
    };
    assert_eq!(passed_on(Resolution::none().at_records()), all);
    assert_eq!(passed_on(Resolution::none()), [one, eleven, Idle, Active, thirteen]);
    let tens = Resolution::none().with_boundaries(10, 9);
    assert_eq!(passed_on(tens), [one, nine, eleven, Idle, Active, thirteen]);
}
