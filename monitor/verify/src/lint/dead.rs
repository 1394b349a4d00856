//! Statements that no run can reach.
//!
//! A statement is judged as written: it is alive if it acts for any index or in any call. What
//! `if` leaves out for these parameters is not dead, unless the condition is the same for all.
//! Only the first statement of a dead stretch is reported.

use super::graph::Graph;
use super::values::is_constant;
use crate::protocol::syntax::{Block, Combine, File, Form, Statement};
use crate::protocol::terms::Node;
use crate::source::Span;
use crate::{blocks, statements};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub(super) struct Dead {
    pub span: Span,
    pub cause: Cause,
    /// The state in which a run gets closest.
    pub state: usize,
}

pub(super) enum Cause {
    /// No value passes its guard.
    Guard,
    /// The condition at this place rules it out.
    Condition(Span),
    /// The statement at this place never ends.
    After(Span),
    /// Its guard compares a value with the argument at this place, which only spells a bound name.
    Argument(Span),
    Unreached,
}

/// What is known of a statement, a block or a definition.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Summary {
    /// Whether it holds an action, for these parameters.
    has_action: bool,
    /// The first state in which one of those acts.
    acts: Option<usize>,
    /// False if it can end for no parameters.
    ends: bool,
}

impl Summary {
    const EMPTY: Summary = Summary { has_action: false, acts: None, ends: true };

    fn with(self, other: Summary, ends: bool) -> Summary {
        let acts = self.acts.into_iter().chain(other.acts).min();
        Summary { has_action: self.has_action || other.has_action, acts, ends }
    }
}

/// Needs a graph that has every state.
pub(super) fn search(graph: &mut Graph<impl Sized>) -> Vec<Dead> {
    let file = Arc::clone(&graph.terms.file);
    let written = graph.terms.nodes.iter().flat_map(|node| match *node {
        Node::Send(at) | Node::Sync(at) | Node::Close(at) => [Some(at.span), None],
        Node::Stream(ref at, close) => [Some(at[0].span), close],
        _ => [None, None],
    });
    let written = written.flatten().collect();
    let mut offered = FxHashMap::default();
    for (state, vertex) in graph.vertices.iter().enumerate().rev() {
        offered.extend(vertex.offers.iter().map(|offer| (offer.pattern.span, state)));
    }
    let (entry, _) = graph.terms.calls[0];
    let mut search = Walk {
        graph,
        written,
        offered,
        definitions: vec![Summary::default(); file.definitions.len()],
        reached: vec![entry],
        found: Vec::new(),
    };
    search.summarise_definitions(&file);
    let mut walked = FxHashSet::default();
    while let Some(definition) = search.reached.pop() {
        if walked.insert(definition) {
            search.walk(&file.definitions[definition].body, 0);
        }
    }
    // A statement that is merely not reached is the result of any other fault.
    let is_cause = |dead: &Dead| !matches!(dead.cause, Cause::Unreached);
    let mut found = search.found;
    if found.iter().any(is_cause) {
        found.retain(is_cause);
    } else {
        found.truncate(1);
    }
    found
}

struct Walk<'g, S> {
    graph: &'g mut Graph<S>,
    /// The actions that exist for these parameters.
    written: FxHashSet<Span>,
    /// The first state in which each is on offer, whether or not its guard can hold.
    offered: FxHashMap<Span, usize>,
    definitions: Vec<Summary>,
    reached: Vec<usize>,
    found: Vec<Dead>,
}

impl<S> Walk<'_, S> {
    /// The least fixed point, so a recursion with no way out does not end.
    fn summarise_definitions(&mut self, file: &File) {
        let mut callers = vec![FxHashSet::default(); file.definitions.len()];
        for (caller, definition) in file.definitions.iter().enumerate() {
            for statement in statements(&definition.body) {
                if let Form::Call { definition, .. } = statement.form {
                    callers[definition].insert(caller);
                }
            }
        }
        let mut stale: FxHashSet<usize> = (0..file.definitions.len()).collect();
        while !stale.is_empty() {
            for definition in std::mem::take(&mut stale) {
                let summary = self.of_block(&file.definitions[definition].body);
                if std::mem::replace(&mut self.definitions[definition], summary) != summary {
                    stale.extend(&callers[definition]);
                }
            }
        }
    }

    fn of_block(&self, block: &Block) -> Summary {
        let parts = block.iter().map(|statement| self.of_statement(statement));
        parts.fold(Summary::EMPTY, |all, part| all.with(part, all.ends && part.ends))
    }

    fn of_statement(&self, statement: &Statement) -> Summary {
        let parts = blocks(statement).into_iter().map(|block| self.of_block(block));
        let either = |a: Summary, b: Summary| a.with(b, a.ends || b.ends);
        match &statement.form {
            Form::Message { .. } | Form::Close { .. } => Summary {
                has_action: self.written.contains(&statement.span),
                acts: self.graph.acts.get(&statement.span).copied(),
                ends: true,
            },
            Form::Call { definition, .. } => self.definitions[*definition],
            Form::Blocks(Combine::Choice, _) | Form::If { .. } => {
                parts.fold(Summary::default(), either)
            }
            Form::Blocks(..) => parts.fold(Summary::EMPTY, |a, b| a.with(b, a.ends && b.ends)),
            Form::Loop(_) => parts.fold(Summary::default(), |a, b| a.with(b, false)),
            Form::Range { .. } | Form::Repeat(_) | Form::Each { .. } => {
                parts.fold(Summary::EMPTY, either)
            }
        }
    }

    /// Reports the dead statements of `block`. `state` is where the run stands before it.
    fn walk(&mut self, block: &Block, mut state: usize) {
        let mut endless = None;
        for statement in block {
            let (span, summary) = (statement.span, self.of_statement(statement));
            if let (Some(before), true) = (endless, summary.has_action) {
                return self.found.push(Dead { span, cause: Cause::After(before), state });
            }
            state = summary.acts.unwrap_or(state);
            match &statement.form {
                Form::Message { .. } | Form::Close { .. }
                    if summary.has_action && summary.acts.is_none() =>
                {
                    self.found.push(match self.offered.get(&span) {
                        Some(&state) => Dead { span, cause: Cause::Guard, state },
                        None => Dead { span, cause: Cause::Unreached, state },
                    });
                }
                Form::Call { definition, .. } if summary.has_action => {
                    self.reached.push(*definition)
                }
                Form::If { condition, then, otherwise } if is_constant(&condition.expr) => {
                    let terms = &mut self.graph.terms;
                    let guard = terms.guards.add(Arc::new(condition.expr.clone()));
                    let holds = terms.holds(guard, None).unwrap_or(false);
                    let (taken, skipped) =
                        if holds { (then, otherwise) } else { (otherwise, then) };
                    self.walk(taken, state);
                    let cause = Cause::Condition(condition.span);
                    self.found.extend(skipped.first().map(|first| Dead {
                        span: first.span,
                        cause,
                        state,
                    }));
                }
                _ => blocks(statement).into_iter().for_each(|block| self.walk(block, state)),
            }
            endless = endless.or((!summary.ends).then_some(span));
        }
    }
}
