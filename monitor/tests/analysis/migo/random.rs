//! The reduced search against the plain one on random finite types, with every run replayed.

use super::naive::{Line, Program, Space, Statement};
use super::{verify, verify_with};
use fastrand::Rng;
use protoll_monitor::Verdict;
use protoll_monitor::analysis::migo::{Fault, FaultKind, Options, StepKind};
use std::collections::HashMap;

const DEFS: usize = 4;

/// Writes a type, one statement to a line. Every def but the first has two parameters. A def uses
/// only later ones, or is a loop that starts nothing, so there are finitely many states.
struct Writer {
    random: Rng,
    lines: Vec<String>,
    program: Program,
}

impl Writer {
    fn write(seed: u64) -> (String, Program) {
        let mut writer =
            Writer { random: Rng::with_seed(seed), lines: Vec::new(), program: Program::default() };
        (0..DEFS).for_each(|def| writer.def(def));
        (writer.lines.join("\n"), writer.program)
    }

    fn line(&mut self, text: String, statement: Statement) -> Line {
        self.lines.push(text);
        self.program.statements.insert(self.lines.len(), statement);
        self.lines.len()
    }

    fn def(&mut self, def: usize) {
        self.lines.push(format!("def d{def}({}):", if def == 0 { "" } else { "c0, c1" }));
        let mut body = Vec::new();
        if def == 0 {
            body.extend([self.make(0), self.make(1)]);
            for _ in 0..self.random.usize(2..4) {
                let callee = self.random.usize(1..DEFS);
                body.push(self.call(true, callee, 2));
            }
        }
        let loops = def > 0 && self.random.u8(..3) > 0;
        body.extend(self.sequence(if loops { DEFS } else { def + 1 }, 2, 2));
        if loops {
            body.push(self.call(false, def, 2));
        }
        self.program.bodies.insert(def, body);
    }

    fn make(&mut self, name: usize) -> Line {
        let capacity = self.random.u8(..3);
        self.line(format!("let c{name} = newchan t, {capacity};"), Statement::Let(name, capacity))
    }

    fn call(&mut self, spawn: bool, def: usize, names: usize) -> Line {
        let first = self.random.usize(..names);
        let second = if self.random.u8(..5) == 0 { first } else { (first + 1) % names };
        let (keyword, statement) = match spawn {
            true => ("spawn", Statement::Spawn(def, vec![first, second])),
            false => ("call", Statement::Call(def, vec![first, second])),
        };
        self.line(format!("{keyword} d{def}(c{first}, c{second});"), statement)
    }

    /// A send, a receive or a `tau`.
    fn guard(&mut self, prefix: &str, names: usize) -> Line {
        let name = self.random.usize(..names);
        match self.random.u8(..5) {
            0 | 1 => self.line(format!("{prefix}send c{name};"), Statement::Send(name)),
            2 | 3 => self.line(format!("{prefix}recv c{name};"), Statement::Recv(name)),
            _ => self.line(format!("{prefix}tau;"), Statement::Tau),
        }
    }

    /// It may use the defs from `callees` on.
    fn sequence(&mut self, callees: usize, mut names: usize, depth: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        for _ in 0..self.random.usize(depth / 2..depth + 1) {
            lines.push(match self.random.u8(..16) {
                0 => {
                    let name = self.random.usize(..names);
                    self.line(format!("close c{name};"), Statement::Close(name))
                }
                1 | 2 if callees < DEFS => {
                    names += 1;
                    self.make(names - 1)
                }
                kind @ 3..=5 if callees < DEFS => {
                    let def = self.random.usize(callees..DEFS);
                    self.call(kind == 3, def, names)
                }
                kind @ 6..=11 => self.choice(kind < 8, callees, names, depth - 1),
                _ => self.guard("", names),
            });
        }
        lines
    }

    fn choice(&mut self, is_if: bool, callees: usize, names: usize, depth: usize) -> Line {
        // An `if` shares its line with its first branch, so it gets a number that is no line.
        let head = if is_if {
            self.lines.len() + 1000
        } else {
            self.line("select".into(), Statement::Tau)
        };
        let mut branches = Vec::new();
        for keyword in ["if", "else"] {
            let guard = if is_if {
                self.line(keyword.into(), Statement::Tau)
            } else {
                self.guard("case ", names)
            };
            branches.push([vec![guard], self.sequence(callees, names, depth)].concat());
        }
        self.lines.push(if is_if { "endif;" } else { "endselect;" }.into());
        self.program.statements.insert(head, Statement::Select(branches));
        head
    }
}

/// Plays the fault's run on the plain interpreter, checks the fault there, and returns the cost.
fn replay(program: &Program, space: &Space, fault: &Fault) -> usize {
    let (mut state, mut cost) = (program.start(), 0);
    let mut threads = HashMap::from([("d0", 0)]);
    let mut steps = fault.run.iter();
    while let Some(step) = steps.next() {
        let mut parts = vec![(threads[&*step.thread], step.line)];
        match (step.kind, &step.partner) {
            (StepKind::Spawn, Some(child)) => drop(threads.insert(child, state.threads.len())),
            (StepKind::Send, Some(receiver)) => {
                parts.push((threads[&**receiver], steps.next().unwrap().line))
            }
            _ => {}
        }
        let mut transitions = program.transitions(&state).into_iter();
        let taken = transitions.find(|it| it.parts == parts).expect("the step is possible");
        (state, cost) = (taken.next, cost + taken.cost);
    }
    let thread = threads[&*fault.thread];
    match fault.kind {
        FaultKind::Stuck => {
            assert!(space.is_stuck(&state, thread) && state.line(thread) == Some(fault.line))
        }
        _ => assert!(program.unsafe_lines(&state, thread).contains(&fault.line)),
    }
    cost
}

#[test]
fn the_reduced_search_agrees_with_the_plain_one_and_its_runs_are_real_and_shortest() {
    let mut answers: HashMap<(bool, bool), usize> = HashMap::new();
    for seed in 0..500 {
        let (text, program) = Writer::write(seed);
        let Some(space) = Space::of(&program, 500) else { continue };
        let stuck = space.nearest(|state, thread| space.is_stuck(state, thread));
        let crash = space.nearest(|state, thread| !program.unsafe_lines(state, thread).is_empty());
        let (live, safe) = (stuck.is_none(), crash.is_none());
        *answers.entry((live, safe)).or_default() += 1;

        let report = verify(&text);
        let context = format!("seed {seed}\n{text}\n{report}");
        assert!(report.complete && report.states <= space.states.len(), "{context}");
        assert_eq!((report.live, report.safe), (Some(live), Some(safe)), "{context}");
        let costs: Vec<usize> =
            report.faults.iter().map(|fault| replay(&program, &space, fault)).collect();
        assert_eq!(costs, Vec::from_iter(crash.into_iter().chain(stuck)), "{context}");

        // A small bound may miss a fault, but must never invent one, nor give a wrong pass.
        let bounded = verify_with(&text, Options::new().bound(1));
        assert!(bounded.verdict != Verdict::Satisfied || live && safe, "{context}");
        for fault in &bounded.faults {
            replay(&program, &space, fault);
        }
    }
    assert!(answers.len() == 4 && answers.values().all(|&count| count >= 3), "{answers:?}");
}
