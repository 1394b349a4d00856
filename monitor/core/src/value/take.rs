//! Turns the fields of a message into a value, and does no more than that needs.
//!
//! It passes over a part that nothing reads, which becomes `null` in an array and is absent from an
//! object. A part that cannot be taken safely, or has no room in a trace, becomes a marker.

use super::reads::ALL;
use super::{Key, Number, Reads, TOO_LARGE, omitted, types};
use crate::trace::MAX_LINE;
use serde::ser::{self, Serialize};
use serde_json::{Map, Value};
use std::cell::Cell;
use std::fmt;

/// A trace's reader allows 127 levels, and a list of boxes must not overflow the stack.
const MAX_DEPTH: u8 = 100;
/// A longer list is left out as a whole, and not item by item. It is the most that a pattern names.
const MAX_FIELDS: usize = 256;
/// The bytes of a part that was left out, at most.
const MARKER: usize = 64;

/// Takes one part of a message.
#[derive(Clone, Copy)]
pub struct Taker<'a> {
    /// What a specification reads of this part. That is taken whatever its size.
    reads: Option<&'a Reads>,
    /// For a recording, how many more bytes the other parts may fill.
    room: Option<&'a Cell<usize>>,
    depth: u8,
    /// Whether the program has said that its own types in this part take no lock.
    is_trusted: bool,
}

/// Why a part is left out. A field's own error is not kept, since it may quote the field.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Omitted(&'static str);

type Taken = Result<Value, Omitted>;

impl<'a> Taker<'a> {
    /// The bytes that a value may fill in a trace. The rest of the line is for names and markers.
    pub const ROOM: usize = MAX_LINE - (64 << 10);

    /// Takes everything.
    #[inline]
    pub fn whole() -> Taker<'static> {
        Taker::new(Some(&ALL), None)
    }

    /// Takes a number or a text, and nothing inside anything else.
    #[inline]
    pub fn key() -> Taker<'static> {
        static SHAPE: Reads = Reads::NOTHING;
        Taker::new(Some(&SHAPE), None)
    }

    /// Takes what `reads` does, and other parts while there is `room`.
    #[inline]
    pub fn new(reads: Option<&'a Reads>, room: Option<&'a Cell<usize>>) -> Self {
        Taker { reads, room, depth: 0, is_trusted: false }
    }

    /// The taker of a field that is marked `#[message(serialize)]`.
    #[inline]
    #[must_use]
    pub fn trusting(self) -> Self {
        Taker { is_trusted: true, ..self }
    }

    /// The taker of the part at `key`.
    #[inline]
    #[must_use]
    pub fn part(self, key: &Key<'_>) -> Self {
        Taker { reads: self.reads.and_then(|reads| reads.part(key)), depth: self.depth + 1, ..self }
    }

    /// Whether this part is taken at all.
    #[inline]
    pub fn is_wanted(self) -> bool {
        self.reads.is_some() || self.room.is_some()
    }

    /// The value of `part`, or the marker that says why it is left out.
    #[inline]
    pub fn take<T: Serialize + ?Sized>(self, part: &T) -> Value {
        let before = self.room.map(Cell::get);
        self.try_take(part).unwrap_or_else(|Omitted(what)| {
            self.room.zip(before).inspect(|(room, was)| room.set(was.saturating_sub(MARKER)));
            omitted(what)
        })
    }

    #[inline]
    fn try_take<T: Serialize + ?Sized>(self, part: &T) -> Taken {
        if !self.is_wanted() {
            Ok(Value::Null)
        } else if let Some(what) = types::objection(std::any::type_name::<T>(), self.is_trusted) {
            self.spend(MARKER).map(|()| omitted(what))
        } else if self.depth > MAX_DEPTH {
            Err(Omitted("nested too deeply"))
        } else {
            part.serialize(self)
        }
    }

    /// Counts `bytes` of JSON, and the comma after them.
    #[inline]
    fn spend(self, bytes: usize) -> Result<(), Omitted> {
        let (None, Some(room)) = (self.reads, self.room) else { return Ok(()) };
        room.set(room.get().checked_sub(bytes + 1).ok_or(Omitted(TOO_LARGE))?);
        Ok(())
    }

    #[inline]
    fn spend_text(self, text: &str) -> Result<(), Omitted> {
        self.spend(text.len() + 2)?;
        let escapes = |byte| if byte < 32 { 5 } else { usize::from(byte == b'"' || byte == b'\\') };
        self.room.map_or(Ok(()), |_| self.spend(text.bytes().map(escapes).sum()))
    }

    #[inline]
    fn number(self, number: Number) -> Taken {
        let value = Value::from(number);
        let digits = |integer: u64| integer.checked_ilog10().unwrap_or(0) as usize + 1;
        self.spend(match value.as_i64() {
            Some(integer) => digits(integer.unsigned_abs()) + usize::from(integer < 0),
            None if value.is_number() => 24,
            None => MARKER,
        })?;
        Ok(value)
    }

    /// Begins an array or an object, which is inside an object of its own if it is a `variant`'s.
    fn compound(
        self,
        variant: Option<&'static str>,
        length: Option<usize>,
    ) -> Result<Compound<'a>, Omitted> {
        self.spend(2 + variant.map_or(0, |name| name.len() + 5))?;
        Ok(Compound {
            taker: variant.map_or(self, |name| self.part(&Key::Name(name.into()))),
            variant,
            is_short: length.is_some_and(|length| length <= MAX_FIELDS),
            items: Vec::new(),
            fields: Map::new(),
            key: String::new(),
        })
    }
}

/// An array or an object that is being taken.
pub struct Compound<'a> {
    taker: Taker<'a>,
    variant: Option<&'static str>,
    is_short: bool,
    items: Vec<Value>,
    fields: Map<String, Value>,
    /// The key of a map's next value.
    key: String,
}

impl Compound<'_> {
    fn take<T: Serialize + ?Sized>(&self, taker: Taker<'_>, part: &T) -> Taken {
        // With no room left even for markers, whatever holds this one is left out.
        let has_room = taker.room.is_none_or(|room| room.get() >= MARKER);
        if self.is_short && has_room { Ok(taker.take(part)) } else { taker.try_take(part) }
    }

    fn item<T: Serialize + ?Sized>(&mut self, part: &T) -> Result<(), Omitted> {
        let item = self.take(self.taker.part(&Key::Index(self.items.len())), part)?;
        self.items.push(item);
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &str, part: &T) -> Result<(), Omitted> {
        let taker = self.taker.part(&Key::Name(name.into()));
        if taker.is_wanted() {
            self.taker.spend_text(name)?;
            let field = self.take(taker, part)?;
            self.fields.insert(name.to_owned(), field);
        }
        Ok(())
    }

    fn close(self, is_object: bool) -> Taken {
        let value = if is_object { Value::Object(self.fields) } else { Value::Array(self.items) };
        Ok(match self.variant {
            Some(name) => Value::from_iter([(name, value)]),
            None => value,
        })
    }
}

macro_rules! compounds {
    ($($kind:ident $method:ident($($name:ident)?) => $add:ident, $is_object:literal;)*) => {$(
        impl ser::$kind for Compound<'_> {
            type Ok = Value;
            type Error = Omitted;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? part: &T) -> Result<(), Omitted> {
                self.$add($($name,)? part)
            }

            fn end(self) -> Taken {
                self.close($is_object)
            }
        }
    )*};
}

compounds! {
    SerializeSeq serialize_element() => item, false;
    SerializeTuple serialize_element() => item, false;
    SerializeTupleStruct serialize_field() => item, false;
    SerializeTupleVariant serialize_field() => item, false;
    SerializeStruct serialize_field(name) => field, true;
    SerializeStructVariant serialize_field(name) => field, true;
}

impl ser::SerializeMap for Compound<'_> {
    type Ok = Value;
    type Error = Omitted;

    /// A key that is no string is written as its JSON.
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Omitted> {
        self.key = match (Taker { reads: Some(&ALL), room: None, ..self.taker }).try_take(key)? {
            // Keys that were left out would all be one.
            key if ALL.omission(&key).is_some() => {
                return Err(Omitted("a map with a key that was left out"));
            }
            Value::String(key) => key,
            key => super::show(&key),
        };
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, part: &T) -> Result<(), Omitted> {
        let key = std::mem::take(&mut self.key);
        self.field(&key, part)
    }

    fn end(self) -> Taken {
        self.close(true)
    }
}

/// Methods of the serializer, each as the types of its arguments and what it gives.
macro_rules! methods {
    ($this:ident, $output:ty: $($method:ident$(<$part:ident>)?($($name:tt: $type:ty),*) => $body:expr;)*) => {$(
        #[inline]
        fn $method$(<$part: Serialize + ?Sized>)?($this, $($name: $type),*) -> Result<$output, Omitted> {
            $body
        }
    )*};
}

type Name = &'static str;

/// The forms are `serde_json`'s.
impl<'a> ser::Serializer for Taker<'a> {
    type Ok = Value;
    type Error = Omitted;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    methods! { self, Value:
        serialize_bool(truth: bool) => self.spend(5).map(|()| truth.into());
        serialize_i8(n: i8) => self.serialize_i128(n.into());
        serialize_i16(n: i16) => self.serialize_i128(n.into());
        serialize_i32(n: i32) => self.serialize_i128(n.into());
        serialize_i64(n: i64) => self.serialize_i128(n.into());
        serialize_i128(n: i128) => self.number(Number::Integer(n));
        serialize_u8(n: u8) => self.serialize_i128(n.into());
        serialize_u16(n: u16) => self.serialize_i128(n.into());
        serialize_u32(n: u32) => self.serialize_i128(n.into());
        serialize_u64(n: u64) => self.serialize_i128(n.into());
        serialize_u128(n: u128) => self.number(n.into());
        // The number that it prints as, so that `0.1f32` equals a guard's `0.1`.
        serialize_f32(x: f32) => self.serialize_f64(x.to_string().parse().unwrap_or(x.into()));
        serialize_f64(x: f64) => self.number(Number::Float(x));
        serialize_char(c: char) => self.serialize_str(c.encode_utf8(&mut [0; 4]));
        serialize_str(text: &str) => self.spend_text(text).map(|()| text.into());
        serialize_bytes(bytes: &[u8]) => self.collect_seq(bytes);
        serialize_none() => self.serialize_unit();
        serialize_some<T>(part: &T) => self.try_take(part);
        serialize_unit() => self.spend(4).map(|()| Value::Null);
        serialize_unit_struct(_: Name) => self.serialize_unit();
        serialize_unit_variant(_: Name, _: u32, variant: Name) => self.serialize_str(variant);
        serialize_newtype_struct<T>(_: Name, part: &T) => Taker { depth: self.depth + 1, ..self }.try_take(part);
        serialize_newtype_variant<T>(_: Name, _: u32, variant: Name, part: &T) => {
            let mut object = self.compound(None, Some(1))?;
            object.field(variant, part)?;
            object.close(true)
        };
    }

    methods! { self, Compound<'a>:
        serialize_seq(length: Option<usize>) => self.compound(None, length);
        serialize_tuple(length: usize) => self.compound(None, Some(length));
        serialize_tuple_struct(_: Name, length: usize) => self.compound(None, Some(length));
        serialize_tuple_variant(_: Name, _: u32, variant: Name, length: usize) => self.compound(Some(variant), Some(length));
        serialize_map(length: Option<usize>) => self.compound(None, length);
        serialize_struct(_: Name, length: usize) => self.compound(None, Some(length));
        serialize_struct_variant(_: Name, _: u32, variant: Name, length: usize) => self.compound(Some(variant), Some(length));
    }
}

impl ser::Error for Omitted {
    fn custom<T: fmt::Display>(_: T) -> Omitted {
        Omitted("a field whose `Serialize` failed")
    }
}
