//! Expressions.

use super::place::{At, Place};
use super::resolve::applied;
use super::scope::Entity;
use super::types::{BOOL, INT, NIL, Signature, Type, UNSEEN};
use super::{Compiler, Val, func, int};
use crate::go::code::{Cause, Check, FuncId, Op, Operand, Ty};
use crate::go::library;
use crate::go::syntax::{self, unparen};
use crate::go::value::Value;
use gosyn::ast::{self, Expression as E, FuncDecl};
use gosyn::token::Operator;

/// What an expression stands for, before it is used as a value.
pub(super) enum Term<'a> {
    Value(Val),
    Place(Place),
    Type(Ty),
    GenericType,
    Import(&'a str),
    /// A declared function, with the type arguments that are written.
    Func(u32, &'a FuncDecl, Vec<Ty>),
    /// `name` is the path of its package, and its own name.
    Method {
        id: FuncId,
        ty: Ty,
        receiver: Val,
        name: (&'a str, &'a str),
    },
    /// Built in if the path is empty, or else declared out of view.
    Unseen(&'a str, &'a str),
}

impl<'a> Compiler<'a> {
    pub(super) fn value(&mut self, expression: &'a E) -> Val {
        let term = self.term(expression);
        self.evaluate(term)
    }

    pub(super) fn evaluate(&mut self, term: Term<'a>) -> Val {
        match term {
            Term::Value(value) => value,
            Term::Place(place) => self.load(place),
            Term::Func(file, function, arguments) => {
                let (id, ty) = self.instance(file, function, arguments);
                Val::new(func(id), ty)
            }
            Term::Method { id, ty, receiver, .. } => {
                Val::new(self.closure(id, vec![receiver.op]), ty)
            }
            Term::Unseen(path, name) if !path.is_empty() => self.input(path, name),
            _ => Val::UNKNOWN,
        }
    }

    pub(super) fn place_of(&mut self, expression: &'a E) -> Place {
        let term = self.term(expression);
        self.locate(term)
    }

    fn locate(&mut self, term: Term<'a>) -> Place {
        if let Term::Place(place) = term { place } else { self.evaluate(term).into() }
    }

    /// One value for each of the `targets`, whose names go to any channels that are made for them.
    pub(super) fn values(&mut self, expressions: &'a [E], targets: &[&str]) -> Vec<Val> {
        let mut values = Vec::new();
        match expressions {
            [only] if targets.len() > 1 => values = self.several(only, targets.len()),
            _ => {
                for (expression, target) in expressions.iter().zip(targets) {
                    let mut value = self.value_for(expression, target);
                    // In `a, b = b, a`, the second must not see the first assignment.
                    if let (Operand::Reg(_), true) = (value.op, targets.len() > 1) {
                        value.op = self.compute(Op::Move, [value.op]);
                    }
                    values.push(value);
                }
            }
        }
        values.resize(targets.len(), Val::UNKNOWN);
        values
    }

    pub(super) fn value_for(&mut self, expression: &'a E, target: &str) -> Val {
        let E::Call(call) = expression else { return self.value(expression) };
        self.call(call, 1, target).first().copied().unwrap_or(Val::UNKNOWN)
    }

    /// The results of a call, or of a form that can add an `ok`.
    pub(super) fn several(&mut self, expression: &'a E, wanted: usize) -> Vec<Val> {
        let with_ok = |(value, ok)| vec![value, Val::new(ok, BOOL)];
        match unparen(expression) {
            E::Call(call) => self.call(call, wanted, ""),
            E::Operation(receive) if receive.op == Operator::Arrow => {
                with_ok(self.receive(receive))
            }
            E::TypeAssert(assertion) => with_ok(self.assertion(assertion)),
            other => match self.place_of(other) {
                Place { at: At::Entry(map, key), ty } => {
                    let (zero, outs) = (self.cells(ty), [self.register(), self.register()]);
                    self.emit(Op::Lookup(zero), [map, key], outs);
                    with_ok((Val::new(Operand::Reg(outs[0]), ty), Operand::Reg(outs[1])))
                }
                place => vec![self.load(place)],
            },
        }
    }

    fn assertion(&mut self, assertion: &'a ast::TypeAssertion) -> (Val, Operand) {
        let value = self.value(&assertion.left);
        let ty = assertion.right.as_ref().map_or(UNSEEN, |ty| self.resolve(ty));
        self.assert(value, ty)
    }

    pub(super) fn term(&mut self, expression: &'a E) -> Term<'a> {
        self.deeper(|compiler| compiler.term_by_kind(expression))
    }

    fn term_by_kind(&mut self, expression: &'a E) -> Term<'a> {
        Term::Value(match expression {
            E::Paren(paren) => return self.term(&paren.expr),
            E::Ident(name) => return self.identifier(name),
            E::Selector(selector) => return self.selector(selector),
            E::Index(_) | E::IndexList(_) => return self.indexed(expression),
            E::Operation(star) if star.op == Operator::Star && star.y.is_none() => {
                return match self.term(&star.x) {
                    Term::Type(ty) => Term::Type(self.pointer_to(ty)),
                    pointer => {
                        let pointer = self.evaluate(pointer);
                        // A load that nothing needs is left out, but not this test for nil.
                        self.emit(Op::Offset(0, 0), [pointer.op], []);
                        Term::Place(self.dereference(pointer))
                    }
                };
            }
            E::Operation(operation) => self.operation(expression, operation),
            E::BasicLit(literal) => self.basic_literal(literal),
            E::CompositeLit(literal) => self.composite(literal),
            E::FuncLit(literal) => self.function_literal(literal),
            E::Call(_) => self.value_for(expression, ""),
            E::Slice(slice) => self.reslice(slice),
            E::TypeAssert(assertion) => {
                let (value, mut ok) = self.assertion(assertion);
                // Nothing says what a type that is not in view is, so no doubt about it counts.
                if let Type::Unseen(..) = self.shape(value.ty) {
                    ok = self.compute(Op::Assume(Value::Bool(true)), [ok]);
                }
                self.mark(self.extent(expression));
                self.emit(Op::Check(Check::True), [ok], []);
                value
            }
            E::Ellipsis(_) | E::Range(_) | E::Star(_) | E::List(_) => Val::UNKNOWN,
            ty => return Term::Type(self.resolve(ty)),
        })
    }

    fn identifier(&mut self, identifier: &'a ast::Ident) -> Term<'a> {
        let name = identifier.name.as_str();
        if name == "_" {
            return Term::Place(Place { at: At::Blank, ty: UNSEEN });
        }
        let untyped = |value, ty| Term::Value(Val { untyped: true, ..Val::constant(value, ty) });
        match (self.lookup(name), name) {
            (Some(entity), _) => self.entity(entity),
            (_, "true" | "false") => untyped(Value::Bool(name == "true"), BOOL),
            (_, "nil") => untyped(Value::Nil, NIL),
            (_, "iota") => untyped(Value::Int(self.cx.iota), INT),
            (_, "nonnil") if self.unit().library => untyped(Value::NON_NIL, UNSEEN),
            _ if self.unit().library || self.is_builtin(name) => Term::Unseen("", name),
            _ => match self.unseen_import(name) {
                Some(path) if name.starts_with(char::is_uppercase) => Term::Unseen(path, name),
                Some(path) => Term::Import(path),
                None => {
                    self.halt(Cause::Undeclared, self.name_span(identifier));
                    Term::Value(Val::UNKNOWN)
                }
            },
        }
    }

    fn entity(&mut self, entity: Entity<'a>) -> Term<'a> {
        match entity {
            Entity::Local(local) => Term::Place(self.local(local)),
            Entity::Global(id, ty) => {
                Term::Place(Place { at: At::Memory(self.compute(Op::Global(id), [])), ty })
            }
            Entity::Const(value) => Term::Value(value),
            Entity::Type(ty) => Term::Type(ty),
            Entity::Generic(..) => Term::GenericType,
            Entity::Func(file, function) => Term::Func(file, function, Vec::new()),
            Entity::Import(path) => Term::Import(path),
        }
    }

    fn selector(&mut self, selector: &'a ast::Selector) -> Term<'a> {
        let name = selector.sel.name.as_str();
        let span = self.span(syntax::start(&selector.x), selector.sel.pos + name.chars().count());
        match self.term(&selector.x) {
            Term::Import(path) => match self.imported(path, name) {
                Some(entity) => self.entity(entity),
                None => {
                    if library::lacks_model(path, name) {
                        self.halt(Cause::Unmodelled, span);
                    }
                    Term::Unseen(path, name)
                }
            },
            Term::Type(receiver) => {
                let (id, ty) = self.method_function(receiver, name);
                let mut signature = Signature::clone(&self.signature_of(ty));
                signature.parameters.insert(0, receiver);
                Term::Value(Val::new(func(id), self.types.list.add(Type::Func(signature.into()))))
            }
            whole => {
                let whole = self.locate(whole);
                self.select_member(whole, name, span)
            }
        }
    }

    fn indexed(&mut self, expression: &'a E) -> Term<'a> {
        let (left, indices) = applied(expression);
        let whole = match self.term(left) {
            Term::GenericType => return Term::Type(self.resolve(expression)),
            Term::Func(file, function, _) => {
                let types = indices.iter().map(|ty| self.resolve(ty)).collect();
                return Term::Func(file, function, types);
            }
            whole => self.locate(whole),
        };
        let index = indices.first().map_or(Val::UNKNOWN, |index| self.value(index));
        self.mark(self.extent(expression));
        if let Type::Map(key, ty) = self.shape(whole.ty) {
            let at = At::Entry(self.load(whole).op, self.coerce(index, key).op);
            return Term::Place(Place { at, ty });
        }
        let list = self.view(whole);
        // A value whose type is not in view may be a map, unless its index is a number.
        if !matches!(self.shape(list.ty), Type::Unseen(..)) || index.ty == INT {
            self.emit(Op::Check(Check::InRange), [list.op, index.op], []);
        }
        Term::Place(self.element(list, index.op))
    }

    /// A slice over the array at `place`, or else the value there.
    pub(super) fn view(&mut self, place: Place) -> Val {
        let target = if let Type::Pointer(to) = self.shape(place.ty) { to } else { place.ty };
        let Type::Array(len, of) = self.shape(target) else { return self.load(place) };
        let ty = self.types.list.add(Type::Slice(of));
        if let Type::Unseen(..) = self.underlying(target) {
            return Val::constant(Value::UNKNOWN, ty);
        }
        let array = self.through_pointer(place);
        let (pointer, width) = (self.address(array), self.width(of));
        Val::new(self.compute(Op::View(len as u16, width), [pointer.op]), ty)
    }

    pub(super) fn element(&mut self, list: Val, index: Operand) -> Place {
        match self.shape(list.ty) {
            Type::Slice(ty) => {
                let data = self.is_data(ty);
                Place { at: At::Memory(self.compute(Op::Element { data }, [list.op, index])), ty }
            }
            Type::String | Type::Integer(..) => Val::constant(Value::UNKNOWN, INT).into(),
            _ => self.look_into(list, index).into(),
        }
    }

    fn reslice(&mut self, slice: &'a ast::Slice) -> Val {
        let whole = self.place_of(&slice.left);
        let list = self.view(whole);
        let [low, high, max] =
            slice.index.each_ref().map(|bound| bound.as_ref().map(|at| self.value(at).op));
        let bounds = [Some(list.op), low.or(Some(int(0))), high, max].into_iter().flatten();
        Val::new(self.compute(Op::Reslice, bounds), list.ty)
    }
}
