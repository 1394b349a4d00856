//! Formulas built in Rust. A [`Formula`] holds the text that it stands for, so the two notations
//! cannot differ in meaning, limits or errors.

use super::parse::{KEYWORDS, as_operators, is_plain};
use itertools::Itertools;
use std::fmt;
use std::ops::Not;

/// How tightly a formula's outermost operator binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Implies,
    Or,
    And,
    Until,
    Unary,
}

/// An argument of an atom: a text, an integer, a variable or the wildcard.
///
/// ```
/// use protoll_monitor::property::ltl::{Arg, Formula};
///
/// let sent = Formula::atom("send", ["master".into(), Arg::var("w"), Arg::any()]);
/// assert_eq!(sent.to_string(), r#"send("master", w, _)"#);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arg {
    text: String,
    is_variable: bool,
}

impl Arg {
    /// `_`, which matches anything.
    pub fn any() -> Arg {
        Arg { text: "_".to_owned(), is_variable: false }
    }

    /// A variable. The formula that holds it is checked for all its values.
    pub fn var(name: &str) -> Arg {
        Arg { text: identifier(name), is_variable: true }
    }
}

impl From<&str> for Arg {
    fn from(text: &str) -> Arg {
        Arg { text: quoted(text), is_variable: false }
    }
}

impl From<i64> for Arg {
    fn from(integer: i64) -> Arg {
        Arg { text: integer.to_string(), is_variable: false }
    }
}

/// An LTL formula. `!` negates it, and it displays in the text syntax.
///
/// ```
/// use protoll_monitor::property::ltl::{Formula, Ltl};
///
/// let clash = Formula::atom("set", [0.into()]).and(Formula::atom("value", [42.into()]));
/// let safe = (!clash).always();
/// assert_eq!(safe.to_string(), "G !(set(0) && value(42))");
/// let monitor = Ltl::from_formulas([("safe", safe)])?.monitor();
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Formula {
    text: String,
    binding: Binding,
    variables: Vec<String>,
    distinct: Vec<String>,
}

impl Formula {
    /// `true` or `false`.
    pub fn constant(value: bool) -> Formula {
        Formula::leaf(value.to_string(), Vec::new())
    }

    /// A proposition, or one of `send`, `recv`, `sync`, `close` and `holds`.
    pub fn atom(name: &str, args: impl IntoIterator<Item = Arg>) -> Formula {
        let args: Vec<Arg> = args.into_iter().collect();
        let is_ambiguous = as_operators(name, |_| true).is_some();
        let mut text = if is_ambiguous { quoted(name) } else { identifier(name) };
        if !args.is_empty() {
            text += &format!("({})", args.iter().map(|arg| &arg.text).format(", "));
        }
        let variables = args.into_iter().filter(|arg| arg.is_variable).map(|arg| arg.text);
        Formula::leaf(text, variables.collect())
    }

    /// `self && other`.
    pub fn and(self, other: Formula) -> Formula {
        self.infix("&&", other, Binding::And, [Binding::And, Binding::And])
    }

    /// `self || other`.
    pub fn or(self, other: Formula) -> Formula {
        self.infix("||", other, Binding::Or, [Binding::Or, Binding::Or])
    }

    /// `self -> other`.
    pub fn implies(self, other: Formula) -> Formula {
        self.infix("->", other, Binding::Implies, [Binding::Or, Binding::Implies])
    }

    /// `self U other`: `other` comes, and `self` holds at every event before it.
    pub fn until(self, other: Formula) -> Formula {
        self.infix("U", other, Binding::Until, [Binding::Unary, Binding::Until])
    }

    /// `self R other`: `other` holds up to and including the first `self`, or for ever.
    pub fn releases(self, other: Formula) -> Formula {
        self.infix("R", other, Binding::Until, [Binding::Unary, Binding::Until])
    }

    /// `X self`: it holds at the next event.
    pub fn next(self) -> Formula {
        self.prefix("X ")
    }

    /// `F self`: it holds at this event or a later one.
    pub fn eventually(self) -> Formula {
        self.prefix("F ")
    }

    /// `G self`: it holds at this event and all later ones.
    pub fn always(self) -> Formula {
        self.prefix("G ")
    }

    /// Adds `left != right` to the `where` clause of the whole named formula.
    pub fn distinct(mut self, left: Arg, right: Arg) -> Formula {
        self.distinct.push(format!("{} != {}", left.text, right.text));
        self.variables.extend([left, right].into_iter().filter(|a| a.is_variable).map(|a| a.text));
        self
    }

    /// One line of an `.ltl` file.
    pub(super) fn rule(self, name: &str) -> String {
        let mut line = format!("{}: ", identifier(name));
        if !self.variables.is_empty() {
            line.extend(["forall ", &self.variables.iter().sorted().dedup().join(", "), ": "]);
        }
        line += &self.text;
        if !self.distinct.is_empty() {
            line.extend([" where ", &self.distinct.join(" && ")]);
        }
        line + ";\n"
    }

    fn leaf(text: String, variables: Vec<String>) -> Formula {
        Formula { text, binding: Binding::Unary, variables, distinct: Vec::new() }
    }

    fn binding_at_least(mut self, binding: Binding) -> Formula {
        if self.binding < binding {
            self.text = format!("({})", self.text);
        }
        self
    }

    fn prefix(self, operator: &str) -> Formula {
        let mut formula = self.binding_at_least(Binding::Unary);
        formula.text.insert_str(0, operator);
        Formula { binding: Binding::Unary, ..formula }
    }

    fn infix(self, operator: &str, other: Formula, own: Binding, sides: [Binding; 2]) -> Formula {
        let (mut left, right) = (self.binding_at_least(sides[0]), other.binding_at_least(sides[1]));
        left.text.extend([" ", operator, " ", &right.text]);
        left.variables.extend(right.variables);
        left.distinct.extend(right.distinct);
        Formula { binding: own, ..left }
    }
}

impl Not for Formula {
    type Output = Formula;

    fn not(self) -> Formula {
        self.prefix("!")
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Anything but a name is quoted, so that the parser refuses it and does not read it as operators.
fn identifier(name: &str) -> String {
    if is_plain(name) && !KEYWORDS.contains(&name) { name.to_owned() } else { quoted(name) }
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
