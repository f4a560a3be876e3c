//! How serde sees a [`Window`].

use serde::{Deserialize, Serialize};

use super::{Firing, Window};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Window")]
pub(super) struct Bounds {
    start: i64,
    /// `None` if the window includes the last of all timestamps. It must be there all the same.
    #[serde(deserialize_with = "Option::deserialize")]
    end: Option<i64>,
    #[serde(default)]
    firing: Firing,
}

impl From<Window> for Bounds {
    fn from(window: Window) -> Self {
        Self { start: window.start, end: window.last.checked_add(1), firing: window.firing() }
    }
}

impl TryFrom<Bounds> for Window {
    type Error = &'static str;

    fn try_from(Bounds { start, end, firing }: Bounds) -> Result<Self, Self::Error> {
        match end {
            Some(end) if end <= start => Err("a window must end after its start"),
            _ => Ok(Self::new(start, end.map_or(i64::MAX, |end| end - 1)).fired(firing)),
        }
    }
}
