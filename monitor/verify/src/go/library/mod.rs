//! Models of the parts of Go's standard library that synchronise, written in Go.
//!
//! A model runs without interruption from one synchronising operation to the next. It may use the
//! machine's own operations as if they were built in: see `Compiler::primitive`. Whatever a model
//! does not declare is code that is not in view.

/// The source of the model of the package at `path`.
pub(crate) fn source(path: &str) -> Option<String> {
    let text = match path {
        "context" | "golang.org/x/net/context" => include_str!("context.go"),
        "errors" => include_str!("errors.go"),
        "golang.org/x/sync/errgroup" => include_str!("errgroup.go"),
        "io" => include_str!("io.go"),
        "iter" => include_str!("iter.go"),
        "log" => include_str!("log.go"),
        "os" => "package os\nfunc Exit(int) { exit() }",
        "runtime" => "package runtime\nfunc Goexit() { goexit() }\nfunc KeepAlive(any) {}",
        "sync" => include_str!("sync.go"),
        "sync/atomic" => return Some(atomic()),
        "testing" => include_str!("testing.go"),
        "time" => include_str!("time.go"),
        _ => return None,
    };
    Some(text.to_owned())
}

/// The second half of `atomic.go` is repeated for each type of integer.
fn atomic() -> String {
    let (head, each) =
        include_str!("atomic.go").split_once("// For each integer.").unwrap_or_default();
    let names = ["Int32", "Int64", "Uint32", "Uint64", "Uintptr"];
    let copies =
        names.map(|name| each.replace("Integer", name).replace("integer", &name.to_lowercase()));
    head.to_owned() + &copies.concat()
}

/// For a function that only formats its arguments, how many come before those.
pub(crate) fn formats(path: &str, name: &str) -> Option<usize> {
    let stem = name.trim_end_matches("ln").trim_end_matches('f');
    match (path, stem) {
        ("fmt", "Print" | "Sprint" | "Error") | ("log", "Print" | "Fatal" | "Panic") => Some(0),
        ("testing", "Log" | "Error" | "Fatal" | "Skip") => Some(0),
        ("fmt", "Fprint") => Some(1),
        _ => None,
    }
}

/// Whether a function neither keeps, changes nor calls anything that it is given.
pub(crate) fn only_reads(path: &str, name: &str) -> bool {
    match path {
        "reflect" => ["DeepEqual", "TypeOf"].contains(&name),
        "errors" => name == "Is",
        "strings" | "bytes" => ["Join", "Equal", "Contains", "Compare"].contains(&name),
        "slices" => ["Equal", "Contains", "Index"].contains(&name),
        "unsafe" => ["Sizeof", "Alignof", "Offsetof"].contains(&name),
        _ => false,
    }
}
