//! The answer to an inclusion: its verdict, its witness or its proof.

use super::Effect;
use crate::Verdict;
use crate::effect::compile::Meaning;
use crate::effect::guard::{self, Signal};
use crate::effect::limit::{Limit, Limited};
use crate::effect::linear::{Region, Var};
use crate::effect::prover::{Goal, Rule};
use crate::effect::show::Printer;
use crate::effect::strategy::{Answer, Inclusion};
use crate::effect::term::Store;
use crate::effect::{Witness, position};
use std::fmt;

/// Whether one effect is included in another. It displays as the verdict and its reason.
///
/// ```
/// use protoll_monitor::{Verdict, property::timed::Effect};
///
/// let parts = Effect::parse("a < 1 && b < 2 : {A}#a . {B}#b")?;
/// let whole = Effect::parse("t < 3 : ({A} . {B})#t")?;
/// assert_eq!(parts.entails(&whole).verdict(), Verdict::Satisfied);
/// assert!(whole.entails(&parts).witness().is_some());
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Entailment {
    outcome: Limited<Option<Witness>>,
    goals: Vec<Goal>,
    store: Store,
    signals: Vec<String>,
    parameters: Vec<String>,
}

impl Entailment {
    pub(super) fn decide(left: &Effect, right: &Effect, budget: Limit) -> Entailment {
        let (mut signals, mut parameters) = (Vec::new(), Vec::new());
        let mut store = Store::default();
        let terms = [(left, "_L"), (right, "_R")].map(|(effect, suffix)| {
            let names = effect.syntax.signals.iter();
            let signals = names.map(|(name, _)| position(&mut signals, name)).collect();
            let parameters =
                effect.values(|name| Var::Param(position(&mut parameters, name)).into());
            effect.syntax.compile(&mut store, &Meaning { signals, parameters, suffix })
        });
        let mut visible = left.syntax.contested();
        visible.resize(signals.len().div_ceil(64), 0);
        for (name, _) in &right.syntax.signals {
            guard::insert(&mut visible, position(&mut signals, name));
        }
        // An effect has its own traces, even one that the search could not follow.
        let is_same = left.source.text() == right.source.text() && left.values == right.values;
        let terms = if is_same { [terms[0]; 2] } else { terms };
        let answer = terms[0].and_then(|left| {
            let (assumptions, signals) =
                (&[Region::default()], Some((signals.len(), &visible[..])));
            Inclusion { assumptions, left, right: terms[1]?, signals }.decide(&mut store, budget)
        });
        let signal = |signal: Signal| signals[signal as usize].clone();
        let (outcome, goals) = match answer {
            Ok(Answer::Proved(goals)) => (Ok(None), goals),
            Ok(Answer::Refuted(found)) => {
                (Ok(Some(Witness::new(&found, &signal, &parameters))), Vec::new())
            }
            Err(limit) => (Err(limit), Vec::new()),
        };
        Entailment { outcome, goals, store, signals, parameters }
    }

    /// [`Verdict::Satisfied`], [`Verdict::Violated`], or [`Verdict::Unknown`] past a limit.
    pub fn verdict(&self) -> Verdict {
        match self.outcome {
            Ok(None) => Verdict::Satisfied,
            Ok(Some(_)) => Verdict::Violated,
            Err(_) => Verdict::Unknown,
        }
    }

    /// For a violation, a trace that is in the left side and not in the right.
    pub fn witness(&self) -> Option<&Witness> {
        self.outcome.as_ref().ok()?.as_ref()
    }

    /// For an inclusion that holds, the tree of goals: one on each line, with the rule that proves it.
    pub fn proof(&self) -> Option<String> {
        const DEEPEST_INDENT: usize = 24;
        let mut children = vec![Vec::new(); self.goals.len()];
        for (index, goal) in self.goals.iter().enumerate() {
            goal.from.iter().for_each(|origin| children[origin.parent].push(index));
        }
        let signal = |signal: Signal| self.signals[signal as usize].clone();
        let printer = Printer { store: &self.store, signal: &signal, parameters: &self.parameters };
        let (mut lines, mut open) = (Vec::new(), vec![(0, 0)]);
        while let Some((index, depth)) = open.pop() {
            let goal = self.goals.get(index)?;
            let side =
                |region, term| format!("{} : {}", printer.region(region), printer.term(term));
            let right: Vec<_> = goal.right.iter().map(|m| side(&m.bounds, m.term)).collect();
            let right = if right.is_empty() { "bot".to_owned() } else { right.join(" or ") };
            let may_end = self.store.traits(goal.left).may_end;
            let rule = match (goal.rule, may_end, children[index].is_empty()) {
                (Rule::Immediate, ..) => "immediate".to_owned(),
                (Rule::Reoccur(earlier), ..) => format!("reoccur {}", earlier + 1),
                (Rule::Unfold, true, true) => "prove".to_owned(),
                (Rule::Unfold, true, false) => "prove, unfold".to_owned(),
                (Rule::Unfold, false, true) => "impossible".to_owned(),
                (Rule::Unfold, false, false) => "unfold".to_owned(),
            };
            let after =
                goal.from.as_ref().map(|origin| format!("after {}: ", printer.guard(origin.guard)));
            lines.push(format!(
                "{}({}) {}{}  ⊑  {right}  [{rule}]",
                "  ".repeat(depth.min(DEEPEST_INDENT)),
                index + 1,
                after.unwrap_or_default(),
                side(&goal.facts, goal.left),
            ));
            open.extend(children[index].iter().rev().map(|&child| (child, depth + 1)));
        }
        Some(lines.join("\n"))
    }
}

impl fmt::Display for Entailment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.verdict())?;
        match &self.outcome {
            Ok(None) => write!(f, "every trace of the left side is in the right side"),
            Ok(Some(witness)) => {
                write!(f, "this trace is in the left side and not in the right side\n  {witness}")
            }
            Err(limit) => write!(f, "neither a proof nor a witness was found within {limit}"),
        }
    }
}
