//! The grammar of a protocol file.

mod expr;
mod message;

use super::expr::Expr;
use super::syntax::{Block, Combine, Definition, File, Form, Located, Passing, Statement};
use crate::source::{Cursor, Source, SourceError, Span};
use expr::Scope;
use rustc_hash::FxHashMap;
use serde_json::Value;

/// Each name in a body is looked for among the parameters.
const MAX_PARAMETERS: usize = 256;

type Parsed<T> = Result<T, SourceError>;

pub(super) fn file(source: Source) -> Parsed<File> {
    let (scope, shadowed, numbers, definitions, calls) = Default::default();
    let cursor = Cursor::new(&source, "//");
    let mut parser = Parser { cursor, scope, shadowed, numbers, definitions, calls };
    parser.definition()?;
    while !parser.cursor.at_end() {
        parser.definition()?;
    }
    parser.check_calls()?;
    let Parser { definitions, scope: Scope { predicates, binders, .. }, shadowed, .. } = parser;
    let definitions = definitions.into_iter().flatten().collect();
    Ok(File { definitions, predicates, binders, shadowed, source })
}

struct Parser<'s> {
    cursor: Cursor<'s>,
    scope: Scope<'s>,
    shadowed: Vec<(String, Span)>,
    /// A protocol is numbered where it is first named, which may be before its definition.
    numbers: FxHashMap<&'s str, usize>,
    definitions: Vec<Option<Definition>>,
    /// The name, number of arguments and place of each call.
    calls: Vec<(&'s str, usize, Span)>,
}

impl<'s> Parser<'s> {
    fn definition(&mut self) -> Parsed<()> {
        let causal = self.cursor.eat("causal");
        self.cursor.expect("protocol")?;
        let span = self.cursor.here();
        let name = self.name("the protocol's name")?;
        let number = self.number(name);
        if self.definitions[number].is_some() {
            return Err(self
                .cursor
                .error_at(span, format!("the protocol `{name}` is defined twice")));
        }
        self.scope.slots.clear();
        if self.cursor.eat("(") {
            let mut seen = rustc_hash::FxHashSet::default();
            self.scope.slots = self.cursor.list(")", |cursor| {
                let span = cursor.here();
                let param =
                    cursor.name().ok_or_else(|| cursor.expected("the name of a parameter"))?;
                let message = match seen.insert(param) {
                    false => format!("the parameter `{param}` is named twice"),
                    true if seen.len() <= MAX_PARAMETERS => return Ok(param),
                    true => format!("more parameters than the limit of {MAX_PARAMETERS}"),
                };
                Err(cursor.error_at(span, message))
            })?;
        }
        let params = self.scope.slots.iter().map(|&param| param.to_owned()).collect();
        let body = self.block()?;
        self.definitions[number] =
            Some(Definition { name: name.to_owned(), span, causal, params, body });
        Ok(())
    }

    fn number(&mut self, name: &'s str) -> usize {
        *self.numbers.entry(name).or_insert_with(|| {
            self.definitions.push(None);
            self.definitions.len() - 1
        })
    }

    fn check_calls(&self) -> Parsed<()> {
        for &(name, given, span) in &self.calls {
            let message = match &self.definitions[self.numbers[name]] {
                None => format!("there is no protocol `{name}` in this file"),
                Some(Definition { params, .. }) if params.len() != given => {
                    format!(
                        "expected {} arguments for `{name}({})`, found {given}",
                        params.len(),
                        params.join(", ")
                    )
                }
                Some(_) => continue,
            };
            return Err(self.cursor.error_at(span, message));
        }
        Ok(())
    }

    fn block(&mut self) -> Parsed<Block> {
        self.cursor.enter()?;
        self.cursor.expect("{")?;
        let (mut statements, outer_names) = (Vec::new(), self.scope.lasting.len());
        while !self.cursor.eat("}") {
            let start = self.cursor.here();
            let form = self.statement()?;
            let span = self.cursor.since(start);
            if matches!(form, Form::Message { .. } | Form::Close { .. } | Form::Call { .. }) {
                self.cursor
                    .expect(";")
                    .map_err(|_| self.cursor.error_at(span, "expected `;` after this statement"))?;
            }
            statements.push(Statement { form, span });
        }
        self.scope.lasting.truncate(outer_names);
        self.cursor.leave();
        Ok(statements)
    }

    /// Takes `word`, unless it is the name of a role here.
    fn keyword(&mut self, word: &str) -> bool {
        let mut ahead = self.cursor.clone();
        let found = ahead.eat(word) && !["->", "<->", "["].iter().any(|token| ahead.peek(token));
        found && self.cursor.eat(word)
    }

    fn statement(&mut self) -> Parsed<Form> {
        if self.keyword("choice") {
            self.branches(Combine::Choice, "or")
        } else if self.keyword("par") {
            self.branches(Combine::Par, "and")
        } else if self.keyword("for") {
            self.range(Combine::Sequence)
        } else if self.keyword("repeat") {
            self.block().map(Form::Repeat)
        } else if self.keyword("loop") {
            self.block().map(Form::Loop)
        } else if self.keyword("if") {
            self.conditional()
        } else if !self.is_call() && self.keyword("each") {
            self.each()
        } else {
            self.simple()
        }
    }

    fn conditional(&mut self) -> Parsed<Form> {
        let condition = self.expression()?;
        let then = self.block()?;
        if !self.keyword("else") {
            return Ok(Form::If { condition, then, otherwise: Vec::new() });
        }
        let start = self.cursor.here();
        if !self.cursor.eat("if") {
            return Ok(Form::If { condition, then, otherwise: self.block()? });
        }
        self.cursor.enter()?;
        let form = self.conditional()?;
        self.cursor.leave();
        let otherwise = vec![Statement { form, span: self.cursor.since(start) }];
        Ok(Form::If { condition, then, otherwise })
    }

    fn each(&mut self) -> Parsed<Form> {
        let Some(name) = self.cursor.name() else {
            return Ok(Form::Each { name: None, body: self.block()? });
        };
        self.scope.keys.push(self.scope.slots.len());
        self.scope.slots.push(name);
        let body = self.block()?;
        self.scope.slots.pop();
        self.scope.keys.pop();
        Ok(Form::Each { name: Some(name.to_owned()), body })
    }

    fn branches(&mut self, combine: Combine, joiner: &str) -> Parsed<Form> {
        if !self.cursor.peek("{") {
            return self.range(combine);
        }
        let mut blocks = vec![self.block()?];
        self.cursor.expect(joiner)?;
        blocks.push(self.block()?);
        while self.keyword(joiner) {
            blocks.push(self.block()?);
        }
        Ok(Form::Blocks(combine, blocks))
    }

    fn range(&mut self, combine: Combine) -> Parsed<Form> {
        let index = self.name("the name of an index")?;
        self.cursor.expect("in")?;
        let low = self.expression()?;
        self.cursor.expect("..")?;
        let high = self.expression()?;
        self.scope.slots.push(index);
        let body = self.block()?;
        self.scope.slots.pop();
        Ok(Form::Range { combine, low, high, body })
    }

    fn is_call(&self) -> bool {
        let mut ahead = self.cursor.clone();
        ahead.name().is_some() && ahead.peek("(")
    }

    fn call(&mut self) -> Parsed<Form> {
        let span = self.cursor.here();
        let name = self.name("a protocol")?;
        if let Some(&key) = self.scope.keys.last() {
            let message = format!(
                "`each {0}` cannot call `{name}`, since every message in it must name `{0}`; \
                 write its statements here",
                self.scope.slots[key]
            );
            return Err(self.cursor.error_at(span, message));
        }
        self.cursor.expect("(")?;
        let args = self.cursor.list(")", |cursor| self.scope.located(cursor))?;
        for Located { expr, span } in &args {
            // A string in quotes is longer than its text.
            if let Expr::Const(Value::String(word)) = expr
                && word.len() == span.range().len()
                && self.scope.lasting.iter().any(|&binder| self.scope.binders[binder].name == *word)
            {
                self.shadowed.push((word.clone(), *span));
            }
        }
        self.calls.push((name, args.len(), span));
        Ok(Form::Call { definition: self.number(name), args })
    }

    /// A statement that holds no block.
    fn simple(&mut self) -> Parsed<Form> {
        if self.is_call() {
            return self.call();
        }
        let start = self.cursor.here();
        if self.cursor.clone().name().is_none() {
            return Err(self.cursor.expected("a statement or `}`"));
        }
        let close = self.keyword("close");
        let stream = !close && self.keyword("stream");
        let from = self.role()?;
        let passing = match (close || stream, self.cursor.eat("->")) {
            (true, true) => Passing::Stream,
            (false, true) => Passing::Buffered,
            (true, false) => return Err(self.cursor.expected("`->`")),
            (false, false) if self.cursor.eat("<->") => Passing::Rendezvous,
            (false, false) => return Err(self.cursor.expected("`->`, `<->` or `(`")),
        };
        let to = self.role()?;
        let form = if close { Form::Close { from, to } } else { self.message(passing, from, to)? };
        self.check_named(&form, self.cursor.since(start))?;
        Ok(form)
    }

    fn role(&mut self) -> Parsed<Located> {
        let start = self.cursor.here();
        let name = self.name("a role")?;
        let expr = self.scope.member(&mut self.cursor, self.scope.resolve(name))?;
        let span = self.cursor.since(start);
        let parts = if let Expr::Member(..) = expr { expr.parts() } else { vec![&expr] };
        for (position, part) in parts.into_iter().enumerate() {
            if position == 0 || !matches!(part, Expr::Key(_)) {
                self.check_no_key(part, span)?;
            }
        }
        Ok(Located { expr, span })
    }

    fn expression(&mut self) -> Parsed<Located> {
        let located = self.scope.located(&mut self.cursor)?;
        self.check_no_key(&located.expr, located.span)?;
        Ok(located)
    }

    fn name(&mut self, what: &str) -> Parsed<&'s str> {
        self.cursor.name().ok_or_else(|| self.cursor.expected(what))
    }
}
