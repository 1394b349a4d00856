//! Statements in sequence, declarations and assignments.

use super::operator::arithmetic;
use super::place::{At, Place};
use super::scope::{Entity, constants};
use super::types::INT;
use super::{Compiler, Val, int};
use crate::go::code::{Op, Operand};
use crate::go::syntax::{self, base_name};
use gosyn::ast::{AssignStmt, DeclStmt, Expression as E, Statement as S};
use gosyn::token::Operator;

impl<'a> Compiler<'a> {
    pub(super) fn statements(&mut self, statements: &'a [S]) {
        statements.iter().for_each(|statement| self.statement(statement, None));
    }

    /// Runs `inside` in a block, whose variables and registers end with it.
    pub(super) fn block(&mut self, inside: impl FnOnce(&mut Self)) {
        let (top, floor) = (self.builder().top, self.builder().floor);
        self.scoped(inside);
        (self.builder().top, self.builder().floor) = (top, floor);
    }

    /// `name` is the statement's label.
    pub(super) fn statement(&mut self, statement: &'a S, name: Option<&'a str>) {
        let top = self.builder().top;
        match statement {
            S::Empty(_) => {}
            S::Expr(statement) => {
                self.mark(self.extent(&statement.expr));
                match &statement.expr {
                    E::Call(call) => _ = self.call(call, 0, ""),
                    other => _ = self.value(other),
                }
            }
            S::Send(send) => {
                let communication = self.sending(send);
                self.communicate(communication, false);
            }
            S::IncDec(step) => {
                self.mark(self.extent(&step.expr));
                self.update(&step.expr, step.op, |_| Val::new(int(1), INT));
            }
            S::Assign(assignment) => self.assignment(assignment),
            S::Declaration(declaration) => self.declaration(declaration),
            S::Go(go) => self.go(&go.call, go.pos),
            S::Defer(statement) => self.defer(&statement.call),
            S::Return(statement) => {
                self.mark(self.span(statement.pos, statement.pos + "return".len()));
                self.return_statement(&statement.ret);
            }
            S::Label(labelled) => {
                let label = self.named_label(&labelled.name.name);
                self.set_label(label);
                self.statement(&labelled.stmt, Some(&labelled.name.name));
            }
            S::Branch(branch) => self.branch_statement(branch),
            S::Block(block) => self.block(|compiler| compiler.statements(&block.list)),
            S::If(statement) => self.block(|compiler| compiler.if_statement(statement)),
            S::For(statement) => self.block(|compiler| compiler.for_loop(statement, name)),
            S::Range(statement) => self.block(|compiler| compiler.range_loop(statement, name)),
            S::Switch(statement) => self.block(|compiler| compiler.switch(statement, name)),
            S::TypeSwitch(statement) => {
                self.block(|compiler| compiler.type_switch(statement, name))
            }
            S::Select(statement) => {
                self.block(|compiler| compiler.select_statement(statement, name))
            }
        }
        let builder = self.builder();
        builder.top = top.max(builder.floor);
    }

    fn update(&mut self, target: &'a E, operator: Operator, by: impl FnOnce(&mut Self) -> Val) {
        let (place, by) = (self.place_of(target), by(self));
        let old = self.load(place);
        let new = arithmetic(operator).map_or(Val::UNKNOWN, |op| self.calculate(op, old, by));
        self.store(place, new);
    }

    fn assignment(&mut self, assignment: &'a AssignStmt) {
        let (Some(first), Some(last)) = (assignment.left.first(), assignment.right.last()) else {
            return;
        };
        self.mark(self.span(syntax::start(first), syntax::end(last)));
        if arithmetic(assignment.op).is_some() {
            return self.update(first, assignment.op, |compiler| compiler.value(last));
        }
        let names: Vec<&str> = assignment.left.iter().map(base_name).collect();
        let targets: Vec<&E> = assignment.left.iter().collect();
        // Calls and receives happen from left to right. Plain variables on the left are read after
        // those on the right, as Go's compiler does it.
        if assignment.left.iter().any(acts) {
            let places = Vec::from_iter(targets.iter().map(|target| self.pinned(target)));
            let values = self.values(&assignment.right, &names);
            return places.into_iter().zip(values).for_each(|(place, it)| self.store(place, it));
        }
        let values = self.values(&assignment.right, &names);
        self.assign(&targets, values, assignment.op == Operator::Define);
    }

    pub(super) fn assign(&mut self, targets: &[&'a E], values: Vec<Val>, define: bool) {
        let mut places = Vec::new();
        for (&target, &value) in targets.iter().zip(&values) {
            match target {
                E::Ident(name)
                    if define && name.name != "_" && !self.is_in_this_block(&name.name) =>
                {
                    self.declare(name, value);
                }
                _ if targets.len() > 1 => places.push((self.pinned(target), value)),
                _ => places.push((self.place_of(target), value)),
            }
        }
        places.into_iter().for_each(|(place, value)| self.store(place, value));
    }

    /// The place of `target`, whatever is now assigned to the variables that lead to it.
    fn pinned(&mut self, target: &'a E) -> Place {
        let place = self.place_of(target);
        let mut copy = |operand: Operand| self.compute(Op::Move, [operand]);
        let at = match place.at {
            At::Memory(pointer) => At::Memory(copy(pointer)),
            At::Entry(map, key) => At::Entry(copy(map), copy(key)),
            at => at,
        };
        Place { at, ..place }
    }

    fn declaration(&mut self, declaration: &'a DeclStmt) {
        match declaration {
            DeclStmt::Type(group) => group.specs.iter().for_each(|spec| self.local_type(spec)),
            DeclStmt::Const(group) => {
                for (name, spec, index, iota) in constants(&group.specs) {
                    let value = self.constant(spec, index, iota);
                    self.bind(name, Entity::Const(value));
                }
            }
            DeclStmt::Variable(group) => {
                self.mark(self.span(group.pos0, group.pos0 + "var".len()));
                for spec in &group.specs {
                    let declared = spec.typ.as_ref().map(|ty| self.resolve(ty));
                    let names: Vec<&str> = spec.name.iter().map(|name| &*name.name).collect();
                    for (name, value) in spec.name.iter().zip(self.values(&spec.values, &names)) {
                        let value = match declared {
                            Some(ty) if spec.values.is_empty() => self.zero(ty),
                            Some(ty) => self.coerce(value, ty),
                            None => value,
                        };
                        self.declare(name, value);
                    }
                }
            }
        }
    }
}

/// Whether the target of an assignment has a call or a receive in it.
fn acts(target: &E) -> bool {
    match target {
        E::Call(_) => true,
        E::Paren(paren) => acts(&paren.expr),
        E::Selector(selector) => acts(&selector.x),
        E::TypeAssert(assertion) => acts(&assertion.left),
        E::Index(index) => acts(&index.left) || acts(&index.index),
        E::Operation(it) => {
            it.op == Operator::Arrow || acts(&it.x) || it.y.as_deref().is_some_and(acts)
        }
        _ => false,
    }
}
