//! Statements that no run can reach.
//!
//! A statement is judged as written: it is alive if it acts for any index or in any call. What
//! `if` leaves out for these parameters is not dead, unless the condition is the same for all.
//! Only the first statement of a dead stretch is reported.

use super::faults::Found;
use super::graph::Graph;
use super::report::FaultKind;
use super::values::constant;
use crate::protocol::syntax::{Block, Combine, File, Form, Statement};
use crate::source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

/// The statement at `span` is dead, perhaps because of another. A run gets closest in `state`.
pub(super) fn found(span: Span, why: &str, cause: Option<(Span, &str)>, state: usize) -> Found {
    let marks = [(span, "never taken")].into_iter().chain(cause);
    let marks = marks.map(|(span, label)| (span, label.to_owned())).collect();
    Found::new(FaultKind::DeadBranch, format!("this can never be taken: {why}"), marks, state)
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
pub(super) fn search(graph: &Graph<impl Sized>) -> Vec<Found> {
    let file = &graph.terms.file;
    let mut offered = FxHashMap::default();
    for (state, vertex) in graph.vertices.iter().enumerate().rev() {
        offered.extend(vertex.offers.iter().map(|offer| (offer.pattern.span, state)));
    }
    let (entry, _) = graph.terms.calls[0];
    let mut search = Walk {
        acts: &graph.acts,
        written: graph.terms.patterns().map(|pattern| pattern.span).collect(),
        offered,
        definitions: vec![Summary::default(); file.definitions.len()],
        reached: vec![entry],
        found: Vec::new(),
        unreached: None,
    };
    search.summarise_definitions(file);
    let mut walked = FxHashSet::default();
    while let Some(definition) = search.reached.pop() {
        if walked.insert(definition) {
            search.walk(&file.definitions[definition].body, 0);
        }
    }
    // A statement that is merely not reached is the result of any other fault.
    if search.found.is_empty() { Vec::from_iter(search.unreached) } else { search.found }
}

struct Walk<'g> {
    acts: &'g FxHashMap<Span, usize>,
    /// The actions that exist for these parameters.
    written: FxHashSet<Span>,
    /// The first state in which each is on offer, whether or not its guard can hold.
    offered: FxHashMap<Span, usize>,
    definitions: Vec<Summary>,
    reached: Vec<usize>,
    found: Vec<Found>,
    /// The first statement that is not reached, with no cause of its own.
    unreached: Option<Found>,
}

impl Walk<'_> {
    /// The least fixed point, so a recursion with no way out does not end.
    fn summarise_definitions(&mut self, file: &File) {
        let mut callers = vec![FxHashSet::default(); file.definitions.len()];
        for (caller, definition) in file.definitions.iter().enumerate() {
            for statement in definition.statements() {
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
        let parts = statement.blocks().into_iter().map(|block| self.of_block(block));
        let either = |a: Summary, b: Summary| a.with(b, a.ends || b.ends);
        match &statement.form {
            Form::Message { .. } | Form::Close { .. } => Summary {
                has_action: self.written.contains(&statement.span),
                acts: self.acts.get(&statement.span).copied(),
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
                let (why, cause) = ("what comes before it never ends", (before, "this never ends"));
                return self.found.push(found(span, why, Some(cause), state));
            }
            state = summary.acts.unwrap_or(state);
            match &statement.form {
                Form::Message { .. } | Form::Close { .. }
                    if summary.has_action && summary.acts.is_none() =>
                {
                    if let Some(&state) = self.offered.get(&span) {
                        self.found.push(found(span, "no value passes its guard", None, state));
                    } else {
                        let unreached = found(span, "no run gets this far", None, state);
                        self.unreached.get_or_insert(unreached);
                    }
                }
                Form::Call { definition, .. } if summary.has_action => {
                    self.reached.push(*definition)
                }
                Form::If { condition, then, otherwise }
                    if let Some(holds) = constant(&condition.expr) =>
                {
                    let (taken, skipped) =
                        if holds == true { (then, otherwise) } else { (otherwise, then) };
                    self.walk(taken, state);
                    let cause = Some((condition.span, "the same for all parameters"));
                    let dead =
                        |it: &Statement| found(it.span, "its condition rules it out", cause, state);
                    self.found.extend(skipped.first().map(dead));
                }
                _ => statement.blocks().into_iter().for_each(|block| self.walk(block, state)),
            }
            endless = endless.or((!summary.ends).then_some(span));
        }
    }
}
