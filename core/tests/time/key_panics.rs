use std::panic::{AssertUnwindSafe, catch_unwind};

use catchment_core::ops::window::{Options, sum};
use catchment_core::ops::{admit_all, flat_map_with_state, keyed_process};
use catchment_core::plumbing::{Context, Element, Operator, Outlet};
use catchment_core::windows::{Assigner, Count, Tumbling};
use catchment_core::{ByValue, KeySelector};

use crate::support::{batch, feed, ms, record, watermark};

const POISON: i64 = -1;

fn fussy() -> impl KeySelector<i64, Key = i64, Borrowed = i64> {
    ByValue(|&key: &i64| if key == POISON { panic!("a bad key") } else { key })
}

/// How many records come out of `elements`, whose last key panics. The operator first gets so many
/// keys that it looks ahead.
fn emitted_before_a_panic<U>(
    mut operator: impl Operator<i64, U>,
    elements: impl IntoIterator<Item = Element<i64>>,
) -> usize {
    feed(&mut operator, (0..150_000).map(|key| record(key, 10))).unwrap();
    let mut input = batch(elements.into_iter().chain([record(POISON, 10)]));
    let mut out = Outlet::new(1024);
    let call = || operator.process(&mut input, &mut out, &Context::default());
    assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
    out.batch().records().len()
}

#[test]
fn a_panic_in_a_key_function_loses_no_earlier_record() {
    let earlier = || (0..100).map(|key| record(key, 10));
    let rolling = flat_map_with_state(fussy(), |_: &mut u64, key| [key]);
    assert_eq!(emitted_before_a_panic(rolling, earlier()), 100);

    let remember = |state: &mut Option<()>, key| state.replace(()).map(|()| key);
    let process = keyed_process(
        admit_all(),
        fussy(),
        |state, key, cx| cx.extend(remember(state, key)),
        |_, _, _| (),
    );
    assert_eq!(emitted_before_a_panic(process, earlier()), 100);

    let pairs = Count::of(2).operator(fussy(), sum(|_| 1), Options::default()).unwrap();
    assert_eq!(emitted_before_a_panic(pairs, earlier()), 100);

    let mut windows =
        Tumbling::of(ms(10)).operator(fussy(), sum(|_| 1), Options::default()).unwrap();
    feed(&mut windows, [record(0, 0)]).unwrap();
    assert_eq!(emitted_before_a_panic(windows, earlier().chain([watermark(9), record(0, 10)])), 1);
}
