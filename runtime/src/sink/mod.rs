//! The ends of streams.

mod collect;
mod collecting_sink;
#[cfg(feature = "checkpoints")]
mod lines;
#[cfg(feature = "checkpoints")]
mod two_phase;
mod user;

use std::convert::Infallible;
use std::marker::PhantomData;

use catchment_core::BoxError;

#[cfg(feature = "checkpoints")]
pub use self::two_phase::TwoPhaseSink;
pub use self::user::Sink;
use crate::DataStream;
use crate::plan::{Factory, Role, Setup, Stage};
use crate::stream::Untyped;
use crate::task::{SinkContext, SinkLogic, box_sink};

/// A sink that has been added to a job, for setting its options.
#[derive(Debug)]
pub struct DataStreamSink(Untyped);

impl DataStreamSink {
    /// Names the sink, for errors, metrics and the plan.
    #[track_caller]
    pub fn name(self, name: impl AsRef<str>) -> Self {
        Self(self.0.name(name))
    }

    /// Sets the sink's number of subtasks.
    #[track_caller]
    #[doc(alias = "setParallelism")]
    pub fn set_parallelism(self, parallelism: usize) -> Self {
        Self(self.0.set_parallelism(parallelism))
    }

    /// Gives each of the sink's subtasks a thread to itself, so that it holds up no other operator
    /// while it blocks.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let (env, (sender, threads)) = (Environment::new(), std::sync::mpsc::channel());
    /// let here = || std::thread::current().id();
    /// env.from_data([1])
    ///     .map(move |_| here())
    ///     .try_for_each(move |mapper| sender.send((mapper, here())))
    ///     .on_own_threads();
    /// env.execute()?;
    /// let (mapper, sink) = threads.recv()?;
    /// assert_ne!(mapper, sink);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn on_own_threads(self) -> Self {
        self.0.configure("on_own_threads", |stage| stage.own_threads = true);
        self
    }
}

impl<T: Send + 'static> DataStream<T> {
    /// Calls `function` with each record. It always wants more, so it keeps its sources running.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let (env, (sender, received)) = (Environment::new(), std::sync::mpsc::channel());
    /// env.from_data([1, 2]).for_each(move |n| sender.send(n).unwrap());
    /// env.execute()?;
    /// assert_eq!(Vec::from_iter(received), [1, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "print")]
    pub fn for_each<F>(self, function: F) -> DataStreamSink
    where
        F: FnMut(T) + Clone + Send + 'static,
    {
        self.end(Stage::new("for_each"), move |_| {
            let mut function = function.clone();
            consume(move |record| {
                function(record);
                Ok::<(), Infallible>(())
            })
        })
    }

    /// Like [`for_each`](Self::for_each), but an error fails the job.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// env.from_data([1, 2]).try_for_each(|n| if n < 2 { Ok(()) } else { Err("too big") });
    /// assert_eq!(env.execute().unwrap_err().failure().unwrap().message, "too big");
    /// ```
    #[track_caller]
    pub fn try_for_each<E, F>(self, function: F) -> DataStreamSink
    where
        E: Into<BoxError>,
        F: FnMut(T) -> Result<(), E> + Clone + Send + 'static,
    {
        self.end(Stage::new("try_for_each"), move |_| consume(function.clone()))
    }

    /// Adds a sink. `make` gives the logic of each subtask.
    fn end<S: SinkLogic<Record = T>>(
        self,
        stage: Stage,
        make: impl Fn(&mut Setup<'_>) -> S + Send + 'static,
    ) -> DataStreamSink {
        let factory = Factory::Sink(Box::new(move |setup| box_sink(make(setup))));
        DataStreamSink(Untyped::add_untyped(self.cast(), stage.role(Role::Sink), factory, None))
    }
}

/// A sink that calls `function` with each record.
fn consume<T, E, F: FnMut(T) -> Result<(), E>>(function: F) -> Consume<T, F> {
    Consume { function, records: PhantomData }
}

struct Consume<T, F> {
    function: F,
    records: PhantomData<fn(T)>,
}

impl<T: Send + 'static, E: Into<BoxError>, F> SinkLogic for Consume<T, F>
where
    F: FnMut(T) -> Result<(), E> + Send + 'static,
{
    type Record = T;

    fn write(&mut self, records: &mut Vec<T>, cx: &mut SinkContext<'_>) -> Result<(), BoxError> {
        cx.stretch.try_for_each(records, &mut self.function).map_err(Into::into)
    }
}
