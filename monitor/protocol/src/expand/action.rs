//! Expands a message or a `close`, for the whole protocol or for one view.

use super::{Expanded, Scope};
use crate::action::Kind;
use crate::eval::Context;
use crate::expr::Expr;
use crate::family::Family;
use crate::source::Span;
use crate::syntax::{Combine, Form, Located, Passing, Statement};
use crate::terms::{DONE, Namer, Node, Offer, Pattern, RoleId, TermId, Terms, Viewer};
use smallvec::SmallVec;
use std::sync::Arc;

/// A role as a statement names it.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Role {
    One(String),
    Family(Family),
}

impl Role {
    fn is(&self, viewer: &Viewer) -> bool {
        match (self, viewer) {
            (Role::One(name), Viewer::Role(own) | Viewer::Member(own)) => **name == **own,
            (Role::Family(family), Viewer::Family(own)) => family == own,
            _ => false,
        }
    }

    fn has_key(&self, depth: usize) -> bool {
        matches!(self, Role::Family(family) if family.gaps.iter().any(|gap| gap.1 == depth))
    }
}

impl Terms {
    pub(super) fn action(&mut self, statement: &Statement, scope: &mut Scope) -> Expanded<TermId> {
        let &Statement { ref form, span } = statement;
        let (Form::Message { from, to, .. } | Form::Close { from, to }) = form else {
            unreachable!("not an action")
        };
        self.actions += if let Form::Message { labels, .. } = form { labels.len() } else { 1 };
        self.spend(0, 0, span)?;
        let ends = [self.role(from, scope)?, self.role(to, scope)?];
        let acts = |role: &Role| self.viewer.as_ref().is_none_or(|viewer| role.is(viewer));
        let [sends, receives] = ends.each_ref().map(acts);
        let Form::Message { passing, labels, guard, binds, .. } = form else {
            if !sends {
                return Ok(DONE);
            }
            let pattern = self.pattern(&ends, span, scope);
            note_namers(scope, &ends, pattern, None, true);
            return Ok(self.nodes.add(Node::Action(Offer { kind: Kind::Close, pattern })));
        };
        let mut term = DONE;
        if sends || receives {
            let guard = self.guard(guard.as_ref(), &ends, span, scope)?;
            let mut pattern = self.pattern(&ends, span, scope);
            pattern.guard = guard.clone().map(|guard| self.guards.add(guard));
            let mut patterns = SmallVec::<[Pattern; 2]>::new();
            for label in labels {
                let label = self.evaluate(label, &scope.slots, Context::name)?;
                pattern.label = (label != "_").then(|| self.labels.add_name(&label));
                note_namers(scope, &ends, pattern, guard.as_deref(), false);
                patterns.push(pattern);
            }
            term = self.message(*passing, &patterns, [sends, receives]);
        }
        let used = binds.iter().filter(|(binder, _)| self.file.binders[*binder].used);
        scope.bound.extend(used.map(|(binder, _)| (*binder, ends.clone())));
        Ok(term)
    }

    /// `acts` says whether the viewer, if there is one, sends and whether it receives.
    fn message(&mut self, passing: Passing, patterns: &[Pattern], acts: [bool; 2]) -> TermId {
        let is_view = self.viewer.is_some();
        let offers = |kind| patterns.iter().map(move |&pattern| Offer { kind, pattern });
        let mut any = |node: fn(Offer) -> Node, kind| {
            let ways: SmallVec<[_; 2]> = offers(kind).map(|it| self.nodes.add(node(it))).collect();
            if let [only] = ways[..] { only } else { self.combine(Combine::Choice, &ways) }
        };
        match passing {
            Passing::Rendezvous => any(Node::Action, Kind::Sync),
            Passing::Buffered if !is_view => any(Node::Message, Kind::Send),
            Passing::Stream if !is_view => self
                .nodes
                .add(Node::Stream { offers: offers(Kind::Send).collect(), has_close: false }),
            _ => {
                let halves = [(Kind::Send, acts[0]), (Kind::Recv, acts[1])]
                    .map(|(kind, acts)| if acts { any(Node::Action, kind) } else { DONE });
                let once = self.combine(Combine::Sequence, &halves);
                if passing == Passing::Stream { self.repeat(once) } else { once }
            }
        }
    }

    /// The guard as these terms check it. In a view that lacks one of its names, that is only the
    /// pattern and what names a conversation.
    fn guard(
        &mut self,
        guard: Option<&Expr>,
        ends: &[Role; 2],
        span: Span,
        scope: &Scope,
    ) -> Expanded<Option<Arc<Expr>>> {
        let Some(guard) = guard else { return Ok(None) };
        self.spend(0, guard.bytes(&scope.slots, size_of::<Expr>()), span)?;
        let guard = guard.close_over(&scope.slots, &scope.keys);
        let unseen = |is_witness: &dyn Fn(&Role) -> bool| {
            let mut unseen = None;
            guard.mentions(&mut |part| {
                let &Expr::Name(name) = part else { return false };
                let bound = scope.bound.iter().rfind(|(binder, _)| *binder == name);
                unseen =
                    bound.filter(|(_, ends)| !ends.iter().any(is_witness)).map(|bound| bound.0);
                unseen.is_some()
            });
            unseen
        };
        match &self.viewer {
            Some(viewer) if unseen(&|role| role.is(viewer)).is_some() => {
                let parts = guard.conjuncts().into_iter().filter(|part| part.is_pattern()).cloned();
                return Ok(Expr::all(parts).map(Arc::new));
            }
            None if self.causal => {
                if let [Some(name), Some(_)] =
                    ends.each_ref().map(|end| unseen(&|role| role == end))
                {
                    let message = format!(
                        "nobody can check this guard: in a causal protocol one of its two roles must \
                         have sent or received every message whose names it uses, such as `{}`",
                        self.file.binders[name].name
                    );
                    return Err(self.file.source.error(span, message));
                }
            }
            _ => {}
        }
        Ok(Some(Arc::new(guard)))
    }

    fn role(&mut self, role: &Located, scope: &Scope) -> Expanded<Role> {
        let is_key = |index: &Expr| matches!(index, Expr::Key(_));
        let (name, indices) = match &role.expr {
            Expr::Member(name, indices) if indices.iter().any(is_key) => (name, indices),
            _ => return Ok(Role::One(self.evaluate(role, &scope.slots, Context::name)?.into())),
        };
        let part = |expr: &Expr| Located {
            expr: expr.close_over(&scope.slots, &scope.keys),
            span: role.span,
        };
        let mut text = self.evaluate(&part(name), &[], Context::name)?.into_owned();
        let mut gaps = Vec::new();
        for index in indices.iter().map(part) {
            text.push('[');
            match index.expr {
                Expr::Key(depth) => gaps.push((std::mem::take(&mut text), depth)),
                _ => text += &self.evaluate(&index, &[], Context::integer)?.to_string(),
            }
            text.push(']');
        }
        Ok(if gaps.is_empty() { Role::One(text) } else { Role::Family(Family { gaps, end: text }) })
    }

    fn pattern(&mut self, [from, to]: &[Role; 2], span: Span, scope: &Scope) -> Pattern {
        let ends = (self.number(from, scope), self.number(to, scope));
        Pattern { channel: self.channels.add(ends), label: None, guard: None, span }
    }

    fn number(&mut self, role: &Role, scope: &Scope) -> RoleId {
        let family = match role {
            Role::One(name) => return self.roles.add_name(name),
            Role::Family(family) => family,
        };
        if let Some(&number) = self.family_roles.get(family) {
            return number;
        }
        // `w[x]` at two depths is two families.
        let mut name = family.spell(|depth| scope.namers[depth].0.to_string());
        while self.roles.find(name.as_str()).is_some() {
            name.push('\'');
        }
        let number = self.roles.add_name(&name);
        self.families.insert(number, family.clone());
        self.family_roles.insert(family.clone(), number);
        number
    }
}

/// Tells each `each` around a statement where that has its key.
fn note_namers(
    scope: &mut Scope,
    ends: &[Role; 2],
    Pattern { channel, label, .. }: Pattern,
    guard: Option<&Expr>,
    is_close: bool,
) {
    for (depth, (_, namers)) in scope.namers.iter_mut().enumerate() {
        let in_message = guard.filter(|_| !ends.iter().any(|role| role.has_key(depth)));
        let part = in_message.into_iter().flat_map(Expr::conjuncts).find_map(|test| match test {
            Expr::Same(part, key) if **key == Expr::Key(depth) => Some((**part).clone()),
            _ => None,
        });
        namers.add(Namer { channel, label, is_close, part });
    }
}
