//! State that every subtask builds from the same stream.

use std::fmt;

use catchment_core::ops;

use super::process::stage;
use crate::plan::{Factory, Keeps, Stage};
use crate::{
    DataStream, KeySelector, KeyedContext, KeyedStream, Persists, ProcessContext, ProcessResult,
    Timer, Transient,
};

/// A stream, keyed or not, beside a broadcast one, from [`DataStream::connect_broadcast`] or
/// [`KeyedStream::connect_broadcast`].
#[derive(Clone)]
#[must_use = "a stream does nothing until it reaches a sink"]
#[doc(alias = "BroadcastConnectedStream")]
pub struct BroadcastConnected<Main, Rule, Update, P = Transient> {
    main: Main,
    rules: DataStream<Rule>,
    update: Update,
    /// Only for a stream without a key. A keyed one has its own.
    persistence: P,
}

impl<T: Send + 'static> DataStream<T> {
    /// Sends every one of `rules` to every subtask of the process function that follows. There
    /// `update` takes it into a state that starts as the default, and that the function reads
    /// through [`broadcast_state`](ProcessContext::broadcast_state).
    ///
    /// Rules that all come from [`from_data`](crate::Environment::from_data), or are marked
    /// [`read_first`](Self::read_first), apply before any record. Others interleave freely with the
    /// records, so a record may come before a rule that was sent earlier.
    /// The result has timestamps if both have, and its watermark is the lesser of theirs.
    ///
    /// ```
    /// # use catchment::Environment;
    /// # use std::collections::HashSet;
    /// let env = Environment::new();
    /// env.set_parallelism(2);
    /// let ((ban, bans), (say, words)) = (env.input(), env.input());
    /// let mut allowed = words
    ///     .connect_broadcast(bans, |banned: &mut HashSet<&str>, word| _ = banned.insert(word))
    ///     .process(|word: &str, cx| {
    ///         if !cx.broadcast_state().contains(word) {
    ///             cx.push(word);
    ///         }
    ///     })
    ///     .collect_async();
    /// let job = env.execute_async()?;
    ///
    /// ban.send("spam")?;
    /// job.barrier()?;
    /// say.send_all(["spam", "spam", "eggs"])?;
    /// job.barrier()?;
    /// assert_eq!(allowed.try_drain()?, ["eggs"]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "BroadcastProcessFunction")]
    pub fn connect_broadcast<Rule, B, Update: FnMut(&mut B, Rule)>(
        self,
        rules: DataStream<Rule>,
        update: Update,
    ) -> BroadcastConnected<Self, Rule, Update> {
        BroadcastConnected { main: self, rules, update, persistence: Transient }
    }
}

impl<T: Send + 'static, S: KeySelector<T>, P> KeyedStream<T, S, P> {
    /// Like [`DataStream::connect_broadcast`], for a process function with keyed state and timers.
    ///
    /// ```
    /// # use catchment::Environment;
    /// // Emits each user who goes over the latest limit.
    /// let env = Environment::new();
    /// let ((limit, limits), (spend, amounts)) = (env.input(), env.input::<(&str, u32)>());
    /// let mut over = amounts
    ///     .key_by(|&(user, _)| user)
    ///     .connect_broadcast(limits, |limit: &mut u32, new| *limit = new)
    ///     .process(|total: &mut Option<u32>, (user, amount), cx| {
    ///         if *total.insert(total.unwrap_or(0) + amount) > *cx.broadcast_state() {
    ///             cx.push(user);
    ///         }
    ///     })
    ///     .collect_async();
    /// let job = env.execute_async()?;
    ///
    /// limit.send(10)?;
    /// job.barrier()?;
    /// spend.send_all([("ann", 6), ("bob", 6), ("ann", 6)])?;
    /// assert_eq!(over.wait_for(1)?, ["ann"]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "KeyedBroadcastProcessFunction")]
    pub fn connect_broadcast<Rule, B, Update: FnMut(&mut B, Rule)>(
        self,
        rules: DataStream<Rule>,
        update: Update,
    ) -> BroadcastConnected<Self, Rule, Update> {
        BroadcastConnected { main: self, rules, update, persistence: Transient }
    }
}

#[cfg(feature = "checkpoints")]
impl<T, Rule, Update> BroadcastConnected<DataStream<T>, Rule, Update> {
    /// Puts the broadcast state in checkpoints, as [`KeyedStream::persist`] does for keyed state. At
    /// another parallelism each subtask gets a copy, so all must have built the same state.
    pub fn persist(
        self,
        uid: impl AsRef<str>,
    ) -> BroadcastConnected<DataStream<T>, Rule, Update, crate::Persisted> {
        let Self { main, rules, update, .. } = self;
        BroadcastConnected { main, rules, update, persistence: crate::Persisted::new(uid.as_ref()) }
    }
}

impl<T, Rule, Update, P> BroadcastConnected<DataStream<T>, Rule, Update, P>
where
    T: Send + 'static,
    Rule: Clone + Send + 'static,
{
    /// As [`DataStream::process`].
    #[track_caller]
    pub fn process<B, U, R, F>(self, function: F) -> DataStream<U>
    where
        Update: FnMut(&mut B, Rule) + Clone + Send + 'static,
        B: Default + Clone + Send + 'static,
        U: Send + 'static,
        R: ProcessResult + 'static,
        F: FnMut(T, &mut ProcessContext<'_, U, B>) -> R + Clone + Send + 'static,
        P: Persists<(), (), B>,
    {
        let Self { main, rules, update, persistence } = self;
        let stage = Stage { has_rules: true, ..stage() }.keeps(Keeps::Rules, persistence.uid());
        let factory = Factory::Operator(Box::new(move |_| {
            P::box_operator(ops::process(ops::admit_left(update.clone()), function.clone()))
        }));
        main.connect(rules.broadcast()).add_stage(stage, factory)
    }
}

impl<T, S, P, Rule, Update> BroadcastConnected<KeyedStream<T, S, P>, Rule, Update>
where
    T: Send + 'static,
    S: KeySelector<T>,
    Rule: Clone + Send + 'static,
{
    /// As [`KeyedStream::process`].
    #[track_caller]
    pub fn process<B, State, U, R, F>(self, function: F) -> DataStream<U>
    where
        Update: FnMut(&mut B, Rule) + Clone + Send + 'static,
        B: Default + Clone + Send + 'static,
        P: Persists<S::Key, State, B>,
        State: Clone + Send + 'static,
        U: Send + 'static,
        R: ProcessResult + 'static,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U, B>) -> R,
        F: Clone + Send + 'static,
    {
        self.process_with_timers(function, ops::refuse_timer)
    }

    /// As [`KeyedStream::process_with_timers`].
    #[track_caller]
    pub fn process_with_timers<B, State, U, R, Q, F, G>(
        self,
        on_record: F,
        on_timer: G,
    ) -> DataStream<U>
    where
        Update: FnMut(&mut B, Rule) + Clone + Send + 'static,
        B: Default + Clone + Send + 'static,
        P: Persists<S::Key, State, B>,
        State: Clone + Send + 'static,
        U: Send + 'static,
        R: ProcessResult + 'static,
        Q: ProcessResult + 'static,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U, B>) -> R,
        F: Clone + Send + 'static,
        G: FnMut(&mut Option<State>, Timer, &mut KeyedContext<'_, S::Key, U, B>) -> Q,
        G: Clone + Send + 'static,
    {
        let Self { main, rules, update, .. } = self;
        let (key, stage) =
            (main.selector.clone(), stage().keeps(Keeps::Keys, main.persistence.uid()));
        let factory = Factory::Operator(Box::new(move |_| {
            let admit = ops::admit_left(update.clone());
            P::box_operator(ops::keyed_process(
                admit,
                key.clone(),
                on_record.clone(),
                on_timer.clone(),
            ))
        }));
        main.routed().connect(rules.broadcast()).add_stage(stage, factory)
    }
}

impl<Main: fmt::Debug, Rule, Update, P> fmt::Debug for BroadcastConnected<Main, Rule, Update, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BroadcastConnected").field("main", &self.main).finish_non_exhaustive()
    }
}
