//! Timed synchronous effects: which signals a run's instants have, and how long they may last.
//!
//! After Song and Chin, "Automated Timed Temporal Verification for a Mixed Sync-Async Concurrency
//! Paradigm" (2021). An [`Effect`] can be checked on a run, with an [`EffectMonitor`] or a
//! [`Watchdog`], and compared with another, with [`Effect::entails`].

mod entailment;
mod exact;
mod fast;
mod future;
mod monitor;
#[cfg(test)]
mod tests;
mod watchdog;

pub use crate::effect::Witness;
pub use entailment::Entailment;
pub use monitor::EffectMonitor;
pub use watchdog::Watchdog;

use crate::effect::limit;
use crate::effect::linear::Form;
use crate::effect::number::Number;
use crate::effect::syntax::{Syntax, past};
use crate::source::{Cursor, Source, SourceError, Span};
use itertools::Itertools;
use std::{fmt, sync::Arc};

/// A set of traces, each a list of instants that have signals and a duration in milliseconds.
///
/// ```
/// use protoll_monitor::{Checker, Verdict, property::timed::Effect};
///
/// let effect = Effect::parse("t < limit : (Done?)#t . {}*")?;
/// let mut monitor = effect.param("limit", 1000)?.monitor()?;
/// assert!(monitor.instant(["Done"], 900_000_000).is_continue());
/// assert_eq!(monitor.verdict(), Verdict::Satisfied);
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Effect {
    source: Source,
    syntax: Arc<Syntax>,
    /// For each quantity, the value that it has been given.
    values: Vec<Option<Number>>,
}

impl Effect {
    /// Reads an effect.
    pub fn parse(text: &str) -> Result<Effect, SourceError> {
        Effect::parse_named("<effect>", text)
    }

    /// Reads an effect that reports will call `name`.
    pub fn parse_named(name: &str, text: &str) -> Result<Effect, SourceError> {
        let source = Source::new(name, text)?;
        if let Some(span) = effect_in_comment(source.text()) {
            let message = "`//` starts a comment, and this one reads as an effect; write `||` for \
                           parallel, or reword the comment";
            return Err(source.error(span, message));
        }
        Effect::read(source)
    }

    fn read(source: Source) -> Result<Effect, SourceError> {
        let mut cursor = Cursor::new(&source, "//");
        let syntax = Syntax::parse(&mut cursor)?;
        if !cursor.at_end() {
            return Err(cursor.expected("`.`, `+`, `||`, `*`, `#`, `or` or the end of the effect"));
        }
        syntax.validate(&source)?;
        let values = vec![None; syntax.quantities.len()];
        Ok(Effect { source, syntax: Arc::new(syntax), values })
    }

    /// The same effect with a value for one parameter: a decimal such as `2.5`, or a fraction
    /// such as `1/3`.
    ///
    /// # Errors
    ///
    /// If the effect has no such parameter, or the value is not a number.
    pub fn param(&self, name: &str, value: impl fmt::Display) -> Result<Effect, SourceError> {
        let Some((index, (_, span))) = self.syntax.parameters().find(|(_, p)| p.0 == name) else {
            let names = self.syntax.parameters().map(|(_, p)| format!("`{}`", p.0)).join(", ");
            let names = if names.is_empty() { "none" } else { &names };
            let message = format!("this effect has no parameter `{name}`; it has {names}");
            return Err(self.source.error(self.syntax.span, message));
        };
        let value = value.to_string();
        let Some(number) = signed_fraction(&value) else {
            let message = format!("expected a number for `{name}`, found `{value:.40}`");
            return Err(self.source.error(*span, message));
        };
        let mut effect = self.clone();
        effect.values[index] = Some(number);
        Ok(effect)
    }

    /// A monitor at the start of a run.
    ///
    /// # Errors
    ///
    /// If a parameter has not been given a value with [`Effect::param`].
    pub fn monitor(&self) -> Result<EffectMonitor, SourceError> {
        self.monitor_on(false)
    }

    fn monitor_on(&self, general: bool) -> Result<EffectMonitor, SourceError> {
        let mut parameters = self.syntax.parameters();
        if let Some((_, (name, span))) = parameters.find(|(i, _)| self.values[*i].is_none()) {
            let message = format!(
                "`{name}` follows no `#`, so it is a parameter; a monitor needs its value, \
                 as in `--param {name}=50`"
            );
            return Err(self.source.error(*span, message));
        }
        EffectMonitor::new(self, general).map_err(past(&self.source, self.syntax.span))
    }

    /// Decides whether every trace of this effect is in `other`, for all values of the parameters
    /// that have none. Parameters of the same name are shared; clocks are not.
    pub fn entails(&self, other: &Effect) -> Entailment {
        Entailment::decide(self, other, limit::WORK)
    }

    /// What each quantity stands for, with `open` for the parameters that have no value.
    fn values(&self, mut open: impl FnMut(&str) -> Form) -> Vec<Form> {
        let mut forms = vec![Form::default(); self.values.len()];
        for (index, (name, _)) in self.syntax.parameters() {
            forms[index] = self.values[index].clone().map_or_else(|| open(name), Form::from);
        }
        forms
    }
}

/// A comment that would go on with the effect before it. The paper's tool writes `//` for parallel,
/// and leaving out the rest of the line would check something else than was asked.
fn effect_in_comment(text: &str) -> Option<Span> {
    let parses = |text: &str| Source::new("", text).and_then(Effect::read).is_ok();
    // Bounded, since each try reads the whole text.
    let mut starts = text.match_indices("//").take(64).map(|(at, _)| text.split_at(at));
    starts.find_map(|(before, rest)| {
        let (code, comment) = (before.rsplit('\n').next()?, rest[2..].lines().next()?);
        let joined = || {
            let rest = rest[2..].replacen("//", "||", comment.matches("//").count());
            parses(&format!("{before}||{rest}"))
        };
        let is_alone = code.trim().is_empty();
        let reads =
            || joined() || (!is_alone && (parses(comment) || parses(&format!("true : {comment}"))));
        let span =
            Span { start: before.len() as u32, end: (before.len() + 2 + comment.len()) as u32 };
        (!code.contains("//") && !comment.trim().is_empty() && reads()).then_some(span)
    })
}

fn signed_fraction(text: &str) -> Option<Number> {
    let source = Source::new("", text).ok()?;
    let mut cursor = Cursor::new(&source, "//");
    let sign = Number::from(if cursor.eat("-") { -1 } else { 1 });
    let above = Number::parse(cursor.number()?)?;
    let below = if cursor.eat("/") { Number::parse(cursor.number()?)? } else { Number::ONE };
    (cursor.at_end() && !below.is_zero()).then(|| &(&sign * &above) / &below)
}
