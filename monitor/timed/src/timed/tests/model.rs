//! Random effects, and membership by the definition alone: try every way to cut the trace.
//!
//! Nothing here shares code with the engines. Times are in quarters of a millisecond.

use fastrand::Rng;
use std::fmt;

pub const QUARTER: u64 = 250_000;
pub const SIGNALS: [&str; 2] = ["A", "B"];
/// `a` and `b` stand outside every star, `r` under one.
const CLOCKS: [&str; 3] = ["a", "b", "r"];
const ROUND: usize = 2;

/// The signals of an instant, one bit each, and its duration.
pub type Instant = (u8, i64);
type Values = [Option<i64>; 3];

#[derive(Clone, Debug)]
pub enum Es {
    Emp,
    Bot,
    /// The signals that must be present, and those that must be absent.
    Instant(u8, u8),
    Await(usize),
    Then(Box<Es>, Box<Es>),
    Or(Box<Es>, Box<Es>),
    Par(Box<Es>, Box<Es>),
    Star(Box<Es>),
    Clock(Box<Es>, usize),
    Exactly(Box<Es>, i64),
}

/// `clock (+ plus) OP (than | d +) constant`.
#[derive(Clone, Debug)]
pub struct Comparison {
    clock: usize,
    plus: Option<usize>,
    operator: &'static str,
    than: Option<usize>,
    parameter: bool,
    constant: i64,
    negated: bool,
}

#[derive(Clone, Debug)]
pub struct Model(pub Vec<(Vec<Comparison>, Es)>);

impl Es {
    fn random(rng: &mut Rng, depth: u32, timed: bool, starred: bool) -> Es {
        let part = |rng: &mut Rng, starred| Box::new(Es::random(rng, depth - 1, timed, starred));
        match rng.u32(if depth == 0 { 0..10 } else { 7..if timed { 30 } else { 22 } }) {
            0 if rng.u32(0..4) == 0 => Es::Bot,
            0 => Es::Emp,
            1 => Es::Await(rng.usize(0..2)),
            2..=9 => {
                let present = rng.u8(0..4) & rng.u8(0..4);
                Es::Instant(present, rng.u8(0..4) & rng.u8(0..4) & !present)
            }
            10..=14 => Es::Then(part(rng, starred), part(rng, starred)),
            15..=16 => Es::Or(part(rng, starred), part(rng, starred)),
            17..=18 => Es::Par(part(rng, starred), part(rng, starred)),
            19..=21 => Es::Star(part(rng, true)),
            22 => Es::Exactly(part(rng, starred), rng.i64(0..3)),
            _ => Es::Clock(part(rng, starred), if starred { ROUND } else { rng.usize(0..2) }),
        }
    }

    fn parts(&self) -> Vec<&Es> {
        match self {
            Es::Then(a, b) | Es::Or(a, b) | Es::Par(a, b) => vec![a, b],
            Es::Star(a) | Es::Clock(a, _) | Es::Exactly(a, _) => vec![a],
            _ => Vec::new(),
        }
    }

    fn any(&self, test: &dyn Fn(&Es) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    /// A similar effect, so that many inclusions are close calls.
    fn mutated(&self, rng: &mut Rng) -> Es {
        let mut part = |part: &Es| Box::new(part.mutated(rng));
        let same = match self {
            Es::Then(a, b) => Es::Then(part(a), part(b)),
            Es::Or(a, b) => Es::Or(part(b), part(a)),
            Es::Par(a, b) => Es::Par(part(b), part(a)),
            Es::Star(a) => Es::Star(part(a)),
            Es::Clock(a, clock) => Es::Clock(part(a), *clock),
            Es::Exactly(a, length) => Es::Exactly(part(a), *length),
            leaf => leaf.clone(),
        };
        match (same, rng.u32(0..10)) {
            (Es::Instant(present, _), 0..=2) => Es::Instant(present & rng.u8(0..4), 0),
            (Es::Instant(..), 3) => Es::Star(Box::new(Es::Instant(0, 0))),
            (Es::Clock(a, _) | Es::Exactly(a, _), 0) => *a,
            (Es::Par(a, b), 0..=2) => Es::Or(a, b),
            (same, _) => same,
        }
    }

    /// Each place at which a match from `start` can end, with the values that it gives the clocks.
    fn ends(&self, at: &Context<'_>, start: usize, values: Values) -> Vec<(usize, Values)> {
        let lasted = |end: usize| at.trace[start..end].iter().map(|i| i.1).sum::<i64>();
        let mut ends = match self {
            Es::Emp => vec![(start, values)],
            Es::Bot => Vec::new(),
            Es::Instant(present, absent) => {
                let fits = |i: &&Instant| i.0 & present == *present && i.0 & absent == 0;
                at.trace.get(start).filter(fits).map(|_| (start + 1, values)).into_iter().collect()
            }
            Es::Await(signal) => {
                let wait = at.trace[start..].iter().position(|i| i.0 >> signal & 1 == 1);
                wait.map(|wait| (start + wait + 1, values)).into_iter().collect()
            }
            Es::Then(a, b) => {
                a.ends(at, start, values).into_iter().flat_map(|(m, v)| b.ends(at, m, v)).collect()
            }
            Es::Or(a, b) => [a.ends(at, start, values), b.ends(at, start, values)].concat(),
            Es::Par(a, b) => {
                let both = |(one, values): (usize, Values)| {
                    b.ends(at, start, values).into_iter().map(move |(two, v)| (one.max(two), v))
                };
                a.ends(at, start, values).into_iter().flat_map(both).collect()
            }
            Es::Star(body) => {
                let mut ends = vec![(start, values)];
                for (end, round) in body.ends(at, start, [None; 3]) {
                    if end > start && at.possible(round) {
                        ends.extend(self.ends(at, end, values));
                    }
                }
                ends
            }
            Es::Clock(body, clock) => {
                let mut ends = body.ends(at, start, values);
                ends.retain_mut(|(end, v)| *v[*clock].get_or_insert(lasted(*end)) == lasted(*end));
                ends
            }
            Es::Exactly(body, length) => {
                let mut ends = body.ends(at, start, values);
                ends.retain(|(end, _)| lasted(*end) == 4 * length);
                ends
            }
        };
        ends.sort_unstable();
        ends.dedup();
        ends
    }
}

struct Context<'a> {
    trace: &'a [Instant],
    constraint: &'a [Comparison],
    parameter: i64,
}

impl Context<'_> {
    /// Whether the clocks that have no value can be given some. Durations and the parameter are
    /// halves, and two clocks meet in one comparison at most, so quarters up to 12 ms are enough.
    fn possible(&self, mut values: Values) -> bool {
        let open = |c: &Comparison| {
            [Some(c.clock), c.plus, c.than].into_iter().flatten().find(|&c| values[c].is_none())
        };
        let Some(clock) = self.constraint.iter().find_map(open) else {
            return self.constraint.iter().all(|c| c.holds(values, self.parameter) == Some(true));
        };
        (0..=48).any(|value| {
            values[clock] = Some(value);
            self.constraint.iter().all(|c| c.holds(values, self.parameter) != Some(false))
                && self.possible(values)
        })
    }
}

impl Comparison {
    fn random(rng: &mut Rng, clock: usize) -> Comparison {
        Comparison {
            clock,
            plus: None,
            operator: rng.choice(["<", "<", "<=", "<=", "=", ">=", ">"]).unwrap(),
            than: None,
            parameter: rng.u32(0..8) == 0,
            constant: rng.i64(0..3) + i64::from(rng.bool()),
            negated: rng.u32(0..8) == 0,
        }
    }

    fn holds(&self, values: Values, parameter: i64) -> Option<bool> {
        let value = |clock: Option<usize>| clock.map_or(Some(0), |clock| values[clock]);
        let left = values[self.clock]? + value(self.plus)?;
        let right = value(self.than)? + 4 * self.constant + parameter * i64::from(self.parameter);
        let holds = match self.operator {
            "<" => left < right,
            "<=" => left <= right,
            "=" => left == right,
            ">=" => left >= right,
            _ => left > right,
        };
        Some(holds != self.negated)
    }
}

fn constraint(rng: &mut Rng, es: &Es) -> Vec<Comparison> {
    let used = |clock| es.any(&|es| matches!(es, Es::Clock(_, c) if *c == clock));
    let mut constraint = Vec::new();
    for clock in (0..3).filter(|&clock| used(clock)) {
        constraint.extend((0..1 + rng.u32(0..4) / 3).map(|_| Comparison::random(rng, clock)));
    }
    if used(0) && used(1) && rng.u32(0..3) > 0 {
        let (plus, than) = if rng.bool() { (Some(1), None) } else { (None, Some(1)) };
        constraint.push(Comparison { plus, than, ..Comparison::random(rng, 0) });
    }
    constraint
}

impl Model {
    pub fn random(rng: &mut Rng, timed: bool) -> Model {
        let alternatives = (0..1 + rng.u32(0..6) / 5).map(|_| {
            let es = Es::random(rng, 3, timed, false);
            (constraint(rng, &es), es)
        });
        Model(alternatives.collect())
    }

    pub fn mutated(&self, rng: &mut Rng) -> Model {
        let alternatives = self.0.iter().map(|(old, es)| {
            let es = es.mutated(rng);
            let used = |clock| es.any(&|es| matches!(es, Es::Clock(_, c) if *c == clock));
            let mut new = if rng.u32(0..3) == 0 { constraint(rng, &es) } else { old.clone() };
            new.retain(|c| [Some(c.clock), c.plus, c.than].into_iter().flatten().all(used));
            if let Some(last) = new.last_mut() {
                last.constant = (last.constant + rng.i64(-1..=1)).max(0);
            }
            (new, es)
        });
        Model(alternatives.collect())
    }

    pub fn mixes_clocks_and_stars(&self) -> bool {
        let clock = |es: &Es| matches!(es, Es::Clock(..) | Es::Exactly(..));
        let star = |es: &Es| matches!(es, Es::Star(_) | Es::Await(_));
        let mixed = |es: &Es| (clock(es) && es.any(&star)) || (star(es) && es.any(&clock));
        self.0.iter().any(|(_, es)| es.any(&mixed))
    }

    pub fn has(&self, trace: &[Instant], parameter: i64) -> bool {
        self.0.iter().any(|(constraint, es)| {
            let at = Context { trace, constraint, parameter };
            let ends = es.ends(&at, 0, [None; 3]);
            ends.into_iter().any(|(end, values)| end == trace.len() && at.possible(values))
        })
    }
}

impl fmt::Display for Es {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Es::Emp => write!(f, "emp"),
            Es::Bot => write!(f, "bot"),
            Es::Instant(present, absent) => {
                let named = (0..2).filter(|bit| (present | absent) >> bit & 1 == 1);
                let literal = |bit: usize| {
                    ["", "!"][usize::from(absent >> bit & 1)].to_owned() + SIGNALS[bit]
                };
                write!(f, "{{{}}}", named.map(literal).collect::<Vec<_>>().join(", "))
            }
            Es::Await(signal) => write!(f, "{}?", SIGNALS[*signal]),
            Es::Then(a, b) => write!(f, "({a} . {b})"),
            Es::Or(a, b) => write!(f, "({a} + {b})"),
            Es::Par(a, b) => write!(f, "({a} || {b})"),
            Es::Star(a) => write!(f, "{a}*"),
            Es::Clock(a, clock) => write!(f, "{a}#{}", CLOCKS[*clock]),
            Es::Exactly(a, length) => write!(f, "{a}#{length}"),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (constraint, es)) in self.0.iter().enumerate() {
            write!(f, "{}true", if index == 0 { "" } else { " or " })?;
            for c in constraint {
                let added = |clock: Option<usize>| {
                    clock.map_or(String::new(), |c| format!(" + {}", CLOCKS[c]))
                };
                let (not, d) =
                    (if c.negated { "!" } else { "" }, if c.parameter { " + d" } else { "" });
                let (left, plus, than) = (CLOCKS[c.clock], added(c.plus), added(c.than));
                write!(f, " && {not}({left}{plus} {} {}{than}{d})", c.operator, c.constant)?;
            }
            write!(f, " : {es}")?;
        }
        Ok(())
    }
}
