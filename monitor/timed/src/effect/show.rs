//! Terms, guards and constraints as text, in the syntax of effects.

use super::guard::{Guard, Signal};
use super::linear::{Constraint, Form, Region, Relation, Var};
use super::number::Number;
use super::term::{Node, Store, Term};
use crate::source::cut;
use itertools::Itertools;
use std::fmt::{self, Display};

/// How many characters of a term are shown, and how many cases of a guard.
const ROOM: usize = 240;
const CUBES: usize = 32;

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Parallel,
    Union,
    Sequence,
    Postfix,
}

pub(crate) struct Printer<'a> {
    pub store: &'a Store,
    pub signal: &'a dyn Fn(Signal) -> String,
    pub parameters: &'a [String],
}

/// The constraints of `region`, leaving out that clocks are not negative.
pub(crate) fn bounds(region: &Region, name: &dyn Fn(Var) -> String) -> String {
    let obvious = |c: &Constraint| {
        c.form.vars().any(|var| var.is_clock() && *c == Constraint::not_negative(var))
    };
    region.constraints().iter().filter(|c| !obvious(c)).map(|c| constraint(c, name)).join(" && ")
}

/// A constraint with every coefficient positive, such as `a + b < d + 3`.
fn constraint(constraint: &Constraint, name: &dyn Fn(Var) -> String) -> String {
    let side = |form: &Form| {
        let mut parts = Vec::new();
        for (var, factor) in form.terms.iter().filter(|term| term.1.sign().is_gt()) {
            let factor = if *factor == Number::ONE { String::new() } else { format!("{factor}·") };
            parts.push(factor + &name(*var));
        }
        if form.constant.sign().is_gt() {
            parts.push(form.constant.to_string());
        }
        if parts.is_empty() { "0".to_owned() } else { parts.join(" + ") }
    };
    let relation = match constraint.relation {
        Relation::Less => "<",
        Relation::AtMost => "<=",
        Relation::Equal => "=",
    };
    let form = &constraint.form;
    format!("{} {relation} {}", side(form), side(&form.times(&Number::from(-1))))
}

impl Printer<'_> {
    pub fn var(&self, var: Var) -> String {
        match var {
            Var::Clock(clock) => self.store.clocks[clock as usize].0.clone(),
            Var::Param(parameter) => self.parameters[parameter as usize].clone(),
            Var::Past(index) | Var::Twin(index) => format!("${}", index + 1),
            Var::Duration | Var::Waited => "δ".to_owned(),
        }
    }

    pub fn region(&self, region: &Region) -> String {
        let shown = bounds(region, &|var| self.var(var));
        if shown.is_empty() { "true".to_owned() } else { shown }
    }

    /// The instants whose union is `guard`, or `None` if there are more than `most`.
    pub fn instants(&self, guard: Guard, most: usize) -> Option<Vec<String>> {
        let literal = |&(signal, present): &(Signal, bool)| {
            format!("{}{}", if present { "" } else { "!" }, (self.signal)(signal))
        };
        let cubes = self.store.guards.cubes(guard, most)?.into_iter();
        Some(cubes.map(|cube| format!("{{{}}}", cube.iter().map(literal).format(", "))).collect())
    }

    pub fn guard(&self, guard: Guard) -> String {
        self.instants(guard, CUBES).map_or("{…}".to_owned(), |instants| instants.join(" + "))
    }

    /// A choice of clocks stands in square brackets before the term that it is made for.
    pub fn term(&self, term: Term) -> String {
        cut(self.shown(term, Binding::Parallel), ROOM)
    }

    /// The signal of a term that is `Signal?`.
    fn awaited(&self, first: Term, rest: Term) -> Option<Signal> {
        let store = self.store;
        let (&Node::Star(body), &Node::Instant(last)) = (store.node(first), store.node(rest))
        else {
            return None;
        };
        let &Node::Instant(before) = store.node(body) else { return None };
        match [before, last].map(|guard| store.guards.cubes(guard, 1).map(|cubes| cubes.concat())) {
            [Some(before), Some(last)] if last.len() == 1 && before == [(last[0].0, false)] => {
                last[0].1.then_some(last[0].0)
            }
            _ => None,
        }
    }

    /// `term` as an operand of something that binds as `context` does.
    fn shown(&self, term: Term, context: Binding) -> Box<dyn Display + '_> {
        let list = move |f: &mut fmt::Formatter<'_>, parts: &[Term], own: Binding, between| {
            let parts = parts.iter().map(|&part| self.shown(part, own)).format(between);
            if own < context { write!(f, "({parts})") } else { parts.fmt(f) }
        };
        let operand = |body| self.shown(body, Binding::Postfix);
        Box::new(fmt::from_fn(move |f| match *self.store.node(term) {
            Node::Bot => f.write_str("bot"),
            Node::Emp => f.write_str("emp"),
            Node::State(state) => write!(f, "state {state}"),
            Node::Instant(guard) => self.guard(guard).fmt(f),
            Node::Sequence(first, rest) => match self.awaited(first, rest) {
                Some(signal) => write!(f, "{}?", (self.signal)(signal)),
                None => list(f, &[first, rest], Binding::Sequence, " . "),
            },
            Node::Union(ref parts) => list(f, parts, Binding::Union, " + "),
            Node::Parallel(ref parts) => list(f, parts, Binding::Parallel, " || "),
            Node::Star(body) => write!(f, "{}*", operand(body)),
            Node::Timed(body, clock) => {
                write!(f, "{}#{}", operand(body), self.var(Var::Clock(clock)))
            }
            Node::Let(..) if context == Binding::Postfix => list(f, &[term], Binding::Sequence, ""),
            Node::Let(choice, body) => {
                let region = self.region(&self.store.choices[choice as usize].region);
                write!(f, "[{region}] {}", self.shown(body, Binding::Sequence))
            }
        }))
    }
}
