//! LTL by example: atoms, templates, the builder, explanations, errors and limits.

use crate::{event, judge, trace};
use protoll_monitor::Checker;
use protoll_monitor::Verdict::{self, Pending, Satisfied, Unknown, Violated};
use protoll_monitor::property::ltl::{Arg, Formula, Ltl, LtlMonitor};
use protoll_monitor::trace::{Event, Op};

fn monitor(formula: &str) -> LtlMonitor {
    Ltl::parse(&format!("rule: {formula};")).unwrap().monitor()
}

#[track_caller]
fn gives(formula: &str, events: &str, verdict: Verdict, at: usize) {
    assert_eq!(judge(&mut monitor(formula), &trace(events)), (verdict, at), "{formula}");
}

#[test]
fn operators_bind_as_documented() {
    gives("p -> q -> r", "+q", Satisfied, 1);
    gives("p || q && r", "+p", Satisfied, 1);
    gives("p && q U r", "+r", Violated, 1);
    gives("!p U q", "+p", Violated, 1);
    gives("p U q U r", "+p; -p +r", Satisfied, 2);
    gives("G p -> q", "+p; -p", Satisfied, 2);
    gives("Go U Ready", "+Go; +Ready", Satisfied, 2);
}

#[test]
fn channel_atoms_hold_only_at_their_event() {
    gives("G (send(a, b, M) -> X !send(a, b, M))", "send a b M; +p; send a b M", Pending, 0);
    gives(
        "G !recv(a, b, Second)",
        "send a b First; send a b Second; recv a b; recv a b",
        Violated,
        4,
    );
    gives("F send(a, b, _)", "sync a b M; send b a M; send a b", Satisfied, 3);
    gives("F sync(_, worker[0], M)", "sync a worker[1] M; sync a worker[0] M", Satisfied, 2);
    gives("F close(a, _)", "+close(a,b); close a b", Satisfied, 2);
    gives("F close", "close a b; +close", Satisfied, 2);
}

#[test]
fn every_kind_of_event_is_a_step() {
    gives("X X p", "spawn a b; request a l; +p", Satisfied, 3);
}

#[test]
fn lasting_atoms_count_their_reasons() {
    gives("G value(_)", "+value(1); +value(2); -value(1); -value(2)", Violated, 4);
    gives("G p", "+p; +p; -p", Violated, 3);
    gives("G p", "+p; +p -p", Pending, 0);
    let twice = "acquire t l shared; acquire t l shared; release t l; release t l";
    gives("G holds(t, l)", twice, Violated, 4);
}

#[test]
fn a_proposition_may_be_spelt_in_several_ways() {
    for (atom, spelt) in [
        ("pair(7, a)", " pair( 007 ,a ) "),
        ("pair(-1, a)", r#"pair(-1, "a")"#),
        (r#"said("a, \"b\"", _)"#, r#"said("a, \"b\"", 1.5)"#),
        ("état(größe)", "état(größe)"),
        ("ready", "ready()"),
        ("busy[2]", "busy[2]"),
    ] {
        let set = Event::new(Op::props(vec![spelt.into()], vec![]));
        assert_eq!(judge(&mut monitor(atom), &[set]).0, Satisfied, "{spelt}");
    }
}

#[test]
fn a_copy_starts_when_its_last_value_appears() {
    gives("forall x: !bad && F seen(x)", "+bad; -bad; +seen(1)", Satisfied, 3);
    gives("forall x: !bad && F seen(x)", "+bad; +seen(1)", Violated, 2);
    gives("forall w: F recv(w, boss, _)", "send boss a; recv boss a", Pending, 0);
    gives("forall x: F done(x) && F asked(x)", "+asked(1); +done(1); +asked(2)", Pending, 0);
    gives("forall x: G !edge(x, x)", "+edge(1,2); +edge(2,2)", Violated, 2);
    let exclusive = "forall p, q: G !(holds(p, l) && holds(q, l)) where p != q";
    gives(exclusive, "acquire a l; release a l; acquire b l", Pending, 0);
    gives(exclusive, "acquire a l shared; acquire b l shared", Violated, 2);
    gives("forall x: G !on(x) where x != 0", "+on(0); +on(1)", Violated, 2);
}

#[test]
fn an_added_formula_sees_the_present_but_not_the_past() {
    let mut monitor = LtlMonitor::new();
    assert_eq!(judge(&mut monitor, &trace("+gone +job(1); -gone; send a b Old")).0, Pending);
    let late = "a: G !gone; b: forall j: job(j) U done(j); c: recv(a, b, Old);";
    monitor.add(&Ltl::parse(late).unwrap());
    assert_eq!(judge(&mut monitor, &trace("recv a b; -job(1)")), (Violated, 2));
    assert!(monitor.explain().contains("`b` with j = 1 is false at event 5"));
}

#[test]
fn the_end_of_the_run_closes_what_is_open() {
    for (formula, verdict) in [
        ("G p", Satisfied),
        ("F q", Violated),
        ("X p", Violated),
        ("X !q", Violated),
        ("q R p", Satisfied),
    ] {
        let mut monitor = monitor(formula);
        assert_eq!(judge(&mut monitor, &trace("+p")).0, Pending);
        assert_eq!(monitor.finish(), verdict, "{formula}");
    }
}

#[test]
fn explanations_show_the_remainder() {
    let mut monitor = monitor("forall w: G (send(boss, w, _) -> F recv(w, boss, _))");
    assert!(monitor.explain().contains("no event has given values to w"));
    judge(&mut monitor, &trace("send boss w1 Task"));
    let owed = "`rule` with w = w1 still owes: F recv(w1, boss, _) && G (";
    assert!(monitor.explain().starts_with(owed), "{}", monitor.explain());
    monitor.finish();
    assert!(monitor.explain().ends_with("never met: F recv(w1, boss, _)"), "{}", monitor.explain());
}

#[test]
fn the_builder_means_what_the_text_means() {
    let holds = |thread| Formula::atom("holds", [Arg::var(thread), "the \"lock\"".into()]);
    let exclusive = (!holds("p").and(holds("q"))).always().distinct(Arg::var("p"), Arg::var("q"));
    let mut monitor = Ltl::from_formulas([("only one", exclusive)]).unwrap().monitor();
    let acquire = |by: &'static str| Event::new(Op::acquire(by, "the \"lock\"", true, false));
    assert_eq!(judge(&mut monitor, &[acquire("a"), acquire("b")]), (Violated, 2));
    for name in ["p || q", "true", "X", ""] {
        assert!(Ltl::from_formulas([("rule", Formula::atom(name, []))]).is_err(), "{name}");
    }
}

#[test]
fn errors_name_their_cause() {
    for (text, wanted) in [
        ("// nothing", "a formula's name"),
        ("G p;", "`:` after the name"),
        ("r: p & q;", "an operator or `;`"),
        ("r: G p", "the end of the file"),
        ("r: forall x: G p;", "`x` is in no atom"),
        ("r: forall x, x: p(x);", "a new variable"),
        ("r: forall i: p(worker[i]);", "a whole name"),
        ("r: p(x) where x != y;", "a `forall` variable"),
        ("r: F send(a, b);", "send(from, to, Label)"),
    ] {
        let error = Ltl::parse(text).unwrap_err();
        assert!(error.message().contains(wanted), "{text}: {error}");
    }
}

#[test]
fn depth_is_limited_and_width_is_not() {
    for level in ["(", "!", "X ", "p U ", "p -> "] {
        let error = Ltl::parse(&format!("r: {}p;", level.repeat(5000))).unwrap_err();
        assert!(error.message().contains("limit of 128"), "{error}");
    }
    gives(
        &format!("{}p{}", "G (q || r && ".repeat(128), ")".repeat(128)),
        "+r +p; -p",
        Violated,
        2,
    );
    let wide: Vec<_> = (0..3000).map(|i| format!("F p{i}")).collect();
    gives(&wide.join(" || "), "+q; +p2999", Satisfied, 2);
    gives(&format!("G ({})", wide.join(" && ")), "+p0; +p1", Pending, 0);
}

#[test]
fn a_growing_state_gives_no_verdict() {
    let mut copies = monitor("forall x: G (open(x) -> F closed(x))");
    let opened = (0..).position(|i| copies.step(&event(&format!("+open({i})"))).is_break());
    assert_eq!((opened, copies.verdict(), copies.finish()), (Some(10_000), Unknown, Unknown));
    assert!(copies.explain().contains("limit of 10000"));

    let pairs: Vec<_> = (0..30).map(|i| format!("F a{i} && F b{i}")).collect();
    gives(&pairs.join(" || "), "+p", Unknown, 1);
}

#[test]
fn forgetting_steps_and_facts_keeps_the_verdict() {
    // 2^14 states and a new fact at every event, so both memories are dropped several times.
    let mut monitor = monitor(&format!("G (kept && (p -> {}!stop))", "X ".repeat(14)));
    let mut random = fastrand::Rng::with_seed(1);
    judge(&mut monitor, &trace("+kept; send a b Old"));
    for i in 0..20_000 {
        let sign = if random.bool() { '+' } else { '-' };
        assert!(monitor.step(&event(&format!("{sign}p -noise({i})"))).is_continue());
    }
    monitor.add(&Ltl::parse("late: recv(a, b, Old);").unwrap());
    let ending = format!("recv a b; +p; {} +stop", "-p;".repeat(13));
    assert_eq!(judge(&mut monitor, &trace(&ending)), (Violated, 16));
}

#[test]
fn finished_jobs_are_forgotten_and_a_last_one_is_not() {
    let answered = "forall j: G (asked(j) -> F done(j))";
    for (formula, job, jobs) in [
        (answered, "+asked(#); -asked(#) +done(#)", 10_100),
        ("forall j: cancelled(j) R (asked(j) -> F done(j))", "+asked(#) +done(#)", 10_100),
        (
            "forall c, j: G (asked(c, j) -> F done(c, j))",
            "+asked(c#,#); -asked(c#,#) +done(c#,#)",
            300,
        ),
    ] {
        let mut monitor = monitor(formula);
        for number in 0..jobs {
            let events = trace(&job.replace('#', &number.to_string()));
            assert_eq!(judge(&mut monitor, &events).0, Pending, "{}", monitor.explain());
        }
        assert_eq!(monitor.clone().finish(), Satisfied);
        judge(&mut monitor, &trace("-done(7) -done(c7,7) +asked(7) +asked(c7,7)"));
        assert_eq!(monitor.finish(), Violated);
        assert!(monitor.explain().contains("j = 7"), "{}", monitor.explain());
    }
}

#[test]
fn a_name_may_have_combining_marks() {
    gives("G !प्रेषक(cafe\u{301})", "+प्रेषक(cafe); +प्रेषक(cafe\u{301})", Violated, 2);
}
