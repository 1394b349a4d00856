//! What `fmt` does with its arguments: it calls their methods, and wraps errors.

use super::types::{ANY, ERROR, Type};
use super::{Compiler, Val, func};
use crate::go::code::{Op, Ty};
use crate::go::value::Value;
use gosyn::ast::Expression as E;
use rustc_hash::FxHashSet;

/// The verb for each argument of a literal format, after one for the format itself.
fn verbs(format: &E) -> Option<String> {
    let E::BasicLit(format) = format else { return None };
    let specs = format!("%s{}", format.value.replace("%%", ""));
    let verb = |spec: &str| spec.chars().find(|&c| c.is_alphabetic() || "#*[".contains(c));
    // With `*` or `[1]`, verbs and arguments do not pair off.
    Some(String::from_iter(specs.split('%').filter_map(verb))).filter(|it| !it.contains(['*', '[']))
}

impl<'a> Compiler<'a> {
    /// Prints `values`, as far as the verbs of the `format`, which is the first of them, call for
    /// their methods. Gives those that have `%w`, if the verbs are known.
    pub(super) fn format(&mut self, values: Vec<Val>, format: Option<&E>) -> Option<Vec<Val>> {
        let verbs = format.and_then(verbs);
        let verb = |index| verbs.as_ref().and_then(|verbs| verbs.chars().nth(index));
        let mut wrapped = Vec::new();
        for (index, value) in values.into_iter().enumerate() {
            wrapped.extend((verb(index) == Some('w')).then_some(value));
            let (parts, is_open) = self.printed_parts(value.ty);
            let has_methods = is_open || !parts.is_empty();
            if has_methods && verb(index).is_none_or(|verb| "svqxXw".contains(verb)) {
                let boxed = self.coerce(value, ANY);
                self.emit(Op::Show, [boxed.op], []);
            }
        }
        verbs.map(|_| wrapped)
    }

    /// The result of `fmt.Errorf`.
    pub(super) fn formatted_error(&mut self, wrapped: Option<Vec<Val>>) -> Val {
        let Some((wrapped, (wrap, _))) = wrapped.zip(self.model_function("errors", "errorf"))
        else {
            return Val::constant(Value::NON_NIL, ERROR);
        };
        let ty = self.types.list.add(Type::Slice(ERROR));
        let list = self.list(wrapped, ty);
        Val::new(self.compute(Op::Call, [func(wrap), list.op]), ERROR)
    }

    /// The types within `ty`, itself included, that print themselves, each with its method. Also
    /// whether there is an interface among them, which may hold any such type.
    pub(super) fn printed_parts(&mut self, ty: Ty) -> (Vec<(Ty, &'a str)>, bool) {
        let (mut parts, mut is_open) = (Vec::new(), false);
        let (mut pending, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(part) = pending.pop().filter(|_| seen.len() < 256) {
            if !seen.insert(part) {
                continue;
            }
            let names = self.method_names(part).0;
            let own = ["Format", "Error", "String"].into_iter().find(|name| names.contains(name));
            match (self.shape(part), own) {
                (Type::Interface(_) | Type::Unseen(..), _) => is_open = true,
                (_, Some(name)) => parts.push((part, name)),
                // Further down, a pointer is printed as its address.
                (Type::Pointer(to), _) if part == ty => pending.push(to),
                (Type::Slice(of) | Type::Array(_, of), _) => pending.push(of),
                (Type::Map(key, of), _) => pending.extend([key, of]),
                (Type::Struct(fields), _) => {
                    let exported =
                        fields.iter().filter(|it| it.name.starts_with(char::is_uppercase));
                    pending.extend(exported.map(|field| field.ty));
                }
                _ => {}
            }
        }
        (parts, is_open)
    }
}
