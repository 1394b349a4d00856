//! The reports of a refused action, of an unfinished run and of one that goes on.

use super::explain::{Deed, Outlook, Refusal, SHOWN};
use super::plan::Plan;
use crate::source::{Span, printable};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// The most reports that a run remembers.
const REMEMBERED: usize = 256;

/// The marked statements and the notes of a report.
type Body = (Vec<(Span, String)>, Vec<String>);

/// Writes the reports of one run.
pub struct Reporter {
    plan: Arc<Plan>,
    /// Drawing the source takes most of a refusal's time, and a program that goes on after a
    /// violation may repeat it a million times, with only the value in the title changed.
    drawn: Mutex<FxHashMap<Body, String>>,
    /// Whether the run has been [moved](super::resync) to where the program seemed to be.
    pub(super) has_resynced: AtomicBool,
}

impl Reporter {
    pub(super) fn new(plan: Arc<Plan>) -> Reporter {
        Reporter { plan, drawn: Mutex::default(), has_resynced: false.into() }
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
        if self.has_resynced.load(Ordering::Relaxed) {
            notes.push(
                "checking has moved on from earlier violations, so this may follow from them"
                    .into(),
            );
        }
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
        let guard =
            outlook.allowed.iter().find(|it| it.is_like(deed)).and_then(|it| it.pattern.guard);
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
