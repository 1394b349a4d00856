//! The names that messages bind for later guards. The search does not keep their values.

use super::dead;
use super::faults::Found;
use super::graph::{Graph, may_overlap};
use super::values::{candidates, truth};
use crate::protocol::action::Kind;
use crate::protocol::eval;
use crate::protocol::expr::{BinderId, Expr, Operator};
use crate::protocol::syntax::{File, Form};
use crate::protocol::terms::{Offer, Pattern, Terms};
use crate::search::Budget;
use crate::source::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

/// Why a search that finds no fault proves nothing of some guard, as a report.
pub(super) fn doubt(graph: &mut Graph<impl Sized>) -> Option<String> {
    let Graph { terms, alphabet, is_ambiguous, .. } = graph;
    alphabet.budget.renew();
    let examples = examples(terms, &mut alphabet.budget);
    let mut why = |pattern: &Pattern| {
        let guard = pattern.guard?;
        let has = |test: fn(&Expr) -> bool| terms.guards[guard].mentions(&mut |part| test(part));
        let unwitnessed = match has(|part| matches!(part, Expr::Predicate(..))) {
            true => "lint cannot call predicates, so it knows no value that passes this guard",
            false => "lint found no value that passes this guard, and cannot rule one out",
        };
        if !has(|part| matches!(part, Expr::Name(_))) {
            return alphabet.unwitnessed.contains(&guard).then_some(unwitnessed);
        }
        if terms.causal {
            return Some(
                "an earlier message may hold a value after which nothing passes this guard",
            );
        }
        // Binding a name afresh changes what the guard allows, which the search does not see. If
        // nothing else allows that message, the first binding shows the same race.
        let offer = |pattern: &Pattern| Offer { kind: Kind::Send, pattern: *pattern };
        let is_rival =
            |it: &Pattern| it.span != pattern.span && may_overlap(&offer(it), &offer(pattern));
        if *is_ambiguous
            || alphabet.budget.spend(terms.nodes.len() / 16).is_err()
            || terms.patterns().any(is_rival)
        {
            return Some(
                "this guard reads an earlier message, and its own may fit another statement",
            );
        }
        let guard = with_names(&terms.guards[guard], &examples);
        witness(&guard, &mut alphabet.budget).is_none().then_some(unwitnessed)
    };
    let (span, why) = terms.patterns().find_map(|it| Some((it.span, why(it)?)))?;
    Some(terms.file.source.report("unproved", why, &[(span, "")], &[]))
}

/// For as many names as it can, a value that each has in one and the same run.
fn examples(terms: &Terms, budget: &mut Budget) -> FxHashMap<BinderId, Value> {
    let mut guards = FxHashMap::<Span, FxHashSet<_>>::default();
    terms.patterns().for_each(|it| _ = guards.entry(it.span).or_default().insert(it.guard));
    let mut examples = FxHashMap::default();
    for statement in terms.file.statements() {
        let Form::Message { binds, .. } = &statement.form else { continue };
        let used: Vec<_> =
            binds.iter().filter(|(name, _)| terms.file.binders[*name].used).collect();
        // With several guards, a value for one may not suit the guard that follows another.
        let own = guards.get(&statement.span).filter(|own| own.len() == 1 && !used.is_empty());
        let Some(own) = own else { continue };
        let own = own.iter().flatten().map(|&guard| with_names(&terms.guards[guard], &examples));
        // Most names are used as numbers, so a message with positive ones is tried first.
        let positive = used.iter().map(|(_, part)| {
            Expr::Chain(part.clone().into(), vec![(Operator::Greater, Expr::Const(0.into()))])
        });
        let mut wishes = Expr::all(own.clone().chain(positive)).into_iter().chain(own);
        let message = wishes.find_map(|guard| witness(&guard, budget)).flatten();
        for (name, part) in used {
            examples.extend(eval::part(part, message.as_ref()).map(|it| (*name, it.into_owned())));
        }
    }
    examples
}

fn with_names(guard: &Expr, values: &FxHashMap<BinderId, Value>) -> Expr {
    guard.substitute(&|part| {
        if let Expr::Name(name) = part { values.get(name).cloned() } else { None }
    })
}

/// A message that passes `guard`, if one is found.
fn witness(guard: &Expr, budget: &mut Budget) -> Option<Option<Value>> {
    let values = candidates(&[guard], budget).ok()?;
    values.into_iter().find(|value| truth(guard, value.as_ref()) == Some(true))
}

/// A note for each argument that spells a bound name, and is a label or a role all the same.
pub(super) fn notes(file: &File) -> impl Iterator<Item = String> {
    file.shadowed.iter().map(|(name, span)| {
        let title = format!("`{name}` is a label or a role here, not the value of that name");
        let why = "a name that a message binds does not reach into a called protocol; \
                   write the statements in place";
        file.source.report("note", &title, &[(*span, "")], &[why.to_owned()])
    })
}

/// The statements whose guard compares a message with such an argument.
pub(super) fn mistaken(graph: &Graph<impl Sized>) -> Vec<Found> {
    let Terms { file, guards, .. } = &graph.terms;
    let shadowed: FxHashMap<&str, Span> =
        file.shadowed.iter().rev().map(|(name, span)| (&**name, *span)).collect();
    let forms: FxHashMap<Span, &Form> = file.statements().map(|it| (it.span, &it.form)).collect();
    let mut found = FxHashMap::default();
    for &Pattern { guard, span, .. } in graph.terms.patterns().filter(|_| !shadowed.is_empty()) {
        let (Some(guard), Form::Message { guard: Some(written), .. }) = (guard, forms[&span])
        else {
            continue;
        };
        // A guard that can hold without the comparison is not dead.
        for test in guards[guard].conjuncts() {
            let Expr::Chain(_, rest) = test else { continue };
            let sides = test.parts();
            let reads_a_value =
                test.mentions(&mut |it| matches!(it, Expr::Message | Expr::Name(_)));
            let argument = sides.iter().find_map(|&side| match side {
                // A string that is written in the guard is no argument.
                Expr::Const(name) if !written.mentions(&mut |part| part == side) => {
                    shadowed.get(name.as_str()?)
                }
                _ => None,
            });
            let is_comparison = reads_a_value && rest[0].0 != Operator::Or;
            found.extend(argument.filter(|_| is_comparison).map(|&argument| (span, argument)));
        }
    }
    let dead = |(span, argument)| {
        let why = "its guard compares a value with a label or a role";
        let cause = Some((argument, "this is not the value that was bound"));
        dead::found(span, why, cause, graph.acts.get(&span).copied().unwrap_or(0))
    };
    found.into_iter().map(dead).collect()
}
