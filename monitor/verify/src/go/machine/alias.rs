//! Arrays that `append` has outgrown.
//!
//! Go gives a growing array spare room, by a rule that changes with its version. So where `append`
//! copies an array here, Go may have gone on in the old one. That matters only once the two differ,
//! and a goroutine that could then tell them apart is followed no further.

use super::run::{Flow, Run};
use super::state::{ObjectKind, Rest, Room};
use crate::go::code::Cause;
use crate::go::value::{ObjectId, Value};

impl Run<'_, '_> {
    /// Notes that `append` has copied `old` to `new`.
    pub(super) fn outgrow(&mut self, old: Value, new: Value) -> Flow {
        let (Value::Slice { object, start, cap, width, .. }, Some(copy)) = (old, new.object())
        else {
            return Ok(());
        };
        let end = usize::from(start + cap * width);
        let last = self.state.copy_of(object).map_or(self.state.contents(object), |it| it.0).len();
        if end == last && self.state.object(object).kind != ObjectKind::Array(Room::Exact) {
            self.use_array(object, true)?;
            let link = Value::Pointer(copy, 0, self.state.object(copy).len as u16);
            if let ObjectKind::Array(room) = &mut self.state.objects[object as usize].kind {
                *room = Room::Outgrown;
                self.state.extend(object, [Value::Int(start.into()), link]);
            }
            if self.state.object(object).shared {
                self.state.share([link]);
            }
        }
        Ok(())
    }

    /// Halts if what is in object `id` depends on whether `append` had room.
    pub(super) fn use_array(&mut self, id: ObjectId, writes: bool) -> Flow {
        let mut in_doubt = self.state.object(id).kind == ObjectKind::Array(Room::Stale);
        let (mut at, mut copies) = (id, Vec::new());
        while let Some((own, start, Value::Pointer(copy, ..))) = self.state.copy_of(at) {
            let mut pairs = own[start..].iter().zip(self.state.contents(copy));
            in_doubt |= pairs.any(|(old, new)| old.copy() != new.copy());
            copies.push(copy);
            at = copy;
        }
        if in_doubt {
            return Err(Rest::Halt(Cause::Aliased));
        }
        if writes && !copies.is_empty() {
            for copy in copies {
                self.touch(copy, 0..1, true);
                self.state.objects[copy as usize].kind = ObjectKind::Array(Room::Stale);
            }
            let object = &mut self.state.objects[id as usize];
            (object.kind, object.len) = (ObjectKind::Array(Room::Spare), object.len - 2);
        }
        Ok(())
    }
}
