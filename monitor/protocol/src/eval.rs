//! The values of expressions, while a protocol expands and when a guard judges a message.

use super::action::Fault;
use super::expr::{Expr, Operator};
use super::list::List;
use protoll_core::value::{Arithmetic, Number, show};
use rustc_hash::FxHashMap;
use serde_json::Value;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

pub type Predicates = FxHashMap<String, Arc<dyn Fn(&[Value]) -> bool + Send + Sync>>;

/// The values of the keys and lasting names in scope, the latest first. Each stands beside the
/// expression that reads it.
pub type Bindings = List<(Expr, Value)>;

pub(super) static UNBOUND: Bindings = List::EMPTY;

/// Whether `value` can name a conversation.
pub(super) fn is_key(value: &Value) -> bool {
    value.is_string() || value.is_boolean() || Number::of(value).is_some_and(|it| !it.is_float())
}

/// The value of an expression in a guard, if it has one with no names bound and no predicates.
pub fn part<'a>(expr: &'a Expr, message: Option<&'a Value>) -> Option<Cow<'a, Value>> {
    Context::of_guard(message, &UNBOUND).value(expr).ok()
}

/// Why an expression has no value.
pub(super) enum Stuck {
    Undefined(&'static str, Value),
    /// The message has no value, or none with this field or item.
    Missing(Option<Value>),
    Fault(Fault),
}

impl std::fmt::Display for Stuck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Stuck::Undefined(expected, Value::String(found)) => {
                write!(f, "expected {expected}, found `{found:.60}`")
            }
            Stuck::Undefined(expected, found) => {
                write!(f, "expected {expected}, found {:.60}", show(found))
            }
            Stuck::Missing(Some(Value::String(field))) => write!(f, "there is no field `{field:.60}`"),
            Stuck::Missing(Some(index)) => write!(f, "there is no item {:.60}", show(index)),
            Stuck::Missing(None) => f.write_str(
                "a message that it reads has no value; only fields that implement `Serialize` make one",
            ),
            Stuck::Fault(fault) => fault.fmt(f),
        }
    }
}

pub(super) struct Context<'a> {
    pub slots: &'a [Value],
    pub message: Option<&'a Value>,
    pub predicates: Option<&'a Predicates>,
    pub bindings: &'a Bindings,
}

thread_local! {
    /// Whether the action being judged is an answer that was cancelled, for which every guard holds.
    /// No value could say so, since a real message might have that value.
    pub(super) static IS_PRETENDING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Whether `guard` holds for a message with this `value`. One that cannot be evaluated does not.
pub(super) fn holds(
    guard: &Expr,
    value: Option<&Value>,
    bindings: &Bindings,
    predicates: &Predicates,
) -> Result<bool, Fault> {
    if IS_PRETENDING.get() {
        return Ok(true);
    }
    match (Context { slots: &[], message: value, predicates: Some(predicates), bindings })
        .truth(guard)
    {
        Ok(truth) => Ok(truth),
        Err(Stuck::Fault(fault)) => Err(fault),
        Err(_) => Ok(false),
    }
}

/// Why `guard` does not hold, unless it is simply false. It calls no predicate.
pub(super) fn obstacle(guard: &Expr, value: Option<&Value>, bindings: &Bindings) -> Option<String> {
    let mut predicates = Predicates::default();
    guard.mentions(&mut |part| {
        if let Expr::Predicate(name, _) = part {
            predicates.insert(name.clone(), Arc::new(|_| true));
        }
        false
    });
    let context = Context { slots: &[], message: value, predicates: Some(&predicates), bindings };
    let mut tests = guard.conjuncts().into_iter().map(|test| (test, context.truth(test)));
    match tests.find(|(_, truth)| !matches!(truth, Ok(true)))? {
        (_, Err(stuck)) => Some(format!("the guard cannot be evaluated: {stuck}")),
        (Expr::Shape { length, exact }, _) => {
            let least = if *exact { "" } else { "at least " };
            let found = value.map_or(0, |value| value.as_array().map_or(1, Vec::len));
            Some(format!(
                "the pattern needs an array of {least}{length} items, and the message has {found}"
            ))
        }
        _ => None,
    }
}

fn wrong<T>(expected: &'static str, found: &Value) -> Result<T, Stuck> {
    Err(Stuck::Undefined(expected, found.clone()))
}

fn missing<T>() -> Result<T, Stuck> {
    Err(Stuck::Missing(None))
}

fn select<'a>(whole: &'a Value, index: &Value) -> Result<&'a Value, Stuck> {
    let part = match index {
        Value::String(field) => whole.get(field),
        _ => index.as_u64().and_then(|index| whole.get(usize::try_from(index).ok()?)),
    };
    part.ok_or_else(|| Stuck::Missing(Some(index.clone())))
}

/// Whether an array of `items` fits an [`Expr::Shape`].
#[inline]
pub(super) fn has_shape(items: usize, length: usize, exact: bool) -> bool {
    items == length || (items > length && !exact)
}

impl<'a> Context<'a> {
    /// For an expression outside a guard.
    pub fn of(slots: &'a [Value]) -> Self {
        Context { slots, message: None, predicates: None, bindings: &UNBOUND }
    }

    /// For a part of a guard that calls no predicate.
    pub fn of_guard(message: Option<&'a Value>, bindings: &'a Bindings) -> Self {
        static NONE: Predicates = Predicates::with_hasher(rustc_hash::FxBuildHasher);
        Context { slots: &[], message, predicates: Some(&NONE), bindings }
    }

    pub fn truth(&self, expr: &'a Expr) -> Result<bool, Stuck> {
        let value = self.value(expr)?;
        value.as_bool().map_or_else(|| wrong("`true` or `false`", &value), Ok)
    }

    pub fn integer(&self, expr: &'a Expr) -> Result<i64, Stuck> {
        let value = self.value(expr)?;
        value.as_i64().map_or_else(|| wrong("a whole number", &value), Ok)
    }

    /// A role or a label.
    pub fn name(&self, expr: &'a Expr) -> Result<Cow<'a, str>, Stuck> {
        match self.value(expr)? {
            Cow::Borrowed(Value::String(name)) => Ok(Cow::Borrowed(name)),
            Cow::Owned(Value::String(name)) => Ok(Cow::Owned(name)),
            other => wrong("the name of a role or a label", &other),
        }
    }

    pub fn value(&self, expr: &'a Expr) -> Result<Cow<'a, Value>, Stuck> {
        Ok(Cow::Owned(match expr {
            Expr::Const(value) => return Ok(Cow::Borrowed(value)),
            Expr::Slot(slot) => return Ok(Cow::Borrowed(&self.slots[*slot])),
            Expr::Message => return self.message.map_or_else(missing, |v| Ok(Cow::Borrowed(v))),
            Expr::Key(_) | Expr::Name(_) => {
                let bound = self.bindings.iter().find(|(name, _)| name == expr);
                return bound.map_or_else(missing, |(_, value)| Ok(Cow::Borrowed(value)));
            }
            Expr::Part(whole, index) => {
                let index = self.value(index)?;
                return match self.value(whole)? {
                    Cow::Borrowed(whole) => select(whole, &index).map(Cow::Borrowed),
                    Cow::Owned(whole) => select(&whole, &index).cloned().map(Cow::Owned),
                };
            }
            &Expr::Shape { length, exact } => {
                let items = self.message.and_then(Value::as_array);
                items.is_some_and(|items| has_shape(items.len(), length, exact)).into()
            }
            Expr::Same(value, key) => (self.value(value)? == self.value(key)?).into(),
            Expr::Member(family, indices) => self.member(family, indices)?.into(),
            Expr::Not(inner) => (!self.truth(inner)?).into(),
            Expr::Chain(first, rest) => self.chain(first, rest)?,
            Expr::Predicate(name, args) => self.call(name, args)?.into(),
        }))
    }

    fn member(&self, family: &'a Expr, indices: &'a [Expr]) -> Result<String, Stuck> {
        use std::fmt::Write;
        /// A call that adds an index each time round would otherwise need memory without bound.
        const MAX_NAME: usize = 1024;
        let family = self.name(family)?;
        let mut name = String::with_capacity(family.len() + 8);
        name.push_str(&family);
        for index in indices {
            write!(name, "[{}]", self.integer(index)?).expect("a string takes any text");
        }
        if name.len() > MAX_NAME {
            return wrong("a role's name within the limit of 1024 bytes", &name.len().into());
        }
        Ok(name)
    }

    fn chain(&self, first: &'a Expr, rest: &'a [(Operator, Expr)]) -> Result<Value, Stuck> {
        if let [(operator @ (Operator::And | Operator::Or), _), ..] = rest {
            let decisive = *operator == Operator::Or;
            for operand in std::iter::once(first).chain(rest.iter().map(|(_, operand)| operand)) {
                if self.truth(operand)? == decisive {
                    return Ok(decisive.into());
                }
            }
            return Ok((!decisive).into());
        }
        let mut left = self.value(first)?;
        for (operator, right) in rest {
            let right = self.value(right)?;
            left = Cow::Owned(match operator {
                Operator::Equal => equal(&left, &right)?.into(),
                Operator::Unequal => (!equal(&left, &right)?).into(),
                Operator::Less => order(&left, &right)?.is_some_and(Ordering::is_lt).into(),
                Operator::AtMost => order(&left, &right)?.is_some_and(Ordering::is_le).into(),
                Operator::Greater => order(&left, &right)?.is_some_and(Ordering::is_gt).into(),
                Operator::AtLeast => order(&left, &right)?.is_some_and(Ordering::is_ge).into(),
                Operator::Arithmetic(operation) => self.arithmetic(*operation, &left, &right)?,
                Operator::And | Operator::Or => unreachable!("they have chains of their own"),
            });
        }
        Ok(left.into_owned())
    }

    fn call(&self, name: &str, args: &'a [Expr]) -> Result<bool, Stuck> {
        let args = args.iter().map(|arg| self.value(arg).map(Cow::into_owned));
        let args = args.collect::<Result<SmallVec<[Value; 4]>, _>>()?;
        let Some(predicate) = self.predicates.and_then(|all| all.get(name)) else {
            return wrong("a registered predicate", &name.into());
        };
        protoll_core::callback::run(|| predicate(&args)).map_err(|said| {
            Stuck::Fault(Fault::Panic(format!("the predicate `{name}` panicked: {said}")))
        })
    }

    fn arithmetic(&self, how: Arithmetic, left: &Value, right: &Value) -> Result<Value, Stuck> {
        let number = |value| Number::of(value).map_or_else(|| wrong("a number", value), Ok);
        let (a, b) = (number(left)?, number(right)?);
        let is_guard = self.predicates.is_some();
        match a.apply(how, &b).map(Value::from) {
            Some(result) if is_guard || result.is_number() => Ok(result),
            None if b.to_f64() == 0.0 => wrong("a divisor other than zero", right),
            None if is_guard => Err(Stuck::Fault(Number::DIGITS.into())),
            _ => wrong("operands whose result fits in 64 bits", left),
        }
    }
}

fn equal(left: &Value, right: &Value) -> Result<bool, Stuck> {
    match (left, right) {
        (Value::Array(_), Value::Array(_)) | (Value::Null, Value::Null) => Ok(left == right),
        (Value::Object(_), Value::Object(_)) if Number::of(left).is_none() => Ok(left == right),
        _ => Ok(order(left, right)? == Some(Ordering::Equal)),
    }
}

/// `None` if one side is NaN.
fn order(left: &Value, right: &Value) -> Result<Option<Ordering>, Stuck> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Ok(Some(left.cmp(right))),
        (Value::Bool(left), Value::Bool(right)) => Ok(Some(left.cmp(right))),
        _ => match (Number::of(left), Number::of(right)) {
            (Some(left), Some(right)) => Ok(left.partial_cmp(&right)),
            (number, _) => wrong(
                "values of one type on both sides",
                if number.is_some() { right } else { left },
            ),
        },
    }
}
