//! maxHML by example: patterns, guards, bindings, explanations, errors and limits.

use crate::{check_look_ahead, event, judge, trace};
use protoll_monitor::Checker;
use protoll_monitor::Verdict::{self, Pending, Satisfied, Unknown, Violated};
use protoll_monitor::property::hml::{Hml, HmlMonitor};

pub const TOKEN: &str = "with ts:loop(_, _) check
    [{_ <- _, ts:loop(Own, _)}] max Y.([{_ ? {_, _}}](
        [{_:_ ! Tok when Own == Tok}] ff and [{_:_ ! Tok when Own /= Tok}] Y)).";

/// The monitor of `formula` for a thread `t` that has started.
fn started(formula: &str) -> HmlMonitor {
    let script = format!("with m:f() check [{{_ <- _, m:f()}}] {formula}.");
    let mut monitor = Hml::parse(&script).unwrap().monitor();
    judge(&mut monitor, &trace("spawn main t m:f"));
    monitor
}

#[track_caller]
fn gives(formula: &str, events: &str, verdict: Verdict) {
    assert_eq!(judge(&mut started(formula), &trace(events)).0, verdict, "{formula} on {events}");
}

#[test]
fn patterns_match_events() {
    for (pattern, event, matches) in [
        ("_:_ ! {add, 1, 2}", "send t u add [1,2]", true),
        ("_:_ ! {add, 1}", "send t u add 1", true),
        ("_:_ ! add", "send t u add", true),
        ("_:_ ! {add}", "send t u add", false),
        ("_:_ ! {'A b', \"c\", {-1.5, true}}", r#"send t u _ ["A\u0020b","c",[-1.5,true]]"#, true),
        ("_:_ ! 1", "send t u _ 1.0", false),
        ("_:_ ! 18446744073709551615", "send t u _ 18446744073709551615", true),
        ("_:_ ! [_ | _]", "send t u _ [1]", true),
        ("_:_ ! [_ | _]", "send t u _ []", false),
        ("_:_ ! [_ | _]", "send t u add 1", false),
        ("_:_ ! [A, A | T] when T == [3], T =:= [3]", "send t u _ [1,1,3]", true),
        ("_:_ ! {[_ | T], T}", "send t u _ [[1,2],[2]]", true),
        ("_:_ ! {[_ | T], T}", "send t u _ [[1,2],[3]]", false),
        ("_:_ ! {add, [A, B]} when A < B", "send t u add [[1,2]]", true),
        ("_:_ ! {L, [H | T]} when L == add, H == 1, T == [2, 3]", "send t u add [1,2,3]", true),
        ("_:_ ! {add, []}", "send t u add []", true),
        ("_:_ ! {add, [_]}", "send t u add 1", false),
        ("_:_ ! {ok, #{id := I, 'A' := [I]}}", r#"send t u ok {"A":[7],"id":7,"z":0}"#, true),
        ("_:_ ! #{id := _, \"x\" := _}", r#"send t u _ {"id":7}"#, false),
        ("_:_ ! #{}", "send t u _ []", false),
        ("_:_ ! M when M =:= #{b => [], 1 => 2}", r#"send t u _ {"1":2,"b":[]}"#, true),
        ("_:_ ! M when M == #{b => []}", r#"send t u _ {"1":2,"b":[]}"#, false),
        ("_:_ ! {cafe\u{301}, X\u{301}} when X\u{301} == 1", "send t u cafe\u{301} 1", true),
        ("_:_ ! {A, A}", "send t u _ [[1],[1]]", true),
        ("_:_ ! {A, A}", "send t u _ [1,2]", false),
        ("_:_ ! {A, A + 1}", "send t u _ [1,2]", true),
        ("_:To ! {To, _}", r#"send t u _ ["u",0]"#, true),
        ("From:To ! M when From == t, To == u, M == {ok, 1}", "send t u ok 1", true),
        ("Me ? hello when Me == t", "sync u t hello", true),
        ("_:_ ! hello", "sync t u hello", true),
        ("_ ? _", "send t u hello", false),
        ("P -> C, a:b(1, _) when P == t, C == u", "spawn t u a:b 1 2", true),
        ("_ -> _, a:b(1)", "spawn t u a:b 1 2", false),
        ("_ ** normal", "exit t", true),
        ("_ ** {error, _}", r#"exit t ["error",{"code":1}]"#, true),
    ] {
        gives(&format!("<{{{pattern}}}>tt"), event, if matches { Satisfied } else { Violated });
    }
}

#[test]
fn guards_mean_what_they_do_in_erlang() {
    let holds = "N + 1 * 2 =:= 9. N - 2 - 1 =:= 4. N / 2 =:= 3.5. -N div 2 =:= -3. -N rem 2 =:= -1. \
        N == 7.0. N =/= 7.0. N < a. z < {}. {9} < {1, 1}. ab < b. [1 | [N]] == [1, 7]. not (N =< 6). \
        N > 0 orelse N / 0 > 1. N / 0 > 1; N >= 7. (N > 1) and (N < 9). (N > 1) == true. N /= 8. \
        N * 100000000000000000000000000000000000000 rem 3 == 1";
    let fails = "N / 0 > 1. not (N / 0 > 1). N + a > 0. N / 0 > 1 orelse true. N > 0, N < 0. N. \
        N div 2.0 == 3";
    for (guards, verdict) in [(holds, Satisfied), (fails, Violated)] {
        for guard in guards.split(". ") {
            gives(&format!("<{{_:_ ! N when {guard}}}>tt"), "send t u _ 7", verdict);
        }
    }
}

#[test]
fn recursion_restores_the_bindings_at_its_max() {
    let formula = "[{_:_ ! V}] max X.(<{_:_ ! W when W == V}> [{_:_ ! V}] X)";
    gives(formula, "send t u _ 1; send t u _ 1; send t u _ 2; send t u _ 1", Pending);
    gives(formula, "send t u _ 1; send t u _ 1; send t u _ 2; send t u _ 2", Violated);
}

#[test]
fn every_matching_with_watches_its_own_thread() {
    let script = "with m:f(N) when N > 0 check [{_ <- _, m:f(_)}] [{_:_ ! M when M > N}] ff,
                  with m:f(2) monitor and([_ <- _, m:f(_)] and([_:_ ! 0] ff)).";
    let run = |events| judge(&mut Hml::parse(script).unwrap().monitor(), &trace(events));
    assert_eq!(run("spawn x a m:f 0; send a x _ 9"), (Pending, 0));
    assert_eq!(run("spawn x a m:f 1; send b x _ 9; send a x _ 1"), (Satisfied, 3));
    assert_eq!(run("spawn x a m:f 1; send a x _ 1; spawn x b m:f 1"), (Pending, 0));
    assert_eq!(run("spawn x a m:f 2; send a x _ 1"), (Pending, 0));
    assert_eq!(run("spawn x a m:f 2; send a x _ 0"), (Violated, 2));
    assert_eq!(run("spawn x a m:f 2; send a x _ 3"), (Violated, 2));
}

#[test]
fn a_message_may_be_sent_before_its_receiver_starts() {
    let script = "with m:f() check [{_ <- _, m:f()}] <{_ ? 1}> <{_ ? 2}> tt.";
    let events = trace("send u t _ 1; send u t _ 2; spawn u t m:f; recv u t; recv u t");
    assert_eq!(judge(&mut Hml::parse(script).unwrap().monitor(), &events), (Satisfied, 5));

    let mut flooded = Hml::parse(script).unwrap().monitor();
    judge(&mut flooded, &vec![event("send u t _ 1"); 10_001]);
    assert_eq!(judge(&mut flooded, &events[2..]), (Unknown, 2));
}

#[test]
fn verdicts_are_explained() {
    let round = |token| format!(r#"send c s _ ["c",0]; recv c s; send s c _ {token};"#);
    let run = |events: String| {
        let mut monitor = Hml::parse(TOKEN).unwrap().monitor();
        judge(&mut monitor, &trace(&format!("spawn main s ts:loop 1 1; {events}")));
        monitor.explain()
    };
    let leak = run(round(2).repeat(50) + &round(1));
    for wanted in [
        "says no at event 154",
        "the last 8 of its 103 events",
        "event 153: s ? {c, 0}\n",
        "max Y unfolds",
        "[{_:_ ! Tok when Own == Tok}] matches with Own = 1, Tok = 1: no",
    ] {
        assert!(leak.contains(wanted), "{wanted} is not in {leak}");
    }
    assert!(run("sync c s ping".into()).contains("only because of an unmatched event"));

    let mut earned = started("<{_ ? ping}>tt");
    judge(&mut earned, &trace("sync c t ping"));
    assert!(!earned.explain().contains("unmatched"));
}

#[test]
fn looking_ahead_covers_every_kind_of_event() {
    let formula = "max X.([{_ ? 0}]ff and [{_ -> _, bad:f()}]ff and [{_ ** crash}]ff \
                   and [{_ ? _}]X and [{_:_ ! _}]X and [{_ -> _, ok:f()}]X)";
    let events = r#"sync u t _ 0; sync t t _ 0; sync t t _ 1; spawn t u bad:f; spawn t u ok:f;
                    exit t "crash"; send u t _ 0; recv u t; recv u t; exit t"#;
    check_look_ahead(started(formula), &trace(events), &trace(events)[3..]);
}

#[test]
fn errors_name_their_cause() {
    for (formula, wanted) in [
        ("max X.(X)", "`X` is unguarded"),
        ("max X.([{_ ? _}] max Y.(X and Y))", "`Y` is unguarded"),
        ("[{_ ? _}] X", "`X` is not bound"),
        ("[{_ ? A}]tt and [{_ ? _ when A > 0}]ff", "`A` is not bound"),
        ("[{_ ? A}][{_ ? A + 1}]ff", "after `when`"),
        ("[{_ ? A when A <= 1}]ff", "`=<`"),
        ("[{_ ? A when is_integer(A)}]ff", "no function calls"),
        ("[_ ? _]ff", "expected `{`"),
        ("tt. with a:b() check tt", "a comma"),
    ] {
        let error = Hml::parse(&format!("with m:f() check {formula}.")).unwrap_err();
        assert!(error.message().contains(wanted), "{formula}: {error}");
    }
}

#[test]
fn depth_is_limited_and_width_is_not() {
    for (start, level) in [
        ("check ", "("),
        ("check ", "[{_ ? _}]"),
        ("check ", "max X.("),
        ("monitor ", "and([_ ? _]"),
        ("check [{_ ? ", "{"),
        ("check [{_ ? ", "["),
        ("check [{_ ? _ when ", "not -("),
    ] {
        let error = Hml::parse(&format!("with m:f() {start}{}", level.repeat(5000))).unwrap_err();
        assert!(error.message().contains("limit of 128"), "{error}");
    }
    gives(
        &format!("<{{_:_ ! N when N{} == 20001}}>tt", " + 1".repeat(20_000)),
        "send t u _ 1",
        Satisfied,
    );
    let wide: Vec<_> = (0..3000).map(|i| format!("<{{_:_ ! {i}}}><{{_ ? _}}>tt")).collect();
    gives(&format!("({})", wide.join(" or ")), "send t u _ 2999; sync u t", Satisfied);
}

#[test]
fn a_growing_state_gives_no_verdict() {
    // Every event makes a branch for each earlier one, and no two have the same bindings.
    let formula = "max X.([{_:_ ! A}](X and max Y.([{_:_ ! B}](Y and \
                   max Z.([{_:_ ! C}](Z and max W.([{_:_ ! D when D > A + B + C + 1000}]ff and [{_:_ ! _}]W)))))))";
    let mut monitor = started(formula);
    assert!((0..100).any(|i| monitor.step(&event(&format!("send t u _ {i}"))).is_break()));
    assert_eq!((monitor.verdict(), monitor.finish()), (Unknown, Unknown));
    assert!(monitor.explain().contains("limit of 10000"));
}

#[test]
fn infinities_and_wide_integers_are_numbers() {
    let number = |text| format!(r#"send t u _ {{"$number":"{text}"}}"#);
    gives("<{_:_ ! N when N < 0}> tt", &number("-inf"), Satisfied);
    gives("<{_:_ ! N when N < 0; N >= 0; N == N}> tt", &number("NaN"), Violated);
    let (wide, next) = (number(&u128::MAX.to_string()), number(&(u128::MAX - 1).to_string()));
    gives(
        "[{_:_ ! A}] <{_:_ ! B when B + 1 == A, B < A, B /= A}> tt",
        &format!("{wide}; {next}"),
        Satisfied,
    );
}

#[test]
fn a_report_shows_only_what_the_script_reads() {
    for (pattern, label, value, shown) in [
        ("{'Login', Id, _}", "Login", r#"[7,"hunter2"]"#, "{'Login', 7, _}"),
        ("{'Login', Id, Password}", "Login", r#"[7,"hunter2"]"#, "{'Login', 7, _}"),
        ("{_, #{id := Id}}", "Login", r#"{"id":7,"password":"hunter2"}"#, "{'Login', #{id => 7}}"),
        ("[Id | _]", "_", r#"[7,"hunter2"]"#, "{7, _}"),
    ] {
        let mut monitor = started(&format!("[{{_:_ ! Any}}] [{{_:_ ! {pattern} when Id < 9}}] ff"));
        let events = format!(r#"send t u Other "hunter2"; send t u {label} {value}"#);
        assert_eq!(judge(&mut monitor, &trace(&events)).0, Violated, "{pattern}");
        let report = monitor.explain();
        assert!(report.contains(shown) && !report.contains("hunter2"), "{report}");
    }
}

#[test]
fn a_part_that_was_left_out_gives_no_verdict_only_if_it_is_read() {
    let sent = r#"send t u Chunk [1,{"$omitted":"large"}]"#;
    gives("<{_:_ ! {'Chunk', 1, _}}> tt", sent, Satisfied);
    gives("[{_:_ ! {'Chunk', _, []}}] ff", sent, Unknown);
}

#[test]
fn an_argument_that_was_left_out_does_not_excuse_its_thread() {
    for with in ["m:f([_ | _])", "m:f(L) when L == [1]"] {
        let script = Hml::parse(&format!("with {with} check tt.")).unwrap();
        for (entry, verdict) in [("m:f", Unknown), ("m:g", Satisfied)] {
            let events = format!(r#"spawn p a m:f [1]; spawn p b {entry} {{"$omitted":"large"}}"#);
            assert_eq!(judge(&mut script.monitor(), &trace(&events)).0, verdict, "{with}");
        }
    }
}

#[test]
fn a_label_without_its_quotes_gives_no_verdict() {
    for (pattern, event, verdict) in [
        ("Ask", "send t u Ask", Unknown),
        ("{Ask, _}", "send t u Ask 1", Unknown),
        ("{'Ask', Ask}", "send t u Ask 1", Satisfied),
        ("{Ask, _} when Ask /= 1", "send t u Ask 1", Satisfied),
        ("{Ask, Ask}", r#"send t u Ask "Ask""#, Satisfied),
        ("{Label, _}", "send t u Ask 1", Satisfied),
    ] {
        gives(&format!("<{{_:_ ! {pattern}}}> tt"), event, verdict);
    }
    let mut monitor = started("max X.([{_:_ ! {Ask, _}}] X)");
    let mut share = monitor.lend("t").unwrap();
    assert!(share.prepare(&event("send t u Tell 1")) && !share.prepare(&event("send t u Ask 1")));
}

#[test]
fn an_integer_past_the_limit_does_not_make_a_guard_false() {
    let huge = format!("1{}", "0".repeat(600));
    gives(&format!("[{{_:_ ! N when N * {huge} * {huge} > 0}}] ff"), "send t u _ 1", Unknown);
}

#[test]
fn a_with_that_matched_no_thread_has_no_verdict_at_the_end() {
    let script = Hml::parse("with m:f() check tt, with m:loop(_) check ff.").unwrap();
    let mut monitor = script.monitor();
    judge(&mut monitor, &trace("spawn main t m:f; spawn main u m:loop"));
    assert_eq!(monitor.finish(), Unknown);
    assert!(
        monitor.explain().contains("m:loop(_)`; threads began at m:f/0, m:loop/0"),
        "{}",
        monitor.explain()
    );
}
