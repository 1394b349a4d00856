//! Puts verdicts and remainders into words. A remainder is shown in the text syntax.

use super::automaton::VIOLATED;
use super::builder::quoted;
use super::facts::canonical_integer;
use super::parse::is_plain;
use super::rule::{Atom, FALSE, Fact, Node, NodeId, Place, Rule, TRUE, UNBOUND, bound};
use super::template::{Instance, Template};
use crate::Verdict;
use crate::clauses::Clause;
use crate::limit::Limited;
use crate::name::Name;
use crate::source::{cut, printable};
use crate::trace::Event;
use itertools::Itertools;
use protoll_core::Reads;
use rustc_hash::FxHashMap;
use slab::Slab;
use std::fmt::{self, Display};

/// The most copies or atoms that one explanation lists.
pub(super) const LISTED: usize = 20;
/// The length past which a remainder is cut short.
const LONGEST: usize = 600;

pub(super) fn violation(
    template: &Template,
    copy: &Instance,
    number: u64,
    event: &Event<'_>,
) -> String {
    let rule = &*template.rule;
    let owed = template.automaton.remainder(copy.state).iter();
    let mut notes = vec![format!("event {number}: {}", event.showing(&Reads::NOTHING))];
    if copy.state == VIOLATED {
        notes.push(
            "it had become false before, and counts now that all its values have appeared".into(),
        );
    } else {
        notes.push(format!("owed before it: {}", remainder(rule, copy, owed)));
    }
    for (truth, label) in [(true, "true at it"), (false, "false at it")] {
        let atoms = rule.atoms.iter().zip(&copy.counts).filter(|(_, count)| (**count > 0) == truth);
        let atoms = atoms.take(LISTED).map(|(a, _)| atom_text(rule, a, &copy.values)).join(", ");
        notes.extend((!atoms.is_empty()).then(|| format!("{label}: {atoms}")));
    }
    let title = format!("{} is false at event {number}", title(rule, copy));
    rule.source.report("violation", &title, &[(rule.span, "")], &notes)
}

/// The verdict when no event will follow.
pub(super) fn end(
    templates: &Slab<Template>,
    copies: &Slab<Instance>,
) -> Limited<(Verdict, String)> {
    let mut met = FxHashMap::default();
    for (_, copy) in copies.iter() {
        let template @ Template { rule, automaton, .. } = &templates[copy.template];
        let met = met.entry(copy.template).or_insert_with(|| rule.met_at_end());
        let clauses = automaton.remainder(copy.state).iter();
        let mut open = clauses.filter(|c| !c.iter().any(|&id| met[id as usize])).peekable();
        if open.peek().is_some()
            && let Some(values) = template.witness(copy)?
        {
            let copy = &Instance { values: values.into(), ..copy.clone() };
            let title = format!("{} is still open at the end of the run", title(rule, copy));
            let notes = [format!("never met: {}", remainder(rule, copy, open))];
            let why = rule.source.report("violation", &title, &[(rule.span, "")], &notes);
            return Ok((Verdict::Violated, why));
        }
    }
    Ok((Verdict::Satisfied, "every formula holds of the whole run".to_owned()))
}

pub(super) fn pending(templates: &Slab<Template>, copies: &Slab<Instance>) -> String {
    let mut owing = copies.iter().filter(|(_, copy)| templates[copy.template].may_count(copy));
    let listed = owing.by_ref().take(LISTED).map(|(_, copy)| {
        let Template { rule, automaton, .. } = &templates[copy.template];
        let owed = automaton.remainder(copy.state).iter();
        format!("{} still owes: {}", title(rule, copy), remainder(rule, copy, owed))
    });
    let mut lines: Vec<String> = listed.collect();
    let more = owing.count();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    let resting = templates.iter().filter(|(_, template)| template.has_forgotten);
    lines.extend(resting.take(LISTED).map(|(_, Template { rule, .. })| {
        let variables = rule.variables.join(", ");
        format!("`{}` owes only itself for every other value of {variables}", rule.name)
    }));
    let unstarted = templates.iter().filter(|(_, template)| template.started == 0);
    lines.extend(unstarted.take(LISTED).map(|(_, Template { rule, .. })| {
        let variables = rule.variables.join(", ");
        format!("`{}` has checked nothing: no event has given values to {variables}", rule.name)
    }));
    if lines.is_empty() { "there is no formula yet".to_owned() } else { lines.join("\n") }
}

fn title(rule: &Rule, copy: &Instance) -> String {
    let shown = |(at, it): (usize, _)| format!("{} = {}", rule.variables[at], value(it));
    let values = bound(&copy.values).map(shown).join(", ");
    format!("`{}`{}{values}", rule.name, if values.is_empty() { "" } else { " with " })
}

fn value(name: &Name) -> String {
    let text = name.to_string();
    if is_plain(&text) || canonical_integer(&text).is_some() {
        text
    } else {
        printable(&quoted(&text)).into()
    }
}

/// A variable that has no value is shown by its name.
pub(super) fn atom_text(rule: &Rule, atom: &Atom, values: &[Name]) -> String {
    let args = atom.places.iter().map(|place| match (place, place.value(values)) {
        (_, Some(known)) if *known != UNBOUND => value(known),
        (Place::Variable(variable), _) => rule.variables[*variable].clone(),
        _ => "_".to_owned(),
    });
    applied(&atom.name, args)
}

/// `fact` as an atom, with an argument only where `like` has a constant.
pub(super) fn fact_text(fact: &Fact, like: &Atom) -> String {
    let args = fact.args.iter().enumerate().map(|(at, arg)| match (arg, like.places.get(at)) {
        (Some(arg), Some(Place::Value(_))) => value(arg),
        _ => "_".to_owned(),
    });
    applied(&fact.name, args)
}

fn applied(name: &Name, mut args: impl Iterator<Item = String>) -> String {
    let name = printable(&name.to_string()).into_owned();
    match args.join(", ") {
        args if args.is_empty() => name,
        args => format!("{name}({args})"),
    }
}

fn remainder<'a>(
    rule: &Rule,
    copy: &Instance,
    clauses: impl Iterator<Item = &'a Clause<NodeId>>,
) -> String {
    let (clauses, printer) = (clauses.collect_vec(), Printer { rule, values: &copy.values });
    let shown = clauses.iter().map(|clause| printer.chain(clause, " || ", clauses.len() > 1));
    cut(shown.format(" && "), LONGEST)
}

struct Printer<'a> {
    rule: &'a Rule,
    values: &'a [Name],
}

impl Printer<'_> {
    /// `inner` says that they are an operand, so an infix operator needs brackets.
    fn chain(&self, parts: &[NodeId], operator: &str, inner: bool) -> impl Display {
        let operands =
            move || parts.iter().map(move |&part| fmt::from_fn(move |f| self.node(f, part, true)));
        fmt::from_fn(move |f| match parts {
            [] => f.write_str("false"),
            [only] => self.node(f, *only, inner),
            _ if inner => write!(f, "({})", operands().format(operator)),
            _ => operands().format(operator).fmt(f),
        })
    }

    fn node(&self, f: &mut fmt::Formatter<'_>, id: NodeId, inner: bool) -> fmt::Result {
        match self.rule.nodes[id as usize] {
            Node::Constant(value) => value.fmt(f),
            Node::Atom { atom, holds } => {
                let atom = atom_text(self.rule, &self.rule.atoms[atom as usize], self.values);
                write!(f, "{}{atom}", if holds { "" } else { "!" })
            }
            Node::And(ref parts) => self.chain(parts, " && ", inner).fmt(f),
            Node::Or(ref parts) => self.chain(parts, " || ", inner).fmt(f),
            Node::Next(next) => f.write_str("X ").and_then(|()| self.node(f, next, true)),
            Node::Until(TRUE, goal) => f.write_str("F ").and_then(|()| self.node(f, goal, true)),
            Node::Release(FALSE, kept) => f.write_str("G ").and_then(|()| self.node(f, kept, true)),
            Node::Until(left, right) => self.chain(&[left, right], " U ", inner).fmt(f),
            Node::Release(left, right) => self.chain(&[left, right], " R ", inner).fmt(f),
        }
    }
}
