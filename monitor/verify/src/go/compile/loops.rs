//! `for` statements.

use super::builder::{Label, Local};
use super::scope::Entity;
use super::types::{INT, Type, UNSEEN};
use super::{Compiler, Val, int};
use crate::go::code::{Op, Operand, Reg, Site};
use crate::go::library;
use crate::go::syntax::{self, base_name};
use crate::go::value::{Arithmetic, Value};
use gosyn::ast::{Expression as E, ForStmt, Operation, RangeStmt, Statement as S};
use gosyn::token::Operator as O;

impl<'a> Compiler<'a> {
    fn shares_variables(&self) -> bool {
        self.shares_loop_variables && !self.unit().library
    }

    pub(super) fn for_loop(&mut self, statement: &'a ForStmt, name: Option<&'a str>) {
        statement.init.iter().for_each(|init| self.statement(init, None));
        let (test, body, next) = (self.label(), self.label(), self.label());
        self.breakable(name, Some(next), |compiler, end| {
            let (start, counter) = (compiler.here(), compiler.unbounded_counter(statement));
            counter.into_iter().for_each(|reg| compiler.emit(Op::Move, [Operand::Reg(reg)], [reg]));
            let more = compiler.first_turn();
            compiler.set_label(test);
            let (first, mut finite) = (compiler.here(), None);
            if let Some(S::Expr(condition)) = statement.cond.as_deref() {
                finite = compiler.loop_test(&condition.expr, more, body, end);
            }
            compiler.set_label(body);
            compiler.block(|compiler| compiler.statements(&statement.body.list));
            compiler.set_label(next);
            if let Some(at) = finite.filter(|_| counts_towards_bound(statement))
                && !compiler.may_change(first..at + 1, more)
            {
                compiler.patch(at, Op::Finite(true));
            }
            if counter.is_some_and(|reg| compiler.keeps_to(start + 1, reg)) {
                compiler.patch(start, Op::Endless);
            }
            if let (Some(S::Assign(init)), false) =
                (statement.init.as_deref(), compiler.shares_variables())
            {
                init.left.iter().for_each(|variable| compiler.renew(variable));
            }
            statement.post.iter().for_each(|post| compiler.statement(post, None));
            compiler.jump(test);
        });
    }

    /// The variable that `expression` names, if the loop's own header declares it.
    fn loop_variable(&mut self, expression: &E) -> Option<Local> {
        let E::Ident(name) = expression else { return None };
        let Entity::Local(local) = self.lookup(&name.name)? else { return None };
        self.is_in_this_block(&name.name).then_some(local)
    }

    /// The `n` of `for n := …; ; n++`. If nothing leaves the loop, it passes every small integer.
    fn unbounded_counter(&mut self, statement: &ForStmt) -> Option<Reg> {
        let (None, Some(S::IncDec(step))) = (&statement.cond, statement.post.as_deref()) else {
            return None;
        };
        Some(self.loop_variable(&step.expr).filter(|it| !it.boxed && it.ty == INT)?.reg)
    }

    /// Gives the next iteration a variable of its own.
    fn renew(&mut self, variable: &E) {
        if let Some(local) = self.loop_variable(variable).filter(|local| local.boxed) {
            let place = self.local(local);
            let (value, width) = (self.load(place), self.width(local.ty));
            self.emit(Op::New(width), [value.op], [local.reg]);
        }
    }

    /// A register that says whether a loop may have another turn.
    fn first_turn(&mut self) -> Reg {
        let more = self.register();
        self.emit(Op::Move, [Operand::Const(Value::Bool(true))], [more]);
        more
    }

    /// Comes just before a loop's test `on` its count. Returns the position of the `Finite`.
    fn next_turn(&mut self, more: Reg, on: Operand, ends: bool, end: Label) -> usize {
        self.emit(Op::Unless(end), [Operand::Reg(more)], []);
        self.emit(Op::Finite(ends), [on], [more]);
        self.here() - 1
    }

    /// For a test of a counter, gives the position of its `Finite`.
    fn loop_test(&mut self, condition: &'a E, more: Reg, body: Label, end: Label) -> Option<usize> {
        use O::{Greater, GreaterEqual, Less, LessEqual, NotEqual};
        if let E::Operation(Operation { op, x, y: Some(bound), .. }) = condition
            && matches!(op, Less | LessEqual | Greater | GreaterEqual | NotEqual)
            && let Some(counter) = self.loop_variable(x)
            && let Type::Integer(..) = self.shape(counter.ty)
        {
            let (place, bound) = (self.local(counter), self.value(bound));
            let count = self.load(place);
            let outs = [self.register(), self.register()];
            self.mark(self.extent(condition));
            self.emit(Op::Bound, [count.op, bound.op], outs);
            let [count, bound] = outs.map(|reg| Val::new(Operand::Reg(reg), counter.ty));
            self.store(place, count);
            let holds = self.compare(*op, count, bound);
            let finite = self.next_turn(more, holds.op, false, end);
            self.emit(Op::Unless(end), [holds.op], []);
            return Some(finite);
        }
        self.branch(condition, body, end);
        None
    }

    pub(super) fn range_loop(&mut self, statement: &'a RangeStmt, name: Option<&'a str>) {
        let span = self.span(statement.pos.1, syntax::end(&statement.expr));
        let site = Site { span, subject: self.extent(&statement.expr) };
        let whole = self.value(&statement.expr);
        self.cx.site = site;
        if let Type::Func(_) = self.shape(whole.ty) {
            return self.iterate(statement, whole, name);
        }
        let whole = self.view(Val::new(whole.op, whole.ty).into());
        let whole = Val::new(self.compute(Op::Move, [whole.op]), whole.ty);
        let shape = self.shape(whole.ty);
        let cursor = self.register();
        let (at, types, bound) = match shape {
            Type::Channel(of, _) => (int(0), [of, UNSEEN], int(0)),
            Type::Map(key, of) => (self.compute(Op::Entries, [whole.op]), [key, of], int(0)),
            Type::Integer(..) => (int(0), [whole.ty, UNSEEN], whole.op),
            Type::Slice(of) => (int(0), [INT, of], self.length(true, whole)),
            Type::String => (int(0), [INT, INT], Val::UNKNOWN.op),
            _ => {
                self.leak(whole.op);
                (int(0), [UNSEEN, UNSEEN], self.length(true, whole))
            }
        };
        // What comes from unread code may be a channel, which need never deliver or be closed.
        let may_wait =
            matches!(shape, Type::Unseen(path, _) if library::unread(path, "").is_none());
        let turns = self.first_turn();
        self.emit(Op::Move, [at], [cursor]);
        let at = Operand::Reg(cursor);
        let targets: Vec<&E> = statement.key.iter().chain(&statement.value).collect();
        let mut define = matches!(statement.op, Some((_, O::Define)));
        if define && self.shares_variables() {
            self.assign(&targets, types.map(|ty| Val::constant(Value::UNKNOWN, ty)).into(), true);
            define = false;
        }
        let (test, next) = (self.label(), self.label());
        self.breakable(name, Some(next), |compiler, end| {
            compiler.set_label(test);
            let values = match shape {
                Type::Channel(..) => {
                    let (message, open) =
                        compiler.communicate((whole, None, compiler.cx.site), false);
                    compiler.emit(Op::Unless(end), [open], []);
                    vec![message]
                }
                Type::Map(..) => {
                    let outs = [cursor, compiler.register(), compiler.register()];
                    compiler.next_turn(turns, at, true, end);
                    compiler.emit(Op::Next(end), [whole.op, at], outs);
                    [0, 1].map(|index| Val::new(Operand::Reg(outs[index + 1]), types[index])).into()
                }
                _ => {
                    let limit = compiler.register();
                    if may_wait {
                        compiler.emit(Op::Call, [Val::UNKNOWN.op], [limit]);
                    }
                    compiler.emit(Op::Bound, [at, bound], [cursor, limit]);
                    let more = compiler.compute(Op::Less, [at, Operand::Reg(limit)]);
                    compiler.next_turn(turns, more, true, end);
                    compiler.emit(Op::Unless(end), [more], []);
                    let element = compiler.element(whole, at);
                    vec![Val::new(at, types[0]), compiler.load(element)]
                }
            };
            compiler.block(|compiler| {
                compiler.assign(&targets, values, define);
                compiler.block(|compiler| compiler.statements(&statement.body.list));
            });
            compiler.set_label(next);
            if !matches!(shape, Type::Channel(..) | Type::Map(..)) {
                compiler.cx.site = site;
                compiler.emit(Op::Arithmetic(Arithmetic::Add, 0, i64::MAX), [at, int(1)], [cursor]);
            }
            compiler.jump(test);
        });
    }
}

/// Whether the loop is like `for …; i < n; i++`, or its mirror image.
fn counts_towards_bound(statement: &ForStmt) -> bool {
    let Some(S::Expr(condition)) = statement.cond.as_deref() else { return false };
    let E::Operation(test) = &condition.expr else { return false };
    let (counter, step) = match statement.post.as_deref() {
        Some(S::IncDec(step)) => (&step.expr, step.op),
        Some(S::Assign(step)) if matches!(step.right[..], [E::BasicLit(_)]) => {
            (&step.left[0], step.op)
        }
        _ => return false,
    };
    let (rises, falls) = ([O::Less, O::LessEqual], [O::Greater, O::GreaterEqual]);
    base_name(counter) == base_name(&test.x)
        && match step {
            O::Inc | O::AddAssign => rises.contains(&test.op),
            _ => matches!(step, O::Dec | O::SubAssign) && falls.contains(&test.op),
        }
}
