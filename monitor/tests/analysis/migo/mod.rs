//! MiGo types: the stored cases, the example models, planted faults, fencing and the limits.

mod errors;
mod induction;
mod locks;
mod naive;
mod random;

use protoll_monitor::analysis::migo::{FaultKind, Model, Options, Report};
use protoll_monitor::{Value, Verdict};
use std::time::Duration;

fn verify_with(text: &str, options: Options<'_>) -> Report {
    Model::parse(text).unwrap().verify(&options)
}

/// With no time limit to speak of, so that a loaded machine gets the same answers.
fn verify(text: &str) -> Report {
    verify_with(text, Options::new().timeout(Duration::MAX))
}

fn cases() -> impl Iterator<Item = Value> {
    include_str!("../../cases/migo.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

fn case(name: &str) -> String {
    cases().find(|case| case["name"] == name).unwrap()["spec"].as_str().unwrap().to_owned()
}

#[test]
fn every_stored_case_gets_its_verdict() {
    let mut count = 0;
    for case in cases() {
        count += 1;
        let got = match Model::parse_named("spec.migo", case["spec"].as_str().unwrap()) {
            Ok(model) => model.verify(&Options::new().timeout(Duration::MAX)),
            Err(error) => {
                let wanted = case["expect"]["error"].as_str();
                assert!(wanted.is_some_and(|it| error.to_string().contains(it)), "{case}\n{error}");
                continue;
            }
        };
        let json = serde_json::to_value(&got).unwrap();
        for (key, wanted) in case["expect"].as_object().unwrap() {
            assert_eq!(&json[key], wanted, "`{key}` of {case}\n{got}");
        }
    }
    assert_eq!(count, 163);
}

#[test]
fn our_teams_are_live_and_safe_and_their_twins_are_not() {
    let answer = |text| {
        let report = verify(text);
        assert!(report.complete, "{report}");
        (report.live.unwrap(), report.safe.unwrap())
    };
    assert_eq!(answer(include_str!("../../../examples/migo/star.migo")), (true, true));
    assert_eq!(answer(include_str!("../../../examples/migo/ring.migo")), (true, true));
    assert_eq!(answer(include_str!("../../../examples/migo/star-early-close.migo")), (true, false));
    let send_first = include_str!("../../../examples/migo/ring-send-first.migo");
    assert_eq!(answer(send_first), (false, true));
    assert_eq!(answer(&send_first.replacen("Token, 0", "Token, 1", 1)), (true, true));
    let sieve = verify(include_str!("../../../examples/migo/sieve.migo"));
    assert_eq!((sieve.verdict, sieve.complete, sieve.bound), (Verdict::Satisfied, false, None));
    assert!(sieve.summary().contains("by induction"));
}

#[test]
fn faults_planted_in_infinite_types_are_found() {
    use FaultKind::*;
    for (name, sound, faulty, kind) in [
        ("sieve", "else call filt(i,o);", "else tau;", Stuck),
        ("sieve", "send o; call gen(o);", "send o;", Stuck),
        ("sieve", "spawn filt(i,n);", "spawn filt(n,i);", Stuck),
        ("sieve", "else call filt(i,o);", "else close o; call filt(i,o);", SendOnClosed),
        ("fib", "recv c; recv c;", "recv c; recv c; recv c;", Stuck),
        ("fib", "spawn fib(c); spawn fib(c);", "spawn fib(c);", Stuck),
        ("fib", "recv c; recv c;", "recv c; close c; recv c;", SendOnClosed),
        ("fib-async", "recv c; recv c; send o;", "recv c; recv c;", Stuck),
        ("fact", "recv c; send o;", "send o;", Stuck),
        ("fact", "recv c; send o;", "recv c; close c; send o; close o;", DoubleClose),
        ("fact", "if send o;", "if let d = newchan int, 0; spawn fact(d); recv d; send o;", Stuck),
    ] {
        let text = case(name);
        assert!(text.contains(sound), "{sound} in {name}");
        let report = verify(&text.replace(sound, faulty));
        assert_eq!(report.faults.first().map(|fault| fault.kind), Some(kind), "{faulty}\n{report}");
    }
}

#[test]
fn a_bound_that_hides_a_fault_gives_no_pass() {
    let at = |k| verify_with(&case("sieve-whose-filters-stop"), Options::new().bound(k));
    assert_eq!((at(2).verdict, at(2).complete, at(2).bound), (Verdict::Unknown, false, Some(2)));
    assert!(at(2).to_string().contains("bounded at k = 2"));
    assert_eq!(at(3).live, Some(false));
}

#[test]
fn help_from_just_beyond_the_bound_is_no_false_alarm() {
    let text = "def main(): let a = newchan int, 0; spawn fact(a); recv a;
        def fact(o): let c = newchan int, 0; if spawn base(c); else spawn fact(c); endif; recv c; send o;
        def base(o): let d = newchan int, 0; spawn one(d); recv d; send o;
        def one(o): send o;";
    for k in 1..=3 {
        assert_eq!(verify_with(text, Options::new().bound(k)).verdict, Verdict::Satisfied);
    }
}

#[test]
fn a_recursion_with_no_base_case_never_answers() {
    let never_returns = case("fact").replace("if send o; else", "").replace("endif;", "");
    let report = verify(&never_returns);
    assert_eq!(report.faults[0].message, "`main` waits for ever to receive from `a`");
}

#[test]
fn recursion_must_be_free_or_shift_its_parameters() {
    let fenced = |body: &str| {
        let text = format!(
            "def main(): tau;
             def f(a, b, c): let n = newchan t, 0; let m = newchan t, 0; let p = newchan t, 0; {body}
             def idle(): tau;
             def starts(): spawn idle();
             def back(x, y, z): call f(x, y, z);"
        );
        verify(&text).fenced
    };
    for (body, expected) in [
        ("spawn f(b, c, n);", true),
        ("spawn f(c, n, n);", true),
        ("spawn f(n, m, p);", true),
        ("spawn f(a, b, n);", false),
        ("spawn f(b, c, a);", false),
        ("spawn f(c, b, n);", false),
        ("call f(b, c, a);", true),
        ("call idle(); call f(a, b, c);;", true),
        ("if spawn idle(); else call f(a, b, c); endif;", true),
        ("if call f(a, b, c); else tau; endif; send a;", false),
        ("call f(a, b, c); tau;", false),
        ("spawn idle(); call f(a, b, c);", false),
        ("call starts(); call f(a, b, c);", false),
        ("call back(c, b, a);", true),
        ("call back(a, b, c); send a;", false),
        ("spawn back(a, b, c);", false),
        ("let a = newchan t, 0; spawn f(b, c, a);", true),
    ] {
        assert_eq!(fenced(body), expected, "{body}");
    }
}

const SERVER: &str =
    "def main(): let a = newchan t, 0; let b = newchan t, 0; spawn serve(a, b); WAIT
def serve(a, b): tau; if spawn ping(a); else recv a; endif;
    call serve(a, b);
def ping(a): send a; send a;";

#[test]
fn an_infinite_type_that_is_not_fenced_is_unknown_and_told_why() {
    let text =
        SERVER.replace("WAIT", "").replace("recv a;", "select case recv a; case tau; endselect;");
    let report = verify_with(&text, Options::new().max_states(300));
    assert_eq!((report.verdict, report.live, report.fenced), (Verdict::Unknown, None, false));
    assert!(report.unfenced_call.unwrap().contains("<migo>:3:5"));

    let endless = verify(
        "def main(): let a = newchan t, 0; spawn f(a); def f(a): recv a; def g(): spawn g();",
    );
    assert_eq!((endless.live, endless.fenced, endless.complete), (Some(false), false, true));
}

#[test]
fn a_stuck_thread_is_found_beside_threads_that_grow_without_a_fence() {
    let text = SERVER.replace("WAIT", "recv b;").replace("else recv a;", "else tau;");
    let report = verify_with(&text, Options::new().max_states(300));
    assert_eq!(report.faults[0].message, "`main` waits for ever to receive from `b`");
}

#[test]
fn a_finite_pool_is_searched_to_its_end_though_it_is_not_fenced() {
    let report = verify(
        "def main(): let slots = newchan t, 40; call serve(slots);
         def serve(slots): send slots; spawn work(slots); call serve(slots);
         def work(slots): recv slots;",
    );
    assert_eq!((report.verdict, report.complete, report.fenced), (Verdict::Satisfied, true, false));
}

#[test]
fn threads_without_channels_do_not_pile_up_in_a_fenced_type() {
    let text = "def main(): let a = newchan t, 0; spawn f(a);
        def f(x): let c = newchan t, 0; spawn work(); spawn f(c);
        def work(): tau; call work();";
    assert_eq!(verify(text).verdict, Verdict::Satisfied);
    assert_eq!(verify(&text.replace("tau;", "select endselect;")).live, Some(false));
}

#[test]
fn symmetric_states_count_once() {
    let mut text = "def main(): ".to_owned();
    for _ in 0..12 {
        text += "let c = newchan t, 1; spawn work(c);";
    }
    text += "def work(c): send c; recv c; call work(c);";
    // Only the number of full channels matters, not which of the 2^12 sets they are.
    assert_eq!(verify(&text).states, 13);
}

#[test]
fn every_limit_ends_in_unknown() {
    let counter = "def main(): let c = newchan t, 4000000000; call fill(c); def fill(c): send c; call fill(c);";
    let mut doubling = "def main(): let c = newchan t, 0; call f0(c);".to_owned();
    for level in 0..40 {
        doubling += &format!("def f{level}(c): spawn f{0}(c); spawn f{0}(c); recv c;", level + 1);
    }
    doubling += "def f40(c): send c;";
    for (text, options, limit) in [
        (counter, Options::new().max_states(50), "limit of 50 states"),
        (counter, Options::new().timeout(Duration::ZERO), "time limit of 0ns"),
        (&doubling, Options::new(), "limit of 1024 threads"),
    ] {
        let report = verify_with(text, options);
        assert_eq!((report.verdict, report.complete), (Verdict::Unknown, false), "{report}");
        assert!(report.to_string().contains(limit), "{report}");
    }
}

#[test]
fn long_chains_do_not_overflow_the_stack() {
    let mut text =
        format!("def main(): let c = newchan t, 0; {} call f0(c);", "tau;".repeat(20_000));
    for link in 0..10_000 {
        text += &format!("def f{link}(c): call f{}(c);", link + 1);
    }
    text += "def f10000(c): recv c;";
    assert_eq!(verify(&text).live, Some(false));
}
