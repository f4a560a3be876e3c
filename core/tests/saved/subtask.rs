//! One operator, whatever its types.

use std::any::Any;
use std::fmt::Debug;
use std::marker::PhantomData;

use catchment_core::BoxError;
use catchment_core::plumbing::{
    Batch, Context, Element, Gauges, LegalMarks, Operator, Outlet, Progress, Stateful,
};
use catchment_core::windows::Windowed;

use crate::tokens::Tokens;
use crate::{In, inner};

/// A result's key, and all that can be seen of it.
pub(crate) type Seen = (u8, String);

pub(crate) trait Visible {
    fn seen(self) -> Seen;
}

impl Visible for In {
    fn seen(self) -> Seen {
        (inner(&self).0, format!("{self:?}"))
    }
}

impl<V: Debug> Visible for (u8, V) {
    fn seen(self) -> Seen {
        (self.0, format!("{:?}", self.1))
    }
}

impl<V: Debug> Visible for Windowed<u8, V> {
    fn seen(self) -> Seen {
        (self.key, format!("{:?} {:?} {:?}", self.window, self.window.firing(), self.value))
    }
}

/// The common part and the entries.
pub(crate) type Saved = (Tokens, Tokens);

pub(crate) trait Subtask {
    /// What it emits for `input`, or else at the end.
    fn call(&mut self, input: Option<&[Element<In>]>, now: i64) -> Vec<Element<Seen>>;
    fn wake_at(&self) -> Option<i64>;
    fn gauges(&self) -> Gauges;
    fn kind(&self) -> String;
    fn save(&mut self) -> Result<Saved, BoxError>;
    fn resume(&mut self, marks: LegalMarks, common: Option<Tokens>) -> Result<(), BoxError>;
    fn restore_entry(&mut self, key: u8, from: &mut Tokens) -> Result<(), BoxError>;
    fn finish_restoring(&mut self);
}

pub(crate) fn boxed<U: Visible + 'static>(
    operator: impl Operator<In, U> + Cloned,
) -> Box<dyn Subtask> {
    wrapping(|input| input, operator)
}

/// For an operator that takes its records in some wrapping.
pub(crate) fn wrapping<T: 'static, U: Visible + 'static>(
    wrap: fn(In) -> T,
    operator: impl Operator<T, U> + Cloned,
) -> Box<dyn Subtask> {
    Box::new(Typed { operator, wrap, emits: PhantomData })
}

/// An operator whose state can become tokens.
pub(crate) trait Cloned: Stateful<Key: Clone, Value: Clone, Other: Clone> + 'static {}

impl<O: Stateful<Key: Clone, Value: Clone, Other: Clone> + 'static> Cloned for O {}

struct Typed<O, T, U> {
    operator: O,
    wrap: fn(In) -> T,
    emits: PhantomData<U>,
}

impl<T, U: Visible, O: Operator<T, U> + Cloned> Subtask for Typed<O, T, U> {
    fn call(&mut self, input: Option<&[Element<In>]>, now: i64) -> Vec<Element<Seen>> {
        let mut batch = Batch::new();
        for element in input.unwrap_or_default() {
            match *element {
                Element::Record(record, time) => batch.push((self.wrap)(record), time),
                Element::Mark(mark) => batch.mark(mark),
            }
        }
        let cx = Context { clock: &move || now, ..Context::default() };
        let (mut out, mut emitted) = (Outlet::new(4), Vec::new());
        for _ in 0..10_000 {
            let progress = match input {
                Some(_) => self.operator.process(&mut batch, &mut out, &cx),
                None => self.operator.end(&mut out, &cx),
            };
            emitted.extend(out.batch().drain().map(|element| match element {
                Element::Record(record, time) => Element::Record(record.seen(), time),
                Element::Mark(mark) => Element::Mark(mark),
            }));
            if progress.unwrap() == Progress::Done {
                return emitted;
            }
        }
        panic!("the operator is never done");
    }

    fn wake_at(&self) -> Option<i64> {
        self.operator.wake_at()
    }

    fn gauges(&self) -> Gauges {
        self.operator.gauges()
    }

    fn kind(&self) -> String {
        self.operator.kind()
    }

    fn save(&mut self) -> Result<Saved, BoxError> {
        let mut saved = Saved::default();
        self.operator.save_common(&mut saved.0)?;
        self.operator.save_entries(&mut saved.1)?;
        Ok(saved)
    }

    fn resume(&mut self, marks: LegalMarks, common: Option<Tokens>) -> Result<(), BoxError> {
        self.operator.resume_at(marks);
        let Some(mut common) = common else { return Ok(()) };
        self.operator.restore_common(&mut common)?;
        common.list.is_empty().then_some(()).ok_or("tokens are left".into())
    }

    fn restore_entry(&mut self, key: u8, from: &mut Tokens) -> Result<(), BoxError> {
        let key = <dyn Any>::downcast_ref::<O::Key>(&key).ok_or("it has no keys")?;
        self.operator.restore_entry(key.clone(), from)
    }

    fn finish_restoring(&mut self) {
        self.operator.finish_restoring();
    }
}
