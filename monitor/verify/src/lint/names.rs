//! What lint has to know about the names in guards, which expansion has replaced by values.

use super::dead::{Cause, Dead};
use super::graph::Graph;
use crate::protocol::expr::{Expr, Operator};
use crate::protocol::syntax::{File, Form};
use crate::protocol::terms::{GuardId, Node, Pattern, Terms};
use crate::source::Span;
use crate::statements;
use rustc_hash::{FxHashMap, FxHashSet};

/// Each guard after expansion, with its statement and with the guard as written there.
fn guards(terms: &Terms) -> impl Iterator<Item = (GuardId, Span, &Expr)> {
    let bodies = terms.file.definitions.iter().flat_map(|definition| statements(&definition.body));
    let written: FxHashMap<Span, &Expr> = bodies
        .filter_map(|statement| match &statement.form {
            Form::Message { guard, .. } => Some((statement.span, guard.as_ref()?)),
            _ => None,
        })
        .collect();
    terms.nodes.iter().filter_map(move |node| {
        let &Pattern { guard, span, .. } = match node {
            Node::Send(pattern) | Node::Sync(pattern) => pattern,
            Node::Stream(patterns, _) => &patterns[0],
            _ => return None,
        };
        Some((guard?, span, *written.get(&span)?))
    })
}

/// The guards that use the name of a conversation. Lint tries only 0 and 1 for that, so finding
/// no value for one of them proves nothing.
pub(super) fn keyed_guards(terms: &Terms) -> FxHashSet<GuardId> {
    let is_keyed = |written: &Expr| written.mentions(&mut |part| matches!(part, Expr::Key(_)));
    guards(terms).filter(|(_, _, written)| is_keyed(written)).map(|(guard, ..)| guard).collect()
}

/// A note for each argument that spells a bound name, and is a label or a role all the same.
pub(super) fn notes(file: &File) -> impl Iterator<Item = String> {
    file.shadowed.iter().map(|(name, span)| {
        let title = format!("`{name}` is a label or a role here, not the value of that name");
        let why = "a name that a message binds does not reach into a called protocol; \
                   write the statements in place";
        file.source.report("note", &title, &[(*span, "")], &[why.to_owned()])
    })
}

/// The statements whose guard compares a message with such an argument.
pub(super) fn mistaken(graph: &Graph<impl Sized>) -> Vec<Dead> {
    let shadowed: FxHashMap<&str, Span> =
        graph.terms.file.shadowed.iter().rev().map(|(name, span)| (&**name, *span)).collect();
    let mut found = FxHashMap::default();
    for (guard, span, written) in guards(&graph.terms).filter(|_| !shadowed.is_empty()) {
        graph.terms.guards[guard].mentions(&mut |part| {
            let Expr::Chain(_, rest) = part else { return false };
            let sides = part.parts();
            let reads_a_value = |side: &&Expr| {
                side.mentions(&mut |part| matches!(part, Expr::Message | Expr::Name(_)))
            };
            if matches!(rest[0].0, Operator::And | Operator::Or) || !sides.iter().any(reads_a_value)
            {
                return false;
            }
            let argument = sides.iter().find_map(|&side| match side {
                // A string that is written in the guard is no argument.
                Expr::Const(name) if !written.mentions(&mut |part| part == side) => {
                    shadowed.get(name.as_str()?)
                }
                _ => None,
            });
            found.extend(argument.map(|&argument| (span, argument)));
            argument.is_some()
        });
    }
    let dead = |(span, argument)| {
        let state = graph.acts.get(&span).copied().unwrap_or(0);
        Dead { span, cause: Cause::Argument(argument), state }
    };
    found.into_iter().map(dead).collect()
}
