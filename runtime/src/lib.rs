//! Run a parallel stream job in your own process and get its results back.
