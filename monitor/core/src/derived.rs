//! What `#[derive(Message)]` expands to. Method lookup tries [`Visible`] first, and falls back on
//! [`Opaque`] for a field that is not known to implement `Serialize`.

#![allow(missing_docs)]

pub use crate::message::Carried;
use crate::value::{Key, omitted};
pub use crate::value::{Taker, integer};
use castaway::cast;
use serde::Serialize;
use serde_json::Value;
use std::iter::FusedIterator;
use std::marker::PhantomData;

pub struct Field<'a, T: ?Sized>(pub &'a T);

pub trait Visible {
    #[inline]
    fn is_visible(&self) -> bool {
        true
    }

    fn field_value(&self, taker: Taker<'_>) -> Value;
}

impl<T: Serialize + ?Sized> Visible for Field<'_, T> {
    #[inline]
    fn field_value(&self, taker: Taker<'_>) -> Value {
        taker.take(self.0)
    }
}

pub trait Opaque {
    fn is_visible(&self) -> bool;

    fn field_value(&self, taker: Taker<'_>) -> Value;
}

/// Method lookup cannot tell what a generic field will be, so that is asked for each instance.
impl<T: ?Sized> Opaque for &Field<'_, T> {
    #[inline]
    fn is_visible(&self) -> bool {
        implements_serialize::<T>()
    }

    #[inline]
    fn field_value(&self, taker: Taker<'_>) -> Value {
        macro_rules! plain {
            ($($type:ty)*) => {$(
                if let Ok(plain) = cast!(self.0, &$type) {
                    return taker.take(plain);
                }
            )*};
        }
        plain!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char String);
        omitted("a generic field with no `Serialize` bound")
    }
}

/// Finds the reply channel in a field. Lookup tries `&&Field` first, then `&Field`, then `Field`.
pub trait Carrier<'a> {
    fn carried_reply(&self) -> Carried<'a>;
}

impl<'a, T: Serialize + ?Sized> Carrier<'a> for &&Field<'a, T> {
    #[inline]
    fn carried_reply(&self) -> Carried<'a> {
        Carried::Nothing
    }
}

impl<'a, T: crate::Message + ?Sized> Carrier<'a> for &Field<'a, T> {
    #[inline]
    fn carried_reply(&self) -> Carried<'a> {
        self.0.carried()
    }
}

impl<'a, T: ?Sized> Carrier<'a> for Field<'a, T> {
    #[inline]
    fn carried_reply(&self) -> Carried<'a> {
        if implements_serialize::<T>() { Carried::Nothing } else { Carried::Unknown }
    }
}

/// `fuse` is documented to do nothing to a `FusedIterator`, which is the one way for stable code to
/// see whether a type parameter has a trait. It cannot call the trait's methods.
#[inline]
fn implements_serialize<T: ?Sized>() -> bool {
    struct Probe<T: ?Sized>(bool, PhantomData<T>);
    impl<T: ?Sized> Iterator for Probe<T> {
        type Item = ();

        #[inline]
        fn next(&mut self) -> Option<()> {
            std::mem::replace(&mut self.0, true).then_some(())
        }
    }
    impl<T: Serialize + ?Sized> FusedIterator for Probe<T> {}
    let mut probe = Probe::<T>(false, PhantomData).fuse();
    probe.next().or_else(|| probe.next()).is_some()
}

/// How many fields are `visible`, if they make an array, and which field is its item at `index`.
#[inline]
pub fn locate<const N: usize>(visible: [bool; N], index: usize) -> Option<(usize, Option<usize>)> {
    let (mut length, mut found) = (0, None);
    for (field, is_visible) in visible.into_iter().enumerate() {
        found = found.or((is_visible && length == index).then_some(field));
        length += usize::from(is_visible);
    }
    (length > 1).then_some((length, found))
}

/// The value of the `visible` fields, each of which `field` takes: one is the value, and several
/// make an array.
#[inline]
pub fn gather<const N: usize>(
    visible: [bool; N],
    taker: Taker<'_>,
    field: impl Fn(usize, Taker<'_>) -> Value,
) -> Option<Value> {
    let mut fields = (0..N).filter(|&number| visible[number]);
    if fields.clone().count() < 2 {
        return fields.next().map(|only| field(only, taker));
    }
    Some(
        fields.enumerate().map(|(at, number)| field(number, taker.part(&Key::Index(at)))).collect(),
    )
}
