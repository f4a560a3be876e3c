//! Driving an operator by hand.

use std::time::Duration;

use catchment_core::plumbing::{Batch, Context, Element, Mark, Operator, Outlet, Progress};
use catchment_core::{BoxError, Either};

pub(crate) const END: i64 = i64::MAX;

pub(crate) fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn record<T>(record: T, time: i64) -> Element<T> {
    Element::Record(record, Some(time))
}

pub(crate) fn watermark<T>(time: i64) -> Element<T> {
    Element::Mark(Mark::Watermark(time))
}

pub(crate) fn batch<T>(elements: impl IntoIterator<Item = Element<T>>) -> Batch<T> {
    let mut batch = Batch::new();
    for element in elements {
        match element {
            Element::Record(record, time) => batch.push(record, time),
            Element::Mark(mark) => batch.mark(mark),
        }
    }
    batch
}

/// What the operator emits for `elements`.
pub(crate) fn feed<T, U>(
    operator: &mut impl Operator<T, U>,
    elements: impl IntoIterator<Item = Element<T>>,
) -> Result<Vec<Element<U>>, BoxError> {
    let mut input = batch(elements);
    until_done(|out| operator.process(&mut input, out, &Context::default()))
}

/// What the operator emits when its input has ended.
pub(crate) fn end<T, U>(operator: &mut impl Operator<T, U>) -> Result<Vec<Element<U>>, BoxError> {
    until_done(|out| operator.end(out, &Context::default()))
}

fn until_done<U>(
    mut call: impl FnMut(&mut Outlet<U>) -> Result<Progress, BoxError>,
) -> Result<Vec<Element<U>>, BoxError> {
    let mut out = Outlet::new(100);
    let mut emitted = Vec::new();
    for _ in 0..100_000 {
        let progress = call(&mut out)?;
        emitted.extend(out.batch().drain());
        if progress == Progress::Done {
            return Ok(emitted);
        }
    }
    panic!("the operator is never done");
}

pub(crate) fn records<T>(elements: Vec<Element<T>>) -> Vec<T> {
    let records = elements.into_iter().filter_map(|element| match element {
        Element::Record(record, _) => Some(record),
        Element::Mark(_) => None,
    });
    records.collect()
}

pub(crate) fn either_side<T: Copy>(record: &Either<T, T>) -> T {
    let (Either::Left(inner) | Either::Right(inner)) = *record;
    inner
}
