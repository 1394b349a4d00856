//! Compares the LTL monitor with a direct evaluation of random formulas on random traces.

use crate::{check_look_ahead, judge, trace};
use fastrand::Rng;
use protoll_monitor::property::ltl::{Arg, Formula, Ltl};
use protoll_monitor::{Checker, Verdict};
use std::collections::BTreeSet;

const NAMES: [&str; 8] = ["p", "q", "r", "s", "t", "u", "v", "w"];

/// A formula in negation normal form. An atom is `name(x)`, `name(y)` or `name(0)`.
enum Tree {
    Atom {
        name: &'static str,
        place: usize,
        holds: bool,
    },
    Next(Box<Tree>),
    /// `&&` or, as the dual, `||`.
    And(bool, Box<Tree>, Box<Tree>),
    /// `U` or, as the dual, `R`. With no left side, `F` or `G`.
    Until(bool, Option<Box<Tree>>, Box<Tree>),
}

/// The facts that hold after each event.
type Run = Vec<BTreeSet<(&'static str, u8)>>;

/// Kleene's three values, ordered so that `min` is *and*.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Truth {
    No,
    Open,
    Yes,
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
                let place = random.usize(0..=variables);
                Tree::Atom { name: NAMES[random.usize(..names)], place, holds: dual }
            }
        }
    }

    /// The formula or its negation, with `!` and `->` in random places.
    fn build(&self, negated: bool, random: &mut Rng) -> Formula {
        if random.u8(..5) == 0 {
            return !self.build(!negated, random);
        }
        match self {
            Tree::Atom { name, place, holds } => {
                let atom =
                    Formula::atom(name, [[0.into(), Arg::var("x"), Arg::var("y")][*place].clone()]);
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
    fn value(&self, run: &[BTreeSet<(&str, u8)>], values: [u8; 3], complete: bool) -> Truth {
        let truth = |value| if value { Truth::Yes } else { Truth::No };
        let and = |dual: bool, a: Truth, b: Truth| if dual { a.max(b) } else { a.min(b) };
        let now = |tree: &Tree| tree.value(run, values, complete);
        match self {
            Tree::And(dual, left, right) => and(*dual, now(left), now(right)),
            _ if run.is_empty() && complete => truth(matches!(self, Tree::Until(true, ..))),
            _ if run.is_empty() => Truth::Open,
            Tree::Atom { name, place, holds } => {
                truth(run[0].contains(&(name, values[*place])) == *holds)
            }
            Tree::Next(next) => next.value(&run[1..], values, complete),
            Tree::Until(dual, left, right) => {
                let left = left.as_deref().map_or(truth(!dual), now);
                and(!dual, now(right), and(*dual, left, self.value(&run[1..], values, complete)))
            }
        }
    }

    /// The names of the atoms that have the variable at `wanted`.
    fn names_at(&self, wanted: usize) -> Vec<&'static str> {
        match self {
            Tree::Atom { name, place, .. } => Vec::from_iter((*place == wanted).then_some(*name)),
            Tree::Next(only) | Tree::Until(_, None, only) => only.names_at(wanted),
            Tree::And(_, left, right) | Tree::Until(_, Some(left), right) => {
                [left.names_at(wanted), right.names_at(wanted)].concat()
            }
        }
    }

    /// The verdict of all copies together.
    fn verdict(&self, run: &[BTreeSet<(&str, u8)>], complete: bool) -> Verdict {
        let starts = |place| -> Vec<(u8, usize)> {
            let names = self.names_at(place);
            let first =
                |v| run.iter().position(|facts| names.iter().any(|n| facts.contains(&(n, v))));
            if names.is_empty() {
                vec![(0, 0)]
            } else {
                (0..3).filter_map(|v| Some((v, first(v)?))).collect()
            }
        };
        let copies = starts(1).into_iter().flat_map(|x| starts(2).into_iter().map(move |y| (x, y)));
        match copies.map(|(x, y)| self.value(&run[x.1.max(y.1)..], [0, x.0, y.0], complete)).min() {
            Some(Truth::No) => Verdict::Violated,
            Some(Truth::Open) | None if !complete => Verdict::Pending,
            _ => Verdict::Satisfied,
        }
    }
}

fn random_run(random: &mut Rng, names: usize, values: u8) -> (Run, String) {
    let (mut facts, mut run, mut text) = (BTreeSet::new(), Run::new(), String::new());
    for _ in 0..random.usize(1..10) {
        let changes =
            (0..random.usize(1..4)).map(|_| (NAMES[random.usize(..names)], random.u8(..values)));
        for fact in changes.collect::<BTreeSet<_>>() {
            let sign = if facts.remove(&fact) || !facts.insert(fact) { '-' } else { '+' };
            text += &format!("{sign}{}({}) ", fact.0, fact.1);
        }
        text += ";";
        run.push(facts.clone());
    }
    (run, text)
}

#[test]
fn verdicts_come_at_the_event_that_direct_evaluation_gives() {
    let mut seen = std::collections::HashSet::new();
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let (variables, names) = (seed as usize % 3, if seed % 5 == 0 { 8 } else { 3 });
        let values = if variables == 0 { 1 } else { 3 };
        let tree = Tree::random(random, 4, names, variables);
        let formula = tree.build(false, random);
        let (run, text) = random_run(random, names, values);
        let (shown, events) = (format!("{formula} on {text}"), trace(&text));
        let fresh = Ltl::from_formulas([("rule", formula)]).unwrap().monitor();
        let mut monitor = fresh.clone();
        for length in 1..=run.len() {
            judge(&mut monitor, &events[length - 1..length]);
            assert_eq!(monitor.verdict(), tree.verdict(&run[..length], false), "{length}: {shown}");
        }
        seen.insert((variables, monitor.verdict()));
        assert_eq!(monitor.finish(), tree.verdict(&run, true), "{shown}");
        if seed % 4 == 0 {
            let decoys = trace(&(random_run(random, names, 5).1 + "send a b M"));
            check_look_ahead(fresh, &events, &decoys);
        }
    }
    assert_eq!(seen.len(), 9, "every verdict comes up, with 0, 1 and 2 variables");
}

/// Between the events of a short run come a few hundred values that only make the monitor look
/// for copies to forget, so they are forgotten at every point of the run.
#[test]
fn forgetting_copies_changes_no_verdict() {
    let crowd: Vec<String> = (0..130).map(|i| format!("crowd({i})")).collect();
    let crowd = |sign: &str| format!(" {sign}{}", crowd.join(&format!(" {sign}")));
    let (mut forgetful, mut violated_after) = (0, 0);
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let variables = 1 + seed as usize % 2;
        let place = random.usize(1..=variables);
        let trigger = Box::new(Tree::Atom { name: "p", place, holds: false });
        let body = Tree::And(true, trigger, Box::new(Tree::random(random, 2, 3, variables)));
        let tree = Tree::Until(true, None, Box::new(body));
        let other =
            (!Formula::atom("crowd", [Arg::var("z")])).or(Formula::atom("crowd", [Arg::var("z")]));
        let formula = tree.build(false, random);
        let (run, text) = random_run(random, 3, 3);
        let shown = format!("{formula} on {text}");
        let formulas = [("rule", formula), ("crowd", other.always())];
        let mut monitor = Ltl::from_formulas(formulas).unwrap().monitor();
        let mut has_forgotten = false;
        for (length, line) in (1..=run.len()).zip(text.split(';')) {
            judge(&mut monitor, &trace(&format!("{line}{}", crowd(["-", "+"][length % 2]))));
            assert_eq!(monitor.verdict(), tree.verdict(&run[..length], false), "{length}: {shown}");
            has_forgotten |= monitor.explain().contains("`rule` owes only itself");
        }
        assert_eq!(monitor.finish(), tree.verdict(&run, true), "{shown}");
        forgetful += usize::from(has_forgotten);
        violated_after += usize::from(has_forgotten && monitor.verdict() == Verdict::Violated);
    }
    assert!(forgetful > 100 && violated_after > 30, "{forgetful}, {violated_after}");
}
