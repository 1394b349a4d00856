//! Numbers as guards see them: integers of any width, and floats with their infinities.

use super::{NUMBER, marked, marker};
use crate::limit::Limit;
use num_bigint::BigInt;
use num_traits::{Euclid, FromPrimitive, ToPrimitive};
use serde_json::Value;
use std::cmp::Ordering;
use std::fmt;

/// A number. It compares by its value, so `1` equals `1.0`, and NaN compares with nothing.
#[derive(Clone, Debug)]
pub enum Number {
    /// An integer that fits.
    Integer(i128),
    /// One that does not.
    Wide(BigInt),
    /// Any float.
    Float(f64),
}

/// An operation on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    /// On integers it rounds so that the remainder is never negative.
    Divide,
    Remainder,
    /// These two round towards zero.
    TruncatedDivide,
    TruncatedRemainder,
}

impl Number {
    /// It bounds the time of one operation.
    pub const DIGITS: Limit = Limit::new(1000, "digits in an integer");

    /// The number that `value` is, if it is one.
    #[inline]
    pub fn of(value: &Value) -> Option<Number> {
        if let Value::Number(number) = value {
            return number.as_i128().map(Number::Integer).or(number.as_f64().map(Number::Float));
        }
        let text = marked(value, NUMBER)?;
        Number::integer(text).or_else(|| Some(Number::Float(text.parse().ok()?)))
    }

    /// Reads decimal digits, with an optional `-`.
    pub fn integer(text: &str) -> Option<Number> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let is_integer =
            digits.len() <= Number::DIGITS.most && digits.bytes().all(|c| c.is_ascii_digit());
        is_integer.then(|| text.parse().ok().map(Number::narrowed))?
    }

    fn narrowed(integer: BigInt) -> Number {
        integer.to_i128().map_or(Number::Wide(integer), Number::Integer)
    }

    /// The integer that it equals, if there is one.
    pub fn whole(&self) -> Option<BigInt> {
        match self {
            Number::Integer(integer) => Some((*integer).into()),
            Number::Wide(integer) => Some(integer.clone()),
            Number::Float(float) => BigInt::from_f64(*float).filter(|_| float.fract() == 0.0),
        }
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        match self {
            Number::Integer(integer) => *integer as f64,
            Number::Wide(integer) => integer.to_f64().unwrap_or(f64::NAN),
            Number::Float(float) => *float,
        }
    }

    /// Whether it is a float.
    #[inline]
    pub fn is_float(&self) -> bool {
        matches!(self, Number::Float(_))
    }

    /// The result, which is exact for two integers. `None` for a divisor of zero, or past 1000 digits.
    pub fn apply(&self, operation: Arithmetic, other: &Number) -> Option<Number> {
        use Arithmetic::*;
        if !matches!(operation, Add | Subtract | Multiply) && other.to_f64() == 0.0 {
            return None;
        }
        if self.is_float() || other.is_float() {
            let (a, b) = (self.to_f64(), other.to_f64());
            return Some(Number::Float(match operation {
                Add => a + b,
                Subtract => a - b,
                Multiply => a * b,
                Divide | TruncatedDivide => a / b,
                Remainder => a.rem_euclid(b),
                TruncatedRemainder => a % b,
            }));
        }
        if let (&Number::Integer(a), &Number::Integer(b)) = (self, other)
            && let Some(result) = match operation {
                Add => a.checked_add(b),
                Subtract => a.checked_sub(b),
                Multiply => a.checked_mul(b),
                Divide => a.checked_div_euclid(b),
                Remainder => a.checked_rem_euclid(b),
                TruncatedDivide => a.checked_div(b),
                TruncatedRemainder => a.checked_rem(b),
            }
        {
            return Some(Number::Integer(result));
        }
        let (a, b) = (self.whole()?, other.whole()?);
        let result = match operation {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a.div_euclid(&b),
            Remainder => a.rem_euclid(&b),
            TruncatedDivide => a / b,
            TruncatedRemainder => a % b,
        };
        let digits = result.bits() as f64 * std::f64::consts::LOG10_2;
        (digits < Number::DIGITS.most as f64).then(|| Number::narrowed(result))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        if let (Number::Integer(left), Number::Integer(right)) = (self, other) {
            return Some(left.cmp(right));
        }
        // Rounding keeps an order, and can only make a tie where there is none.
        match self.to_f64().partial_cmp(&other.to_f64())? {
            Ordering::Equal if !(self.is_float() && other.is_float()) => {
                let rank = |number: &Number| match number.whole() {
                    Some(integer) => (0, Some(integer)),
                    None => (number.to_f64().signum() as i8, None),
                };
                Some(rank(self).cmp(&rank(other)))
            }
            order => Some(order),
        }
    }
}

impl From<u128> for Number {
    fn from(integer: u128) -> Number {
        integer.try_into().map_or_else(|_| Number::Wide(integer.into()), Number::Integer)
    }
}

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Value {
        let plain = match number {
            Number::Integer(integer) if i64::try_from(integer).is_ok() => {
                Some((integer as i64).into())
            }
            Number::Integer(integer) => u64::try_from(integer).ok().map(Into::into),
            Number::Wide(_) => None,
            Number::Float(float) => serde_json::Number::from_f64(float),
        };
        plain.map_or_else(|| marker(NUMBER, number.to_string()), Value::Number)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Integer(integer) => integer.fmt(f),
            Number::Wide(integer) => integer.fmt(f),
            Number::Float(float) => write!(f, "{float:?}"),
        }
    }
}
