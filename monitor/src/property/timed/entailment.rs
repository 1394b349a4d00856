//! The answer to an inclusion: its verdict, its witness or its proof.

use super::Effect;
use super::compile::Meaning;
use super::guard::{self, Signal};
use super::limit::{Limit, Limited};
use super::linear::{Region, Var};
use super::number::Number;
use super::prover::{Counterexample, Goal, Rule};
use super::show::Printer;
use super::strategy::{Answer, Inclusion};
use super::term::Store;
use crate::Verdict;
use crate::trace::{Event, Op};
use serde::Serialize;
use std::collections::BTreeMap;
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

/// A trace that refutes a claim, with the values of the parameters for which it does.
///
/// It displays as an effect whose instants list every signal that is present.
///
/// ```
/// use protoll_monitor::property::timed::Effect;
///
/// let answer = Effect::parse("t <= 2 : {A}#t")?.entails(&Effect::parse("t < 2 : {A}#t")?);
/// assert_eq!(answer.witness().unwrap().to_string(), "{A}#2");
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Witness {
    parameters: BTreeMap<String, String>,
    instants: Vec<Instant>,
    /// The same instants as the events of a trace file, if their times are whole nanoseconds.
    #[serde(rename = "trace", serialize_with = "serialize_events")]
    timeline: Option<Vec<(Vec<String>, u64)>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct Instant {
    signals: Vec<String>,
    /// An exact decimal or fraction.
    milliseconds: String,
}

fn events(timeline: &[(Vec<String>, u64)]) -> Vec<Event<'_>> {
    let events = timeline.iter().map(|(signals, time)| {
        let mut event =
            Event::new(Op::Instant { signals: signals.iter().map(Into::into).collect() });
        event.t = Some(*time);
        event
    });
    events.collect()
}

fn serialize_events<S: serde::Serializer>(
    timeline: &Option<Vec<(Vec<String>, u64)>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    timeline.as_deref().map(events).serialize(serializer)
}

impl Witness {
    pub(crate) fn new(
        found: &Counterexample,
        signal: &dyn Fn(Signal) -> String,
        parameters: &[String],
    ) -> Witness {
        let (mut instants, mut timeline, mut now) = (Vec::new(), Vec::new(), Number::ZERO);
        for (signals, duration) in &found.instants {
            let signals: Vec<String> = signals.iter().copied().map(signal).collect();
            now = &now + &duration.in_nanos();
            let time = u64::try_from(now.integer_below(false)).ok().filter(|_| now.floor() == now);
            timeline.push(time.map(|time| (signals.clone(), time)));
            instants.push(Instant { signals, milliseconds: duration.to_string() });
        }
        let value = |index| found.parameters.get(&Var::Param(index)).unwrap_or(&Number::ZERO);
        let parameters = parameters.iter().cloned().zip((0..).map(|i| value(i).to_string()));
        let (parameters, timeline) = (parameters.collect(), timeline.into_iter().collect());
        Witness { parameters, instants, timeline }
    }

    /// The trace, for a monitor or a file. `None` if a time is not a whole number of nanoseconds
    /// that fits a `u64`.
    pub fn events(&self) -> Option<Vec<Event<'_>>> {
        self.timeline.as_deref().map(events)
    }

    /// Each parameter and its value, as [`Effect::param`] takes them.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().map(|(name, value)| (&name[..], &value[..]))
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<_> = self.parameters().map(|(name, v)| format!("{name} = {v}")).collect();
        if !values.is_empty() {
            write!(f, "{} : ", values.join(" && "))?;
        }
        let instant = |i: &Instant| format!("{{{}}}#{}", i.signals.join(", "), i.milliseconds);
        let instants: Vec<String> = self.instants.iter().map(instant).collect();
        f.write_str(&if instants.is_empty() { "emp".to_owned() } else { instants.join(" . ") })
    }
}

/// The position of `name` in `names`, to which it is added if it is new.
pub(crate) fn position(names: &mut Vec<String>, name: &str) -> u32 {
    let known = names.iter().position(|known| known == name);
    known.unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    }) as u32
}

impl Entailment {
    pub(super) fn decide(left: &Effect, right: &Effect, budget: Limit) -> Entailment {
        let (mut signals, mut parameters) = (Vec::new(), Vec::new());
        let mut store = Store::default();
        let terms = [(left, "_L"), (right, "_R")].map(|(effect, suffix)| {
            let meaning = Meaning {
                signals: effect
                    .syntax
                    .signals
                    .iter()
                    .map(|s| position(&mut signals, &s.0))
                    .collect(),
                parameters: effect
                    .values(|name| Var::Param(position(&mut parameters, name)).into()),
                suffix,
            };
            effect.syntax.compile(&mut store, &meaning)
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
            goal.from.iter().for_each(|link| children[link.parent].push(index));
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
                goal.from.as_ref().map(|link| format!("after {}: ", printer.guard(link.guard)));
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
