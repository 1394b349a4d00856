//! Words for actions, and for where a run stands.

use super::action::Kind;
use super::eval::{self, Bindings};
use super::expr::Expr;
use super::terms::{GuardId, Offer, Pattern, Terms};
use crate::source::cut;
use protoll_core::value::show;
use serde_json::Value;
use std::sync::Arc;

/// The most allowed actions, and the most conversations, that a report lists.
pub(super) const SHOWN: usize = 8;

/// An action by name, for a person.
#[derive(Clone, Copy)]
pub struct Deed<'a> {
    pub kind: Kind,
    pub from: &'a str,
    pub to: &'a str,
    pub label: Option<&'a str>,
    pub value: Option<&'a Value>,
}

impl<'a> Deed<'a> {
    pub fn of(terms: &'a Terms, offer: Offer) -> Deed<'a> {
        let (from, to) = terms.ends(offer.pattern.channel);
        Deed { kind: offer.kind, from, to, label: terms.label(offer.pattern.label), value: None }
    }

    /// The role that acts.
    pub fn role(&self) -> &'a str {
        if self.kind == Kind::Recv { self.to } else { self.from }
    }

    /// What follows "may" or "tried to", such as `send Cell(4) to bob`.
    pub fn phrase(&self) -> String {
        let Deed { from, to, .. } = self;
        let value = self.value.map(|value| cut(show(value), 60));
        let message = match (self.label, value) {
            (Some(label), Some(value)) => format!("{label}({value})"),
            (Some(label), None) => label.to_owned(),
            (None, value) => value.unwrap_or_else(|| "a message".to_owned()),
        };
        match self.kind {
            Kind::Send => format!("send {message} to {to}"),
            Kind::Recv => format!("receive {message} from {from}"),
            Kind::Sync => format!("hand {message} to {to} in a rendezvous"),
            Kind::Close => format!("close its channel to {to}"),
        }
    }
}

/// The keys of a conversation, outermost first: the depth of each `each`, its name and the value.
pub(super) type Keys = [(usize, Arc<str>, Value)];

/// The name of a conversation, as in `client = 2, id = 7`.
pub(super) fn conversation<'a>(keys: impl IntoIterator<Item = (&'a str, &'a Value)>) -> String {
    let keys = keys.into_iter().map(|(name, key)| format!("{name} = {:.60}", show(key)));
    keys.collect::<Vec<_>>().join(", ")
}

/// An action that is allowed now, by name. The order of the fields is that of a report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Allowed {
    pub(super) pattern: Pattern,
    kind: Kind,
    from: Arc<str>,
    to: Arc<str>,
    label: Option<Arc<str>>,
    guarded: bool,
    pub(super) conversation: Option<String>,
}

impl Allowed {
    pub(super) fn deed(&self) -> Deed<'_> {
        let Allowed { kind, from, to, label, .. } = self;
        Deed { kind: *kind, from, to, label: label.as_deref(), value: None }
    }

    /// Whether it would allow `deed`, but for its guard and its conversation.
    pub(super) fn is_like(&self, deed: Deed<'_>) -> bool {
        (self.kind, &*self.from, &*self.to) == (deed.kind, deed.from, deed.to)
            && self.label.as_deref().is_none_or(|label| Some(label) == deed.label)
    }

    /// As in `a may send X to b`. It names its conversation unless that is the one at `hand`.
    pub(super) fn line(&self, hand: Option<&str>) -> String {
        let mut line = format!("{} may {}", self.deed().role(), self.deed().phrase());
        if let Some(name) = self.conversation.as_deref().filter(|&name| Some(name) != hand) {
            line += &format!(" for {name}");
        }
        line + if self.guarded { ", if the guard holds" } else { "" }
    }
}

/// Where a run or a view stands, for a person.
#[derive(Clone, Default)]
pub struct Outlook {
    pub allowed: Vec<Allowed>,
    /// The guards of the allowed actions, each with its action's index and the names that it sees.
    pub(super) guards: Vec<(usize, Arc<Expr>, Bindings)>,
    pub may_end: bool,
    /// Whether it leaves out what is allowed, since only messages in flight keep the run from ending.
    pub is_partial: bool,
    /// At least how many conversations may not end.
    pub open: usize,
    /// The conversation that the refused action names.
    pub named: Option<String>,
}

/// Why an action is a violation.
pub struct Refusal {
    pub report: String,
    /// The conversation that the action names, as in `id = 7`.
    pub conversation: Option<String>,
    /// The first few actions that were allowed instead, as in `a may send X to b`.
    pub allowed: Vec<String>,
    /// The guard that it failed, if it was otherwise allowed.
    pub guard: Option<GuardId>,
}

impl Outlook {
    pub(super) fn allows_receive(&self) -> bool {
        self.allowed.iter().any(|it| it.kind == Kind::Recv)
    }

    /// Notes an action that is allowed in the conversation of `keys`.
    pub(super) fn allow(&mut self, terms: &Terms, offer: Offer, keys: &Keys, bindings: &Bindings) {
        let name = |role| {
            let key = |depth| keys.iter().find(|key| key.0 == depth).map(|key| key.2.to_string());
            match terms.families.get(&role) {
                Some(family) if family.gaps.iter().all(|gap| key(gap.1).is_some()) => {
                    family.spell(|depth| key(depth).unwrap_or_default()).into()
                }
                _ => terms.roles[role].clone(),
            }
        };
        let (Offer { kind, pattern }, index) = (offer, self.allowed.len());
        let is_checked = kind != Kind::Recv || terms.causal;
        let guard = pattern.guard.filter(|_| is_checked).map(|guard| &terms.guards[guard]);
        self.guards.extend(guard.map(|guard| (index, guard.clone(), bindings.clone())));
        let guarded = guard.is_some_and(|it| !it.conjuncts().into_iter().all(Expr::is_pattern));
        let [from, to] = <[_; 2]>::from(terms.channels[pattern.channel]).map(name);
        let label = pattern.label.map(|label| terms.labels[label].clone());
        let keys = keys.iter().map(|(_, name, key)| (&**name, key));
        let conversation = Some(conversation(keys)).filter(|name| !name.is_empty());
        self.allowed.push(Allowed { pattern, kind, from, to, label, guarded, conversation });
    }

    /// Why a guard that `deed` had to pass could not judge it, if one could not.
    pub(super) fn obstacle(&self, deed: Deed<'_>) -> Option<String> {
        self.guards.iter().find_map(|(index, guard, bindings)| {
            self.allowed[*index]
                .is_like(deed)
                .then(|| eval::obstacle(guard, deed.value, bindings))?
        })
    }

    pub(super) fn conversations(&self) -> String {
        let mut names: Vec<_> =
            self.allowed.iter().filter_map(|it| it.conversation.as_deref()).collect();
        names.sort_by_key(|name| (name.len(), *name));
        names.dedup();
        let more = if names.len() > SHOWN || self.open > names.len() { "; …" } else { "" };
        names.truncate(SHOWN);
        match (self.open, names.join("; ")) {
            (1, names) if names.is_empty() => "1 conversation is open".to_owned(),
            (open, names) if names.is_empty() => format!("{open} conversations are open"),
            (open, names) if !more.is_empty() => {
                format!("open conversations: {names}{more} ({open} in all)")
            }
            (_, names) => format!("open conversations: {names}"),
        }
    }
}
