//! A pass holds for every value and for any number of conversations, and a fault is real.

use super::{lint, linter, seeds};
use fastrand::Rng;
use protoll_monitor::analysis::lint::FaultKind::{self, *};
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{Checker, Protocol, Value, Verdict};
use serde_json::json;

#[track_caller]
fn assert_unknown(text: &str, cause: &str) {
    let report = linter(text).run().unwrap();
    assert_eq!((report.verdict, &report.limit), (Verdict::Unknown, &None), "{text}\n{report}");
    assert!(report.unproved.concat().contains(cause), "{text}\n{report}");
}

#[track_caller]
fn assert_fault(text: &str, kind: FaultKind) {
    let report = linter(text).run().unwrap();
    assert!(report.faults.iter().any(|fault| fault.kind == kind), "{text}\n{report}");
}

/// A race exactly if some value passes `late` and fails `early`.
fn race(early: &str, late: &str) -> String {
    format!(
        "protocol main {{ choice {{ c -> d: {early}; }} or {{ a <-> b: Go; c -> d: {late}; }} }}"
    )
}

#[test]
fn a_fault_that_needs_several_parts_of_a_value_is_found() {
    for (early, late) in [
        ("X(r) if r.a != 500 || r.b != 700", "X(r) if r.a >= 0 && r.b >= 0"),
        ("X(a, b) if a < 900 || b > -900", "X(a, b) if a + 0 == a && b < 5"),
        ("X(v) if v < 5 || v >= 5", "X(v) if v != 5"),
        ("X(v) if v * 7 != 7007", "X(v) if v > 0"),
    ] {
        assert_fault(&race(early, late), Race);
    }
    let never = "protocol main { a -> b: X(r) if r.n > 5 && r.m == 1 && r.n < 3; }";
    assert_fault(never, DeadBranch);
}

#[test]
fn a_fault_for_which_no_value_is_known_has_no_verdict() {
    assert_unknown(&race("X(v) if v % 1009 != 500", "X(v) if v > 2000"), "possible race");
    assert_unknown(&race("X(v) if small(v)", "X(v) if tiny(v)"), "possible race");
    assert_unknown("protocol main { a -> b: X(v) if v * v < 0; }", "found no value");
    // Whatever `small` means, its statement is dead or races.
    assert_fault("protocol main { a -> b: X; c -> d: Y(v) if small(v); }", Race);
}

#[test]
fn guards_that_cannot_be_decided_pass_where_nothing_depends_on_them() {
    for (one, other) in [
        ("v > 0 || p(v)", "v < 0 || q(v)"),
        ("v % 2 == 0", "v % 2 == 1"),
        ("v.a < v.b", "v.a > v.b"),
    ] {
        let body = format!(
            "choice {{ a -> b: X(v) if {one}; }} or {{ a -> b: X(v) if {other}; }} b -> a: Y;"
        );
        for order in ["", "causal"] {
            let report = linter(&format!("{order} protocol main {{ {body} }}")).run().unwrap();
            assert_eq!(report.verdict, Verdict::Satisfied, "{order} {body}\n{report}");
        }
    }
    let wide: Vec<_> = (0..30).map(|field| format!("r.f{field} > {field}")).collect();
    let report = lint(&format!("a -> b: X(r) if {};", wide.join(" && ")), 1);
    assert_eq!(report.verdict, Verdict::Satisfied, "{report}");
}

#[test]
fn a_predicate_may_never_hold() {
    // The second guard is false whatever `p` means.
    for (order, guard) in [("", "p(v)"), ("causal", "p(v)"), ("", "p(v) && !p(v + 0)")] {
        let text = format!("{order} protocol main {{ a -> b: X(v) if {guard}; }}");
        assert_unknown(&text, "cannot call predicates");
    }
}

#[test]
fn a_key_that_a_message_gives_may_be_no_index() {
    let text = "causal protocol main { each x { a <-> b: Ask(x); b -> w[x]: Job; } }";
    assert_unknown(text, "may be a string");
    // The monitor takes this, and then no role can get the job.
    let mut monitor = Protocol::parse(text).unwrap().monitor().build().unwrap();
    let (label, value) = (Some("Ask".into()), Some(std::borrow::Cow::Owned(json!("s"))));
    let ask = Event::new(Op::Sync { from: "a".into(), to: "b".into(), label, value });
    assert!(monitor.step(&ask).is_continue() && monitor.verdict() == Verdict::Pending);
    let by_role = linter(&text.replace("a <-> b: Ask(x)", "a[x] <-> b: Ask")).run().unwrap();
    assert_eq!(by_role.verdict, Verdict::Satisfied, "{by_role}");
}

fn guard(random: &mut Rng, parts: &[&str], size: usize) -> String {
    if size == 1 {
        let operator = ["==", "!=", "<", "<=", ">", ">="][random.usize(..6)];
        let constant = ["300", "301", "300.5", "\"m\"", "true"][random.usize(..5)];
        return format!("{} {operator} {constant}", parts[random.usize(..parts.len())]);
    }
    let (not, joint) = (["", "!"][random.usize(..2)], ["&&", "||"][random.usize(..2)]);
    format!("{not}({} {joint} {})", guard(random, parts, 1), guard(random, parts, size - 1))
}

#[test]
fn lint_finds_a_value_exactly_when_trying_many_on_the_monitor_does() {
    let mut scalars =
        json!([299, 300, 300.25, 300.5, 300.75, 301, 302, "a", "m", "z", true, false, null]);
    scalars.as_array_mut().unwrap().push(json!({"$number": "NaN"}));
    let scalars = scalars.as_array().unwrap();
    let pairs = || scalars.iter().flat_map(|a| scalars.iter().map(move |b| (a, b)));
    let mut values: Vec<Value> = scalars.iter().flat_map(|it| [it.clone(), json!([it])]).collect();
    values.extend(
        pairs().flat_map(|(a, b)| [json!([a, b]), json!([a, b, 0]), json!({"a": a, "b": b})]),
    );
    let shapes = [
        ("v", ["v", "v"]),
        ("v", ["v.a", "v.b"]),
        ("v", ["v[0]", "v[1]"]),
        ("a, b", ["a", "b"]),
        ("a, ..", ["a", "a"]),
    ];
    let mut races = 0;
    for seed in 0..seeds(120) {
        let random = &mut Rng::with_seed(seed);
        let [early, late] = [(); 2].map(|()| {
            let ((pattern, parts), size) = (shapes[random.usize(..5)], random.usize(1..4));
            format!("X({pattern}) if {}", guard(random, &parts, size))
        });
        let protocols = [&early, &late]
            .map(|it| Protocol::parse(&format!("protocol main {{ c <-> d: {it}; }}")).unwrap());
        let passes = |protocol: &Protocol, value: Option<&Value>| {
            let value = value.cloned().map(std::borrow::Cow::Owned);
            let op = Op::Sync { from: "c".into(), to: "d".into(), label: Some("X".into()), value };
            protocol.monitor().build().unwrap().step(&Event::new(op)).is_continue()
        };
        let tells_apart =
            |value: Option<&Value>| passes(&protocols[1], value) && !passes(&protocols[0], value);
        let report = linter(&race(&early, &late)).run().unwrap();
        assert_ne!(report.verdict, Verdict::Unknown, "{early}; {late}\n{report}");
        match report.faults.iter().find(|fault| fault.kind == Race).map(|it| &it.run[0].op) {
            Some(Op::Send { value, .. }) => {
                assert!(tells_apart(value.as_deref()), "{early}; {late}\n{report}");
                races += 1;
            }
            _ => {
                assert_eq!(values.iter().find(|it| tells_apart(Some(it))), None, "{early}; {late}")
            }
        }
    }
    assert!((40..=110).contains(&races), "{races}");
}

#[test]
fn a_role_that_has_not_seen_a_name_does_not_check_the_guard() {
    let blind_receiver = "causal protocol main {
        c -> a: Limit(n);
        choice { a -> b: X(m) if m > 0 && m != n; b -> d: High; }
        or     { a -> b: X(m) if m <= 0 && m != n; b -> d: Low; }
    }";
    assert_fault(blind_receiver, UntoldChoice);
    assert_fault("causal protocol main { c -> b: Key(n); a -> b: X(m) if m == n; }", Stuck);
}

#[test]
fn a_guard_that_reads_an_earlier_message_passes_only_with_a_proof() {
    for body in [
        "repeat { a -> b: Ask(n); b -> a: Twice(m) if m == 2 * n; }",
        "a -> b: Quote(n) if n > 500; b -> a: Bid(_, m) if m > 0 && m < n; a -> b: Pay(p) if p == m;",
    ] {
        assert_eq!(lint(body, 1).verdict, Verdict::Satisfied, "{body}\n{}", lint(body, 1));
    }
    // The second statement is dead.
    let dead = "protocol main { a -> b: X(n) if n > 100; b -> a: Y(m) if m > n && m < 50; }";
    assert_unknown(dead, "found no value");
    // After `X(0)`, `b` can send nothing.
    let stuck = "causal protocol main { a -> b: X(n); b -> a: Y(m) if m > 0 && m < n; }";
    assert_unknown(stuck, "nothing passes this guard");
}

#[test]
fn a_fault_that_conversations_0_and_1_do_not_show_is_no_pass() {
    let self_send = "protocol main { each x { w[x] <-> w[7]: X; } }";
    assert_unknown(self_send, "written in two ways");
    let one_key = "protocol main {
        each id { choice { a <-> b: X(id); } or { a <-> b: Y(id) if id == 7; c <-> d: Z(id); } }
    }";
    assert_unknown(one_key, "more with a key");
    assert_unknown(
        &one_key.replace("Y(id) if id == 7", "Y(k) if k == id && k > 6"),
        "more with a key",
    );
}

#[test]
fn three_conversations_can_block_each_other_where_two_cannot() {
    let round = |(first, second): (&str, &str)| {
        let start = format!("d <-> {first}: Lead(id); d <-> {second}: Follow(id);");
        format!("{start} {first} -> d: First(id); {second} -> d: Second(id);")
    };
    let rounds = [("a", "b"), ("b", "c"), ("c", "a")].map(round);
    let three: Vec<_> =
        (0..3).map(|id| rounds[id].replace("(id)", &format!("(k) if k == {id}"))).collect();
    assert_fault(&format!("causal protocol main {{ par {{ {} }} }}", three.join("} and {")), Stuck);
    let any =
        format!("causal protocol main {{ each id {{ choice {{ {} }} }} }}", rounds.join("} or {"));
    assert_unknown(&any, "wait at the head");
}

#[test]
fn a_third_run_with_no_name_need_not_wait_for_the_first_two() {
    assert_eq!(lint("each { a -> b: X; b -> c: Y; }", 1).verdict, Verdict::Satisfied);
    // Each role is in two runs, and there are three in all.
    let pairs = ["a <-> b", "b <-> c", "c <-> a"].map(|pair| format!("{pair}: X; {pair}: Y;"));
    let text =
        format!("causal protocol main {{ each {{ choice {{ {} }} }} }}", pairs.join("} or {"));
    assert_unknown(&text, "possible untold choice");
}

#[test]
fn the_examples_with_conversations_are_proved() {
    for text in [
        include_str!("../../../examples/protocols/job_pool.protocol"),
        include_str!("../../../examples/protocols/request_server.protocol"),
        "causal protocol main { each id { a -> b: X(id); b -> c: Y(id); } }",
    ] {
        let report = linter(text).run().unwrap();
        assert_eq!(report.verdict, Verdict::Satisfied, "{text}\n{report}");
    }
}

/// Statements, mostly by whoever last heard something.
fn block(random: &mut Rng, size: usize, speaker: &mut usize, labels: &[&str]) -> String {
    if size == 1 {
        let from = if random.u8(..8) == 0 { random.usize(..3) } else { *speaker };
        *speaker = (from + random.usize(1..3)) % 3;
        let arrow = if random.u8(..4) == 0 { "<->" } else { "->" };
        return format!("r{from} {arrow} r{speaker}: {};", labels[random.usize(..labels.len())]);
    }
    let (start, left, kind) = (*speaker, random.usize(1..size), random.u8(..6));
    let one = block(random, left, speaker, labels);
    *speaker = if kind < 2 { start } else { *speaker };
    let other = block(random, size - left, speaker, labels);
    match kind {
        0 => format!("par {{ {one} }} and {{ {other} }}"),
        1 => format!("choice {{ {one} }} or {{ {other} }}"),
        _ => format!("{one} {other}"),
    }
}

#[test]
fn what_passes_with_two_conversations_passes_with_three() {
    let mut proved = 0;
    for seed in 0..seeds(150) {
        let random = &mut Rng::with_seed(seed);
        let (size, capacity) = (random.usize(1..4), random.usize(1..3));
        let body = block(random, size, &mut 0, &["X@", "Y@", "Z@"]);
        let [one, other] = [(); 2].map(|()| block(random, 1, &mut 0, &["P", "Q"]));
        let around = match random.u8(..6) {
            0 => format!("{one} EACH {other}"),
            1 => format!("repeat {{ EACH {other} }}"),
            2 => format!("par {{ EACH }} and {{ repeat {{ {one} }} }} {other}"),
            3 => format!("choice {{ EACH {other} }} or {{ {one} }}"),
            4 => format!("repeat {{ {one} }} EACH choice {{ {other} }} or {{ }}"),
            _ => "EACH".to_owned(),
        };
        let order = ["", "causal"][random.usize(..2)];
        let (each, three) = match random.u8(..3) {
            0 => ("each", ["", if order.is_empty() { "" } else { " " }]),
            _ => ("each id", ["(id)", "(k) if k == i"]),
        };
        let run = |each: String| {
            let text = format!("{order} protocol main {{ {} }}", around.replace("EACH", &each));
            (linter(&text).capacity(capacity).max_states(3000).run().unwrap(), text)
        };
        let (two, text) = run(format!("{each} {{ {} }}", body.replace('@', three[0])));
        if two.verdict == Verdict::Satisfied {
            let round = body.replace('@', three[1]);
            let rounds = match three[1] {
                "" => format!("choice {{ {round} }} or {{ }}"),
                _ => format!("repeat {{ {round} }}"),
            };
            let (three, _) = run(format!("par i in 0..3 {{ {rounds} }}"));
            assert!(three.faults.is_empty(), "seed {seed}, capacity {capacity}: {text}\n{three}");
            proved += u64::from(three.limit.is_none());
        }
    }
    assert!(proved >= 30, "{proved}");
}
