//! Verdicts on unknown inputs, against those of the same programs with every value spelt out.

use super::{program, verify};
use fastrand::Rng;
use protoll_monitor::Verdict::{self, Satisfied, Unknown, Violated};

/// It gives more values than the tests below can tell apart.
const ANY: &str = "func pick() int { n := -3; for n < 7 && rand.Intn(2) == 0 { n++ }; return n }";

fn statement(random: &mut Rng, [action, undo]: [&str; 2]) -> String {
    let mut test = || {
        let term = random.choice(["a", "a", "a", "b", "a-b", "a%2"]).unwrap();
        format!("{term} {} {}", random.choice(["<", ">", "==", "!="]).unwrap(), random.u8(..3))
    };
    let (one, other) = (test(), test());
    match random.u8(..7) {
        0 => format!("if {one} && {other} {{ {action} }}"),
        1 => format!("if {one} {{ {action} }}; if {other} {{ {undo} }}"),
        2 => format!("if {one} {{ {action} }}; if {one} {{ {undo} }}"),
        3 => format!("for {one} && {other} {{}}"),
        4 => format!("for i := 0; i < a; i++ {{ {action}; {undo} }}"),
        5 => format!("for range b {{ if {one} {{ {action}; {undo} }} }}"),
        _ => format!("if {one} {{ {action}; {undo} }}"),
    }
}

#[test]
fn a_fault_happens_for_some_inputs_and_a_pass_holds_for_all() {
    let verdicts: Vec<Verdict> = Vec::from_iter((0..60).map(|seed| {
        let random = &mut Rng::with_seed(seed);
        let [first, second] =
            [["c <- 1", "<-c"], ["mu.Lock()", "mu.Unlock()"]].map(|it| statement(random, it));
        let main = |a: &str, b: &str| {
            format!(
                "func main() {{ a, b := {a}, {b}; c, done := make(chan int, 1), make(chan int)
                    var mu sync.Mutex
                    go func() {{ {first}; {second}; close(done) }}()
                    <-done }}"
            )
        };
        let unknown = main("unseen.A()", "unseen.B()");
        let got = verify(&program(&unknown)).whole.verdict;
        if got != Unknown {
            let known = verify(&program(&format!("{ANY}\n{}", main("pick()", "pick()"))));
            assert_eq!(got, known.whole.verdict, "seed {seed}\n{unknown}\n{known}");
        }
        got
    }));
    for verdict in [Satisfied, Violated, Unknown] {
        assert!(verdicts.iter().filter(|&&it| it == verdict).count() >= 5, "{verdicts:?}");
    }
}
