//! Proofs by induction, against the exact search of the same types cut off at a fixed depth.

use super::{case, verify, verify_with};
use fastrand::Rng;
use protoll_monitor::Verdict;
use protoll_monitor::analysis::migo::Options;

/// A `main` and a recursive `f`, in which `NEXT` is the recursion. Each call does one sequence of
/// actions, and answers that of its child, unless one of a few random changes has spoilt that.
fn tree(random: &mut Rng) -> (String, [String; 2]) {
    let mut word = Vec::new();
    word.resize_with(random.usize(1..3), || (random.usize(..2), random.usize(..2)));
    let write = |names: [&str; 2], flip: usize| -> Vec<String> {
        let verbs = ["send", "recv"];
        word.iter().map(|&(verb, at)| format!("{} {};", verbs[verb ^ flip], names[at])).collect()
    };
    let mut step = [write(["c", "d"], 1), write(["a", "b"], 0)];
    random.shuffle(&mut step);
    let mut parts = [write(["a", "b"], 1), write(["a", "b"], 0), step.concat()];
    for _ in 0..random.usize(..3) {
        let part = &mut parts[random.usize(..3)];
        let at = random.usize(..part.len());
        let (action, name) = (part[at].clone(), &part[at][part[at].len() - 2..]);
        part[at] = match random.u8(..7) {
            0 => "tau; tau;".to_owned(),
            1 => action.repeat(2),
            2 => format!("if {action} else tau; endif; tau;"),
            3 => format!("select case {action} case tau; endselect; tau;"),
            4 => format!("if {action} else tau; {action} endif; tau;"),
            5 if name != "u;" => format!("{action} close {name}"),
            _ => format!("spawn w{}(a, b); tau;", random.u8(..2)),
        };
    }
    let [main, base, step] = parts.map(|part| part.concat());
    let mut make = |[x, y]: [&str; 2]| {
        let (room, more) = (random.u8(..3), random.u8(..3));
        let start = ["spawn", "spawn", "call"][random.usize(..3)];
        format!("let {x} = newchan t, {room}; let {y} = newchan t, {more}; {start} NEXT({x}, {y});")
    };
    let helpers = "def w0(a, b): send a; def w1(a, b): recv b;";
    (format!("def main(): {} {main} {helpers}", make(["a", "b"])), [base, make(["c", "d"]) + &step])
}

#[test]
fn what_induction_proves_holds_at_every_depth() {
    let (mut proved, mut faulty) = (0, 0);
    for seed in 0..150 {
        let (main, [base, step]) = tree(&mut Rng::with_seed(seed));
        let level = |name: &str, next: &str| {
            format!("def {name}(a, b): if {base} else {} endif;", step.replace("NEXT", next))
        };
        let endless = main.replace("NEXT", "f") + &level("f", "f");
        let report = verify_with(&endless, Options::new().max_states(100));
        let cut = [main.replace("NEXT", "f"), level("f", "g"), level("g", "h")].concat();
        let exact = verify(&format!("{cut} def h(a, b): {base}"));
        assert!(exact.complete);
        let is_proved = report.verdict == Verdict::Satisfied;
        assert!(!is_proved || exact.faults.is_empty(), "seed {seed}\n{endless}\n{exact}");
        proved += usize::from(is_proved);
        faulty += usize::from(!exact.faults.is_empty());
    }
    assert!(proved >= 20 && faulty >= 20, "{proved} proved, {faulty} faulty");
}

#[test]
fn a_fault_that_lies_too_deep_to_find_is_no_pass() {
    // Each filter stops when its tally is full.
    let text = case("sieve")
        .replace("spawn filt(i,n);", "let t = newchan int, 500; spawn filt(i,n,t);")
        .replace("filt(i,o): recv i;", "filt(i,o): recv i; send t;")
        .replace("filt(i,o)", "filt(i,o,t)");
    assert_ne!(verify_with(&text, Options::new().max_states(300)).verdict, Verdict::Satisfied);
}

#[test]
fn a_finite_tree_with_too_many_states_is_proved_level_by_level() {
    let mut text = "def main(): let a = newchan t, 0; spawn f0(a); recv a;".to_owned();
    for level in 0..30 {
        let child = format!("if spawn f{}(c); else send c; endif;", level + 1);
        text += &format!(
            "def f{level}(o): let c = newchan t, 2; {child} {child} recv c; recv c; send o;"
        );
    }
    let with_leaf = |leaf| {
        verify_with(&format!("{text} def f30(o): {leaf}"), Options::new().max_states(100)).verdict
    };
    assert_eq!(with_leaf("send o;"), Verdict::Satisfied);
    assert_ne!(with_leaf("tau;"), Verdict::Satisfied);
}
