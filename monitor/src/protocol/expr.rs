//! Expressions: their tree and their grammar.

use crate::source::{Cursor, SourceError, Span};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expr {
    /// Names of roles and labels are strings.
    Const(Value),
    /// A parameter or an index, by its slot in the environment.
    Slot(usize),
    /// The value of the message that a guard judges.
    Message,
    /// A member of a family of roles.
    Member(Box<Expr>, Vec<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// Operators of one precedence, from the left. It is flat so that a long sum is not deep.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Predicate(String, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Loosest first. A token comes before those that it starts with.
const LEVELS: [&[(&str, Operator)]; 5] = {
    use Operator::*;
    [
        &[("||", Or)],
        &[("&&", And)],
        &[
            ("==", Equal),
            ("!=", Unequal),
            ("<=", AtMost),
            (">=", AtLeast),
            ("<", Less),
            (">", Greater),
        ],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide), ("%", Remainder)],
    ]
};
const COMPARISONS: usize = 2;

/// The bytes that a copy of `value` takes from the heap, roughly.
fn heap_bytes(value: &Value) -> usize {
    let boxed = |value| size_of::<Value>() + heap_bytes(value);
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(boxed).sum(),
        Value::Object(fields) => fields.iter().map(|(key, value)| key.len() + boxed(value)).sum(),
        _ => 0,
    }
}

impl Expr {
    /// The bytes of the values that it mentions, and `per_node` more for each of its parts.
    pub fn bytes(&self, slots: &[Value], per_node: usize) -> usize {
        let one = |expr: &Expr| expr.bytes(slots, per_node);
        let inside = match self {
            Expr::Const(value) => heap_bytes(value),
            Expr::Slot(slot) => heap_bytes(&slots[*slot]),
            Expr::Message => 0,
            Expr::Member(family, indices) => indices.iter().chain([&**family]).map(one).sum(),
            Expr::Not(inner) | Expr::Negate(inner) => one(inner),
            Expr::Chain(first, rest) => {
                rest.iter().map(|it| &it.1).chain([&**first]).map(one).sum()
            }
            Expr::Predicate(name, args) => name.len() + args.iter().map(one).sum::<usize>(),
        };
        per_node + inside
    }

    /// The same expression with each slot replaced by its value.
    pub fn close_over(&self, slots: &[Value]) -> Expr {
        let one = |expr: &Expr| Box::new(expr.close_over(slots));
        let all = |exprs: &[Expr]| exprs.iter().map(|expr| expr.close_over(slots)).collect();
        match self {
            Expr::Slot(slot) => Expr::Const(slots[*slot].clone()),
            Expr::Const(_) | Expr::Message => self.clone(),
            Expr::Member(family, indices) => Expr::Member(one(family), all(indices)),
            Expr::Not(inner) => Expr::Not(one(inner)),
            Expr::Negate(inner) => Expr::Negate(one(inner)),
            Expr::Chain(first, rest) => Expr::Chain(
                one(first),
                rest.iter().map(|(op, expr)| (*op, expr.close_over(slots))).collect(),
            ),
            Expr::Predicate(name, args) => Expr::Predicate(name.clone(), all(args)),
        }
    }
}

/// The names that an expression may use.
pub(super) struct Scope<'a> {
    pub slots: &'a [&'a str],
    pub guard: Option<GuardScope<'a>>,
}

pub(super) struct GuardScope<'a> {
    /// The name of the message's value.
    pub binder: Option<&'a str>,
    pub predicates: &'a mut Vec<(String, Span)>,
}

impl Scope<'_> {
    pub fn parse(&mut self, cursor: &mut Cursor<'_>) -> Result<Expr, SourceError> {
        self.level(cursor, 0)
    }

    /// A slot if `name` is one, and otherwise the role or label of that name.
    pub fn resolve(&self, name: &str) -> Expr {
        self.slots
            .iter()
            .rposition(|slot| *slot == name)
            .map_or_else(|| Expr::Const(name.into()), Expr::Slot)
    }

    /// Any `[index]` after the name of a role.
    pub fn member(&mut self, cursor: &mut Cursor<'_>, family: Expr) -> Result<Expr, SourceError> {
        let mut indices = Vec::new();
        while cursor.eat("[") {
            indices.push(self.nested(cursor, Self::parse)?);
            cursor.expect("]")?;
        }
        Ok(if indices.is_empty() { family } else { Expr::Member(Box::new(family), indices) })
    }

    fn nested<T>(
        &mut self,
        cursor: &mut Cursor<'_>,
        parse: impl FnOnce(&mut Self, &mut Cursor<'_>) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        cursor.enter()?;
        let parsed = parse(self, cursor)?;
        cursor.leave();
        Ok(parsed)
    }

    fn level(&mut self, cursor: &mut Cursor<'_>, level: usize) -> Result<Expr, SourceError> {
        let Some(operators) = LEVELS.get(level) else { return self.operand(cursor) };
        let first = self.level(cursor, level + 1)?;
        let mut rest = Vec::new();
        while let Some(&(token, operator)) = operators.iter().find(|(token, _)| cursor.peek(token))
        {
            if level == COMPARISONS && !rest.is_empty() {
                return Err(cursor.error("comparisons do not chain; join them with `&&`"));
            }
            cursor.eat(token);
            rest.push((operator, self.level(cursor, level + 1)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) })
    }

    fn operand(&mut self, cursor: &mut Cursor<'_>) -> Result<Expr, SourceError> {
        let start = cursor.here();
        let negative = cursor.eat("-");
        if let Some(digits) = cursor.number() {
            let number = number(&format!("{}{digits}", if negative { "-" } else { "" }));
            return number.ok_or_else(|| {
                cursor.error_at(cursor.since(start), "this number does not fit in 64 bits")
            });
        }
        if negative {
            Ok(Expr::Negate(Box::new(self.nested(cursor, Self::operand)?)))
        } else if cursor.eat("!") {
            Ok(Expr::Not(Box::new(self.nested(cursor, Self::operand)?)))
        } else if cursor.eat("(") {
            let inner = self.nested(cursor, Self::parse)?;
            cursor.expect(")")?;
            Ok(inner)
        } else if let Some(text) = cursor.quoted('"')? {
            Ok(Expr::Const(text.into()))
        } else {
            self.named(cursor)
        }
    }

    fn named(&mut self, cursor: &mut Cursor<'_>) -> Result<Expr, SourceError> {
        let span = cursor.here();
        let name = cursor.name().ok_or_else(|| cursor.expected("an expression"))?;
        if let Ok(truth) = name.parse::<bool>() {
            return Ok(Expr::Const(truth.into()));
        }
        if cursor.eat("(") {
            let Some(guard) = &mut self.guard else {
                return Err(cursor.error_at(
                    span,
                    format!("only a guard may call a predicate such as `{name}`"),
                ));
            };
            guard.predicates.push((name.to_owned(), span));
            let args = self
                .nested(cursor, |scope, cursor| cursor.list(")", |cursor| scope.parse(cursor)))?;
            return Ok(Expr::Predicate(name.to_owned(), args));
        }
        match (&self.guard, self.resolve(name)) {
            (Some(guard), _) if guard.binder == Some(name) => Ok(Expr::Message),
            // A misspelt name would make the guard false for every message.
            (Some(_), Expr::Const(_)) => Err(cursor.error_at(
                span,
                format!("unknown name `{name}`; expected a parameter, an index or the value bound as in `Label({name})`"),
            )),
            (Some(_), slot) => Ok(slot),
            (None, family) => self.member(cursor, family),
        }
    }
}

fn number(text: &str) -> Option<Expr> {
    Some(Expr::Const(if text.contains(['.', 'e', 'E']) {
        serde_json::Number::from_f64(text.parse().ok()?)?.into()
    } else {
        text.parse::<i64>().ok()?.into()
    }))
}
