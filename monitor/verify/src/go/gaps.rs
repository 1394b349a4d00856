//! Says what a search could not follow or did not show, at lines of Go.

use crate::go::code::{Cause, Entry, Op};
use crate::go::explain::{Explainer, MAX_MARKS};
use crate::go::machine::{Gap, MAX_DEPTH, Machine, Rest};
use crate::go::probe::avoids_panic;
use crate::go::value::SMALL;
use crate::go::{Package, Unknown};
use crate::search::Budget;
use crate::source::Span;
use crate::threads::{Graph, Liveness};

/// How many waiters that may never go on are looked at, to find the cause.
const MAX_RISKS: usize = 64;

/// Why there is no verdict, or no type, in a sentence; and the places to mark.
pub(crate) type Reason = (String, Vec<(Span, String)>);

pub(crate) fn reason(why: impl Into<String>, span: Span) -> Reason {
    (why.into(), vec![(span, String::new())])
}

impl Explainer<'_> {
    pub fn gaps(&self) -> Vec<Unknown> {
        let mut gaps = Vec::from_iter(self.machine.notes.gaps.borrow().iter().copied());
        gaps.dedup_by_key(|gap| gap.site);
        let gaps = gaps.into_iter().take(MAX_MARKS).map(|gap| describe(self.package, gap));
        gaps.map(|reason| unknown(self.package, self.entry, reason)).collect()
    }

    /// Why a fault whose run needs guesses at these `places` is not reported.
    pub fn doubt(&self, places: impl Iterator<Item = Span>) -> Unknown {
        let cause = "a fault needs these guesses about unknown data or unread calls, and nothing \
                     shows that they can all be right";
        let marks = Vec::from_iter(places.take(MAX_MARKS).map(|it| (it, String::new())));
        unknown(self.package, self.entry, (cause.to_owned(), marks))
    }

    /// What some waiter in the `graph` of an adverse search depends on, if any may never go on.
    pub fn reliance(&self, graph: &Graph<Machine<'_>>) -> Option<Unknown> {
        let (program, liveness) = (self.machine.program, Liveness::of(graph));
        let risks = liveness.at_risk().take(MAX_RISKS).map(|(waiter, chooser)| {
            let (state, waiter) = graph.locate(waiter);
            let threads = graph.state(state).threads;
            let hung = threads.iter().position(|thread| thread.rest == Rest::Hung);
            let culprit = chooser.or(hung).unwrap_or(waiter);
            let is_test = !matches!(threads[culprit].instruction(program).op, Op::Call);
            (is_test, [culprit, waiter].map(|at| threads[at].site(program).span))
        });
        // A test often matters only because one of its branches leads to a call.
        let (is_test, [culprit, waiter]) = risks.min_by_key(|risk| risk.0)?;
        let need =
            if is_test { "test on unknown data goes one way" } else { "unread code returns" };
        let cause =
            format!("a wait ends only if this {need}, which --assume-progress takes for granted");
        let marks = vec![(culprit, String::new()), (waiter, "this waits".to_owned())];
        Some(unknown(self.package, self.entry, (cause, marks)))
    }

    /// Why a search that found no fault has shown nothing, if that is so.
    pub fn vacuity(&self, budget: &mut Budget<'_>) -> Option<Unknown> {
        let (notes, name) = (self.machine.notes, &self.entry.name);
        let panic = notes.panics.borrow().first().map(|(site, _)| site.span);
        let (cause, span) = match panic {
            Some(span)
                if !notes.entry_ends.get() && avoids_panic(self.machine, budget) != Ok(true) =>
            {
                (format!("no run of `{name}` was found that does not panic"), span)
            }
            _ if self.entry.is_test && !notes.test_begins.get() => {
                (format!("no run gets as far as starting `{name}`"), self.entry.span)
            }
            _ => return None,
        };
        Some(unknown(self.package, self.entry, reason(cause, span)))
    }

    pub fn panic_note(&self) -> Option<String> {
        let (site, _) = *self.machine.notes.panics.borrow().iter().find(|(_, by_go)| *by_go)?;
        Some(format!(
            "a run can panic at {}, and a panic that ends a run is no fault",
            self.package.place(site.span)
        ))
    }
}

pub(crate) fn describe(package: &Package, gap: Gap) -> Reason {
    let subject = package.excerpt(gap.site.subject);
    let mut marks = vec![(gap.site.span, String::new())];
    let mut origin = |label: &str| {
        let span = gap.origin.map_or(gap.site.span, |pc| package.program.at(pc).site.span);
        marks.push((span, label.to_owned()));
        package.place(span)
    };
    let cause = match gap.cause {
        Cause::Callback => {
            "a function or method that synchronises is handed to code that is not in view"
        }
        Cause::Aliased => "what this slice holds depends on whether `append` had room",
        Cause::Unseen => &format!("`{subject}` comes from code or data that is not in view"),
        Cause::Escaped => &format!(
            "`{subject}` is handed to code that is not in view, at {}",
            origin("handed over here")
        ),
        Cause::Capacity => {
            &format!("the capacity of `{subject}` is unknown data, at {}", origin("made here"))
        }
        Cause::Delta => &format!("what is added to `{subject}` is unknown data, or over {SMALL}"),
        Cause::Depth => &format!("calls are nested deeper than the limit of {MAX_DEPTH}"),
        Cause::Size => "this function holds more values at once than the limit of 4096",
        Cause::Defer => "a `defer` in a loop over a function is not modelled",
        Cause::Undeclared => &format!(
            "`{subject}` is not declared in the files that were read; if its package has more, give the folder"
        ),
        Cause::Unmodelled => &format!("`{subject}` synchronises, and is not modelled"),
        Cause::Printed => {
            "a part of what is printed has a method that synchronises, which `fmt` may call"
        }
        Cause::Shared => {
            "this variable holds a channel or a lock, and changes while goroutines share it"
        }
    };
    (cause.to_owned(), marks)
}

pub(crate) fn unknown(package: &Package, entry: &Entry, (cause, marks): Reason) -> Unknown {
    let (source, notes) = (&package.source, Vec::from_iter(package.entry_note(entry)));
    let (file, line) = (source.name_at(marks[0].0).to_owned(), source.line(marks[0].0));
    let shown = source.fault("unknown", &cause, &package.marks(&marks), &notes);
    Unknown { entry: entry.name.clone(), file, line, cause, shown, is_limit: false }
}
