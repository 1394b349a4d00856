//! Calls, and the statements that put one off: `go` and `defer`.

use super::expression::Term;
use super::types::{MAX_WIDTH, STRING, Type, UNSEEN};
use super::{Compiler, Val, func};
use crate::go::code::{Op, Operand, Site, Ty};
use crate::go::library;
use crate::go::syntax::{self, base_name, unparen};
use crate::go::value::{Unread, Value};
use gosyn::ast::{Call, Expression as E};

/// A call whose operands have been evaluated.
struct Ready<'a> {
    /// The name of a built-in function. Otherwise the first operand is the function.
    builtin: Option<&'a str>,
    operands: Vec<Val>,
    results: Vec<Ty>,
    site: Site,
}

impl<'a> Compiler<'a> {
    /// The results of `call`, which are as many as are `wanted` if its type is not known. A channel
    /// that it makes is named after `target`.
    pub(super) fn call(&mut self, call: &'a Call, wanted: usize, target: &str) -> Vec<Val> {
        self.prepare(call, wanted, target).map_or_else(|value| vec![value], |it| self.perform(it))
    }

    /// Evaluates the operands of `call`, and gives a function that does the rest.
    pub(super) fn postpone(&mut self, call: &'a Call) -> Operand {
        let ready = self.prepare(call, 0, "").ok();
        let operands = ready.iter().flat_map(|ready| &ready.operands).map(|value| value.op);
        let given: Vec<Operand> = operands.filter(|op| matches!(op, Operand::Reg(_))).collect();
        let (name, library) = (self.builder().name.clone(), self.unit().library);
        let id = self.synthesise(&name, library, given.len(), |compiler, parameters| {
            let Some(mut ready) = ready else { return };
            let operands =
                ready.operands.iter_mut().filter(|value| matches!(value.op, Operand::Reg(_)));
            operands.zip(parameters).for_each(|(value, parameter)| value.op = parameter);
            ready.results.clear();
            compiler.perform(ready);
        });
        self.closure(id, given)
    }

    pub(super) fn go(&mut self, call: &'a Call, at: usize) {
        let function = self.postpone(call);
        let builder = self.builder();
        let name = match unparen(&call.func) {
            E::FuncLit(_) => format!("{:.80}.func{}", builder.name, builder.literals),
            E::Call(maker) => base_name(&maker.func).to_owned(),
            named => base_name(named).to_owned(),
        };
        self.mark(self.span(at, call.pos.1 + 1));
        self.emit(Op::Go(name.into()), [function], []);
    }

    fn perform(&mut self, ready: Ready<'a>) -> Vec<Val> {
        self.cx.site = ready.site;
        if let Some(name) = ready.builtin {
            return vec![self.builtin(name, &ready.operands)];
        }
        let outs: Vec<_> = ready.results.iter().map(|_| self.register()).collect();
        self.emit(Op::Call, ready.operands.iter().map(|value| value.op), outs.clone());
        let results = outs.into_iter().zip(ready.results);
        results.map(|(reg, ty)| Val::new(Operand::Reg(reg), ty)).collect()
    }

    /// Evaluates the operands. A conversion, or anything else that needs no call, gives its value instead.
    fn prepare(&mut self, call: &'a Call, wanted: usize, target: &str) -> Result<Ready<'a>, Val> {
        let span = self.span(syntax::start(&call.func), call.pos.1 + 1);
        let subject = match (unparen(&call.func), call.args.first()) {
            (E::Selector(selector), _) => self.extent(&selector.x),
            (_, first) => first.map_or(span, |first| self.extent(first)),
        };
        let site = Site { span, subject };
        self.cx.site = site;
        let ready = |builtin, operands, results| Ok(Ready { builtin, operands, results, site });
        let callee = self.term(&call.func);
        let name = match callee {
            Term::Type(ty) => {
                return Err(call
                    .args
                    .first()
                    .map_or(Val::UNKNOWN, |value| self.convert(value, ty)));
            }
            Term::Unseen("", name) if self.is_builtin(name) => {
                return match self.constructor(name, call, target) {
                    Some(value) => Err(value),
                    None => ready(Some(name), self.arguments(call), Vec::new()),
                };
            }
            Term::Func(file, function, _) => {
                (self.packages[self.units[file as usize].package].path, &*function.name.name)
            }
            Term::Method { name, .. } => name,
            Term::Unseen(path, name) => (path, name),
            _ => ("", ""),
        };
        let (mut operands, callee) = match callee {
            Term::Method { id, ty, receiver, .. } => (vec![Val::new(func(id), ty), receiver], None),
            generic @ Term::Func(..) => (Vec::new(), Some(generic)),
            other => (vec![self.evaluate(other)], None),
        };
        let mut arguments = self.arguments(call);
        self.cx.site = site;
        if let Some(Term::Func(file, function, given)) = callee {
            let types: Vec<_> = arguments.iter().map(|value| (value.ty, value.untyped)).collect();
            let types = self.infer_types(&function.typ, &given, &types, call.dots.is_some());
            operands.push(self.evaluate(Term::Func(file, function, types)));
        }
        let printed_to = arguments.first().filter(|_| name.1.starts_with("Fprint"));
        let home = self.unseen_home(printed_to.unwrap_or(&operands[0]).ty);
        let unread = library::unread(home, base_name(unparen(&call.func)));
        self.cx.has_drawn &= unread == Some(Unread::Returns);
        self.cx.has_drawn |= unread == Some(Unread::Draws);
        let is_named = operands[0].op == Val::UNKNOWN.op;
        if let Some(unread) = unread.map(Value::Unread) {
            operands[0].op = match operands[0].op {
                _ if is_named => Operand::Const(unread),
                method @ Operand::Reg(_) => self.compute(Op::Assume(unread), [method]),
                known => known,
            };
        }
        let mut wrapped = None;
        if let Some(kept) = library::formats(name.0, name.1) {
            let shown = arguments.split_off(kept.min(arguments.len()));
            let format =
                call.args.get(kept).filter(|_| name.1.ends_with('f') && call.dots.is_none());
            wrapped = self.format(shown, format);
        }
        match name {
            ("fmt", "Errorf") => return Err(self.formatted_error(wrapped)),
            ("fmt", "Sprint" | "Sprintf" | "Sprintln") => {
                return Err(Val::constant(Value::UNKNOWN, STRING));
            }
            (path, name) if library::only_reads(path, name) => arguments.clear(),
            _ => {}
        }
        let Type::Func(signature) = self.shape(operands[0].ty) else {
            for argument in arguments {
                let scalar = matches!(
                    self.shape(argument.ty),
                    Type::Bool | Type::Integer(..) | Type::String | Type::Float(_)
                );
                if !scalar || !is_named {
                    operands.push(self.coerce(argument, UNSEEN));
                }
            }
            return ready(None, operands, vec![self.unseen_type(home, ""); wanted]);
        };
        if let (Some((&last, fixed)), true, None) =
            (signature.parameters.split_last(), signature.variadic, call.dots)
        {
            let rest = arguments.split_off(fixed.len().min(arguments.len()));
            arguments.push(self.list(rest, last));
        }
        for (argument, &ty) in arguments.into_iter().zip(&signature.parameters) {
            operands.push(self.coerce(argument, ty));
        }
        ready(None, operands, signature.results.clone())
    }

    /// The values of the arguments. A sole call gives all of its results.
    pub(super) fn arguments(&mut self, call: &'a Call) -> Vec<Val> {
        match &call.args[..] {
            [E::Call(inner)] => self.call(inner, 1, ""),
            arguments => arguments.iter().map(|argument| self.value(argument)).collect(),
        }
    }

    /// A slice of type `ty` that holds `values`.
    pub(super) fn list(&mut self, values: Vec<Val>, ty: Ty) -> Val {
        let of = if let Type::Slice(of) = self.shape(ty) { of } else { UNSEEN };
        let parts: Vec<Operand> =
            values.into_iter().map(|value| self.coerce(value, of).op).collect();
        let width = self.width(of);
        if parts.len() * width as usize > MAX_WIDTH {
            parts.into_iter().for_each(|part| self.leak(part));
            return Val::constant(Value::NON_NIL, ty);
        }
        let nil = Operand::Const(Value::Nil);
        Val::new(if parts.is_empty() { nil } else { self.compute(Op::List(width), parts) }, ty)
    }
}
