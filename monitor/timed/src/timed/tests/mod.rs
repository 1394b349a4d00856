//! Tests of timed effects: worked examples here, and brute force in `random`.

mod model;
mod random;

use super::{Effect, Watchdog, Witness};
use crate::trace::{Event, Op};
use crate::{Checker, Verdict};
use Verdict::{Pending, Satisfied, Unknown, Violated};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

const MS: u64 = 1_000_000;

fn effect(text: &str) -> Effect {
    Effect::parse(text).unwrap()
}

/// The monitor's verdict on a witness, taken as a whole run.
fn judge(effect: &Effect, witness: &Witness) -> Verdict {
    let bind = |effect: Effect, (name, value)| effect.param(name, value).unwrap_or(effect);
    let mut monitor = witness.parameters().fold(effect.clone(), bind).monitor().unwrap();
    let _ = witness.events().unwrap().iter().try_for_each(|event| monitor.step(event));
    monitor.finish()
}

fn joined(count: usize, between: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(between)
}

#[track_caller]
fn assert_entails(left: &str, right: &str, expected: Verdict) {
    let sides = [effect(left), effect(right)];
    let answer = sides[0].entails(&sides[1]);
    assert_eq!(answer.verdict(), expected, "'{left}' '{right}': {answer}");
    assert_eq!(answer.proof().is_some(), expected == Satisfied);
    if let Some(witness) = answer.witness() {
        assert_eq!(sides.map(|side| judge(&side, witness)), [Satisfied, Violated], "{witness}");
    }
}

#[test]
fn inclusions_that_need_induction_over_time() {
    let anywhere = "{}* . {A}#a . {}* . {B}#b . {}*";
    for (left, right, expected) in [
        ("t < 1 : ({A}#t)*", "s < 40 : ({A}*)#s", Violated),
        ("t < 1 : ({A}#t)*", "s >= 0 : ({A}*)#s", Satisfied),
        ("t > 1 : ({A}#t)* . {A}#t", "s > 1 : ({A}*)#s", Satisfied),
        ("t < 9 && s = 1 : (({A}#s)*)#t", "u <= 8 : ({A}*)#u", Satisfied),
        ("t < 9 && s = 1 : (({A}#s)*)#t", "u < 8 : ({A}*)#u", Violated),
        ("t < d : ({R} . (A?)#t)*", "t <= d : ({R} . (A?)#t)*", Satisfied),
        ("t <= d : ({R} . (A?)#t)*", "t < d : ({R} . (A?)#t)*", Violated),
        ("t < 3 : (A?)#t", "t < 3 : {}* . (A?)#t", Satisfied),
        ("1 < t < 2 : {}* . ({A} . {}*)#t", "1 < t < 3 : {}* . ({} . {}*)#t", Satisfied),
        (&format!("a + 1 < b : {anywhere}"), &format!("a < b : {anywhere}"), Satisfied),
        (&format!("a <= b : {anywhere}"), &format!("a < b : {anywhere}"), Violated),
        (&format!("a = b : {anywhere}"), "true : {}* . {A}#t . {}* . {B}#t . {}*", Satisfied),
        ("true : ({A}#t . {B}#t)*", "t < 1 : ({A} . {B})* or true : {}*#t", Satisfied),
        ("a < 2 && r < d : ({A}#r)*#a", "a < 2 && r <= d : ({A}#r)*#a", Satisfied),
        (
            "true : {}* . {}#t . {}* . {}#t . {}#t",
            "true : {}* . {}#t . {}* . {}#t . {}#t",
            Satisfied,
        ),
        ("true : emp", "t < d : ({A}#t)*", Violated),
        ("t < 1e30 : {A}#t", "t + t < 2e30 : {A}#t", Satisfied),
        ("t < 0.1 && u < 0.2 : {A}#t . {}#u", "s < 0.3 : ({} . {})#s", Satisfied),
    ] {
        assert_entails(left, right, expected);
    }
}

#[test]
fn a_witness_between_nanoseconds_is_still_exact() {
    let answer = effect("t + t + t = 1 : {A}#t").entails(&effect("true : bot"));
    let witness = answer.witness().unwrap();
    assert_eq!((witness.to_string(), witness.events()), ("{A}#1/3".to_owned(), None));
}

#[test]
fn running_out_of_work_is_unknown() {
    let (left, right) = (effect("t < 1 : ({A}#t)*"), effect("s < 1e9 : ({A}*)#s"));
    let answer =
        super::Entailment::decide(&left, &right, crate::effect::limit::Limit::new(5000, "steps"));
    assert_eq!(answer.verdict(), Unknown);
    assert!(answer.to_string().contains("limit of 5000"));
}

#[test]
fn thirty_signals_stay_symbolic() {
    let all = |between, part: fn(usize) -> String| format!("({})", joined(30, between, part));
    let (instant, awaits) =
        (all(" || ", |i| format!("{{S{i}}}")), all(" || ", |i| format!("S{i}?")));
    let rounds = joined(15, " + ", |i| format!("{{S{i}}} . {{T{i}}}"));
    let looser = joined(15, " + ", |i| format!("{{S{i}}} . ({{T{i}}} + {{S0}})"));
    let pairs = joined(15, " || ", |i| format!("({{S{i}}} + {{T{i}}})"));
    for (left, right, expected) in [
        (instant.clone(), awaits.clone(), Satisfied),
        (all(" . ", |i| format!("S{i}?")), "{}* . {S29}".to_owned(), Satisfied),
        (all(" + ", |i| format!("{{S{i}}}")), instant.clone(), Violated),
        (format!("({rounds})*"), format!("({looser})*"), Satisfied),
        (format!("({looser})*"), format!("({rounds})*"), Violated),
        (pairs, "{S7} + {T7}".to_owned(), Satisfied),
        (awaits.clone(), "{}* . {S3} . {}*".to_owned(), Satisfied),
        (awaits.clone(), "{}* . {S3}".to_owned(), Violated),
        (awaits.clone(), instant, Violated),
        (awaits.clone(), awaits.clone(), Satisfied),
        ("{}*".to_owned(), awaits, Violated),
    ] {
        assert_entails(&format!("true : {left}"), &format!("true : {right}"), expected);
    }
}

#[test]
fn a_barrier_of_thirty_workers_is_monitored_in_any_order() {
    let mut names: Vec<String> = (0..30).map(|i| format!("W{i}")).collect();
    let barrier = joined(30, " || ", |i| format!("(W{i}?)#t{i}"));
    let bounds = joined(30, " && ", |i| format!("t{i} <= 30"));
    let mut monitor = effect(&format!("{bounds} : ({barrier})*")).monitor().unwrap();
    let (mut rng, mut now) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..3 {
        rng.shuffle(&mut names);
        for name in &names {
            now += MS;
            assert!(monitor.instant([&name[..]], now).is_continue(), "{}", monitor.explain());
        }
        assert_eq!(monitor.verdict(), Satisfied);
    }
    assert!(monitor.instant([], now + 31 * MS).is_break());
}

#[test]
fn overlapping_deadlines_keep_few_states() {
    for general in [false, true] {
        let mut monitor = effect("t < 1000 : {}* . ({A} . B?)#t").monitor_on(general).unwrap();
        assert!((1..200).all(|n| monitor.instant(["A"], n * MS).is_continue()));
        assert!(monitor.terms().len() <= 3);
    }
}

#[test]
fn a_violation_comes_as_soon_as_nothing_can_fit() {
    for text in [
        "t < 10 && u > 6 : ({A} . {B}#u)#t",
        "a + b < 10 && b > 6 : {A}#a . {B}#b",
        "t < 10 && u > 6 : ({A} . {})#t || {} . {}#u",
    ] {
        let mut monitor = effect(text).monitor().unwrap();
        assert_eq!(monitor.deadline(), Some(4 * MS), "{text}");
        assert!(monitor.clone().instant(["A"], 4 * MS).is_break());
        assert!(monitor.instant(["A"], 4 * MS - 1).is_continue());
    }
    let clash = effect("true : {} . ({} . {A} || {} . {!A})").monitor().unwrap();
    assert_eq!(clash.verdict(), Violated);
}

#[test]
fn silence_is_a_violation_only_past_the_last_deadline() {
    let mut monitor = effect("t < 5 : {A}#t or t < 9 : {B}#t").monitor().unwrap();
    assert!(monitor.elapse(9 * MS - 1).is_continue());
    assert_eq!(monitor.deadline(), Some(9 * MS));
    assert!(monitor.elapse(9 * MS).is_break());
    assert!(monitor.instant(["B"], 9 * MS).is_break());

    let mut ended = effect("t < 5 : {A}#t").monitor().unwrap();
    assert!(ended.instant(["A"], MS).is_continue() && ended.elapse(u64::MAX).is_continue());
    assert_eq!((ended.deadline(), ended.verdict()), (None, Satisfied));
}

#[test]
fn an_objection_changes_nothing() {
    let mut monitor = effect("true : {A} . {B}").monitor().unwrap();
    let instant = |signal: &'static str| Event::new(Op::Instant { signals: vec![signal.into()] });
    assert!(monitor.objection(&instant("B")).unwrap().contains("expected {A} . {B}"));
    assert_eq!(monitor.objection(&instant("A")), None);
    assert!(monitor.step(&instant("A")).is_continue());
    assert_eq!(monitor.verdict(), Pending);
    assert!(monitor.step(&instant("A")).is_break());
}

/// A watchdog whose clock the test sets, and its reports.
fn watched(text: &str) -> (Watchdog, Arc<AtomicU64>, mpsc::Receiver<String>) {
    let (time, (sender, reports)) = (Arc::new(AtomicU64::new(0)), mpsc::channel());
    let clock = Arc::clone(&time);
    let watchdog = Watchdog::with_clock(
        effect(text).monitor().unwrap(),
        move || clock.load(Ordering::SeqCst),
        move |report| sender.send(report.to_owned()).unwrap(),
    );
    (watchdog.unwrap(), time, reports)
}

#[test]
fn the_watchdog_reports_a_silent_program() {
    let (watchdog, time, reports) = watched("t <= 1 : ({Request} . (Reply?)#t)*");
    time.store(500 * MS, Ordering::SeqCst);
    watchdog.emit("Request");
    assert!(watchdog.end_instant().is_continue());
    assert_eq!(watchdog.verdict(), Pending);
    time.store(502 * MS, Ordering::SeqCst);
    let report = reports.recv_timeout(Duration::from_secs(600)).unwrap();
    assert!(report.contains("instant 2 missed a deadline"), "{report}");
    assert_eq!(watchdog.finish(), Violated);
}

#[test]
fn the_watchdog_reports_once_by_the_time_it_finishes() {
    for (text, verdict) in
        [("true : {A}", Satisfied), ("true : {B}", Violated), ("true : {} . {}", Violated)]
    {
        let (watchdog, _, reports) = watched(text);
        watchdog.emit("A");
        let _ = watchdog.end_instant();
        assert_eq!(watchdog.finish(), verdict);
        assert_eq!(reports.try_iter().count(), usize::from(verdict == Violated));
    }
}

#[test]
fn errors_say_what_was_expected() {
    for (text, expected) in [
        ("", "found the end of the file"),
        ("{A}*", "such as `true :`"),
        ("t : {A}", "expected `<`"),
        ("true : A", "`Signal?`"),
        ("true : {A} {B}", "the end of the effect"),
        ("true : {A}#", "a number or a name"),
        ("a < b : ({A}#a)* . {B}#b", "`a` is a clock under a star"),
        ("a < b : ({A}#a . {B}#b)*", "clock under a star"),
        ("t < 1e999 : {A}#t", "limit of 100"),
        (&format!("true : {}", "(".repeat(5000)), "limit of 128"),
        (&format!("{}true", "!".repeat(5000)), "limit of 128"),
        (&format!("true : {{}}{}", "*".repeat(5000)), "limit of 128"),
        (&format!("true : {}", joined(1025, ".", |i| format!("S{i}?"))), "limit of 1024"),
        (&format!("{} : emp", joined(11, "&&", |i| format!("!(p{i} = 0)"))), "limit of 1024"),
    ] {
        let error = Effect::parse(text).unwrap_err();
        assert!(error.message().contains(expected), "{text:.60}: {}", error.message());
    }
    let open = effect("t < d : {A}#t");
    assert!(open.monitor().unwrap_err().message().contains("`d`"));
    assert!(open.param("t", 1).is_err() && open.param("d", "1/0").is_err());
}

#[test]
fn long_and_deep_effects_fit_the_stack() {
    let long = format!("true : {}", joined(20_000, ".", |_| "{A}".to_owned()));
    let deep =
        (0..127).fold("{A}".to_owned(), |inner, _| format!("({inner} . {{}} + {{B}} || {{}})"));
    let stars = (0..127).fold("{A}".to_owned(), |inner, _| format!("({{A}} . {inner})*"));
    for text in [long, format!("true : {deep}#1"), format!("true : {stars}")] {
        let mut monitor = effect(&text).monitor().unwrap();
        assert!(monitor.instant(["A", "B"], MS).is_continue(), "{}", monitor.explain());
        assert_eq!(effect(&text).entails(&effect("true : {}*")).verdict(), Satisfied);
    }
}

#[test]
fn an_instant_without_a_time_meets_no_deadline() {
    let instant = crate::trace::Event::new(crate::trace::Op::Instant { signals: vec!["A".into()] });
    for (text, verdict) in [("t < 5 : {A}#t", crate::Verdict::Unknown), ("true : {A}", Satisfied)] {
        let mut monitor = Effect::parse(text).unwrap().monitor().unwrap();
        let _ = monitor.step(&instant);
        assert_eq!(monitor.verdict(), verdict);
    }
}
