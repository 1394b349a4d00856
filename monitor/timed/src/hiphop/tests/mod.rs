//! Tests of the verifier: annotated programs, faults, and random programs against an interpreter.

mod interpreter;

use super::{FaultKind, Program, Report};
use crate::timed::Effect;
use crate::{Checker, Verdict, source::SourceError};
use fastrand::Rng;
use interpreter::{NAMES, Scope, Stmt};

fn verify(text: &str) -> Result<Report, SourceError> {
    Program::parse(text)?.verify()
}

fn module(name: &str, ensures: &str, body: impl std::fmt::Display) -> String {
    format!(
        "module {name}(in I, in J, out A, out B)\n/*@ requires true : {{}}* @*/\n\
         /*@ ensures {ensures} @*/\n{{ {body} }}\n"
    )
}

#[test]
fn each_annotated_program_keeps_its_first_clause_and_breaks_its_second() {
    let text = include_str!("programs.hh");
    let lines: Vec<&str> = text.lines().collect();
    let mut annotated = 0;
    for module in verify(text).unwrap().modules {
        let header = format!("module {}(", module.name);
        let fourth = lines.iter().position(|line| line.starts_with(&header)).unwrap() + 4;
        let expected =
            lines[fourth - 1].contains("ensures").then_some((FaultKind::Ensures, fourth));
        let faults: Vec<_> = module.faults.iter().map(|fault| (fault.kind, fault.line)).collect();
        assert_eq!(faults, Vec::from_iter(expected), "{module:#?}");
        let effect = Effect::parse(&module.effect.unwrap()).unwrap();
        for witness in module.faults.iter().map(|fault| fault.witness.as_ref().unwrap()) {
            let bind = |effect: Effect, (name, value)| effect.param(name, value).unwrap();
            let mut monitor = witness.parameters().fold(effect.clone(), bind).monitor().unwrap();
            let _ = witness.events().unwrap().iter().try_for_each(|event| monitor.step(event));
            assert_eq!(monitor.verdict(), Verdict::Satisfied, "{}: {witness}", module.name);
            annotated += 1;
        }
    }
    assert_eq!(annotated, 47);
}

#[test]
fn nothing_holds_vacuously() {
    let callees = "module wait(in S) /*@ requires true : {}* @*/ /*@ ensures true : {}* @*/ { await S; }
        module nap(var d, in S) /*@ requires d > 0 : {}* @*/ /*@ ensures t < d : {}#t @*/ { abort count(d, S) { } }
        module always(out S) /*@ requires true : {}* @*/ /*@ ensures true : {S}* @*/ { loop { emit S; yield; } }
        module first() /*@ requires true : {} @*/ /*@ ensures true : {} @*/ { }
        module maybe(out S) /*@ requires true : {}* @*/ /*@ ensures true : {} . {} @*/ { yield; emit S; }";
    for (body, expected) in [
        ("await A;", Some(FaultKind::Stuck)),
        ("emit A; await A;", Some(FaultKind::Stuck)),
        ("present I { await A; }", Some(FaultKind::Stuck)),
        ("fork { await A; emit B; } par { await B; emit A; }", Some(FaultKind::Stuck)),
        ("fork { await A; } par { loop { yield; } }", Some(FaultKind::Stuck)),
        ("fork { await A; } par { await I; emit A; }", None),
        ("loop { abort I { await A; } }", None),
        ("run wait(A);", Some(FaultKind::Stuck)),
        ("run wait(I);", None),
        ("fork { await A; } par { run maybe(A); }", Some(FaultKind::Stuck)),
        ("present A { } else { emit A; }", Some(FaultKind::Causality)),
        (
            "yield; present I { signal L; present L { } else { emit L; } }",
            Some(FaultKind::Causality),
        ),
        ("present I { suspend A { run always(A); } }", Some(FaultKind::Causality)),
        ("run nap(0, I);", Some(FaultKind::Requires)),
        ("present A { run nap(0, I); }", None),
        ("run nap(1, I); run first();", None),
        ("yield; run first();", Some(FaultKind::Requires)),
    ] {
        let report = verify(&(module("m", "true : {}*", body) + callees)).unwrap();
        let kinds = report.modules.iter().flat_map(|module| &module.faults).map(|fault| fault.kind);
        assert_eq!(kinds.into_iter().next(), expected, "{body}\n{report}");
    }
}

#[test]
fn abort_count_may_cut_short_a_body_that_can_see_all_its_ticks() {
    use Verdict::{Satisfied, Unknown, Violated};
    let slow =
        "module slow() /*@ requires true : {}* @*/ /*@ ensures true : {}* @*/ { yield; yield; }";
    for (body, ensures, expected) in [
        ("abort count(5, J) { await I; emit A; }", "true : {}* . {A}", Unknown),
        ("abort count(5, J) { await I; emit A; }", "t < 5 : ({}*)#t", Satisfied),
        ("abort count(5, J) { await I; emit A; }", "true : {!A}*", Violated),
        ("abort count(5, J) { await I; emit A; }", "true : {}* . {B}", Violated),
        ("abort count(3, J) { yield; yield; emit A; }", "true : {}* . {A}", Unknown),
        ("abort count(4, J) { yield; yield; emit A; }", "true : {}* . {A}", Satisfied),
        ("abort count(3, J) { run slow(); emit A; }", "true : {}* . {A}", Unknown),
        ("abort count(4, J) { run slow(); emit A; }", "true : {}* . {A}", Satisfied),
        ("abort count(5, J) { loop { yield; } } emit A;", "true : {!A}*", Unknown),
        ("abort count(5, J) { loop { yield; } } emit A;", "true : {!A}* . {A}", Satisfied),
        ("abort count(5, J) { await B; } emit A;", "true : {!A}* . {A}", Satisfied),
    ] {
        let report = verify(&(module("m", ensures, body) + slow)).unwrap();
        assert_eq!(report.verdict, expected, "{body} {ensures}\n{report}");
        assert_eq!(report.to_string().contains("if `abort count` cuts"), expected == Unknown);
    }
}

#[test]
fn a_count_of_no_time_proves_nothing_of_a_caller() {
    let clauses = "/*@ requires true : {}* @*/ /*@ ensures t < d : {}#t @*/";
    let callees = format!(
        "module nap(var d, in S) {clauses} {{ abort count(d, S) {{ }} }}
         module rest(var d, in S) {clauses} {{ run nap(d, S); }}"
    );
    let verify = |body| verify(&(module("m", "true : bot", body) + &callees));
    assert!(verify("run rest(0, I);").unwrap_err().message().contains("a longer time"));
    assert_eq!(verify("run rest(1, I);").unwrap().verdict, Verdict::Violated);
}

#[test]
fn errors_say_what_was_expected() {
    for (body, expected) in [
        ("emit C;", "declared signal"),
        ("emit I;", "`in` signal"),
        ("emit A", "expected `;`"),
        ("pause;", "a statement"),
        ("trap { signal L; } emit L;", "declared signal"),
        ("loop { present I { yield; } }", "can take no time"),
        ("loop { yield; } loop { }", "can take no time"),
        ("trap { exit 1; }", "no trap"),
        ("run other();", "no module"),
        ("run m(I);", "expected 4 arguments"),
        ("run m(I, J, A, B);", "runs itself"),
        ("abort count(d, I) { }", "a number or a `var`"),
        ("abort count(0, I) { }", "a longer time"),
        ("/* open", "to end this comment"),
        (&"loop {".repeat(5000), "limit of 128"),
    ] {
        let text = module("m", "true : {}*", body);
        assert!(verify(&text).unwrap_err().message().contains(expected), "{body:.60}");
    }
    assert!(verify(&module("m", "true : {Typo}", "")).unwrap_err().message().contains("`Typo`"));
    assert!(
        verify(&module("m", "true : {}", "").repeat(2)).unwrap_err().message().contains("twice")
    );
    assert!(verify("").unwrap_err().message().contains("`module`"));
}

#[test]
fn wide_long_and_deep_programs_are_decided() {
    let each = |part: &dyn Fn(usize) -> String, between| {
        (0..30).map(part).collect::<Vec<_>>().join(between)
    };
    let wide = format!(
        "module m({}) /*@ requires true : emp @*/ /*@ ensures true : {} @*/ {{ {} }}",
        each(&|i| format!("in I{i}, out O{i}"), ", "),
        each(&|i| format!("({{!I{i}}} + {{O{i}}})"), " || "),
        each(&|i| format!("present I{i} {{ emit O{i}; }}"), " "),
    );
    let deep =
        (0..127).fold("emit A; yield;".to_owned(), |inner, _| format!("abort I {{ {inner} }}"));
    let long = "emit A; yield; ".repeat(2000);
    for text in
        [wide, module("m", "true : {A} . {}", deep), module("m", "true : {A}* . {!A}", long)]
    {
        let report = verify(&text).unwrap();
        assert_eq!(report.verdict, Verdict::Satisfied, "{report}");
    }
}

/// Runs `program` on random inputs, and returns whether the run ended.
fn check_run(rng: &mut Rng, program: &Stmt, effect: &Effect, exact: bool, context: &str) -> bool {
    let (mut rest, mut monitor, mut now) = (program.clone(), effect.monitor().unwrap(), 0);
    let names =
        |signals: u8| (0..4).filter(move |bit| signals >> bit & 1 == 1).map(|bit| NAMES[bit]);
    let mut trace = Vec::new();
    for _ in 0..8 {
        let (inputs, ms) = (rng.u8(0..4), rng.u64(0..3));
        let ways = rest.react(inputs, ms);
        let Some(way) = rng.choice(&ways) else { break };
        let signals = inputs | way.emitted;
        now += ms * 1_000_000;
        trace.push((names(signals).collect::<Vec<_>>(), ms));
        let wrong = signals ^ 4 << rng.u8(0..2);
        if exact && rest.react(inputs, 0).len() == 1 {
            let refused = monitor.clone().instant(names(wrong), now).is_break();
            assert!(refused, "a wrong output passed at the end of {trace:?}\n{context}");
        }
        assert!(monitor.instant(names(signals), now).is_continue(), "{trace:?}\n{context}");
        if way.code == 0 || matches!(program, Stmt::Loop(_)) {
            assert_eq!(monitor.verdict(), Verdict::Satisfied, "{trace:?}\n{context}");
        }
        if way.code == 0 {
            return true;
        }
        rest = way.rest.clone();
    }
    false
}

/// The text of an effect, with the local signals and the timeouts left unsaid.
fn without_locals(effect: &str) -> String {
    let instant = |piece: &str| match piece.split_once('}') {
        None => piece.to_owned(),
        Some((literals, after)) => {
            let visible: Vec<_> =
                literals.split(", ").filter(|l| !l.contains(['L', 'T'])).collect();
            format!("{{{}}}{after}", visible.join(", "))
        }
    };
    effect.split('{').map(instant).collect()
}

/// `PROTOLL_ROUNDS` multiplies the number of seeds.
#[test]
fn every_run_of_a_random_program_is_in_its_inferred_effect() {
    let rounds: u64 = std::env::var("PROTOLL_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let (mut programs, mut calls, mut ended) = (0, 0, 0);
    for seed in 0..400 * rounds {
        let rng = &mut Rng::with_seed(seed);
        let callee = Stmt::random(rng, 2, Scope::default());
        let inferred = |text: &str| {
            let report = verify(text).ok().filter(|report| report.verdict == Verdict::Satisfied)?;
            Some(without_locals(report.modules[0].effect.as_ref()?))
        };
        let contract = inferred(&module("callee", "true : {}*", &callee)).filter(|_| rng.bool());
        let scope = Scope { callee: contract.as_ref().map(|_| &callee), ..Scope::default() };
        let program = Stmt::random(rng, 3, scope);
        let library = contract.map_or(String::new(), |ensures| module("callee", &ensures, &callee));
        let text = module("main", "true : {}*", &program) + &library;
        let Some(effect) = inferred(&text) else {
            let faults = verify(&text).into_iter().flat_map(|r| r.modules).flat_map(|m| m.faults);
            let kinds: Vec<_> = faults.map(|fault| fault.kind).collect();
            assert!(!kinds.contains(&FaultKind::Ensures), "seed {seed}\n{text}");
            continue;
        };
        let context = format!("seed {seed}\n{text}{effect}");
        let own = verify(&(module("main", &effect, &program) + &library)).unwrap();
        assert_eq!(own.verdict, Verdict::Satisfied, "{context}\n{own}");
        let has_call = text.contains("run ");
        // Where only inputs are tested, the outputs are a function of them.
        let tests_output = ["present", "await", "abort", "suspend"].iter().any(|test| {
            ["A", "B", "L"].iter().any(|name| text.contains(&format!("{test} {name}")))
        });
        let tests_output = tests_output || own.to_string().contains("Timeout");
        let effect = Effect::parse(&effect).unwrap();
        for _ in 0..8 {
            ended +=
                u32::from(check_run(rng, &program, &effect, !has_call && !tests_output, &context));
        }
        programs += 1;
        calls += u32::from(has_call);
    }
    println!("{programs} programs, {calls} with calls; {ended} runs ended");
    assert!(programs > 250 && calls > 80 && ended > 1000);
}

#[test]
fn hiphops_own_spellings_mean_what_they_do_there() {
    let verdict = |ensures: &str, body: &str| {
        let head = "module m(in K, out A, out B) /*@ requires true : emp @*/";
        verify(&format!("{head} /*@ ensures true : {ensures} @*/ {{ {body} }}")).unwrap()
    };
    let rounds = "({K, A, !B} . (emp + {!K, !A, B} . {!K, !A, !B}*))*";
    let every = format!("{{!A, !B}} . {{!K, !A, !B}}* . {rounds}");
    let first = format!("{{A, !B}} . (emp + {{!K, !A, B}} . {{!K, !A, !B}}*) . {rounds}");
    for (body, holds, fails) in [
        ("{ { emit A(); } }", "{A}", "{!A}"),
        ("await (K); emit A();", "{} . K? . {A}", "{} . {K} . {A}"),
        ("present (K.now) { emit A; }", "{K, A} + {!K, !A}", "{A}"),
        ("every (K) { emit A(); yield; emit B(); }", &every, "{!B}*"),
        ("do { emit A(); yield; emit B(); } every (K)", &first, "{A} . {!A}*"),
        ("trap { every (K) { exit 0; } } emit B;", "{!B} . {!K, !B}* . (emp + {K, B})", "{!B}*"),
    ] {
        let report = verdict(holds, body);
        assert_eq!(report.verdict, Verdict::Satisfied, "{body}: {report}");
        assert_eq!(verdict(fails, body).verdict, Verdict::Violated, "{body}");
    }

    let blames_the_round = |ensures, body| {
        verdict(ensures, body).modules[0].faults[0].message.contains("unfinished round")
    };
    let rounds = "loop { emit A; yield; emit B; yield; }";
    assert!(blames_the_round("({A} . {B})*", rounds));
    assert_eq!(verdict("({A} . {B})* . (emp + {A})", rounds).verdict, Verdict::Satisfied);
    assert!(!blames_the_round("{A}*", rounds) && !blames_the_round("({A} . {B})*", "emit A;"));
}
