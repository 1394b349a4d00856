//! Words for actions, and the reports of a refused action and of an unfinished run.

use super::action::{Kind, Offer, Standing};
use super::terms::Terms;
use serde_json::Value;

/// The most allowed actions that a report lists.
const SHOWN: usize = 8;

/// An action by name, for a person.
#[derive(Clone, Copy)]
pub(crate) struct Deed<'a> {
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
        let message = match (self.label, self.value.map(Value::to_string)) {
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

impl Standing {
    /// The report of a refused `deed`, which the program attempted `at` a `file:line`.
    pub fn refusal(&self, terms: &Terms, deed: Deed<'_>, at: Option<&str>) -> String {
        let title = format!("{} may not {} now", deed.role(), deed.phrase());
        let notes = at.map(|at| format!("the call is at {at}")).into_iter().collect();
        self.report(terms, "protocol violation", &title, "allowed instead", Some(deed), notes)
    }

    /// The report of a run that stops where the protocol may not end.
    pub fn unfinished(&self, terms: &Terms, notes: Vec<String>) -> String {
        self.report(
            terms,
            "protocol unfinished",
            "the run may not end here",
            "still owed",
            None,
            notes,
        )
    }

    /// What may come next in a run that goes on.
    pub fn pending(&self, terms: &Terms) -> String {
        let (kind, title) = match self.may_end {
            true => ("protocol kept", "the run may end here"),
            false => ("protocol unfinished", "nothing is broken, but more must follow"),
        };
        self.report(terms, kind, title, "next", None, Vec::new())
    }

    fn report(
        &self,
        terms: &Terms,
        kind: &str,
        title: &str,
        heading: &str,
        near: Option<Deed<'_>>,
        mut notes: Vec<String>,
    ) -> String {
        // What concerns the same channel comes first, then the same role.
        let distance = |deed: Deed<'_>| {
            near.map(|near| {
                ((deed.from, deed.to) != (near.from, near.to), deed.role() != near.role())
            })
        };
        let mut offers = self.offers.clone();
        offers.sort_by_key(|&offer| (distance(Deed::of(terms, offer)), offer.pattern, offer.kind));
        offers.dedup();
        let lines: Vec<_> = offers
            .iter()
            .take(SHOWN)
            .map(|&offer| (offer.pattern.span, allowed(terms, offer)))
            .collect();
        let mut marks: Vec<_> = lines.iter().map(|(span, line)| (*span, line.as_str())).collect();
        // One statement can stand for many actions: label it once, and list the others below.
        let (mut seen, mut others) = (Vec::new(), Vec::new());
        marks.retain(|&(span, line)| {
            let first = !seen.contains(&span);
            seen.push(span);
            if !first {
                others.push(line.to_owned());
            }
            first
        });
        let labels: Vec<_> = marks.iter().map(|(_, line)| format!("{heading}: {line}")).collect();
        let marks: Vec<_> =
            marks.iter().zip(&labels).map(|(&(span, _), label)| (span, label.as_str())).collect();
        if offers.len() > SHOWN {
            others.push(format!("and {} more", offers.len() - SHOWN));
        }
        if !others.is_empty() {
            notes.push(format!("also {heading}: {}", others.join("\n")));
        }
        if offers.is_empty() {
            let name = terms.file.source.name();
            notes.push(match self.may_end {
                true => format!("{name} has ended, so no action is allowed"),
                false => format!(
                    "{name} is in a `loop` with no action, so none is allowed and it never ends"
                ),
            });
        }
        terms.file.source.report(kind, title, &marks, &notes)
    }
}

pub(super) fn allowed(terms: &Terms, offer: Offer) -> String {
    let deed = Deed::of(terms, offer);
    let guarded = offer.pattern.guard.is_some() && offer.kind != Kind::Recv;
    format!(
        "{} may {}{}",
        deed.role(),
        deed.phrase(),
        if guarded { ", if the guard holds" } else { "" }
    )
}
