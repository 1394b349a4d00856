//! What a monitor sees of a message.

use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::ops::{Deref, DerefMut, Range};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{borrow::Cow, ffi::OsString, sync::Arc};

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
/// `a -> b: u64(n) if n > 0;` fits a plain channel of `u64`. So are tuples and the common types
/// of `std`; the value of a `Duration` is its nanoseconds. [`Labelled`] wraps any other type.
pub trait Message {
    /// The label that a protocol names.
    fn label(&self) -> &'static str;

    /// What guards, properties and traces see. It is called only if one of them needs it.
    fn value(&self) -> Option<Value> {
        None
    }

    /// If the value is known to be an array: its length, and the item at `index` if that is an
    /// integer. A protocol finds the key of a conversation by this without building the array.
    #[doc(hidden)]
    #[inline]
    fn item(&self, _index: usize) -> Option<(usize, Option<i64>)> {
        None
    }
}

macro_rules! plain_messages {
    ($($type:ty: $label:expr),*) => {$(
        impl Message for $type {
            fn label(&self) -> &'static str {
                $label
            }

            #[inline]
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

            #[inline]
            fn item(&self, index: usize) -> Option<(usize, Option<i64>)> {
                T::item(self, index)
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

/// Types whose label is their name, and whose value is this text or number, if they have one.
macro_rules! named_messages {
    ($($label:literal $(<$($parameter:ident),*>)?: $type:ty $(=> $value:expr)?,)*) => {$(
        #[doc = concat!("The label is `", $label, "`.")]
        impl$(<$($parameter),*>)? Message for $type {
            fn label(&self) -> &'static str {
                $label
            }

            $(fn value(&self) -> Option<Value> {
                let value: fn(&Self) -> Option<Value> = $value;
                value(self)
            })?
        }
    )*};
}

named_messages! {
    "Duration": Duration => |it| u64::try_from(it.as_nanos()).ok().map(Value::from),
    "Instant": Instant,
    "SystemTime": SystemTime,
    "Path": Path => |it| Some(it.to_string_lossy().into()),
    "Path": PathBuf => |it| Some(it.to_string_lossy().into()),
    "OsString": OsString => |it| Some(it.to_string_lossy().into()),
    "IpAddr": IpAddr => |it| Some(it.to_string().into()),
    "SocketAddr": SocketAddr => |it| Some(it.to_string().into()),
    "TcpStream": TcpStream,
    "File": std::fs::File,
    "Error": std::io::Error => |it| Some(it.to_string().into()),
    "Range"<T>: Range<T>,
    "Vec"<T>: [T],
    "VecDeque"<T>: VecDeque<T>,
    "HashMap"<K, V, S>: HashMap<K, V, S>,
    "HashSet"<T, S>: HashSet<T, S>,
    "BTreeMap"<K, V>: BTreeMap<K, V>,
    "BTreeSet"<T>: BTreeSet<T>,
}

/// The label is `Array`, and there is no value.
impl<T, const N: usize> Message for [T; N] {
    fn label(&self) -> &'static str {
        "Array"
    }
}

impl<T: Message + ToOwned + ?Sized> Message for Cow<'_, T> {
    fn label(&self) -> &'static str {
        T::label(self)
    }

    fn value(&self) -> Option<Value> {
        T::value(self)
    }
}

macro_rules! tuple_messages {
    ($(($($part:ident $index:tt),*))*) => {$(
        /// The label is `Tuple`, and the value is an array, with `null` for a part that has none.
        impl<$($part: Message),*> Message for ($($part,)*) {
            fn label(&self) -> &'static str {
                "Tuple"
            }

            fn value(&self) -> Option<Value> {
                Some([$(self.$index.value().unwrap_or_default()),*].into())
            }

            #[inline]
            fn item(&self, index: usize) -> Option<(usize, Option<i64>)> {
                let item = match index {
                    $($index => derived::integer(self.$index.value()),)*
                    _ => None,
                };
                Some(([$($index),*].len(), item))
            }
        }
    )*};
}

tuple_messages! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// Any value under a label of your choice, for a type of another crate that is no [`Message`].
///
/// ```
/// use protoll_monitor::{Labelled, Message, Value};
///
/// let job = Labelled::new("Job", std::process::Command::new("true")).with_value(7);
/// assert_eq!((job.label(), job.value()), ("Job", Some(Value::from(7))));
/// assert_eq!(job.into_inner().get_program(), "true");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labelled<T> {
    label: &'static str,
    value: Option<Value>,
    inner: T,
}

impl<T> Labelled<T> {
    /// A message with no value.
    pub fn new(label: &'static str, inner: T) -> Self {
        Labelled { label, value: None, inner }
    }

    /// Gives it the value that guards, properties and traces see, such as the id of a request.
    #[must_use]
    pub fn with_value(self, value: impl Into<Value>) -> Self {
        Labelled { value: Some(value.into()), ..self }
    }

    /// Takes the label off.
    pub fn into_inner(self) -> T {
        self.inner
    }
}

impl<T> Message for Labelled<T> {
    fn label(&self) -> &'static str {
        self.label
    }

    fn value(&self) -> Option<Value> {
        self.value.clone()
    }
}

impl<T> Deref for Labelled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for Labelled<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

/// What the derive expands to. Method lookup tries `Visible` first, and falls back on `Opaque`
/// for a field that does not implement `Serialize`.
#[allow(missing_docs)]
pub mod derived {
    use serde_json::Value;
    use std::mem::ManuallyDrop;

    pub struct Field<'a, T: ?Sized>(pub &'a T);

    pub trait Visible {
        #[inline]
        fn is_visible(&self) -> bool {
            true
        }

        fn field_value(&self) -> Option<Value>;
    }

    impl<T: serde::Serialize + ?Sized> Visible for Field<'_, T> {
        #[inline]
        fn field_value(&self) -> Option<Value> {
            Some(serde_json::to_value(self.0).unwrap_or_default())
        }
    }

    pub trait Opaque {
        #[inline]
        fn is_visible(&self) -> bool {
            false
        }

        fn field_value(&self) -> Option<Value> {
            None
        }
    }

    impl<T: ?Sized> Opaque for &Field<'_, T> {}

    /// How many fields are `visible`, if they make an array, and which field is its item at `index`.
    #[inline]
    pub fn locate<const N: usize>(
        visible: [bool; N],
        index: usize,
    ) -> Option<(usize, Option<usize>)> {
        let (mut length, mut found) = (0, None);
        for (field, is_visible) in visible.into_iter().enumerate() {
            found = found.or((is_visible && length == index).then_some(field));
            length += usize::from(is_visible);
        }
        (length > 1).then_some((length, found))
    }

    /// For a field of an integer type this compiles to one load. Dropping the value would be a call,
    /// which the compiler keeps although a number owns nothing.
    #[inline(always)]
    pub fn integer(value: Option<Value>) -> Option<i64> {
        let value = ManuallyDrop::new(value?);
        if let Value::Number(number) = &*value {
            // With `arbitrary_precision` a number is a string.
            if !std::mem::needs_drop::<serde_json::Number>() {
                return number.as_i64();
            }
        }
        ManuallyDrop::into_inner(value).as_i64()
    }

    #[inline]
    pub fn gather<const N: usize>(fields: [Option<Value>; N]) -> Option<Value> {
        let several = fields.iter().flatten().count() > 1;
        let mut values = fields.into_iter().flatten();
        if several { Some(values.collect()) } else { values.next() }
    }
}
