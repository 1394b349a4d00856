//! What is true of the program: the propositions set, the locks held and the messages in flight.
//!
//! Every fact met lately has a number, which one hash look-up finds from an event's own text.
//! Arguments are texts, so `value(42)` and `value("42")` are one fact.

use super::automaton::Valuation;
use super::rule::Fact;
use crate::backlog::Backlogs;
use crate::limit::{Limit, Limited};
use crate::name::{Name, Names, Packed};
use crate::source::{Cursor, Source};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::Arc;

const IN_USE: &Limit =
    &Limit::new(1_000_000, "propositions, held locks and busy channels at one time");
/// How many facts that do not hold are remembered before a sweep.
const SPARE: usize = 7000;
/// How many facts a link lists; others take the slower look-up.
const SEEN: usize = 32;

pub(super) type FactId = usize;

/// Stands for the label of a message that has none. It is the name of no text.
pub(super) const NO_LABEL: Name = Name::Short(0, std::num::NonZeroU64::MIN);

/// The atoms that events other than `props` make true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Predicate {
    Send,
    Recv,
    Sync,
    Close,
    Holds,
}

/// The name and parameters of each [`Predicate`], in their order.
const BUILT_IN: [(&str, &[&str]); 5] = [
    ("send", &["from", "to", "Label"]),
    ("recv", &["from", "to", "Label"]),
    ("sync", &["from", "to", "Label"]),
    ("close", &["from", "to"]),
    ("holds", &["thread", "lock"]),
];

/// The parameters of `name`, if that is a [`Predicate`].
pub(super) fn parameters(name: &str) -> Option<&'static [&'static str]> {
    BUILT_IN.iter().find(|known| known.0 == name).map(|known| known.1)
}

/// The number of arguments, if `name` is a [`Predicate`].
pub(super) fn arity(name: &str) -> Option<usize> {
    parameters(name).map(<[_]>::len)
}

/// One atom of one copy of a formula.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    pub copy: usize,
    pub atom: u32,
}

/// A summary of an entry's hits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Reach {
    #[default]
    Nobody,
    /// These atoms of one copy, which has a dense table.
    One(usize, Valuation),
    Many,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    /// The atoms that the fact makes true, as of the monitor's epoch `hits_at`.
    pub hits: SmallVec<[Hit; 2]>,
    pub hits_at: u64,
    pub reach: Reach,
    /// A thread may hold a shared lock several times over.
    pub held: u32,
}

/// Two roles, or a thread and a lock. One look-up finds all that an event needs of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Link {
    /// The labels of the messages in flight, by the number of their channel.
    pub labels: Backlogs<(), Name>,
    seen: Vec<(Predicate, FactId, Name)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub names: Names,
    /// By [`FactId`].
    pub entries: IndexMap<Arc<Fact>, Entry, FxBuildHasher>,
    pub links: IndexMap<(Name, Name), Link, FxBuildHasher>,
    /// A quicker index of part of `links`.
    short_links: FxHashMap<(Packed, Packed), usize>,
    spellings: FxHashMap<Name, FactId>,
    /// The size that the last sweep left.
    kept: usize,
    /// Whether a sweep is due.
    pub crowded: bool,
}

impl Facts {
    #[inline(always)]
    pub fn link(&mut self, first: &str, second: &str) -> usize {
        if let (Some(first), Some(second)) = (Name::pack(first), Name::pack(second))
            && let Some(&link) = self.short_links.get(&(first, second))
        {
            return link;
        }
        self.other_link(first, second)
    }

    #[inline(never)]
    fn other_link(&mut self, first: &str, second: &str) -> usize {
        let entry = self.links.entry((self.names.get(first), self.names.get(second)));
        let link = entry.index();
        entry.or_default();
        self.short_links.extend(Name::pack(first).zip(Name::pack(second)).map(|key| (key, link)));
        self.grown();
        link
    }

    /// The fact `predicate(first, second, label)`, about the two ends of `link`.
    #[inline(always)]
    pub fn on_link(&mut self, link: usize, predicate: Predicate, label: Name) -> FactId {
        let seen = self.links[link].seen.iter().find(|seen| seen.0 == predicate && seen.2 == label);
        seen.map(|seen| seen.1).unwrap_or_else(|| self.new_on_link(link, predicate, label))
    }

    #[cold]
    fn new_on_link(&mut self, link: usize, predicate: Predicate, label: Name) -> FactId {
        let (name, parameters) = BUILT_IN[predicate as usize];
        let (first, second) = self.links.keys()[link].clone();
        let mut args = vec![Some(first), Some(second), (label != NO_LABEL).then(|| label.clone())];
        args.truncate(parameters.len());
        let id = self.id(Fact { name: Name::new(name), args });
        if self.links[link].seen.len() < SEEN {
            self.links[link].seen.push((predicate, id, label));
        }
        id
    }

    /// The proposition that a program spelt as `text`.
    #[inline(always)]
    pub fn proposition(&mut self, text: &str) -> FactId {
        let known = self.spellings.get(&self.names.get(text));
        known.copied().unwrap_or_else(|| self.new_proposition(text))
    }

    #[cold]
    fn new_proposition(&mut self, text: &str) -> FactId {
        // A text that is no atom is still held and released, though no formula can name it.
        let opaque = || Fact { name: Name::new(text.trim()), args: Vec::new() };
        let id = self.id(read_proposition(text).unwrap_or_else(opaque));
        self.spellings.insert(self.names.get(text), id);
        self.grown();
        id
    }

    fn id(&mut self, fact: Fact) -> FactId {
        let entry = self.entries.entry(Arc::new(fact));
        let id = entry.index();
        entry.or_default();
        self.grown();
        id
    }

    fn grown(&mut self) {
        let size = self.entries.len().max(self.spellings.len()) + self.links.len();
        self.crowded = size > (2 * self.kept).min(IN_USE.most) + SPARE;
    }

    /// Forgets the facts that do not hold and the channels that are empty. Renumbers the rest.
    #[cold]
    pub fn sweep(&mut self) -> Limited<()> {
        self.entries.retain(|_, entry| entry.held > 0);
        self.spellings.clear();
        self.short_links.clear();
        self.links.retain(|_, link| !link.labels.is_empty());
        self.links.values_mut().for_each(|link| link.seen.clear());
        self.kept = self.entries.len() + self.links.len();
        self.crowded = false;
        IN_USE.admit(self.kept)
    }
}

/// Reads `name(arg, …)`. An argument is a string in quotes, or any text up to the next comma.
fn read_proposition(text: &str) -> Option<Fact> {
    let (name, rest) = text.trim().strip_suffix(')')?.split_once('(')?;
    let (name, mut rest) = (name.trim_end(), rest.trim());
    let mut args = Vec::new();
    while !rest.is_empty() {
        let end = if rest.starts_with('"') {
            let source = Source::new("", rest).ok()?;
            let mut cursor = Cursor::new(&source, "//");
            args.push(Some(Name::new(&cursor.quoted('"').ok()??)));
            rest.len() - cursor.rest().len()
        } else {
            let end = rest.find(',').unwrap_or(rest.len());
            let arg = rest[..end].trim_end();
            args.push(Some(Name::new(&canonical_integer(arg).unwrap_or(arg.into()))));
            end
        };
        rest = if end == rest.len() { "" } else { rest[end..].strip_prefix(',')?.trim_start() };
    }
    // An action of a channel holds only at its own event, so no proposition can pass for one.
    (name == "holds" || arity(name) != Some(args.len()))
        .then(|| Fact { name: Name::new(name), args })
}

/// An integer of any size without its leading zeros.
pub(super) fn canonical_integer(text: &str) -> Option<Cow<'_, str>> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some(match digits.trim_start_matches('0') {
        "" => "0".into(),
        significant if significant.len() == digits.len() => text.into(),
        significant => format!("{}{significant}", &text[..text.len() - digits.len()]).into(),
    })
}
