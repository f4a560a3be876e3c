//! Ending a chain in a sink or a function.

use alloc::boxed::Box;
use core::convert::Infallible;
use core::panic::Location;

use super::clock::RisingClock;
use super::stage::{Readers, Stage};
use super::{Chain, ChainError, Pipeline};
use crate::plumbing::{Batch, Resolution};
use crate::{BoxError, CollectingSink, SinkWriter};

impl<'a, In: 'a, T: Send + 'a, Time> Chain<'a, In, T, Time> {
    /// Calls `function` with each record.
    ///
    /// # Errors
    /// The first mistake in the chain.
    pub fn for_each<F>(self, mut function: F) -> Result<Pipeline<'a, In, Time>, ChainError>
    where
        F: FnMut(T) + Send + 'a,
    {
        self.try_for_each(move |record| {
            function(record);
            Ok::<(), Infallible>(())
        })
    }

    /// Like [`for_each`](Self::for_each), but an error fails the pipeline.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// # use catchment_core::chain::{Chain, ChainError};
    /// let sink = CollectingSink::new();
    /// let mut writer = sink.writer();
    /// let mut pipeline = Chain::<u8>::new(|| 0)
    ///     .try_for_each(|record| writer.push_within_capacity(record).or(Err("no room")))?;
    /// assert!(matches!(pipeline.push(1), Err(ChainError::Failed { .. })));
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// The first mistake in the chain.
    #[track_caller]
    pub fn try_for_each<E, F>(self, function: F) -> Result<Pipeline<'a, In, Time>, ChainError>
    where
        E: Into<BoxError>,
        F: FnMut(T) -> Result<(), E> + Send + 'a,
    {
        let first = (self.assemble?)(Readers {
            main: Box::new(SinkStage { function, at: Location::caller() }),
            resolution: Resolution::none(),
            sides: self.sides.unwrap_or_default(),
        });
        Pipeline::start(first, RisingClock::new(self.clock))
    }

    /// Appends the records to a [`CollectingSink`], through a new writer.
    ///
    /// # Errors
    /// The first mistake in the chain.
    pub fn sink_to(self, sink: &CollectingSink<T>) -> Result<Pipeline<'a, In, Time>, ChainError>
    where
        T: Sync,
    {
        self.write_to(sink.writer())
    }

    /// Pushes the records to `writer`, which allocates only when the room that it has is used up.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain};
    /// let sink = CollectingSink::new();
    /// let mut writer = sink.try_writer()?;
    /// writer.try_reserve(100)?;
    /// let mut pipeline = Chain::<u8>::new(|| 0).write_to(writer)?;
    /// pipeline.push(7)?;
    /// assert_eq!(sink.elements(), [7]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// The first mistake in the chain.
    pub fn write_to(self, mut writer: SinkWriter<T>) -> Result<Pipeline<'a, In, Time>, ChainError>
    where
        T: Sync,
    {
        self.for_each(move |record| writer.push(record))
    }
}

struct SinkStage<F> {
    function: F,
    at: &'static Location<'static>,
}

impl<T, E, F> Stage<T> for SinkStage<F>
where
    E: Into<BoxError>,
    F: FnMut(T) -> Result<(), E> + Send,
{
    fn process(&mut self, input: &mut Batch<T>, _: &mut RisingClock<'_>) -> Result<(), ChainError> {
        let written = input.untimed().drain(..).try_for_each(&mut self.function);
        written.map_err(|error| ChainError::Failed { at: self.at, error: error.into() })
    }
}
