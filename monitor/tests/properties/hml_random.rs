//! Compares the maxHML monitor with a direct evaluation of random formulas on random traces.

use crate::{check_look_ahead, judge, trace};
use fastrand::Rng;
use protoll_monitor::property::hml::Hml;
use protoll_monitor::{Checker, Verdict};

enum Tree {
    Constant(bool),
    /// `and`, or else `or`.
    Junction(bool, Box<Tree>, Box<Tree>),
    Max(u8, Box<Tree>),
    Recurse(u8),
    /// `[ ]`, or else `< >`, of a send or a receive that binds a name. The guard is `bound =< other`.
    Modal {
        necessity: bool,
        sends: bool,
        bound: u8,
        other: Option<u8>,
        next: Box<Tree>,
    },
}

/// Names and values, the latest last.
type Bindings = Vec<(u8, u8)>;

impl Tree {
    /// Of the `maxes` in scope, the first `guarded` may be used.
    fn random(random: &mut Rng, depth: u32, names: &[u8], maxes: u8, guarded: u8) -> Tree {
        match if depth == 0 { 0 } else { random.u8(0..10) } {
            0 if guarded > 0 && random.u8(..4) > 0 => Tree::Recurse(random.u8(..guarded)),
            0 => Tree::Constant(random.u8(..3) > 0),
            1 | 2 => Tree::Max(
                maxes,
                Box::new(Tree::random(random, depth - 1, names, maxes + 1, guarded)),
            ),
            3..6 => {
                let and = random.bool();
                let mut part = || Box::new(Tree::random(random, depth - 1, names, maxes, guarded));
                Tree::Junction(and, part(), part())
            }
            _ => {
                let (bound, other) = (random.u8(..3), random.choice(names).copied());
                let next =
                    Tree::random(random, depth - 1, &[names, &[bound]].concat(), maxes, maxes);
                let (necessity, sends) = (random.u8(..4) > 0, random.u8(..8) > 0);
                Tree::Modal { necessity, sends, bound, other, next: Box::new(next) }
            }
        }
    }

    fn text(&self) -> String {
        match self {
            Tree::Constant(value) => if *value { "tt" } else { "ff" }.to_owned(),
            Tree::Junction(and, left, right) => {
                format!("({} {} {})", left.text(), if *and { "and" } else { "or" }, right.text())
            }
            Tree::Max(name, body) => format!("max X{name}.({})", body.text()),
            Tree::Recurse(name) => format!("X{name}"),
            Tree::Modal { necessity, sends, bound, other, next } => {
                let (open, close) = if *necessity { ('[', ']') } else { ('<', '>') };
                let guard =
                    other.map(|other| format!(" when V{bound} =< V{other}")).unwrap_or_default();
                let head = if *sends { "_:_ !" } else { "_ ?" };
                format!("{open}{{{head} V{bound}{guard}}}{close}{}", next.text())
            }
        }
    }

    /// The value on `run`, or `None` if it is open. `maxes` has each `max` in scope and its bindings.
    fn value(
        &self,
        run: &[(bool, u8)],
        bindings: &Bindings,
        maxes: &[(&Tree, Bindings)],
    ) -> Option<bool> {
        match self {
            Tree::Constant(value) => Some(*value),
            Tree::Junction(and, left, right) => {
                let sides = [left, right].map(|side| side.value(run, bindings, maxes));
                if sides.contains(&Some(!and)) { Some(!and) } else { sides[0].and(sides[1]) }
            }
            Tree::Max(_, body) => {
                body.value(run, bindings, &[maxes, &[(self, bindings.clone())]].concat())
            }
            Tree::Recurse(name) => {
                let (max, bindings) = &maxes[usize::from(*name)];
                max.value(run, bindings, &maxes[..usize::from(*name)])
            }
            Tree::Modal { necessity, sends, bound, other, next } => {
                let (&(sent, value), rest) = run.split_first()?;
                let bindings = [&bindings[..], &[(*bound, value)]].concat();
                let other =
                    other.and_then(|other| bindings.iter().rfind(|(name, _)| *name == other));
                if sent == *sends && other.is_none_or(|other| value <= other.1) {
                    next.value(rest, &bindings, maxes)
                } else {
                    Some(*necessity)
                }
            }
        }
    }
}

#[test]
fn verdicts_come_at_the_event_that_direct_evaluation_gives() {
    let mut late = std::collections::HashSet::new();
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let tree = Tree::Max(0, Box::new(Tree::random(random, 5, &[], 1, 0)));
        let script = format!("with m:f() check [{{_ <- _, m:f()}}] {}.", tree.text());
        let run: Vec<_> = (0..7).map(|_| (random.u8(..8) > 0, random.u8(..3))).collect();
        let lines = run.iter().map(|&(sends, value)| match (sends, random.bool()) {
            (true, true) => format!("send t u _ {value}"),
            (true, false) => format!("sync t u _ {value}; send u v _ 9"),
            (false, true) => format!("send u t _ {value}; recv u t"),
            (false, false) => format!("sync u t _ {value}"),
        });
        let lines: Vec<_> = ["spawn main t m:f".to_owned()].into_iter().chain(lines).collect();
        let fresh = Hml::parse(&script).unwrap().monitor();
        let mut monitor = fresh.clone();
        for (length, line) in lines.iter().enumerate() {
            let before = monitor.verdict();
            judge(&mut monitor, &trace(line));
            let wanted = match tree.value(&run[..length], &Bindings::new(), &[]) {
                Some(true) => Verdict::Satisfied,
                Some(false) => Verdict::Violated,
                None => Verdict::Pending,
            };
            assert_eq!(monitor.verdict(), wanted, "{script} on {:?}", &lines[..=length]);
            late.extend((length > 4 && before == Verdict::Pending).then_some(wanted));
        }
        if seed % 8 == 0 {
            let events = trace(&lines.join(";"));
            check_look_ahead(fresh, &events, &events[1..]);
        }
    }
    assert_eq!(late.len(), 3, "every verdict comes up after several events");
}
