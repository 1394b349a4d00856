//! When a search of two conversations proves something of any number: a *cut-off* argument.
//!
//! Take a faulty run with many conversations, and leave all but two out. It is still a run, since a
//! conversation need not take place and shorter queues hold nothing back. It still has the fault if
//! these hold:
//!
//! 1. Every action belongs to one conversation, or to none. The compiled engine needs that too.
//! 2. Keys only name conversations, so that any two behave as 0 and 1 do. A string does not, if a
//!    role is to have it as its index: the conversation is then stuck.
//! 3. No action can be read in two ways. An action is then refused because of its own conversation,
//!    or because one other is unfinished or has moved the protocol on. Keep those two.
//! 4. Conversations do not wait for each other in a circle of queues, which can take as many of them
//!    as there are queues. What the oldest message of a queue waits for comes before it in the
//!    protocol, and so is not behind it. A circle therefore needs two queues in which messages wait.
//!
//! A run that breaks 3 or 4 does so with two conversations as well, so the search can check them.

use super::Linter;
use super::graph::Graph;
use crate::protocol::compiled::Obstacle;
use crate::protocol::expr::Expr;
use crate::protocol::syntax::Form;
use crate::protocol::terms::{Keyed, Terms};
use crate::source::Span;
use std::collections::BTreeSet;

/// What is known of a protocol's `each`es before the search.
pub(super) struct Eaches {
    /// Each of them, and whether it has a name.
    written: Vec<(Span, bool)>,
    /// Why the protocol does not compile.
    pub obstacle: Option<Obstacle>,
    /// Whether a guard does more with a key than name a conversation.
    pub reads_keys: bool,
    /// Whether a role must take for its index a key that a message gave, which may be no integer.
    may_lack_a_role: bool,
    share_a_queue: bool,
}

impl Eaches {
    pub fn new(whole: &Terms, obstacle: Option<Obstacle>, linter: &Linter) -> Eaches {
        let called: BTreeSet<_> = whole.calls.iter().map(|call| call.0).collect();
        let statements = called.into_iter().flat_map(|it| whole.file.definitions[it].statements());
        let written = statements.filter_map(|statement| match &statement.form {
            Form::Each { name, .. } if !whole.eaches.is_empty() => {
                Some((statement.span, name.is_some()))
            }
            _ => None,
        });
        let reads_key = |test: &Expr, tests: &[&Expr]| {
            let is_key = |part: &Expr| {
                tests.iter().any(|test| matches!(test, Expr::Same(key, _) if **key == *part))
            };
            test.mentions(&mut |part| matches!(part, Expr::Key(_)) || is_key(part))
        };
        let reads_keys = whole.guards.iter().any(|guard| {
            let tests = guard.conjuncts();
            // Only some keys are the value of an expression such as `m % 2`.
            tests.iter().any(|test| match test {
                Expr::Same(part, _) => super::values::path(part).is_none(),
                _ => reads_key(test, &tests),
            })
        });
        let is_mixed = |key: &Keyed| {
            key.namers.iter().any(|it| it.part.is_some() != key.namers[0].part.is_some())
        };
        let may_lack_a_role =
            whole.causal && whole.eaches.iter().flat_map(|it| &it.key).any(is_mixed);
        let share_a_channel = !whole.eaches.iter().all(|each| each.is_over_roles());
        let share_a_queue = share_a_channel || !linter.mailboxes.is_empty();
        Eaches { written: written.collect(), obstacle, reads_keys, may_lack_a_role, share_a_queue }
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// Whether the statement at `span` is in an `each` with no name.
    pub fn is_counted(&self, span: Span) -> bool {
        self.written
            .iter()
            .any(|(each, is_named)| !is_named && each.range().contains(&span.range().start))
    }

    /// Why two conversations may not stand for all in `graph`, as a report.
    pub fn doubt(&self, graph: &Graph<impl Sized>) -> Option<String> {
        let (span, _) = *self.written.first()?;
        // Where a message waits for its own run, a run with no name might take it instead.
        let may_wait = usize::from(self.written.iter().all(|(_, is_named)| *is_named));
        let why = match self.obstacle {
            Some(obstacle) => obstacle.to_string(),
            None if self.reads_keys => {
                "a guard does more with a key than name its conversation".into()
            }
            None if self.may_lack_a_role => {
                "a key in a message may be a string, which cannot be a role's index".into()
            }
            None if graph.is_ambiguous => "an action can be read in two ways".into(),
            None if self.share_a_queue && graph.waiting.len() > may_wait => {
                "conversations share a queue, and a message may have to wait at the head of one"
                    .into()
            }
            None => return None,
        };
        let title = "lint tries two conversations, and here a third may bring a fault";
        Some(graph.terms.file.source.report("unproved", title, &[(span, "")], &[why]))
    }
}
