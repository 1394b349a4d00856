//! Reads Erlang terms and guard expressions, with Erlang's precedence.

use super::{Parsed, Parser};
use crate::hml::expr::{Comparison, Expr, Operator, Operator::Arithmetic};
use crate::hml::script::{Slots, Variable};
use crate::hml::term::Term;
use protoll_core::value::{Arithmetic::*, Number};
use std::collections::BTreeSet;

const COMPARISONS: [(&str, Comparison); 8] = [
    ("=:=", Comparison::Same),
    ("=/=", Comparison::Different),
    ("==", Comparison::Equal),
    ("/=", Comparison::Unequal),
    ("=<", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];
const SUMS: [(&str, Operator); 3] =
    [("+", Arithmetic(Add)), ("-", Arithmetic(Subtract)), ("or", Operator::Or)];
const PRODUCTS: [(&str, Operator); 5] = [
    ("*", Arithmetic(Multiply)),
    ("/", Arithmetic(Divide)),
    ("div", Arithmetic(TruncatedDivide)),
    ("rem", Arithmetic(TruncatedRemainder)),
    ("and", Operator::And),
];
const RESERVED: [&str; 8] = ["when", "andalso", "orelse", "and", "or", "not", "div", "rem"];

pub(super) fn is_variable(first: char) -> bool {
    first.is_uppercase() || first == '_'
}

pub(super) fn is_word(c: char) -> bool {
    crate::source::is_word(c) || c == '@'
}

/// One part as it is, or several under `node`.
fn several(mut parts: Vec<Expr>, node: fn(Vec<Expr>) -> Expr) -> Expr {
    if parts.len() == 1 { parts.remove(0) } else { node(parts) }
}

impl Parser<'_> {
    pub fn guard(&mut self) -> Parsed<Vec<Expr>> {
        self.separated(";", |p| Ok(several(p.separated(",", Self::expression)?, Expr::AndAlso)))
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        let (start, holes) = (self.cursor.here(), self.holes);
        let alternatives = self.separated("orelse", |parser| {
            Ok(several(parser.separated("andalso", Self::comparison)?, Expr::AndAlso))
        })?;
        match several(alternatives, Expr::OrElse) {
            expr @ (Expr::Wildcard | Expr::Bind | Expr::Tuple(_) | Expr::List(..) | Expr::Map(_)) => Ok(expr),
            expr if self.holes == holes => Ok(expr),
            _ => Err(self.cursor.error_at(
                self.cursor.since(start),
                "a pattern binds its variables afresh and cannot compute; expected this after `when`",
            )),
        }
    }

    fn comparison(&mut self) -> Parsed<Expr> {
        let left = self.sum()?;
        for (typed, meant) in [("<=", "=<"), ("!=", "/=")] {
            if self.cursor.peek(typed) {
                return Err(self.cursor.error(format!("expected `{meant}`, as Erlang writes it")));
            }
        }
        match COMPARISONS.into_iter().find(|(sign, _)| self.cursor.eat(sign)) {
            Some((_, comparison)) => Ok(Expr::Compare(comparison, Box::new([left, self.sum()?]))),
            None => Ok(left),
        }
    }

    fn sum(&mut self) -> Parsed<Expr> {
        self.chain(&SUMS, |parser| parser.chain(&PRODUCTS, Self::prefixed))
    }

    fn chain(
        &mut self,
        operators: &[(&str, Operator)],
        operand: fn(&mut Self) -> Parsed<Expr>,
    ) -> Parsed<Expr> {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while !self.cursor.peek("/=")
            && let Some(&(_, operator)) = operators.iter().find(|(sign, _)| self.cursor.eat(sign))
        {
            rest.push((operator, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) })
    }

    fn prefixed(&mut self) -> Parsed<Expr> {
        if self.cursor.eat("not") {
            return Ok(Expr::Not(Box::new(self.nested(Self::prefixed)?)));
        }
        match SUMS[..2].iter().find(|(sign, _)| self.cursor.eat(sign)) {
            Some(&(_, sign)) => {
                let zero = Box::new(Expr::Constant(Term::Integer(0)));
                Ok(Expr::Chain(zero, vec![(sign, self.nested(Self::prefixed)?)]))
            }
            None => self.term(),
        }
    }

    fn term(&mut self) -> Parsed<Expr> {
        if self.cursor.eat("(") {
            let inner = self.nested(Self::expression)?;
            self.cursor.expect(")").map(|()| inner)
        } else if self.cursor.eat("{") {
            self.items("}").map(Expr::Tuple)
        } else if self.cursor.eat("[") {
            self.nested(Self::list)
        } else if self.cursor.eat("#{") {
            self.nested(Self::map)
        } else if self.cursor.rest().starts_with(is_variable) {
            self.variable("a variable")
        } else {
            self.constant().map(Expr::Constant)
        }
    }

    /// Expressions up to and including `close`.
    pub fn items(&mut self, close: &str) -> Parsed<Vec<Expr>> {
        if self.cursor.eat(close) {
            return Ok(Vec::new());
        }
        let items = self.nested(|parser| parser.separated(",", Self::expression))?;
        self.cursor.expect_as(close, &format!("`,` or `{close}`")).map(|()| items)
    }

    fn list(&mut self) -> Parsed<Expr> {
        if self.cursor.eat("]") {
            return Ok(Expr::List(Vec::new(), None));
        }
        let items = self.separated(",", Self::expression)?;
        let tail = if self.cursor.eat("|") { Some(Box::new(self.expression()?)) } else { None };
        self.cursor.expect("]").map(|()| Expr::List(items, tail))
    }

    fn map(&mut self) -> Parsed<Expr> {
        let mut entries: Vec<(Term, Expr)> = Vec::new();
        let mut keys = BTreeSet::new();
        while !self.cursor.eat("}") {
            if !entries.is_empty() && !self.cursor.eat(",") {
                return Err(self.cursor.expected("`,` or `}`"));
            }
            let start = self.cursor.here();
            // A JSON object's keys are texts, even those that were numbers in Rust.
            let key = match self.constant()? {
                key @ Term::Text(_) => key,
                number => Term::text(&number.to_string()),
            };
            if !keys.insert(key.clone()) {
                let key = self.cursor.since(start);
                return Err(self.cursor.error_at(key, "this key is in the map twice"));
            } else if !self.cursor.eat(":=") {
                self.cursor.expect_as("=>", "`:=` or `=>`")?;
            }
            entries.push((key, self.expression()?));
        }
        Ok(Expr::Map(entries))
    }

    fn constant(&mut self) -> Parsed<Term> {
        let start = self.cursor.here();
        if let Some(digits) = self.cursor.number() {
            let number = if digits.contains(['.', 'e', 'E']) {
                let float = digits.parse().ok().filter(|float: &f64| float.is_finite());
                float.map(|float| Term::number(Number::Float(float)))
            } else {
                Number::integer(digits).map(Term::number)
            };
            let message = "this number is past the limit of 1000 digits (64 bits for a float)";
            return number.ok_or_else(|| self.cursor.error_at(self.cursor.since(start), message));
        }
        let text = match self.cursor.quoted('"')? {
            Some(text) => text,
            None => self.atom("a term")?,
        };
        if self.cursor.peek("(") {
            return Err(self
                .cursor
                .error_at(start, "expected a term; there are no function calls"));
        }
        Ok(Term::text(&text))
    }

    pub fn atom(&mut self, expected: &str) -> Parsed<String> {
        if let Some(text) = self.cursor.quoted('\'')? {
            return Ok(text);
        }
        let reserved = RESERVED.iter().any(|word| self.cursor.peek(word));
        let first = |c: char| !reserved && c.is_alphabetic() && !is_variable(c);
        let atom = self.cursor.token(first, is_word).map(str::to_owned);
        atom.ok_or_else(|| self.cursor.expected(expected))
    }

    /// In a pattern a name is new unless this pattern has bound it. In a guard it must be in scope.
    pub fn variable(&mut self, expected: &str) -> Parsed<Expr> {
        let (name, span) = self.variable_name(expected)?;
        let slot = self.scope.iter().rposition(|&id| self.variables[id].name == name);
        if let Some(slot) = slot.filter(|&slot| slot >= self.pattern.unwrap_or(0)) {
            self.uses |= 1 << slot;
            self.variables[self.scope[slot]].may_be_label = false;
            return Ok(Expr::Variable(slot));
        }
        if self.pattern.is_none() {
            let message =
                format!("`{name}` is not bound: expected a variable of a pattern before it");
            return Err(self.cursor.error_at(span, message));
        }
        self.holes += 1;
        if name == "_" {
            return Ok(Expr::Wildcard);
        }
        let (slot, outer) = (self.scope.len(), self.scope.last().copied());
        if slot == Slots::BITS as usize {
            let message = format!("more than the limit of {slot} variables are in scope");
            return Err(self.cursor.error_at(span, message));
        }
        self.scope.push(self.variables.len());
        self.variables.push(Variable { name: name.to_owned(), slot, outer, may_be_label: false });
        Ok(Expr::Bind)
    }
}
