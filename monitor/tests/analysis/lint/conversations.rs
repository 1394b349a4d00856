//! The lint of `causal`, `each`, label sets, patterns and lasting names.

use super::{found, lint, linter};
use protoll_monitor::analysis::lint::FaultKind::{self, *};
use protoll_monitor::analysis::lint::Report;
use protoll_monitor::{Checker, Protocol, Value, Verdict};

fn causal(body: &str) -> String {
    format!("causal protocol main {{ {body} }}")
}

fn kinds(report: &Report) -> Vec<FaultKind> {
    report.faults.iter().map(|fault| fault.kind).collect()
}

#[test]
fn the_cases_get_their_verdicts() {
    let lines = include_str!("../../cases/conversations.jsonl").lines();
    let cases = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let cases: Vec<Value> = cases.filter(|case| case["kind"] == "lint").collect();
    assert_eq!(cases.len(), 5);
    for case in cases {
        let report = linter(case["spec"].as_str().unwrap()).run().unwrap();
        assert_eq!(report.verdict.to_string(), case["expect"]["verdict"], "{case}\n{report}");
    }
}

#[test]
fn what_every_role_can_follow_is_clean_at_any_capacity() {
    for body in [
        "a -> b: X; c -> d: Y; a -> c: Z; close a -> b;",
        "repeat { a -> b: X; } repeat { c -> d: Y; }",
        "repeat { choice { a -> b: X; } or { c -> d: Y; } }",
        "choice { a -> b: X; c -> d: Z; } or { a -> b: Y; c -> d: Z; }",
        "repeat { choice i in 0..3 { w[i] -> s: Ask; s -> w[i]: Answer; } }",
        "loop { a -> b: X; b -> c: Y; c -> a: Z; }",
        "stream a -> b: X; a -> b: Stop; b -> a: Total;",
        "each { boss -> pool: Job; pool -> boss: Result; } boss -> pool: Stop;",
        "each w { boss -> worker[w]: Job; worker[w] -> boss: Done; }",
        "each id { c -> s: Ask(r) if r.id == id; s -> c: Yes | No(r) if r.id == id && r.n > 3; }",
        "each f { each n { c -> s: Read(f, n); s -> c: Data(f, n, ..); } }",
    ] {
        for capacity in [1, 1 << 30] {
            let report = linter(&causal(body)).capacity(capacity).run().unwrap();
            assert_eq!(report.verdict, Verdict::Satisfied, "{body}\n{report}");
        }
    }
}

#[test]
fn a_causal_fault_comes_with_a_shortest_run_that_the_monitor_accepts() {
    for (body, fault, words) in [
        (
            "choice { a -> b: X; c -> d: X; } or { a -> b: Y; c -> d: Y; }",
            (UntoldChoice, 2),
            "c is not told which branch was taken",
        ),
        ("repeat { a -> b: X; c -> d: Y; }", (UntoldChoice, 2), "may stop when it has to send"),
        (
            "choice { a -> b: X; b -> c: M; a -> c: N; } or { a -> b: Y; a -> c: N; b -> c: M; }",
            (UntoldChoice, 3),
            "c is not told which branch was taken, and may receive N from a",
        ),
        ("choice { a -> b: X; } or { b -> a: Y; }", (Stuck, 2), "b can never receive X from a"),
        ("choice { a -> c: X; } or { b -> c: Y; }", (Stuck, 0), "c may wait for ever to receive"),
        (
            "par { loop { p -> q: Beat; } } and { choice { a -> b: X; } or { b -> a: Y; } }",
            (Stuck, 2),
            "can never receive",
        ),
        (
            "each id { c -> s: Ask(id); choice { s -> c: Answer(id); } or { c -> s: Cancel(id); } }",
            (UntoldChoice, 4),
            "is not told",
        ),
        ("repeat { a -> b: X; } close a -> b; close b -> a;", (UntoldChoice, 2), "tells nothing"),
        ("par { a -> b: X; } and { close a -> b; }", (SendOnClosed, 2), "after closing"),
        ("repeat { close a -> b; }", (DoubleClose, 2), "twice"),
    ] {
        let report = linter(&causal(body)).run().unwrap();
        let first = report.faults.iter().find(|it| (it.kind, it.run.len()) == fault);
        let first = first.unwrap_or_else(|| panic!("{body}\n{report}"));
        assert!(first.to_string().contains(words), "{body}\n{report}");
        let mut monitor = Protocol::parse(&causal(body)).unwrap().monitor().build().unwrap();
        assert!(first.run.iter().all(|event| monitor.step(event).is_continue()), "{body}");
    }
    let untold = "choice { a -> b: X; c -> d: X; } or { a -> b: Y; c -> d: Y; }";
    assert_eq!(kinds(&linter(&causal(untold)).run().unwrap()), [UntoldChoice]);
    assert_eq!(
        kinds(&linter(&causal("loop { a -> b: X; } c -> d: Y;")).run().unwrap()),
        [DeadBranch]
    );
}

#[test]
fn the_role_that_makes_a_choice_is_not_blamed_for_the_one_that_is_not_told() {
    // A worker may close as soon as it has replied, which is before the boss hears the reply.
    let round = "par i in 0..k { boss -> w[i]: Job; w[i] -> boss: Done; }";
    let end = "par i in 0..k { close boss -> w[i]; close w[i] -> boss; }";
    let text = format!("causal protocol main(k) {{ {round} repeat {{ {round} }} {end} }}");
    for k in 1..=3 {
        let report = linter(&text).param("k", k).run().unwrap();
        let untold = Vec::from_iter(report.faults.iter().filter(|it| it.kind == UntoldChoice));
        assert!(matches!(untold[..], [only] if only.message.starts_with("w[")), "{report}");
    }
}

#[test]
fn recursion_among_several_protocols_is_followed() {
    let game = |told| {
        format!(
            "causal protocol main {{ turn(0); }}
             protocol turn(i) {{
                choice j in 1..3 {{ pass(i, (i + j) % 3); }}
             }}
             protocol pass(i, j) {{ p[i] -> p[j]: Ball; turn({told}); }}"
        )
    };
    assert_eq!(linter(&game("j")).run().unwrap().verdict, Verdict::Satisfied);
    assert!(kinds(&linter(&game("(j + 1) % 3")).run().unwrap()).contains(&UntoldChoice));
}

#[test]
fn what_cannot_be_followed_to_the_end_has_no_verdict() {
    let counting = "causal protocol main { from(0); } protocol from(n) { a -> b: X; from(n + 1); }";
    for (text, words) in [
        (counting, "ever new arguments"),
        (&causal("loop { a -> b: X; c -> d: Y; }"), "in a `par`"),
    ] {
        let report = linter(text).run().unwrap();
        assert_eq!(report.verdict, Verdict::Unknown, "{report}");
        assert!(report.to_string().contains(words), "{report}");
    }
}

#[test]
fn two_conversations_show_what_one_does_not() {
    let one = "c -> s: Ask(id, _); s -> c: Answer(id, ..);";
    assert_eq!(lint(&format!("each id {{ {one} }} c -> s: Bye;"), 2).verdict, Verdict::Satisfied);
    let report = lint("each w { boss <-> worker[w]: Job; close boss -> worker[w]; }", 1);
    assert_eq!(kinds(&report), [SendOnClosed, DoubleClose]);
    let body = "each id { a -> b: Ask(id, n) if n > 500; c -> d: Log(r) if r.id == id; }";
    let report = lint(body, 1);
    assert!(found(&report).contains(&(Race, 1)), "{report}");
    let protocol = Protocol::parse(&format!("protocol main {{ {body} }}")).unwrap();
    for fault in &report.faults {
        let mut monitor = protocol.monitor().build().unwrap();
        let refused = fault.run.iter().position(|event| monitor.step(event).is_break());
        assert_eq!(refused, Some(fault.run.len() - 1), "{report}");
    }
    assert_eq!(kinds(&lint("each { close a -> b; }", 1)), [DoubleClose]);
}

#[test]
fn patterns_and_label_sets_tell_messages_apart() {
    for (early, late, is_race) in [
        ("X | Y", "Y", false),
        ("X | Y", "Y | Z", true),
        ("X(_, ..)", "X(_, _)", false),
        ("X(_, _)", "X(_, _, ..)", true),
        ("X(r) if r.n > 0", "X(r) if r.n > 7", false),
        ("X(r) if r.n > 700", "X(r) if r.n > 699", true),
        ("X(_, p) if p[1] == \"a\"", "X(_, p) if p[1] == \"b\"", true),
    ] {
        let body = format!("choice {{ c -> d: {early}; }} or {{ a <-> b: Go; c -> d: {late}; }}");
        let report = lint(&body, 1);
        assert_eq!(kinds(&report), &[Race][..usize::from(is_race)], "{body}\n{report}");
    }
}

#[test]
fn a_bound_name_does_not_reach_into_a_call() {
    for order in ["", "causal"] {
        let report = |guard: &str| {
            let text = format!(
                "{order} protocol main {{ a -> b: Ask(id); answer(id); }}
                 protocol answer(x) {{ b -> a: Answer(y) if {guard}; }}"
            );
            linter(&text).run().unwrap()
        };
        let compared = report("y == x");
        assert_eq!((kinds(&compared), compared.faults[0].line), (vec![DeadBranch], 2));
        for guard in ["y > 0", "y == \"id\"", "y > 0 || y == x"] {
            let noted = report(guard);
            assert_eq!(noted.verdict, Verdict::Satisfied, "{noted}");
            assert!(noted.notes[0].contains("`id` is a label or a role here"), "{noted}");
        }
    }
}

#[test]
fn a_message_that_can_overtake_another_into_a_mailbox_is_stuck() {
    let racy = "boss -> worker: Job; worker -> sink[0]: Row; boss -> sink[0]: Flush;";
    let told = "boss -> worker: Job; worker -> sink[0]: Row; sink[0] -> boss: Got; boss -> sink[0]: Flush;";
    for capacity in [1, 1 << 30] {
        let linter = |body| linter(&causal(body)).capacity(capacity);
        assert_eq!(found(&linter(racy).mailbox("worker").run().unwrap()), []);
        assert_eq!(linter(told).mailbox("sink").run().unwrap().verdict, Verdict::Satisfied);
        let report = linter(racy).mailbox("sink").run().unwrap();
        assert_eq!(found(&report), [(Stuck, 2)]);
        assert_eq!(report.faults[0].message, "sink[0] can never receive Flush from boss");
        assert!(report.to_string().contains("first in sink[0]'s mailbox"), "{report}");
    }
    let refusal = |text: &str, role| linter(text).mailbox(role).run().unwrap_err().to_string();
    assert!(refusal(&causal(racy), "sin").contains("no role `sin`"));
    assert!(refusal("protocol main { a -> b: X; }", "b").contains("`causal`"));
}
