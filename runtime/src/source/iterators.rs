//! Iterators and async streams as sources.

use std::convert::Infallible;

use catchment_core::BoxError;

use crate::plan::Stage;
use crate::{DataStream, Environment, Source, SourceOutput, SourceStatus};

impl Environment {
    /// A stream of the records of an iterator that may block or never end.
    ///
    /// It is read on a thread of its own, and each record goes on before the next is asked for.
    /// [`stop`](crate::JobHandle::stop) waits a grace for a call in flight. If it is blocked when
    /// the job ends, the thread exits once the call returns, and drops what that gave.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// let mut doubled = Environment::new().from_iter(receiver).map(|n: u32| n * 2).execute_and_collect()?;
    /// sender.send(21)?;
    /// assert_eq!(doubled.next().unwrap()?, 42);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn from_iter<I>(&self, records: I) -> DataStream<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        let records = records.into_iter().map(Ok::<_, Infallible>);
        self.single_source(Stage::new("from_iter"), Iter(records))
    }

    /// Like [`from_iter`](Self::from_iter), but an error fails the job, after the records that
    /// came before it.
    ///
    /// ```
    /// # use catchment::Environment;
    /// use std::io::BufRead;
    ///
    /// let mut lines = Environment::new().try_from_iter(b"ok\n\xFF".lines()).execute_and_collect()?;
    /// assert_eq!(lines.next().unwrap()?, "ok");
    /// assert!(lines.next().unwrap().unwrap_err().downcast_ref::<std::io::Error>().is_some());
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_from_iter<T, E, I>(&self, records: I) -> DataStream<T>
    where
        T: Send + 'static,
        E: Into<BoxError>,
        I: IntoIterator<Item = Result<T, E>, IntoIter: Send + 'static>,
    {
        self.single_source(Stage::new("try_from_iter"), Iter(records.into_iter()))
    }

    /// A stream of the records of an async stream, which a worker polls. It needs no executor, so
    /// one that must be polled inside a runtime should be forwarded to an [`input`](Self::input).
    ///
    /// ```
    /// # use catchment::Environment;
    /// let numbers = Environment::new().from_stream(futures::stream::iter([1, 2]));
    /// assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, [1, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[cfg(feature = "futures")]
    #[track_caller]
    pub fn from_stream<S>(&self, records: S) -> DataStream<S::Item>
    where
        S: futures_core::Stream<Item: Send> + Send + 'static,
    {
        self.single_source(Stage::new("from_stream"), Async(Box::pin(records)))
    }
}

struct Iter<I>(I);

impl<T, E, I> Source for Iter<I>
where
    T: Send + 'static,
    E: Into<BoxError>,
    I: Iterator<Item = Result<T, E>> + Send + 'static,
{
    type Item = T;

    #[inline]
    fn read(&mut self, out: &mut SourceOutput<'_, T>) -> Result<SourceStatus, BoxError> {
        let Some(record) = self.0.next() else { return Ok(SourceStatus::Finished) };
        out.push(record.map_err(Into::into)?);
        Ok(SourceStatus::More)
    }
}

#[cfg(feature = "futures")]
struct Async<S>(std::pin::Pin<Box<S>>);

#[cfg(feature = "futures")]
impl<S: futures_core::Stream<Item: Send> + Send + 'static> Source for Async<S> {
    type Item = S::Item;

    const MAY_BLOCK: bool = false;

    fn read(&mut self, out: &mut SourceOutput<'_, S::Item>) -> Result<SourceStatus, BoxError> {
        use std::task::{Context, Poll};

        Ok(match self.0.as_mut().poll_next(&mut Context::from_waker(out.waker())) {
            Poll::Ready(Some(record)) => {
                out.push(record);
                SourceStatus::More
            }
            Poll::Ready(None) => SourceStatus::Finished,
            Poll::Pending => SourceStatus::Pending,
        })
    }
}
