//! Expressions, in guards and wherever a statement takes a number, a role or a label.

use protoll_core::value::{Arithmetic, heap_bytes};
use serde_json::Value;

pub type BinderId = usize;

pub struct Binder {
    pub name: String,
    /// Whether a later guard uses it.
    pub used: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// Names of roles and labels are strings.
    Const(Value),
    /// A parameter or an index, by its slot in the environment.
    Slot(usize),
    /// The value of the message that a guard judges.
    Message,
    /// The name of a conversation, by how many named `each`es enclose its own.
    Key(usize),
    /// A name that an earlier message bound.
    Name(BinderId),
    /// An element of an array or a field of an object.
    Part(Box<Expr>, Box<Expr>),
    /// Whether the message's value is an array of this length, or of at least that.
    Shape {
        length: usize,
        exact: bool,
    },
    /// Whether a value is the key of a conversation. Unlike `==`, it tells `1.0` from `1`.
    Same(Box<Expr>, Box<Expr>),
    /// A member of a family of roles.
    Member(Box<Expr>, Vec<Expr>),
    Not(Box<Expr>),
    /// Operators of one precedence, from the left. It is flat so that a long sum is not deep.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Predicate(String, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Arithmetic(Arithmetic),
}

impl Expr {
    /// The expressions directly inside it.
    pub fn parts(&self) -> Vec<&Expr> {
        match self {
            Expr::Const(_) | Expr::Slot(_) | Expr::Message | Expr::Shape { .. } => Vec::new(),
            Expr::Key(_) | Expr::Name(_) => Vec::new(),
            Expr::Not(inner) => vec![inner],
            Expr::Part(left, right) | Expr::Same(left, right) => vec![left, right],
            Expr::Member(family, indices) => [&**family].into_iter().chain(indices).collect(),
            Expr::Chain(first, rest) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, expr)| expr)).collect()
            }
            Expr::Predicate(_, args) => args.iter().collect(),
        }
    }

    /// Whether `test` holds for it or for anything inside it.
    pub fn mentions(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.parts().into_iter().any(|part| part.mentions(test))
    }

    /// The parts that `&&` joins, or else the whole.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match self {
            Expr::Chain(_, rest) if rest[0].0 == Operator::And => {
                self.parts().into_iter().flat_map(Expr::conjuncts).collect()
            }
            _ => vec![self],
        }
    }

    /// Whether it is a test that a pattern makes, or that names a conversation.
    pub fn is_pattern(&self) -> bool {
        matches!(self, Expr::Shape { .. } | Expr::Same(..))
    }

    /// Joins `parts` with `&&`.
    pub fn all(parts: impl IntoIterator<Item = Expr>) -> Option<Expr> {
        let mut parts = parts.into_iter();
        let first = parts.next()?;
        let rest: Vec<_> = parts.map(|part| (Operator::And, part)).collect();
        Some(if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) })
    }

    /// The bytes of the values that it mentions, and `per_node` more for each of its parts.
    pub fn bytes(&self, slots: &[Value], per_node: usize) -> usize {
        let own = match self {
            Expr::Const(value) => heap_bytes(value),
            Expr::Slot(slot) => heap_bytes(&slots[*slot]),
            Expr::Predicate(name, _) => name.len(),
            _ => 0,
        };
        per_node + own + self.parts().iter().map(|part| part.bytes(slots, per_node)).sum::<usize>()
    }

    /// The same expression with each slot replaced by its value, and each key that has one.
    pub fn close_over(&self, slots: &[Value], keys: &[Option<i64>]) -> Expr {
        self.substitute(&|part| match *part {
            Expr::Slot(slot) => Some(slots[slot].clone()),
            Expr::Key(depth) => keys[depth].map(Value::from),
            _ => None,
        })
    }

    /// The same expression with each variable replaced by its value, if `value_of` gives one.
    pub fn substitute(&self, value_of: &impl Fn(&Expr) -> Option<Value>) -> Expr {
        let one = |expr: &Expr| Box::new(expr.substitute(value_of));
        let all = |exprs: &[Expr]| exprs.iter().map(|expr| expr.substitute(value_of)).collect();
        match self {
            Expr::Slot(_) | Expr::Key(_) | Expr::Name(_) => {
                value_of(self).map_or_else(|| self.clone(), Expr::Const)
            }
            Expr::Const(_) | Expr::Message | Expr::Shape { .. } => self.clone(),
            Expr::Part(whole, index) => Expr::Part(one(whole), one(index)),
            Expr::Same(value, key) => Expr::Same(one(value), one(key)),
            Expr::Member(family, indices) => Expr::Member(one(family), all(indices)),
            Expr::Not(inner) => Expr::Not(one(inner)),
            Expr::Chain(first, rest) => {
                Expr::Chain(one(first), rest.iter().map(|(op, expr)| (*op, *one(expr))).collect())
            }
            Expr::Predicate(name, args) => Expr::Predicate(name.clone(), all(args)),
        }
    }
}
