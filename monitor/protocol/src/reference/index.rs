//! Finds the few runs of a wide `par` or of a nameless `each` that can take an action.
//!
//! A run is filed under a *trigger* for each action that it allows now: the channel and the label,
//! and the value too if it is owed a message, or has a guard such as `m == n + 1` that fixes one.
//! A trigger is a hash, so a run that is found may still refuse the action, but none that would
//! take it is missed.

use super::rewrite::{Chooser, Index, Offered, Rewrite};
use super::state::{Conversations, Name, Runs, Sent, State, Triggers};
use crate::action::{Fault, Kind};
use crate::eval::{Bindings, Context, Stuck};
use crate::explain::Deed;
use crate::expr::{Expr, Operator};
use crate::terms::{ChannelId, LabelId, Terms};
use protoll_core::value::Number;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde_json::Value;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

/// A run that allows more actions than this is tried for every action.
const MOST: usize = 64;

#[derive(Hash)]
enum Trigger<'a> {
    Any,
    Channel(ChannelId),
    Label(Kind, ChannelId, Option<LabelId>),
    /// With an expression of the message, and the hash of what it must equal.
    Equal(Kind, ChannelId, Option<LabelId>, &'a Expr, u64),
    Owed(ChannelId, Option<&'a str>, Option<&'a Value>),
}

fn hash(it: impl Hash) -> u64 {
    FxBuildHasher.hash_one(it)
}

/// A hash on which values that are `==` agree.
fn evaluate(expr: &Expr, message: Option<&Value>, bindings: &Bindings) -> Result<u64, Stuck> {
    let value = Context::of_guard(message, bindings).value(expr)?;
    Ok(Number::of(&value)
        .map_or_else(|| hash(&value), |it| it.whole().map_or(it.to_f64().to_bits(), hash)))
}

/// The side of an equality in `guard` that only the message decides, and the side that it has no say in.
fn equality(guard: &Expr) -> Option<(&Expr, &Expr)> {
    let has = |side: &Expr, test: fn(&Expr) -> bool| side.mentions(&mut |part| test(part));
    let reads_message = |side| has(side, |it| matches!(it, Expr::Message | Expr::Shape { .. }));
    let reads_names = |side| has(side, |it| matches!(it, Expr::Name(_) | Expr::Key(_)));
    let sides = guard.conjuncts().into_iter().filter_map(|test| match test {
        _ if has(test, |it| matches!(it, Expr::Predicate(..))) => None,
        Expr::Chain(left, rest) if let [(Operator::Equal, right)] = &rest[..] => {
            Some((&**left, right))
        }
        Expr::Same(part, key) => Some((&**part, &**key)),
        _ => None,
    });
    let both_ways = sides.flat_map(|(left, right)| [(left, right), (right, left)]);
    let fixed = both_ways
        .filter(|&(own, other)| reads_message(own) && !reads_names(own) && !reads_message(other));
    // A name tells runs apart more often than a constant does.
    fixed.min_by_key(|&(_, other)| !reads_names(other))
}

#[derive(Default)]
struct Collector {
    triggers: Vec<u64>,
    compared: Vec<(ChannelId, Expr)>,
}

impl Chooser for Collector {
    fn takes(&mut self, offered: Offered<'_>) -> Result<bool, Fault> {
        let Offered { terms, offer, owed, bindings } = offered;
        let (kind, channel, label) = (offer.kind, offer.pattern.channel, offer.pattern.label);
        let fixed = || {
            let (own, other) = equality(&terms.guards[offer.pattern.guard?])?;
            Some((own, evaluate(other, None, bindings).ok()?))
        };
        self.triggers.push(hash(if let Some(Sent { label, value }) = owed {
            Trigger::Owed(channel, label.as_deref(), value.as_ref())
        } else if let Some((own, value)) = fixed() {
            self.compared.push((channel, own.clone()));
            Trigger::Equal(kind, channel, label, own, value)
        } else {
            Trigger::Label(kind, channel, label)
        }));
        if self.triggers.len() > MOST { Err(Fault::Limit(String::new())) } else { Ok(false) }
    }

    fn conversations(&mut self, terms: &Terms, _: &Index, all: &Conversations) -> Runs {
        match all.key(terms) {
            Some(key) => {
                self.triggers.extend(key.namers.iter().map(|it| hash(Trigger::Channel(it.channel))))
            }
            None if all.open.len() <= MOST => return all.all_and_new(),
            None => self.triggers.push(hash(Trigger::Any)),
        }
        Vec::new()
    }
}

/// The triggers of a run that is in these `states`.
pub(super) fn triggers(terms: &mut Terms, index: &mut Index, states: &[State]) -> Triggers {
    let mut found = Collector::default();
    // An error in the protocol is raised again when the run is tried.
    if Rewrite::new(terms, index, &mut found).after(states).is_err() {
        return Arc::new([hash(Trigger::Any)]);
    }
    for (channel, expr) in found.compared {
        let known = index.compared.entry(channel).or_default();
        known.extend((!known.contains(&expr)).then_some(expr));
    }
    found.triggers.sort_unstable();
    found.triggers.dedup();
    found.triggers.into()
}

/// The runs that may take `deed`, and one that has not begun.
pub(super) fn candidates(
    terms: &Terms,
    index: &Index,
    all: &Conversations,
    deed: Deed<'_>,
) -> Runs {
    let mut triggers = vec![Trigger::Any];
    let own = deed.label.and_then(|label| terms.labels.find(label));
    for channel in terms.channels_between(deed.from, deed.to) {
        triggers
            .extend([Trigger::Channel(channel), Trigger::Owed(channel, deed.label, deed.value)]);
        triggers.extend([None, own].map(|label| Trigger::Label(deed.kind, channel, label)));
        for expr in index.compared.get(&channel).into_iter().flatten() {
            match evaluate(expr, deed.value, &Bindings::EMPTY) {
                Ok(value) => triggers.extend(
                    [None, own].map(|label| Trigger::Equal(deed.kind, channel, label, expr, value)),
                ),
                Err(Stuck::Fault(_)) => return all.all_and_new(),
                Err(_) => {}
            }
        }
    }
    let filed = triggers.iter().filter_map(|trigger| all.filed.get(&hash(trigger)));
    let names: FxHashSet<&Name> =
        filed.flat_map(|names| names.iter().map(|(name, ())| name)).collect();
    names.into_iter().map(|name| Some(name.clone())).chain([None]).collect()
}
