//! Things that can be assigned to, and what happens to a value on its way into one.

use super::builder::Local;
use super::types::Type;
use super::{Compiler, Job, Key, Val, int};
use crate::go::code::{Methods, Op, Operand, Reg, Ty};
use crate::go::value::Value;
use std::collections::hash_map::Entry;

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub at: At,
    pub ty: Ty,
}

#[derive(Clone, Copy)]
pub(super) enum At {
    /// A variable in a register, or the part of it at an offset.
    Register(Key, Reg, Option<u16>),
    Memory(Operand),
    /// A map and a key.
    Entry(Operand, Operand),
    /// A mere value. What is stored here goes out of view.
    Nowhere(Operand),
    Blank,
}

impl From<Val> for Place {
    fn from(value: Val) -> Place {
        Place { at: At::Nowhere(value.op), ty: value.ty }
    }
}

impl Compiler<'_> {
    pub(super) fn local(&mut self, local: Local) -> Place {
        let reg = self.register_of(local);
        let at = if local.boxed {
            At::Memory(Operand::Reg(reg))
        } else {
            At::Register(local.key, reg, None)
        };
        Place { at, ty: local.ty }
    }

    pub(super) fn zero(&mut self, ty: Ty) -> Val {
        match self.cells(ty) {
            cells if cells.len() == 1 => Val::constant(cells[0], ty),
            cells => Val::new(self.compute(Op::Zero(cells), []), ty),
        }
    }

    pub(super) fn load(&mut self, place: Place) -> Val {
        let width = self.width(place.ty);
        let op = match place.at {
            At::Register(_, reg, None) => Operand::Reg(reg),
            At::Register(_, reg, Some(offset)) => {
                self.compute(Op::Extract(offset, width), [Operand::Reg(reg)])
            }
            At::Memory(pointer) => self.compute(Op::Load(width), [pointer]),
            At::Entry(map, key) => {
                let zero = self.cells(place.ty);
                self.compute(Op::Lookup(zero), [map, key])
            }
            At::Nowhere(op) => op,
            At::Blank => Val::UNKNOWN.op,
        };
        Val::new(op, place.ty)
    }

    pub(super) fn store(&mut self, place: Place, value: Val) {
        if let At::Blank = place.at {
            return;
        }
        let value = self.coerce(value, place.ty).op;
        match place.at {
            At::Register(key, reg, None) => {
                self.note_usage(key, |usage| usage.assigned = true);
                self.emit(Op::Move, [value], [reg]);
            }
            At::Register(..) | At::Memory(_) => {
                let pointer = self.address(place).op;
                self.emit(Op::Store, [pointer, value], []);
            }
            At::Entry(map, key) => self.emit(Op::Insert, [map, key, value], []),
            At::Nowhere(unknown) => self.emit(Op::Store, [unknown, value], []),
            At::Blank => {}
        }
    }

    /// A pointer to `place`, or to a copy of what is no variable.
    pub(super) fn address(&mut self, place: Place) -> Val {
        let pointer = match place.at {
            At::Memory(pointer) => pointer,
            // The function will be compiled again, with this variable in memory.
            At::Register(key, ..) => {
                self.note_usage(key, |usage| usage.addressed = true);
                Val::UNKNOWN.op
            }
            _ => {
                let (value, width) = (self.load(place), self.width(place.ty));
                self.compute(Op::New(width), [value.op])
            }
        };
        Val::new(pointer, self.pointer_to(place.ty))
    }

    pub(super) fn dereference(&mut self, pointer: Val) -> Place {
        match self.shape(pointer.ty) {
            Type::Pointer(ty) => Place { at: At::Memory(pointer.op), ty },
            _ => self.look_into(pointer, int(0)).into(),
        }
    }

    /// What `index` selects in `whole`, whose type is not known.
    pub(super) fn look_into(&mut self, whole: Val, index: Operand) -> Val {
        let home = self.unseen_home(whole.ty);
        Val::new(self.compute(Op::Leak, [whole.op, index]), self.unseen_type(home, ""))
    }

    /// The part of the struct `whole` that has type `ty` and starts at `offset`.
    pub(super) fn part(&mut self, whole: Place, offset: u16, ty: Ty) -> Place {
        let width = self.width(ty);
        let at = match whole.at {
            At::Register(key, reg, outer) => {
                At::Register(key, reg, Some(outer.unwrap_or(0) + offset))
            }
            At::Memory(pointer) => At::Memory(self.compute(Op::Offset(offset, width), [pointer])),
            _ => {
                let value = self.load(whole);
                At::Nowhere(self.compute(Op::Extract(offset, width), [value.op]))
            }
        };
        Place { at, ty }
    }

    /// `value` as it is assigned to something of type `to`.
    pub(super) fn coerce(&mut self, value: Val, to: Ty) -> Val {
        let concrete =
            !matches!(self.shape(value.ty), Type::Interface(_) | Type::Unseen(..) | Type::Nil);
        let boxes = match self.shape(to) {
            Type::Float(_) => return Val::constant(Value::UNKNOWN, to),
            Type::Interface(_) => concrete,
            // An unseen type that accepts a type with methods can only be an interface.
            Type::Unseen(..) => concrete && !self.method_names(value.ty).0.is_empty(),
            _ => false,
        };
        if !boxes {
            return Val::new(value.op, to);
        }
        if let Entry::Vacant(slot) = self.program.methods.entry(value.ty) {
            slot.insert(Methods::default());
            self.jobs.push(Job::Methods(value.ty));
        }
        Val::new(self.compute(Op::Box(value.ty), [value.op]), to)
    }
}
