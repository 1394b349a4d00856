//! A `range` over a function, whose body becomes the `yield` that the function is called with.
//!
//! A jump out of the body cannot cross that call. So the body notes where it wants to go and
//! returns false, and the jump is made once the function has returned.

use super::builder::{Exit, Label, Local};
use super::types::{INT, UNSEEN};
use super::{Compiler, Val, int};
use crate::go::code::{Op, Operand};
use crate::go::value::Value;
use gosyn::ast::RangeStmt;
use gosyn::token::Operator;

impl<'a> Compiler<'a> {
    pub(super) fn iterate(&mut self, statement: &'a RangeStmt, over: Val, name: Option<&'a str>) {
        self.need_epilogue();
        let (reg, site) = (self.register(), self.cx.site);
        self.emit(Op::New(1), [int(0)], [reg]);
        let (key, depth) = ((self.cx.file, statement.pos.1), self.cx.builders.len() - 1);
        let wanted = Local { key, ty: INT, reg, depth, boxed: true };
        self.breakable(name, None, |compiler, _| {
            let (id, mut targets) = (compiler.reserve(), Vec::new());
            let function = compiler.builder().name.clone();
            let captured = compiler.build(id, &function, false, |compiler| {
                targets = compiler.loop_body(statement, over, wanted);
            });
            let body = compiler.closure(id, captured);
            compiler.cx.site = site;
            compiler.emit(Op::Call, [over.op, body], []);
            let taken = compiler.compute(Op::Load(1), [Operand::Reg(reg)]);
            for (number, to) in (1..).zip(targets) {
                let same = compiler.compute(Op::Equal, [taken, int(number)]);
                let differs = compiler.compute(Op::Not, [same]);
                compiler.emit(Op::Unless(to), [differs], []);
            }
        });
    }

    /// Emits `yield`. It sets `wanted` to the number, from 1, of one of the targets that are returned.
    fn loop_body(&mut self, statement: &'a RangeStmt, over: Val, wanted: Local) -> Vec<Label> {
        let [.., outer, inner] = &mut self.cx.builders[..] else { return Vec::new() };
        (inner.key, inner.literals) = (outer.key, outer.literals);
        (inner.results, inner.result_types) = (outer.results.clone(), outer.result_types.clone());
        let (exits, returns) = (outer.exits.clone(), outer.returns);

        let mut jumps = Vec::new();
        let mut stand_in = |compiler: &mut Self, outside| {
            let inside = compiler.label();
            jumps.push((inside, outside));
            inside
        };
        self.builder().returns = returns.map(|label| stand_in(self, label));
        for Exit { name, end, next } in exits {
            let (end, next) = (stand_in(self, end), next.map(|label| stand_in(self, label)));
            self.builder().exits.push(Exit { name, end, next });
        }
        let next = self.label();
        self.builder().exits.last_mut().expect("this loop is the innermost").next = Some(next);

        let callback = self.signature_of(over.ty).parameters.first().copied().unwrap_or(UNSEEN);
        let types = &self.signature_of(callback).parameters;
        let values = types.iter().map(|&ty| Val::new(self.parameter(), ty)).collect();
        let variables = Vec::from_iter(statement.key.iter().chain(&statement.value));
        self.assign(&variables, values, matches!(statement.op, Some((_, Operator::Define))));
        self.block(|compiler| compiler.statements(&statement.body.list));
        self.set_label(next);
        self.emit(Op::Return, [Operand::Const(Value::Bool(true))], []);

        let named = self.builder().named_labels.clone().into_iter();
        let missing = Vec::from_iter(named.filter(|&(_, label)| !self.is_placed(label)));
        // A label that the body lacks belongs to the function around it.
        let inner = self.cx.builders.pop();
        jumps.extend(missing.into_iter().map(|(name, label)| (label, self.named_label(name))));
        self.cx.builders.extend(inner);
        for (number, &(label, _)) in (1..).zip(&jumps) {
            self.set_label(label);
            let place = self.local(wanted);
            self.store(place, Val::new(int(number), INT));
            self.emit(Op::Return, [Operand::Const(Value::Bool(false))], []);
        }
        jumps.into_iter().map(|(_, target)| target).collect()
    }
}
