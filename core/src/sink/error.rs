//! What the sink's fallible operations return.

use alloc::alloc::handle_alloc_error;
use alloc::vec::Vec;
use core::alloc::Layout;
use core::fmt;

/// A sink could not get the memory that an operation needed. No element was lost or added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocError {
    /// `None` if the size overflowed.
    layout: Option<Layout>,
}

impl AllocError {
    pub(super) const TOO_LARGE: Self = Self { layout: None };

    pub(super) fn refused(layout: Layout) -> Self {
        Self { layout: Some(layout) }
    }

    /// Fails as a `Vec` does, for the operations that return no error.
    pub(super) fn raise(self) -> ! {
        match self.layout {
            Some(layout) => handle_alloc_error(layout),
            None => panic!("{self}"),
        }
    }
}

impl fmt::Display for AllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.layout {
            Some(layout) => write!(f, "could not allocate {} bytes", layout.size()),
            None => f.write_str("capacity overflow"),
        }
    }
}

impl core::error::Error for AllocError {}

/// Makes room for `additional` more values.
pub(super) fn reserve<V>(values: &mut Vec<V>, additional: usize) -> Result<(), AllocError> {
    values.try_reserve(additional).map_err(|_| {
        let layout = Layout::array::<V>(values.len().saturating_add(additional));
        AllocError { layout: layout.ok() }
    })
}
