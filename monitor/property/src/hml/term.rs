//! Erlang's terms, and how events map onto them.
//!
//! A JSON array is a tuple, and also passes for a list. Atoms and strings are both texts, and so are `true`, `false` and `null`.

use crate::name::{Name, Names};
use serde_json::Value;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

/// A value. The derived order only serves to sort branches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Term {
    Integer(i128),
    /// The bits of a finite `f64`.
    Float(u64),
    Text(Name),
    Tuple(Arc<[Term]>),
    /// A JSON object: keys and values in turn, sorted by key.
    Map(Arc<[Term]>),
    List(Arc<[Term]>),
}

impl Term {
    pub fn text(text: &str) -> Term {
        Term::Text(Name::new(text))
    }

    pub fn boolean(value: bool) -> Term {
        Term::text(if value { "true" } else { "false" })
    }

    pub fn float(value: f64) -> Option<Term> {
        // Adding 0 turns -0 into 0, so that equal numbers have equal bits.
        value.is_finite().then(|| Term::Float((value + 0.0).to_bits()))
    }

    #[inline(always)]
    pub fn from_json(value: &Value, names: &mut Names) -> Term {
        match value {
            Value::Number(number) => match number.as_i128() {
                Some(integer) => Term::Integer(integer),
                None => number.as_f64().and_then(Term::float).unwrap_or_else(|| Term::text("null")),
            },
            Value::String(text) => Term::Text(names.get(text)),
            _ => Term::from_rarer_json(value, names),
        }
    }

    fn from_rarer_json(value: &Value, names: &mut Names) -> Term {
        match value {
            Value::Bool(value) => Term::boolean(*value),
            Value::Array(items) => {
                Term::Tuple(items.iter().map(|item| Term::from_json(item, names)).collect())
            }
            Value::Object(map) => {
                let mut entries: Vec<_> = map.iter().collect();
                entries.sort_by_key(|&(key, _)| key);
                let pair =
                    |(key, value): (&String, _)| [Term::text(key), Term::from_json(value, names)];
                Term::Map(entries.into_iter().flat_map(pair).collect())
            }
            _ => Term::text("null"),
        }
    }

    pub fn as_boolean(&self) -> Option<bool> {
        [false, true].into_iter().find(|&value| *self == Term::boolean(value))
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Term::Integer(integer) => Some(integer as f64),
            Term::Float(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The items of a list, or of an array that stands for one.
    pub fn as_list(&self) -> Option<&[Term]> {
        match self {
            Term::Tuple(items) | Term::List(items) => Some(items),
            _ => None,
        }
    }

    /// Erlang's `=:=`.
    #[inline]
    pub fn is_same(&self, other: &Term) -> bool {
        match (self, other) {
            (Term::Tuple(left) | Term::List(left), Term::Tuple(right) | Term::List(right))
            | (Term::Map(left), Term::Map(right)) => all_same(left, right),
            _ => self == other,
        }
    }

    /// Whether it is `null` or has that inside.
    pub fn has_null(&self) -> bool {
        match self {
            Term::Text(name) => name.is("null"),
            Term::Tuple(items) | Term::Map(items) | Term::List(items) => {
                items.iter().any(Term::has_null)
            }
            _ => false,
        }
    }

    /// Erlang's order, in which `1 == 1.0` and number < atom < tuple < map < list.
    #[inline]
    pub fn compare(&self, other: &Term) -> Ordering {
        match (self, other) {
            (Term::Integer(left), Term::Integer(right)) => left.cmp(right),
            _ => self.compare_rarer(other),
        }
    }

    fn compare_rarer(&self, other: &Term) -> Ordering {
        let items = |left: &[Term], right: &[Term]| {
            let first = left.iter().zip(right).map(|(l, r)| l.compare(r)).find(|o| o.is_ne());
            first.unwrap_or(left.len().cmp(&right.len()))
        };
        match (self, other) {
            (Term::Float(left), Term::Float(right)) => {
                f64::from_bits(*left).total_cmp(&f64::from_bits(*right))
            }
            (Term::Integer(integer), Term::Float(bits)) => {
                let float = f64::from_bits(*bits);
                (*integer as f64).total_cmp(&float).then(integer.cmp(&(float as i128)))
            }
            (Term::Float(_), Term::Integer(_)) => other.compare(self).reverse(),
            (Term::Text(left), Term::Text(right)) => left.alphabetical(right),
            (Term::Tuple(left), Term::Tuple(right)) | (Term::Map(left), Term::Map(right)) => {
                left.len().cmp(&right.len()).then_with(|| items(left, right))
            }
            (Term::Tuple(left) | Term::List(left), Term::Tuple(right) | Term::List(right)) => {
                items(left, right)
            }
            // Different kinds: the variants are declared in Erlang's order.
            _ => self.cmp(other),
        }
    }
}

#[inline(never)]
fn all_same(left: &[Term], right: &[Term]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| left.is_same(right))
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Term::Integer(integer) => write!(f, "{integer}"),
            Term::Float(bits) => write!(f, "{:?}", f64::from_bits(*bits)),
            Term::Text(name) => {
                let text = name.to_string();
                let bare = text.starts_with(char::is_lowercase)
                    && text.chars().all(crate::source::is_word);
                if bare { f.write_str(&text) } else { write!(f, "'{}'", text.escape_debug()) }
            }
            Term::Tuple(items) => write!(f, "{{{}}}", joined(items)),
            Term::List(items) => write!(f, "[{}]", joined(items)),
            Term::Map(items) => {
                let pairs = items.chunks(2).map(|pair| format!("{} => {}", pair[0], pair[1]));
                write!(f, "#{{{}}}", pairs.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

pub(super) fn joined(terms: &[Term]) -> String {
    terms.iter().map(Term::to_string).collect::<Vec<_>>().join(", ")
}

/// A message, an exit reason, or an entry point and its arguments: one term.
#[derive(Clone, Debug)]
pub(super) struct Body {
    pub parts: Parts,
    pub array: Array,
}

/// Keeping a short outer tuple inline saves an allocation for each message.
#[derive(Clone, Debug)]
pub(super) enum Parts {
    Whole(Term),
    Pair([Term; 2]),
    Triple([Term; 3]),
}

/// Which items of a body's outer tuple were one JSON array, and so can match a list pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Array {
    None,
    All,
    AfterLabel,
}

impl Body {
    #[inline(always)]
    pub fn plain(parts: Parts) -> Body {
        Body { parts, array: Array::None }
    }

    /// Label `add` with `[1, 2]` is `{add, 1, 2}`; with `1`, `{add, 1}`; with nothing, `add`.
    #[inline(always)]
    pub fn message(label: Option<&str>, value: Option<&Value>, names: &mut Names) -> Body {
        Body::plain(match (label.map(|label| Term::Text(names.get(label))), value) {
            (label, Some(Value::Array(values))) => {
                let array = if label.is_some() { Array::AfterLabel } else { Array::All };
                return Body { parts: Body::tuple(label, values, names), array };
            }
            (Some(label), Some(value)) => Parts::Pair([label, Term::from_json(value, names)]),
            (Some(label), None) => Parts::Whole(label),
            (None, value) => Parts::Whole(Term::from_json(value.unwrap_or(&Value::Null), names)),
        })
    }

    /// `{'module:function', Args…}`.
    pub fn entry(entry: Option<&str>, args: &[Value], names: &mut Names) -> Body {
        Body::plain(Body::tuple(
            Some(Term::Text(names.get(entry.unwrap_or_default()))),
            args,
            names,
        ))
    }

    fn tuple(head: Option<Term>, values: &[Value], names: &mut Names) -> Parts {
        let mut term = |value| Term::from_json(value, names);
        match (head, values) {
            (Some(head), [only]) => Parts::Pair([head, term(only)]),
            (Some(head), [first, second]) => Parts::Triple([head, term(first), term(second)]),
            (None, [first, second]) => Parts::Pair([first, second].map(term)),
            (None, [first, second, third]) => Parts::Triple([first, second, third].map(term)),
            (head, _) => {
                Parts::Whole(Term::Tuple(head.into_iter().chain(values.iter().map(term)).collect()))
            }
        }
    }

    /// The items, if it is a tuple.
    #[inline]
    pub fn items(&self) -> Option<&[Term]> {
        match &self.parts {
            Parts::Whole(Term::Tuple(items)) => Some(items),
            Parts::Whole(_) => None,
            Parts::Pair(items) => Some(items),
            Parts::Triple(items) => Some(items),
        }
    }

    pub fn to_term(&self) -> Term {
        match &self.parts {
            Parts::Whole(term) => term.clone(),
            _ => Term::Tuple(self.items().unwrap_or_default().into()),
        }
    }
}
