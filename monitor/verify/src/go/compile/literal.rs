//! Literals.

use super::types::{FLOAT, INT, MAX_DATA, MAX_WIDTH, STRING, Type, UNSEEN};
use super::{Compiler, Val};
use crate::go::code::{Op, Operand, Ty};
use crate::go::value::Value;
use gosyn::ast::{BasicLit, CompositeLit, Element, Expression as E, LiteralValue};
use gosyn::token::LitKind;

impl<'a> Compiler<'a> {
    pub(super) fn basic_literal(&mut self, literal: &BasicLit) -> Val {
        let text = literal.value.as_str();
        let inner = text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
        let (value, ty) = match literal.kind {
            LitKind::Integer => (integer(text).map(Value::Int), INT),
            LitKind::Char => {
                let rune = unescape(inner).and_then(|text| text.chars().next());
                let ty = self.types.predeclared("rune", false).unwrap_or(INT);
                (rune.map(|rune| Value::Int(rune as i64)), ty)
            }
            LitKind::String if text.starts_with('`') => {
                (Some(self.text(inner.replace('\r', ""))), STRING)
            }
            LitKind::String => (unescape(inner).map(|text| self.text(text)), STRING),
            // A whole number such as `1e3` often stands where an integer is wanted.
            _ => {
                let whole = text.parse::<f64>().ok().filter(|n| n.fract() == 0.0 && *n <= 1e7);
                (whole.map(|n| Value::Int(n as i64)), FLOAT)
            }
        };
        Val { untyped: true, ..Val::constant(value.unwrap_or(Value::UNKNOWN), ty) }
    }

    pub(super) fn composite(&mut self, literal: &'a CompositeLit) -> Val {
        let ty = match &*literal.typ {
            E::TypeArray(array) if matches!(*array.len, E::Ellipsis(_)) => {
                let len = length(&self.positions(&literal.val));
                let of = self.resolve(&array.typ);
                self.types.list.add(Type::Array(len, of))
            }
            ty => self.resolve(ty),
        };
        self.braces(&literal.val, ty)
    }

    /// Where each element of a list goes.
    fn positions(&mut self, literal: &'a LiteralValue) -> Vec<usize> {
        let mut next = 0_usize;
        let position = |key: &'a Option<Element>| {
            if let Some(Element::Expr(key)) = key {
                let at = self.fold(key).integer();
                next = at.and_then(|at| at.try_into().ok()).unwrap_or(usize::MAX);
            }
            let here = next;
            next = next.saturating_add(1);
            here
        };
        literal.values.iter().map(|element| &element.key).map(position).collect()
    }

    fn item(&mut self, element: &'a Element, ty: Ty, name: &str) -> Operand {
        let value = match (element, self.shape(ty)) {
            (Element::Expr(expression), _) => self.value_for(expression, name),
            (Element::LitValue(inner), Type::Pointer(to)) => {
                let value = self.braces(inner, to);
                self.address(value.into())
            }
            (Element::LitValue(inner), _) => self.braces(inner, ty),
        };
        self.coerce(value, ty).op
    }

    fn braces(&mut self, literal: &'a LiteralValue, ty: Ty) -> Val {
        let top = self.builder().top;
        let (op, parts) = match self.underlying(ty) {
            Type::Struct(fields) => {
                let mut given = vec![None; fields.len()];
                for (position, element) in literal.values.iter().enumerate() {
                    let index = match &element.key {
                        Some(Element::Expr(E::Ident(key))) => {
                            fields.iter().position(|field| field.name == key.name)
                        }
                        _ => Some(position).filter(|&position| position < fields.len()),
                    };
                    let (ty, name) =
                        index.map_or((UNSEEN, ""), |at| (fields[at].ty, fields[at].name));
                    let value = self.item(&element.val, ty, name);
                    match index {
                        Some(index) => given[index] = Some(value),
                        None => self.leak(value),
                    }
                }
                let types: Vec<Ty> = fields.iter().map(|field| field.ty).collect();
                let parts = self.or_zero(given, &types);
                (Op::Pack(types.into_iter().map(|ty| self.width(ty)).collect()), parts)
            }
            shape @ (Type::Slice(of) | Type::Array(_, of)) => {
                let (positions, width) = (self.positions(literal), self.width(of));
                let needed = length(&positions);
                let len = if let Type::Array(len, _) = shape { len } else { needed };
                let most = if self.is_data(of) { MAX_DATA } else { MAX_WIDTH };
                if needed > len || len > most || len * width as usize > MAX_WIDTH {
                    return self.unfollowed(literal, ty, of);
                }
                let mut given = vec![None; len];
                for (element, position) in literal.values.iter().zip(positions) {
                    given[position] = Some(self.item(&element.val, of, ""));
                }
                let op = if let Type::Slice(_) = shape {
                    Op::List(width)
                } else {
                    Op::Pack(vec![width; len].into())
                };
                (op, self.or_zero(given, &vec![of; len]))
            }
            Type::Map(key, of) if literal.values.len() <= MAX_DATA => {
                let data = self.is_data(key) && self.is_data(of);
                let map = self.compute(Op::MakeMap { data }, []);
                for element in &literal.values {
                    let Some(given) = &element.key else { continue };
                    let key = self.item(given, key, "");
                    let value = self.item(&element.val, of, "");
                    self.emit(Op::Insert, [map, key, value], []);
                    self.builder().top = top + 1;
                }
                return Val::new(map, ty);
            }
            _ => match self.shape(ty) {
                Type::Array(_, of) | Type::Map(_, of) => return self.unfollowed(literal, ty, of),
                _ => return self.unfollowed(literal, ty, UNSEEN),
            },
        };
        // The parts are read before the result is written, so their registers are free for it.
        self.builder().top = top;
        Val::new(self.compute(op, parts), ty)
    }

    fn or_zero(&mut self, given: Vec<Option<Operand>>, types: &[Ty]) -> Vec<Operand> {
        let parts = given.into_iter().zip(types);
        parts.map(|(given, &ty)| given.unwrap_or_else(|| self.zero(ty).op)).collect()
    }

    /// A literal that is too large, or of an unseen type. Its elements go out of view.
    fn unfollowed(&mut self, literal: &'a LiteralValue, ty: Ty, of: Ty) -> Val {
        let (top, data) = (self.builder().top, self.is_data(of));
        for element in &literal.values {
            let value = self.item(&element.val, of, "");
            if !data {
                self.leak(value);
            }
            self.builder().top = top;
        }
        let is_long_list = data && matches!(self.shape(ty), Type::Slice(_));
        Val::constant(if is_long_list { Value::UNCOUNTED } else { Value::NON_NIL }, ty)
    }
}

/// The least length of a list that has these positions.
fn length(positions: &[usize]) -> usize {
    positions.iter().max().map_or(0, |last| last.saturating_add(1))
}

fn integer(text: &str) -> Option<i64> {
    let text = text.replace('_', "").to_lowercase();
    let prefixes = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)];
    prefixes.into_iter().find_map(|(prefix, radix)| {
        let digits = text.strip_prefix(prefix).filter(|digits| !digits.is_empty())?;
        Some(i64::from_str_radix(digits, radix).ok())
    })?
}

/// The text between quotes. `None` if it has a numeric escape, which makes it unknown data.
fn unescape(quoted: &str) -> Option<String> {
    let (mut text, mut chars) = (String::new(), quoted.chars());
    while let Some(c) = chars.next() {
        text.push(match c {
            '\\' => b"\x07\x08\x0c\n\r\t\x0b\\'\""["abfnrtv\\'\"".find(chars.next()?)?].into(),
            c => c,
        });
    }
    Some(text)
}
