//! The reading side of a catchment job.
