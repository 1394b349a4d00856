//! One `with` at work on one thread, and the steps that it remembers.

use super::rewrite::{self, State};
use super::script::{Act, Script, Seen};
use super::term::Term;
use crate::limit::Limited;
use std::collections::BTreeSet;

/// How many of its latest steps a monitor keeps, to explain its verdict.
pub(super) const HISTORY: usize = 8;
/// One more slot holds the step that is being prepared.
const SLOTS: usize = HISTORY + 1;
/// Stands for the number of an event that a share took, since no thread counts those of all.
pub(super) const UNNUMBERED: u64 = 0;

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
    pub fn prepare(&mut self, script: &Script, seen: Seen<'_>) -> Limited<bool> {
        let spare = self.note(seen.to_act());
        let Step { before: next, act } = &mut self.history[spare];
        rewrite::step(script, &self.own, act, &self.state, next, &mut ())?;
        // A state in canonical form that is *no* has that one clause.
        Ok(next.first().is_none_or(|clause| clause.is_empty()))
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        std::mem::swap(&mut self.history[self.steps % SLOTS].before, &mut self.state);
        self.steps += 1;
    }

    /// Puts `act` in the spare slot, and says which that is.
    #[inline(always)]
    pub fn note(&mut self, act: Act) -> usize {
        let spare = self.steps % SLOTS;
        match self.history.get_mut(spare) {
            Some(step) => step.act = act,
            None => self.history.resize(spare + 1, Step { before: State::new(), act }),
        }
        spare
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
