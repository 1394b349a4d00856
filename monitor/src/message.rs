//! What a monitor sees of a message.

use serde_json::Value;
use std::sync::Arc;

/// Something that can be sent on a monitored channel.
///
/// When derived, the label is the name of the variant or struct. The value is made of the fields
/// that implement [`serde::Serialize`]: one such field is the value, and several make an array.
/// Other fields, and those marked `#[message(skip)]`, are left out.
///
/// ```
/// use protoll_monitor::{Message, Value};
///
/// #[derive(Message)]
/// enum Move {
///     Cell(u8),
///     #[message(label = "Quit")]
///     Resign { why: String, #[message(skip)] board: [u8; 9] },
/// }
///
/// assert_eq!((Move::Cell(4).label(), Move::Cell(4).value()), ("Cell", Some(Value::from(4))));
/// let resign = Move::Resign { why: "lost".into(), board: [0; 9] };
/// assert_eq!((resign.label(), resign.value()), ("Quit", Some(Value::from("lost"))));
/// ```
///
/// Numbers, `bool`, `char` and `String` are messages whose label is the name of the type, so
/// `a -> b: u64(n) if n > 0;` fits a plain channel of `u64`.
pub trait Message {
    /// The label that a protocol names.
    fn label(&self) -> &'static str;

    /// What guards, properties and traces see. It is called only if one of them needs it.
    fn value(&self) -> Option<Value> {
        None
    }
}

macro_rules! plain_messages {
    ($($type:ty: $label:expr),*) => {$(
        impl Message for $type {
            fn label(&self) -> &'static str {
                $label
            }

            fn value(&self) -> Option<Value> {
                serde_json::to_value(self).ok()
            }
        }
    )*};
    ($($type:ty)*) => { plain_messages!($($type: stringify!($type)),*); };
}

plain_messages!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char String Value);
plain_messages!(str: "String");

macro_rules! pointer_messages {
    ($($pointer:ty),*) => {$(
        impl<T: Message + ?Sized> Message for $pointer {
            fn label(&self) -> &'static str {
                T::label(self)
            }

            fn value(&self) -> Option<Value> {
                T::value(self)
            }
        }
    )*};
}

pointer_messages!(&T, &mut T, Box<T>, Arc<T>);

/// The label is `Unit`.
impl Message for () {
    fn label(&self) -> &'static str {
        "Unit"
    }
}

/// The label is `Vec`, and there is no value.
impl<T> Message for Vec<T> {
    fn label(&self) -> &'static str {
        "Vec"
    }
}

/// The label is `Some` or `None`.
impl<T: Message> Message for Option<T> {
    fn label(&self) -> &'static str {
        if self.is_some() { "Some" } else { "None" }
    }

    fn value(&self) -> Option<Value> {
        self.as_ref()?.value()
    }
}

/// The label is `Ok` or `Err`, and only `Ok` has a value.
impl<T: Message, E> Message for Result<T, E> {
    fn label(&self) -> &'static str {
        if self.is_ok() { "Ok" } else { "Err" }
    }

    fn value(&self) -> Option<Value> {
        self.as_ref().ok()?.value()
    }
}

/// What the derive expands to. Method lookup tries `Visible` first, and falls back on `Opaque`
/// for a field that does not implement `Serialize`.
#[allow(missing_docs)]
pub mod derived {
    use serde_json::Value;

    pub struct Field<'a, T: ?Sized>(pub &'a T);

    pub trait Visible {
        fn field_value(&self) -> Option<Value>;
    }

    impl<T: serde::Serialize + ?Sized> Visible for Field<'_, T> {
        fn field_value(&self) -> Option<Value> {
            Some(serde_json::to_value(self.0).unwrap_or(Value::Null))
        }
    }

    pub trait Opaque {
        fn field_value(&self) -> Option<Value> {
            None
        }
    }

    impl<T: ?Sized> Opaque for &Field<'_, T> {}

    #[inline]
    pub fn gather<const N: usize>(fields: [Option<Value>; N]) -> Option<Value> {
        let several = fields.iter().flatten().count() > 1;
        let mut values = fields.into_iter().flatten();
        if several { Some(values.collect()) } else { values.next() }
    }
}
