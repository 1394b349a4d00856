//! Values in interfaces: their methods, assertions on them, and what printing them calls.

use super::run::{Flow, Run};
use super::state::Rest;
use crate::go::code::{Cause, FuncId, Target};
use crate::go::value::Value;
use crate::graph::reachable;

impl Run<'_, '_> {
    pub(super) fn method(&self, value: Value, name: &str) -> Option<Value> {
        let Value::Boxed(object, ty) = value else { return None };
        Some(Value::Func(object, self.machine.program.methods[&ty].by_name.get(name)?.0))
    }

    /// The value and whether it is one, or `None` if it surely is not.
    pub(super) fn assert(&self, value: Value, target: &Target) -> Option<[Value; 2]> {
        match (value, target) {
            (Value::Nil, _) => None,
            (Value::Boxed(object, ty), &Target::Exactly(wanted)) => {
                (ty == wanted).then(|| [self.state.contents(object)[0], Value::Bool(true)])
            }
            (Value::Boxed(_, ty), Target::Having { methods, partial }) => {
                let own = &self.machine.program.methods[&ty];
                let has = |(name, ty): &(_, _)| own.by_name.get(name).is_some_and(|it| it.1 == *ty);
                let has_all = methods.iter().all(has);
                let holds = if has_all && !partial { Value::Bool(true) } else { Value::UNKNOWN };
                (has_all || own.partial).then_some([value, holds])
            }
            _ => Some([value, value.blur()]),
        }
    }

    /// The method that `fmt` calls to print `value`, if it synchronises. Those of its parts are not
    /// followed, so the goroutine halts if one of them may.
    pub(super) fn printer(&self, value: Value) -> Flow<Option<Value>> {
        let program = self.machine.program;
        let synchronises = |id: FuncId| program.function(id).synchronises;
        let own = |value| self.method(value, "Error").or_else(|| self.method(value, "String"));
        if let Some(method @ Value::Func(object, id)) = own(value) {
            let is_nil = self.state.contents(object) == [Value::Nil];
            return Ok((synchronises(id) && !is_nil).then_some(method));
        }
        let inside = |part: Value| match part.object() {
            Some(id) if own(part).is_none() && !matches!(part, Value::Func(..)) => {
                self.state.contents(id).to_vec()
            }
            _ => Vec::new(),
        };
        let is_risky = |part: Value| match (part, own(part)) {
            (_, Some(Value::Func(_, id))) => synchronises(id),
            (Value::Boxed(_, ty), _) => {
                program.methods[&ty].printers.iter().any(|&id| synchronises(id))
            }
            _ => false,
        };
        if reachable([value], inside).into_iter().any(is_risky) {
            return Err(Rest::Halt(Cause::Printed));
        }
        Ok(None)
    }
}
