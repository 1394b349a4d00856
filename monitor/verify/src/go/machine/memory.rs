//! Structs, pointers, and the equality of values.

use super::run::{Flow, Run, Values};
use super::state::{ObjectKind, Rest};
use crate::go::code::{Cause, GlobalId};
use crate::go::value::{ObjectId, Value};
use smallvec::smallvec;
use std::ops::Range;

/// Values that are nested deeper than this may or may not be equal.
const EQUAL_DEPTH: usize = 4;

impl Run<'_, '_> {
    /// The `width` cells of `value`.
    pub(super) fn spread(&self, value: Value, width: u16) -> Values {
        match value {
            _ if width == 1 => smallvec![value],
            Value::Tuple(id) if self.state.object(id).len == u32::from(width) => {
                self.state.contents(id).into()
            }
            _ => smallvec![value.blur(); width.into()],
        }
    }

    /// The value that has these cells.
    pub(super) fn gather(&mut self, cells: &[Value]) -> Value {
        match *cells {
            [] => Value::Nil,
            [only] => only,
            _ => Value::Tuple(self.state.allocate(ObjectKind::Fixed, 0, cells)),
        }
    }

    pub(super) fn extract(&mut self, whole: Value, offset: u16, width: u16) -> Value {
        let Value::Tuple(id) = whole else {
            let is_all = width == 1 && offset == 0 && whole != Value::NON_NIL;
            return if is_all { whole } else { whole.blur() };
        };
        let part = self.state.contents(id).get(cells(offset, width)).map(Values::from);
        part.map_or(Value::UNKNOWN, |part| self.gather(&part))
    }

    pub(super) fn global(&self, global: GlobalId) -> Value {
        let found = self.machine.scope.globals.binary_search(&global);
        found.map_or(Value::UNKNOWN, |id| {
            Value::Pointer(id as ObjectId, 0, self.state.objects[id].len as u16)
        })
    }

    pub(super) fn offset(&self, pointer: Value, offset: u16, width: u16) -> Flow<Value> {
        Ok(match pointer {
            Value::Nil => return Err(Rest::Panic),
            Value::Pointer(object, start, whole) if offset + width <= whole => {
                Value::Pointer(object, start + offset, width)
            }
            Value::Somewhere(..) | Value::Escaped(..) => pointer,
            _ => pointer.blur(),
        })
    }

    /// Waits for a turn if another goroutine could notice the order. A goroutine that is followed
    /// alone cannot know such memory, and gets what to use in its place.
    pub(super) fn access(
        &mut self,
        id: ObjectId,
        range: Range<usize>,
        writes: bool,
    ) -> Flow<Option<Value>> {
        let contended = self.touch(id, range.clone(), writes);
        if contended && self.machine.precision.alone {
            let program = self.machine.program;
            let (whole, kind) = (self.state.contents(id), self.state.object(id).kind);
            if self.carries_sync(if kind == ObjectKind::Variable { &whole[range] } else { whole }) {
                return Err(Rest::Halt(Cause::Shared));
            }
            return Ok(Some(Value::Widened(self.thread().own_pc(program))));
        }
        if contended && !self.state.threads[self.current].in_library(self.machine.program) {
            self.turn()?;
        }
        self.use_array(id, false).map(|()| None)
    }

    /// Whether any of these cells is shared, and of a class that is written while it is.
    pub(super) fn touch(&self, id: ObjectId, range: Range<usize>, writes: bool) -> bool {
        let object = self.state.object(id);
        if !object.shared {
            return false;
        }
        let mut contended = false;
        for offset in if object.kind == ObjectKind::Variable { range } else { 0..1 } {
            let class = (object.origin, offset as u16);
            if self.machine.precision.written.contains(&class) {
                contended = true;
            } else if writes {
                self.machine.notes.written.borrow_mut().insert(class);
                self.machine.notes.outdate();
            }
        }
        contended
    }

    pub(super) fn load(&mut self, pointer: Value, width: u16) -> Flow<Value> {
        match pointer {
            Value::Nil => Err(Rest::Panic),
            Value::Pointer(object, start, whole) if whole == width => {
                let unknowable = self.access(object, cells(start, width), false)?;
                let cells = Values::from(&self.state.contents(object)[cells(start, width)]);
                Ok(unknowable.unwrap_or_else(|| self.gather(&cells)))
            }
            Value::Escaped(..) => Ok(pointer),
            _ => Ok(pointer.blur()),
        }
    }

    pub(super) fn store(&mut self, pointer: Value, value: Value) -> Flow {
        let (object, start, new) = match pointer {
            Value::Nil => return Err(Rest::Panic),
            Value::Pointer(object, start, width) => (object, start, self.spread(value, width)),
            Value::Somewhere(object, start, width) => {
                (object, start, self.spread(Value::UNKNOWN, width))
            }
            _ => return self.escape(&[value]),
        };
        if self.access(object, cells(start, new.len() as u16), true)?.is_none() {
            self.write(object, start.into(), &new)?;
        } else if self.carries_sync(&new) {
            return Err(Rest::Halt(Cause::Shared));
        }
        Ok(())
    }

    /// A test has shown the variable at `pointer` to be `known`. That holds for later tests too,
    /// unless another goroutine may have changed it since it was read.
    pub(super) fn assume(&mut self, pointer: Value, known: Value) -> Value {
        if let Value::Pointer(object, start, 1) = pointer
            && self.state.contents(object)[usize::from(start)] == Value::UNKNOWN
            && !self.touch(object, cells(start, 1), false)
        {
            let cell = &mut self.state.contents_mut(object)[usize::from(start)];
            *cell = known.tagged(cell.tag());
        }
        pointer
    }

    /// Overwrites cells. What goes into one that is out of view goes out of view too.
    pub(super) fn write(&mut self, object: ObjectId, start: usize, new: &[Value]) -> Flow {
        self.use_array(object, true)?;
        if self.state.object(object).shared {
            self.state.share(new.iter().copied());
        }
        let mut lost = Values::new();
        for (cell, &value) in self.state.contents_mut(object)[start..].iter_mut().zip(new) {
            match cell {
                Value::Escaped(..) => lost.push(value),
                _ => *cell = value.copy(),
            }
        }
        self.escape(&lost)
    }

    /// True, false or unknown.
    pub(super) fn equal(&self, a: Value, b: Value, depth: usize) -> Value {
        use Value::{Bool, Boxed, Nil, NonNil, Pointer, Somewhere, Tuple};
        let same_contents = |a, b| {
            let mut verdict = if depth < EQUAL_DEPTH { Bool(true) } else { return Value::UNKNOWN };
            for (&a, &b) in self.state.contents(a).iter().zip(self.state.contents(b)) {
                match self.equal(a, b, depth + 1) {
                    Bool(true) => {}
                    Bool(false) => return Bool(false),
                    unknown => verdict = unknown,
                }
            }
            verdict
        };
        match (a, b) {
            (Nil, NonNil(_)) | (NonNil(_), Nil) => Bool(false),
            _ if a.is_unknown() || b.is_unknown() => a.blur_with(b),
            (Nil, _) | (_, Nil) => Bool(a == b),
            (Boxed(_, a), Boxed(_, b)) if a != b => Bool(false),
            (Boxed(a, _), Boxed(b, _)) | (Tuple(a), Tuple(b)) => same_contents(a, b),
            (Pointer(a, at, _), Pointer(b, other, _)) => Bool((a, at) == (b, other)),
            (Somewhere(..), _) => Value::UNKNOWN,
            _ if std::mem::discriminant(&a) == std::mem::discriminant(&b) => Bool(a == b),
            _ => Value::UNKNOWN,
        }
    }
}

pub(super) fn cells(start: u16, width: u16) -> Range<usize> {
    usize::from(start)..usize::from(start) + usize::from(width)
}
