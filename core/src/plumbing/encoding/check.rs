//! Finding the values that MessagePack would not give back as they are.

use serde::ser::{self, Serialize, Serializer};

use super::{MAX_DEPTH, Unfaithful};

type Checked<T = ()> = Result<T, Unfaithful>;

/// A serializer that writes nothing. For most types, nothing of it is left once it is optimised.
#[derive(Clone, Copy)]
pub(super) struct Check {
    /// Whether the value is all that a `Some` holds, and so must not be written as nil.
    is_in_some: bool,
    depth: usize,
}

impl Check {
    pub(super) fn new() -> Self {
        Self { is_in_some: false, depth: 0 }
    }

    #[inline]
    fn nil(self) -> Checked {
        if self.is_in_some { Err(Unfaithful::SomeNothing) } else { Ok(()) }
    }

    /// The check of what lies one level further in.
    #[inline]
    fn inside(self) -> Checked<Self> {
        let inside = Self { is_in_some: false, depth: self.depth + 1 };
        if inside.depth > MAX_DEPTH { Err(Unfaithful::TooDeep) } else { Ok(inside) }
    }
}

/// Methods that all have the same body, whatever their arguments.
macro_rules! methods {
    ($this:ident -> $result:ty $body:block $($name:ident($($argument:ty),*))*) => {$(
        #[inline]
        fn $name($this, $(_: $argument),*) -> $result $body
    )*};
}

type Name = &'static str;

impl Serializer for Check {
    type Ok = ();
    type Error = Unfaithful;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    methods! {
        self -> Checked { Ok(()) }
        serialize_bool(bool) serialize_char(char) serialize_f32(f32) serialize_f64(f64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_str(&str) serialize_bytes(&[u8])
        serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }

    methods! {
        self -> Checked { self.nil() }
        serialize_none() serialize_unit()
    }

    methods! {
        self -> Checked<Self> { self.inside() }
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_struct(Name, usize) serialize_tuple_struct(Name, usize)
        serialize_struct_variant(Name, u32, Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Checked {
        value.serialize(Self { is_in_some: true, ..self })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Checked {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: Name, _: u32, _: Name, value: &T) -> Checked
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self.inside()?)
    }

    fn collect_str<T: core::fmt::Display + ?Sized>(self, _: &T) -> Checked {
        Ok(())
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Has each element of a compound value checked.
macro_rules! compounds {
    ($($compound:ident: $($method:ident($($name:ty)?))+;)*) => {$(
        impl ser::$compound for Check {
            type Ok = ();
            type Error = Unfaithful;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Checked {
                value.serialize(*self)
            })+

            #[inline]
            fn end(self) -> Checked {
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(Name);
    SerializeStructVariant: serialize_field(Name);
}
