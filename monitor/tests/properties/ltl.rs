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
    gives(r#"G !(Failed || GPU || X1 || "Fq")"#, "+p; +Fq", Violated, 2);
}

#[test]
fn the_spellings_of_spin_and_spot_are_read() {
    gives("[] (p -> <> q & !r)", "+p; +q; +r", Violated, 3);
    gives("p W q", "+p; +r; -p +q", Satisfied, 3);
    gives("p W q", "+p; -p", Violated, 2);
    gives("W W q | r", "+W; -W", Violated, 2);
    gives("G (p <-> q)", "+p +q; -p -q; +q", Violated, 3);
    gives("p && q <-> r", "+s", Satisfied, 1);
    let mut deep = monitor(&format!("X ({}p)", "p <-> ".repeat(100)));
    judge(&mut deep, &trace("+p"));
    assert_eq!(deep.finish(), Violated);
}

#[test]
fn a_report_lists_the_atoms_that_were_never_true() {
    let mut monitor =
        monitor("forall j: G !(Faild(j) || send(a, b, Pnig) || Fready || other) && F up");
    judge(&mut monitor, &trace("+Failed(1) +ready +up; send a b Ping"));
    monitor.finish();
    let report = monitor.explain();
    let lines: Vec<_> =
        report.lines().filter_map(|line| line.strip_prefix("never true: ")).collect();
    let wanted = [
        "Faild(j); did you mean `Failed(_)`?",
        "send(a, b, Pnig); did you mean `send(a, b, Ping)`?",
        "Fready; did you mean `F ready`?",
        "other",
    ];
    assert_eq!(lines, wanted);
}

#[test]
fn a_finished_monitor_judges_what_comes_after_all() {
    let mut monitor = monitor("G (p -> F q)");
    judge(&mut monitor, &trace("+q"));
    assert_eq!(monitor.finish(), Satisfied);
    assert_eq!(judge(&mut monitor, &trace("-q +p")).0, Pending);
    assert_eq!(monitor.finish(), Violated);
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
    gives(r#"F "close""#, "close a b; +close", Satisfied, 2);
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
fn a_copy_starts_with_its_first_value_and_counts_with_its_last() {
    let gone = "forall user, file: G (left(user) -> G !reads(user, file))";
    gives(gone, "+left(ann); -left(ann) +reads(ann,notes)", Violated, 2);
    gives(gone, "+left(ann); -left(ann) +reads(bob,notes)", Pending, 0);
    gives("forall x, y: G (a(x) -> b(x, y))", "+a(1); -a(1); +b(1,2)", Violated, 3);
    gives("forall x, y: G (a(x) -> b(x, y))", "+a(1) +b(1,2); -a(1); +b(3,4)", Violated, 3);
    gives("forall x, y: !bad U (a(x) && b(y))", "+bad; -bad +a(1); +b(2)", Satisfied, 3);
    gives("forall x, y: !bad U (a(x) && b(y))", "+a(1); +bad; -bad +b(2)", Violated, 3);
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
    assert!(
        monitor.explain().contains("never met: F recv(w1, boss, _)\n"),
        "{}",
        monitor.explain()
    );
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
        ("r: p ^ q;", "an operator or `;`"),
        ("r: G (p -> !Fq);", "write `F q`"),
        ("r: XFc;", "write `X F c`"),
        ("r: GF p;", "write `G F`"),
        ("r: GF(p && q);", "write `G F`"),
        ("r: done -> Gdone;", "write `G done`"),
        ("r: G !send;", "send(from, to, Label)"),
        ("r: G !close(a);", "close(from, to)"),
        ("r: G !holds(a, b, c);", "holds(thread, lock)"),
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
    let pairs: Vec<_> = (0..30).map(|i| format!("F a{i} && F b{i}")).collect();
    gives(&pairs.join(" || "), "+p", Unknown, 1);
}

#[test]
fn many_live_copies_get_a_verdict_even_if_their_combinations_could_not_be_listed() {
    let mut monitor =
        monitor("forall u, f: G (left(u) -> G !reads(u, f)) && G (reads(u, f) -> F done(u, f))");
    for i in 0..20_000 {
        assert!(monitor.step(&event(&format!("+reads(u{i},f{i})"))).is_continue());
    }
    assert_eq!(
        judge(&mut monitor, &trace("+left(gone); -left(gone); +reads(gone,f7)")),
        (Violated, 3)
    );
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
