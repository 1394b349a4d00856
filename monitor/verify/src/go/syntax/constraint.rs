//! Which files of a folder belong to the package, as `go test` chooses them on linux/amd64.

const SYSTEMS: &str = "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd \
                       openbsd plan9 solaris wasip1 windows zos";
const PROCESSORS: &str = "386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le \
                          riscv64 s390x sparc64 wasm";

/// Whether the file called `name` is part of its package on linux/amd64, going by that name and
/// by any `//go:build` line, or else any older `// +build` lines.
pub(crate) fn is_built(name: &str, text: &str) -> bool {
    let Some(stem) = name.strip_suffix(".go").filter(|_| !name.starts_with(['.', '_'])) else {
        return false;
    };
    let mut words: Vec<&str> = stem.trim_end_matches("_test").split('_').skip(1).collect();
    for known in [PROCESSORS, SYSTEMS] {
        let word = words.pop_if(|word| known.split(' ').any(|name| name == *word));
        if word.is_some_and(|word| !holds(word)) {
            return false;
        }
    }
    let lines = text.trim_start_matches('\u{feff}').lines();
    let header = lines.take_while(|line| !line.starts_with("package "));
    if let Some(constraint) = header.clone().find_map(|line| line.strip_prefix("//go:build ")) {
        return evaluate(constraint);
    }
    let mut old = header.filter_map(|line| line.strip_prefix("// +build "));
    old.all(|line| line.split_whitespace().any(|all| evaluate(&all.replace(',', "&&"))))
}

fn holds(tag: &str) -> bool {
    ["linux", "unix", "amd64", "gc", "cgo"].contains(&tag) || tag.starts_with("go1.")
}

fn evaluate(constraint: &str) -> bool {
    // For each open bracket: whether an earlier alternative held, whether this one holds so far,
    // and whether the next operand is negated.
    const FRESH: (bool, bool, bool) = (false, true, false);
    let (mut outer, mut level) = (Vec::new(), FRESH);
    let spaced = constraint.replace("&&", " ").replace("||", " | ").replace('!', " ! ");
    for word in spaced.replace('(', " ( ").replace(')', " ) ").split_whitespace() {
        match word {
            "!" => level.2 ^= true,
            "|" => level = (level.0 || level.1, true, false),
            "(" => outer.push(std::mem::replace(&mut level, FRESH)),
            _ => {
                let value = if word == ")" { level.0 || level.1 } else { holds(word) };
                if word == ")" {
                    level = outer.pop().unwrap_or(FRESH);
                }
                level = (level.0, level.1 && value != level.2, false);
            }
        }
    }
    level.0 || level.1
}
