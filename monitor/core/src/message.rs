//! What a monitor sees of a message.

use crate::value::{Key, Reads, Taker, integer, omitted};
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
/// Numbers, texts and the collections of `std` are looked into. Any other type's `Serialize` might
/// take a lock that the sender holds, so it runs only in a field marked `#[message(serialize)]`.
/// A part that is not looked into keeps its place, and a check that reads it gives `unknown`. That is
/// always so for a lock, a cell and an atomic, and for a generic field with no `Serialize` bound
/// that is no number or `String`.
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
/// of `std`; the value of a `Duration` is its nanoseconds. A boxed closure that is `Send` has the
/// label `Fn`. [`Labelled`] wraps any other type.
pub trait Message {
    /// The label that a protocol names.
    fn label(&self) -> &'static str;

    /// What guards, properties and traces see. It is called at most once, at the send, and only if
    /// one of them needs it.
    fn value(&self) -> Option<Value> {
        None
    }

    /// The parts of the value that `taker` wants.
    #[doc(hidden)]
    #[inline]
    fn read(&self, _taker: Taker<'_>) -> Option<Value> {
        self.value()
    }

    /// If the value is known to be an array: its length, and the item at `index` if that is an
    /// integer. A protocol finds the key of a conversation by this without building the array.
    #[doc(hidden)]
    #[inline]
    fn item(&self, _index: usize) -> Option<(usize, Option<i64>)> {
        None
    }

    /// The same for an item of a tuple. `None` if only [`Message::value`] can tell.
    #[doc(hidden)]
    #[inline]
    fn integer(&self) -> Option<Option<i64>> {
        None
    }

    /// The reply channel that it holds.
    #[doc(hidden)]
    #[inline]
    fn carried(&self) -> Carried<'_> {
        Carried::Nothing
    }
}

/// Whether a message holds a reply channel. Of several, the first counts.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Carried<'a> {
    Nothing,
    /// It has a part that cannot be looked into.
    Unknown,
    Reply(&'a dyn std::any::Any),
}

impl Carried<'_> {
    #[inline]
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Carried::Reply(_), _) | (_, Carried::Nothing) => self,
            _ => other,
        }
    }
}

/// The two methods that give a value, from one body.
macro_rules! value {
    (|$this:ident, $taker:ident| $body:expr) => {
        #[inline]
        fn value(&self) -> Option<Value> {
            self.read(Taker::whole())
        }

        #[inline]
        fn read(&self, $taker: Taker<'_>) -> Option<Value> {
            let $this = self;
            $body
        }
    };
}

macro_rules! plain_messages {
    ($($type:ty: $label:expr),*) => {$(
        impl Message for $type {
            fn label(&self) -> &'static str {
                $label
            }

            value!(|it, taker| Some(taker.take(it)));

            #[inline]
            fn integer(&self) -> Option<Option<i64>> {
                Some(integer(self.read(Taker::key())))
            }
        }
    )*};
    ($($type:ty)*) => { plain_messages!($($type: stringify!($type)),*); };
}

plain_messages!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char String Value);
plain_messages!(str: "String");

macro_rules! pointer_messages {
    ($($pointer:ty $(: $bound:path)?),*) => {$(
        impl<T: Message + ?Sized $(+ $bound)?> Message for $pointer {
            fn label(&self) -> &'static str {
                T::label(self)
            }

            value!(|it, taker| T::read(it, taker));

            #[inline]
            fn item(&self, index: usize) -> Option<(usize, Option<i64>)> {
                T::item(self, index)
            }

            #[inline]
            fn carried(&self) -> Carried<'_> {
                T::carried(self)
            }
        }
    )*};
}

pointer_messages!(&T, &mut T, Box<T>, Arc<T>, Cow<'_, T>: ToOwned);

/// The label is `Some` or `None`.
impl<T: Message> Message for Option<T> {
    fn label(&self) -> &'static str {
        if self.is_some() { "Some" } else { "None" }
    }

    value!(|it, taker| it.as_ref()?.read(taker));

    #[inline]
    fn carried(&self) -> Carried<'_> {
        self.as_ref().map_or(Carried::Nothing, T::carried)
    }
}

/// The label is `Ok` or `Err`, and only `Ok` has a value.
impl<T: Message, E> Message for Result<T, E> {
    fn label(&self) -> &'static str {
        if self.is_ok() { "Ok" } else { "Err" }
    }

    value!(|it, taker| it.as_ref().ok()?.read(taker));

    #[inline]
    fn carried(&self) -> Carried<'_> {
        self.as_ref().map_or(Carried::Nothing, T::carried)
    }
}

/// Types whose label is their name, and whose value is this text or number, if they have one.
macro_rules! named_messages {
    ($($label:literal $(<$($parameter:ident),*>)?: $type:ty $(=> $value:path)?,)*) => {$(
        #[doc = concat!("The label is `", $label, "`.")]
        impl$(<$($parameter),*>)? Message for $type {
            fn label(&self) -> &'static str {
                $label
            }

            $(value!(|it, taker| Some(taker.take(&$value(it))));)?
        }
    )*};
}

/// The `Display` of an error that it wraps is the program's own code, which may take a lock.
fn error_text(error: &std::io::Error) -> Value {
    error.get_ref().map_or_else(|| error.to_string().into(), |_| omitted("a custom `io::Error`"))
}

named_messages! {
    "Duration": Duration => Duration::as_nanos,
    "Instant": Instant,
    "SystemTime": SystemTime,
    "Path": Path => Path::new,
    "Path": PathBuf => Path::new,
    "OsString": OsString => Path::new,
    "IpAddr": IpAddr => IpAddr::to_string,
    "SocketAddr": SocketAddr => SocketAddr::to_string,
    "TcpStream": TcpStream,
    "File": std::fs::File,
    "Error": std::io::Error => error_text,
    "Range"<T>: Range<T>,
    "Vec"<T>: Vec<T>,
    "Vec"<T>: [T],
    "Unit": (),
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

impl Reads {
    /// Takes these parts of `message`, and if it `is_recorded` all others that a trace has room for.
    #[doc(hidden)]
    #[inline]
    pub fn take(&self, message: &(impl Message + ?Sized), is_recorded: bool) -> Option<Value> {
        let reads = self.of(Some(message.label()));
        let room = Taker::ROOM.into();
        let taker = Taker::new(reads, is_recorded.then_some(&room));
        taker.is_wanted().then(|| message.read(taker))?
    }
}

fn tuple_item(item: &impl Message, index: usize, taker: Taker<'_>) -> Value {
    let taker = taker.part(&Key::Index(index));
    taker.is_wanted().then(|| item.read(taker)).flatten().unwrap_or_default()
}

/// Gives `$then` if `$tuple` is a message paired with its reply channel.
macro_rules! if_request {
    ($tuple:ident, [0, 1], $then:expr) => {
        if $tuple.1.label() == "ReplySender" {
            return $then;
        }
    };
    ($($other:tt)*) => {};
}

macro_rules! tuple_messages {
    ($(($($part:ident $index:tt),*))*) => {$(
        /// The label is `Tuple`, and the value is an array, with `null` for a part that has none. A
        /// message that is paired with a reply channel keeps its own.
        impl<$($part: Message),*> Message for ($($part,)*) {
            fn label(&self) -> &'static str {
                if_request!(self, [$($index),*], self.0.label());
                "Tuple"
            }

            value!(|it, taker| {
                if_request!(it, [$($index),*], it.0.read(taker));
                Some([$(tuple_item(&it.$index, $index, taker)),*].into())
            });

            #[inline]
            fn item(&self, index: usize) -> Option<(usize, Option<i64>)> {
                if_request!(self, [$($index),*], self.0.item(index));
                let item = match index {
                    $($index => self.$index.integer()?,)*
                    _ => None,
                };
                Some(([$($index),*].len(), item))
            }

            #[inline]
            fn carried(&self) -> Carried<'_> {
                Carried::Nothing$(.or(self.$index.carried()))*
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

macro_rules! closure_messages {
    ($(<$($parameter:ident),*> $arguments:tt)*) => {$(
        closure_messages!(@each <$($parameter),*> $arguments, Fn FnMut FnOnce);
    )*};
    (@each <$($parameter:ident),*> $arguments:tt, $call:ident $($rest:ident)*) => {
        closure_messages!(@one <$($parameter),*> dyn $call $arguments -> R + Send + '_);
        closure_messages!(@one <$($parameter),*> dyn $call $arguments -> R + Send + Sync + '_);
        closure_messages!(@each <$($parameter),*> $arguments, $($rest)*);
    };
    (@each <$($parameter:ident),*> $arguments:tt,) => {};
    (@one <$($parameter:ident),*> $type:ty) => {
        #[doc(hidden)]
        #[allow(coherence_leak_check, reason = "a closure of a reference is a type of its own")]
        impl<$($parameter,)* R> Message for $type {
            fn label(&self) -> &'static str {
                "Fn"
            }

            fn carried(&self) -> Carried<'_> {
                Carried::Unknown
            }
        }
    };
}

closure_messages!(<> () <A> (A) <A> (&A) <A> (&mut A) <A, B> (A, B));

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

    value!(|it, taker| Some(taker.take(it.value.as_ref()?)));

    fn carried(&self) -> Carried<'_> {
        Carried::Unknown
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
