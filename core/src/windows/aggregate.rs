/// Folds a window's records into an accumulator as they arrive, so that none has to be kept.
///
/// ```
/// # use catchment_core::windows::Aggregate;
/// #[derive(Clone)]
/// struct Mean;
///
/// impl Aggregate<f64> for Mean {
///     type Accumulator = (f64, u32);
///     type Output = f64;
///
///     fn create_accumulator(&mut self) -> (f64, u32) {
///         (0.0, 0)
///     }
///     fn add(&mut self, accumulator: &mut (f64, u32), record: &f64) {
///         self.merge(accumulator, (*record, 1));
///     }
///     fn merge(&mut self, (sum, count): &mut (f64, u32), other: (f64, u32)) {
///         *sum += other.0;
///         *count += other.1;
///     }
///     fn result(&mut self, (sum, count): (f64, u32)) -> f64 {
///         sum / f64::from(count)
///     }
/// }
///
/// let mut accumulator = Mean.create_accumulator();
/// [1.0, 2.0].iter().for_each(|record| Mean.add(&mut accumulator, record));
/// assert_eq!(Mean.result(accumulator), 1.5);
/// ```
#[doc(alias = "AggregateFunction")]
pub trait Aggregate<T>: Clone + Send + 'static {
    /// What is kept per key and window.
    type Accumulator: Clone + Send + 'static;

    /// The result of a window.
    type Output;

    /// An accumulator of no records.
    #[doc(alias = "createAccumulator")]
    fn create_accumulator(&mut self) -> Self::Accumulator;

    /// Adds a record.
    fn add(&mut self, accumulator: &mut Self::Accumulator, record: &T);

    /// Adds the records of another accumulator, as when two sessions become one.
    fn merge(&mut self, accumulator: &mut Self::Accumulator, other: Self::Accumulator);

    /// The result for an accumulator of at least one record.
    #[doc(alias = "getResult")]
    fn result(&mut self, accumulator: Self::Accumulator) -> Self::Output;
}
