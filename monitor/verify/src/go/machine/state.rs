//! A state: goroutines, and the objects that they can reach.

use crate::go::code::{Cause, FuncId, Instruction, Op, Operand, Pc, Program, Site, Timer};
use crate::go::value::{ObjectId, Value};
use crate::threads::{Label, UNLABELLED};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub threads: Vec<Thread>,
    pub objects: Vec<Object>,
    /// The cells of all objects. One that grows moves to the end.
    pub cells: Vec<Value>,
    /// Whether an exit or a panic has ended the run. What follows only shows who would have been
    /// released without it: see `ending`.
    pub is_over: bool,
    /// Whether a goroutine other than the entry's may have been about to exit.
    pub has_server: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Thread {
    pub frames: SmallVec<[Frame; 4]>,
    /// Those of each frame, one frame after another.
    #[serde(with = "sparse")]
    pub registers: Vec<Value>,
    pub rest: Rest,
    pub flags: Flags,
    #[serde(skip)]
    pub label: Label,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Flags {
    /// It is the goroutine that a liveness question is about.
    pub watched: bool,
    /// It must end once the test has.
    pub in_test: bool,
    /// Its `WaitGroup` has come down to zero, and its `Wait` has yet to return.
    pub woken: bool,
    /// It is making its deferred calls before a panic ends the run.
    pub dying: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub function: FuncId,
    /// The instruction to run, or the call that has yet to return.
    pub pc: Pc,
    /// Where its registers start.
    pub base: u32,
    pub unwinding: Unwinding,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Unwinding {
    No,
    Panic,
    Goexit,
}

/// Why a goroutine stands where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Rest {
    /// It has only run for long enough.
    Ready,
    /// Its instruction touches what others can reach.
    Turn,
    /// Its instruction can go so many ways.
    Choice(u32),
    /// It ends the whole run, whenever it likes.
    Exit,
    /// The same by a panic that it will not recover.
    Panic,
    Halt(Cause),
    /// It is in an unread call that never returns.
    Hung,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Object {
    pub kind: ObjectKind,
    /// The instruction that made it, if it can change.
    pub origin: Pc,
    /// In a reduced state it follows from the objects before.
    #[serde(skip)]
    pub start: u32,
    pub len: u32,
    /// Whether more than one goroutine can reach it.
    pub shared: bool,
    #[serde(skip)]
    pub label: Label,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum ObjectKind {
    /// The parts of a value, which never change.
    Fixed,
    Variable,
    Array(Room),
    /// Its cells are keys and values in turn. Once it is `lost` it has none, and may hold anything.
    Map {
        data: bool,
        lost: bool,
    },
    /// Its cells are its messages.
    Channel(Channel),
}

/// Whether Go may have given an array more room than it has here: see `alias`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Room {
    Exact,
    Spare,
    /// `append` has copied it. Two more cells say from which offset, and point at the copy.
    Outgrown,
    /// It is such a copy, and the old array has since been written or appended to.
    Stale,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Channel {
    /// `None` if it is unknown.
    pub capacity: Option<u32>,
    pub closed: bool,
    pub timer: Option<Timer>,
    /// The call that took it out of view.
    pub escaped: Option<Pc>,
}

/// Most registers are nil, so only the others are packed, each with its position, after the count.
mod sparse {
    use super::{Deserialize, SmallVec, Value};
    use serde::ser::SerializeSeq;

    pub fn serialize<S: serde::Serializer>(all: &[Value], to: S) -> Result<S::Ok, S::Error> {
        let mut used = (0_u32..).zip(all).filter(|it| !matches!(it.1, Value::Nil));
        let mut packed = to.serialize_seq(Some(1 + used.clone().count()))?;
        packed.serialize_element(&(all.len() as u32, Value::Nil))?;
        used.try_for_each(|register| packed.serialize_element(&register))?;
        packed.end()
    }

    pub fn deserialize<'d, D: serde::Deserializer<'d>>(from: D) -> Result<Vec<Value>, D::Error> {
        let packed = SmallVec::<[(u32, Value); 16]>::deserialize(from)?;
        let mut all = vec![Value::Nil; packed[0].0 as usize];
        packed[1..].iter().for_each(|&(position, value)| all[position as usize] = value);
        Ok(all)
    }
}

impl Thread {
    pub fn new(label: Label, in_test: bool) -> Thread {
        let flags = Flags { in_test, ..Flags::default() };
        Thread { frames: SmallVec::new(), registers: Vec::new(), rest: Rest::Ready, flags, label }
    }

    /// The operation that it is waiting its turn for.
    pub fn pending<'p>(&self, program: &'p Program) -> Option<&'p Op> {
        (self.rest == Rest::Turn).then(|| &self.instruction(program).op)
    }

    pub fn is_like(&self, other: &Thread) -> bool {
        (&self.frames, self.rest, self.flags, &self.registers)
            == (&other.frames, other.rest, other.flags, &other.registers)
    }

    pub fn frame(&self) -> Frame {
        *self.frames.last().expect("a goroutine with no frame has ended")
    }

    pub fn instruction<'p>(&self, program: &'p Program) -> &'p Instruction {
        program.at(self.frame().pc)
    }

    pub fn read(&self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(reg) => self.registers[(self.frame().base + reg) as usize],
            Operand::Const(value) => value,
        }
    }

    /// The operand at `index` of the instruction that it stands at.
    pub fn operand(&self, program: &Program, index: usize) -> Value {
        let operand = self.instruction(program).ins.get(index);
        operand.map_or(Value::UNKNOWN, |&operand| self.read(operand))
    }

    /// The innermost instruction of the user's own code, or else of the library's.
    pub fn own_pc(&self, program: &Program) -> Pc {
        let own = self.frames.iter().rfind(|frame| !program.function(frame.function).library);
        own.map_or(self.frame().pc, |frame| frame.pc)
    }

    pub fn site(&self, program: &Program) -> Site {
        program.at(self.own_pc(program)).site
    }

    pub fn in_library(&self, program: &Program) -> bool {
        program.function(self.frame().function).library
    }
}

impl Object {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

impl State {
    pub fn size(&self) -> usize {
        let (calls, registers) = self.threads.iter().fold((0, 0), |(calls, registers), thread| {
            (calls + thread.frames.len(), registers + thread.registers.len())
        });
        calls + self.objects.len() + (self.cells.len() + registers) / 16
    }

    pub fn object(&self, id: ObjectId) -> &Object {
        &self.objects[id as usize]
    }

    pub fn contents(&self, id: ObjectId) -> &[Value] {
        &self.cells[self.object(id).range()]
    }

    pub fn contents_mut(&mut self, id: ObjectId) -> &mut [Value] {
        let range = self.object(id).range();
        &mut self.cells[range]
    }

    pub fn allocate(&mut self, kind: ObjectKind, origin: Pc, cells: &[Value]) -> ObjectId {
        let object = Object { kind, origin, start: 0, len: 0, shared: false, label: UNLABELLED };
        self.objects.push(object);
        let id = self.objects.len() as ObjectId - 1;
        self.replace(id, cells);
        id
    }

    /// A copy of a cell that is out of view is merely unknown.
    pub fn replace(&mut self, id: ObjectId, cells: &[Value]) {
        let object = &mut self.objects[id as usize];
        (object.start, object.len) = (self.cells.len() as u32, cells.len() as u32);
        self.cells.extend(cells.iter().map(|cell| cell.copy()));
    }

    pub fn extend(&mut self, id: ObjectId, more: [Value; 2]) {
        let (object, start) = (&mut self.objects[id as usize], self.cells.len() as u32);
        self.cells.extend_from_within(object.range());
        self.cells.extend(more);
        (object.start, object.len) = (start, object.len + 2);
    }

    /// For an outgrown array, its own cells, the first that was copied, and a pointer to the copy.
    pub fn copy_of(&self, id: ObjectId) -> Option<(&[Value], usize, Value)> {
        let [ref own @ .., Value::Int(start), copy] = *self.contents(id) else { return None };
        let is_outgrown = self.object(id).kind == ObjectKind::Array(Room::Outgrown);
        is_outgrown.then_some((own, start as usize, copy))
    }

    pub fn channel(&self, value: Value) -> Option<(ObjectId, Channel)> {
        let Value::Channel(id) = value else { return None };
        let ObjectKind::Channel(channel) = self.object(id).kind else { return None };
        Some((id, channel))
    }

    /// The cell of the lock or the `WaitGroup` at `pointer`.
    pub fn sync_cell(&self, pointer: Value) -> Value {
        match pointer {
            Value::Pointer(object, offset, _) => {
                self.contents(object).get(offset as usize).copied().unwrap_or(Value::UNKNOWN)
            }
            other => other,
        }
    }

    pub fn set_word(&mut self, pointer: Value, new: u32) {
        let Value::Pointer(object, offset, _) = pointer else { return };
        if let Some(Value::Sync { word, .. }) = self.contents_mut(object).get_mut(offset as usize) {
            *word = new;
        }
    }

    /// Marks all that `values` lead to as shared.
    pub fn share(&mut self, values: impl IntoIterator<Item = Value>) {
        let mut pending: SmallVec<[ObjectId; 16]> =
            values.into_iter().filter_map(Value::object).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut self.objects[id as usize].shared, true) {
                self.contents(id)
                    .iter()
                    .filter_map(|it| it.object())
                    .for_each(|it| pending.push(it));
            }
        }
    }

    /// Whether `thread` is interchangeable with the one before it.
    pub fn repeats(&self, thread: usize) -> bool {
        thread > 0 && self.threads[thread].is_like(&self.threads[thread - 1])
    }
}
