//! Reads the text that the MiGo extractor writes and Gong reads, into a [`Program`].
//!
//! Names are resolved as they are read. Calls are resolved at the end, since a def may come after
//! its first use.

use super::kinds;
use super::program::{Call, Def, Kind, Name, Node, NodeId, Op, Program, RETURN};
use crate::source::{Cursor, Source, SourceError, Span};
use crate::threads::LockOp;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The most channel names that one def may need at one point.
const MAX_NAMES: usize = 256;

pub(crate) const KEYWORDS: [&str; 15] = [
    "def",
    "let",
    "newchan",
    "send",
    "recv",
    "close",
    "tau",
    "spawn",
    "call",
    "if",
    "else",
    "endif",
    "select",
    "case",
    "endselect",
];

type Parsed<T> = Result<T, SourceError>;
/// What each name means here, innermost last.
type Scope<'s> = FxHashMap<&'s str, Vec<Name>>;

pub(super) fn parse(source: Source) -> Parsed<Program> {
    let end = Node { op: Op::Return, next: RETURN, span: Span::default(), needs: Arc::new([]) };
    let mut parser = Parser {
        cursor: Cursor::new(&source, "--"),
        defs: Vec::new(),
        def_numbers: FxHashMap::default(),
        nodes: vec![end],
        callees: Vec::new(),
        scope: FxHashMap::default(),
        names: 0,
        uses_memory: false,
    };
    parser.def()?;
    while !parser.cursor.at_end() {
        parser.def()?;
    }
    parser.resolve_calls()?;
    let Parser { defs, nodes, uses_memory, .. } = parser;
    let program = Program { source, defs, nodes, uses_memory };
    kinds::check(&program)?;
    Ok(program)
}

enum Statement {
    Plain(Op, Span),
    /// Each case starts with its guard.
    Select(Vec<Vec<Statement>>, Span),
}

struct Parser<'s> {
    cursor: Cursor<'s>,
    defs: Vec<Def>,
    def_numbers: FxHashMap<&'s str, usize>,
    nodes: Vec<Node>,
    /// The name, argument count and place of each call. Until the end, `Call::def` indexes this.
    callees: Vec<(&'s str, usize, Span)>,
    scope: Scope<'s>,
    names: Name,
    uses_memory: bool,
}

fn word<'s>(cursor: &mut Cursor<'s>) -> Option<&'s str> {
    cursor.token(char::is_alphabetic, |c| c.is_alphanumeric() || "_.$#".contains(c))
}

fn identifier<'s>(cursor: &mut Cursor<'s>, what: &str) -> Parsed<(&'s str, Span)> {
    let before = cursor.clone();
    match word(cursor) {
        Some(name) if !KEYWORDS.contains(&name) => Ok((name, cursor.since(before.here()))),
        _ => Err(before.expected(what)),
    }
}

impl<'s> Parser<'s> {
    fn next_word(&self) -> &'s str {
        word(&mut self.cursor.clone()).unwrap_or_default()
    }

    fn keyword(&mut self, keyword: &str, expected: &str) -> Parsed<Span> {
        if self.next_word() != keyword {
            return Err(self.cursor.expected(expected));
        }
        let span = self.cursor.here();
        self.cursor.advance(keyword.len());
        Ok(span)
    }

    fn def(&mut self) -> Parsed<()> {
        self.keyword("def", if self.defs.is_empty() { "`def`" } else { "`;` or `def`" })?;
        let (name, span) = identifier(&mut self.cursor, "the def's name")?;
        if self.def_numbers.insert(name, self.defs.len()).is_some() {
            return Err(self.cursor.error_at(span, format!("`{name}` is defined twice")));
        }
        self.cursor.expect("(")?;
        let parameters = self.cursor.list(")", |cursor| identifier(cursor, "a parameter"))?;
        if let (Some(&(_, span)), true) = (parameters.first(), self.defs.is_empty()) {
            let message = "the first def is the program, so it cannot have parameters";
            return Err(self.cursor.error_at(span, message));
        }
        (self.scope, self.names) = Default::default();
        for &(parameter, span) in &parameters {
            if self.scope.contains_key(parameter) {
                let message = format!("`{name}` has two parameters called `{parameter}`");
                return Err(self.cursor.error_at(span, message));
            }
            self.declare(parameter);
        }
        self.cursor.expect(":")?;
        let body = self.sequence()?;
        let first = self.nodes.len() as NodeId;
        let entry = self.lower(body, RETURN)?;
        self.defs.push(Def {
            name: name.to_owned(),
            parameters: parameters.into_iter().map(|(_, span)| span).collect(),
            entry,
            nodes: first..self.nodes.len() as NodeId,
        });
        Ok(())
    }

    fn declare(&mut self, name: &'s str) -> Name {
        self.scope.entry(name).or_default().push(self.names);
        self.names += 1;
        self.names - 1
    }

    /// A name that is in scope. `what` it should be is for messages.
    fn name(cursor: &mut Cursor<'s>, scope: &Scope<'_>, what: &str) -> Parsed<Name> {
        let (name, span) = identifier(cursor, &format!("a {what}"))?;
        scope.get(name).and_then(|meanings| meanings.last().copied()).ok_or_else(|| {
            let message = format!(
                "the {what} `{name}` is not declared; expected a parameter or an earlier `let`"
            );
            cursor.error_at(span, message)
        })
    }

    /// Statements up to a word that starts none. A `let` holds to the end of its sequence.
    fn sequence(&mut self) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        let mut declared = Vec::new();
        loop {
            let start = self.cursor.here();
            match self.next_word() {
                "" | "def" | "else" | "endif" | "case" | "endselect" => {}
                "if" | "ifFor" => statements.push(self.branches()?),
                "select" => statements.push(self.select()?),
                _ => {
                    let op = self.plain(&mut declared)?;
                    statements.push(Statement::Plain(op, self.cursor.since(start)));
                }
            }
            if !self.cursor.eat(";") {
                break;
            }
        }
        for name in declared {
            self.scope.entry(name).or_default().pop();
        }
        Ok(statements)
    }

    fn branches(&mut self) -> Parsed<Statement> {
        self.cursor.enter()?;
        let start = self.cursor.here();
        let first = if self.next_word() == "ifFor" { self.loop_header()? } else { "if" };
        let mut cases = Vec::new();
        for keyword in [first, "else"] {
            let guard = Statement::Plain(Op::Tau, self.keyword(keyword, "`;` or `else`")?);
            cases.push(std::iter::once(guard).chain(self.sequence()?).collect());
        }
        self.keyword("endif", "`;` or `endif`")?;
        self.cursor.leave();
        Ok(Statement::Select(cases, start))
    }

    /// Skips `ifFor (…)`, whose test is a free choice like any other, and returns the next keyword.
    fn loop_header(&mut self) -> Parsed<&'static str> {
        word(&mut self.cursor);
        if !self.cursor.peek("(") {
            return Err(self.cursor.expected("`(`"));
        }
        // The header is taken as one token, since its `i--` would start a comment.
        let mut depth = 0;
        let end = self.cursor.rest().find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        self.cursor.advance(end.ok_or_else(|| self.cursor.error("this `(` is never closed"))? + 1);
        if self.next_word() == "then" { Ok("then") } else { Err(self.cursor.expected("`then`")) }
    }

    fn select(&mut self) -> Parsed<Statement> {
        self.cursor.enter()?;
        let start = self.keyword("select", "`select`")?;
        let mut cases = Vec::new();
        while self.next_word() == "case" {
            word(&mut self.cursor);
            if !["send", "recv", "tau"].contains(&self.next_word()) {
                return Err(self.cursor.expected("`send`, `recv` or `tau` to start the case"));
            }
            cases.push(self.sequence()?);
        }
        self.keyword("endselect", "`case` or `endselect`")?;
        self.cursor.leave();
        Ok(Statement::Select(cases, start))
    }

    fn plain(&mut self, declared: &mut Vec<&'s str>) -> Parsed<Op> {
        let before = self.cursor.clone();
        let keyword = word(&mut self.cursor).unwrap_or_default();
        let mut name = |what| Self::name(&mut self.cursor, &self.scope, what);
        Ok(match keyword {
            "send" => Op::Send(name("channel")?),
            "recv" => Op::Recv(name("channel")?),
            "close" => Op::Close(name("channel")?),
            "lock" => Op::Lock(name("lock")?, LockOp::Lock),
            "unlock" => Op::Lock(name("lock")?, LockOp::Unlock),
            "rlock" => Op::Lock(name("lock")?, LockOp::ReadLock),
            "runlock" => Op::Lock(name("lock")?, LockOp::ReadUnlock),
            // Godel2's extractor leaves some variables undeclared, and nothing here depends on them.
            "read" | "write" => {
                self.uses_memory = true;
                identifier(&mut self.cursor, "a variable").map(|_| Op::Tau)?
            }
            "tau" => Op::Tau,
            "spawn" => Op::Spawn(self.call()?),
            "call" => Op::Call(self.call()?),
            "let" => {
                let (name, written) = identifier(&mut self.cursor, "the channel's name")?;
                self.cursor.expect("=")?;
                self.keyword("newchan", "`newchan`")?;
                word(&mut self.cursor).ok_or_else(|| self.cursor.expected("a name"))?;
                self.cursor.expect(",")?;
                let capacity = self.capacity()?;
                declared.push(name);
                Op::Let { name: self.declare(name), kind: Kind::Channel, capacity, written }
            }
            "letsync" | "letmem" => {
                let (name, written) = identifier(&mut self.cursor, "a name")?;
                let kind = match keyword {
                    "letmem" => Kind::Memory,
                    _ if self.cursor.eat("mutex") => Kind::Mutex,
                    _ if self.cursor.eat("rwmutex") => Kind::RwMutex,
                    _ => return Err(self.cursor.expected("`mutex` or `rwmutex`")),
                };
                declared.push(name);
                Op::Let { name: self.declare(name), kind, capacity: 0, written }
            }
            _ => {
                return Err(before.expected(
                    "a statement, such as `send`, `recv`, `lock`, `let`, `spawn`, `call` or `if`",
                ));
            }
        })
    }

    fn capacity(&mut self) -> Parsed<u32> {
        let span = self.cursor.here();
        let digit = |c: char| c.is_ascii_digit();
        let digits = self.cursor.token(digit, digit);
        digits.ok_or_else(|| self.cursor.expected("a capacity"))?.parse().map_err(|_| {
            self.cursor.error_at(span, format!("this capacity is past the limit of {}", u32::MAX))
        })
    }

    fn call(&mut self) -> Parsed<Call> {
        let (name, span) = identifier(&mut self.cursor, "the name of a def")?;
        self.cursor.expect("(")?;
        let arguments =
            self.cursor.list(")", |cursor| Self::name(cursor, &self.scope, "channel"))?;
        self.callees.push((name, arguments.len(), self.cursor.since(span)));
        Ok(Call { def: self.callees.len() - 1, arguments })
    }

    /// Adds the nodes of `statements`, which `next` follows, and returns the first.
    fn lower(&mut self, statements: Vec<Statement>, mut next: NodeId) -> Parsed<NodeId> {
        for statement in statements.into_iter().rev() {
            let (op, span) = match statement {
                Statement::Plain(op, span) => (op, span),
                Statement::Select(cases, span) => {
                    let cases = cases.into_iter().map(|case| self.lower(case, next));
                    (Op::Select(cases.collect::<Parsed<_>>()?), span)
                }
            };
            let needs = Arc::clone(&self.nodes[next as usize].needs);
            if let Op::Spawn(call) = &op {
                let (op, needs) = (Op::Call(call.clone()), Arc::clone(&needs));
                self.add(Node { op, next: RETURN, span, needs })?;
            }
            if let Op::Lock(name, LockOp::Lock) = op {
                let (op, needs) = (Op::Lock(name, LockOp::Drain), Arc::clone(&needs));
                self.add(Node { op, next, span, needs })?;
                next = self.nodes.len() as NodeId - 1;
            }
            self.add(Node { op, next, span, needs })?;
            next = self.nodes.len() as NodeId - 1;
        }
        Ok(next)
    }

    /// Works out what `node` needs. It keeps sharing its successor's list if that is the same.
    fn add(&mut self, mut node: Node) -> Parsed<()> {
        let later = node.successors().iter().flat_map(|&id| &*self.nodes[id as usize].needs);
        let arguments = node.op.call().into_iter().flat_map(|call| &call.arguments);
        let mut needs: Vec<Name> = later.chain(arguments).copied().collect();
        needs.extend(node.op.subject());
        if let Op::Let { name, .. } = node.op {
            needs.retain(|&needed| needed != name);
        }
        needs.sort();
        needs.dedup();
        if needs.len() > MAX_NAMES {
            let message = format!("more channels are in use here than the limit of {MAX_NAMES}");
            return Err(self.cursor.error_at(node.span, message));
        }
        if *node.needs != needs {
            node.needs = needs.into();
        }
        self.nodes.push(node);
        Ok(())
    }

    fn resolve_calls(&mut self) -> Parsed<()> {
        let resolve = |&(name, given, span): &(&str, usize, Span)| {
            let Some(&def) = self.def_numbers.get(name) else {
                return Err(self.cursor.error_at(span, format!("`{name}` is not defined")));
            };
            let wanted = self.defs[def].parameters.len();
            if given != wanted {
                let wanted = crate::source::count(wanted, "argument");
                let message = format!("`{name}` takes {wanted}, but gets {given}");
                return Err(self.cursor.error_at(span, message));
            }
            Ok(def)
        };
        let defs = self.callees.iter().map(resolve).collect::<Parsed<Vec<_>>>()?;
        for node in &mut self.nodes {
            if let Op::Spawn(call) | Op::Call(call) = &mut node.op {
                call.def = defs[call.def];
            }
        }
        Ok(())
    }
}
