//! The effect language: its tree and its parser.
//!
//! Chains of one operator are lists, so the depth of a tree is bounded by the nesting limit.

use super::limit::{self, Limit};
use super::linear::{Constraint, Form, Relation, Var};
use super::number::{MAX_DIGITS, Number};
use crate::source::{Cursor, Source, SourceError, Span};

pub(crate) type Parsed<T> = Result<T, SourceError>;

/// The signals, or the clocks and parameters, of an effect: each name, and where it first stands.
pub(crate) type Names = Vec<(String, Span)>;

/// A whole effect. Signals and quantities are indices into its tables of names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Syntax {
    pub alternatives: Vec<Alternative>,
    pub signals: Names,
    pub quantities: Names,
    /// For each quantity, whether it follows a `#` anywhere. The others are parameters.
    pub is_clock: Vec<bool>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Alternative {
    /// The constraint, split at its outermost conjunctions.
    pub conjuncts: Vec<(Pure, Span)>,
    pub events: Events,
}

/// A constraint, with its negations pushed down to the comparisons.
#[derive(Clone, Debug)]
pub(crate) enum Pure {
    /// Each quantity is a [`Var::Param`] here, even a clock.
    Compare(Constraint),
    All(Vec<Pure>),
    Any(Vec<Pure>),
}

#[derive(Clone, Debug)]
pub(crate) enum Events {
    Instant(Vec<(usize, bool)>),
    /// With no parts, `emp`.
    Sequence(Vec<Events>),
    /// With no parts, `bot`.
    Union(Vec<Events>),
    Parallel(Vec<Events>),
    Star(Box<Events>),
    Timed(Box<Events>, Length, Span),
}

#[derive(Clone, Debug)]
pub(crate) enum Length {
    Clock(usize),
    Exactly(Number),
}

impl Pure {
    fn negated(self) -> Pure {
        let all = |parts: Vec<Pure>| parts.into_iter().map(Pure::negated).collect();
        match self {
            Pure::All(parts) => Pure::Any(all(parts)),
            Pure::Any(parts) => Pure::All(all(parts)),
            Pure::Compare(it) => {
                Pure::Any(it.negations().into_iter().map(Pure::Compare).rev().collect())
            }
        }
    }

    fn split(self, span: Span, conjuncts: &mut Vec<(Pure, Span)>) {
        match self {
            Pure::All(parts) => parts.into_iter().for_each(|part| part.split(span, conjuncts)),
            Pure::Any(mut parts) if parts.len() == 1 => parts.remove(0).split(span, conjuncts),
            other => conjuncts.push((other, span)),
        }
    }

    /// What each of its comparisons compares with zero.
    pub fn forms(&self) -> Vec<&Form> {
        match self {
            Pure::Compare(constraint) => vec![&constraint.form],
            Pure::All(parts) | Pure::Any(parts) => parts.iter().flat_map(Pure::forms).collect(),
        }
    }
}

impl Syntax {
    /// Reads one effect, and leaves the cursor after it.
    pub fn parse(cursor: &mut Cursor<'_>) -> Parsed<Syntax> {
        let start = cursor.here();
        let mut parser = Parser { cursor, syntax: Syntax::default(), timed: 0 };
        loop {
            let conjuncts = parser.conjuncts()?;
            parser.cursor.expect_as(":", "`&&` or `:`")?;
            let events = parser.events()?.0;
            parser.syntax.alternatives.push(Alternative { conjuncts, events });
            if !parser.cursor.eat("or") {
                return Ok(Syntax { span: parser.cursor.since(start), ..parser.syntax });
            }
        }
    }

    /// The parameters, with their indices among the quantities.
    pub fn parameters(&self) -> impl Iterator<Item = (usize, &(String, Span))> {
        self.quantities.iter().enumerate().filter(|(index, _)| !self.is_clock[*index])
    }
}

/// The error for what stands at `span`, if that goes past a limit.
pub(crate) fn past(source: &Source, span: Span) -> impl Fn(Limit) -> SourceError {
    move |limit| source.error(span, format!("this is past {limit}"))
}

/// Takes a number, if one is next.
pub(crate) fn number(cursor: &mut Cursor<'_>) -> Parsed<Option<Number>> {
    let start = cursor.here();
    let Some(token) = cursor.number() else { return Ok(None) };
    let too_long = || format!("this number is past the limit of {MAX_DIGITS} digits");
    Number::parse(token).map(Some).ok_or_else(|| cursor.error_at(cursor.since(start), too_long()))
}

/// Takes a name, if one is next, and gives its index in `names`.
fn name(cursor: &mut Cursor<'_>, names: &mut Names, limit: Limit) -> Parsed<Option<usize>> {
    let span = cursor.here();
    let Some(name) = cursor.name() else { return Ok(None) };
    let index = names.iter().position(|known| known.0 == name).unwrap_or_else(|| {
        names.push((name.to_owned(), span));
        names.len() - 1
    });
    limit.check(names.len()).map_err(past(cursor.source(), span))?;
    Ok(Some(index))
}

struct Parser<'c, 's> {
    cursor: &'c mut Cursor<'s>,
    syntax: Syntax,
    /// How many `#` have been read.
    timed: usize,
}

/// A tree, and the most postfix operators on one path down it.
type Measured = (Events, usize);

impl Parser<'_, '_> {
    fn conjuncts(&mut self) -> Parsed<Vec<(Pure, Span)>> {
        let mut conjuncts = Vec::new();
        loop {
            let start = self.cursor.here();
            self.pure()?.split(self.cursor.since(start), &mut conjuncts);
            if !self.cursor.eat("&&") && !self.cursor.eat("/\\") {
                return Ok(conjuncts);
            }
        }
    }

    fn pure(&mut self) -> Parsed<Pure> {
        self.cursor.enter()?;
        let pure = if self.cursor.eat("!") {
            self.pure()?.negated()
        } else if self.cursor.eat("(") {
            let parts = self.conjuncts()?.into_iter().map(|part| part.0).collect();
            self.cursor.expect(")")?;
            Pure::All(parts)
        } else if self.cursor.eat("true") {
            Pure::All(Vec::new())
        } else if self.cursor.eat("false") {
            Pure::Any(Vec::new())
        } else if self.cursor.peek("{") {
            return Err(self.cursor.expected("a constraint and `:`, such as `true :`"));
        } else {
            self.chain()?
        };
        self.cursor.leave();
        Ok(pure)
    }

    fn chain(&mut self) -> Parsed<Pure> {
        const COMPARISONS: [(&str, Relation, bool); 5] = [
            ("<=", Relation::AtMost, false),
            (">=", Relation::AtMost, true),
            ("<", Relation::Less, false),
            (">", Relation::Less, true),
            ("=", Relation::Equal, false),
        ];
        let (mut left, mut parts) = (self.sum()?, Vec::new());
        while let Some(&(_, relation, flip)) = COMPARISONS.iter().find(|c| self.cursor.eat(c.0)) {
            let right = self.sum()?;
            let (low, high) = if flip { (right.clone(), left) } else { (left, right.clone()) };
            parts.push(Pure::Compare(Constraint::new(low, relation, high)));
            left = right;
        }
        if parts.is_empty() {
            return Err(self.cursor.expected("`<`, `<=`, `=`, `>=` or `>`"));
        }
        Ok(Pure::All(parts))
    }

    fn sum(&mut self) -> Parsed<Form> {
        let (mut sum, mut minus) = (Form::default(), self.cursor.eat("-"));
        loop {
            let part = match self.length()? {
                Length::Clock(quantity) => Var::Param(quantity as u32).into(),
                Length::Exactly(number) => number.into(),
            };
            sum = sum.plus(&Number::from(if minus { -1 } else { 1 }), &part);
            minus = self.cursor.eat("-");
            if !minus && !self.cursor.eat("+") {
                return Ok(sum);
            }
        }
    }

    fn length(&mut self) -> Parsed<Length> {
        if let Some(number) = number(self.cursor)? {
            return Ok(Length::Exactly(number));
        }
        let quantity = name(self.cursor, &mut self.syntax.quantities, limit::CLOCKS)?;
        self.syntax.is_clock.resize(self.syntax.quantities.len(), false);
        quantity.map(Length::Clock).ok_or_else(|| self.cursor.expected("a number or a name"))
    }

    /// `||`, `+` and `.` in one loop, so that a level of parentheses costs two stack frames.
    fn events(&mut self) -> Parsed<Measured> {
        fn close(parts: &mut Vec<Events>, list: fn(Vec<Events>) -> Events) -> Events {
            if parts.len() == 1 { parts.remove(0) } else { list(std::mem::take(parts)) }
        }
        let (mut branches, mut choices, mut sequence) = (Vec::new(), Vec::new(), Vec::new());
        let mut height = 0;
        loop {
            let primary = self.primary()?;
            let (events, own_height) = self.postfix(primary)?;
            height = height.max(own_height);
            sequence.push(events);
            if self.cursor.eat(".") {
                continue;
            }
            choices.push(close(&mut sequence, Events::Sequence));
            if self.cursor.eat("+") {
                continue;
            }
            branches.push(close(&mut choices, Events::Union));
            if !self.cursor.eat("||") {
                return Ok((close(&mut branches, Events::Parallel), height));
            }
        }
    }

    fn postfix(&mut self, (mut events, mut height): Measured) -> Parsed<Measured> {
        loop {
            let start = self.cursor.here();
            if self.cursor.eat("*") || self.cursor.eat("^*") {
                events = Events::Star(Box::new(events));
            } else if self.cursor.eat("#") {
                let length = self.length()?;
                if let Length::Clock(clock) = length {
                    self.syntax.is_clock[clock] = true;
                }
                let span = self.cursor.since(start);
                self.timed += 1;
                limit::CLOCKS.check(self.timed).map_err(past(self.cursor.source(), span))?;
                events = Events::Timed(Box::new(events), length, span);
            } else {
                return Ok((events, height));
            }
            height += 1;
            if height > crate::source::MAX_NESTING {
                let message = format!("nested deeper than the limit of {} levels", height - 1);
                return Err(self.cursor.error_at(start, message));
            }
        }
    }

    fn primary(&mut self) -> Parsed<Measured> {
        if !self.cursor.peek("(") {
            return Ok((self.leaf()?, 0));
        }
        self.cursor.enter()?;
        self.cursor.advance(1);
        let inner = self.events()?;
        self.cursor.expect_as(")", "`.`, `+`, `||`, `*`, `#` or `)`")?;
        self.cursor.leave();
        Ok(inner)
    }

    fn leaf(&mut self) -> Parsed<Events> {
        let signals = &mut self.syntax.signals;
        if self.cursor.eat("{") {
            let literals = self.cursor.list("}", |cursor| {
                let present = !cursor.eat("!");
                let signal = name(cursor, signals, limit::SIGNALS)?;
                Ok((signal.ok_or_else(|| cursor.expected("a signal"))?, present))
            })?;
            return Ok(Events::Instant(literals));
        }
        if self.cursor.eat("emp") {
            return Ok(Events::Sequence(Vec::new()));
        }
        if self.cursor.eat("bot") {
            return Ok(Events::Union(Vec::new()));
        }
        let before = self.cursor.clone();
        match name(self.cursor, signals, limit::SIGNALS)? {
            Some(signal) if self.cursor.eat("?") => Ok(Events::Sequence(vec![
                Events::Star(Box::new(Events::Instant(vec![(signal, false)]))),
                Events::Instant(vec![(signal, true)]),
            ])),
            _ => Err(before.expected("`{…}`, `Signal?`, `emp`, `bot` or `(`")),
        }
    }
}
