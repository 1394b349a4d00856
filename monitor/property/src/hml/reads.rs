//! Which parts of which messages a script reads.

use super::expr::Expr;
use super::script::{ActKind, Action, Node, Slots};
use super::term::Term;
use protoll_core::value::{Key, Reads};

/// What the patterns of `nodes` read. `live` is [`Script::live`](super::script::Script::live).
pub(super) fn of_script(nodes: &[Node], live: &[Slots]) -> Reads {
    let mut all = Reads::NOTHING;
    for node in nodes {
        if let Node::Modal { action, next, .. } = node
            && matches!(action.kind, ActKind::Send | ActKind::Receive)
        {
            let used = action.uses | live[*next as usize];
            Patterns { slot: action.base, used }.action(action, &mut all);
        }
    }
    all
}

/// Goes through patterns in the order in which they bind.
#[derive(Clone, Copy)]
struct Patterns {
    /// The slot of the next variable.
    slot: usize,
    used: Slots,
}

impl Patterns {
    fn action(mut self, action: &Action, all: &mut Reads) {
        action.threads.iter().for_each(|it| _ = self.term(it));
        let mut unlabelled = self;
        let whole = unlabelled.term(&action.body);
        // A message with no label is its value, and only a trace has those.
        whole.iter().for_each(|reads| all.add(&reads.clone().labelled(Some(""))));
        let label = |pattern: &Expr| match pattern {
            Expr::Constant(Term::Text(label)) => Some(label.to_string()),
            _ => None,
        };
        let (label, reads) = match &action.body {
            Expr::Tuple(items) if !items.is_empty() => {
                self.term(&items[0]);
                let mut alone = self;
                let mut reads = self.items(&items[1..], None);
                // One item is the value, or all that its array has.
                if let [_, only] = &items[..] {
                    alone.term(only).inspect(|value| reads.add(value));
                }
                (label(&items[0]), reads)
            }
            // A bare label matches only if there is no value.
            bare @ Expr::Constant(_) => (label(bare), Reads::NOTHING),
            Expr::List(..) | Expr::Map(_) => return,
            _ => match whole {
                Some(reads) => (None, reads),
                None => return,
            },
        };
        all.add(&reads.labelled(label.as_deref()));
    }

    /// What `pattern` reads of the term that it is matched with, if anything.
    fn term(&mut self, pattern: &Expr) -> Option<Reads> {
        match pattern {
            Expr::Wildcard => None,
            Expr::Bind => {
                self.slot += 1;
                (self.used >> (self.slot - 1) & 1 == 1).then_some(Reads::ALL)
            }
            Expr::Tuple(items) => Some(self.items(items, None)),
            Expr::List(items, tail) => Some(self.items(items, tail.as_deref())),
            Expr::Map(entries) => {
                let mut all = Reads::NOTHING;
                for (key, pattern) in entries {
                    let Term::Text(key) = key else { return Some(Reads::ALL) };
                    // Even `_` needs the key to be there.
                    let reads = self.term(pattern).unwrap_or_default();
                    all.add(&reads.under(Some(Key::Name(key.to_string().into()))));
                }
                Some(all)
            }
            _ => Some(Reads::ALL),
        }
    }

    fn items(&mut self, items: &[Expr], tail: Option<&Expr>) -> Reads {
        let mut all = Reads::NOTHING;
        for (index, item) in items.iter().enumerate() {
            if let Some(reads) = self.term(item) {
                all.add(&reads.under(Some(Key::Index(index))));
            }
        }
        if tail.and_then(|tail| self.term(tail)).is_some() { Reads::ALL } else { all }
    }
}
