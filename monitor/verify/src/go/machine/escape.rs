//! Values that reach code which is not in view.
//!
//! That code may change them at any time from then on. So data becomes unknown for good, and a
//! goroutine that needs such a channel or lock is followed no further. Nor is one that hands over
//! a function which synchronises, since nobody can say when or how often it will be called.

use super::memory::cells;
use super::run::{Flow, Run};
use super::state::{ObjectKind, Rest};
use crate::go::code::{Cause, FuncId, GlobalId, Op};
use crate::go::value::{Tag, Value};
use rustc_hash::FxHashSet;
use std::rc::Rc;

/// What unseen code could get at.
#[derive(Default)]
struct Exposure {
    /// The pointers, channels and maps through which it can change things.
    handles: Vec<Value>,
    has_sync: bool,
    has_callback: bool,
}

/// Whether anything can be reached through `value`.
fn leads_on(value: Value) -> bool {
    value.object().is_some() || matches!(value, Value::Func(..))
}

impl Run<'_, '_> {
    pub(super) fn escape(&mut self, values: &[Value]) -> Flow {
        if !values.iter().any(|&value| leads_on(value)) {
            return Ok(());
        }
        let exposure = self.expose(values);
        if exposure.has_callback {
            return Err(Rest::Halt(Cause::Callback));
        }
        self.mark_escaped(&exposure.handles);
        Ok(())
    }

    /// Whether `values` lead to anything that synchronises.
    pub fn carries_sync(&self, values: &[Value]) -> bool {
        let exposure = self.expose(values);
        exposure.has_sync || exposure.has_callback
    }

    fn expose(&self, values: &[Value]) -> Exposure {
        let (mut exposure, mut seen) = (Exposure::default(), FxHashSet::default());
        // Each value comes with whether it can be changed, or only looked at.
        let mut pending: Vec<(Value, bool)> = values.iter().map(|&value| (value, true)).collect();
        while let Some((value, open)) = pending.pop() {
            let value = match value {
                Value::Slice { object, start, cap, width, .. } => {
                    Value::Pointer(object, start, cap * width)
                }
                Value::Somewhere(object, start, width) => Value::Pointer(object, start, width),
                other => other,
            };
            exposure.has_sync |= open && matches!(value, Value::Sync { .. } | Value::Channel(_));
            if !leads_on(value) || !seen.insert((value, open)) {
                continue;
            }
            let callable: Vec<FuncId> = match value {
                Value::Func(_, id) => vec![id],
                Value::Boxed(_, ty) if self.machine.program.methods[&ty].inert => continue,
                Value::Boxed(_, ty) => {
                    let methods = self.machine.program.methods[&ty].by_name.iter();
                    let exported = methods.filter(|(name, _)| name.starts_with(char::is_uppercase));
                    exported.map(|(_, &(id, _))| id).collect()
                }
                _ => Vec::new(),
            };
            for id in callable {
                if self.machine.program.function(id).synchronises {
                    return Exposure { has_callback: true, ..exposure };
                }
                for (globals, open) in self.footprint(id).iter().zip([true, false]) {
                    pending.extend(globals.iter().map(|&global| (self.global(global), open)));
                }
            }
            let inside = match (value, value.object()) {
                (Value::Pointer(object, start, width), _) => {
                    pending.extend(self.state.copy_of(object).map(|it| (it.2, open)));
                    &self.state.contents(object)[cells(start, width)]
                }
                (_, Some(object)) => self.state.contents(object),
                _ => &[],
            };
            pending.extend(inside.iter().map(|&cell| (cell, open)));
            if open && matches!(value, Value::Pointer(..) | Value::Channel(_) | Value::Map(_)) {
                exposure.handles.push(value);
            }
        }
        exposure
    }

    fn footprint(&self, id: FuncId) -> Rc<[Vec<GlobalId>; 2]> {
        let program = self.machine.program;
        let mut known = self.machine.scope.footprints.borrow_mut();
        Rc::clone(known.entry(id).or_insert_with(|| {
            let mut functions = program.reach(&[id]);
            functions.retain(|&id| !program.function(id).initialises);
            Rc::new([false, true].map(|reads| {
                program.globals_of(&functions, |next| matches!(next, Op::Load(_)) == reads)
            }))
        }))
    }

    fn mark_escaped(&mut self, handles: &[Value]) {
        let call = self.state.threads[self.current].own_pc(self.machine.program);
        for &handle in handles {
            match handle {
                Value::Pointer(object, start, width) => {
                    self.touch(object, cells(start, width), true);
                    let kept = self.state.contents_mut(object)[cells(start, width)].iter_mut();
                    kept.filter(|cell| !matches!(cell, Value::Escaped(..)))
                        .for_each(|cell| *cell = Value::Escaped(call, Tag::default()));
                }
                Value::Map(object) => {
                    self.touch(object, 0..1, true);
                    self.state.objects[object as usize].kind =
                        ObjectKind::Map { data: true, lost: true };
                    self.state.replace(object, &[]);
                }
                _ => _ = self.change_channel(handle, |it| it.escaped = it.escaped.or(Some(call))),
            }
        }
    }
}
