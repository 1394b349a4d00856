//! Turns syntax into [`Terms`].

use super::eval::{Context, Predicates, Stuck};
use super::expr::Expr;
use super::syntax::{Block, Combine, File, Form, Located, Passing, Statement};
use super::terms::{CallId, ChannelId, DONE, Node, Pattern, TermId, Terms};
use crate::source::{SourceError, Span};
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

impl Terms {
    pub(super) fn expand(
        file: Arc<File>,
        entry: usize,
        args: Vec<Value>,
        predicates: Predicates,
    ) -> Expanded<Terms> {
        let mut terms = Terms {
            file,
            root: DONE,
            nodes: Default::default(),
            roles: Default::default(),
            channels: Default::default(),
            labels: Default::default(),
            guards: Default::default(),
            calls: Default::default(),
            complete: false,
            bodies: Vec::new(),
            predicates,
            openings: Vec::new(),
            actions: 0,
            statements: 0,
            bytes: 0,
        };
        terms.nodes.add(Node::Done);
        terms.root = terms.call(entry, args.into());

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
        if let Some(body) = self.bodies[call as usize] {
            return Ok(body);
        }
        let (file, (definition, args)) = (self.file.clone(), self.calls[call].clone());
        let body = self.block(&file.definitions[definition].body, &mut args.to_vec())?;
        self.bodies[call as usize] = Some(body);
        Ok(body)
    }

    fn call(&mut self, definition: usize, args: Arc<[Value]>) -> TermId {
        let call = self.calls.add((definition, args));
        self.bodies.resize(self.calls.all().len(), None);
        self.nodes.add(Node::Call(call))
    }

    fn block(&mut self, block: &Block, slots: &mut Vec<Value>) -> Expanded<TermId> {
        let mut parts = SmallVec::<[TermId; 4]>::new();
        let mut open_stream: Option<Pattern> = None;
        for statement in block {
            let mut term = self.statement(statement, slots)?;
            let stream = open_stream.take();
            match (&statement.form, &self.nodes[term]) {
                (Form::Message { .. }, &Node::Stream(pattern, None)) => open_stream = Some(pattern),
                (Form::Close { .. }, &Node::Close(close)) => {
                    if let Some(stream) = stream.filter(|stream| stream.channel == close.channel) {
                        parts.pop();
                        term = self.nodes.add(Node::Stream(stream, Some(close.span)));
                    }
                }
                _ => {}
            }
            parts.push(term);
        }
        Ok(self.combine(Combine::Sequence, &parts))
    }

    fn statement(&mut self, statement: &Statement, slots: &mut Vec<Value>) -> Expanded<TermId> {
        let span = statement.span;
        self.spend(1, span)?;
        let node = match &statement.form {
            Form::Message { .. } | Form::Close { .. } => self.action(statement, slots)?,
            Form::Blocks(combine, blocks) => {
                self.spend(blocks.iter().filter(|block| block.is_empty()).count(), span)?;
                let parts = blocks
                    .iter()
                    .map(|block| self.block(block, slots))
                    .collect::<Expanded<Vec<_>>>()?;
                return Ok(self.combine(*combine, &parts));
            }
            Form::Range { combine, low, high, body } => {
                let range = self.evaluate(low, slots, Context::integer)?
                    ..self.evaluate(high, slots, Context::integer)?;
                self.spend(range.size_hint().0, span)?;
                let mut parts = Vec::new();
                for index in range {
                    slots.push(index.into());
                    parts.push(self.block(body, slots)?);
                    slots.pop();
                }
                return Ok(self.combine(*combine, &parts));
            }
            Form::Repeat(body) => Node::Repeat(self.block(body, slots)?),
            Form::Loop(body) => Node::Loop(self.block(body, slots)?),
            Form::If { condition, then, otherwise } => {
                let taken =
                    if self.evaluate(condition, slots, Context::truth)? { then } else { otherwise };
                return self.block(taken, slots);
            }
            Form::Call { definition, args } => {
                self.spend(args.len() / 4, span)?;
                let args = args
                    .iter()
                    .map(|arg| Ok(self.evaluate(arg, slots, Context::value)?.into_owned()));
                let args = args.collect::<Expanded<_>>()?;
                return Ok(self.call(*definition, args));
            }
        };
        Ok(self.nodes.add(node))
    }

    fn action(
        &mut self,
        &Statement { ref form, span }: &Statement,
        slots: &[Value],
    ) -> Expanded<Node> {
        self.actions += 1;
        if self.actions > MAX_ACTIONS {
            let message =
                format!("the protocol expands to more than the limit of {MAX_ACTIONS} actions");
            return Err(self.file.source.error(span, message));
        }
        let (Form::Message { from, to, .. } | Form::Close { from, to }) = form else {
            unreachable!("not an action")
        };
        let mut pattern =
            Pattern { channel: self.channel(from, to, slots)?, label: None, guard: None, span };
        let Form::Message { passing, label, guard, .. } = form else {
            return Ok(Node::Close(pattern));
        };
        let label = self.evaluate(label, slots, Context::name)?;
        pattern.label = (label != "_").then(|| self.labels.add_name(&label));
        if let Some(guard) = guard {
            self.spend_bytes(guard.bytes(slots, size_of::<Expr>()), span)?;
            pattern.guard = Some(self.guards.add(Arc::new(guard.close_over(slots))));
        }
        Ok(match passing {
            Passing::Buffered => Node::Send(pattern),
            Passing::Rendezvous => Node::Sync(pattern),
            Passing::Stream => Node::Stream(pattern, None),
        })
    }

    fn channel(&mut self, from: &Located, to: &Located, slots: &[Value]) -> Expanded<ChannelId> {
        let (from, to) =
            (self.evaluate(from, slots, Context::name)?, self.evaluate(to, slots, Context::name)?);
        Ok(self.add_channel(&from, &to))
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

    fn spend(&mut self, statements: usize, span: Span) -> Expanded<()> {
        self.statements = self.statements.saturating_add(statements);
        if self.statements <= MAX_STATEMENTS {
            return Ok(());
        }
        let limits = format!("{MAX_ACTIONS} actions or {MAX_STATEMENTS} statements");
        Err(self
            .file
            .source
            .error(span, format!("the protocol expands to more than the limit of {limits}")))
    }

    fn spend_bytes(&mut self, bytes: usize, span: Span) -> Expanded<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes <= MAX_MEBIBYTES << 20 {
            return Ok(());
        }
        let message = format!(
            "the protocol expands to more than the limit of {MAX_MEBIBYTES} MiB of names, \
             arguments and guards"
        );
        Err(self.file.source.error(span, message))
    }

    fn evaluate<'a, T>(
        &mut self,
        located: &'a Located,
        slots: &'a [Value],
        how: impl FnOnce(&Context<'a>, &'a Expr) -> Result<T, Stuck>,
    ) -> Expanded<T> {
        self.spend(located.span.range().len() / 64, located.span)?;
        self.spend_bytes(located.expr.bytes(slots, 0), located.span)?;
        how(&Context { slots, message: None, predicates: None }, &located.expr).map_err(|stuck| {
            let message = match stuck {
                Stuck::Undefined(expected, Value::String(found)) => {
                    format!("expected {expected}, found `{found}`")
                }
                Stuck::Undefined(expected, found) => format!("expected {expected}, found {found}"),
                Stuck::Fault(fault) => fault.to_string(),
            };
            self.file.source.error(located.span, message)
        })
    }
}
