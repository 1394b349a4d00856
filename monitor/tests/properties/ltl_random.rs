//! Compares the LTL monitor with a direct evaluation of random formulas on random traces.

use crate::{check_look_ahead, judge, trace};
use fastrand::Rng;
use protoll_monitor::property::ltl::{Arg, Formula, Ltl};
use protoll_monitor::{Checker, Verdict};
use std::collections::BTreeSet;

const NAMES: [&str; 8] = ["p", "q", "r", "s", "t", "u", "v", "w"];

/// A formula in negation normal form. Each of an atom's two places has `0`, `x`, `y`, `z` or `_`.
enum Tree {
    Atom {
        name: &'static str,
        places: [usize; 2],
        holds: bool,
    },
    Next(Box<Tree>),
    /// `&&` or, as the dual, `||`.
    And(bool, Box<Tree>, Box<Tree>),
    /// `U` or, as the dual, `R`. With no left side, `F` or `G`.
    Until(bool, Option<Box<Tree>>, Box<Tree>),
}

const ANY: usize = 4;

/// The facts that hold after an event.
type Facts = BTreeSet<(&'static str, [u8; 2])>;
type Run = Vec<Facts>;

/// Kleene's three values, ordered so that `min` is *and*.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Truth {
    No,
    Open,
    Yes,
}

fn arg(place: usize) -> Arg {
    [0.into(), Arg::var("x"), Arg::var("y"), Arg::var("z"), Arg::any()][place].clone()
}

fn matches(places: [usize; 2], args: [u8; 2], values: [u8; 4]) -> bool {
    places.iter().zip(args).all(|(&place, arg)| place == ANY || values[place] == arg)
}

impl Tree {
    fn random(random: &mut Rng, depth: u32, names: usize, variables: usize) -> Tree {
        let (kind, dual) = (if depth == 0 { 0 } else { random.u8(0..7) }, random.bool());
        let mut part = || Box::new(Tree::random(random, depth - 1, names, variables));
        match kind {
            1 => Tree::Next(part()),
            2 | 3 => Tree::And(dual, part(), part()),
            4 => Tree::Until(dual, Some(part()), part()),
            5 | 6 => Tree::Until(dual, None, part()),
            _ => {
                let second = if random.u8(..3) == 0 { ANY } else { random.usize(0..=variables) };
                let places = [random.usize(0..=variables), second];
                Tree::Atom { name: NAMES[random.usize(..names)], places, holds: dual }
            }
        }
    }

    /// The formula or its negation, with `!` and `->` in random places.
    fn build(&self, negated: bool, random: &mut Rng) -> Formula {
        if random.u8(..5) == 0 {
            return !self.build(!negated, random);
        }
        match self {
            Tree::Atom { name, places, holds } => {
                let atom = Formula::atom(name, places.map(arg));
                if *holds != negated { atom } else { !atom }
            }
            Tree::Next(next) => next.build(negated, random).next(),
            Tree::And(dual, left, right) => {
                match (*dual != negated, right.build(negated, random)) {
                    (false, right) => left.build(negated, random).and(right),
                    (true, right) if random.bool() => left.build(negated, random).or(right),
                    (true, right) => left.build(!negated, random).implies(right),
                }
            }
            Tree::Until(dual, left, right) => {
                match (*dual != negated, left, right.build(negated, random)) {
                    (false, Some(left), right) => left.build(negated, random).until(right),
                    (true, Some(left), right) => left.build(negated, random).releases(right),
                    (false, None, right) => right.eventually(),
                    (true, None, right) => right.always(),
                }
            }
        }
    }

    /// The value at the start of `run`. Past its end, `complete` closes what is open.
    fn value(&self, run: &[Facts], values: [u8; 4], complete: bool) -> Truth {
        let truth = |value| if value { Truth::Yes } else { Truth::No };
        let and = |dual: bool, a: Truth, b: Truth| if dual { a.max(b) } else { a.min(b) };
        let now = |tree: &Tree| tree.value(run, values, complete);
        match self {
            Tree::And(dual, left, right) => and(*dual, now(left), now(right)),
            _ if run.is_empty() && complete => truth(matches!(self, Tree::Until(true, ..))),
            _ if run.is_empty() => Truth::Open,
            Tree::Atom { name, places, holds } => {
                let is_true =
                    run[0].iter().any(|it| it.0 == *name && matches(*places, it.1, values));
                truth(is_true == *holds)
            }
            Tree::Next(next) => next.value(&run[1..], values, complete),
            Tree::Until(dual, left, right) => {
                let left = left.as_deref().map_or(truth(!dual), now);
                and(!dual, now(right), and(*dual, left, self.value(&run[1..], values, complete)))
            }
        }
    }

    fn atoms(&self) -> Vec<(&'static str, [usize; 2])> {
        match self {
            Tree::Atom { name, places, .. } => vec![(*name, *places)],
            Tree::Next(only) | Tree::Until(_, None, only) => only.atoms(),
            Tree::And(_, left, right) | Tree::Until(_, Some(left), right) => {
                [left.atoms(), right.atoms()].concat()
            }
        }
    }

    fn has(&self, variable: usize) -> bool {
        self.atoms().iter().any(|atom| atom.1.contains(&variable))
    }

    /// The verdict of all copies together. With `distinct`, `x` and `y` differ.
    fn verdict(&self, run: &[Facts], distinct: bool, complete: bool) -> Verdict {
        let atoms = self.atoms();
        let all = || (0..27).map(|n| [0, n % 3, n / 3 % 3, n / 9]);
        // Each variable's values, with the first event that makes an atom true with it.
        let first: Vec<Vec<Option<usize>>> = (0..4)
            .map(|variable| {
                let shows = |value, fact: &(&str, [u8; 2])| {
                    let mut own =
                        atoms.iter().filter(|it| it.0 == fact.0 && it.1.contains(&variable));
                    own.any(|it| all().any(|v| v[variable] == value && matches(it.1, fact.1, v)))
                };
                (0..3)
                    .map(|value| run.iter().position(|it| it.iter().any(|it| shows(value, it))))
                    .collect()
            })
            .collect();
        let used: Vec<_> = (1..4).filter(|&variable| self.has(variable)).collect();
        let copies =
            all().filter(|values| !distinct || values[1] != values[2]).filter_map(|values| {
                let starts: Option<Vec<_>> =
                    used.iter().map(|&it| first[it][values[it] as usize]).collect();
                Some(self.value(&run[starts?.into_iter().min().unwrap_or(0)..], values, complete))
            });
        match copies.min() {
            Some(Truth::No) => Verdict::Violated,
            Some(Truth::Open) | None if !complete => Verdict::Pending,
            _ => Verdict::Satisfied,
        }
    }

    /// The formula, and whether it has a `where`.
    fn formula(&self, random: &mut Rng) -> (Formula, bool) {
        let distinct = self.has(1) && self.has(2) && random.u8(..3) == 0;
        let formula = self.build(false, random);
        (if distinct { formula.distinct(arg(1), arg(2)) } else { formula }, distinct)
    }

    /// `G (trigger -> …)`, the kind of formula whose copies come to rest.
    fn triggered(random: &mut Rng, variables: usize) -> Tree {
        let places = [random.usize(1..=variables), [ANY, 0, variables][random.usize(..3)]];
        let trigger = Box::new(Tree::Atom { name: "p", places, holds: false });
        let body = Tree::And(true, trigger, Box::new(Tree::random(random, 2, 3, variables)));
        Tree::Until(true, None, Box::new(body))
    }
}

fn random_run(random: &mut Rng, names: usize, values: u8) -> (Run, String) {
    let (mut facts, mut run, mut text) = (Facts::new(), Run::new(), String::new());
    for _ in 0..random.usize(1..10) {
        let mut changes = Facts::new();
        for _ in 0..random.usize(1..4) {
            let held = facts.iter().nth(random.usize(..2 * facts.len() + 1)).copied();
            let args = [random.u8(..values), random.u8(..values)];
            changes.insert(held.unwrap_or((NAMES[random.usize(..names)], args)));
        }
        for fact @ (name, [first, second]) in changes {
            let sign = if facts.remove(&fact) || !facts.insert(fact) { '-' } else { '+' };
            text += &format!("{sign}{name}({first},{second}) ");
        }
        text += ";";
        run.push(facts.clone());
    }
    (run, text)
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("PROTOLL_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

#[test]
fn verdicts_come_at_the_event_that_direct_evaluation_gives() {
    let mut seen = std::collections::HashSet::new();
    for seed in seeds(2000) {
        let random = &mut Rng::with_seed(seed);
        let (variables, names) = (seed as usize % 4, if seed % 5 == 0 { 8 } else { 3 });
        let values = if variables == 0 { 1 } else { random.u8(2..=3) };
        let tree = match variables > 0 && seed % 3 == 0 {
            true => Tree::triggered(random, variables),
            false => Tree::random(random, 4, names, variables),
        };
        let (formula, distinct) = tree.formula(random);
        let (run, text) = random_run(random, names, values);
        let (shown, events) = (format!("{formula} ({distinct}) on {text}"), trace(&text));
        let fresh = Ltl::from_formulas([("rule", formula)]).unwrap().monitor();
        let mut monitor = fresh.clone();
        for length in 1..=run.len() {
            judge(&mut monitor, &events[length - 1..length]);
            let wanted = tree.verdict(&run[..length], distinct, false);
            assert_eq!(monitor.verdict(), wanted, "{length}: {shown}");
        }
        seen.insert(((1..4).filter(|&it| tree.has(it)).count(), monitor.verdict()));
        assert_eq!(monitor.finish(), tree.verdict(&run, distinct, true), "{shown}");
        if random.u8(..4) == 0 {
            let decoys = trace(&(random_run(random, names, 5).1 + "send a b M"));
            check_look_ahead(fresh, &events, &decoys);
        }
    }
    assert_eq!(seen.len(), 12, "every verdict comes up, with 0 to 3 variables");
}

/// With each event of a short run come a few hundred values that only make the monitor look for
/// copies to forget, so they are forgotten at every point of the run.
#[test]
fn forgetting_copies_changes_no_verdict() {
    let crowd = |sign: &str, length: usize| -> String {
        (0..260 + 20 * length).map(|i| format!(" {sign}crowd({length}-{i})")).collect()
    };
    let (mut forgetful, mut violated_after) = (0, 0);
    for seed in seeds(120) {
        let random = &mut Rng::with_seed(seed);
        let tree = Tree::triggered(random, 1 + seed as usize % 3);
        let member = || Formula::atom("crowd", [Arg::var("c")]);
        let (formula, distinct) = tree.formula(random);
        let (run, text) = random_run(random, 3, 3);
        let shown = format!("{formula} ({distinct}) on {text}");
        let formulas = [("rule", formula), ("crowd", (!member()).or(member()).always())];
        let mut monitor = Ltl::from_formulas(formulas).unwrap().monitor();
        let mut has_forgotten = false;
        for (length, line) in (1..=run.len()).zip(text.split(';')) {
            judge(
                &mut monitor,
                &trace(&format!("{line}{}{}", crowd("-", length - 1), crowd("+", length))),
            );
            let wanted = tree.verdict(&run[..length], distinct, false);
            assert_eq!(monitor.verdict(), wanted, "{length}: {shown}");
            has_forgotten |= monitor.explain().contains("`rule` owes only itself");
        }
        assert_eq!(monitor.finish(), tree.verdict(&run, distinct, true), "{shown}");
        forgetful += usize::from(has_forgotten);
        violated_after += usize::from(has_forgotten && monitor.verdict() == Verdict::Violated);
    }
    assert!(forgetful > 30 && violated_after > 5, "{forgetful}, {violated_after}");
}
