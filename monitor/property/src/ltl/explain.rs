//! Puts verdicts and remainders into words. A remainder is shown in the text syntax.

use super::builder::{is_plain, quoted};
use super::facts::canonical_integer;
use super::rule::{Atom, FALSE, Node, NodeId, Rule, TRUE};
use super::slab::Slab;
use super::template::{Instance, Template};
use crate::Verdict;
use crate::clauses::Clause;
use crate::limit::Decided;
use crate::name::Name;
use crate::source::printable;
use crate::trace::Event;

/// The most copies or atoms that one explanation lists.
const LISTED: usize = 20;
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
    let mut notes = vec![
        format!("event {number}: {event}"),
        format!("owed before it: {}", remainder(rule, copy, owed)),
    ];
    for (truth, label) in [(true, "true at it"), (false, "false at it")] {
        let atoms = rule.atoms.iter().zip(&copy.counts).filter(|(_, count)| (**count > 0) == truth);
        let atoms: Vec<_> = atoms.take(LISTED).map(|(a, _)| atom(a, &copy.values)).collect();
        notes.extend((!atoms.is_empty()).then(|| format!("{label}: {}", atoms.join(", "))));
    }
    let title = format!("{} is false at event {number}", title(rule, copy));
    rule.source.report("violation", &title, &[(rule.span, "")], &notes)
}

/// The verdict when no event will follow.
pub(super) fn end(templates: &Slab<Template>, copies: &Slab<Instance>) -> Box<Decided> {
    for (_, copy) in copies.iter() {
        let Template { rule, automaton, .. } = &templates[copy.template];
        let clauses = automaton.remainder(copy.state).iter();
        let mut open = clauses.filter(|c| !c.iter().any(|&id| rule.holds_at_end(id))).peekable();
        if open.peek().is_some() {
            let title = format!("{} is still open at the end of the run", title(rule, copy));
            let notes = [format!("never met: {}", remainder(rule, copy, open))];
            let why = rule.source.report("violation", &title, &[(rule.span, "")], &notes);
            return Decided::new(Verdict::Violated, why);
        }
    }
    Decided::new(Verdict::Satisfied, "every formula holds of the whole run".to_owned())
}

pub(super) fn pending(templates: &Slab<Template>, copies: &Slab<Instance>) -> String {
    let owing = copies.iter().map(|(_, copy)| {
        let Template { rule, automaton, .. } = &templates[copy.template];
        let owed = automaton.remainder(copy.state).iter();
        format!("{} still owes: {}", title(rule, copy), remainder(rule, copy, owed))
    });
    let mut lines: Vec<String> = owing.take(LISTED).collect();
    if copies.len() > LISTED {
        lines.push(format!("and {} more", copies.len() - LISTED));
    }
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
    let bound = rule.variables.iter().zip(&copy.values);
    let bound: Vec<_> = bound.map(|(name, v)| format!("{name} = {}", value(v))).collect();
    let joint = if bound.is_empty() { "" } else { " with " };
    format!("`{}`{joint}{}", rule.name, bound.join(", "))
}

fn value(name: &Name) -> String {
    let text = name.to_string();
    if is_plain(&text) || canonical_integer(&text).is_some() {
        text
    } else {
        printable(&quoted(&text)).into()
    }
}

fn atom(atom: &Atom, values: &[Name]) -> String {
    let args = atom.places.iter().map(|place| place.value(values).map_or("_".to_owned(), value));
    match args.collect::<Vec<_>>().join(", ") {
        args if args.is_empty() => atom.name.to_string(),
        args => format!("{}({args})", atom.name),
    }
}

fn remainder<'a>(
    rule: &Rule,
    copy: &Instance,
    clauses: impl Iterator<Item = &'a Clause<NodeId>>,
) -> String {
    let clauses: Vec<_> = clauses.collect();
    let mut printer = Printer { rule, values: &copy.values, text: String::new() };
    for (index, clause) in clauses.iter().enumerate() {
        printer.put(if index == 0 { "" } else { " && " });
        match (&clause[..], clauses.len() > 1) {
            ([only], several) => printer.node(*only, several),
            (parts, several) => printer.chain(parts, " || ", several),
        }
    }
    if printer.text.len() >= LONGEST { printer.text + " …" } else { printer.text }
}

struct Printer<'a> {
    rule: &'a Rule,
    values: &'a [Name],
    text: String,
}

impl Printer<'_> {
    fn put(&mut self, text: &str) {
        if self.text.len() < LONGEST {
            self.text += text;
        }
    }

    /// `inner` says that the node is an operand, so an infix operator needs brackets.
    fn node(&mut self, id: NodeId, inner: bool) {
        if self.text.len() >= LONGEST {
            return;
        }
        match self.rule.nodes[id as usize] {
            Node::Constant(value) => self.put(&value.to_string()),
            Node::Atom { atom: index, holds } => {
                self.put(if holds { "" } else { "!" });
                self.put(&atom(&self.rule.atoms[index as usize], self.values));
            }
            Node::And(ref parts) => self.chain(parts, " && ", inner),
            Node::Or(ref parts) => self.chain(parts, " || ", inner),
            Node::Next(next) => self.prefix("X ", next),
            Node::Until(TRUE, goal) => self.prefix("F ", goal),
            Node::Release(FALSE, invariant) => self.prefix("G ", invariant),
            Node::Until(left, right) => self.chain(&[left, right], " U ", inner),
            Node::Release(left, right) => self.chain(&[left, right], " R ", inner),
        }
    }

    fn prefix(&mut self, operator: &str, operand: NodeId) {
        self.put(operator);
        self.node(operand, true);
    }

    fn chain(&mut self, parts: &[NodeId], operator: &str, inner: bool) {
        self.put(if inner { "(" } else { "" });
        for (index, &part) in parts.iter().enumerate() {
            self.put(if index == 0 { "" } else { operator });
            self.node(part, true);
        }
        self.put(if inner { ")" } else { "" });
    }
}
