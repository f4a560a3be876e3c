//! What assertions can look at.

use std::fmt::Debug;

use catchment_core::{CollectingSink, Snapshot};

/// A fixed set of records that assertions can look at.
pub trait Records {
    /// The type of the records.
    type Record: Debug;

    /// The records, in order.
    fn records(&self) -> impl Iterator<Item = &Self::Record>;
}

macro_rules! records {
    ($([$($generics:tt)*] $list:ty),+) => {$(
        impl<T: Debug, $($generics)*> Records for $list {
            type Record = T;

            fn records(&self) -> impl Iterator<Item = &T> {
                self.iter()
            }
        }
    )+};
}

records!([] Snapshot<T>, [] Vec<T>, [] [T], [const N: usize] [T; N]);

impl<R: Records + ?Sized> Records for &R {
    type Record = R::Record;

    fn records(&self) -> impl Iterator<Item = &R::Record> {
        R::records(self)
    }
}

/// What [`assert_that`](super::assert_that) accepts: any [`Records`], or a reference to a sink.
#[diagnostic::on_unimplemented(
    message = "`assert_that` needs a `&sink`, snapshot, vector, slice or array, not `{Self}`",
    note = "for an output, pass `output.try_to_vec()?`"
)]
pub trait IntoRecords {
    /// The fixed form.
    type Records: Records;

    /// The records as they are now.
    fn into_records(self) -> Self::Records;
}

#[diagnostic::do_not_recommend]
impl<R: Records> IntoRecords for R {
    type Records = R;

    fn into_records(self) -> R {
        self
    }
}

impl<T: Debug> IntoRecords for &CollectingSink<T> {
    type Records = Snapshot<T>;

    fn into_records(self) -> Snapshot<T> {
        self.elements()
    }
}
