//! Reads `.ltl` text. Each subformula is built with its negation, so no pass pushes `!` inwards.

use super::facts::{canonical_integer, parameters};
use super::rule::{Atom, FALSE, Node, NodeId, Place, Rule, TRUE};
use crate::SourceError;
use crate::interner::Interner;
use crate::name::Name;
use crate::source::{Cursor, Source, Span, is_word};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::sync::Arc;

type Parsed<T> = Result<T, SourceError>;

pub(super) const KEYWORDS: [&str; 10] =
    ["X", "F", "G", "U", "R", "true", "false", "forall", "where", "_"];
const MAX_VARIABLES: usize = 32;

pub(super) fn file(source: &Source) -> Parsed<Vec<Arc<Rule>>> {
    let mut cursor = Cursor::new(source, "//");
    let mut rules = Vec::new();
    while rules.is_empty() || !cursor.at_end() {
        let (variables, atoms, names, nodes) = Default::default();
        let parser = Parser { cursor: &mut cursor, variables, atoms, names, nodes };
        rules.push(Arc::new(parser.rule(source)?));
    }
    Ok(rules)
}

/// Whether `text` needs no quotes: a word, perhaps with indices.
pub(super) fn is_plain(text: &str) -> bool {
    !text.is_empty() && text != "_" && text.chars().all(|c| is_word(c) || c == '[' || c == ']')
}

/// `name` with its operators set apart, if other tools would read it as those, as in `Fq` or `GF`.
///
/// A capital begins many words, so one operator must be followed by one letter or by another atom.
pub(super) fn as_operators(name: &str, is_atom: impl Fn(&str) -> bool) -> Option<String> {
    let operand = name.trim_start_matches(['F', 'G', 'X']);
    let operators = &name[..name.len() - operand.len()];
    let is_letter = operand
        .strip_prefix(char::is_alphabetic)
        .is_some_and(|rest| rest.bytes().all(|c| c.is_ascii_digit()));
    let is_glued = match operators.len() {
        0 => false,
        _ if is_atom(operand) => true,
        1 => is_letter && name != "Go",
        _ => is_letter || operand.is_empty() || operand.starts_with(char::is_lowercase),
    };
    is_glued.then(|| operators.chars().flat_map(|c| [c, ' ']).chain(operand.chars()).collect())
}

/// A subformula and its negation.
#[derive(Clone, Copy)]
struct Both {
    yes: NodeId,
    no: NodeId,
}

impl Both {
    const TRUE: Both = Both { yes: TRUE, no: FALSE };

    fn not(self) -> Both {
        Both { yes: self.no, no: self.yes }
    }
}

struct Parser<'c, 's> {
    cursor: &'c mut Cursor<'s>,
    variables: Vec<(&'s str, Span)>,
    atoms: Interner<Atom>,
    /// The names of the atoms that are not in quotes.
    names: Vec<(String, Span)>,
    nodes: Interner<Node>,
}

impl Parser<'_, '_> {
    fn rule(mut self, source: &Source) -> Parsed<Rule> {
        // The constants come first, so that they get the ids `FALSE` and `TRUE`.
        self.pair(Node::Constant(false), Node::Constant(true));
        let start = self.cursor.here();
        let quoted = self.cursor.quoted('"')?;
        let word = || self.cursor.token(is_word, |c| is_word(c) || c == '-').map(str::to_owned);
        let Some(name) = quoted.or_else(word) else {
            return Err(self.cursor.expected("a formula's name, as in `safe: G !error;`"));
        };
        self.cursor.expect_as(":", "`:` after the name, as in `safe: G !error;`")?;
        if self.cursor.eat("forall") {
            self.declarations()?;
        }
        let root = self.implication();
        // This may be why the rest made no sense.
        self.check_names()?;
        let root = root?.yes;
        let distinct = if self.cursor.eat("where") { self.conditions()? } else { Vec::new() };
        let span = self.cursor.since(start);
        self.cursor.expect_as(";", "an operator or `;`")?;
        for (number, &(variable, span)) in self.variables.iter().enumerate() {
            if !self.atoms.iter().any(|atom| atom.places.contains(&Place::Variable(number))) {
                let message = format!("`{variable}` is in no atom, so it would never get a value");
                return Err(self.cursor.error_at(span, message));
            }
        }
        let variables = self.variables.iter().map(|&(name, _)| name.to_owned()).collect();
        let (source, atoms, nodes) = (source.clone(), self.atoms.into_all(), self.nodes.into_all());
        Ok(Rule { name, source, span, variables, distinct, atoms, nodes, root })
    }

    fn check_names(&self) -> Parsed<()> {
        let names: FxHashSet<&str> = self.names.iter().map(|(name, _)| &**name).collect();
        for (name, span) in &self.names {
            if let Some(apart) = as_operators(name, |operand| names.contains(operand)) {
                let apart = apart.trim_end();
                let message = format!(
                    "`{name}` may be operators or an atom; write `{apart}` for the one, or `\"{name}\"` for the other"
                );
                return Err(self.cursor.error_at(*span, message));
            }
        }
        Ok(())
    }

    /// Takes the first of `spellings` that is next.
    fn eat_any(&mut self, spellings: &[&str]) -> bool {
        spellings.iter().any(|spelling| self.cursor.eat(spelling))
    }

    fn declarations(&mut self) -> Parsed<()> {
        loop {
            let span = self.cursor.here();
            let name = self.cursor.name().ok_or_else(|| self.cursor.expected("a variable"))?;
            if name == "_" || self.variables.iter().any(|&(known, _)| known == name) {
                let message = format!("expected a new variable, found `{name}`");
                return Err(self.cursor.error_at(span, message));
            }
            if self.variables.len() == MAX_VARIABLES {
                let message = format!("more than the limit of {MAX_VARIABLES} variables");
                return Err(self.cursor.error_at(span, message));
            }
            self.variables.push((name, span));
            if !self.cursor.eat(",") {
                return self.cursor.expect(":");
            }
        }
    }

    fn conditions(&mut self) -> Parsed<Vec<(Place, Place)>> {
        let mut distinct = Vec::new();
        loop {
            let start = self.cursor.here();
            let left = self.place()?;
            self.cursor.expect("!=")?;
            match (left, self.place()?) {
                pair @ ((Place::Variable(_), Place::Variable(_) | Place::Value(_))
                | (Place::Value(_), Place::Variable(_))) => distinct.push(pair),
                _ => {
                    let message = "expected a `forall` variable, and another or a value";
                    return Err(self.cursor.error_at(self.cursor.since(start), message));
                }
            }
            if !self.eat_any(&["&&", "&"]) {
                return Ok(distinct);
            }
        }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Parsed<Both>) -> Parsed<Both> {
        self.cursor.enter()?;
        let formula = parse(self)?;
        self.cursor.leave();
        Ok(formula)
    }

    fn implication(&mut self) -> Parsed<Both> {
        let left = self.disjunction()?;
        let is_equivalence = self.cursor.eat("<->");
        if !is_equivalence && !self.cursor.eat("->") {
            return Ok(left);
        }
        let right = self.nested(Self::implication)?;
        let forwards = self.all(&[left, right.not()]).not();
        if !is_equivalence {
            return Ok(forwards);
        }
        let backwards = self.all(&[right, left.not()]).not();
        Ok(self.all(&[forwards, backwards]))
    }

    fn disjunction(&mut self) -> Parsed<Both> {
        let mut negated = vec![self.conjunction()?.not()];
        while self.eat_any(&["||", "|"]) {
            negated.push(self.conjunction()?.not());
        }
        Ok(self.all(&negated).not())
    }

    fn conjunction(&mut self) -> Parsed<Both> {
        let mut parts = vec![self.binary()?];
        while self.eat_any(&["&&", "&"]) {
            parts.push(self.binary()?);
        }
        Ok(self.all(&parts))
    }

    fn binary(&mut self) -> Parsed<Both> {
        let left = self.unary()?;
        let Some(operator) = ["U", "R", "W"].into_iter().find(|&op| self.cursor.eat(op)) else {
            return Ok(left);
        };
        let right = self.nested(Self::binary)?;
        Ok(match operator {
            "U" => self.until(left, right),
            "R" => self.until(left.not(), right.not()).not(),
            // `g R (f || g)`
            _ => {
                let neither = self.all(&[left.not(), right.not()]);
                self.until(right.not(), neither).not()
            }
        })
    }

    fn unary(&mut self) -> Parsed<Both> {
        let Some(operator) =
            ["!", "X", "F", "<>", "G", "[]"].into_iter().find(|&op| self.cursor.eat(op))
        else {
            return self.primary();
        };
        // `G (…)` is one level of nesting, not two.
        let inner = if self.cursor.peek("(") { self.primary() } else { self.nested(Self::unary) }?;
        Ok(match operator {
            "!" => inner.not(),
            "F" | "<>" => self.until(Both::TRUE, inner),
            "G" | "[]" => self.until(Both::TRUE, inner.not()).not(),
            _ => self.pair(Node::Next(inner.yes), Node::Next(inner.no)),
        })
    }

    fn primary(&mut self) -> Parsed<Both> {
        if self.cursor.eat("(") {
            let formula = self.nested(Self::implication)?;
            self.cursor.expect_as(")", "an operator or `)`").map(|()| formula)
        } else if self.cursor.eat("true") {
            Ok(Both::TRUE)
        } else if self.cursor.eat("false") {
            Ok(Both::TRUE.not())
        } else {
            self.atom()
        }
    }

    fn atom(&mut self) -> Parsed<Both> {
        let start = self.cursor.here();
        let reserved = KEYWORDS.iter().any(|keyword| self.cursor.peek(keyword));
        let quoted = self.cursor.clone().quoted('"')?;
        let name = match &quoted {
            Some(name) if is_plain(name) && !KEYWORDS.contains(&&**name) => {
                self.cursor.quoted('"')?
            }
            _ if reserved => None,
            _ => self.indexed_name()?,
        };
        let name = name.ok_or_else(|| self.cursor.expected("a formula"))?;
        self.names.extend(quoted.is_none().then(|| (name.clone(), self.cursor.since(start))));
        let mut places = Vec::new();
        if self.cursor.eat("(") {
            while !self.cursor.eat(")") {
                places.push(self.place()?);
                if !self.cursor.eat(",") && !self.cursor.peek(")") {
                    return Err(self.cursor.expected("`,` or `)`"));
                }
            }
        }
        if let Some(wanted) =
            parameters(&name).filter(|it| quoted.is_none() && it.len() != places.len())
        {
            let arguments = wanted.join(", ");
            let message = format!(
                "expected `{name}({arguments})`, where `_` matches anything; a proposition of this name is written `\"{name}\"`"
            );
            return Err(self.cursor.error_at(self.cursor.since(start), message));
        }
        let atom = self.atoms.add(Atom { name: Name::new(&name), places });
        Ok(self.pair(Node::Atom { atom, holds: true }, Node::Atom { atom, holds: false }))
    }

    fn place(&mut self) -> Parsed<Place> {
        let text = if let Some(text) = self.cursor.quoted('"')? {
            text
        } else if let Some(name) = self.indexed_name()? {
            match self.variables.iter().position(|&(variable, _)| variable == name) {
                Some(variable) => return Ok(Place::Variable(variable)),
                None if name == "_" => return Ok(Place::Any),
                None => name,
            }
        } else {
            self.integer("an integer, a string, a name or `_`")?
        };
        Ok(Place::Value(Name::new(&text)))
    }

    /// A name such as `worker[0]`.
    fn indexed_name(&mut self) -> Parsed<Option<String>> {
        let Some(mut name) = self.cursor.name().map(str::to_owned) else { return Ok(None) };
        while self.cursor.eat("[") {
            let index = self.integer("an integer (a variable stands for a whole name)")?;
            name.extend(["[", &index, "]"]);
            self.cursor.expect("]")?;
        }
        Ok(Some(name))
    }

    fn integer(&mut self, expected: &str) -> Parsed<String> {
        let mut ahead = self.cursor.clone();
        let digits = ahead.token(|c| c == '-' || c.is_ascii_digit(), |c| c.is_ascii_digit());
        let integer = digits.and_then(canonical_integer);
        let integer = integer.ok_or_else(|| self.cursor.expected(expected))?.into_owned();
        *self.cursor = ahead;
        Ok(integer)
    }

    fn pair(&mut self, yes: Node, no: Node) -> Both {
        Both { yes: self.nodes.add(yes), no: self.nodes.add(no) }
    }

    fn until(&mut self, left: Both, right: Both) -> Both {
        self.pair(Node::Until(left.yes, right.yes), Node::Release(left.no, right.no))
    }

    fn all(&mut self, parts: &[Both]) -> Both {
        if let [only] = parts {
            return *only;
        }
        let kept = parts.iter().filter(|part| part.yes != TRUE).unique_by(|part| part.yes);
        let (yes, no): (Vec<_>, Vec<_>) = kept.map(|part| (part.yes, part.no)).unzip();
        match yes.len() {
            _ if yes.contains(&FALSE) => Both::TRUE.not(),
            0 => Both::TRUE,
            1 => Both { yes: yes[0], no: no[0] },
            _ => self.pair(Node::And(yes), Node::Or(no)),
        }
    }
}
