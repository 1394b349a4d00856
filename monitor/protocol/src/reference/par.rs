//! Rewrites a `par`. A narrow one is a list of its branches. A wide one is kept as the runs of an
//! `each` are, so that an action costs no more for the branches that it does not concern.

use super::rewrite::Rewrite;
use super::state::{Conversations, Name, State, Todo, may_end};
use crate::action::Fault;
use crate::eval::Bindings;
use crate::source::MAX_NESTING;
use crate::terms::{DONE, TermId};
use std::borrow::Cow;
use std::sync::Arc;

/// The most branches of a narrow `par`.
const NARROW: usize = 16;

/// What a branch adds to its `par`: nothing if it is over, and its own branches if it is only a `par`.
fn flattened(branch: &State) -> Cow<'_, [State]> {
    match branch.split() {
        None => Cow::Borrowed(&[]),
        Some((par, after)) if par.width().is_some() && after.split().is_none() => par.branches(),
        Some(_) => Cow::Borrowed(std::slice::from_ref(branch)),
    }
}

impl Rewrite<'_> {
    /// The `par` at `term` before its first action.
    pub(super) fn start(
        &mut self,
        term: TermId,
        branches: &[TermId],
        bindings: &Bindings,
    ) -> Result<State, Fault> {
        if let Some((_, start)) = self.index.starts.get(&term).filter(|it| it.0 == *bindings) {
            return Ok(start.clone());
        }
        let starts = branches.iter().map(|&branch| self.before(branch, bindings, &State::EMPTY));
        let starts = starts.filter(|start| start.split().is_some()).collect();
        let start = self.join(starts, &State::EMPTY)?;
        if let Some((Todo::Wide(_), _)) = start.split() {
            self.index.starts.insert(term, (bindings.clone(), start.clone()));
        }
        Ok(start)
    }

    pub(super) fn par(&mut self, branches: &[State], rest: &State) -> Result<(), Fault> {
        self.descend()?;
        for (index, branch) in branches.iter().enumerate() {
            // Equal branches lead to equal states.
            if index > 0 && branches[index - 1] == *branch
                || self.chooser.wants_only_owed() && may_end(self.terms, branch)?
            {
                continue;
            }
            for branch in self.after(std::slice::from_ref(branch))? {
                self.spend(branches.len())?;
                let all =
                    [&branches[..index], &branches[index + 1..], &flattened(&branch)].concat();
                let state = self.join(all, rest)?;
                self.next.push(state);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    pub(super) fn wide(&mut self, all: &Conversations, rest: &State) -> Result<(), Fault> {
        self.descend()?;
        for name in self.candidates(all).into_iter().flatten() {
            let old = all.open.get(&name).expect("only open runs are chosen");
            for branch in self.after(&old.states)? {
                let mut all = all.clone();
                all.count(&name, old, -1);
                self.add_branches(&mut all, &flattened(&branch))?;
                let todo = Todo::Wide(Arc::new(all));
                let state = match todo.width() > Some(NARROW) {
                    true => rest.push(todo),
                    false => self.join(todo.branches().into_owned(), rest)?,
                };
                self.next.push(state);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn add_branches(&mut self, all: &mut Conversations, branches: &[State]) -> Result<(), Fault> {
        self.spend(branches.len())?;
        for branch in branches {
            let run = self.conversation(vec![branch.clone()], true)?;
            all.count(&Name::States(run.states.clone()), &run, 1);
        }
        Ok(())
    }

    /// `branches` side by side, then `rest`.
    fn join(&mut self, mut branches: Vec<State>, rest: &State) -> Result<State, Fault> {
        // A static check looks into the branches, and takes every action anyway.
        if branches.len() > NARROW && !self.terms.is_unrolled {
            let mut all = Conversations::none(DONE);
            self.add_branches(&mut all, &branches)?;
            return Ok(rest.push(Todo::Wide(Arc::new(all))));
        }
        // A `par` that has begun is always at the top of its state.
        let below = branches.iter().map(|branch| match branch.split() {
            Some((Todo::Par(_, depth), _)) => *depth,
            Some((Todo::Wide(_), _)) => 1,
            _ => 0,
        });
        let Some(depth) = below.max().map(|below| below + 1) else { return Ok(rest.clone()) };
        if let [only] = &branches[..]
            && depth > 1
        {
            // Recursion through a `par` whose other branches are over must not pile up levels.
            let todos: Vec<_> = only.iter().collect();
            return Ok(todos
                .into_iter()
                .rfold(rest.clone(), |state, todo| state.push(todo.clone())));
        }
        if depth > MAX_NESTING {
            return Err(Fault::Limit(format!(
                "running `par`s nest deeper than the limit of {MAX_NESTING} levels"
            )));
        }
        branches.sort_by_key(State::digest);
        Ok(rest.push(Todo::Par(branches.into(), depth)))
    }
}
