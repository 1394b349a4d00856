//! Reads the formulas of an `.hml` file, and refuses unbound and unguarded variables.

mod expr;

use super::expr::Expr;
use super::script::{
    ActKind, Action, NO, Node, NodeId, Script, Slots, Spec, Variable, YES, live_slots,
};
use super::term::Term;
use crate::SourceError;
use crate::name::Name;
use crate::source::{Cursor, Source, Span};
use itertools::Itertools;

pub(super) type Parsed<T> = Result<T, SourceError>;

/// The kind of event, its threads and its body.
type Pattern = (ActKind, [Expr; 2], Expr);

/// A `max` whose body is being read.
struct Recursion<'s> {
    name: &'s str,
    node: NodeId,
    /// How many modalities enclose it.
    modalities: usize,
}

pub(super) struct Parser<'s> {
    pub cursor: Cursor<'s>,
    pub variables: Vec<Variable>,
    /// The variables in scope by slot, as indices into `variables`.
    pub scope: Vec<usize>,
    /// Inside a pattern, the slot of its first variable.
    pub pattern: Option<usize>,
    /// How many `_` and new variables patterns have had.
    pub holes: usize,
    /// The slots that the current action reads.
    pub uses: Slots,
    nodes: Vec<Node>,
    recursions: Vec<Recursion<'s>>,
    modalities: usize,
}

pub(super) fn script(source: &Source) -> Parsed<Script> {
    let (variables, scope, pattern, holes, uses, recursions, modalities) = Default::default();
    let (cursor, nodes) = (Cursor::new(source, "%"), [false, true].map(Node::Verdict).into());
    let mut parser =
        Parser { cursor, variables, scope, pattern, holes, uses, nodes, recursions, modalities };
    let specs = parser.separated(",", Parser::spec)?;
    parser.cursor.expect_as(".", "`.` to end the file, or `,` and another `with`")?;
    if !parser.cursor.at_end() {
        return Err(parser.cursor.expected("nothing after `.`; a comma separates two `with`s"));
    }
    let Parser { nodes, variables, .. } = parser;
    let (live, table) = (live_slots(&nodes), Default::default());
    let reads = super::reads::of_script(&nodes, &live);
    let unquoted = variables.iter().filter(|variable| variable.may_be_label);
    let unquoted = unquoted.map(|variable| Name::new(&variable.name)).collect();
    Ok(Script { live, reads, nodes, specs, variables, unquoted, source: source.clone(), table })
}

impl<'s> Parser<'s> {
    pub fn separated<T>(&mut self, by: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.cursor.eat(by) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.cursor.enter()?;
        let parsed = parse(self)?;
        self.cursor.leave();
        Ok(parsed)
    }

    fn spec(&mut self) -> Parsed<Spec> {
        let start = self.cursor.here();
        self.cursor.expect("with")?;
        self.scope.clear();
        let mut with =
            *self.action(|p| Ok((ActKind::Init, [Expr::Wildcard, Expr::Wildcard], p.entry()?)))?;
        with.span = self.cursor.since(start);
        let is_branching = self.cursor.eat("monitor");
        if !is_branching && !self.cursor.eat("check") {
            return Err(self.cursor.expected("`check` or `monitor`"));
        }
        let root = if is_branching { self.safety() } else { self.disjunction() }?;
        Ok(Spec { with, root, is_branching })
    }

    fn disjunction(&mut self) -> Parsed<NodeId> {
        let parts = self.separated("or", |parser| {
            let parts = parser.separated("and", Parser::linear)?;
            Ok(parser.junction(parts, NO, Node::And))
        })?;
        Ok(self.junction(parts, YES, Node::Or))
    }

    /// A formula of `check` with no `and` or `or` outside brackets.
    fn linear(&mut self) -> Parsed<NodeId> {
        if self.cursor.eat("tt") {
            Ok(YES)
        } else if self.cursor.eat("ff") {
            Ok(NO)
        } else if self.cursor.peek("(") {
            self.bracketed()
        } else if self.cursor.eat("max") {
            self.max(Self::bracketed)
        } else if self.cursor.peek("[") {
            self.modal([&["[", "{"], &["}", "]"]], YES, Self::operand)
        } else if self.cursor.peek("<") {
            self.modal([&["<", "{"], &["}", ">"]], NO, Self::operand)
        } else {
            self.recursion("`tt`, `ff`, `max`, `[`, `<`, `(` or a variable")
        }
    }

    fn bracketed(&mut self) -> Parsed<NodeId> {
        self.cursor.expect("(")?;
        let formula = self.nested(Self::disjunction)?;
        self.cursor.expect_as(")", "`and`, `or` or `)`").map(|()| formula)
    }

    /// What follows a modality. `[a](…)` is one level of nesting, not two.
    fn operand(&mut self) -> Parsed<NodeId> {
        if self.cursor.peek("(") { self.bracketed() } else { self.nested(Self::linear) }
    }

    /// A formula of `monitor`.
    fn safety(&mut self) -> Parsed<NodeId> {
        let formula = if self.cursor.eat("ff") {
            return Ok(NO);
        } else if self.cursor.eat("max") {
            self.cursor.expect("(")?;
            self.max(|parser| parser.nested(Self::safety))?
        } else if self.cursor.eat("and") {
            self.cursor.expect("(")?;
            let necessity = |parser: &mut Self| parser.modal([&["["], &["]"]], YES, Self::safety);
            let parts = self.nested(|parser| parser.separated(",", necessity))?;
            self.junction(parts, NO, Node::And)
        } else {
            return self.recursion("`ff`, `max(`, `and(` or a variable");
        };
        self.cursor.expect(")")?;
        Ok(formula)
    }

    /// An action between the tokens that `open` and `close` it, and the `next` formula.
    fn modal(
        &mut self,
        [open, close]: [&[&str]; 2],
        otherwise: NodeId,
        next: fn(&mut Self) -> Parsed<NodeId>,
    ) -> Parsed<NodeId> {
        let start = self.cursor.here();
        open.iter().try_for_each(|token| self.cursor.expect(token))?;
        let mut action = self.action(Self::event)?;
        close.iter().try_for_each(|token| self.cursor.expect(token))?;
        action.span = self.cursor.since(start);
        self.modalities += 1;
        let next = next(self)?;
        self.modalities -= 1;
        self.scope.truncate(action.base);
        Ok(self.add(Node::Modal { action, next, otherwise }))
    }

    fn max(&mut self, body: fn(&mut Self) -> Parsed<NodeId>) -> Parsed<NodeId> {
        let (name, span) = self.variable_name("a variable such as `X`")?;
        self.cursor.expect(".")?;
        let node = self.add(Node::Max(YES, span));
        self.recursions.push(Recursion { name, node, modalities: self.modalities });
        let body = body(self)?;
        self.recursions.pop();
        self.nodes[node as usize] = Node::Max(body, span);
        Ok(if body == YES || body == NO { body } else { node })
    }

    fn recursion(&mut self, expected: &str) -> Parsed<NodeId> {
        let (name, span) = self.variable_name(expected)?;
        let message = match self.recursions.iter().rfind(|recursion| recursion.name == name) {
            Some(recursion) if recursion.modalities < self.modalities => return Ok(recursion.node),
            Some(_) => {
                format!("`{name}` is unguarded: expected an action between it and its `max`")
            }
            None => format!("`{name}` is not bound: expected a `max {name}` around it"),
        };
        Err(self.cursor.error_at(span, message))
    }

    pub fn variable_name(&mut self, expected: &str) -> Parsed<(&'s str, Span)> {
        let span = self.cursor.here();
        let name = self.cursor.token(expr::is_variable, expr::is_word);
        name.map(|name| (name, span)).ok_or_else(|| self.cursor.expected(expected))
    }

    fn action(&mut self, pattern: fn(&mut Self) -> Parsed<Pattern>) -> Parsed<Box<Action>> {
        let base = self.scope.len();
        (self.pattern, self.uses) = (Some(base), 0);
        let (kind, threads, body) = pattern(self)?;
        self.pattern = None;
        let guard = if self.cursor.eat("when") { self.guard()? } else { Vec::new() };
        let (uses, span, scope) = (self.uses, Span::default(), self.scope.last().copied());
        Ok(Box::new(Action { kind, threads, body, guard, base, uses, span, scope }))
    }

    fn event(&mut self) -> Parsed<Pattern> {
        let first = self.variable("a variable or `_` for the thread")?;
        let alone = [("?", ActKind::Receive), ("**", ActKind::Exit)];
        if let Some((_, kind)) = alone.into_iter().find(|(sign, _)| self.cursor.eat(sign)) {
            return Ok((kind, [first, Expr::Wildcard], self.message()?));
        }
        let paired = [(":", ActKind::Send), ("->", ActKind::Fork), ("<-", ActKind::Init)];
        let Some((_, kind)) = paired.into_iter().find(|(sign, _)| self.cursor.eat(sign)) else {
            return Err(self.cursor.expected("`:`, `?`, `->`, `<-` or `**`"));
        };
        let second = self.variable("a variable or `_` for the other thread")?;
        self.cursor.expect(if kind == ActKind::Send { "!" } else { "," })?;
        let body = if kind == ActKind::Send { self.message() } else { self.entry() }?;
        Ok((kind, [first, second], body))
    }

    fn message(&mut self) -> Parsed<Expr> {
        let first = self.variables.len();
        let body = self.expression()?;
        let label = if let Expr::Tuple(items) = &body { items.first() } else { Some(&body) };
        if let Some(Expr::Bind) = label {
            let variable = &mut self.variables[first];
            variable.may_be_label = self.uses >> variable.slot & 1 == 0;
        }
        Ok(body)
    }

    /// `module:function(Args…)`, as the pattern `{'module:function', Args…}`.
    fn entry(&mut self) -> Parsed<Expr> {
        let module = self.atom("a module, as in `server:loop(_)`")?;
        self.cursor.expect(":")?;
        let function = self.atom("a function, as in `server:loop(_)`")?;
        self.cursor.expect("(")?;
        let mut items = vec![Expr::Constant(Term::text(&format!("{module}:{function}")))];
        items.extend(self.items(")")?);
        Ok(Expr::Tuple(items))
    }

    /// `and` or `or`, where the constant `decisive` decides it and the other drops out.
    fn junction(
        &mut self,
        parts: Vec<NodeId>,
        decisive: NodeId,
        node: fn(Vec<NodeId>) -> Node,
    ) -> NodeId {
        let neutral = if decisive == NO { YES } else { NO };
        let parts =
            parts.into_iter().filter(|&part| part != neutral).sorted().dedup().collect_vec();
        match parts[..] {
            [] => neutral,
            [only] => only,
            _ if parts.contains(&decisive) => decisive,
            _ => self.add(node(parts)),
        }
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() as NodeId - 1
    }
}
