//! The grammar of a message, and the rule that it names its conversation.

use super::{MAX_PARAMETERS, Parsed, Parser};
use crate::expr::{Binder, Expr, Operator};
use crate::source::Span;
use crate::syntax::{Form, Located, Passing};

impl<'s> Parser<'s> {
    pub(super) fn message(&mut self, passing: Passing, from: Located, to: Located) -> Parsed<Form> {
        self.cursor.expect(":")?;
        let mut labels = vec![self.label()?];
        while self.cursor.eat("|") {
            labels.push(self.label()?);
        }
        let (mut tests, mut own) = (Vec::new(), Vec::new());
        if self.cursor.eat("(") {
            self.pattern(&mut tests, &mut own)?;
        }
        if self.cursor.eat("if") {
            self.scope.guard = Some(own.clone());
            let guard = self.scope.parse(&mut self.cursor)?;
            self.scope.guard = None;
            let parts = guard.conjuncts().into_iter();
            tests.extend(parts.map(|part| naming(part).unwrap_or_else(|| part.clone())));
        }
        let mut binds = Vec::new();
        for (name, part) in own {
            if passing != Passing::Stream && name != "_" {
                binds.push((self.scope.binders.len(), part));
                self.scope.lasting.push(self.scope.binders.len());
                self.scope.binders.push(Binder { name: name.to_owned(), used: false });
            }
        }
        Ok(Form::Message { passing, from, to, labels, guard: Expr::all(tests), binds })
    }

    fn label(&mut self) -> Parsed<Located> {
        let span = self.cursor.here();
        let label = self.name("a label or `_`")?;
        let expr = self.scope.resolve(label);
        self.check_no_key(&expr, span)?;
        Ok(Located { expr, span })
    }

    /// Adds what the pattern `tests`, and the names that it binds.
    fn pattern(&mut self, tests: &mut Vec<Expr>, own: &mut Vec<(&'s str, Expr)>) -> Parsed<()> {
        let (mut items, mut exact) = (Vec::new(), true);
        while exact && (items.is_empty() || self.cursor.eat(",")) {
            if items.len() == MAX_PARAMETERS {
                let message = format!("more items than the limit of {MAX_PARAMETERS}");
                return Err(self.cursor.error(message));
            }
            exact = items.is_empty() || !self.cursor.eat("..");
            if exact {
                items.push((self.cursor.here(), self.name("a name for the message's value")?));
            }
        }
        self.cursor.expect(")")?;
        let whole = exact && items.len() == 1;
        tests.extend((!whole).then_some(Expr::Shape { length: items.len(), exact }));
        for (index, (span, name)) in items.into_iter().enumerate() {
            let part = match whole {
                true => Expr::Message,
                false => Expr::Part(Box::new(Expr::Message), Box::new(Expr::Const(index.into()))),
            };
            if name == "_" && !whole {
                continue;
            } else if let key @ Expr::Key(_) = self.scope.resolve(name) {
                tests.push(Expr::Same(Box::new(part), Box::new(key)));
            } else if own.iter().any(|(earlier, _)| *earlier == name) {
                let message = format!("`{name}` is bound twice; compare two names in a guard");
                return Err(self.cursor.error_at(span, message));
            } else {
                own.push((name, part));
            }
        }
        Ok(())
    }

    /// Checks that a message or a `close` names the conversation of every `each` around it.
    pub(super) fn check_named(&self, form: &Form, span: Span) -> Parsed<()> {
        let (Form::Message { from, to, .. } | Form::Close { from, to }) = form else {
            unreachable!("not an action")
        };
        let mut named = [from.expr.parts(), to.expr.parts()].concat();
        if let Form::Message { guard: Some(guard), .. } = form {
            named.extend(guard.conjuncts().into_iter().filter_map(|part| match part {
                Expr::Same(_, key) => Some(&**key),
                _ => None,
            }));
        }
        let unnamed = (0..self.scope.keys.len()).find(|&depth| !named.contains(&&Expr::Key(depth)));
        let Some(name) = unnamed.map(|depth| self.scope.slots[self.scope.keys[depth]]) else {
            return Ok(());
        };
        let others = match form {
            Form::Close { .. } => String::new(),
            _ => format!(", `Label({name}, ..)` or `Label(m) if m.id == {name}`"),
        };
        let message = format!(
            "this does not say which conversation of `each {name}` it belongs to; name it as in \
             `worker[{name}]`{others}"
        );
        Err(self.cursor.error_at(span, message))
    }

    /// Checks an expression that needs its value before the run, when no conversation has a name.
    pub(super) fn check_no_key(&self, expr: &Expr, span: Span) -> Parsed<()> {
        let is_used = |depth| expr.mentions(&mut |part| *part == Expr::Key(depth));
        let Some(depth) = (0..self.scope.keys.len()).find(|&depth| is_used(depth)) else {
            return Ok(());
        };
        let message = format!(
            "`{}` names a conversation, so it may stand only as a whole index of a role, in a \
             pattern or in a guard",
            self.scope.slots[self.scope.keys[depth]]
        );
        Err(self.cursor.error_at(span, message))
    }
}

/// `e == x` or `x == e` as an [`Expr::Same`], if `x` is a key and the message alone decides `e`.
fn naming(test: &Expr) -> Option<Expr> {
    let Expr::Chain(left, rest) = test else { return None };
    let [(Operator::Equal, right)] = &rest[..] else { return None };
    let ((key @ Expr::Key(_), value) | (value, key @ Expr::Key(_))) = (&**left, right) else {
        return None;
    };
    let foreign = value.mentions(&mut |part| {
        matches!(part, Expr::Slot(_) | Expr::Key(_) | Expr::Name(_) | Expr::Predicate(..))
    });
    (!foreign).then(|| Expr::Same(Box::new(value.clone()), Box::new(key.clone())))
}
