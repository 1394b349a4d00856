//! Input at the limits of `docs/limits.md`, input as other systems save it, and what fuzzing found.

use std::fs;
use std::process::{Command, Stdio};
use tempfile::TempDir;

const MEBIBYTE: usize = 1 << 20;
const SEND: &str = r#"{"op":"send","from":"a","to":"b","label":"X"}"#;
const RUN: &str = r#"{"op":"spawn","parent":"main","child":"a","entry":"a:b"}
{"op":"instant","signals":[],"t":1}
{"op":"send","from":"a","to":"b","label":"X"}"#;
const MODULE: &str = "module m(out A)\n/*@ requires true : emp @*/\n/*@ ensures true : {}* @*/\n";

/// The command that reads a specification of this kind, in a folder that holds it and the trace.
fn command(kind: &str, spec: &str, trace: &str) -> (Command, TempDir) {
    let folder = TempDir::new().unwrap();
    let file = format!("spec.{kind}");
    fs::write(folder.path().join(&file), spec).unwrap();
    fs::write(folder.path().join("trace.jsonl"), trace).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_protoll"));
    match kind {
        "lint" => command.args(["lint", &file]),
        "locks" => command.args(["locks", "trace.jsonl"]),
        "migo" | "hh" => command.args(["verify", &file]),
        "toml" => command.args(["study", &file, "--dry-run"]),
        _ => command.args(["check", &file, "trace.jsonl"]),
    };
    command.current_dir(folder.path());
    (command, folder)
}

/// The exit status, and all that was printed.
fn outcome(kind: &str, spec: &str, trace: &str) -> (i32, String) {
    let (mut command, _folder) = command(kind, spec, trace);
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap_or_else(|| panic!("killed: {printed:.500}")), printed)
}

#[track_caller]
fn accepted(kind: &str, spec: &str, trace: &str) {
    let (status, printed) = outcome(kind, spec, trace);
    assert_eq!(status, 0, "{kind}: {printed:.500}");
}

#[track_caller]
fn refused(kind: &str, spec: &str, trace: &str, limit: &str) {
    let (status, printed) = outcome(kind, spec, trace);
    assert!(status == 2 && printed.contains(limit), "{kind} gave {status}: {printed:.500}");
}

/// A specification of each kind that `RUN` keeps, nested `levels` deep.
fn nested(levels: usize) -> [(&'static str, String); 6] {
    let wrap = |open: &str, inner: &str, close: &str, count| {
        format!("{}{inner}{}", open.repeat(count), close.repeat(count))
    };
    [
        (
            "protocol",
            format!("protocol main\n{}", wrap("{ repeat\n", "{ a -> b: X; }", "}", levels - 1)),
        ),
        ("ltl", format!("rule:\n{};", wrap("(", "true", ")", levels))),
        ("hml", format!("with a:b() check\n{}.", wrap("(", "tt", ")", levels))),
        ("effect", format!("true :\n{}", wrap("(", "{}", ")", levels))),
        ("migo", format!("def main():\n{}", wrap("if\n", "tau;", " else endif;", levels))),
        ("hh", format!("{MODULE}{}", wrap("{ trap\n", "{ emit A; }", "}", levels - 1))),
    ]
}

#[test]
fn every_language_nests_128_levels_and_no_more() {
    for (kind, spec) in nested(128) {
        accepted(kind, &spec, RUN);
    }
    for (kind, spec) in [129, 50_000].into_iter().flat_map(nested) {
        refused(kind, &spec, SEND, "limit of 128 levels");
    }
}

#[test]
fn every_language_takes_a_mebibyte_and_no_more() {
    for (kind, spec) in nested(1) {
        let full = " ".repeat(MEBIBYTE - spec.len()) + &spec;
        accepted(kind, &format!("\u{feff}{full}"), RUN);
        refused(kind, &format!("{full} "), SEND, "limit of 1048576 bytes");
    }
}

#[test]
fn a_trace_line_is_measured_without_its_ending_but_with_all_else() {
    let padding = " ".repeat(MEBIBYTE - SEND.len());
    accepted("ltl", "rule: true;", &format!("\u{feff}{SEND}{padding}\r\n"));
    for line in [format!("{SEND} {padding}\n"), format!("{SEND}\r{padding}\n")] {
        refused("ltl", "rule: true;", &line, "limit of 1048576 bytes");
    }
}

#[test]
fn files_from_windows_read_like_clean_ones() {
    let windows = |text: &str| format!("\u{feff}\r\n{}\r\n\t\r\n", text.replace('\n', "\r\n\r\n"));
    let plan = ("toml", "workloads = [\"solo\"]\nthreads = [1]\n".to_owned());
    let trace = format!("{{\"format\":\"protoll-trace\",\"version\":1}}\n{RUN}");
    for (kind, spec) in nested(2).into_iter().chain([plan]) {
        // What follows the verdict cites lines, which have moved.
        let verdict = |(status, printed): (i32, String)| {
            let headline = printed.split(['(', '\n']).next().unwrap().to_owned();
            (status, if kind == "toml" { printed } else { headline })
        };
        let clean = verdict(outcome(kind, &spec, &trace));
        assert_eq!(clean.0, 0, "{kind}: {}", clean.1);
        assert_eq!(verdict(outcome(kind, &windows(&spec), &windows(&trace))), clean, "{kind}");
    }
}

#[test]
fn lines_that_end_in_cr_alone_are_counted_or_named_as_the_fault() {
    let spec = "// One\rprotocol main {\r  a -> b X; }\r";
    refused("protocol", spec, SEND, "spec.protocol:3:10");
    let trace = [SEND; 2].join("\r");
    refused("protocol", "protocol main { stream a -> b: _; }", &trace, "ends in CR alone");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let violated = ("ltl", "rule: false;".to_owned());
    for (kind, spec) in nested(1).into_iter().chain([violated.clone()]) {
        let (mut command, _folder) = command(kind, &spec, RUN);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(output.status.code(), Some((spec == violated.1).into()), "{kind}");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{kind}");
    }
}

#[test]
fn a_long_name_counts_each_time_that_a_short_statement_uses_it() {
    let name = "n".repeat(MEBIBYTE / 2);
    let guarded = format!("a -> b: X(v) if false{};", " || v == s".repeat(2000));
    for statement in ["f(s == s);", "if s == s { }", &guarded] {
        let spec = |name: &str, rounds: usize| {
            format!(
                "protocol main {{ g({name}); }} protocol f(same) {{ }}\n\
                 protocol g(s) {{ for i in 0..{rounds} {{ {statement} }} }}"
            )
        };
        let (status, printed) = outcome("protocol", &spec("short", 3), "");
        assert!(status == 3 && printed.contains("the trace has no events"), "{printed}");
        refused("protocol", &spec(&name, 900_000), "", "limit of 512 MiB");
    }
}

/// Along such a witness, each round duration needs one more decimal place than the last.
#[test]
fn a_long_tight_witness_is_found_or_given_up() {
    use protoll_monitor::{Verdict, property::timed::Effect};
    let entails =
        |left, right| Effect::parse(left).unwrap().entails(&Effect::parse(right).unwrap());
    let answer = entails("t < 2 : ({A}#t)*", "s < 920 : ({A}*)#s");
    let events = answer.witness().unwrap().events().unwrap();
    assert_eq!(events.len(), 461);
    assert!(events[460].t.unwrap() >= 920_000_000);
    // No duration here is a whole number of nanoseconds.
    let answer = entails("t < 2e-9 : ({A}#t)*", "s < 920e-9 : ({A}*)#s");
    assert_eq!(answer.verdict(), Verdict::Unknown);
}

#[test]
fn empty_blocks_count_as_statements() {
    let blocks = " or { }".repeat(1000);
    let spec = format!("protocol main {{ for i in 0..1000000 {{ choice {{ }}{blocks} }} }}");
    refused("protocol", &spec, "", "4000000 statements");
}

#[test]
fn a_protocol_has_at_most_256_parameters() {
    let spec = |count: usize| {
        let names: String = (0..count).map(|number| format!("p{number},")).collect();
        format!("protocol main {{ a -> b: X; }} protocol wide({names}) {{ }}")
    };
    accepted("protocol", &spec(256), SEND);
    refused("protocol", &spec(257), "", "limit of 256");
}

#[test]
fn lint_tells_an_assumed_value_from_no_value() {
    // No value that lint tries passes this guard, so it assumes one. Both branches can be taken.
    let guarded = "a -> b: X(v) if v * 7 == 7007; b -> a: Big;";
    for other in ["a -> b: X; b -> a: Any;", "a -> c: X;"] {
        accepted(
            "lint",
            &format!("protocol main {{ choice {{ {guarded} }} or {{ {other} }} }}"),
            "",
        );
    }
}

#[test]
fn faults_past_the_fiftieth_give_their_place_without_their_lines() {
    let module = |number| {
        format!("module m{number}() /*@ requires true : emp @*/ /*@ ensures true : emp @*/ {{ }}\n")
    };
    let (status, printed) = outcome("hh", &(1..=52).map(module).collect::<String>(), "");
    assert_eq!(status, 1);
    assert_eq!(printed.matches("violation: ").count(), 52);
    assert_eq!(printed.matches("--> spec.hh").count(), 50);
    assert!(printed.contains("at spec.hh:52:"), "{printed}");
}

#[test]
fn a_cut_last_line_is_left_out_unless_the_trace_is_said_to_be_whole() {
    let run = |extra: &str| {
        let (mut command, _folder) =
            command("ltl", "r: G !send(b, _, _);", &format!("{SEND}\n{}", &SEND[..20]));
        let output = command.arg(extra).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(err.contains("trace.jsonl:2") && err.contains("cut short"), "{err}");
        (output.status.code().unwrap(), out.contains(r#""events":1,"truncated":true"#))
    };
    assert_eq!([run("--json"), run("--complete")], [(0, true), (2, false)]);
}

#[test]
fn control_characters_in_a_trace_never_reach_the_terminal() {
    const NAME: &str = r"x\u001b[2J\u009b\u007f\r\u0007\nforged";
    let trace = [
        r##"{"op":"acquire","by":"#","lock":"#","at":"#"}"##,
        r##"{"op":"spawn","parent":"#","child":"#","entry":"m:f","args":["#"]}"##,
        r##"{"op":"send","from":"#","to":"#","label":"#","value":"#","at":"#"}"##,
        r##"{"op":"instant","signals":["#"],"t":1,"at":"#"}"##,
        r##"{"op":"acquire","by":"#","lock":"#","at":"#"}"##,
    ];
    let trace = trace.join("\n").replace('#', NAME);
    let unreadable = format!("{{\"op\":\"{NAME}\u{9b}\",\u{1b}");
    for (kind, spec, trace, status) in [
        ("protocol", "protocol main { a -> b: X; }", &trace, 1),
        ("ltl", "r: forall x: G !send(x, _, _);", &trace, 1),
        ("ltl", "r: forall x: G (send(x, _, _) -> F p);", &trace, 0),
        ("hml", "with m:f(_) check [{_ <- _, m:f(A)}] [{_:To ! M}] ff.", &trace, 1),
        ("effect", "true : {A}", &trace, 1),
        ("locks", "", &trace, 1),
        ("locks", "", &unreadable, 2),
    ] {
        for flags in [&[][..], &["--json"]] {
            let (mut command, _folder) = command(kind, spec, trace);
            let output = command.args(flags).output().unwrap();
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            let is_clean = !printed.contains(|c: char| c.is_control() && c != '\n');
            assert!(is_clean && !printed.contains("\nforged"), "{kind}: {printed:?}");
            assert_eq!(output.status.code(), Some(status), "{printed}");
        }
    }
}
