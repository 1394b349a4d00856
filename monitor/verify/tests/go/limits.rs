//! The limits of `docs/limits.md`, from both sides, and text that is no Go but parses.

use super::{parse, patient, program, verify};
use protoll_monitor::Verdict;
use protoll_verify::go::{Package, Sources};
use std::time::Duration;

fn refusal(text: &str) -> Option<String> {
    Package::parse(Sources::file("main.go", text), None).err().map(|error| error.to_string())
}

#[test]
fn deep_syntax_is_read_or_refused_without_overflowing_the_stack() {
    for (start, open, inner, close, most, limit) in [
        ("x := 1; x = ", "", "x", "\t+ x", 9_900, "10000 levels"),
        ("x := 1; x = ", "- ", "x", "", 9_900, "10000 levels"),
        ("var x any; x", "", "", ".f()", 4_900, "10000 levels"),
        ("x := 1; ", "if x := x; x > 0 {} else ", "{}", "", 9_900, "10000 levels"),
        ("_ = ", "(", "1", ")", 60, "limit of 64"),
        ("var _ ", "[]", "int", "", 60, "limit of 64"),
        ("", "{", "", "}", 60, "limit of 64"),
        ("", "for {", "", "}", 60, "limit of 64"),
    ] {
        let text = |levels| {
            let (open, close) = (open.repeat(levels), close.repeat(levels));
            format!("package main\nfunc main() {{ {start}{open}{inner}{close} }}")
        };
        assert_eq!(refusal(&text(most)), None, "{open}{close}");
        let said = refusal(&text(most + 200)).unwrap_or_default();
        assert!(said.contains(limit), "{open}{close}: {said:.200}");
    }
}

#[test]
fn a_package_has_at_most_sixteen_mebibytes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((16 << 20) + 1).unwrap();
    let said = Sources::read(file.path()).err().unwrap().to_string();
    assert!(said.contains("limit of 16777216 bytes"), "{said}");
}

#[test]
fn a_package_has_at_most_two_million_tokens() {
    // Eight tokens besides the comments.
    let text = |comments| format!("package main\nfunc main() {{}}\n{}", "//\n".repeat(comments));
    assert_eq!(refusal(&text(1_999_992)), None);
    let said = refusal(&text(1_999_993)).unwrap_or_default();
    assert_eq!(said, "main.go takes its package past the limit of 2000000 tokens");
}

#[test]
fn every_limit_of_a_search_ends_in_unknown() {
    let variables: String = (0..4100).map(|n| format!("v{n} := 0\n")).collect();
    let counts = "c := make(chan int, 5000); for { select { case c <- 1: case <-c: } }";
    for (body, options, limit) in [
        (counts, patient().max_states(50), "limit of 50 states"),
        (counts, patient().timeout(Duration::ZERO), "time limit"),
        (
            "c := make(chan int); for range 1100 { go func() { <-c }() }; close(c)",
            patient().max_states(100),
            "limit of 1024 goroutines",
        ),
        (
            "var f func(int); f = func(n int) { if n > 0 { f(n-1) }; close(make(chan int)) }; f(300)",
            patient(),
            "limit of 200",
        ),
        (&variables, patient(), "limit of 4096"),
    ] {
        let report = parse(&program(&format!("func main() {{ {body} }}"))).verify(&options);
        assert_eq!(
            (report.whole.verdict, report.whole.complete),
            (Verdict::Unknown, false),
            "{report}"
        );
        assert!(report.unknown.iter().any(|gap| gap.cause.contains(limit)), "{report}");
    }
}

#[test]
fn programs_that_go_would_refuse_do_no_harm() {
    for declarations in [
        "type T T; var x T",
        "type T struct{ T; a [2]T }; var x T",
        "const a = b; const b = a; var x [a]int",
        "var x = y; var y = x",
        "var x = func() int { goto nowhere; break; continue }()",
        "var x = make(chan int, -1)[3].f.(int)",
        "func f(a, b int) (c, d int) { return 1 }; var x, _, _ = f()",
    ] {
        let text =
            program(&format!("{declarations}\nfunc main() {{ _ = x; var c chan int; close(c) }}"));
        assert_eq!(verify(&text).whole.safe, Some(false), "{declarations}");
    }
}

#[test]
fn a_number_that_a_test_needs_is_never_forgotten_to_get_a_pass() {
    let text = program(
        "func spin(c chan int) { for i := 0; ; i = (i + 1) % 3000 { if i == 5000 { c <- 1 }; tick <- 1 } }
         var tick = make(chan int)
         func main() { c := make(chan int); go spin(c); go func() { for range tick {} }(); for range c {} }",
    );
    assert_ne!(parse(&text).verify(&patient().max_states(500)).whole.verdict, Verdict::Satisfied);
}

#[test]
fn the_last_import_of_a_group_needs_no_semicolon() {
    for imports in
        [r#"("fmt";"sync")"#, r#"("sync" /* */ )"#, "(\n\"sync\"\n_ \"os\"\n)", r#"(sync "sync")"#]
    {
        let text =
            format!("package main\nimport {imports}\nfunc main() {{ new(sync.Mutex).Unlock() }}");
        assert_eq!(verify(&text).whole.safe, Some(false), "{imports}");
    }
}
