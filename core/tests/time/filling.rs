//! The loops that write to a batch's buffers directly: routing, mapping in place, `flat_map` and
//! functions that push.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use catchment_core::ByValue;
use catchment_core::ops::{emit, flat_map, try_filter_map};
use catchment_core::plumbing::{
    Batch, ByKey, Context, Element, InTurn, Mark, Operator, Outlet, Resolution, Route, Spread,
};

/// More records than are routed at once, with marks that leave runs of many lengths.
fn elements<T>(is_timed: bool, record: impl Fn(i64) -> T) -> Vec<Element<T>> {
    let mut elements = Vec::new();
    for n in 0..1400 {
        elements.push(Element::Record(record(n), is_timed.then_some(n)));
        if [0, 1, 64, 128, 193, 1399].contains(&n) {
            elements.push(Element::Mark(Mark::Watermark(n)));
        }
    }
    elements
}

fn batch<T>(elements: impl IntoIterator<Item = Element<T>>) -> Batch<T> {
    let mut batch = Batch::new();
    for element in elements {
        match element {
            Element::Record(record, time) => batch.push(record, time),
            Element::Mark(mark) => batch.mark(mark),
        }
    }
    batch
}

fn assert_dealt_in_turn<T: Clone + Debug + PartialEq>(record: impl Fn(i64) -> T) {
    for (count, is_timed) in [2, 3, 16, 17].into_iter().flat_map(|n| [(n, false), (n, true)]) {
        let elements = elements(is_timed, &record);
        let mut targets = Vec::from_iter((0..count).map(|_| Batch::new()));
        let mut expected = vec![Vec::new(); count];
        let mut turns = (0..count).cycle();
        let mut route = InTurn(0);
        // The second time, the targets have records already.
        for _ in 0..2 {
            let mut input = batch(elements.clone());
            route.route(&mut input, &mut targets, &mut Spread::new(Resolution::all()));
            assert!(input.is_empty());
            for element in &elements {
                match element {
                    Element::Record(..) => expected[turns.next().unwrap()].push(element.clone()),
                    Element::Mark(_) => expected.iter_mut().for_each(|e| e.push(element.clone())),
                }
            }
        }
        let routed = Vec::from_iter(targets.iter_mut().map(|t| Vec::from_iter(t.drain())));
        assert_eq!(routed, expected, "{count} targets");
    }
}

#[test]
fn long_runs_are_routed_in_order_with_their_timestamps_and_marks() {
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(128))]
    struct Aligned(i64);

    assert_dealt_in_turn(|n| n as u8);
    assert_dealt_in_turn(|n| n.to_string());
    assert_dealt_in_turn(Aligned);
    assert_dealt_in_turn(|_| ());
}

#[test]
fn a_panic_in_a_long_run_keeps_the_earlier_records_and_leaks_none() {
    for count in [2, 5] {
        let token = Rc::new(());
        let key = |(n, _): &(i64, Rc<()>)| if *n == 700 { panic!("a bad key") } else { *n };
        let mut input = batch(elements(true, |n| (n, token.clone())));
        let mut targets = Vec::from_iter((0..count).map(|_| Batch::new()));
        let spread = &mut Spread::new(Resolution::all());
        let route = || ByKey(ByValue(key)).route(&mut input, &mut targets, spread);
        assert!(catch_unwind(AssertUnwindSafe(route)).is_err());
        drop(input);

        let mut routed = Vec::new();
        for element in targets.iter_mut().flat_map(Batch::drain) {
            if let Element::Record((n, _), time) = element {
                assert_eq!(time, Some(n));
                routed.push(n);
            }
        }
        routed.sort_unstable();
        assert_eq!(routed, Vec::from_iter(0..700));
        assert_eq!(Rc::strong_count(&token), 1);
    }
}

#[test]
fn a_map_to_a_type_of_the_same_layout_keeps_the_buffer() {
    let mut input = Batch::from(vec![1_u32, 2, 3]);
    let buffer = input.records().as_ptr().addr();
    let mut output = Batch::new();
    output.append_mapped(&mut input, |n| n as f32 / 2.0);
    assert_eq!((output.records().as_ptr().addr(), input.is_empty()), (buffer, true));

    output.append_mapped(&mut Batch::from(vec![4_u32]), |n| n as f32);
    assert_eq!(output.records(), [0.5, 1.0, 1.5, 4.0]);

    let mut units = Batch::new();
    units.append_mapped(&mut Batch::from(vec![(); 5]), |()| [0_u8; 0]);
    assert_eq!(units.records().len(), 5);
}

#[test]
fn a_panic_in_a_map_in_place_keeps_the_earlier_results_and_drops_each_once() {
    let token = Rc::new(());
    let mut output = Batch::new();
    let function = |n: usize| if n == 6 { panic!("a bad record") } else { token.clone() };
    let map = || output.append_mapped(&mut Batch::from(Vec::from_iter(0..10)), function);
    assert!(catch_unwind(AssertUnwindSafe(map)).is_err());
    assert_eq!((output.records().len(), Rc::strong_count(&token)), (6, 7));
    drop(output);
    assert_eq!(Rc::strong_count(&token), 1);
}

#[test]
fn a_panic_in_a_function_keeps_what_it_emitted_before() {
    fn emitted(mut operator: impl Operator<i64, String>) -> Vec<String> {
        let (mut input, mut out) = (batch(elements(true, |n| n)), Outlet::new(usize::MAX));
        let process = || operator.process(&mut input, &mut out, &Context::default());
        assert!(catch_unwind(AssertUnwindSafe(process)).is_err());
        out.batch().records().to_vec()
    }

    let text = |n: i64| if n == 700 { panic!("a bad record") } else { n.to_string() };
    let expected = Vec::from_iter((0..700).map(text));
    assert_eq!(emitted(flat_map(|n| [text(n)])), expected);
    assert_eq!(emitted(try_filter_map(|n| Ok::<_, &str>(Some(text(n))))), expected);
}

#[test]
fn a_function_that_pushes_is_paused_as_soon_as_the_outlet_is_full() {
    for (limit, is_timed) in [1, 5, 64, 5000].into_iter().flat_map(|n| [(n, false), (n, true)]) {
        let elements = elements(is_timed, |n| n);
        let copies = |element: &Element<i64>| match *element {
            Element::Record(n, _) => vec![element.clone(); n as usize % 3],
            Element::Mark(_) => vec![element.clone()],
        };
        let expected = Vec::from_iter(elements.iter().flat_map(copies));
        let mut operator = emit(|n: i64, out| {
            (0..n % 3).for_each(|_| out.push(n));
            Ok(())
        });
        let (mut input, mut out, mut emitted) = (batch(elements), Outlet::new(limit), Vec::new());
        while !input.is_empty() {
            operator.process(&mut input, &mut out, &Context::default()).unwrap();
            assert!(out.is_full() || input.is_empty());
            assert!(out.batch().records().len() <= limit + 1);
            emitted.extend(out.batch().drain());
        }
        assert_eq!(emitted, expected);
    }
}
