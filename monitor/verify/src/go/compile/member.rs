//! Fields and methods, with those that embedding promotes, and the method sets of interfaces.

use super::expression::Term;
use super::place::Place;
use super::scope::receiver;
use super::types::{Field, Type, UNDECLARED, UNSEEN};
use super::{Compiler, Val, func};
use crate::go::code::{Cause, FuncId, Methods, Op, Operand, Target, Ty};
use crate::source::Span;
use gosyn::ast::FuncDecl;
use rustc_hash::FxHashSet;
use std::collections::VecDeque;

/// The most embedded types that are looked into.
const MAX_EMBEDDED: usize = 256;

#[derive(Clone, Copy)]
enum Found<'a> {
    Field(u16, Ty),
    Method(u32, &'a FuncDecl),
    /// A method of an interface, with its type.
    Dynamic(Ty),
}

/// A type that another embeds, or that type itself.
struct Owner<'a> {
    ty: Ty,
    /// The offset and the type of each field on the way to it.
    path: Vec<(u16, Ty)>,
    behind_pointer: bool,
    members: Vec<(&'a str, Found<'a>)>,
    /// Whether it may have members that are not in view.
    partial: bool,
}

impl<'a> Compiler<'a> {
    /// Whatever gives `ty` members, shallowest first.
    fn owners(&mut self, ty: Ty) -> Vec<Owner<'a>> {
        let (mut owners, mut seen) = (Vec::new(), FxHashSet::default());
        let mut queue = VecDeque::from([(ty, Vec::new(), false)]);
        while let (Some((ty, path, outer)), true) = (queue.pop_front(), seen.len() < MAX_EMBEDDED) {
            let (ty, behind_pointer) = match self.shape(ty) {
                Type::Pointer(to) => (to, true),
                _ => (ty, outer),
            };
            if !seen.insert(ty) {
                continue;
            }
            let mut owner = Owner { ty, path, behind_pointer, members: Vec::new(), partial: false };
            if let Type::Named(key, _) = &self.types.list[ty]
                && let Some(spec) = self.types.specs.get(key)
            {
                let unit = &self.units[key.0 as usize];
                let methods = self.packages[unit.package].methods.get(&*spec.name.name);
                let methods = methods.into_iter().flatten();
                owner
                    .members
                    .extend(methods.map(|&(file, f)| (&*f.name.name, Found::Method(file, f))));
                // The models of these packages leave out methods that do not synchronise.
                owner.partial =
                    ["testing", "log", "time"].contains(&self.packages[unit.package].path);
            }
            match self.underlying(ty) {
                Type::Struct(fields) => {
                    let mut offset = 0;
                    for &Field { name, ty, embedded } in fields.iter() {
                        owner.members.push((name, Found::Field(offset, ty)));
                        if embedded {
                            let path = [&owner.path[..], &[(offset, ty)]].concat();
                            queue.push_back((ty, path, behind_pointer));
                        }
                        offset += self.width(ty);
                    }
                }
                Type::Interface(methods) => {
                    for &Field { name, ty, embedded } in methods.iter() {
                        match embedded {
                            true => queue.push_front((ty, owner.path.clone(), behind_pointer)),
                            false => owner.members.push((name, Found::Dynamic(ty))),
                        }
                    }
                }
                Type::Unseen(..) => owner.partial = true,
                _ => {}
            }
            owners.push(owner);
        }
        owners
    }

    /// The method set of `ty`, and whether there may be more to it.
    pub(super) fn method_names(&mut self, ty: Ty) -> (Vec<&'a str>, bool) {
        let (mut names, mut seen, mut partial) = (Vec::new(), FxHashSet::default(), false);
        for owner in self.owners(ty) {
            partial |= owner.partial;
            for (name, found) in owner.members.into_iter().filter(|&(name, _)| seen.insert(name)) {
                match found {
                    Found::Field(..) => {}
                    Found::Method(_, method) if wants_pointer(method) && !owner.behind_pointer => {}
                    _ => names.push(name),
                }
            }
        }
        (names, partial)
    }

    /// The import path of the package that declares `ty`, or what it points to.
    pub(super) fn home(&self, ty: Ty) -> Option<&'a str> {
        let ty = if let Type::Pointer(to) = self.types.list[ty] { to } else { ty };
        let Type::Named((file, _), _) = self.types.list[ty] else { return None };
        Some(self.packages[self.units[file as usize].package].path)
    }

    /// `place.name`, which is written at `span`.
    pub(super) fn select_member(
        &mut self,
        mut place: Place,
        name: &'a str,
        span: Span,
    ) -> Term<'a> {
        let owners = self.owners(place.ty);
        let found = owners.iter().find_map(|owner| {
            Some((owner, Some(owner.members.iter().find(|member| member.0 == name)?.1)))
        });
        let found =
            found.or_else(|| owners.iter().find(|owner| owner.partial).map(|owner| (owner, None)));
        let undeclared = Type::Unseen("", UNDECLARED);
        let Some((owner, found)) = found.filter(|(owner, _)| self.shape(owner.ty) != undeclared)
        else {
            self.halt(Cause::Undeclared, span);
            return Term::Value(Val::UNKNOWN);
        };
        for &(offset, ty) in &owner.path {
            place = self.through_pointer(place);
            place = self.part(place, offset, ty);
        }
        let home = self.home(owner.ty).unwrap_or_default();
        match found {
            Some(Found::Field(offset, ty)) => {
                place = self.through_pointer(place);
                Term::Place(self.part(place, offset, ty))
            }
            Some(Found::Method(file, method)) => {
                let receiver = if wants_pointer(method) {
                    self.as_pointer(place)
                } else {
                    place = self.through_pointer(place);
                    self.load(place)
                };
                let Type::Named(_, arguments) = self.types.list[owner.ty].clone() else {
                    return Term::Value(Val::UNKNOWN);
                };
                let (id, ty) = self.instance(file, method, arguments);
                Term::Method { id, ty, receiver, name: (home, name) }
            }
            None if !matches!(self.underlying(owner.ty), Type::Unseen(..)) => {
                Term::Unseen(home, name)
            }
            _ => {
                let home = self.unseen_home(owner.ty);
                let (ty, strict) = match found {
                    Some(Found::Dynamic(ty)) => (ty, true),
                    _ => (self.unseen_type(home, ""), false),
                };
                let value = self.load(place);
                // The `Wait` of a process needs nothing from the program.
                let runs_processes = self.unit().imports.iter().any(|it| it.1 == "os/exec");
                let waits = ["Lock", "Unlock", "RLock", "RUnlock", "Acquire"].contains(&name)
                    || name == "Wait" && !runs_processes;
                let op = Op::Method { name: name.into(), strict, waits };
                let method = self.compute(op, [value.op]);
                Term::Place(Val::new(method, ty).into())
            }
        }
    }

    pub(super) fn through_pointer(&mut self, place: Place) -> Place {
        let Type::Pointer(_) = self.shape(place.ty) else { return place };
        let pointer = self.load(place);
        self.dereference(pointer)
    }

    fn as_pointer(&mut self, place: Place) -> Val {
        let Type::Pointer(_) = self.shape(place.ty) else { return self.address(place) };
        self.load(place)
    }

    /// The method `name` of `ty`, as a function whose first argument is the receiver, and the
    /// method's type.
    pub(super) fn method_function(&mut self, ty: Ty, name: &'a str) -> (FuncId, Ty) {
        let mut method_type = UNSEEN;
        let id = self.synthesise(name, true, 1, |compiler, mut arguments| {
            let (receiver, span) = (Val::new(arguments[0], ty), compiler.cx.site.span);
            let callee = match compiler.select_member(receiver.into(), name, span) {
                Term::Method { id, ty, receiver, .. } => {
                    arguments[0] = receiver.op;
                    Val::new(func(id), ty)
                }
                other => {
                    arguments.clear();
                    compiler.evaluate(other)
                }
            };
            method_type = callee.ty;
            let signature = compiler.signature_of(callee.ty);
            arguments.extend(signature.parameters.iter().map(|_| compiler.parameter()));
            let results: Vec<_> = signature.results.iter().map(|_| compiler.register()).collect();
            compiler.emit(Op::Call, [callee.op].into_iter().chain(arguments), results.clone());
            compiler.emit(Op::Return, results.into_iter().map(Operand::Reg), []);
        });
        (id, method_type)
    }

    pub(super) fn method_set(&mut self, ty: Ty) {
        let (names, partial) = self.method_names(ty);
        let by_name =
            names.into_iter().map(|it| (it.into(), self.method_function(ty, it))).collect();
        let inert = self.home(ty).is_some_and(|path| {
            ["context", "golang.org/x/net/context", "testing", "errors", "log"].contains(&path)
        });
        let printers = self.printed_parts(ty).0.into_iter();
        let printers = printers.map(|(part, name)| self.method_function(part, name).0).collect();
        self.program.methods.insert(ty, Methods { by_name, partial, inert, printers });
    }

    /// Whether the interface `value` holds a `ty`, and the value as one.
    pub(super) fn assert(&mut self, value: Val, ty: Ty) -> (Val, Operand) {
        let target = match self.shape(ty) {
            Type::Interface(_) | Type::Unseen(..) => {
                let owners = self.owners(ty);
                let members = owners.iter().flat_map(|it| &it.members);
                let methods = members.filter_map(|&(name, found)| match found {
                    Found::Dynamic(ty) => Some((name.into(), ty)),
                    _ => None,
                });
                let partial = owners.iter().any(|owner| owner.partial);
                Target::Having { methods: methods.collect(), partial }
            }
            _ => Target::Exactly(ty),
        };
        let (zero, outs) = (self.cells(ty), [self.register(), self.register()]);
        self.emit(Op::Assert(target, zero), [value.op], outs);
        (Val::new(Operand::Reg(outs[0]), ty), Operand::Reg(outs[1]))
    }
}

fn wants_pointer(method: &FuncDecl) -> bool {
    receiver(method).is_some_and(|(_, pointer)| pointer)
}
