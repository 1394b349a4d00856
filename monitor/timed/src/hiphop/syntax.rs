//! The `.hh` language: its tree and its parser. Names are resolved later, by `lower`.

use crate::effect::number::Number;
use crate::effect::syntax::{self, Parsed, Syntax};
use crate::source::{Cursor, Source, Span};

pub(super) const NO_TIME: &str = "no `abort count` takes less than 0 ms; expected a longer time";

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    In,
    Out,
    Var,
}

#[derive(Clone, Debug)]
pub(super) struct Module {
    pub name: Name,
    pub parameters: Vec<(Role, Name)>,
    pub requires: Syntax,
    pub ensures: Vec<Syntax>,
    pub body: Block,
}

pub(super) type Block = Vec<(Statement, Span)>;

#[derive(Clone, Debug)]
pub(super) enum Argument {
    Name(Name),
    Number(Number, Span),
}

#[derive(Clone, Debug)]
pub(super) enum Statement {
    Emit(Name),
    Yield,
    Block(Block),
    Signal(Name),
    Await(Name),
    Present(Name, Block, Block),
    Fork(Vec<Block>),
    Loop(Block),
    Async(Name, Block),
    Run(Name, Vec<Argument>),
    Count(Argument, Name, Block),
    Abort(Name, Block),
    Suspend(Name, Block),
    Trap(Block),
    Exit(u32),
}

impl Statement {
    pub fn blocks(&self) -> Vec<&self::Block> {
        use Statement::*;
        match self {
            Emit(_) | Yield | Signal(_) | Await(_) | Run(..) | Exit(_) => Vec::new(),
            Present(_, then, otherwise) => vec![then, otherwise],
            Fork(branches) => branches.iter().collect(),
            Loop(body) | Async(_, body) | Count(_, _, body) => vec![body],
            Abort(_, body) | Suspend(_, body) | Trap(body) | Block(body) => vec![body],
        }
    }
}

pub(super) fn parse(source: &Source) -> Parsed<Vec<Module>> {
    let (cursor, mut modules) = (&mut Cursor::new(source, "//"), Vec::new());
    skip_comments(cursor)?;
    while modules.is_empty() || !cursor.at_end() {
        modules.push(module(cursor)?);
        skip_comments(cursor)?;
    }
    Ok(modules)
}

/// Passes over `/* … */`, which may stand between modules, clauses and statements.
fn skip_comments(cursor: &mut Cursor<'_>) -> Parsed<()> {
    while cursor.peek("/*") && !cursor.peek("/*@") {
        let Some(end) = cursor.rest()[2..].find("*/") else {
            return Err(cursor.error("expected `*/` to end this comment"));
        };
        cursor.advance(end + 4);
    }
    Ok(())
}

fn name(cursor: &mut Cursor<'_>, what: &str) -> Parsed<Name> {
    let span = cursor.here();
    let text = cursor.name().ok_or_else(|| cursor.expected(what))?;
    Ok(Name { text: text.to_owned(), span })
}

fn signal(cursor: &mut Cursor<'_>) -> Parsed<Name> {
    name(cursor, "a signal")
}

/// The signal that a statement tests: `S`, or as HipHop writes it, `(S)` or `(S.now)`.
fn tested(cursor: &mut Cursor<'_>) -> Parsed<Name> {
    if !cursor.eat("(") {
        return signal(cursor);
    }
    let signal = signal(cursor)?;
    if cursor.eat(".") {
        cursor.expect("now")?;
    }
    cursor.expect(")").map(|()| signal)
}

fn emitted(cursor: &mut Cursor<'_>) -> Parsed<Name> {
    let signal = signal(cursor)?;
    if cursor.eat("(") && !cursor.eat(")") {
        return Err(cursor.expected("`)`, since signals carry no values here"));
    }
    Ok(signal)
}

fn argument(cursor: &mut Cursor<'_>) -> Parsed<Argument> {
    let start = cursor.here();
    match syntax::number(cursor)? {
        Some(number) => Ok(Argument::Number(number, cursor.since(start))),
        None => name(cursor, "a number or a name").map(Argument::Name),
    }
}

fn module(cursor: &mut Cursor<'_>) -> Parsed<Module> {
    cursor.eat("hiphop");
    cursor.expect("module")?;
    let module = name(cursor, "the name of the module")?;
    cursor.expect("(")?;
    let parameters = cursor.list(")", |cursor| {
        let roles = [("in", Role::In), ("out", Role::Out), ("var", Role::Var)];
        let role = roles.iter().find(|role| cursor.eat(role.0));
        let role = role.ok_or_else(|| cursor.expected("`in`, `out` or `var`"))?.1;
        Ok((role, name(cursor, "a name")?))
    })?;
    skip_comments(cursor)?;
    let requires = clause(cursor, "requires")?;
    let mut ensures = Vec::new();
    while ensures.is_empty() || cursor.peek("/*@") {
        ensures.push(clause(cursor, "ensures")?);
    }
    Ok(Module { name: module, parameters, requires, ensures, body: block(cursor)? })
}

fn clause(cursor: &mut Cursor<'_>, keyword: &str) -> Parsed<Syntax> {
    if !(cursor.eat("/*@") && cursor.eat(keyword)) {
        return Err(cursor.expected(&format!("`/*@ {keyword} … @*/`")));
    }
    let effect = Syntax::parse(cursor)?;
    cursor.expect("@*/")?;
    effect.validate(cursor.source())?;
    skip_comments(cursor)?;
    Ok(effect)
}

fn block(cursor: &mut Cursor<'_>) -> Parsed<Block> {
    cursor.enter()?;
    cursor.expect("{")?;
    let mut statements = Block::new();
    loop {
        skip_comments(cursor)?;
        let start = cursor.here();
        if cursor.eat("}") {
            cursor.leave();
            return Ok(statements);
        } else if cursor.eat(";") {
            continue;
        }
        statements.push(match simple(cursor)? {
            Some(statement) => {
                let span = cursor.since(start);
                cursor.expect(";")?;
                (statement, span)
            }
            None => (compound(cursor)?, start),
        });
    }
}

/// A statement that ends in `;`, if one is next.
fn simple(cursor: &mut Cursor<'_>) -> Parsed<Option<Statement>> {
    Ok(Some(if cursor.eat("emit") {
        Statement::Emit(emitted(cursor)?)
    } else if cursor.eat("yield") {
        Statement::Yield
    } else if cursor.eat("signal") {
        Statement::Signal(signal(cursor)?)
    } else if cursor.eat("await") {
        Statement::Await(tested(cursor)?)
    } else if cursor.eat("run") {
        let module = name(cursor, "the name of a module")?;
        cursor.expect("(")?;
        Statement::Run(module, cursor.list(")", argument)?)
    } else if cursor.eat("exit") {
        let before = cursor.clone();
        let depth = cursor.number().and_then(|digits| digits.parse().ok());
        Statement::Exit(
            depth.ok_or_else(|| before.expected("a trap's number, 0 for the innermost"))?,
        )
    } else {
        return Ok(None);
    }))
}

fn compound(cursor: &mut Cursor<'_>) -> Parsed<Statement> {
    let before = cursor.clone();
    match cursor.name() {
        None if cursor.peek("{") => block(cursor).map(Statement::Block),
        Some("every") => every(cursor, before.here()),
        Some("do") => do_every(cursor, before.here()),
        Some("present") => present(cursor),
        Some("fork") => fork(cursor),
        Some("loop") => block(cursor).map(Statement::Loop),
        Some("trap") => block(cursor).map(Statement::Trap),
        Some("async") => guarded(cursor, Statement::Async),
        Some("suspend") => guarded(cursor, Statement::Suspend),
        Some("abort") if cursor.peek("count") => count(cursor),
        Some("abort") => guarded(cursor, Statement::Abort),
        _ => Err(before.expected("a statement or `}`")),
    }
}

fn guarded(cursor: &mut Cursor<'_>, statement: fn(Name, Block) -> Statement) -> Parsed<Statement> {
    Ok(statement(tested(cursor)?, block(cursor)?))
}

fn present(cursor: &mut Cursor<'_>) -> Parsed<Statement> {
    let (signal, then) = (tested(cursor)?, block(cursor)?);
    skip_comments(cursor)?;
    let otherwise = if cursor.eat("else") { block(cursor)? } else { Block::new() };
    Ok(Statement::Present(signal, then, otherwise))
}

fn halt(span: Span) -> (Statement, Span) {
    (Statement::Loop(vec![(Statement::Yield, span)]), span)
}

/// Runs `body`, and starts it afresh in each later instant with `signal`. The `suspend` makes the
/// weak `abort` a strong one, so that the old round does nothing in that instant.
fn restarting(signal: Name, body: Block, span: Span) -> Statement {
    let round =
        Statement::Suspend(signal.clone(), vec![(Statement::Block(body), span), halt(span)]);
    Statement::Loop(vec![(Statement::Abort(signal, vec![(round, span)]), span)])
}

fn do_every(cursor: &mut Cursor<'_>, span: Span) -> Parsed<Statement> {
    let body = block(cursor)?;
    skip_comments(cursor)?;
    cursor.expect("every")?;
    Ok(restarting(tested(cursor)?, body, span))
}

/// The first round too starts in the instant of the signal, where an `await` would start the next.
fn every(cursor: &mut Cursor<'_>, span: Span) -> Parsed<Statement> {
    let (signal, body) = (tested(cursor)?, block(cursor)?);
    let first = Statement::Abort(signal.clone(), vec![halt(span)]);
    Ok(Statement::Block(vec![(first, span), (restarting(signal, body, span), span)]))
}

fn fork(cursor: &mut Cursor<'_>) -> Parsed<Statement> {
    let mut branches = Vec::new();
    while branches.is_empty() || cursor.eat("par") {
        branches.push(block(cursor)?);
        skip_comments(cursor)?;
    }
    Ok(Statement::Fork(branches))
}

fn count(cursor: &mut Cursor<'_>) -> Parsed<Statement> {
    let count = signal(cursor)?;
    if !cursor.eat("(") {
        return Ok(Statement::Abort(count, block(cursor)?));
    }
    let length = argument(cursor)?;
    if let Argument::Number(Number::ZERO, span) = length {
        return Err(cursor.error_at(span, NO_TIME));
    }
    cursor.expect(",")?;
    let tick = signal(cursor)?;
    cursor.expect(")")?;
    Ok(Statement::Count(length, tick, block(cursor)?))
}
