//! What the language means at its edges, its errors, and its limits.

use protoll_monitor::{Checker, Engine, Protocol, ProtocolMonitor, SourceError, Value, Verdict};
use serde_json::json;

fn monitor(text: &str) -> Result<ProtocolMonitor, SourceError> {
    Protocol::parse_named("p.protocol", text)?
        .monitor()
        .predicate("pair", |args| args[0][1] == 2)
        .build()
}

fn error(text: &str) -> String {
    monitor(text).unwrap_err().to_string()
}

fn sync(from: &str, to: &str, label: &str, value: Value) -> String {
    format!("{}\n", json!({"op": "sync", "from": from, "to": to, "label": label, "value": value}))
}

fn verdict(text: &str, trace: &str) -> Verdict {
    crate::judge(&mut monitor(text).unwrap(), trace).unwrap().0
}

#[test]
fn guards_have_the_values_that_the_manual_gives() {
    let wide = json!({"$number": u128::MAX.to_string()});
    let table = [
        ("v % 3 == 2", json!(-1), true),
        ("v / 2 == -1 && -v == 1", json!(-1), true),
        ("1 + 2 * v - 1 == 6", json!(3), true),
        ("v == 2 && v < 2.5 && v / 4 == 0.5", json!(2.0), true),
        ("v > 9223372036854775807", json!(u64::MAX), true),
        ("v == -9223372036854775808", json!(i64::MIN), true),
        ("v * v * v / v / v == v && v + 1 > v", json!(u64::MAX), true),
        ("v % 2 == 1 && v == 340282366920938463463374607431768211455", wide.clone(), true),
        ("v == 340282366920938463463374607431768211454", wide, false),
        ("v == 9007199254740992.0", json!(9007199254740993u64), false),
        ("v > 1e308 && v + 1 == v", json!({"$number": "inf"}), true),
        ("v != v && !(v < 0) && !(v >= 0)", json!({"$number": "NaN"}), true),
        ("v / 0 == 0 || true", json!(1), false),
        ("true || v / 0 == 0", json!(1), true),
        ("!(v > 1)", json!("text"), false),
        ("v != 1", json!("text"), false),
        (r#"v == "a\"é" && v < "b""#, json!("a\"é"), true),
        ("v", json!(true), true),
        ("v", json!(1), false),
        ("pair(v)", json!([1, 2]), true),
        ("pair(v)", json!([1, 3]), false),
    ];
    for (guard, value, holds) in table {
        let got = verdict(
            &format!("protocol p {{ a <-> b: X(v) if {guard}; }}"),
            &sync("a", "b", "X", value.clone()),
        );
        assert_eq!(got == Verdict::Satisfied, holds, "{guard} on {value}");
    }
}

#[test]
fn roles_families_and_labels_are_arguments() {
    let text = "protocol main { tell(grid[1], close, Hello); }
                protocol tell(row, to, Label) { if to == close { row[2] <-> to: Label; close <-> row: _; } }";
    let trace =
        sync("grid[1][2]", "close", "Hello", json!(0)) + &sync("close", "grid[1]", "Any", json!(0));
    assert_eq!(verdict(text, &trace), Verdict::Satisfied);
    assert_eq!(verdict(text, &sync("grid[1][2]", "close", "Label", json!(0))), Verdict::Violated);
}

#[test]
fn errors_point_at_their_cause() {
    let table = [
        ("", "1:1", "expected `protocol`"),
        ("protocol p {\n  a -> b: X\n  b -> a: Y;\n}", "2:3", "expected `;`"),
        ("protocol p { a -> b: X;", "1:24", "the end of the file"),
        ("protocol p { a => b: X; }", "1:16", "`->`, `<->` or `(`"),
        ("protocol p { choice { } }", "1:25", "expected `or`"),
        ("protocol p { } protocol p { }", "1:25", "defined twice"),
        ("protocol p(k, k) { }", "1:15", "named twice"),
        ("protocol main { q(1); } protocol q { }", "1:17", "expected 0 arguments"),
        ("protocol p { } protocol q { }", "1:10", "choose an entry from: p, q"),
        ("protocol p { é -> b: X(v) if w > 0; }", "1:30", "unknown name `w`"),
        ("protocol p { a -> b: X(v) if 0 < v < 9; }", "1:36", "do not chain"),
        ("protocol p { a -> b: X(v) if prime(v); }", "1:30", "`prime` is not registered"),
        ("protocol p { for i in 0..kk { } }", "1:26", "a whole number, found `kk`"),
        ("protocol p { for i in 0..2 { i -> b: X; } }", "1:30", "the name of a role"),
        ("protocol p { a -> w[1 % 0]: X; }", "1:19", "other than zero"),
        ("protocol p { if 99999999999999999999 > 0 { } }", "1:17", "64 bits"),
        ("protocol p { repeat { stream a -> b: X; p(); } }", "1:10", "reaches itself"),
        (
            "protocol p { a -> b: X; par { p(); } and { q(1); } } protocol q(n) { q(n); }",
            "1:10",
            "no protocol `main`",
        ),
        (
            "protocol main { a -> b: X; q(1); } protocol q(n) { q(n); }",
            "1:45",
            "`q(1)` reaches itself",
        ),
    ];
    for (text, place, cause) in table {
        let error = error(text);
        assert!(
            error.contains(&format!("p.protocol:{place}")) && error.contains(cause),
            "{text}\n{error}"
        );
    }
    let misspelt =
        Protocol::parse("protocol p(k) { }").unwrap().monitor().param("k", 1).param("n", 1).build();
    assert_eq!(misspelt.unwrap_err().message(), "`p` has no parameter `n`");
}

#[test]
fn limits_refuse_just_over_and_allow_just_under() {
    let nested = |levels: usize| {
        format!("protocol p {{ {} a <-> b: X; {} }}", "loop { ".repeat(levels), "}".repeat(levels))
    };
    assert_eq!(verdict(&nested(127), &sync("a", "b", "X", json!(0))), Verdict::Pending);
    assert!(error(&nested(128)).contains("limit of 128"));
    let parenthesised = |levels: usize| {
        format!("protocol p {{ if {}true{} {{ }} }}", "(".repeat(levels), ")".repeat(levels))
    };
    assert!(monitor(&parenthesised(127)).is_ok());
    assert!(error(&parenthesised(128)).contains("limit of 128"));
    let padded = |bytes: usize| format!("protocol p {{}}{}", " ".repeat(bytes - 13));
    assert!(monitor(&padded(1 << 20)).is_ok());
    assert!(error(&padded((1 << 20) + 1)).contains("limit of 1048576"));
    assert!(
        error("protocol p { for i in 0..1000000000000 { } }").contains("limit of 1000000 actions")
    );
    assert!(
        error("protocol main { p(0); } protocol p(n) { choice { p(n + 1); } or { a -> b: X; } }")
            .contains("limit of 256")
    );
    assert!(monitor(&format!("protocol p {{ if 0{} == 0 {{ }} }}", " + 0".repeat(20_000))).is_ok());
}

#[test]
fn too_many_live_states_give_no_verdict() {
    let text = "protocol p { par i in 0..24 { a <-> b: X; a <-> w[i]: Y; } }";
    let mut monitor = monitor(text).unwrap();
    assert_eq!(
        crate::judge(&mut monitor, &sync("a", "b", "X", json!(0)).repeat(3)).unwrap().0,
        Verdict::Pending
    );
    assert_eq!(
        crate::judge(&mut monitor, &sync("a", "b", "X", json!(0))).unwrap().0,
        Verdict::Unknown
    );
    assert!(monitor.explain().contains("limit of 10000 states"));
}

#[test]
fn deep_recursion_runs_in_a_small_stack() {
    let counting = "protocol main { up(0); } protocol up(n) { choice { a <-> b: X(v) if v == n; up(n + 1); b <-> a: Y; } or { } }";
    let trace: String = (0..30_000).map(|n| sync("a", "b", "X", json!(n))).collect();
    assert_eq!(verdict(counting, &trace), Verdict::Pending);
}

#[test]
fn what_compiles() {
    let table = [
        ("repeat { star(A); choice { star(B); } or { } } star(A);", true),
        (
            "choice { par { a -> b: X; } and { c -> d: X; } a -> c: Y; } or { par { a -> b: X; } and { c -> d: X; } }",
            true,
        ),
        ("par { repeat { star(A); } } and { repeat { a -> b: X; } } a -> c: Y;", true),
        (
            "star(A); par { par i in 0..3 { close m -> w[i]; } } and { par i in 0..3 { close w[i] -> m; } }",
            true,
        ),
        ("par { a -> b: X; } and { a -> b: Y; }", true),
        (
            "par { repeat { a -> b: Ask; b -> a: Answer; } } and { stream a -> b: Beat | Note; }",
            true,
        ),
        ("choice { par { a -> b: X; } and { c -> d: X; } } or { a -> b: _; }", true),
        ("par { repeat { a -> b: X; } } and { c -> d: X; } a -> b: X;", true),
        ("par i in 0..99 { stream w[i] -> m: X; }", true),
        ("par i in 0..99 { stream w -> m: X; }", true),
        ("repeat { par i in 0..99 { choice { m -> w[i]: X; w[i] -> m: Y; } or { } } }", true),
        ("a -> b: X; par { main(); } and { nothing(); } nothing();", true),
        (
            "each c { w[c] -> m: Open; each id { w[c] -> m: Ask(id); m -> w[c]: Answer(id); } }",
            true,
        ),
        ("each c { each id { w[c] -> m: Ask(id); m -> w[c]: Answer(id); } w[c] -> m: Bye; }", true),
        ("each { a -> b: Job; b -> a: Result; }", true),
        ("each { a -> b: Job; a -> b: Job; }", false),
        ("par { a -> b: X; } and { a -> b: _; }", false),
        ("par i in 0..99 { repeat { m -> w[i]: X; } } m -> w[0]: X;", false),
        ("a -> b: X(n); b -> a: Y(m) if m == n;", false),
        ("choice { a -> b: X; main(); b -> a: Y; } or { }", false),
    ];
    for (body, compiles) in table {
        let text = format!(
            "protocol main {{ {body} }} protocol star(L) {{ par i in 0..3 {{ m -> w[i]: L; w[i] -> m: Done; }} }}
             protocol nothing {{ }}"
        );
        assert_eq!(monitor(&text).unwrap().engine() == Engine::Compiled, compiles, "{body}");
    }
}
