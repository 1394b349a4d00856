//! Erlang's terms, and how events map onto them.
//!
//! A JSON array is a tuple, and also passes for a list. Atoms and strings are both texts, and so are `true`, `false` and `null`.

use crate::backlog::Remembered;
use crate::name::{Name, Names};
use itertools::Itertools;
use protoll_core::value::{Key, Number, Reads, TOO_LARGE, as_omitted};
use serde_json::Value;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

/// A value. The derived order only serves to sort branches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Term {
    Integer(i128),
    /// The digits of an integer that does not fit.
    Wide(Name),
    /// The bits of an `f64`.
    Float(u64),
    Text(Name),
    Tuple(Arc<[Term]>),
    /// A JSON object: keys and values in turn, sorted by key.
    Map(Arc<[Term]>),
    List(Arc<[Term]>),
    /// A part that was left out because it is this. No monitor takes an event if it would read one.
    Omitted(Name),
}

impl Term {
    pub fn text(text: &str) -> Term {
        Term::Text(Name::new(text))
    }

    pub fn boolean(value: bool) -> Term {
        Term::text(if value { "true" } else { "false" })
    }

    #[inline]
    pub fn number(number: Number) -> Term {
        match number {
            Number::Integer(integer) => Term::Integer(integer),
            // Adding 0 turns -0 into 0, so that equal numbers have equal bits.
            Number::Float(float) => Term::Float((float + 0.0).to_bits()),
            wide => Term::Wide(Name::new(&wide.to_string())),
        }
    }

    #[inline(always)]
    pub fn from_json(value: &Value, names: &mut Names) -> Term {
        match (value, value.as_i64()) {
            (_, Some(integer)) => Term::Integer(integer.into()),
            (Value::String(text), _) => Term::Text(names.get(text)),
            _ => Term::from_rarer_json(value, names),
        }
    }

    fn from_rarer_json(value: &Value, names: &mut Names) -> Term {
        if let Some(number) = Number::of(value) {
            return Term::number(number);
        }
        match value {
            Value::Bool(value) => Term::boolean(*value),
            Value::Array(items) => {
                Term::Tuple(items.iter().map(|item| Term::from_json(item, names)).collect())
            }
            Value::Object(_) if let Some(what) = as_omitted(value) => {
                Term::Omitted(names.get(what))
            }
            Value::Object(map) => {
                let entries = map.iter().sorted_by_key(|&(key, _)| key);
                let pair =
                    |(key, value): (&String, _)| [Term::text(key), Term::from_json(value, names)];
                Term::Map(entries.flat_map(pair).collect())
            }
            _ => Term::text("null"),
        }
    }

    pub fn as_boolean(&self) -> Option<bool> {
        [false, true].into_iter().find(|&value| *self == Term::boolean(value))
    }

    pub fn as_number(&self) -> Option<Number> {
        match self {
            Term::Integer(integer) => Some(Number::Integer(*integer)),
            Term::Wide(digits) => digits.with_text(Number::integer),
            Term::Float(bits) => Some(Number::Float(f64::from_bits(*bits))),
            _ => None,
        }
    }

    #[inline]
    pub fn is_nan(&self) -> bool {
        matches!(self, Term::Float(bits) if f64::from_bits(*bits).is_nan())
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

    /// For a report: the term, with `_` for each part that is not read.
    pub fn shown(&self, reads: Option<&Reads>) -> String {
        match (self, reads) {
            (_, Some(reads)) if reads.is_whole() => self.to_string(),
            (Term::Tuple(items), Some(reads)) => format!("{{{}}}", shown_items(items, reads)),
            (Term::Map(items), Some(reads)) => {
                let pairs = items.chunks(2).filter_map(|pair| {
                    let Term::Text(key) = &pair[0] else { return None };
                    let reads = reads.part(&Key::Name(key.to_string().into()))?;
                    Some(format!("{} => {}", pair[0], pair[1].shown(Some(reads))))
                });
                format!("#{{{}}}", pairs.format(", "))
            }
            _ => "_".to_owned(),
        }
    }

    /// What was left out of it although it is read, if anything was.
    #[inline]
    fn omission(&self, reads: &Reads) -> Option<&Name> {
        match self {
            Term::Omitted(what) => Some(what),
            Term::Tuple(items) => omission_in(items, reads),
            Term::Map(items) => items.chunks(2).find_map(|pair| {
                let Term::Text(key) = &pair[0] else { return None };
                pair[1].omission(key.with_text(|key| reads.part(&Key::Name(key.into())))?)
            }),
            _ => None,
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
        if let (Some(left), Some(right)) = (self.as_number(), other.as_number()) {
            return left.partial_cmp(&right).unwrap_or_else(|| self.is_nan().cmp(&other.is_nan()));
        }
        match (self, other) {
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

impl Remembered for Term {
    fn bytes(&self) -> usize {
        match self {
            Term::Integer(_) | Term::Float(_) => 0,
            Term::Wide(name) | Term::Text(name) | Term::Omitted(name) => name.bytes(),
            Term::Tuple(items) | Term::Map(items) | Term::List(items) => {
                size_of_val(&**items) + items.iter().map(Term::bytes).sum::<usize>()
            }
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
            Term::Wide(digits) => digits.fmt(f),
            Term::Omitted(_) => f.write_str("_"),
            Term::Float(bits) => write!(f, "{:?}", f64::from_bits(*bits)),
            Term::Text(name) => {
                let text = name.to_string();
                let bare = text.starts_with(char::is_lowercase)
                    && text.chars().all(crate::source::is_word);
                if bare { f.write_str(&text) } else { write!(f, "'{}'", text.escape_debug()) }
            }
            Term::Tuple(items) => write!(f, "{{{}}}", items.iter().format(", ")),
            Term::List(items) => write!(f, "[{}]", items.iter().format(", ")),
            Term::Map(items) => {
                let pairs = items.chunks(2).map(|pair| format!("{} => {}", pair[0], pair[1]));
                write!(f, "#{{{}}}", pairs.format(", "))
            }
        }
    }
}

fn omission_in<'t>(items: &'t [Term], reads: &Reads) -> Option<&'t Name> {
    (0..).zip(items).find_map(|(index, item)| item.omission(reads.part(&Key::Index(index))?))
}

fn shown_items(items: &[Term], reads: &Reads) -> String {
    (0..).zip(items).map(|(index, item)| item.shown(reads.part(&Key::Index(index)))).join(", ")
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Array {
    #[default]
    None,
    All,
    AfterLabel,
    /// None, and the body has no label either.
    Unlabelled,
}

impl Remembered for Body {
    fn bytes(&self) -> usize {
        self.terms().iter().map(Term::bytes).sum()
    }
}

impl Body {
    /// Label `add` with `[1, 2]` is `{add, 1, 2}`; with `1`, `{add, 1}`; with nothing, `add`.
    #[inline(always)]
    pub fn message(label: Option<&str>, value: Option<&Value>, names: &mut Names) -> Body {
        let (parts, array) = match (label.map(|label| Term::Text(names.get(label))), value) {
            (None, Some(Value::Array(values))) => (Body::tuple(None, values, names), Array::All),
            (label, Some(Value::Array(values))) => {
                (Body::tuple(label, values, names), Array::AfterLabel)
            }
            (Some(label), Some(value)) => {
                (Parts::Pair([label, Term::from_json(value, names)]), Array::None)
            }
            (Some(label), None) => (Parts::Whole(label), Array::None),
            (None, value) => {
                let whole = Term::from_json(value.unwrap_or(&Value::Null), names);
                (Parts::Whole(whole), Array::Unlabelled)
            }
        };
        Body { parts, array }
    }

    /// `{'module:function', Args…}`.
    pub fn entry(entry: Option<&str>, args: &[Value], names: &mut Names) -> Body {
        let entry = Term::Text(names.get(entry.unwrap_or_default()));
        Body { parts: Body::tuple(Some(entry), args, names), array: Array::None }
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

    #[inline]
    fn terms(&self) -> &[Term] {
        match &self.parts {
            Parts::Whole(term) => std::slice::from_ref(term),
            Parts::Pair(items) => items,
            Parts::Triple(items) => items,
        }
    }

    /// The items, if it is a tuple.
    #[inline]
    pub fn items(&self) -> Option<&[Term]> {
        match &self.parts {
            Parts::Whole(Term::Tuple(items)) => Some(items),
            Parts::Whole(_) => None,
            _ => Some(self.terms()),
        }
    }

    /// The label of a message that has one.
    pub fn label(&self) -> Option<&Name> {
        match (&self.parts, self.array) {
            (Parts::Whole(Term::Text(label)), Array::None) => Some(label),
            _ => Some(self.labelled()?.0),
        }
    }

    /// The label of a message that has a value too, and the items after it.
    fn labelled(&self) -> Option<(&Name, &[Term])> {
        match (self.array, self.items()?) {
            (Array::None | Array::AfterLabel, [Term::Text(label), values @ ..]) => {
                Some((label, values))
            }
            _ => None,
        }
    }

    /// What was left out of it although it is read, if anything was.
    #[inline]
    pub fn omission(&self, reads: &Reads) -> Option<Name> {
        let is_plain = |term: &Term| matches!(term, Term::Integer(_) | Term::Text(_));
        if self.terms().iter().all(is_plain) {
            return None;
        }
        let Some((label, values)) = self.labelled() else {
            return self.to_term().omission(reads.of(None)?).cloned();
        };
        let reads = label.with_text(|label| reads.of(Some(label)))?;
        match values {
            // What was too large may have been an array. A lock is one item, whatever it holds.
            [Term::Omitted(what)] if *reads == Reads::NOTHING && !what.is(TOO_LARGE) => None,
            [value] if self.array == Array::None => value.omission(reads).cloned(),
            _ => omission_in(values, reads).cloned(),
        }
    }

    /// For a report: a message, with `_` for each part that is not read.
    pub fn shown(&self, reads: &Reads) -> String {
        let Some((label, values @ [first, ..])) = self.labelled() else {
            let is_bare_label = matches!(self.array, Array::None | Array::AfterLabel);
            let term = self.to_term();
            return if is_bare_label { term.to_string() } else { term.shown(reads.of(None)) };
        };
        let reads = label.with_text(|label| reads.of(Some(label)));
        let values = match self.array {
            Array::None => first.shown(reads),
            _ => shown_items(values, reads.unwrap_or(&Reads::NOTHING)),
        };
        format!("{{{}, {values}}}", Term::Text(label.clone()))
    }

    pub fn to_term(&self) -> Term {
        match &self.parts {
            Parts::Whole(term) => term.clone(),
            _ => Term::Tuple(self.terms().into()),
        }
    }
}
