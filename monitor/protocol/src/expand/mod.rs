//! Turns syntax into [`Terms`].

mod action;
mod each;

use super::cast::LONG;
use super::eval::{Context, Stuck};
use super::expr::{BinderId, Expr};
use super::syntax::{Block, Combine, File, Form, Located, Statement};
use super::terms::{CallId, DONE, Namer, Node, Offer, RoleId, TermId, Terms, Viewer};
use super::view;
use crate::interner::Interner;
use crate::source::{SourceError, Span};
use action::Role;
use serde_json::Value;
use smallvec::SmallVec;
use std::sync::Arc;

const MAX_ACTIONS: usize = 1_000_000;
/// Bounds ranges and calls that hold few actions or none.
const MAX_STATEMENTS: usize = 4 * MAX_ACTIONS;
/// Bounds the names, arguments and guards of all statements, since a short statement can name a long one.
const MAX_MEBIBYTES: usize = 512;
/// Recursion with ever new arguments is expanded up front only this far.
const EAGER_STATEMENTS: usize = 100_000;

type Expanded<T> = Result<T, SourceError>;

/// What the names of a protocol stand for at one of its statements.
#[derive(Default)]
struct Scope {
    slots: Vec<Value>,
    /// For each named `each` around: its key, if this is one conversation expanded apart.
    keys: Vec<Option<i64>>,
    /// For the same: its name, and the statements seen so far.
    namers: Vec<(Arc<str>, Interner<Namer>)>,
    /// The lasting names, each with the sender and the receiver of its message.
    bound: Vec<(BinderId, [Role; 2])>,
}

impl Terms {
    fn new(file: Arc<File>, entry: usize, args: Arc<[Value]>, viewer: Option<Viewer>) -> Terms {
        let causal = file.definitions[entry].causal;
        let mut terms = Terms { file, causal, viewer, ..Terms::default() };
        terms.nodes.add(Node::Done);
        terms.root = terms.call(entry, args);
        terms
    }

    /// One view of these terms, which numbers the labels as they do. Its calls are expanded when
    /// they are first asked for.
    pub(super) fn view(&self, viewer: Viewer) -> Terms {
        let (entry, args) = self.calls[0].clone();
        let view = Terms::new(self.file.clone(), entry, args, Some(viewer));
        Terms { labels: self.labels.clone(), complete: self.complete, ..view }
    }

    /// Turns unrolled terms into the view of `role`, in which everything keeps its number. Only
    /// [`Terms::written_body`] may be asked of them after that.
    pub fn project(&mut self, role: RoleId) {
        self.viewer = Some(Viewer::Role(self.roles[role].clone()));
        self.bodies.fill(None);
        (self.actions, self.statements, self.bytes) = (0, 0, 0);
    }

    pub(super) fn expand(
        file: Arc<File>,
        entry: usize,
        args: Vec<Value>,
        is_unrolled: bool,
    ) -> Expanded<Terms> {
        let mut terms = Terms { is_unrolled, ..Terms::new(file, entry, args.into(), None) };
        if terms.causal {
            view::check_recursion(&terms.file, entry)?;
        }

        // Breadth first: past as many generations as there are definitions, only recursion is left.
        let (mut next, mut generation, mut stop_at) = (0, 0, usize::MAX);
        while next < terms.bodies.len() && terms.statements < stop_at {
            if generation == terms.file.definitions.len() {
                stop_at = terms.statements + EAGER_STATEMENTS;
            }
            let generation_end = terms.bodies.len();
            while next < generation_end && terms.statements < stop_at {
                terms.body(next as CallId)?;
                next += 1;
            }
            generation += 1;
        }
        terms.complete = next == terms.bodies.len();
        for call in 0..next {
            let node = terms.nodes.add(Node::Call(call as CallId));
            terms.may_end(node)?;
        }
        Ok(terms)
    }

    /// The body of a call, which is expanded when it is first asked for.
    pub fn body(&mut self, call: CallId) -> Expanded<TermId> {
        if self.viewer.is_none() {
            return self.written_body(call);
        }
        if !self.unfolded.contains_key(&call) {
            let body = self.without_jumps(call)?;
            self.unfolded.insert(call, body);
        }
        Ok(self.unfolded[&call])
    }

    /// The same, where in a view a call may reach itself again with no action between.
    pub fn written_body(&mut self, call: CallId) -> Expanded<TermId> {
        if let Some(body) = self.bodies[call as usize] {
            return Ok(body);
        }
        let (file, (definition, args)) = (self.file.clone(), self.calls[call].clone());
        let mut scope = Scope { slots: args.to_vec(), ..Scope::default() };
        let body = self.block(&file.definitions[definition].body, &mut scope)?;
        self.bodies[call as usize] = Some(body);
        Ok(body)
    }

    fn call(&mut self, definition: usize, args: Arc<[Value]>) -> TermId {
        let call = self.calls.add((definition, args));
        self.bodies.resize(self.calls.len(), None);
        self.nodes.add(Node::Call(call))
    }

    fn block(&mut self, block: &Block, scope: &mut Scope) -> Expanded<TermId> {
        let mut parts = SmallVec::<[TermId; 4]>::new();
        // Which parts bind names for those after them.
        let mut binding = Vec::new();
        let (outer_names, mut open_stream) = (scope.bound.len(), None::<Arc<[Offer]>>);
        for statement in block {
            let mut term = self.statement(statement, scope)?;
            let stream = open_stream.take();
            match (&statement.form, &self.nodes[term]) {
                (Form::Message { .. }, Node::Stream { offers, .. }) => {
                    open_stream = Some(offers.clone())
                }
                (Form::Close { .. }, &Node::Action(close)) => {
                    if let Some(sends) =
                        stream.filter(|it| it[0].pattern.channel == close.pattern.channel)
                    {
                        let offers = sends.iter().copied().chain([close]).collect();
                        parts.pop();
                        term = self.nodes.add(Node::Stream { offers, has_close: true });
                    }
                }
                (Form::Message { binds, .. }, _) if !self.is_unrolled => {
                    let used = binds.iter().filter(|(binder, _)| self.file.binders[*binder].used);
                    if term != DONE && used.clone().next().is_some() {
                        binding.push((parts.len(), used.cloned().collect()));
                    }
                }
                _ => {}
            }
            parts.push(term);
        }
        scope.bound.truncate(outer_names);
        for (index, names) in binding.into_iter().rev() {
            let rest = self.combine(Combine::Sequence, &parts[index + 1..]);
            parts.truncate(index + 1);
            if rest != DONE {
                parts[index] = self.nodes.add(Node::Bind(parts[index], names, rest));
            }
        }
        Ok(self.combine(Combine::Sequence, &parts))
    }

    fn statement(&mut self, statement: &Statement, scope: &mut Scope) -> Expanded<TermId> {
        let span = statement.span;
        self.spend(1, 0, span)?;
        match &statement.form {
            Form::Message { .. } | Form::Close { .. } => self.action(statement, scope),
            Form::Blocks(combine, blocks) => {
                self.spend(blocks.iter().filter(|block| block.is_empty()).count(), 0, span)?;
                let parts = blocks
                    .iter()
                    .map(|block| self.block(block, scope))
                    .collect::<Expanded<Vec<_>>>()?;
                Ok(self.combine(*combine, &parts))
            }
            Form::Range { combine, low, high, body } => {
                let range = self.evaluate(low, &scope.slots, Context::integer)?
                    ..self.evaluate(high, &scope.slots, Context::integer)?;
                let is_long = self.causal && range.size_hint().0 >= LONG;
                let key = is_long.then(|| (span, scope.slots.clone()));
                let own = self.casts.as_ref().zip(key.as_ref());
                let own = own.and_then(|((casts, role), key)| Some(casts.get(key)?.rounds(*role)));
                let rounds = own.as_ref().map_or(range.size_hint().0, Vec::len);
                self.spend(rounds, 0, span)?;
                let mut parts = Vec::new();
                for round in 0..rounds {
                    let round = own.as_ref().map_or(round, |own| own[round]);
                    scope.slots.push((range.start + round as i64).into());
                    parts.push(self.block(body, scope)?);
                    scope.slots.pop();
                }
                if let Some(key) = key.filter(|_| self.casts.is_none()) {
                    self.ranges.insert(key, parts.clone());
                }
                Ok(self.combine(*combine, &parts))
            }
            Form::Each { name: Some(name), body } => self.each(name, body, scope),
            Form::Each { name: None, body } => self.counted(body, scope),
            Form::Repeat(body) => self.block(body, scope).map(|body| self.repeat(body)),
            Form::Loop(body) => {
                self.block(body, scope).map(|body| self.nodes.add(Node::Loop(body)))
            }
            Form::If { condition, then, otherwise } => {
                let holds = self.evaluate(condition, &scope.slots, Context::truth)?;
                self.block(if holds { then } else { otherwise }, scope)
            }
            Form::Call { definition, args } => {
                self.spend(args.len() / 4, 0, span)?;
                let args = args
                    .iter()
                    .map(|arg| Ok(self.evaluate(arg, &scope.slots, Context::value)?.into_owned()));
                let args = args.collect::<Expanded<_>>()?;
                Ok(self.call(*definition, args))
            }
        }
    }

    fn repeat(&mut self, body: TermId) -> TermId {
        if self.repeats(body) { body } else { self.nodes.add(Node::Repeat(body)) }
    }

    /// Whether `repeat { term }` allows no more than `term`.
    fn repeats(&self, term: TermId) -> bool {
        match &self.nodes[term] {
            Node::Done
            | Node::Repeat(_)
            | Node::Each(_)
            | Node::Stream { has_close: false, .. } => true,
            Node::Par(branches) => branches.iter().all(|&branch| self.repeats(branch)),
            _ => false,
        }
    }

    pub(super) fn combine(&mut self, combine: Combine, parts: &[TermId]) -> TermId {
        let acting = parts.iter().copied().filter(|&part| part != DONE);
        let mut branches = Vec::new();
        match combine {
            Combine::Sequence => {
                return acting
                    .rev()
                    .reduce(|tail, head| self.nodes.add(Node::Sequence(head, tail)))
                    .unwrap_or(DONE);
            }
            Combine::Choice => {
                let mut seen = rustc_hash::FxHashSet::default();
                branches.extend(parts.iter().filter(|&&part| seen.insert(part)));
            }
            Combine::Par => {
                for part in acting {
                    match &self.nodes[part] {
                        Node::Par(inner) => branches.extend_from_slice(inner),
                        // Many senders of one role on one channel are one stream.
                        Node::Stream { has_close: false, .. } if branches.last() == Some(&part) => {
                        }
                        _ => branches.push(part),
                    }
                }
            }
        }
        match (&branches[..], combine) {
            ([], _) => DONE,
            ([only], _) => *only,
            (_, Combine::Par) => self.nodes.add(Node::Par(branches.into())),
            _ => self.nodes.add(Node::Choice(branches.into())),
        }
    }

    /// Counts more `statements` and `bytes`, and checks every limit on the size.
    fn spend(&mut self, statements: usize, bytes: usize, span: Span) -> Expanded<()> {
        self.statements = self.statements.saturating_add(statements);
        self.bytes = self.bytes.saturating_add(bytes);
        let limit = if self.actions > MAX_ACTIONS {
            format!("{MAX_ACTIONS} actions")
        } else if self.statements > MAX_STATEMENTS {
            format!("{MAX_ACTIONS} actions or {MAX_STATEMENTS} statements")
        } else if self.bytes > MAX_MEBIBYTES << 20 {
            format!("{MAX_MEBIBYTES} MiB of names, arguments and guards")
        } else {
            return Ok(());
        };
        let message = format!("the protocol expands to more than the limit of {limit}");
        Err(self.file.source.error(span, message))
    }

    fn evaluate<'a, T>(
        &mut self,
        located: &'a Located,
        slots: &'a [Value],
        how: impl FnOnce(&Context<'a>, &'a Expr) -> Result<T, Stuck>,
    ) -> Expanded<T> {
        self.spend(located.span.range().len() / 64, located.expr.bytes(slots, 0), located.span)?;
        let result = how(&Context::of(slots), &located.expr);
        result.map_err(|stuck| self.file.source.error(located.span, stuck.to_string()))
    }
}
