//! Erlang's terms, and how events map onto them.
//!
//! A JSON array is a tuple, and also passes for a list. Atoms and strings are both texts, and so are `true`, `false` and `null`.

use crate::backlog::Remembered;
use crate::name::{Name, Names};
use crate::source::is_word;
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
    fn shown(&self, reads: Option<&Reads>) -> String {
        let Some(reads) = reads else { return "_".to_owned() };
        let items = |items| read_items(items, Some(reads)).map(|(it, reads)| it.shown(reads));
        match self {
            Term::Tuple(parts) => format!("{{{}}}", items(parts).format(", ")),
            Term::List(parts) => format!("[{}]", items(parts).format(", ")),
            Term::Map(pairs) => {
                let pairs = read_pairs(pairs, reads)
                    .map(|(pair, reads)| format!("{} => {}", pair[0], pair[1].shown(Some(reads))));
                format!("#{{{}}}", pairs.format(", "))
            }
            Term::Text(name) if reads.is_whole() => {
                let text = name.to_string();
                let bare = text.starts_with(char::is_lowercase) && text.chars().all(is_word);
                if bare { text } else { format!("'{}'", text.escape_debug()) }
            }
            _ => {
                self.as_number().filter(|_| reads.is_whole()).map_or("_".into(), |n| n.to_string())
            }
        }
    }

    /// What was left out of it although it is read, if anything was.
    fn omission(&self, reads: Option<&Reads>) -> Option<&Name> {
        match (self, reads?) {
            (Term::Omitted(what), _) => Some(what),
            (Term::Tuple(items), _) => read_items(items, reads).find_map(|it| it.0.omission(it.1)),
            (Term::Map(pairs), reads) => {
                read_pairs(pairs, reads).find_map(|(pair, reads)| pair[1].omission(Some(reads)))
            }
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

/// The memory that `terms` hold, beyond their own size.
#[inline]
fn bytes(terms: &[Term]) -> usize {
    let held = |term: &Term| match term {
        Term::Integer(_) | Term::Float(_) => 0,
        Term::Wide(name) | Term::Text(name) | Term::Omitted(name) => name.bytes(),
        Term::Tuple(items) | Term::Map(items) | Term::List(items) => {
            size_of_val(&**items) + bytes(items)
        }
    };
    terms.iter().map(held).sum()
}

#[inline(never)]
fn all_same(left: &[Term], right: &[Term]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| left.is_same(right))
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown(Some(&ALL)))
    }
}

pub(super) static ALL: Reads = Reads::ALL;

/// Each item of a tuple, with what is read of it.
fn read_items<'t, 'r>(
    items: &'t [Term],
    reads: Option<&'r Reads>,
) -> impl Iterator<Item = (&'t Term, Option<&'r Reads>)> {
    items.iter().zip((0..).map(move |index| reads?.part(&Key::Index(index))))
}

/// Each key and value of a map that is read, with what is read of it.
fn read_pairs<'t, 'r>(
    pairs: &'t [Term],
    reads: &'r Reads,
) -> impl Iterator<Item = (&'t [Term], &'r Reads)> {
    pairs.chunks(2).filter_map(|pair| {
        let Term::Text(key) = &pair[0] else { return None };
        Some((pair, key.with_text(|key| reads.part(&Key::Name(key.into())))?))
    })
}

/// A message, an exit reason, or an entry point and its arguments: one term.
///
/// Label `add` with `[1, 2]` is `{add, 1, 2}`; with `1`, `{add, 1}`; with nothing, `add`.
#[derive(Clone, Debug)]
pub(super) struct Body {
    /// The label if it has one, and then the value or its items.
    terms: Terms,
    pub has_label: bool,
    /// Whether the value was a JSON array, whose items can match a list pattern too.
    pub is_array: bool,
}

/// Keeping a few inline saves an allocation for each message. A `SmallVec` makes a step a sixth slower.
#[derive(Clone, Debug)]
enum Terms {
    One([Term; 1]),
    Two([Term; 2]),
    Three([Term; 3]),
    Other(Arc<[Term]>),
}

impl Remembered for Body {
    fn bytes(&self) -> usize {
        let own = if let Terms::Other(terms) = &self.terms { size_of_val(&**terms) } else { 0 };
        let is_flat = |term: &Term| matches!(term, Term::Integer(_) | Term::Text(Name::Short(..)));
        if self.terms().iter().all(is_flat) { own } else { own + bytes(self.terms()) }
    }
}

impl Body {
    #[inline(always)]
    pub fn message(label: Option<&str>, value: Option<&Value>, names: &mut Names) -> Body {
        let values = match value {
            Some(Value::Array(values)) => values,
            Some(value) => std::slice::from_ref(value),
            None if label.is_some() => &[],
            None => &[Value::Null],
        };
        let (label, is_array) =
            (label.map(|it| Term::Text(names.get(it))), value.is_some_and(Value::is_array));
        Body::new(label, values, is_array, |value| Term::from_json(value, names))
    }

    /// `{'module:function', Args…}`.
    pub fn entry(entry: Option<&str>, args: &[Value], names: &mut Names) -> Body {
        let entry = Term::Text(names.get(entry.unwrap_or_default()));
        Body {
            has_label: false,
            ..Body::new(Some(entry), args, true, |it| Term::from_json(it, names))
        }
    }

    #[inline(always)]
    pub fn new<V>(
        label: Option<Term>,
        values: &[V],
        is_array: bool,
        mut term: impl FnMut(&V) -> Term,
    ) -> Body {
        let has_label = label.is_some();
        let terms = match (label, values) {
            (Some(label), []) => Terms::One([label]),
            (Some(label), [only]) => Terms::Two([label, term(only)]),
            (Some(label), [first, second]) => Terms::Three([label, term(first), term(second)]),
            (None, [only]) => Terms::One([term(only)]),
            (None, [first, second]) => Terms::Two([first, second].map(term)),
            (None, [first, second, third]) => Terms::Three([first, second, third].map(term)),
            (label, _) => Terms::Other(label.into_iter().chain(values.iter().map(term)).collect()),
        };
        Body { terms, has_label, is_array }
    }

    #[inline]
    pub fn terms(&self) -> &[Term] {
        match &self.terms {
            Terms::One(terms) => terms,
            Terms::Two(terms) => terms,
            Terms::Three(terms) => terms,
            Terms::Other(terms) => terms,
        }
    }

    /// The term that it is, unless that is a tuple.
    #[inline]
    pub fn bare(&self) -> Option<&Term> {
        if let ([only], false) = (self.terms(), self.is_array) { Some(only) } else { None }
    }

    pub fn label(&self) -> Option<&Name> {
        if let ([Term::Text(it), ..], true) = (self.terms(), self.has_label) {
            Some(it)
        } else {
            None
        }
    }

    /// Each of its terms, with what is read of it.
    fn read<'r>(&self, reads: &'r Reads) -> impl Iterator<Item = (&Term, Option<&'r Reads>)> {
        let reads = self.label().map_or(reads.of(None), |it| it.with_text(|it| reads.of(Some(it))));
        let (label, values) = self.terms().split_at(self.has_label.into());
        let values = read_items(values, reads)
            .map(move |(value, of_item)| (value, if self.is_array { of_item } else { reads }));
        label.iter().map(|label| (label, Some(&ALL))).chain(values)
    }

    /// What was left out of it although it is read, if anything was.
    #[inline]
    pub fn omission(&self, reads: &Reads) -> Option<&Name> {
        if self.terms().iter().all(|term| matches!(term, Term::Integer(_) | Term::Text(_))) {
            return None;
        }
        let is_whole_value = self.has_label && !self.is_array;
        self.read(reads).find_map(|(term, reads)| match (term, *reads? == Reads::NOTHING) {
            // What was too large may have been an array. A lock is one item, whatever it holds.
            (Term::Omitted(what), true) if is_whole_value && !what.is(TOO_LARGE) => None,
            _ => term.omission(reads),
        })
    }

    /// For a report: the term, with `_` for each part that is not read.
    pub fn shown(&self, reads: &Reads) -> String {
        let terms = self.read(reads).map(|(term, reads)| term.shown(reads)).join(", ");
        if self.bare().is_some() { terms } else { format!("{{{terms}}}") }
    }
}
