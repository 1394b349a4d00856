//! Statements that choose: `if`, `switch` and `select`, and the jumps out of them.

use super::builder::{Exit, Label};
use super::types::{BOOL, NIL, Type, UNSEEN};
use super::{Compiler, Val};
use crate::go::code::{Case, Op, Operand, Select, Site, Ty};
use crate::go::syntax::{self, unparen};
use crate::go::value::Value;
use gosyn::ast::{self, CaseClause, Expression as E, Statement as S};
use gosyn::token::{Keyword, Operator};

/// A send or a receive: its channel, any message that it sends, and where it is.
type Communication = (Val, Option<Val>, Site);

impl<'a> Compiler<'a> {
    pub(super) fn named_label(&mut self, name: &'a str) -> Label {
        let fresh = self.label();
        *self.builder().named_labels.entry(name).or_insert(fresh)
    }

    /// `break`, `continue` or `goto`. A `fallthrough` is left to its `switch`.
    pub(super) fn branch_statement(&mut self, branch: &'a ast::BranchStmt) {
        let name = branch.ident.as_ref().map(|name| name.name.as_str());
        let mut exits =
            self.builder().exits.iter().rev().filter(|exit| name.is_none() || exit.name == name);
        let target = match branch.key {
            Keyword::Break => exits.next().map(|exit| exit.end),
            Keyword::Continue => exits.find_map(|exit| exit.next),
            _ => name.map(|name| self.named_label(name)),
        };
        target.into_iter().for_each(|label| self.jump(label));
    }

    /// Runs `inside` where `break` goes to the label that it gets, and `continue` to `next`.
    pub(super) fn breakable(
        &mut self,
        name: Option<&'a str>,
        next: Option<Label>,
        inside: impl FnOnce(&mut Self, Label),
    ) {
        let end = self.label();
        self.builder().exits.push(Exit { name, end, next });
        inside(self, end);
        self.builder().exits.pop();
        self.set_label(end);
    }

    pub(super) fn if_statement(&mut self, statement: &'a ast::IfStmt) {
        statement.init.iter().for_each(|init| self.statement(init, None));
        let (yes, no, end) = (self.label(), self.label(), self.label());
        self.block(|compiler| compiler.branch(&statement.cond, yes, no));
        self.set_label(yes);
        self.block(|compiler| compiler.statements(&statement.body.list));
        self.jump(end);
        self.set_label(no);
        statement.else_.iter().for_each(|otherwise| self.statement(otherwise, None));
        self.set_label(end);
    }

    pub(super) fn switch(&mut self, statement: &'a ast::SwitchStmt, name: Option<&'a str>) {
        statement.init.iter().for_each(|init| self.statement(init, None));
        self.cx.has_drawn = false;
        let tag = statement.tag.as_ref().map(|tag| self.value(tag));
        let test = |compiler: &mut Self, case, yes, no| {
            let Some(tag) = tag else { return compiler.branch(case, yes, no) };
            let value = compiler.value(case);
            let equal = compiler.compare(Operator::Equal, tag, value);
            compiler.test(case, equal.op, no);
            compiler.jump(yes);
        };
        self.clauses(&statement.block.body, name, test, |_, _| {});
    }

    pub(super) fn type_switch(
        &mut self,
        statement: &'a ast::TypeSwitchStmt,
        name: Option<&'a str>,
    ) {
        statement.init.iter().for_each(|init| self.statement(init, None));
        let (variable, guard) = match statement.tag.as_deref() {
            Some(S::Assign(guard)) => (guard.left.first(), guard.right.first()),
            Some(S::Expr(guard)) => (None, Some(&guard.expr)),
            _ => (None, None),
        };
        let Some(E::TypeAssert(guard)) = guard.map(unparen) else { return };
        let tag = self.value(&guard.left);
        self.cx.has_drawn = false;
        let is_nil = |case: &E| matches!(case, E::Ident(name) if name.name == "nil");
        let test = |compiler: &mut Self, case, yes, no| {
            let holds = if is_nil(case) {
                compiler.compare(Operator::Equal, tag, Val::constant(Value::Nil, NIL)).op
            } else {
                let ty = compiler.resolve(case);
                compiler.assert(tag, ty).1
            };
            compiler.test(case, holds, no);
            compiler.jump(yes);
        };
        self.clauses(&statement.block.body, name, test, |compiler, clause| {
            let Some(E::Ident(variable)) = variable else { return };
            let value = match &clause.list[..] {
                [only] if !is_nil(only) => {
                    let ty = compiler.resolve(only);
                    compiler.assert(tag, ty).0
                }
                _ => tag,
            };
            compiler.declare(variable, value);
        });
    }

    fn clauses(
        &mut self,
        clauses: &'a [CaseClause],
        name: Option<&'a str>,
        test: impl Fn(&mut Self, &'a E, Label, Label),
        enter: impl Fn(&mut Self, &'a CaseClause),
    ) {
        self.breakable(name, None, |compiler, end| {
            let bodies: Vec<Label> = clauses.iter().map(|_| compiler.label()).collect();
            for (clause, &body) in clauses.iter().zip(&bodies) {
                for case in &clause.list {
                    let no = compiler.label();
                    compiler.block(|compiler| test(compiler, case, body, no));
                    compiler.set_label(no);
                }
            }
            let default = clauses.iter().position(|clause| clause.tok == Keyword::Default);
            compiler.jump(default.map_or(end, |index| bodies[index]));
            for (clause, body) in clauses.iter().zip(bodies) {
                compiler.set_label(body);
                compiler.block(|compiler| {
                    enter(compiler, clause);
                    compiler.statements(&clause.body);
                });
                let last = clause.body.iter().rfind(|statement| !matches!(statement, S::Empty(_)));
                if !matches!(last, Some(S::Branch(branch)) if branch.key == Keyword::FallThrough) {
                    compiler.jump(end);
                }
            }
        });
    }

    fn message_type(&mut self, channel: Val) -> Ty {
        if let Type::Channel(of, _) = self.shape(channel.ty) { of } else { UNSEEN }
    }

    pub(super) fn sending(&mut self, send: &'a ast::SendStmt) -> Communication {
        let channel = self.value(&send.chan);
        let (ty, value) = (self.message_type(channel), self.value(&send.value));
        let span = self.span(syntax::start(&send.chan), syntax::end(&send.value));
        (channel, Some(self.coerce(value, ty)), Site { span, subject: self.extent(&send.chan) })
    }

    fn receiving(&mut self, receive: &'a ast::Operation) -> Communication {
        let span = self.span(receive.pos, syntax::end(&receive.x));
        (self.value(&receive.x), None, Site { span, subject: self.extent(&receive.x) })
    }

    pub(super) fn receive(&mut self, receive: &'a ast::Operation) -> (Val, Operand) {
        let communication = self.receiving(receive);
        self.communicate(communication, false)
    }

    fn case(&mut self, (channel, sent, site): Communication) -> (Case, [Operand; 2], Ty) {
        let ty = self.message_type(channel);
        let case = Case { zero: sent.is_none().then(|| self.cells(ty)), next: self.label(), site };
        (case, [channel.op, sent.unwrap_or(Val::UNKNOWN).op], ty)
    }

    /// A send or a receive is a `select` with one case. Gives the message, and whether it was sent.
    pub(super) fn communicate(&mut self, what: Communication, expiry: bool) -> (Val, Operand) {
        self.cx.site = what.2;
        let (case, ins, ty) = self.case(what);
        let (next, outs) = (case.next, [self.register(), self.register()]);
        let select = Select { cases: vec![case], default: None, expiry };
        self.emit(Op::Select(select.into()), ins, outs);
        self.set_label(next);
        (Val::new(Operand::Reg(outs[0]), ty), Operand::Reg(outs[1]))
    }

    pub(super) fn select_statement(
        &mut self,
        statement: &'a ast::SelectStmt,
        name: Option<&'a str>,
    ) {
        let (mut select, mut ins, mut bodies) = (Select::default(), Vec::new(), Vec::new());
        for clause in &statement.body.body {
            let (assignment, received) = match clause.comm.as_deref() {
                Some(S::Assign(assignment)) => (Some(assignment), assignment.right.first()),
                Some(S::Expr(statement)) => (None, Some(&statement.expr)),
                _ => (None, None),
            };
            let communication = match (clause.comm.as_deref(), received.map(unparen)) {
                (Some(S::Send(send)), _) => self.sending(send),
                (_, Some(E::Operation(receive))) => self.receiving(receive),
                _ => {
                    let (label, span) = (self.label(), self.span(clause.pos.0, clause.pos.1));
                    select.default = Some((label, Site { span, subject: span }));
                    bodies.push((label, None, UNSEEN, clause));
                    continue;
                }
            };
            let (case, operands, ty) = self.case(communication);
            bodies.push((case.next, assignment, ty, clause));
            select.cases.push(case);
            ins.extend(operands);
        }
        let outs = [self.register(), self.register()];
        self.mark(self.span(statement.pos, statement.pos + "select".len()));
        self.emit(Op::Select(select.into()), ins, outs);
        self.breakable(name, None, |compiler, end| {
            for (label, assignment, ty, clause) in bodies {
                compiler.set_label(label);
                compiler.block(|compiler| {
                    if let Some(assignment) = assignment {
                        let [message, open] = outs.map(Operand::Reg);
                        let values = vec![Val::new(message, ty), Val::new(open, BOOL)];
                        let targets: Vec<&E> = assignment.left.iter().collect();
                        compiler.assign(&targets, values, assignment.op == Operator::Define);
                    }
                    compiler.statements(&clause.body);
                });
                compiler.jump(end);
            }
        });
    }
}
