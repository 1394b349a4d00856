//! Expands an `each`.

use super::{Expanded, Scope};
use crate::family::indices_in;
use crate::syntax::{Block, Combine};
use crate::terms::{DONE, Each, EachId, Keyed, Namer, Node, TermId, Terms, Viewer};
use serde_json::Value;

impl Terms {
    /// `each name { body }`.
    pub(super) fn each(&mut self, name: &str, body: &Block, scope: &mut Scope) -> Expanded<TermId> {
        let apart = match &self.viewer {
            _ if self.is_unrolled => vec![0, 1],
            Some(Viewer::Member(role)) => indices_in(role),
            _ => Vec::new(),
        };
        let mut parts = Vec::new();
        for &key in &apart {
            let (rounds, namers) = self.conversation(name, Some(key), body, scope)?;
            parts.extend((!namers.is_empty()).then_some(rounds));
        }
        if !self.is_unrolled {
            let (body, namers) = self.conversation(name, None, body, scope)?;
            if !namers.is_empty() {
                let key =
                    Keyed { name: name.into(), depth: scope.keys.len(), namers, except: apart };
                parts.push(self.add_each(Each { body, key: Some(key) }));
            }
        }
        Ok(self.combine(Combine::Par, &parts))
    }

    /// `each { body }`.
    pub(super) fn counted(&mut self, body: &Block, scope: &mut Scope) -> Expanded<TermId> {
        let body = self.block(body, scope)?;
        Ok(if self.is_unrolled {
            // In strict order, a third run that had to wait for one of these two would look like a
            // race. Views must repeat instead: each role counts only the runs that it has a part in.
            let run = match self.causal {
                true => self.repeat(body),
                false => self.combine(Combine::Choice, &[body, DONE]),
            };
            self.combine(Combine::Par, &[run, run])
        } else if body == DONE {
            DONE
        } else {
            self.add_each(Each { body, key: None })
        })
    }

    /// The rounds of the conversation of `key`, or of any, and where their actions have the key.
    fn conversation(
        &mut self,
        name: &str,
        key: Option<i64>,
        body: &Block,
        scope: &mut Scope,
    ) -> Expanded<(TermId, Vec<Namer>)> {
        scope.slots.push(Value::Null);
        scope.keys.push(key);
        scope.namers.push((name.into(), Default::default()));
        let round = self.block(body, scope)?;
        scope.slots.pop();
        scope.keys.pop();
        let namers = scope.namers.pop().map(|(_, namers)| namers.into_all());
        Ok((self.repeat(round), namers.unwrap_or_default()))
    }

    fn add_each(&mut self, each: Each) -> TermId {
        self.eaches.push(each);
        self.nodes.add(Node::Each(self.eaches.len() as EachId - 1))
    }
}
