//! Inferred types: what they look like, that they keep the verdict, and when there is none.

use super::{cases, parse, patient, program, verify};
use protoll_monitor::Verdict;
use protoll_monitor::analysis::migo::Model;

#[test]
fn the_type_of_a_stored_case_gets_the_verdict_of_its_source() {
    let mut refused = Vec::new();
    for case in cases().filter(|case| case["kind"] == "go") {
        match parse(case["spec"].as_str().unwrap()).infer(&patient()) {
            Ok(text) => {
                let got = serde_json::to_value(Model::parse(&text).unwrap().verify(&patient()));
                for (key, wanted) in case["expect"].as_object().unwrap() {
                    assert_eq!(&got.as_ref().unwrap()[key], wanted, "{}\n{text}", case["name"]);
                }
            }
            Err(why) => {
                assert!(why.to_string().contains("--> main.go:"), "{why}");
                refused.push(case["name"].to_string());
            }
        }
    }
    assert!(refused.len() <= 15, "{refused:#?}");
}

#[test]
fn a_type_keeps_the_names_and_cites_the_lines() {
    let text = parse(include_str!("../../../examples/go/timeout.go")).infer(&patient()).unwrap();
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("let reply = newchan reply, 0; -- line 10"), "{text}");
    assert!(words.contains("def fetch.func1(reply): send reply; -- line 12"), "{text}");
}

#[test]
fn what_migo_cannot_say_is_refused_at_its_line() {
    for (body, why) in [
        ("c := make(chan chan int, 1)\nc <- make(chan int)", "MiGo's messages are empty"),
        ("var mu sync.Mutex\nmu.TryLock()", "cannot try a lock"),
        ("var c chan int\nclose(c)", "no nil channel"),
        ("c := make(chan int, 1)\nselect { case c <- 1: default: }\n<-c", "`case tau`"),
        ("c := make(chan bool, 1); c <- true\nif !<-c { <-c }", "cannot test a message"),
        ("c := unseen.Events()\n<-c", "not in view"),
    ] {
        let package = parse(&program(&format!("func main() {{ {body} }}")));
        let said = package.infer(&patient()).unwrap_err().to_string();
        assert!(said.contains(why) && said.contains("main.go:2:"), "{said}");
    }
}

#[test]
fn a_type_passes_for_its_program_only_if_it_has_lost_nothing() {
    let sieve = include_str!("../../../examples/go/sieve.go");
    let report = verify(sieve).whole;
    assert_eq!((report.verdict, report.fenced, report.complete), (Verdict::Satisfied, true, false));
    // With so few numbers the primes run out, though no run of the type shows that.
    for (endless, bounded) in
        [("n++", "n = 2 + (n-1)%150"), ("out <- n\n\t}\n}\n\nfunc", "out <- n; n %= 150 } }\nfunc")]
    {
        let report = parse(&sieve.replace(endless, bounded)).verify(&patient().bound(2));
        assert_eq!(report.whole.verdict, Verdict::Unknown, "{report}");
        assert!(report.unknown[0].cause.contains("free choice"), "{report}");
    }
}

#[test]
fn a_sieve_that_drops_all_large_numbers_does_not_pass() {
    let sieve = include_str!("../../../examples/go/sieve.go").replace("!= 0", "!= 0 && n < 500");
    let report = parse(&sieve).verify(&patient().max_states(2000));
    assert_eq!(report.whole.verdict, Verdict::Unknown, "{report}");
    assert!(report.unknown[0].cause.contains("a test on unknown data to go one way"), "{report}");
}

#[test]
fn an_entry_that_panics_at_once_has_no_type() {
    let source = "package main\nfunc main() {\n\tvar all [0]chan int\n\ti := 0\n\tall[i] <- 1\n}\n";
    let said = parse(source).infer(&patient()).unwrap_err().to_string();
    assert!(said.contains("the program is \"unknown"), "{said}");
}
