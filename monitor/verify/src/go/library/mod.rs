//! Models of the parts of Go's standard library that synchronise, written in Go.
//!
//! A model runs without interruption from one synchronising operation to the next. It may use the
//! machine's own operations as if they were built in: see `Compiler::primitive`. Whatever a model
//! does not declare is code that is not in view.

use crate::go::value::Unread;

/// The source of the model of the package at `path`. Timers have `stale` ticks before Go 1.23.
pub(crate) fn source(path: &str, stale: bool) -> Option<String> {
    let text = match path {
        "context" | "golang.org/x/net/context" => include_str!("context.go"),
        "errors" => include_str!("errors.go"),
        "fmt" => "package fmt\nimport \"errors\"",
        "golang.org/x/sync/errgroup" => include_str!("errgroup.go"),
        "golang.org/x/sync/semaphore" => include_str!("semaphore.go"),
        "golang.org/x/sync/singleflight" => include_str!("singleflight.go"),
        "github.com/stretchr/testify/assert" => {
            concat!("package assert\n", include_str!("testify.go"))
        }
        "github.com/stretchr/testify/require" => {
            concat!("package require\n", include_str!("testify.go"))
        }
        "io" => include_str!("io.go"),
        "iter" => include_str!("iter.go"),
        "log" => include_str!("log.go"),
        "maps" => include_str!("maps.go"),
        "math" => include_str!("math.go"),
        "os" => "package os\nfunc Exit(int) { exit() }",
        "runtime" => include_str!("runtime.go"),
        "slices" => include_str!("slices.go"),
        "sync" => include_str!("sync.go"),
        "sync/atomic" => return Some(atomic()),
        "testing" => include_str!("testing.go"),
        "time" => return Some(format!("{}\nconst stale = {stale}", include_str!("time.go"))),
        _ => return None,
    };
    Some(text.to_owned())
}

/// Whether the model of the package at `path` has everything in it that can wait or call back.
pub(crate) fn is_whole(path: &str) -> bool {
    ["context", "sync", "sync/atomic", "testing", "time"].contains(&path)
        || path.starts_with("golang.org/")
}

/// Whether a function makes something on which the program's own goroutines wait for one another.
pub(crate) fn lacks_model(path: &str, name: &str) -> bool {
    matches!((path, name), ("io" | "net" | "os", "Pipe") | ("iter", "Pull" | "Pull2"))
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
        "strings" | "bytes" => ["Join", "Equal", "Contains", "Compare"].contains(&name),
        "slices" => name == "Equal",
        "unsafe" => ["Sizeof", "Alignof", "Offsetof"].contains(&name),
        _ => false,
    }
}

/// The packages, and those below them, that only compute, print or use files.
const SELF_CONTAINED: &str = "bytes cmp container context crypto/md5 crypto/sha1 crypto/sha256 \
    encoding/base64 encoding/hex encoding/json errors flag fmt hash log maps math net/url os path \
    reflect regexp runtime slices sort strconv strings sync testing time unicode unsafe \
    github.com/stretchr/testify/assert github.com/stretchr/testify/require";
/// Their functions and methods that may wait for something else all the same.
const WAITING: &str = "Call Decode Encode Fscan Fscanf Fscanln More Read ReadFrom Recv Scan Scanf Scanln \
    Select Send Token Wait WriteTo";

/// What is known of the unread function or method `name`, from the package at `path` if that is known.
pub(crate) fn unread(path: &str, name: &str) -> Option<Unread> {
    let within =
        |top: &str| path.strip_prefix(top).is_some_and(|it| it.is_empty() || it.starts_with('/'));
    let exits = ["Exit", "Exitf", "Exitln", "Die", "Abort", "FailNow", "CheckErr"];
    if name.starts_with("Fatal") || name.starts_with("Panic") || exits.contains(&name) {
        Some(Unread::MayExit)
    } else if within("math/rand") || path == "time" && ["Now", "Since", "Until"].contains(&name) {
        Some(Unread::Draws)
    } else {
        let is_contained = SELF_CONTAINED.split(' ').any(within) && !within("os/exec");
        let returns = is_contained && !WAITING.split(' ').any(|it| it == name);
        (returns || ["Error", "String"].contains(&name)).then_some(Unread::Returns)
    }
}
