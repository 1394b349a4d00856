//! Which types a value may be taken from.
//!
//! A `Serialize` can take a lock before it calls its serializer, as that of a `Mutex` does, and of a
//! `transparent` struct round one. The sender may hold that lock. So a type is judged by its name,
//! before any of its code runs, and one that is not known here needs the program's word.

/// Their `Serialize` is that of the type inside, with no call to the serializer between.
const POINTERS: [&str; 7] = [
    "&mut ",
    "&",
    "alloc::boxed::Box<",
    "alloc::sync::Arc<",
    "alloc::rc::Rc<",
    "alloc::borrow::Cow<",
    "'_, ",
];
/// Theirs takes no lock, and hands each part to the serializer, which judges that in turn.
const PLAIN: [&str; 15] = [
    "alloc::string::",
    "serde_json::",
    "alloc::vec::",
    "core::option::",
    "core::result::",
    "alloc::collections::",
    "std::collections::",
    "core::time::",
    "std::time::",
    "std::path::",
    "std::ffi::",
    "core::net::",
    "core::ops::range::",
    "core::num::nonzero::",
    "core::marker::",
];
/// These hold shared mutable state. Even if it can be read, it may have changed when the message arrives.
const SHARED: [&str; 4] = ["std::sync::", "core::sync::", "core::cell::", "lock_api::"];

/// Why the type with this `name` is left out, if it is.
#[inline(always)]
pub(super) fn objection(name: &str, is_trusted: bool) -> Option<&'static str> {
    // For a number the compiler drops the whole test. No path is as short as `u64`.
    let is_number = name.len() <= 3 || matches!(name, "usize" | "isize" | "u128" | "i128");
    if is_number { None } else { judge(name, is_trusted) }
}

fn judge(mut name: &str, is_trusted: bool) -> Option<&'static str> {
    while let Some(inner) = POINTERS.iter().find_map(|pointer| name.strip_prefix(pointer)) {
        name = inner;
    }
    let is_in = |modules: &[&str]| modules.iter().any(|module| name.starts_with(module));
    // A tuple, an array and a slice have no path of their own either.
    let is_primitive = || name.starts_with(['(', '[']) || !name.contains(':');
    if is_in(&PLAIN) || is_primitive() {
        None
    } else if is_in(&SHARED) {
        Some("a lock, a cell or an atomic")
    } else {
        (!is_trusted).then_some("a field without `#[message(serialize)]`")
    }
}
