//! What a term can do before its first action: end, do nothing at all, or recurse without end.

use super::terms::{CallId, Node, Opening, TermId, Terms};
use crate::source::{MAX_NESTING, SourceError};

/// How many blocks and calls may open before an action. It bounds every recursion over terms.
const MAX_HEIGHT: u16 = 2 * MAX_NESTING as u16;

impl Terms {
    /// Whether `term` may end and can never act, such as a call of an empty protocol. The engines
    /// drop such terms, which would otherwise pile up in a recursion. A `false` is always safe.
    pub fn is_empty(&mut self, term: TermId) -> bool {
        self.is_empty_within(term, MAX_NESTING)
    }

    fn is_empty_within(&mut self, term: TermId, depth: usize) -> bool {
        let parts = match self.nodes[term] {
            Node::Done => return true,
            _ if depth == 0 => return false,
            _ if let Some(&known) = self.emptiness.get(&term) => return known,
            Node::Call(call) => match self.written_body(call) {
                Ok(body) => vec![body],
                // The error is raised if the run gets there.
                Err(_) => return false,
            },
            Node::Choice(_) | Node::Par(_) | Node::Sequence(..) | Node::Repeat(_) => {
                self.nodes[term].parts()
            }
            _ => return false,
        };
        self.emptiness.insert(term, false);
        let empty = parts.into_iter().all(|part| self.is_empty_within(part, depth - 1));
        self.emptiness.insert(term, empty);
        empty
    }

    /// Whether `term` may end before any action.
    pub fn may_end(&mut self, term: TermId) -> Result<bool, SourceError> {
        match self.openings.get(term as usize) {
            Some(Opening::Known { may_end, .. }) => Ok(*may_end),
            _ => Ok(self.open(term, None, self.unfolding)?.0),
        }
    }

    /// Explores everything that can come first in `term`, inside the call `within`.
    fn open(
        &mut self,
        term: TermId,
        within: Option<CallId>,
        depth: u16,
    ) -> Result<(bool, u16), SourceError> {
        // The links of a sequence whose heads may all end, with each head's height.
        let mut links = Vec::new();
        let mut rest = term;
        let (may_end, mut height) = loop {
            self.openings.resize(self.nodes.len(), Opening::Unseen);
            match (self.openings[rest as usize], &self.nodes[rest]) {
                (Opening::Known { may_end, height }, _) => break (may_end, height),
                (_, &Node::Sequence(head, tail)) => {
                    let nested = matches!(self.nodes[head], Node::Sequence(..)) as u16;
                    let (may_end, height) = self.open(head, within, depth + nested)?;
                    links.push((rest, height + nested));
                    if !may_end {
                        break (false, 0);
                    }
                    rest = tail;
                }
                _ => break self.open_block(rest, within, depth)?,
            }
        };
        for (link, head) in links.into_iter().rev() {
            height = height.max(head);
            self.openings[link as usize] = Opening::Known { may_end, height };
        }
        if height > MAX_HEIGHT { Err(self.too_deep(within)) } else { Ok((may_end, height)) }
    }

    fn open_block(
        &mut self,
        term: TermId,
        within: Option<CallId>,
        depth: u16,
    ) -> Result<(bool, u16), SourceError> {
        if depth > MAX_HEIGHT {
            return Err(self.too_deep(within));
        }
        let (may_end, below) = match self.nodes[term].clone() {
            Node::Done => (true, 0),
            Node::Stream { has_close, .. } => (!has_close, 0),
            Node::Message(_) | Node::Action(_) | Node::Bind(..) => (false, 0),
            Node::Each(each) => {
                (true, self.open(self.eaches[each as usize].body, within, depth + 1)?.1)
            }
            Node::Acting(inner) => (false, self.open(inner, within, depth + 1)?.1),
            Node::Sequence(..) => unreachable!("`open` follows sequences"),
            Node::Repeat(body) => (true, self.open(body, within, depth + 1)?.1),
            Node::Loop(body) => (false, self.open(body, within, depth + 1)?.1),
            ref node @ (Node::Choice(ref branches) | Node::Par(ref branches)) => {
                let (mut ending, mut below) = (0, 0);
                for &branch in branches.iter() {
                    let (may_end, height) = self.open(branch, within, depth + 1)?;
                    (ending, below) = (ending + may_end as usize, below.max(height));
                }
                let needed = if matches!(node, Node::Par(_)) { branches.len() } else { 1 };
                (ending >= needed, below)
            }
            Node::Call(call) => {
                if let Opening::Exploring = self.openings[term as usize] {
                    return Err(
                        self.call_error(call, "reaches itself again with no action between")
                    );
                }
                self.openings[term as usize] = Opening::Exploring;
                let outer = std::mem::replace(&mut self.unfolding, depth + 1);
                let body = self.body(call);
                self.unfolding = outer;
                let opened = body.and_then(|body| self.open(body, Some(call), depth + 1));
                self.openings[term as usize] = Opening::Unseen;
                opened?
            }
        };
        self.openings[term as usize] = Opening::Known { may_end, height: below + 1 };
        Ok((may_end, below + 1))
    }

    fn too_deep(&self, within: Option<CallId>) -> SourceError {
        let what = format!(
            "opens more than the limit of {MAX_HEIGHT} blocks and calls with no action between"
        );
        self.call_error(within.unwrap_or(0), &what)
    }
}
