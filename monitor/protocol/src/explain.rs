//! Words for actions, and the reports of a refused action and of an unfinished run.

use super::action::{Kind, Offer};
use super::eval::{self, Bindings};
use super::expr::Expr;
use super::plan::Plan;
use super::terms::{GuardId, Pattern, Terms};
use crate::source::{Span, printable};
use protoll_core::value::show;
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::sync::{Arc, Mutex, PoisonError};

/// The most allowed actions, and the most conversations, that a report lists.
pub(super) const SHOWN: usize = 8;
/// The most reports that a run remembers.
const REMEMBERED: usize = 256;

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
        Deed {
            kind: offer.kind,
            from,
            to,
            label: offer.pattern.label.map(|label| &*terms.labels[label]),
            value: None,
        }
    }

    /// The role that acts.
    pub fn role(&self) -> &'a str {
        if self.kind == Kind::Recv { self.to } else { self.from }
    }

    /// What follows "may" or "tried to", such as `send Cell(4) to bob`.
    pub fn phrase(&self) -> String {
        let Deed { from, to, .. } = self;
        let message = match (self.label, self.value.map(show)) {
            (Some(label), Some(value)) if value.chars().count() > 60 => {
                format!("{label}({value:.60}…)")
            }
            (Some(label), Some(value)) => format!("{label}({value})"),
            (Some(label), None) => label.to_owned(),
            (None, Some(value)) => format!("{value:.60}"),
            (None, None) => "a message".to_owned(),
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
    pattern: Pattern,
    kind: Kind,
    from: Arc<str>,
    to: Arc<str>,
    label: Option<Arc<str>>,
    guarded: bool,
    conversation: Option<String>,
}

impl Allowed {
    fn new(terms: &Terms, offer: Offer, keys: &Keys) -> Allowed {
        let name = |role| {
            let key = |depth| keys.iter().find(|key| key.0 == depth).map(|key| key.2.to_string());
            match terms.families.get(&role) {
                Some(family) if family.gaps.iter().all(|gap| key(gap.1).is_some()) => {
                    family.spell(|depth| key(depth).unwrap_or_default()).into()
                }
                _ => terms.roles[role].clone(),
            }
        };
        let (from, to) = terms.channels[offer.pattern.channel];
        let is_checked = offer.kind != Kind::Recv || terms.causal;
        let guard = offer.pattern.guard.filter(|_| is_checked).map(|guard| &terms.guards[guard]);
        let keys = keys.iter().map(|(_, name, key)| (&**name, key));
        Allowed {
            pattern: offer.pattern,
            kind: offer.kind,
            from: name(from),
            to: name(to),
            label: offer.pattern.label.map(|label| terms.labels[label].clone()),
            guarded: guard.is_some_and(|guard| !guard.conjuncts().iter().all(|it| it.is_pattern())),
            conversation: Some(conversation(keys)).filter(|name| !name.is_empty()),
        }
    }

    fn deed(&self) -> Deed<'_> {
        let Allowed { kind, from, to, label, .. } = self;
        Deed { kind: *kind, from, to, label: label.as_deref(), value: None }
    }

    /// As in `a may send X to b`. It names its conversation unless that is the one at `hand`.
    fn line(&self, hand: Option<&str>) -> String {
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

/// The marked statements and the notes of a report.
type Body = (Vec<(Span, String)>, Vec<String>);

/// Writes the reports of one run.
pub struct Reporter {
    plan: Arc<Plan>,
    /// Drawing the source takes most of a refusal's time, and a program that goes on after a
    /// violation may repeat it a million times, with only the value in the title changed.
    drawn: Mutex<FxHashMap<Body, String>>,
}

impl Reporter {
    pub(super) fn new(plan: Arc<Plan>) -> Reporter {
        Reporter { plan, drawn: Mutex::default() }
    }

    /// The phrase of `deed`, with only those parts of its message that the protocol reads.
    pub fn phrase(&self, deed: Deed<'_>) -> String {
        let value = self.plan.reads_between(deed.from, deed.to).shown(deed.label, deed.value);
        Deed { value: value.as_ref(), ..deed }.phrase()
    }

    /// `viewer` is the role whose view refused `deed`, if the protocol is causal.
    pub fn refusal(
        &self,
        mut outlook: Outlook,
        (deed, viewer): (Deed<'_>, Option<&str>),
        mut notes: Vec<String>,
    ) -> Refusal {
        const TITLE: &str = "{title}";
        let mut title = format!("{} may not {} now", deed.role(), self.phrase(deed));
        if let Some(name) = &outlook.named {
            title += &format!(", in the conversation {name}");
        }
        if let Some(viewer) = viewer.filter(|&viewer| viewer != deed.role()) {
            notes.push(format!("{viewer} may not take it"));
        }
        notes.extend(outlook.obstacle(deed).map(|why| printable(&why).into_owned()));
        // What concerns the same conversation comes first, then the same channel, then the same role.
        outlook.allowed.sort();
        outlook.allowed.sort_by_key(|it| {
            let (same, other) = (it.conversation == outlook.named, it.deed());
            (!same, (other.from, other.to) != (deed.from, deed.to), other.role() != deed.role())
        });
        let body = self.body(&mut outlook, "allowed instead", viewer, notes);
        let mut drawn = self.drawn.lock().unwrap_or_else(PoisonError::into_inner);
        if drawn.len() == REMEMBERED {
            drawn.clear();
        }
        let draw = |body: &Body| self.draw("protocol violation", TITLE, body);
        // Control characters in a message must not reach a terminal.
        let title = title.replace(char::is_control, "\u{fffd}");
        let report = drawn.entry(body).or_insert_with_key(draw).replacen(TITLE, &title, 1);
        let allowed = outlook.allowed.iter().take(SHOWN).map(|it| it.line(None)).collect();
        let is_alike = |it: &&Allowed| {
            let other = it.deed();
            (other.kind, other.from, other.to) == (deed.kind, deed.from, deed.to)
                && other.label.is_none_or(|label| Some(label) == deed.label)
        };
        let guard = outlook.allowed.iter().find(is_alike).and_then(|it| it.pattern.guard);
        Refusal { report, conversation: outlook.named, allowed, guard }
    }

    /// The report of a run that stops where the protocol may not end.
    pub fn unfinished(&self, mut outlook: Outlook, notes: Vec<String>) -> String {
        outlook
            .allowed
            .sort_by(|a, b| (a.conversation.is_none(), a).cmp(&(b.conversation.is_none(), b)));
        let body = self.body(&mut outlook, "still owed", None, notes);
        self.draw("protocol unfinished", "the run may not end here", &body)
    }

    /// What may come next in a run that goes on.
    pub fn pending(&self, mut outlook: Outlook, notes: Vec<String>) -> String {
        let (kind, title) = match outlook.may_end {
            true => ("protocol kept", "the run may end here"),
            false => ("protocol unfinished", "nothing is broken, but more must follow"),
        };
        outlook.allowed.sort();
        self.draw(kind, title, &self.body(&mut outlook, "next", None, notes))
    }

    fn body(
        &self,
        outlook: &mut Outlook,
        heading: &str,
        viewer: Option<&str>,
        mut notes: Vec<String>,
    ) -> Body {
        outlook.allowed.dedup();
        let Outlook { allowed, named, .. } = &*outlook;
        // One statement can stand for many actions: label it once, and list the others below.
        let (mut marks, mut others) = (Vec::<(Span, String)>::new(), Vec::new());
        for it in allowed.iter().take(SHOWN) {
            let (span, line) = (it.pattern.span, it.line(named.as_deref()));
            match marks.iter().any(|mark| mark.0 == span) {
                true => others.push(line),
                false => marks.push((span, format!("{heading}: {line}"))),
            }
        }
        if allowed.len() > SHOWN {
            others.push(format!("and {} more", allowed.len() - SHOWN));
        }
        if !others.is_empty() {
            notes.push(format!("also {heading}: {}", others.join("\n")));
        }
        if outlook.open > 0 && named.is_none() {
            notes.push(outlook.conversations());
        }
        let name = self.plan.whole.terms.file.source.name();
        notes.extend(match (viewer, outlook.may_end) {
            _ if !allowed.is_empty() || outlook.is_partial => None,
            _ if named.is_some() => Some("this conversation allows no action here".to_owned()),
            (Some(role), _) => Some(format!("{name} has nothing more for {role} to do")),
            (None, true) => Some(format!("{name} has ended, so no action is allowed")),
            (None, false) => Some(format!(
                "{name} is in a `loop` with no action, so none is allowed and it never ends"
            )),
        });
        (marks, notes)
    }

    fn draw(&self, kind: &str, title: &str, (marks, notes): &Body) -> String {
        let marks: Vec<_> = marks.iter().map(|(span, label)| (*span, label.as_str())).collect();
        self.plan.whole.terms.file.source.report(kind, title, &marks, notes)
    }
}

impl Outlook {
    pub(super) fn allows_receive(&self) -> bool {
        self.allowed.iter().any(|it| it.kind == Kind::Recv)
    }

    /// Notes an action that is allowed in the conversation of `keys`.
    pub(super) fn allow(&mut self, terms: &Terms, offer: Offer, keys: &Keys, bindings: &Bindings) {
        let guard = offer.pattern.guard.filter(|_| offer.kind != Kind::Recv || terms.causal);
        let index = self.allowed.len();
        self.guards
            .extend(guard.map(|guard| (index, terms.guards[guard].clone(), bindings.clone())));
        self.allowed.push(Allowed::new(terms, offer, keys));
    }

    /// Why a guard that `deed` had to pass could not judge it, if one could not.
    fn obstacle(&self, deed: Deed<'_>) -> Option<String> {
        self.guards.iter().find_map(|(index, guard, bindings)| {
            let own = self.allowed[*index].deed();
            let fits = (own.kind, own.from, own.to) == (deed.kind, deed.from, deed.to)
                && own.label.is_none_or(|label| Some(label) == deed.label);
            fits.then(|| eval::obstacle(guard, deed.value, bindings))?
        })
    }

    fn conversations(&self) -> String {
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
