//! Random programs, and an interpreter that runs them on concrete inputs by rewriting their text.
//!
//! It shares no code with the verifier. It finds an instant's signals by trying every guess and
//! keeping those that agree with what is emitted, and it runs the body of a callee.

use fastrand::Rng;
use std::fmt;

/// Two inputs, two outputs and a local signal. A set of signals has one bit for each.
pub const NAMES: [&str; 5] = ["I", "J", "A", "B", "L"];
const LOCAL: usize = 4;

#[derive(Clone, Debug)]
pub enum Stmt {
    Nothing,
    Emit(usize),
    Yield,
    Await(usize),
    Then(Box<Stmt>, Box<Stmt>),
    Present(usize, Box<Stmt>, Box<Stmt>),
    Fork(Box<Stmt>, Box<Stmt>),
    Loop(Box<Stmt>),
    Local(Box<Stmt>),
    Async(usize, Box<Stmt>),
    /// With the milliseconds and the ticks, which are `I`, that it has left.
    Count(u64, u64, Box<Stmt>),
    /// With whether its first instant is over.
    Abort(usize, bool, Box<Stmt>),
    Suspend(usize, bool, Box<Stmt>),
    Trap(Box<Stmt>),
    Exit(u32),
    /// A call that passes each signal for the one of the same name, with the callee's body.
    Run(Box<Stmt>),
}

use Stmt::*;

/// What is in scope where a statement is made.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    pub traps: u32,
    pub local: bool,
    pub callee: Option<&'a Stmt>,
}

/// One way through an instant.
#[derive(Clone, Debug)]
pub struct Way {
    pub emitted: u8,
    /// 0 if the statement ended, 1 if it paused, and 2 + n for `exit n`.
    pub code: u32,
    pub rest: Stmt,
}

fn then(first: Stmt, second: Stmt) -> Stmt {
    Then(Box::new(first), Box::new(second))
}

impl Stmt {
    pub fn random(rng: &mut Rng, depth: u32, scope: Scope<'_>) -> Stmt {
        let signals = 4 + usize::from(scope.local);
        let (output, any) = (rng.usize(2..signals), rng.usize(0..signals));
        let tested = if rng.bool() { any % 2 } else { any };
        let kind = rng.u32(if depth == 0 { 0..10 } else { 8..28 });
        let mut part = |scope| Box::new(Stmt::random(rng, depth - 1, scope));
        match kind {
            0..=2 => Emit(output),
            3 | 4 => Yield,
            5 => Await(tested),
            6 if scope.traps > 0 => Exit(any as u32 % scope.traps),
            6..=9 => {
                scope.callee.map_or(then(Emit(output), Yield), |body| Run(Box::new(body.clone())))
            }
            10..=14 => Then(part(scope), part(scope)),
            15 | 16 => Present(tested, part(scope), part(scope)),
            17 | 18 => Fork(part(scope), part(scope)),
            19 => Loop(Box::new(Then(part(scope), Box::new(Yield)))),
            20 => Loop(Box::new(Then(Box::new(Yield), part(scope)))),
            21 => Local(part(Scope { local: true, ..scope })),
            22 => Async(output, part(scope)),
            23 => Count(3 + any as u64, 3 + any as u64, part(scope)),
            24 => Abort(tested, false, part(scope)),
            25 => Suspend(tested, false, part(scope)),
            _ => Trap(part(Scope { traps: scope.traps + 1, ..scope })),
        }
    }

    /// The ways through an instant that lasts `ms`, if exactly `signals` are present. There are none
    /// if an `abort count` would last longer than it may.
    pub fn step(&self, signals: u8, ms: u64) -> Vec<Way> {
        let is_present = |signal: usize| signals >> signal & 1 == 1;
        let only = |emitted, code, rest| vec![Way { emitted, code, rest }];
        let inside = |body: &Stmt, wrap: &dyn Fn(Box<Stmt>) -> Stmt| -> Vec<Way> {
            let ways = body.step(signals, ms).into_iter();
            ways.map(|way| Way { rest: wrap(Box::new(way.rest)), ..way }).collect()
        };
        let recode = |ways: Vec<Way>, code: &dyn Fn(u32) -> u32| {
            ways.into_iter().map(|way| Way { code: code(way.code), ..way }).collect()
        };
        match self {
            Nothing => only(0, 0, Nothing),
            Emit(signal) => only(1 << signal, 0, Nothing),
            Yield => only(0, 1, Nothing),
            Exit(depth) => only(0, 2 + depth, Nothing),
            Await(signal) => only(0, 1, Present(*signal, Box::new(Yield), Box::new(self.clone()))),
            Present(signal, yes, no) => {
                if is_present(*signal) { yes } else { no }.step(signals, ms)
            }
            Async(signal, body) => {
                then(then(*body.clone(), Yield), Emit(*signal)).step(signals, ms)
            }
            Loop(body) => then(*body.clone(), self.clone()).step(signals, ms),
            Run(body) => body.step(signals, ms),
            Then(first, second) => {
                let mut ways = Vec::new();
                for way in first.step(signals, ms) {
                    if way.code == 0 {
                        let more = second.step(signals, ms).into_iter();
                        ways.extend(more.map(|w| Way { emitted: w.emitted | way.emitted, ..w }));
                    } else {
                        ways.push(Way { rest: then(way.rest, *second.clone()), ..way });
                    }
                }
                ways
            }
            Fork(left, right) => {
                let rest =
                    |way: &Way| Box::new(if way.code == 1 { way.rest.clone() } else { Nothing });
                let (left, right) = (left.step(signals, ms), right.step(signals, ms));
                let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
                let both = |(a, b): (&Way, &Way)| Way {
                    emitted: a.emitted | b.emitted,
                    code: a.code.max(b.code),
                    rest: Fork(rest(a), rest(b)),
                };
                pairs.map(both).collect()
            }
            Local(body) => {
                let (bit, mut ways) = (1 << LOCAL, Vec::new());
                for guess in [0, bit] {
                    let all = body.step(signals & !bit | guess, ms).into_iter();
                    ways.extend(all.filter(|way| way.emitted & bit == guess).map(|way| Way {
                        emitted: way.emitted & !bit,
                        code: way.code,
                        rest: Local(Box::new(way.rest)),
                    }));
                }
                ways
            }
            Count(left, ..) if *left <= ms => Vec::new(),
            Count(left, ticks, body) => {
                let ticks = ticks - u64::from(is_present(0));
                let ways = inside(body, &|rest| Count(left - ms, ticks, rest));
                recode(ways, &|code| if ticks == 0 && code == 1 { 0 } else { code })
            }
            Abort(signal, started, body) => {
                let fires = *started && is_present(*signal);
                let ways = inside(body, &|rest| Abort(*signal, true, rest));
                recode(ways, &|code| if fires && code == 1 { 0 } else { code })
            }
            Suspend(signal, true, _) if is_present(*signal) => only(0, 1, self.clone()),
            Suspend(signal, _, body) => inside(body, &|rest| Suspend(*signal, true, rest)),
            Trap(body) => recode(inside(body, &Trap), &|code| match code {
                0 | 2 => 0,
                1 => 1,
                _ => code - 1,
            }),
        }
    }

    /// The consistent ways through an instant with these inputs.
    pub fn react(&self, inputs: u8, ms: u64) -> Vec<Way> {
        let with = |outputs: u8| {
            self.step(inputs | outputs, ms).into_iter().filter(move |way| way.emitted == outputs)
        };
        (0..4).flat_map(|outputs| with(outputs << 2)).collect()
    }
}

impl fmt::Display for Stmt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Nothing => Ok(()),
            Emit(signal) => write!(f, "emit {};", NAMES[*signal]),
            Yield => write!(f, "yield;"),
            Await(signal) => write!(f, "await {};", NAMES[*signal]),
            Then(first, second) => write!(f, "{first} {second}"),
            Present(s, yes, no) => write!(f, "present {} {{ {yes} }} else {{ {no} }}", NAMES[*s]),
            Fork(left, right) => write!(f, "fork {{ {left} }} par {{ {right} }}"),
            Loop(body) => write!(f, "loop {{ {body} }}"),
            Local(body) => write!(f, "fork {{ signal L; {body} }}"),
            Async(signal, body) => write!(f, "async {} {{ {body} }}", NAMES[*signal]),
            Count(ms, _, body) => write!(f, "abort count({ms}, I) {{ {body} }}"),
            Abort(signal, _, body) => write!(f, "abort {} {{ {body} }}", NAMES[*signal]),
            Suspend(signal, _, body) => write!(f, "suspend {} {{ {body} }}", NAMES[*signal]),
            Trap(body) => write!(f, "trap {{ {body} }}"),
            Exit(depth) => write!(f, "exit {depth};"),
            Run(_) => write!(f, "run callee(I, J, A, B);"),
        }
    }
}
