//! The reduced search, and the search of the inferred type, against the plain interpreter.

use super::plain::{OBJECTS, Program, Statement};
use super::{parse, patient, program};
use fastrand::Rng;
use protoll_monitor::analysis::migo::Model;
use std::collections::HashMap;

/// Each goroutine keeps to a few objects, so that some are independent of others.
fn goroutine(random: &mut Rng, has_data: bool) -> Vec<Statement> {
    let own = [random.usize(..OBJECTS), random.usize(..OBJECTS)];
    let mut code = Vec::new();
    for _ in 0..random.usize(1..4) {
        let (object, here) = (own[random.usize(..2)], code.len());
        // Locks are given up in the block that takes them, so that most programs are safe.
        let lock =
            [None, None, Some(["Lock", "Unlock"]), Some(["RLock", "RUnlock"])][random.usize(..4)];
        code.extend(lock.map(|[take, _]| Statement::Lock(take, object)));
        let next = code.len() + 1;
        let anywhere = if lock.is_none() { random.choice([0, here, next]).unwrap() } else { next };
        let mut guard = || (random.bool(), own[random.usize(..2)]);
        let cases = vec![(guard(), next), (guard(), anywhere)];
        match random.u8(..if has_data { 16 } else { 9 }) {
            0 => code.push(Statement::Close(object)),
            1 | 2 => code.push(Statement::Select(cases[..1].to_vec(), None)),
            3..=5 => code.push(Statement::Select(cases, None)),
            6 => code.push(Statement::If(None, anywhere)),
            7 | 8 => code.extend(["RLock", "RUnlock"].map(|it| Statement::Lock(it, own[0]))),
            9..=11 => code.push(Statement::Select(cases, Some(next))),
            12 | 13 => code.push(Statement::Set(object, random.u8(..4) > 0)),
            _ => code.extend([
                Statement::If(Some(object), next + 1),
                Statement::Select(cases[..1].iter().map(|case| (case.0, next + 1)).collect(), None),
            ]),
        }
        code.extend(lock.map(|[_, give]| Statement::Lock(give, object)));
    }
    code
}

/// The source, and the line on which each goroutine starts. A statement takes one line.
fn source(written: &Program) -> (String, Vec<usize>) {
    let mut lines = vec!["func main() {".to_owned()];
    for (n, capacity) in written.capacities.iter().enumerate() {
        lines.push(format!(
            "c{n} := make(chan int, {capacity}); var m{n} sync.RWMutex; var f{n} bool"
        ));
    }
    let mut starts = Vec::new();
    for code in &written.goroutines {
        lines.push("go func() {".to_owned());
        starts.push(lines.len() + 1);
        for (at, statement) in code.iter().enumerate() {
            let text = match statement {
                Statement::Select(cases, default) => {
                    let cases = cases.iter().map(|&((sends, c), to)| match sends {
                        true => format!("case c{c} <- 1: goto L{to}; "),
                        false => format!("case <-c{c}: goto L{to}; "),
                    });
                    let default = default.map(|to| format!("default: goto L{to}"));
                    format!("select {{ {} }}", cases.chain(default).collect::<String>())
                }
                Statement::Close(c) => format!("close(c{c})"),
                Statement::Lock(method, m) => format!("m{m}.{method}()"),
                Statement::Set(flag, to) => format!("f{flag} = {to}"),
                Statement::If(Some(flag), to) => format!("if f{flag} {{ goto L{to} }}"),
                Statement::If(None, to) => format!("if rand.Intn(2) == 0 {{ goto L{to} }}"),
            };
            lines.push(format!("L{at}: {text}"));
        }
        lines.push(format!("L{}: return }}()", code.len()));
    }
    (program(&(lines.join("\n") + "\n}")), starts)
}

#[test]
fn the_search_and_the_inferred_type_agree_with_the_plain_interpreter() {
    let mut answers: HashMap<Option<bool>, usize> = HashMap::new();
    for seed in 0..300 {
        let (mut random, has_data) = (Rng::with_seed(seed), seed % 3 > 0);
        let written = Program {
            capacities: [0, random.u8(..3), random.u8(1..4)],
            goroutines: (0..random.usize(2..5)).map(|_| goroutine(&mut random, has_data)).collect(),
        };
        let Some(stuck) = written.stuck(1500) else { continue };
        let live = stuck.as_ref().ok().map(Vec::is_empty);
        *answers.entry(live).or_default() += 1;

        let (text, starts) = source(&written);
        let package = parse(&text);
        let mut reports = vec![package.verify(&patient()).whole];
        if let (Ok(stuck), Some(fault)) = (&stuck, reports[0].faults.first()) {
            let here = |&(goroutine, at): &(usize, usize)| starts[goroutine] + at == fault.line;
            assert!(stuck.iter().any(here), "seed {seed}\n{text}\n{fault}");
        }
        if !has_data {
            let inferred = package.infer(&patient()).expect(&text);
            reports.push(Model::parse(&inferred).unwrap().verify(&patient()));
        }
        for report in reports {
            // What follows a crash is no part of Go, so liveness is compared only without one.
            let got = (report.safe, report.live.filter(|_| stuck.is_ok()));
            assert_eq!(got, (Some(stuck.is_ok()), live), "seed {seed}\n{text}\n{report}");
        }
    }
    assert!(answers.len() == 3 && answers.values().all(|&count| count >= 20), "{answers:?}");
}
