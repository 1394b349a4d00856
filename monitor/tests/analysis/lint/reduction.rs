//! The search that leaves out interleavings, against the one that draws them all.

use super::{found, linter};
use fastrand::Rng;
use protoll_monitor::analysis::lint::{FaultKind, Report};
use protoll_monitor::{Checker, Protocol, Verdict};

/// What `hub` does with the worker `w`. Most end with a step that `hub` notices, so that a
/// protocol has few faults, and missing one changes the verdict.
fn branch(random: &mut Rng, w: &str, may_nest: bool) -> String {
    let round = format!("hub -> {w}: X; {w} -> hub: Y;");
    match random.u8(..40) {
        0..=2 => format!("choice {{ {round} }} or {{ }}"),
        3..=5 => format!("repeat {{ {round} }}"),
        6 | 7 => format!("choice {{ {round} }} or {{ hub -> {w}: X; {w} -> hub: Z; }}"),
        8 => format!("{round} choice {{ hub -> {w}: Z; }} or {{ }}"),
        9 => format!("choice {{ {round} }} or {{ hub -> {w}: Z; }}"),
        10 => format!("hub <-> {w}: X; choice {{ close hub -> {w}; }} or {{ }}"),
        11 => format!("hub <-> {w}: X; choice {{ close {w} -> hub; }} or {{ {w} <-> hub: Y; }}"),
        12 => format!("loop {{ {round} }}"),
        13 => format!("hub -> {w}: X; stream {w} -> hub: Z; {w} -> hub: Y;"),
        14 => format!("hub -> {w}: X; {w} -> hub: Y(v) if v > 1 && v < {};", random.u8(1..4)),
        15 => format!("{round} {w} -> hub: Z;"),
        16 => "hub <-> p: X;".to_owned(),
        17 => "shared();".to_owned(),
        18 => format!("hub -> {w}: Z;"),
        19..=21 if may_nest => {
            let [one, other] = ["1", "2"].map(|end| branch(random, &format!("{w}{end}"), false));
            let after = ["", "hub <-> z: X;", "repeat { hub <-> z: X; }"][random.usize(..3)];
            format!("hub <-> {w}: Z; par {{ {one} }} and {{ {other} }} {after}")
        }
        22..=26 => round,
        _ => format!("hub <-> {w}: X;"),
    }
}

fn protocol(random: &mut Rng) -> String {
    let mut par = || {
        let nests = random.usize(..3);
        let branches = [0, 1, 2].map(|at| branch(random, ["p", "q", "r"][at], at == nests));
        format!("par {{ {} }}", branches.join(" } and { "))
    };
    let (one, other) = (par(), par());
    let after = [
        "",
        "hub -> p: End;",
        "hub -> r: X;",
        "hub <-> q: End;",
        "close hub -> q;",
        "hub -> r: End; r -> hub: End;",
    ][random.usize(..6)];
    let body = match random.u8(..8) {
        0 => format!("repeat {{ {one} }}"),
        1 => format!("choice {{ {one} }} or {{ {other} }}"),
        2 => format!("{one} {other}"),
        _ => one,
    };
    format!("protocol main {{ {body} {after} }} protocol shared {{ hub <-> s: X; }}")
}

fn compare(order: &str, seeds: u64) {
    let (mut smaller, mut faulty) = (0, 0);
    for seed in 0..super::seeds(seeds) {
        let text = format!("{order} {}", protocol(&mut Rng::with_seed(seed)));
        let whole = linter(&text).max_states(1500).dot(true).run().unwrap();
        if whole.limit.is_some() {
            continue;
        }
        let reduced = linter(&text).run().unwrap();
        let answer = |report: &Report| (found(report), report.notes.len(), report.limit.clone());
        assert_eq!(answer(&reduced), answer(&whole), "seed {seed}: {text}\n{whole}\n{reduced}");
        smaller += u64::from(reduced.states < whole.states);
        faulty += u64::from((1..=2).contains(&whole.faults.len()));
    }
    assert!(smaller >= seeds / 5 && faulty >= seeds / 10, "{smaller} {faulty}");
}

#[test]
fn leaving_out_interleavings_changes_no_answer_in_strict_order() {
    compare("", 250);
}

#[test]
fn leaving_out_interleavings_changes_no_answer_in_causal_order() {
    compare("causal", 150);
}

#[test]
fn a_causal_star_of_16_takes_few_states() {
    let star = |end: &str| {
        let text = format!(
            "causal protocol main {{
                repeat {{ par i in 0..16 {{ hub -> w[i]: Task; w[i] -> hub: Done; }} }}
                par i in 0..16 {{ {end} close w[i] -> hub; }}
            }}"
        );
        linter(&text).max_states(3000).run().unwrap()
    };
    assert_eq!(star("hub -> w[i]: Stop;").verdict, Verdict::Satisfied);
    assert_eq!(star("close hub -> w[i];").faults[0].kind, FaultKind::UntoldChoice);
}

#[test]
fn one_faulty_branch_among_many_is_found_with_a_real_run() {
    for odd in [0, 5, 11] {
        let text = format!(
            "protocol main {{
                par i in 0..12 {{ hub -> w[i]: X; if i != {odd} {{ w[i] -> hub: Y; }} }}
                hub -> z: End;
            }}"
        );
        let report = linter(&text).max_states(3000).run().unwrap();
        let [fault] = &report.faults[..] else { panic!("{report}") };
        assert_eq!((fault.kind, fault.line, &report.limit), (FaultKind::Race, 3, &None));
        assert!(report.notes[0].contains("too many interleavings"), "{report}");
        let mut monitor = Protocol::parse(&text).unwrap().monitor().build().unwrap();
        let refused = fault.run.iter().position(|event| monitor.step(event).is_break());
        assert_eq!(refused, Some(fault.run.len() - 1), "{report}");
    }
}

#[test]
fn wide_pars_of_many_shapes_take_few_states() {
    let round = "hub -> w[i]: X; w[i] -> hub: Y;";
    for body in [
        format!("par i in 0..16 {{ repeat {{ {round} }} }} par i in 0..16 {{ hub -> w[i]: Z; }}"),
        format!("par i in 0..16 {{ choice {{ {round} }} or {{ }} }}"),
        format!("par i in 0..16 {{ loop {{ {round} }} }}"),
        format!(
            "par i in 0..16 {{ choice {{ {round} }} or {{ hub -> w[i]: X; w[i] -> hub: Z; }} }}"
        ),
        format!(
            "par {{ repeat {{ a <-> b: X; }} }} and {{ repeat {{ par i in 0..16 {{ {round} }} }} }}"
        ),
    ] {
        let report = linter(&format!("protocol main {{ {body} }}")).max_states(5000).run().unwrap();
        assert_eq!(report.verdict, Verdict::Satisfied, "{body}\n{report}");
    }
}
