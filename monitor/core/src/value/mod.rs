//! The value of a message: how it is taken, compared and shown.
//!
//! A value is JSON, in a session and in a trace alike. What JSON cannot hold is an object with one
//! reserved key: `{"$number": "inf"}` for an integer past 64 bits or a float that is not finite,
//! and `{"$omitted": "why"}` for a part that was left out.

mod number;
mod reads;
mod take;
mod types;

pub use number::{Arithmetic, Number};
pub use reads::{Key, Reads};
pub use take::Taker;

use serde_json::Value;
use std::mem::ManuallyDrop;

const NUMBER: &str = "$number";
const OMITTED: &str = "$omitted";
/// Why a part is left out of a trace.
pub const TOO_LARGE: &str = "too large to record";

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

fn marker(key: &str, text: impl Into<String>) -> Value {
    Value::from_iter([(key, text.into())])
}

#[inline]
fn marked<'v>(value: &'v Value, key: &str) -> Option<&'v str> {
    value.as_object().filter(|object| object.len() == 1)?.get(key)?.as_str()
}

/// Stands for a part that was left out because it is `what`, such as "a lock".
pub fn omitted(what: &str) -> Value {
    marker(OMITTED, what)
}

/// What was left out, if `value` stands for such a part.
#[inline]
pub fn as_omitted(value: &Value) -> Option<&str> {
    marked(value, OMITTED)
}

/// Roughly the bytes that `value` holds on the heap.
#[inline]
pub fn heap_bytes(value: &Value) -> usize {
    /// A map takes room for about this many entries at a time.
    const NODE: usize = 11;
    let entry = size_of::<String>() + size_of::<Value>();
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => {
            size_of_val(&items[..]) + items.iter().map(heap_bytes).sum::<usize>()
        }
        Value::Object(fields) => {
            let inner = fields.iter().map(|(key, value)| key.len() + heap_bytes(value));
            fields.len().next_multiple_of(NODE) * entry + inner.sum::<usize>()
        }
        _ => 0,
    }
}

/// `value` for a person: JSON, with every number as a number, and `_` for what was left out.
pub fn show(value: &Value) -> String {
    if let Some(text) = marked(value, NUMBER).or(as_omitted(value).map(|_| "_")) {
        return text.to_owned();
    }
    let field = |(key, field): (&String, _)| format!("{}:{}", Value::from(&**key), show(field));
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(show)).join(",")),
        Value::Object(all) => format!("{{{}}}", Vec::from_iter(all.iter().map(field)).join(",")),
        _ => value.to_string(),
    }
}

/// Whether `value` has a float that may have been an integer past 64 bits in its text.
#[inline]
pub(crate) fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Number(n) => n.is_f64() && n.as_f64().is_some_and(|n| n.abs() >= i64::MAX as f64),
        Value::Array(items) => items.iter().any(may_be_rounded),
        Value::Object(fields) => fields.values().any(may_be_rounded),
        _ => false,
    }
}

/// The JSON `text` with each integer past 64 bits written so that parsing does not round it.
pub fn protect_integers(text: &str) -> String {
    let (mut protected, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) {
        protected += &rest[..start];
        rest = &rest[start..];
        let end = if let Some(string) = rest.strip_prefix('"') {
            let mut is_escaped = false;
            let closes = |c: char| {
                let closes = c == '"' && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            };
            string.find(closes).map(|end| end + 2)
        } else {
            rest.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c))
        };
        let token;
        (token, rest) = rest.split_at(end.unwrap_or(rest.len()));
        match Number::integer(token) {
            Some(integer) => protected += &Value::from(integer).to_string(),
            None => protected += token,
        }
    }
    protected + rest
}
