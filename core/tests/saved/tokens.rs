//! Saved state as a list of what was written, which needs no encoding.

use std::any::Any;
use std::collections::VecDeque;
use std::rc::Rc;

use catchment_core::BoxError;
use catchment_core::plumbing::{Loader, Saver};
use fastrand::Rng;

#[derive(Clone, Debug)]
pub(crate) enum Token {
    Key(Rc<dyn Any>),
    Value(Rc<dyn Any>),
    Other(Rc<dyn Any>),
    Number(i64),
    Count(u64),
    Flag(bool),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tokens {
    pub(crate) list: VecDeque<Token>,
    /// If set, one in so many numbers, counts and flags is made up, as is any that is missing.
    damage: Option<(Rng, u32)>,
    /// How many more may be made up. Real bytes end too.
    budget: u32,
    /// The user's values from before the damage.
    spares: Vec<Token>,
}

impl Tokens {
    pub(crate) fn damage(&mut self, random: &mut Rng) {
        self.spares = self.list.iter().cloned().collect();
        if !self.list.is_empty() && random.u8(..4) == 0 {
            let at = random.usize(..self.list.len());
            match random.u8(..3) {
                0 => drop(self.list.remove(at)),
                1 => self.list.truncate(at),
                _ => self.list.extend(self.spares.clone()),
            }
        }
        let one_in = *random.choice(&[1, 4, 15, 50]).unwrap();
        (self.damage, self.budget) = (Some((random.fork(), one_in)), 300);
    }

    /// The user's value that comes next. With damage, any of its kind will do.
    fn user<T: Clone + 'static>(
        &mut self,
        pick: fn(&Token) -> Option<&Rc<dyn Any>>,
    ) -> Result<T, BoxError> {
        let get = |token: &Token| pick(token)?.downcast_ref::<T>().cloned();
        if let Some(value) = self.list.front().and_then(get) {
            self.list.pop_front();
            return Ok(value);
        }
        self.budget = self.budget.checked_sub(1).ok_or("no value")?;
        Ok(self.spares.iter().find_map(get).ok_or("no value")?)
    }

    /// The engine's own value that comes next, or what `invent` makes of it.
    fn own<T>(
        &mut self,
        pick: fn(&Token) -> Option<T>,
        invent: fn(&mut Rng, Option<T>) -> T,
    ) -> Result<T, BoxError> {
        let next = self.list.front().and_then(pick).inspect(|_| drop(self.list.pop_front()));
        let Some((random, one_in)) = &mut self.damage else {
            return Ok(next.ok_or("no such token")?);
        };
        match next {
            Some(next) if random.u32(..*one_in) > 0 => Ok(next),
            next => {
                self.budget = self.budget.checked_sub(1).ok_or("the end")?;
                Ok(invent(random, next))
            }
        }
    }
}

impl<K: Clone + 'static, V: Clone + 'static, W: Clone + 'static> Saver<K, V, W> for Tokens {
    fn key(&mut self, key: &K) -> Result<(), BoxError> {
        self.list.push_back(Token::Key(Rc::new(key.clone())));
        Ok(())
    }

    fn value(&mut self, value: &V) -> Result<(), BoxError> {
        self.list.push_back(Token::Value(Rc::new(value.clone())));
        Ok(())
    }

    fn other(&mut self, other: &W) -> Result<(), BoxError> {
        self.list.push_back(Token::Other(Rc::new(other.clone())));
        Ok(())
    }

    fn number(&mut self, number: i64) {
        self.list.push_back(Token::Number(number));
    }

    fn count(&mut self, count: u64) {
        self.list.push_back(Token::Count(count));
    }

    fn flag(&mut self, flag: bool) {
        self.list.push_back(Token::Flag(flag));
    }
}

impl<K: Clone + 'static, V: Clone + 'static, W: Clone + 'static> Loader<K, V, W> for Tokens {
    fn key(&mut self) -> Result<K, BoxError> {
        self.user(|token| if let Token::Key(key) = token { Some(key) } else { None })
    }

    fn value(&mut self) -> Result<V, BoxError> {
        self.user(|token| if let Token::Value(value) = token { Some(value) } else { None })
    }

    fn other(&mut self) -> Result<W, BoxError> {
        self.user(|token| if let Token::Other(other) = token { Some(other) } else { None })
    }

    fn number(&mut self) -> Result<i64, BoxError> {
        self.own(
            |token| if let &Token::Number(number) = token { Some(number) } else { None },
            |random, number| match random.u8(..6) {
                0 => i64::MIN + random.i64(0..12),
                1 => i64::MAX - random.i64(0..12),
                2 => random.i64(..),
                _ => number.unwrap_or(0).saturating_add(random.i64(-12..12)),
            },
        )
    }

    fn count(&mut self) -> Result<u64, BoxError> {
        self.own(
            |token| if let &Token::Count(count) = token { Some(count) } else { None },
            |random, _| match random.u8(..8) {
                0 => u64::MAX >> random.u8(..3),
                _ => random.u64(..4),
            },
        )
    }

    fn flag(&mut self) -> Result<bool, BoxError> {
        self.own(
            |token| if let &Token::Flag(flag) = token { Some(flag) } else { None },
            |random, _| random.bool(),
        )
    }
}
