//! One `with` at work on one thread, and the steps that it remembers.

use super::rewrite::{self, State};
use super::script::{Act, ActKind, Script};
use super::term::{Body, Parts, Term};
use crate::limit::Limited;
use crate::name::Name;
use crate::source::printable;
use protoll_core::Reads;
use std::collections::BTreeSet;

/// How many of its latest steps a monitor keeps, to explain its verdict.
pub(super) const HISTORY: usize = 8;
/// One more slot holds the step that is being prepared.
const SLOTS: usize = HISTORY + 1;
/// Stands for the number of an event that a share took, since no thread counts those of all.
pub(super) const UNNUMBERED: u64 = 0;

/// An [`Act`] that borrows its parts.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub kind: ActKind,
    pub number: u64,
    pub peer: &'a Name,
    pub body: &'a Body,
}

impl Seen<'_> {
    /// Why `script` cannot judge the event, if it cannot.
    #[inline(always)]
    pub fn obstacle(&self, script: &Script) -> Option<String> {
        static ALL: Reads = Reads::ALL;
        let is_message = matches!(self.kind, ActKind::Send | ActKind::Receive);
        if let Some(what) = self.body.omission(if is_message { &script.reads } else { &ALL }) {
            let what = what.with_text(|what| printable(what).into_owned());
            return Some(format!(
                "the script reads a part of a value that was left out, because it is {what}"
            ));
        }
        let name =
            script.unquoted.iter().find(|&name| is_message && self.body.label() == Some(name))?;
        Some(format!(
            "a message has the label {name}, but `{name}` in the script is a variable, which \
             matches anything; write `'{name}'` for the label, or `_` for anything"
        ))
    }

    #[inline(always)]
    pub fn to_act(self) -> Act {
        let Seen { kind, number, peer, body } = self;
        Act { kind, number, peer: Term::Text(peer.clone()), body: body.clone() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub before: State,
    pub act: Act,
}

/// One `with`, watching one thread.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub(super) struct Watch {
    pub state: State,
    /// A ring, whose spare slot is at `steps % SLOTS`.
    pub history: Vec<Step>,
    pub steps: usize,
    pub own: Term,
    pub spec: usize,
}

impl Watch {
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Step> {
        (self.steps.saturating_sub(HISTORY)..self.steps).map(|step| &self.history[step % SLOTS])
    }

    /// Works out the next state in the spare slot, so a warm step allocates nothing, and says
    /// whether it is a verdict.
    #[inline(always)]
    pub fn prepare(&mut self, script: &Script, seen: &Seen<'_>) -> Limited<bool> {
        let spare = self.spare_slot();
        let Step { before: next, act } = &mut self.history[spare];
        *act = seen.to_act();
        rewrite::step(script, &self.own, act, &self.state, next, &mut ())?;
        // A state in canonical form that is *no* has that one clause.
        Ok(next.first().is_none_or(|clause| clause.is_empty()))
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        std::mem::swap(&mut self.history[self.steps % SLOTS].before, &mut self.state);
        self.steps += 1;
    }

    /// Notes a step from `state` that was taken elsewhere. The caller then sets `state`.
    pub fn remember(&mut self, act: Act) {
        let spare = self.spare_slot();
        self.history[spare].act = act;
        self.commit();
    }

    #[inline(always)]
    fn spare_slot(&mut self) -> usize {
        if self.history.len() < SLOTS {
            self.lengthen_history();
        }
        self.steps % SLOTS
    }

    #[cold]
    fn lengthen_history(&mut self) {
        let (peer, body) = (Term::Integer(0), Body::plain(Parts::Whole(Term::Integer(0))));
        let act = Act { kind: ActKind::Init, number: 0, peer, body };
        let len = SLOTS.min(self.steps + 1);
        self.history.resize(len, Step { before: State::new(), act });
    }
}

/// The monitors that have ended without saying no.
#[derive(Clone, Debug, Default)]
pub(super) struct Ended {
    pub said_yes: u64,
    /// How many said yes only because an event matched nothing.
    pub unmatched: u64,
    /// Branching-time monitors that stopped, and monitors whose thread ended first.
    pub undecided: u64,
    pub first: Vec<Watch>,
    /// The `with`s that have matched a thread, and the first entries of threads, as `module:function/2`.
    pub matched: BTreeSet<usize>,
    pub entries: BTreeSet<String>,
}
