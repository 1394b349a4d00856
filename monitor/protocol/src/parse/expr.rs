//! The grammar of an expression.

use crate::expr::{Binder, BinderId, Expr, Operator};
use crate::source::{Cursor, SourceError, Span};
use crate::syntax::Located;
use protoll_core::value::{Arithmetic::*, Number};
use serde_json::Value;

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
        &[("+", Arithmetic(Add)), ("-", Arithmetic(Subtract))],
        &[("*", Arithmetic(Multiply)), ("/", Arithmetic(Divide)), ("%", Arithmetic(Remainder))],
    ]
};
const COMPARISONS: usize = 2;

/// The names that an expression may use.
#[derive(Default)]
pub(super) struct Scope<'s> {
    /// The parameters and indices.
    pub slots: Vec<&'s str>,
    /// Those of them that name conversations, outermost first.
    pub keys: Vec<usize>,
    /// Only in a guard: the names in its message's pattern.
    pub guard: Option<Vec<(&'s str, Expr)>>,
    /// The names that earlier messages of the enclosing blocks have bound, the latest last.
    pub lasting: Vec<BinderId>,
    /// Every such name so far, and every call of a predicate.
    pub binders: Vec<Binder>,
    pub predicates: Vec<(String, Span)>,
}

impl Scope<'_> {
    pub fn parse(&mut self, cursor: &mut Cursor<'_>) -> Result<Expr, SourceError> {
        self.level(cursor, 0)
    }

    pub fn located(&mut self, cursor: &mut Cursor<'_>) -> Result<Located, SourceError> {
        let start = cursor.here();
        Ok(Located { expr: self.parse(cursor)?, span: cursor.since(start) })
    }

    /// A slot if `name` is one, and otherwise the role or label of that name.
    pub fn resolve(&self, name: &str) -> Expr {
        let Some(slot) = self.slots.iter().rposition(|slot| *slot == name) else {
            return Expr::Const(name.into());
        };
        self.keys.iter().position(|&key| key == slot).map_or(Expr::Slot(slot), Expr::Key)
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
            let fits = |number: &Value| self.guard.is_some() || number.is_i64() || number.is_f64();
            return number.filter(fits).map(Expr::Const).ok_or_else(|| {
                cursor.error_at(cursor.since(start), "this number does not fit in 64 bits")
            });
        }
        if negative {
            let minus = (Operator::Arithmetic(Subtract), self.nested(cursor, Self::operand)?);
            Ok(Expr::Chain(Box::new(Expr::Const(0.into())), vec![minus]))
        } else if cursor.eat("!") {
            Ok(Expr::Not(Box::new(self.nested(cursor, Self::operand)?)))
        } else if cursor.eat("(") {
            let inner = self.nested(cursor, Self::parse)?;
            cursor.expect(")")?;
            self.selections(cursor, inner)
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
            if self.guard.is_none() {
                let message = format!("only a guard may call a predicate such as `{name}`");
                return Err(cursor.error_at(span, message));
            }
            self.predicates.push((name.to_owned(), span));
            let args = self
                .nested(cursor, |scope, cursor| cursor.list(")", |cursor| scope.parse(cursor)))?;
            return Ok(Expr::Predicate(name.to_owned(), args));
        }
        let resolved = self.resolve(name);
        let Some(own) = &self.guard else { return self.member(cursor, resolved) };
        let own = own.iter().find(|(own, _)| *own == name);
        let lasting = self.lasting.iter().rfind(|&&binder| self.binders[binder].name == name);
        let whole = match (own, resolved, lasting) {
            (Some((_, part)), ..) => part.clone(),
            (None, Expr::Const(_), Some(&binder)) => {
                self.binders[binder].used = true;
                Expr::Name(binder)
            }
            // A misspelt name would make the guard false for every message.
            (None, Expr::Const(_), None) => {
                let message = format!(
                    "unknown name `{name}`; expected a parameter, an index, or a value bound as in \
                     `Label({name})`, here or earlier in an enclosing block"
                );
                return Err(cursor.error_at(span, message));
            }
            (None, slot, _) => slot,
        };
        self.selections(cursor, whole)
    }

    /// In a guard, any `.field` and `[index]` after `whole`.
    fn selections(&mut self, cursor: &mut Cursor<'_>, whole: Expr) -> Result<Expr, SourceError> {
        let index = if self.guard.is_some() && cursor.eat(".") {
            let field = cursor.name().ok_or_else(|| cursor.expected("the name of a field"))?;
            Expr::Const(field.into())
        } else if self.guard.is_some() && cursor.eat("[") {
            let index = self.nested(cursor, Self::parse)?;
            cursor.expect("]")?;
            index
        } else {
            return Ok(whole);
        };
        let part = Expr::Part(Box::new(whole), Box::new(index));
        self.nested(cursor, |scope, cursor| scope.selections(cursor, part))
    }
}

fn number(text: &str) -> Option<Value> {
    let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Number::Float);
    Number::integer(text).or_else(float).map(Value::from)
}
