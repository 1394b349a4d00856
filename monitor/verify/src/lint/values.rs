//! The values on which guards are tried.
//!
//! A guard joins *atoms* with `&&`, `||` and `!`. An atom is *plain* if it only compares one part of
//! the message with a constant, or asks for a length. Such atoms divide the values of each part into
//! a few ranges, so a value from each range, in every combination, shows all that they can do.

use crate::protocol::eval;
use crate::protocol::expr::{Expr, Operator};
use crate::search::{Budget, Cutoff};
use protoll_core::value::{Number, heap_bytes};
use rustc_hash::FxHashSet;
use serde_json::Value;

/// The longest array that is made to hold an element which a guard reads.
const MAX_INDEX: u64 = 255;
/// How many constants of an atom are added, multiplied and divided in search of a value for it.
const COMBINED: usize = 8;

/// The indices and field names that lead to a part of a message.
type Path<'e> = Vec<&'e Value>;

pub(super) fn atoms(guard: &Expr) -> Vec<&Expr> {
    match guard {
        Expr::Not(inner) => atoms(inner),
        Expr::Chain(_, rest) if matches!(rest[0].0, Operator::And | Operator::Or) => {
            guard.parts().into_iter().flat_map(atoms).collect()
        }
        _ => vec![guard],
    }
}

/// `None` if `test` cannot be evaluated.
pub(super) fn truth(test: &Expr, value: Option<&Value>) -> Option<bool> {
    eval::part(test, value)?.as_bool()
}

/// The value of `expr`, if it has the same in every run.
pub(super) fn constant(expr: &Expr) -> Option<Value> {
    use Expr::*;
    let varies = expr.mentions(&mut |part| {
        matches!(part, Slot(_) | Message | Key(_) | Name(_) | Shape { .. } | Predicate(..))
    });
    if varies { None } else { eval::part(expr, None).map(|value| value.into_owned()) }
}

pub(super) fn is_plain(atom: &Expr) -> bool {
    // Larger numbers have neighbours that `scalars` does not know.
    let is_small =
        |it: Value| !it.is_object() && (it.is_i64() || it.as_f64().is_none_or(|x| x.abs() < 1e15));
    let compares = |part, other| path(part).is_some() && constant(other).is_some_and(is_small);
    match (atom, &atom.parts()[..]) {
        (Expr::Shape { .. }, _) => true,
        _ if path(atom).is_some() || constant(atom).is_some() => true,
        (Expr::Chain(_, rest), _) if matches!(rest[0].0, Operator::Arithmetic(_)) => false,
        (Expr::Chain(..) | Expr::Same(..), &[left, right]) => {
            compares(left, right) || compares(right, left)
        }
        _ => false,
    }
}

/// A value for each way in which the plain atoms of `guards` can decide them, and some for the
/// other atoms. The first is no value at all.
pub(super) fn candidates(
    guards: &[&Expr],
    budget: &mut Budget,
) -> Result<Vec<Option<Value>>, Cutoff> {
    let all: Vec<&Expr> = guards.iter().flat_map(|guard| atoms(guard)).collect();
    let mut parts: Vec<Path> = all.iter().flat_map(|atom| paths(atom)).collect();
    // Arrays then grow from the front, so of two values that are alike the shorter is kept.
    parts.sort_by_key(|path| Vec::from_iter(path.iter().map(|it| (it.as_u64(), it.as_str()))));
    parts.dedup();

    let mut values = vec![None];
    if !all.iter().all(|atom| is_plain(atom)) {
        // An atom that reads two parts is stuck until both are there.
        values.push(parts.iter().fold(None, |whole, path| with(&whole, path, &1.into())));
    }
    for (done, path) in parts.iter().enumerate() {
        let scalars = scalars(all.iter().copied().filter(|atom| paths(atom).contains(path)));
        let changed = values.iter().flat_map(|old| scalars.iter().map(|new| with(old, path, new)));
        values = distinct(values.iter().cloned().chain(changed), guards, &parts[..=done], budget)?;
    }
    let lengths = all.iter().flat_map(|atom| match **atom {
        Expr::Shape { length, .. } => vec![length, length + 1],
        _ => Vec::new(),
    });
    let resized = FxHashSet::from_iter(lengths).into_iter().flat_map(|length| {
        values.iter().map(move |old| {
            let mut items = old.as_ref().and_then(Value::as_array).cloned().unwrap_or_default();
            items.resize(length, Value::Null);
            Some(items.into())
        })
    });
    distinct(values.iter().cloned().chain(resized), guards, &parts, budget)
}

/// One of the `values` for each way to decide the atoms of `guards`. A guard that has failed on the
/// `settled` parts tells none apart, which keeps a long conjunction from multiplying them.
fn distinct(
    values: impl Iterator<Item = Option<Value>>,
    guards: &[&Expr],
    settled: &[Path],
    budget: &mut Budget,
) -> Result<Vec<Option<Value>>, Cutoff> {
    let is_settled = |atom: &Expr| {
        let is_shape = matches!(atom, Expr::Shape { .. });
        is_plain(atom) && !is_shape && paths(atom).iter().all(|path| settled.contains(path))
    };
    let tests = guards.iter().map(|guard| {
        let mut required = guard.conjuncts();
        required.retain(|test| atoms(test).into_iter().all(is_settled));
        (required, atoms(guard))
    });
    let tests: Vec<_> = tests.collect();
    let (mut kept, mut seen) = (Vec::new(), FxHashSet::default());
    for value in values {
        let mut truths = Vec::new();
        for (index, (required, atoms)) in tests.iter().enumerate() {
            budget.spend(atoms.len())?;
            if required.iter().all(|test| truth(test, value.as_ref()) == Some(true)) {
                truths.extend(atoms.iter().map(|atom| (index, truth(atom, value.as_ref()))));
            }
        }
        let bytes = size_of_val(&*truths) + value.as_ref().map_or(0, heap_bytes);
        if seen.insert((value.is_some(), truths)) {
            budget.store(bytes)?;
            kept.push(value);
        }
    }
    Ok(kept)
}

/// A value of each type, each constant of `atoms`, and something between each two and beyond both ends.
fn scalars<'e>(atoms: impl Iterator<Item = &'e Expr>) -> Vec<Value> {
    let (mut near, mut values) = (Vec::new(), vec![0.into(), 1.into()]);
    for atom in atoms {
        let own = constants(atom);
        if !is_plain(atom) {
            values.extend((2..=100).chain(-100..0).map(Value::from));
            let integers: Vec<i64> = own.iter().filter_map(Value::as_i64).take(COMBINED).collect();
            for (&a, &b) in integers.iter().flat_map(|a| integers.iter().map(move |b| (a, b))) {
                let results =
                    [a.checked_add(b), a.checked_sub(b), a.checked_mul(b), a.checked_div(b)];
                near.extend(
                    results.into_iter().flatten().chain(a.checked_isqrt()).map(Value::from),
                );
            }
        }
        near.extend(own);
    }
    let floats = near.iter().filter_map(Value::as_f64);
    let floats: Vec<f64> = floats.flat_map(|x| [x + 0.5, x, x.next_up(), x.next_down()]).collect();
    for constant in near {
        let integer = constant.as_i64().or(constant.as_f64().map(|x| x as i64));
        let integers =
            integer.into_iter().flat_map(|n| [n, n.saturating_add(1), n.saturating_sub(1)]);
        let strings = constant.as_str().map(|text| [format!("{text}a"), format!("{text}\0")]);
        values.push(constant);
        values.extend(
            integers.map(Value::from).chain(strings.into_iter().flatten().map(Value::from)),
        );
    }
    values.extend([true.into(), false.into(), "".into(), Value::Null]);
    values.extend(floats.into_iter().chain([f64::NAN]).map(|x| Value::from(Number::Float(x))));
    let mut seen = FxHashSet::default();
    values.retain(|value| seen.insert(value.clone()));
    values
}

fn constants(expr: &Expr) -> Vec<Value> {
    match constant(expr) {
        Some(value) => vec![value],
        None if path(expr).is_some() => Vec::new(),
        None => expr.parts().into_iter().flat_map(constants).collect(),
    }
}

/// The part of the message that `expr` reads, if that is all it does.
pub(super) fn path(expr: &Expr) -> Option<Path<'_>> {
    match expr {
        Expr::Message => Some(Vec::new()),
        Expr::Part(whole, index) => match &**index {
            Expr::Const(index) if index.is_string() || index.as_u64()? <= MAX_INDEX => {
                Some([path(whole)?, vec![index]].concat())
            }
            _ => None,
        },
        _ => None,
    }
}

fn paths(expr: &Expr) -> Vec<Path<'_>> {
    path(expr).map_or_else(|| expr.parts().into_iter().flat_map(paths).collect(), |own| vec![own])
}

/// `whole` with `part` at `path`, and with the arrays and objects on the way there.
fn with(whole: &Option<Value>, path: &[&Value], part: &Value) -> Option<Value> {
    let mut whole = whole.clone().unwrap_or_default();
    let mut place = &mut whole;
    for step in path {
        place = if let Some(field) = step.as_str() {
            if !place.is_object() || Number::of(place).is_some() {
                *place = Value::Object(Default::default());
            }
            &mut place[field]
        } else {
            let index = step.as_u64()? as usize;
            let mut items = place.as_array_mut().map(std::mem::take).unwrap_or_default();
            items.resize(items.len().max(index + 1), Value::Null);
            *place = items.into();
            &mut place[index]
        };
    }
    *place = part.clone();
    Some(whole)
}
