//! The values on which guards are tried: those at and around their constants.

use crate::protocol::expr::{Expr, Operator};
use serde_json::Value;

/// The longest array that is made to hold an element which a guard reads.
const MAX_INDEX: u64 = 255;

/// The indices and field names that lead to a part of a message.
type Path<'e> = Vec<&'e Value>;

/// Whether `expr` has the same value in every run.
pub(super) fn is_constant(expr: &Expr) -> bool {
    use Expr::*;
    !expr.mentions(&mut |part| {
        matches!(part, Slot(_) | Message | Key(_) | Name(_) | Shape { .. } | Predicate(..))
    })
}

/// Whether `guard` only compares the value with literals, so that [`candidates`] covers all cases.
pub(super) fn is_plain(guard: &Expr) -> bool {
    use Operator::*;
    let literal = |expr: &Expr| matches!(expr, Expr::Const(_) | Expr::Message);
    match guard {
        _ if is_constant(guard) => true,
        Expr::Message => true,
        Expr::Not(inner) => is_plain(inner),
        Expr::Chain(_, rest) => match rest[0].0 {
            Or | And => guard.parts().into_iter().all(is_plain),
            Add | Subtract | Multiply | Divide | Remainder => false,
            _ => guard.parts().into_iter().all(literal),
        },
        _ => false,
    }
}

/// Scalars, and for each guard that looks inside its message, arrays or objects made of those.
pub(super) fn candidates<'e>(guards: &'e [&Expr]) -> impl Iterator<Item = Value> + 'e {
    let mut constants = Vec::new();
    guards.iter().for_each(|guard| collect_constants(guard, &mut constants));
    let scalars = scalars(&constants);
    scalars.clone().into_iter().chain(guards.iter().flat_map(move |it| structures(it, &scalars)))
}

fn collect_constants<'e>(expr: &'e Expr, constants: &mut Vec<&'e Value>) {
    if let Expr::Const(value) = expr {
        constants.push(value);
    } else if path(expr).is_none() {
        expr.parts().into_iter().for_each(|part| collect_constants(part, constants));
    }
}

/// Each constant, something between each two and beyond both ends, and the small integers.
fn scalars(constants: &[&Value]) -> Vec<Value> {
    let mut values: Vec<Value> = (0..=100).flat_map(|n| [n, -n]).map(Value::from).collect();
    values.extend([true.into(), false.into(), "".into()]);
    for &constant in constants {
        values.push(constant.clone());
        if let Some(n) = constant.as_i64() {
            values.extend([n.saturating_sub(1), n.saturating_add(1)].map(Value::from));
        }
        if let Some(text) = constant.as_str() {
            values.extend([format!("{text}a"), format!("{text}\0")].map(Value::from));
        }
    }
    let numbers = constants.iter().filter_map(|constant| constant.as_f64());
    let near = numbers.flat_map(|x| [x + 0.5, x - 0.5, x.next_up(), x.next_down()]);
    values.extend(near.filter(|x| x.is_finite()).map(Value::from));
    values
}

/// Values of the shape that `guard` asks for. A part that it equates with a constant has that.
/// The others take each scalar, alone and all together.
fn structures(guard: &Expr, scalars: &[Value]) -> impl Iterator<Item = Value> + use<> {
    let (mut base, mut free, mut may_be_longer) = (Value::Null, Vec::new(), false);
    collect_paths(guard, &mut free);
    let tests = guard.conjuncts();
    if let Some(&&Expr::Shape { length, exact }) = tests.first() {
        (base, may_be_longer) = (vec![0; length].into(), !exact);
    }
    free.iter().for_each(|path| set(&mut base, path, &0.into()));
    for (pinned, value) in tests.into_iter().filter_map(equation) {
        set(&mut base, &pinned, value);
        free.retain(|path| *path != pinned);
    }
    let mut bases = Vec::from_iter((base.is_array() || base.is_object()).then(|| base.clone()));
    if let Some(items) = base.as_array().filter(|_| may_be_longer) {
        bases.push([&items[..], &[0.into()]].concat().into());
    }
    let free: Vec<Vec<Value>> =
        free.iter().map(|it| it.iter().copied().cloned().collect()).collect();
    let count = free.len();
    let ranges = (0..count).map(|at| at..at + 1).chain((count > 1).then_some(0..count));
    let scalars = scalars.to_vec();
    let choices = scalars.len();
    let changes = ranges.flat_map(move |range| (0..choices).map(move |at| (range.clone(), at)));
    bases.into_iter().chain(changes.map(move |(range, at)| {
        let mut value = base.clone();
        free[range].iter().for_each(|it| set(&mut value, &Vec::from_iter(it), &scalars[at]));
        value
    }))
}

/// The part of the message that `expr` reads, if that is all it does.
fn path(expr: &Expr) -> Option<Path<'_>> {
    match expr {
        Expr::Message => Some(Vec::new()),
        Expr::Part(whole, index) => match &**index {
            Expr::Const(index) => Some([path(whole)?, vec![index]].concat()),
            _ => None,
        },
        _ => None,
    }
}

fn collect_paths<'e>(expr: &'e Expr, paths: &mut Vec<Path<'e>>) {
    match path(expr) {
        Some(path) if path.is_empty() || paths.contains(&path) => {}
        Some(path) => paths.push(path),
        None => expr.parts().into_iter().for_each(|part| collect_paths(part, paths)),
    }
}

/// The part and the constant, if `test` says that they are equal.
fn equation(test: &Expr) -> Option<(Path<'_>, &Value)> {
    let sides = match test {
        Expr::Same(left, right) => (&**left, &**right),
        Expr::Chain(left, rest) if rest[0].0 == Operator::Equal => (&**left, &rest[0].1),
        _ => return None,
    };
    let ((part, Expr::Const(value)) | (Expr::Const(value), part)) = sides else { return None };
    Some((path(part)?, value))
}

/// Makes the arrays and objects on the way.
fn set(mut whole: &mut Value, path: &[&Value], value: &Value) {
    for index in path {
        whole = match (index.as_str(), index.as_u64()) {
            (Some(field), _) => {
                if !whole.is_object() {
                    *whole = Value::Object(Default::default());
                }
                &mut whole[field]
            }
            (_, Some(index @ ..=MAX_INDEX)) => {
                let mut items = whole.as_array_mut().map(std::mem::take).unwrap_or_default();
                items.resize(items.len().max(index as usize + 1), 0.into());
                *whole = items.into();
                &mut whole[index as usize]
            }
            _ => return,
        };
    }
    *whole = value.clone();
}
