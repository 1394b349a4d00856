//! Functions: their instances, parameters, results and deferred calls.

use super::builder::Local;
use super::resolve::{applied, each, names};
use super::scope::{Entity, Usage, receiver};
use super::{Compiler, Job, Key, Val};
use crate::go::code::{Cause, FuncId, Op, Operand, Ty};
use crate::go::syntax::base_name;
use crate::go::value::Value;
use gosyn::ast::{BlockStmt, Call, Expression, FuncDecl, FuncLit, FuncType, Ident};

impl<'a> Compiler<'a> {
    /// The function for these type arguments, and its type without any receiver.
    pub(super) fn instance(
        &mut self,
        file: u32,
        function: &'a FuncDecl,
        arguments: Vec<Ty>,
    ) -> (FuncId, Ty) {
        let key = ((file, function.name.pos), arguments);
        if let Some(&known) = self.instances.get(&key) {
            return known;
        }
        let ty = self.in_file(file, |compiler| {
            compiler.bind_types(&type_parameters(function), &key.1);
            compiler.function_type(&function.typ)
        });
        let made = (self.reserve(), ty.unwrap_or(super::types::UNSEEN));
        self.jobs.push(Job::Body(made.0, file, function, key.1.clone()));
        self.instances.insert(key, made);
        made
    }

    pub(super) fn body(&mut self, id: FuncId, file: u32, function: &'a FuncDecl, arguments: &[Ty]) {
        self.in_file(file, |compiler| {
            compiler.bind_types(&type_parameters(function), arguments);
            let (name, library) = (&function.name.name, compiler.unit().library);
            compiler.until_settled(|compiler| {
                compiler.mark(compiler.name_span(&function.name));
                compiler.build(id, name, library, |compiler| {
                    let own = function.recv.iter().flat_map(each);
                    compiler.function(own.collect(), &function.typ, function.body.as_ref());
                });
            });
        });
    }

    /// Repeats `attempt` until its code agrees with what it found out about its own variables.
    pub(super) fn until_settled(&mut self, mut attempt: impl FnMut(&mut Self)) {
        loop {
            self.outdated = false;
            attempt(self);
            if !self.outdated {
                return;
            }
        }
    }

    pub(super) fn note_usage(&mut self, key: Key, change: impl FnOnce(&mut Usage)) {
        let usage = self.usage.entry(key).or_default();
        let before = usage.needs_box();
        change(usage);
        self.outdated |= usage.needs_box() != before;
    }

    pub(super) fn function_literal(&mut self, literal: &'a FuncLit) -> Val {
        let builder = self.builder();
        builder.literals += 1;
        let name = format!("{:.80}.func{}", builder.name, builder.literals);
        let (id, library) = (self.reserve(), self.unit().library);
        let captured = self.build(id, &name, library, |compiler| {
            compiler.function(Vec::new(), &literal.typ, Some(&literal.body));
        });
        Val::new(self.closure(id, captured), self.function_type(&literal.typ))
    }

    fn function(
        &mut self,
        mut parameters: Vec<(Option<&'a Ident>, &'a Expression)>,
        ty: &'a FuncType,
        body: Option<&'a BlockStmt>,
    ) {
        parameters.extend(each(&ty.params));
        // Every type is resolved before any name is declared, since a name may hide a type.
        let types: Vec<Ty> = parameters.iter().map(|&(_, ty)| self.resolve(ty)).collect();
        let results: Vec<Ty> = each(&ty.result).map(|(_, ty)| self.resolve(ty)).collect();
        let values = Vec::from_iter(types.into_iter().map(|ty| Val::new(self.parameter(), ty)));
        self.builder().result_types.clone_from(&results);
        let Some(body) = body else { return values.iter().for_each(|value| self.leak(value.op)) };
        for ((name, _), value) in parameters.into_iter().zip(values) {
            _ = name.map(|name| self.declare(name, value));
        }
        let key = (self.cx.file, body.pos.0);
        self.builder().key = key;
        let defers = self.deferring.contains(&key);
        for ((name, _), ty) in each(&ty.result).zip(results) {
            let zero = self.zero(ty);
            let result = match name {
                Some(name) => self.declare(name, zero),
                None if defers => self.variable((key.0, body.pos.1), zero),
                None => continue,
            };
            self.builder().results.push(result);
        }
        let nil = Val::constant(Value::Nil, super::types::NIL);
        let panic_value = defers.then(|| self.variable(key, nil).reg);
        if defers {
            let list = self.variable(key, nil);
            let epilogue = self.label();
            self.builder().deferred = Some((list.reg, epilogue));
            self.builder().returns = Some(epilogue);
        }
        self.statements(&body.list);
        if let Some(((list, epilogue), value)) = self.builder().deferred.zip(panic_value) {
            self.set_label(epilogue);
            self.emit(Op::Unwind, [list, value].map(Operand::Reg), [list]);
            self.return_variables();
        }
    }

    fn variable(&mut self, key: Key, value: Val) -> Local {
        let boxed = self.usage.get(&key).is_some_and(|usage| usage.needs_box());
        let reg = self.register();
        let op = if boxed { Op::New(self.width(value.ty)) } else { Op::Move };
        self.emit(op, [value.op], [reg]);
        self.builder().floor = reg + 1;
        Local { key, ty: value.ty, reg, depth: self.cx.builders.len() - 1, boxed }
    }

    pub(super) fn declare(&mut self, name: &'a Ident, value: Val) -> Local {
        let local = self.variable((self.cx.file, name.pos), value);
        self.bind(&name.name, Entity::Local(local));
        local
    }

    pub(super) fn return_statement(&mut self, expressions: &'a [Expression]) {
        let types = self.builder().result_types.clone();
        // A channel that is made only to be returned is named after the function.
        let name = self.builder().name.clone() + "()";
        let values = match expressions {
            [] => Vec::new(),
            _ => self.values(expressions, &vec![name.as_str(); types.len()]),
        };
        let values: Vec<Val> =
            values.into_iter().zip(types).map(|(value, ty)| self.coerce(value, ty)).collect();
        match self.builder().returns {
            Some(epilogue) => {
                for (result, value) in self.builder().results.clone().into_iter().zip(values) {
                    let place = self.local(result);
                    self.store(place, value);
                }
                self.jump(epilogue);
            }
            None if values.is_empty() => self.return_variables(),
            None => self.emit(Op::Return, values.iter().map(|value| value.op), []),
        }
    }

    fn return_variables(&mut self) {
        let results = self.builder().results.clone().into_iter().map(|result| {
            let place = self.local(result);
            self.load(place).op
        });
        let results: Vec<Operand> = results.collect();
        self.emit(Op::Return, results, []);
    }

    pub(super) fn defer(&mut self, call: &'a Call) {
        let call = self.postpone(call);
        self.need_epilogue();
        match self.builder().deferred {
            Some((list, _)) => {
                self.emit(Op::Pack([1, 1].into()), [call, Operand::Reg(list)], [list])
            }
            // This is the body of a loop over a function, or else code that will be compiled again.
            None => self.emit(Op::Halt(Cause::Defer), [], []),
        }
    }

    /// Has the current function keep its results in variables, and return through an epilogue.
    pub(super) fn need_epilogue(&mut self) {
        let key = self.builder().key;
        self.outdated |= self.deferring.insert(key);
    }
}

/// A function's own type parameters, or a method's names for those of its receiver.
fn type_parameters(function: &FuncDecl) -> Vec<&str> {
    match receiver(function) {
        Some((ty, _)) => applied(ty).1.iter().map(base_name).collect(),
        None => names(&function.typ.typ_params),
    }
}
