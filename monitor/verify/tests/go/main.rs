//! Go source: the stored cases, pairs of a sound program and its faulty twin, and what a fault says.

mod files;
mod infer;
mod inputs;
mod limits;
mod plain;
mod random;

use protoll_monitor::Verdict;
use protoll_monitor::analysis::migo::{FaultKind, Model, Options};
use protoll_verify::go::{Package, Report, Sources};
use serde_json::Value;
use std::time::Duration;

/// With no time limit to speak of, so that a loaded machine gets the same answers.
fn patient() -> Options<'static> {
    Options::new().timeout(Duration::MAX)
}

fn parse(text: &str) -> Package {
    Package::parse(Sources::file("main.go", text), None).unwrap()
}

fn verify(text: &str) -> Report {
    parse(text).verify(&patient())
}

/// `declarations` as a file, with the same line numbers.
fn program(declarations: &str) -> String {
    let known = "github.com/stretchr/testify/require context errors fmt io iter log maps math math/rand os runtime slices sync sync/atomic testing \
                 time example.com/unseen golang.org/x/sync/errgroup golang.org/x/sync/semaphore \
                 golang.org/x/sync/singleflight";
    let used =
        |path: &&str| declarations.contains(&format!("{}.", path.rsplit('/').next().unwrap()));
    let imports = known.split(' ').filter(used).map(|path| format!("import {path:?}; "));
    format!("package main; {}{declarations}\n", imports.collect::<String>())
}

fn cases() -> impl Iterator<Item = Value> {
    let lines = include_str!("../../../tests/cases/go.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn every_stored_case_gets_its_verdict() {
    for case in cases() {
        let spec = case["spec"].as_str().unwrap();
        let got = match case["kind"].as_str() {
            Some("migo") => Model::parse(spec).unwrap().verify(&patient()),
            _ => verify(spec).whole,
        };
        let json = serde_json::to_value(&got).unwrap();
        for (key, wanted) in case["expect"].as_object().unwrap() {
            assert_eq!(&json[key], wanted, "`{key}` of {}\n{got}", case["name"]);
        }
    }
    assert_eq!(cases().count(), 87);
}

/// The two readings of a text in which `«a¦b»` stands for `a` in the first and `b` in the second.
fn twins(text: &str) -> [String; 2] {
    [0, 1].map(|side| {
        let parts = text.split(['«', '»']);
        program(&parts.map(|part| part.split('¦').nth(side).unwrap_or(part)).collect::<String>())
    })
}

/// Each case starts with `== ` and its name. Its second reading must be `// stuck`, `// unsafe` or
/// `// unknown` at the line with that comment. The first must pass, unless that is `// stuck, unknown`.
fn check_twins(file: &str, options: Options<'_>) {
    let mut failures = Vec::new();
    for case in format!("\n{file}").split("\n== ").skip(1) {
        let (name, text) = case.split_once('\n').unwrap();
        let [sound, faulty] = twins(text).map(|text| parse(&text).verify(&options));
        let is_stuck = text.contains("// stuck, ");
        let text = text.replace("// stuck, ", "// ");
        let mut comments = (1..).zip(text.lines());
        let wanted = comments.find_map(|(line, text)| Some((line, text.split_once("// ")?.1)));
        let got = match (faulty.whole.faults.first(), faulty.unknown.first()) {
            (Some(fault), _) if fault.kind == FaultKind::Stuck => Some((fault.line, "stuck")),
            (Some(fault), _) => Some((fault.line, "unsafe")),
            (None, gap) => gap.map(|gap| (gap.line, "unknown")),
        };
        if sound.whole.verdict != if is_stuck { Verdict::Violated } else { Verdict::Satisfied } {
            failures.push(format!("{name}: the first twin gives\n{sound}"));
        }
        if got != Some(wanted.expect(name)) {
            failures.push(format!("{name}: wanted {wanted:?}, got\n{faulty}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn values_are_followed_through_the_language() {
    check_twins(include_str!("language.txt"), patient());
}

#[test]
fn the_models_of_the_library_keep_its_rules() {
    check_twins(include_str!("library.txt"), patient().assume_progress(true));
}

#[test]
fn what_is_out_of_view_is_never_guessed() {
    check_twins(include_str!("unseen.txt"), patient());
}

#[test]
fn no_verdict_rests_on_data_that_cannot_occur_or_a_call_that_may_not_return() {
    check_twins(include_str!("data.txt"), patient());
}

#[test]
fn exits_and_panics_hide_nothing_and_tests_leave_nothing() {
    check_twins(include_str!("endings.txt"), patient().assume_progress(true));
}

#[test]
fn programs_with_many_or_endless_states_are_judged() {
    check_twins(include_str!("endless.txt"), patient().assume_progress(true));
}

#[test]
fn a_goroutine_that_pauses_just_before_a_receive_still_waits_there() {
    for turns in 10..20 {
        let body = format!("c := make(chan int, 1); c <- 1; for {{ <-c; for range {turns} {{}} }}");
        assert_eq!(verify(&program(&format!("func main() {{ {body} }}"))).whole.live, Some(false));
    }
}

#[test]
fn a_fault_uses_the_names_and_lines_of_the_source() {
    let report = verify(include_str!("../../../examples/go/timeout.go"));
    let fault = &report.whole.faults[0];
    assert_eq!(fault.message, "`fetch.func1` waits for ever to send on `reply`");
    assert_eq!((fault.file.as_deref(), fault.line, fault.column), (Some("main.go"), 12, 3));
    assert!(fault.depends_on.is_empty() && report.whole.complete);
    assert_eq!(fault.run.last().unwrap().statement, "<-time.After(time.Second)");
}

#[test]
fn a_deadlock_names_everyone_in_it() {
    let report = verify(include_str!("../../../examples/go/transfer.go"));
    let fault = &report.whole.faults[0];
    assert_eq!(fault.message, "`transfer[1]` waits for ever to lock `to.mu`");
    let others = Vec::from_iter(fault.also_stuck.iter().map(|step| step.thread.as_str()));
    assert_eq!(others, ["transfer[2]", "main"]);
}

#[test]
fn a_fault_names_the_tests_on_unknown_data_that_it_needs() {
    let report = verify(&program(
        "func main() {
            var mu sync.Mutex
            if unseen.Verbose { fmt.Println() }
            if unseen.Ready() { mu.Lock() }
            mu.Lock()
        }",
    ));
    let lines = Vec::from_iter(report.whole.faults[0].depends_on.iter().map(|step| step.line));
    assert_eq!(lines, [4]);
    assert!(report.to_string().contains("unknown data at main.go:4: `unseen.Ready()` is true"));
}

#[test]
fn a_pass_that_needs_an_unread_call_is_given_only_on_request() {
    let source = "func main() { c := make(chan int); go func() { c <- unseen.Ask() }()\n<-c }";
    let package = parse(&program(source));
    let said = package.verify(&patient()).to_string();
    assert!(
        said.contains("only if this unread code returns") && said.contains("this waits"),
        "{said}"
    );
    assert!(said.contains("unknown: liveness unknown, safe"), "{said}");
    assert!(package.infer(&patient()).unwrap().contains("recv c;"));
    assert_eq!(package.verify(&patient().assume_progress(true)).whole.verdict, Verdict::Satisfied);
}

#[test]
fn a_fault_names_the_unread_calls_that_it_takes_to_return() {
    let report = verify(&program("func main() { fmt.Println(); unseen.Report(); select {} }"));
    let steps = Vec::from_iter(report.whole.faults[0].depends_on.iter().map(|it| &it.statement));
    assert_eq!(steps, ["`unseen.Report()` returns"]);
}
