//! Seeded random protocols with `each`, patterns, label sets and lasting names, and actions for them.

use fastrand::Rng;
use protoll_monitor::{Message, Value};
use serde_json::json;

pub const BUFFERED: [(&str, &str); 8] = [
    ("a", "b"),
    ("b", "a"),
    ("a", "c"),
    ("c", "a"),
    ("a", "w[0]"),
    ("w[0]", "a"),
    ("a", "w[1]"),
    ("w[1]", "a"),
];
pub const RENDEZVOUS: (&str, &str) = ("b", "c");

/// Most labels have one shape, so that a random value often fits. Several fields are read without
/// building their array, and one field is read whole.
#[derive(Clone, Debug, PartialEq, Message)]
pub enum Msg {
    X(u8),
    Y(u8),
    U(u8),
    V(u8),
    K(Value),
    F(Value),
    P(Value, u8),
    Q(Value, u8),
    N(Value, u8, u8),
    #[message(label = "P")]
    Short(Value),
    #[message(label = "Q")]
    Long(Value, u8, u8),
}

/// A send, a rendezvous or a close (with no label) that a statement spells.
type Written = (&'static str, &'static str, Option<char>);

#[derive(Clone, Debug)]
pub enum Action {
    Send(Msg),
    Receive,
    Close,
}

pub struct Script {
    /// A strict protocol. It has all the roles, and `causal` may be put before it.
    pub text: String,
    written: Vec<Written>,
}

/// The `each`es around a statement.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    Counted,
    Id,
    IdAndPart,
    Worker,
    WorkerAndId,
}

impl Script {
    pub fn new(rng: &mut Rng) -> Script {
        let mut script = Script { text: String::new(), written: Vec::new() };
        let body = script.block(rng, Within::Nothing, 3);
        let cast = "a -> b: Z; c -> a: Z; each x { a -> w[x]: Z; }";
        script.text = format!("protocol main {{ choice {{ {body} }} or {{ {cast} }} }}");
        script
    }

    /// An action that some statement nearly spells, and its channel.
    pub fn action(&self, rng: &mut Rng) -> ((&'static str, &'static str), Action) {
        let (from, to, label) = self.written[rng.usize(..self.written.len())];
        let worker = ["w[0]", "w[1]"][rng.usize(..2)];
        let [from, to] = [from, to].map(|role| if role == "w[x]" { worker } else { role });
        let key = match rng.u8(..16) {
            0 => json!("1"),
            1 => [json!(1.0), json!(true), json!(u64::MAX), json!([1])][rng.usize(..4)].clone(),
            _ => json!(rng.u8(..2)),
        };
        let (number, is_misshapen) = (rng.u8(..2), rng.u8(..10) == 0);
        let message = match label {
            None => return ((from, to), Action::Close),
            Some(_) if (from, to) != RENDEZVOUS && rng.u8(..5) < 2 => {
                return ((from, to), Action::Receive);
            }
            Some('X') => Msg::X(number),
            Some('Y') => Msg::Y(number),
            Some('U') => Msg::U(number),
            Some('V') => Msg::V(number),
            Some('K') => Msg::K(key),
            Some('F') => Msg::F(json!({"id": key, "n": number})),
            Some('P') if is_misshapen => Msg::Short(key),
            Some('P') => Msg::P(key, number),
            Some('Q') if is_misshapen => Msg::Long(key, number, 0),
            Some('Q') => Msg::Q(key, number),
            Some(_) => Msg::N(key, number, rng.u8(..2)),
        };
        ((from, to), Action::Send(message))
    }

    fn block(&mut self, rng: &mut Rng, within: Within, depth: u8) -> String {
        let statements = (0..rng.usize(1..=2)).map(|_| self.statement(rng, within, depth));
        statements.collect::<Vec<_>>().join(" ")
    }

    fn statement(&mut self, rng: &mut Rng, within: Within, depth: u8) -> String {
        use Within::*;
        let Some(depth) = depth.checked_sub(1) else { return self.message(rng, within) };
        let (head, inner, joint) = match (rng.u8(..16), within) {
            (0..=3, Nothing) => ("each id", Id, None),
            (4..=5, Nothing) => ("each x", Worker, None),
            (6, Nothing) | (0, Id | Worker) if rng.bool() => {
                return self.counted(rng, within, depth);
            }
            (1..=2, Id) => ("each part", IdAndPart, None),
            (1..=3, Worker) => ("each id", WorkerAndId, None),
            (7, _) => ("repeat", within, None),
            (8, _) => ("choice", within, Some("or")),
            (9, _) => ("par", within, Some("and")),
            (10, _) => return format!("choice {{ {} }} or {{ }}", self.block(rng, within, depth)),
            _ => return self.message(rng, within),
        };
        let first = self.block(rng, inner, depth);
        let second = joint.map(|joint| format!(" {joint} {{ {} }}", self.block(rng, inner, depth)));
        format!("{head} {{ {first} }}{}", second.unwrap_or_default())
    }

    fn counted(&mut self, rng: &mut Rng, within: Within, depth: u8) -> String {
        let inner = if within == Within::Nothing { Within::Counted } else { within };
        format!("each {{ {} }}", self.block(rng, inner, depth.min(1)))
    }

    fn message(&mut self, rng: &mut Rng, within: Within) -> String {
        let (from, to) = match within {
            Within::Worker | Within::WorkerAndId => [("a", "w[x]"), ("w[x]", "a")][rng.usize(..2)],
            _ if rng.u8(..8) == 0 => RENDEZVOUS,
            // A member of the family that is also written on its own.
            _ if rng.u8(..40) == 0 => BUFFERED[4],
            _ => BUFFERED[rng.usize(..4)],
        };
        let messages: &[&str] = match within {
            Within::Nothing | Within::Worker => &["X", "Y", "X | Y", "X(v) if v > 0"],
            Within::Counted => &["U", "V", "U | V(v) if v == 0"],
            Within::Id | Within::WorkerAndId => &[
                "K(id)",
                "P(id, _)",
                "Q(id, ..)",
                "P | Q(id, _)",
                "P(id, n) if n > 0",
                "F(r) if r.id == id",
                "F(r) if id == r.id && r.n == 0",
            ],
            Within::IdAndPart => &["N(id, part, _)", "N(id, part, n) if n == part"],
        };
        let message = messages[rng.usize(..messages.len())];
        let arrow = if (from, to) == RENDEZVOUS { "<->" } else { "->" };
        let is_plain = matches!(within, Within::Nothing | Within::Worker);
        let statement = match rng.u8(..24) {
            0 if is_plain => {
                self.written.push((from, to, None));
                return format!("close {from} -> {to};");
            }
            1 if is_plain => {
                format!("{from} {arrow} {to}: X(u); {from} {arrow} {to}: Y(v) if v == u;")
            }
            2 if arrow == "->" => format!("stream {from} -> {to}: {message};"),
            _ => format!("{from} {arrow} {to}: {message};"),
        };
        let labels = statement.chars().filter(char::is_ascii_uppercase);
        self.written.extend(labels.map(|label| (from, to, Some(label))));
        statement
    }
}
