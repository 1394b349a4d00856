//! Exact rationals that stay in two machine words for as long as they fit.
//!
//! Invariant: a value has one representation (lowest terms, and `Big` only when `Small` cannot
//! hold it), so derived equality and hashing are right.

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive};
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::{fmt, sync::Arc};

/// The most digits in a number as written, and the largest exponent.
pub(crate) const MAX_DIGITS: usize = 100;
const NANOS_PER_MILLI: i64 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Number {
    Small(i64, i64),
    Big(Arc<BigRational>),
}

use Number::{Big, Small};

impl Number {
    pub const ZERO: Number = Small(0, 1);
    pub const ONE: Number = Small(1, 1);

    fn ratio(mut above: i128, mut below: i128) -> Number {
        if below != 1 {
            let divisor = above.gcd(&below) * below.signum();
            (above, below) = (above / divisor, below / divisor);
        }
        match (i64::try_from(above), i64::try_from(below)) {
            (Ok(above), Ok(below)) => Small(above, below),
            _ => Big(Arc::new(BigRational::new_raw(above.into(), below.into()))),
        }
    }

    fn narrowed(value: BigRational) -> Number {
        match (value.numer().to_i64(), value.denom().to_i64()) {
            (Some(above), Some(below)) => Small(above, below),
            _ => Big(Arc::new(value)),
        }
    }

    fn widened(&self) -> BigRational {
        match self {
            Small(above, below) => BigRational::new_raw((*above).into(), (*below).into()),
            Big(value) => (**value).clone(),
        }
    }

    /// Reads a token of `Cursor::number`. `None` past [`MAX_DIGITS`].
    pub fn parse(token: &str) -> Option<Number> {
        let (digits, exponent) = token.split_once(['e', 'E']).unwrap_or((token, "0"));
        let exponent: i32 = exponent.parse().ok()?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if whole.len() + fraction.len() > MAX_DIGITS || exponent.unsigned_abs() > MAX_DIGITS as u32
        {
            return None;
        }
        let digits: BigInt = format!("{whole}{fraction}").parse().ok()?;
        let scale = BigRational::from_integer(10.into()).pow(exponent - fraction.len() as i32);
        Some(Number::narrowed(scale * digits))
    }

    /// So many nanoseconds, in milliseconds.
    pub fn from_nanos(nanos: u64) -> Number {
        Number::ratio(nanos.into(), NANOS_PER_MILLI.into())
    }

    /// These milliseconds, in nanoseconds.
    pub fn in_nanos(&self) -> Number {
        self * &Number::from(NANOS_PER_MILLI)
    }

    pub fn sign(&self) -> Ordering {
        match self {
            Small(above, _) => above.cmp(&0),
            Big(value) if value.is_negative() => Ordering::Less,
            Big(_) => Ordering::Greater,
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Small(0, _))
    }

    pub fn abs(&self) -> Number {
        if self.sign().is_lt() { -self } else { self.clone() }
    }

    pub fn floor(&self) -> Number {
        match self {
            Small(above, below) => Small(above.div_euclid(*below), 1),
            Big(value) => Number::narrowed(value.floor()),
        }
    }

    pub fn denominator(&self) -> Number {
        Number::narrowed(self.widened().denom().clone().into())
    }

    /// The greatest integer below this number, or equal to it unless `strict`. It is clamped to
    /// ±2¹¹⁰, which no sum of durations reaches.
    pub fn integer_below(&self, strict: bool) -> i128 {
        const FAR: i128 = 1 << 110;
        let floor = self.floor();
        let value = match &floor {
            Small(value, _) => i128::from(*value),
            Big(value) => value.numer().to_i128().unwrap_or(FAR * self.sign() as i128),
        };
        value.clamp(-FAR, FAR) - i128::from(strict && floor == *self)
    }

    /// Machine words in the representation, by which long numbers are charged for.
    pub fn words(&self) -> usize {
        match self {
            Small(..) => 1,
            Big(value) => 8 + (value.numer().bits() + value.denom().bits()) as usize / 16,
        }
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Number {
        Small(value, 1)
    }
}

impl Default for Number {
    fn default() -> Number {
        Number::ZERO
    }
}

/// Each operator on a/b and c/d. No product or sum of two such products overflows an `i128`,
/// because denominators are positive.
macro_rules! operator {
    ($name:ident, $method:ident, |$a:ident, $b:ident, $c:ident, $d:ident| $above:expr, $below:expr) => {
        impl $name for &Number {
            type Output = Number;

            fn $method(self, other: &Number) -> Number {
                let (&Small($a, $b), &Small($c, $d)) = (self, other) else {
                    return Number::narrowed(self.widened().$method(other.widened()));
                };
                let ($a, $b, $c, $d) = ($a as i128, $b as i128, $c as i128, $d as i128);
                Number::ratio($above, $below)
            }
        }
    };
}

operator!(Add, add, |a, b, c, d| a * d + c * b, b * d);
operator!(Sub, sub, |a, b, c, d| a * d - c * b, b * d);
operator!(Mul, mul, |a, b, c, d| a * c, b * d);
operator!(Div, div, |a, b, c, d| a * d, b * c);

impl Neg for &Number {
    type Output = Number;

    fn neg(self) -> Number {
        &Number::ZERO - self
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Number) -> Ordering {
        match (self, other) {
            (&Small(a, b), &Small(c, d)) => (a as i128 * d as i128).cmp(&(c as i128 * b as i128)),
            _ => self.widened().cmp(&other.widened()),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A decimal where one is exact, and otherwise a fraction such as `1/3`.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.widened();
        if value.denom().is_one() {
            return write!(f, "{value}");
        }
        let places = value.denom().bits() as usize;
        let scaled = value.abs() * BigInt::from(10).pow(places as u32);
        if !scaled.is_integer() {
            return write!(f, "{value}");
        }
        let digits = format!("{:0>width$}", scaled.numer().to_string(), width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let sign = if value.is_negative() { "-" } else { "" };
        write!(f, "{sign}{whole}.{}", fraction.trim_end_matches('0'))
    }
}
