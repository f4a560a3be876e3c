//! Results as serde sees them.

use catchment::windows::{Firing, Tumbling, Window, Windowed};
use catchment::{Either, Environment, Watermarks};
use serde_json::{from_str, from_value, json, to_value};

use crate::ms;

#[test]
fn results_come_back_as_they_were_even_at_the_ends_of_time() {
    let times = Environment::inline().from_data([i64::MIN + 1, 7, i64::MAX - 1, i64::MAX]);
    let keyed = times.assign_timestamps(|&time| time, Watermarks::none()).key_by(|_| 'k');
    let counts = keyed.window(Tumbling::of(ms(1))).count();
    let counts = counts.execute_and_collect().unwrap().try_to_vec().unwrap();
    let values = to_value(&counts).unwrap();
    assert_eq!(values[1]["window"], json!({"start": 7, "end": 8, "firing": "OnTime"}));
    assert_eq!((&values[1]["key"], &values[1]["value"]), (&json!("k"), &json!(1)));
    assert_eq!(values[3]["window"], json!({"start": i64::MAX, "end": null, "firing": "OnTime"}));
    assert_eq!(from_value::<Vec<Windowed<char, u64>>>(values).unwrap(), counts);
    assert_eq!(from_value::<Window>(to_value(Window::GLOBAL).unwrap()).unwrap(), Window::GLOBAL);
    let late = json!({"start": 7, "end": 8, "firing": "Late"});
    assert_eq!(from_value::<Window>(late).unwrap().firing(), Firing::Late);
}

#[test]
fn an_empty_or_incomplete_window_is_refused() {
    let error = |text| from_str::<Window>(text).unwrap_err().to_string();
    assert!(error(r#"{"start": 5, "end": 5}"#).contains("must end after its start"));
    assert!(error(r#"{"start": 5}"#).contains("missing field `end`"));
}

#[test]
fn either_names_its_side() {
    let sides = [Either::Left(1), Either::Right('r')];
    assert_eq!(to_value(sides).unwrap(), json!([{"Left": 1}, {"Right": "r"}]));
    assert_eq!(from_value::<[Either<u8, char>; 2]>(to_value(sides).unwrap()).unwrap(), sides);
}
