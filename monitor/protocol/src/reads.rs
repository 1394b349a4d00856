//! Which parts of which messages a protocol's patterns and guards read.

use super::expr::{BinderId, Expr};
use super::syntax::Form;
use super::terms::{ChannelId, Node, Terms};
use protoll_core::value::{Key, Reads};
use rustc_hash::FxHashMap;
use serde_json::Value;

#[derive(Default)]
pub(super) struct ChannelReads {
    by_channel: FxHashMap<ChannelId, Reads>,
    /// If calls are still to be expanded, nobody knows yet on which channel a statement is.
    anywhere: Reads,
    /// Whether two statements may each be owed a message with one label on one channel. A strict
    /// receive then finds its own by the value.
    pub has_rivals: bool,
}

impl ChannelReads {
    pub fn new(terms: &Terms) -> ChannelReads {
        let statements: Vec<_> = terms.file.statements().collect();
        // A name is used after the message that binds it, so going backwards meets its uses first.
        let (mut all, mut names, mut by_span) =
            (ChannelReads::default(), FxHashMap::default(), FxHashMap::default());
        for statement in statements.into_iter().rev() {
            let Form::Message { labels, guard, binds, .. } = &statement.form else { continue };
            let mut own = None;
            guard.iter().for_each(|guard| note(guard, Reads::ALL, &mut own, &mut names));
            for (name, part) in binds {
                if let Some(reads) = names.remove(name) {
                    note(part, reads, &mut own, &mut names);
                }
            }
            let Some(own) = own else { continue };
            for label in labels.iter().filter(|_| !terms.complete) {
                let name = if let Expr::Const(name) = &label.expr { name.as_str() } else { None };
                all.anywhere.add(&own.clone().labelled(name.filter(|&name| name != "_")));
            }
            by_span.insert(statement.span, own);
        }
        let is_concurrent = |node: &Node| matches!(node, Node::Par(_) | Node::Each(_));
        all.has_rivals =
            !terms.causal && (!terms.complete || terms.nodes.iter().any(is_concurrent));
        for pattern in terms.patterns().filter(|_| terms.complete) {
            let Some(own) = by_span.get(&pattern.span) else { continue };
            let reads = own.clone().labelled(terms.label(pattern.label));
            all.by_channel.entry(pattern.channel).or_default().add(&reads);
        }
        all
    }

    /// What is read of the messages from one role to another.
    pub fn between(&self, terms: &Terms, from: &str, to: &str) -> Reads {
        self.of(terms.channels_between(from, to).filter_map(|it| self.by_channel.get(&it)))
    }

    /// What is read of any message.
    pub fn all(&self) -> Reads {
        self.of(self.by_channel.values())
    }

    fn of<'a>(&self, channels: impl Iterator<Item = &'a Reads>) -> Reads {
        let mut all = self.anywhere.clone();
        channels.for_each(|reads| all.add(reads));
        all
    }
}

/// Notes what reading this much of `expr` reads of the statement's `own` message, and of earlier `names`.
fn note(
    expr: &Expr,
    reads: Reads,
    own: &mut Option<Reads>,
    names: &mut FxHashMap<BinderId, Reads>,
) {
    match expr {
        Expr::Message => own.get_or_insert_default().add(&reads),
        Expr::Shape { .. } => _ = own.get_or_insert_default(),
        Expr::Name(name) => names.entry(*name).or_default().add(&reads),
        Expr::Part(whole, index) => {
            let key = match &**index {
                Expr::Const(Value::String(field)) => Some(Key::Name(field.clone().into())),
                Expr::Const(index) => index.as_u64().map(|index| Key::Index(index as usize)),
                _ => None,
            };
            note(index, Reads::ALL, own, names);
            note(whole, reads.under(key), own, names);
        }
        _ => expr.parts().into_iter().for_each(|part| note(part, Reads::ALL, own, names)),
    }
}
