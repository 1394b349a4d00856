//! Operators, conversions and conditions. Operations on constants are folded.

use super::builder::Label;
use super::place::{At, Place};
use super::scope::Entity;
use super::types::{BOOL, NIL, Type};
use super::{Compiler, Val, int};
use crate::go::code::{Check, Op, Operand, Ty};
use crate::go::syntax::unparen;
use crate::go::value::{Arithmetic, Unread, Value};
use gosyn::ast::{self, Expression as E};
use gosyn::token::Operator as O;

/// Constant strings that join to a longer one are unknown data, since each may double the last.
const MAX_TEXT: usize = 256;

/// The arithmetic of an operator, or of its assigning form.
pub(super) fn arithmetic(operator: O) -> Option<Arithmetic> {
    Some(match operator {
        O::Add | O::AddAssign | O::Inc => Arithmetic::Add,
        O::Sub | O::SubAssign | O::Dec => Arithmetic::Subtract,
        O::Star | O::MulAssign => Arithmetic::Multiply,
        O::Quo | O::QuoAssign => Arithmetic::Divide,
        O::Rem | O::RemAssign => Arithmetic::Remainder,
        O::And | O::AndAssign => Arithmetic::And,
        O::Or | O::OrAssign => Arithmetic::Or,
        O::Xor | O::XorAssign => Arithmetic::Xor,
        O::AndNot | O::AndNotAssign => Arithmetic::AndNot,
        O::Shl | O::ShlAssign => Arithmetic::ShiftLeft,
        O::Shr | O::ShrAssign => Arithmetic::ShiftRight,
        _ => return None,
    })
}

impl<'a> Compiler<'a> {
    pub(super) fn operation(&mut self, whole: &'a E, operation: &'a ast::Operation) -> Val {
        let number = |n| Val { untyped: true, ..Val::new(int(n), super::types::INT) };
        let Some(right) = &operation.y else {
            if operation.op == O::And {
                let place = self.place_of(&operation.x);
                return self.address(place);
            } else if operation.op == O::Arrow {
                return self.receive(operation).0;
            }
            let value = self.value(&operation.x);
            return match operation.op {
                O::Not => self.not(value),
                O::Sub => self.calculate(Arithmetic::Subtract, number(0), value),
                O::Xor => self.calculate(Arithmetic::Xor, number(-1), value),
                _ => value,
            };
        };
        if matches!(operation.op, O::AndAnd | O::OrOr) {
            return self.logic(whole, operation.op == O::AndAnd, &operation.x, right);
        }
        let (a, b) = (self.value(&operation.x), self.value(right));
        match arithmetic(operation.op) {
            Some(op) => self.calculate(op, a, b),
            None => self.compare(operation.op, a, b),
        }
    }

    /// `a && b` or `a || b` as a value.
    fn logic(&mut self, whole: &'a E, and: bool, a: &'a E, b: &'a E) -> Val {
        let mut first = self.value(a);
        if let Operand::Const(Value::Bool(known)) = first.op {
            return if known == and { self.value(b) } else { first };
        }
        let (out, end) = (self.register(), self.label());
        self.emit(Op::Move, [Operand::Const(Value::Bool(!and))], [out]);
        if !and {
            first = self.not(first);
        }
        self.mark(self.extent(whole));
        self.emit(Op::Unless(end), [first.op], []);
        let second = self.value(b);
        self.emit(Op::Move, [second.op], [out]);
        self.set_label(end);
        Val::new(Operand::Reg(out), BOOL)
    }

    fn not(&mut self, value: Val) -> Val {
        let op = match value.op {
            Operand::Const(Value::Bool(known)) => Operand::Const(Value::Bool(!known)),
            operand => self.compute(Op::Not, [operand]),
        };
        Val { op, ..value }
    }

    pub(super) fn calculate(&mut self, op: Arithmetic, a: Val, b: Val) -> Val {
        let shifts = matches!(op, Arithmetic::ShiftLeft | Arithmetic::ShiftRight);
        let typed =
            if a.untyped && !shifts && (!b.untyped || b.ty != super::types::INT) { b } else { a };
        let is_float = |compiler: &mut Self, ty| matches!(compiler.shape(ty), Type::Float(_));
        if matches!(op, Arithmetic::Divide | Arithmetic::Remainder)
            && matches!(b.op, Operand::Reg(_))
            && !is_float(self, a.ty)
            && !is_float(self, b.ty)
        {
            self.emit(Op::Check(Check::NonZero), [b.op], []);
        }
        if let (Operand::Const(Value::Text(a)), Operand::Const(Value::Text(b))) = (a.op, b.op)
            && let texts @ [a, b] = [a, b].map(|text| &*self.program.texts[text])
            && op == Arithmetic::Add
            && a.len() + b.len() <= MAX_TEXT
        {
            return Val { op: Operand::Const(self.text(texts.concat())), ..typed };
        }
        let (low, high) = match self.shape(typed.ty) {
            Type::Integer(_, low, high) if !typed.untyped => (low, high),
            Type::Integer(..) => (i64::MIN, i64::MAX),
            // It may be a number of any range, so no result is known, though it has a term.
            Type::Unseen(..) => (1, 0),
            _ => return Val { op: Val::UNKNOWN.op, ..typed },
        };
        let op = match (a.op, b.op) {
            (Operand::Const(_), Operand::Const(_)) => {
                let result = a.integer().zip(b.integer()).and_then(|(a, b)| op.apply(a, b));
                result.filter(|result| (low..=high).contains(result)).map_or(Val::UNKNOWN.op, int)
            }
            _ => self.compute(Op::Arithmetic(op, low, high), [a.op, b.op]),
        };
        Val { op, ..typed }
    }

    pub(super) fn compare(&mut self, operator: O, mut a: Val, mut b: Val) -> Val {
        let is_open = |compiler: &mut Self, ty| {
            matches!(compiler.shape(ty), Type::Interface(_) | Type::Unseen(..))
        };
        if is_open(self, a.ty) {
            b = self.coerce(b, a.ty);
        } else if is_open(self, b.ty) {
            a = self.coerce(a, b.ty);
        }
        let (equality, a, b, negated) = match operator {
            O::Equal | O::NotEqual => (true, a, b, operator == O::NotEqual),
            O::Less | O::GreaterEqual => (false, a, b, operator == O::GreaterEqual),
            _ => (false, b, a, operator == O::LessEqual),
        };
        let result = match a.integer().zip(b.integer()) {
            Some((a, b)) => Operand::Const(Value::Bool(if equality { a == b } else { a < b })),
            None => self.compute(if equality { Op::Equal } else { Op::Less }, [a.op, b.op]),
        };
        if negated { self.not(Val::new(result, BOOL)) } else { Val::new(result, BOOL) }
    }

    /// `ty(expression)`.
    pub(super) fn convert(&mut self, expression: &'a E, ty: Ty) -> Val {
        let to = self.shape(ty);
        // A pointer that becomes an integer at once goes nowhere.
        if let (Type::Integer(..), E::Call(call)) = (&to, expression)
            && let (E::Selector(selector), [pointer]) = (&*call.func, &call.args[..])
            && let (E::Ident(package), "Pointer") = (&*selector.x, &*selector.sel.name)
            && let Some(Entity::Import("unsafe")) = self.lookup(&package.name)
        {
            self.value(pointer);
            let address = Operand::Const(Value::Unread(Unread::Returns));
            return Val::new(self.compute(Op::Call, [address]), ty);
        }
        let value = self.value(expression);
        let op = match (to, self.shape(value.ty)) {
            (
                Type::Integer(_, low, high),
                Type::Integer(..) | Type::Float(_) | Type::Unseen(..),
            ) => match (value.op, value.integer()) {
                (Operand::Reg(_), _) => self.compute(Op::Narrow(low, high), [value.op]),
                (_, Some(number)) if (low..=high).contains(&number) => value.op,
                _ => Val::UNKNOWN.op,
            },
            (Type::String, Type::String) => value.op,
            (Type::Integer(..) | Type::String, _) | (Type::Slice(_), Type::String) => {
                Val::UNKNOWN.op
            }
            (Type::Array(..) | Type::Pointer(_), Type::Slice(_)) => {
                self.compute(Op::Leak, [value.op])
            }
            _ => self.coerce(value, ty).op,
        };
        Val::new(op, ty)
    }

    /// Goes to `yes` or to `no`.
    pub(super) fn branch(&mut self, condition: &'a E, yes: Label, no: Label) {
        let condition = unparen(condition);
        let (mut tested, mut against_nil) = (condition, None);
        if let E::Operation(ast::Operation { op, x, y, .. }) = condition {
            match (op, y.as_deref()) {
                (O::Not, _) => return self.branch(x, no, yes),
                (O::AndAnd | O::OrOr, Some(y)) => {
                    let second = self.label();
                    let [holds, fails] =
                        if *op == O::AndAnd { [second, no] } else { [yes, second] };
                    self.branch(x, holds, fails);
                    self.set_label(second);
                    return self.branch(y, yes, no);
                }
                (O::Equal | O::NotEqual, Some(E::Ident(name))) if name.name == "nil" => {
                    (tested, against_nil) = (x, Some(*op));
                }
                _ => {}
            }
        }
        self.cx.has_drawn = false;
        let (place, otherwise) = (self.place_of(tested), self.label());
        let (value, nil) = (self.load(place), Val::constant(Value::Nil, NIL));
        let holds = against_nil.map_or(value, |op| self.compare(op, value, nil));
        let [if_true, if_false] = match against_nil {
            None => [true, false].map(Value::Bool),
            Some(O::Equal) => [Value::Nil, Value::NON_NIL],
            Some(_) => [Value::NON_NIL, Value::Nil],
        };
        self.test(condition, holds.op, otherwise);
        self.assume(place, if_true);
        self.jump(yes);
        self.set_label(otherwise);
        self.assume(place, if_false);
        self.jump(no);
    }

    /// Goes to `no` unless `holds`, which is the value of `condition`.
    pub(super) fn test(&mut self, condition: &E, holds: Operand, no: Label) {
        self.mark(self.extent(condition));
        let fair = self.cx.has_drawn.then_some(int(0));
        self.emit(Op::Unless(no), [holds].into_iter().chain(fair), []);
    }

    /// What a test of one variable shows about it holds for later tests too.
    fn assume(&mut self, place: Place, known: Value) {
        // The methods of a type that is not in view may change it unnoticed.
        let is_open = matches!(self.shape(place.ty), Type::Unseen(_, name) if !name.is_empty());
        match place.at {
            At::Register(_, reg, None) => self.emit(Op::Assume(known), [Operand::Reg(reg)], [reg]),
            At::Memory(pointer) if !is_open => self.emit(Op::AssumeAt(known), [pointer], []),
            _ => {}
        }
    }
}
