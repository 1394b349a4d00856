//! The built-in functions, and the operations that only the library's models may use.

use super::types::{ANY, BOOL, FLOAT, INT, Type};
use super::{Compiler, Val, int};
use crate::go::code::{Op, Operand, Timer};
use crate::go::value::{Arithmetic, Value};
use crate::threads::LockOp;
use gosyn::ast::Call;

const BUILT_IN: &str = "append cap clear close complex copy delete imag len make max min new panic \
                        print println real recover";

impl<'a> Compiler<'a> {
    pub(super) fn is_builtin(&self, name: &str) -> bool {
        BUILT_IN.split(' ').any(|known| known == name) || self.unit().library
    }

    /// The built-in functions that need more than the values of their arguments.
    pub(super) fn constructor(&mut self, name: &str, call: &'a Call, target: &str) -> Option<Val> {
        let (first, rest) = call.args.split_first()?;
        let site = self.cx.site;
        Some(match name {
            "new" => {
                let value = match self.term(first) {
                    super::expression::Term::Type(ty) => self.zero(ty),
                    value => self.evaluate(value),
                };
                self.address(value.into())
            }
            "make" => {
                let ty = self.resolve(first);
                let sizes: Vec<Operand> = rest.iter().map(|size| self.value(size).op).collect();
                let len = sizes.first().copied().unwrap_or(int(0));
                self.cx.site = site;
                let made = match self.shape(ty) {
                    Type::Channel(..) => self.compute(Op::MakeChannel(target.into()), [len]),
                    Type::Slice(of) => {
                        let op = Op::MakeSlice { zero: self.cells(of), data: self.is_data(of) };
                        self.compute(op, [len, sizes.get(1).copied().unwrap_or(len)])
                    }
                    Type::Map(..) => {
                        let data = self.is_data(ty);
                        self.compute(Op::MakeMap { data }, [])
                    }
                    _ => Operand::Const(Value::NON_NIL),
                };
                Val::new(made, ty)
            }
            "append" => {
                let mut values =
                    if rest.is_empty() { self.arguments(call) } else { vec![self.value(first)] };
                values.extend(rest.iter().map(|value| self.value_for(value, target)));
                let list = (!values.is_empty()).then(|| values.remove(0))?;
                let more = match call.dots {
                    Some(_) => values.pop()?,
                    None => self.list(values, list.ty),
                };
                let data = self.is_data(list.ty);
                self.cx.site = site;
                Val::new(self.compute(Op::Append { data }, [list.op, more.op]), list.ty)
            }
            _ => return None,
        })
    }

    pub(super) fn builtin(&mut self, name: &str, values: &[Val]) -> Val {
        let first = values.first().copied().unwrap_or(Val::UNKNOWN);
        let second = values.get(1).copied().unwrap_or(Val::UNKNOWN);
        let (op, ins, ty) = match name {
            "len" | "cap" => return Val::new(self.length(name == "len", first), INT),
            "min" | "max" => {
                let op = if name == "min" { Arithmetic::Min } else { Arithmetic::Max };
                return values.iter().fold(first, |best, &next| self.calculate(op, best, next));
            }
            "close" => (Op::Close, vec![first.op], ANY),
            "copy" => (Op::Copy, vec![first.op, second.op], INT),
            "panic" => (Op::Panic, vec![self.coerce(first, ANY).op], ANY),
            "recover" => (Op::Recover { goexit: false }, Vec::new(), ANY),
            "delete" | "clear" => match self.shape(first.ty) {
                Type::Map(key, _) if name == "delete" => {
                    (Op::Delete, vec![first.op, self.coerce(second, key).op], ANY)
                }
                Type::Map(..) => (Op::Delete, vec![first.op], ANY),
                _ => (Op::Leak, vec![first.op], ANY),
            },
            "complex" | "real" | "imag" | "print" | "println" => {
                return Val::constant(Value::UNKNOWN, FLOAT);
            }
            _ => return self.primitive(name, values),
        };
        Val::new(self.compute(op, ins), ty)
    }

    pub(super) fn length(&mut self, len: bool, of: Val) -> Operand {
        let ty = if let Type::Pointer(to) = self.shape(of.ty) { to } else { of.ty };
        match (self.shape(ty), of.op) {
            (Type::Array(len, _), _) => len.try_into().map_or(Val::UNKNOWN.op, int),
            (_, Operand::Const(Value::Text(text))) => int(self.program.texts[text].len() as i64),
            _ => self.compute(if len { Op::Len } else { Op::Cap }, [of.op]),
        }
    }

    fn primitive(&mut self, name: &str, values: &[Val]) -> Val {
        let ins = || values.iter().map(|value| value.op);
        let op = match name {
            "lock" => {
                self.emit(Op::Lock(LockOp::Lock), ins(), []);
                Op::Lock(LockOp::Drain)
            }
            "expire" => {
                self.communicate((values[0], None, self.cx.site), true);
                return Val::UNKNOWN;
            }
            "unlock" => Op::Lock(LockOp::Unlock),
            "rlock" => Op::Lock(LockOp::ReadLock),
            "runlock" => Op::Lock(LockOp::ReadUnlock),
            "trylock" => Op::TryLock(LockOp::Lock),
            "tryrlock" => Op::TryLock(LockOp::ReadLock),
            "add" => Op::Add,
            "wait" => Op::Wait,
            "step" => Op::Step,
            "fire" => Op::Fire,
            "arm" => Op::Arm(Timer::Once),
            "repeat" => Op::Arm(Timer::Repeating),
            "disarm" => Op::Arm(Timer::Off),
            "exit" => Op::Exit,
            "goexit" => Op::Goexit,
            "catchexit" => Op::Recover { goexit: true },
            "detach" => Op::Detach,
            "begintest" => Op::BeginTest,
            "unknown" => Op::Leak,
            "known" => Op::Known,
            "either" => Op::Either,
            "processors" => return Val::new(self.compute(Op::Processors, []), INT),
            _ => return Val::UNKNOWN,
        };
        Val::new(self.compute(op, ins()), BOOL)
    }
}
