//! The lint of protocols: each kind of fault beside a clean twin, the examples, and the limits.

mod brute_force;
mod causal_brute_force;
mod conversations;
mod reduction;
mod soundness;

use protoll_monitor::analysis::lint::{FaultKind, Linter, Report};
use protoll_monitor::{Checker, Engine, Protocol, Verdict};

fn linter(text: &str) -> Linter {
    Linter::new(&Protocol::parse(text).unwrap())
}

fn lint(body: &str, capacity: usize) -> Report {
    linter(&format!("protocol main {{ {body} }}")).capacity(capacity).run().unwrap()
}

/// How many random protocols to try. `PROTOLL_SEEDS` asks for more.
fn seeds(usual: u64) -> u64 {
    std::env::var("PROTOLL_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

/// Every interleaving of two runs.
fn shuffles<T: Copy>(left: &[T], right: &[T]) -> Vec<Vec<T>> {
    let (Some((l, lefts)), Some((r, rights))) = (left.split_last(), right.split_last()) else {
        return vec![[left, right].concat()];
    };
    let ending =
        |traces: Vec<Vec<T>>, last: T| traces.into_iter().map(move |it| [it, vec![last]].concat());
    ending(shuffles(lefts, right), *l).chain(ending(shuffles(left, rights), *r)).collect()
}

/// The kind of each fault, and the length of its run.
fn found(report: &Report) -> Vec<(FaultKind, usize)> {
    report.faults.iter().map(|fault| (fault.kind, fault.run.len())).collect()
}

#[test]
fn what_some_role_can_enforce_is_no_race() {
    for body in [
        "a -> b: X; a -> b: Y;",
        "a -> b: X; b -> c: Y;",
        "a <-> b: X; a <-> c: Y; c -> d: Z;",
        "repeat { a -> b: X; }",
        "close a -> b; b -> c: Y;",
        "par { a -> c: X; } and { b -> c: Y; } c -> d: Z;",
        "stream a -> b: X; close a -> b; close b -> a;",
        "stream a -> b: X; a -> b: End;",
        "choice { a -> b: X; } or { a -> c: X; }",
        "loop { a -> b: _; b -> a: N(x) if x % 7 == 3; }",
    ] {
        let report = lint(body, 1);
        assert_eq!(
            (report.verdict, report.notes.len()),
            (Verdict::Satisfied, 0),
            "{body}\n{report}"
        );
    }
}

#[test]
fn a_race_comes_with_a_shortest_run_whose_last_action_the_monitor_refuses() {
    for (body, capacity, length) in [
        ("a -> b: X; c -> d: Y;", 1, 1),
        ("a -> b: X; a -> c: Y;", 1, 2),
        ("a -> b: X; c -> b: Y;", 1, 1),
        ("a -> b: X; close a -> b;", 1, 2),
        ("a -> b: X; a -> b: Y;", 2, 2),
        ("repeat { a -> b: X; }", 2, 2),
        ("stream a -> b: X; a -> b: End;", 2, 2),
        ("a <-> b: X; c <-> d: Y;", 1, 1),
        ("close a -> b; close a -> c; b -> d: Y;", 1, 2),
        ("choice { a -> b: X; } or { } c -> d: Y;", 1, 2),
        ("choice { c -> d: N(x) if x < 5; } or { a <-> b: X; c -> d: N(x) if x < 1000; }", 1, 1),
        ("choice { c -> d: Y; } or { a <-> b: X; c -> d: _; }", 1, 1),
    ] {
        let report = lint(body, capacity);
        assert_eq!(found(&report), [(FaultKind::Race, length)], "{body}\n{report}");
        let protocol = Protocol::parse(&format!("protocol main {{ {body} }}")).unwrap();
        let mut monitor = protocol.monitor().build().unwrap();
        let refused = report.faults[0].run.iter().position(|event| monitor.step(event).is_break());
        assert_eq!(refused, Some(length - 1), "{body}\n{report}");
    }
}

#[test]
fn misused_channels_are_found() {
    use FaultKind::*;
    for (body, fault) in [
        ("close a -> b; a -> b: X;", (SendOnClosed, 2)),
        ("close a -> b; a <-> b: X;", (SendOnClosed, 2)),
        ("par { a -> b: X; } and { close a -> b; }", (SendOnClosed, 2)),
        ("repeat { close a -> b; }", (DoubleClose, 2)),
        ("b -> a: X; choice { close a -> b; } or { } close a -> b;", (DoubleClose, 4)),
        ("a -> b: X; b -> b: Y;", (SendToSelf, 3)),
        ("for i in 0..2 { w[0] <-> w[1 - i]: X; }", (SendToSelf, 2)),
    ] {
        assert_eq!(found(&lint(body, 1)), [fault], "{body}");
    }
}

#[test]
fn the_first_statement_of_a_dead_stretch_is_found() {
    let dead_lines = |text: &str| {
        let report = linter(text).run().unwrap();
        assert!(report.faults.iter().all(|it| it.kind == FaultKind::DeadBranch), "{report}");
        report.faults.iter().map(|fault| fault.line).collect::<Vec<_>>()
    };
    for body in [
        "loop { a -> b: X; }\n a -> b: Y;\n a -> b: Z;",
        "loop { step(); }\n step();",
        "spin();\n a -> b: Y;",
        "until(true);\n a -> b: Y;",
        "choice { a -> b: X; } or {\n a -> b: Y if false;\n b -> a: Z; }",
        "choice { a -> b: X; } or {\n a -> b: N(x) if x > 500 && x < 400; }",
        "a -> b: X; if 1 > 2 {\n b -> a: Y; }",
        "par { loop { a -> b: X; } } and { a -> c: X; }\n close a -> b;",
    ] {
        let text = format!(
            "protocol main {{ {body} }}
             protocol step {{ a -> b: X; }}
             protocol spin {{ a -> b: X; spin(); }}
             protocol until(endless) {{ if endless {{ spin(); }} }}"
        );
        assert_eq!(dead_lines(&text), [2], "{body}");
    }
    for body in [
        "a -> b: N(x) if x > 500 && x < 501;",
        "a -> b: N(x) if x * x == 1000000;",
        "a -> b: N(x) if prime(x);",
        "a -> b: S(x) if x == \"yes\";",
        "choice i in 0..3 { a -> b: X if i != 1; }",
        "for i in 0..2 { if i > 5 { a -> b: X; } }",
        "choice { loop { a -> b: X; } } or { } a -> b: Y;",
    ] {
        assert_eq!(dead_lines(&format!("protocol main {{ {body} }}")), [0; 0], "{body}");
    }
}

#[test]
fn a_choice_between_two_roles_and_the_slow_engine_are_notes_and_not_faults() {
    let report = lint("choice { a -> b: X; } or { b -> a: Y; }", 1);
    assert_eq!((report.verdict, report.notes.len()), (Verdict::Satisfied, 1));
    assert!(report.notes[0].contains("both make this choice"));

    let report = lint("par { a -> b: X; } and { a -> b: _; }", 1);
    assert_eq!((report.verdict, report.engine), (Verdict::Satisfied, Engine::Reference));
    assert!(report.to_string().contains("slow reference engine"));
}

#[test]
fn the_examples_are_clean_but_for_the_tic_tac_toe_of_the_paper() {
    let clean = |linter: Linter| {
        let report = linter.run().unwrap();
        assert_eq!((report.verdict, &report.notes), (Verdict::Satisfied, &Vec::new()), "{report}");
    };
    clean(linter(include_str!("../../../examples/protocols/two_buyer.protocol")));
    clean(linter(include_str!("../../../examples/protocols/tic_tac_toe.protocol")));
    clean(
        linter(include_str!("../../../examples/protocols/producer_consumer.protocol"))
            .capacity(1 << 30),
    );
    let two_kinds_of_round = "
        protocol star(k, Task) { par i in 0..k { master -> worker[i]: Task; worker[i] -> master: Done; } }
        protocol main(k) {
            repeat { choice { star(k, Evolve); } or { star(k, Transform); } }
            star(k, Exit);
            par i in 0..k { close master -> worker[i]; close worker[i] -> master; }
        }";
    for k in 2..=4 {
        clean(linter(two_kinds_of_round).param("k", k));
        clean(linter(include_str!("../../../examples/protocols/ring.protocol")).param("k", k));
        clean(linter(include_str!("../../../examples/protocols/star.protocol")).param("k", k));
        // Lint cannot call a predicate, so it gets a guard in its place.
        let go_fish = include_str!("../../../examples/protocols/go_fish.protocol");
        clean(linter(&go_fish.replace("is_rank(rank)", "rank >= 1 && rank <= 13")).param("k", k));
    }
    let racy = linter(include_str!("../../../examples/protocols/tic_tac_toe_racy.protocol"))
        .run()
        .unwrap();
    assert_eq!(found(&racy), [(FaultKind::Race, 2)]);
    assert!(racy.faults[0].message.starts_with("alice can close its channel to bob too early"));
}

#[test]
fn a_limit_gives_no_verdict_but_keeps_the_faults_found() {
    let stack = |tail| {
        format!(
            "protocol main {{ choice {{ a -> b: Push; main(); a -> b: Pop; }} or {{ {tail} }} }}"
        )
    };
    let report = linter(&stack("")).max_states(100).run().unwrap();
    assert_eq!(
        (report.verdict, report.limit.as_deref()),
        (Verdict::Unknown, Some("the limit of 100 states"))
    );
    let report = linter(&stack("a -> a: X;")).max_states(100).run().unwrap();
    assert_eq!(report.verdict, Verdict::Violated);

    let wide = "protocol main { par i in 0..5000 { a -> w[i]: X; } }";
    assert!(linter(wide).max_states(1000).run().unwrap().limit.unwrap().contains("steps"));
}

#[test]
fn capacity_0_suits_only_rendezvous() {
    assert_eq!(lint("a <-> b: X;", 0).verdict, Verdict::Satisfied);
    assert!(linter("protocol main { a -> b: X; }").capacity(0).run().is_err());
}

#[test]
fn the_graph_has_every_edge_and_quotes_its_labels() {
    let report =
        linter("protocol main(to) { a -> to: X; }").param("to", "b\"\\").dot(true).run().unwrap();
    let dot = report.dot.unwrap();
    assert!(dot.contains(r#"0 -> 1 [label="a: send X to b\"\\"];"#), "{dot}");
    assert!(dot.contains("1 -> 2 [") && dot.contains("2 [shape=doublecircle]"), "{dot}");
}

#[test]
fn the_heading_of_a_fault_names_its_own_place_and_not_an_earlier_mark() {
    let protocol = Protocol::parse("protocol late {\n  close a -> b;\n  a -> b: X;\n}").unwrap();
    let shown = Linter::new(&protocol).run().unwrap().faults[0].to_string();
    assert!(shown.contains("closed here") && shown.contains("--> <protocol>:3:3"), "{shown}");
}
