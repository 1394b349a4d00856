//! A role's view of a causal protocol: the protocol with everyone else's actions left out.
//!
//! A view is expanded from the syntax like any protocol, by [`expand`](super::expand), which asks
//! its [`Viewer`] which actions to keep. That can leave a recursion with no action in it. Since
//! recursion is in last place, such calls are only jumps, and [`Terms::without_jumps`] follows them.

use super::syntax::{Block, Combine, File, Form};
use super::terms::{CallId, DONE, Node, TermId, Terms};
use crate::source::{SourceError, Span};
use protoll_core::graph::{components, reachable};
use rustc_hash::FxHashSet;

/// The most calls through which a view may pass without acting.
const MAX_JUMPS: usize = 100_000;

impl Terms {
    /// A term that behaves as the body of `call`, and reaches no call in last place before it acts.
    pub(super) fn without_jumps(&mut self, call: CallId) -> Result<TermId, SourceError> {
        let (mut unseen, mut seen) = (vec![call], FxHashSet::from_iter([call]));
        let mut ways = Vec::new();
        while let Some(next) = unseen.pop() {
            if seen.len() > MAX_JUMPS {
                let what = format!(
                    "passes more than the limit of {MAX_JUMPS} calls in which a role does nothing"
                );
                return Err(self.call_error(call, &what));
            }
            let mut jumps = Vec::new();
            let body = self.written_body(next)?;
            self.unfold(body, &mut ways, &mut jumps)?;
            unseen.extend(jumps.into_iter().filter(|&jump| seen.insert(jump)));
        }
        Ok(match ways[..] {
            [] => self.nodes.add(Node::Loop(DONE)),
            _ => self.combine(Combine::Choice, &ways),
        })
    }

    /// Divides `term` into the `jumps` that it can reach without acting, and its other `ways`.
    fn unfold(
        &mut self,
        term: TermId,
        ways: &mut Vec<TermId>,
        jumps: &mut Vec<CallId>,
    ) -> Result<(), SourceError> {
        let (ways_before, jumps_before) = (ways.len(), jumps.len());
        let mut unseen = vec![term];
        while let Some(term) = unseen.pop() {
            match self.nodes[term].clone() {
                Node::Call(call) => jumps.push(call),
                Node::Choice(branches) => unseen.extend_from_slice(&branches),
                Node::Sequence(head, tail) if self.may_end(head)? => {
                    if !self.is_empty(head) {
                        let acting = self.nodes.add(Node::Acting(head));
                        ways.push(self.nodes.add(Node::Sequence(acting, tail)));
                    }
                    unseen.push(tail);
                }
                _ => ways.push(term),
            }
        }
        if jumps.len() == jumps_before {
            ways.truncate(ways_before);
            ways.push(term);
        }
        Ok(())
    }
}

/// Checks that all recursion that `entry` can reach is in last place.
pub(super) fn check_recursion(file: &File, entry: usize) -> Result<(), SourceError> {
    let mut calls = vec![Vec::new(); file.definitions.len()];
    for (definition, calls) in file.definitions.iter().zip(&mut calls) {
        calls_in(&definition.body, true, calls);
    }
    let callees = |calls: &Vec<Call>| calls.iter().map(|call| call.callee).collect();
    let callees: Vec<Vec<usize>> = calls.iter().map(callees).collect();
    let (cycles, reached) = (components(&callees), reachable([entry], |it| callees[it].clone()));
    for (caller, calls) in calls.iter().enumerate().filter(|(caller, _)| reached.contains(caller)) {
        let recursive = |call: &&Call| !call.is_last && cycles[call.callee] == cycles[caller];
        if let Some(call) = calls.iter().find(recursive) {
            let message = format!(
                "in a causal protocol recursion must be in last place, and this call of `{}` is \
                 not; only `choice` and `if` may enclose it, and nothing may follow",
                file.definitions[call.callee].name
            );
            return Err(file.source.error(call.span, message));
        }
    }
    Ok(())
}

#[derive(Clone)]
struct Call {
    callee: usize,
    is_last: bool,
    span: Span,
}

fn calls_in(block: &Block, is_last: bool, calls: &mut Vec<Call>) {
    for (index, statement) in block.iter().enumerate() {
        let is_last = is_last && index + 1 == block.len();
        let stays_last = match statement.form {
            Form::Call { definition, .. } => {
                calls.push(Call { callee: definition, is_last, span: statement.span });
                continue;
            }
            Form::Blocks(combine, _) | Form::Range { combine, .. } => combine == Combine::Choice,
            Form::If { .. } => true,
            _ => false,
        };
        for block in statement.blocks() {
            calls_in(block, is_last && stays_last, calls);
        }
    }
}
