//! The plain parts of a script, as one table of rules that follow no pointers.
//!
//! A program's own work evicts a script's tree between two actions, and walking it then misses the
//! cache at every node. A state is flat if it is a conjunction of a few modalities that only compare
//! small integers and short texts. Each of those becomes a rule of one cache line.

use super::{ActKind, Action, NO, Node, NodeId, Script, YES};
use crate::hml::expr::{Comparison, Expr};
use crate::hml::term::Term;
use crate::name::Name;
use std::num::NonZeroU64;
use std::sync::Arc;

/// An `i64` and then 0, or a packed name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word(u64, u64);

impl Word {
    #[inline(always)]
    pub fn integer(integer: i64) -> Word {
        Word(integer as u64, 0)
    }

    #[inline(always)]
    pub fn text(text: &str) -> Option<Word> {
        Name::pack(text).map(|(low, high)| Word(low, high.get()))
    }

    pub fn of(term: &Term) -> Option<Word> {
        match term {
            Term::Integer(integer) => i64::try_from(*integer).ok().map(Word::integer),
            Term::Text(Name::Short(low, high)) => Some(Word(*low, high.get())),
            _ => None,
        }
    }

    pub fn term(self) -> Term {
        match NonZeroU64::new(self.1) {
            Some(high) => Term::Text(Name::Short(self.0, high)),
            None => Term::Integer((self.0 as i64).into()),
        }
    }
}

/// How many items a message may have, with its label, and how many slots a state.
pub const ITEMS: usize = 3;
pub const SLOTS: usize = 3;
const MOST_RULES: usize = 16;
const MOST_NODES: usize = 64;

/// All that a rule reads, at the places below. Place 0 holds the integer 0.
pub type Words = [Word; 16];
type Place = u8;
pub const OWN: usize = 1;
pub const PEER: usize = 2;
pub const ITEM: usize = 3;
pub const SLOT: usize = ITEM + ITEMS;
const CONSTANT: usize = SLOT + SLOTS;

/// The length of a message that is a tuple, or 0 for a bare term.
pub type Shape = u8;

/// The index of a state's first rule.
pub type Start = u32;
pub const NOT_FLAT: Start = Start::MAX;
const OWES_NOTHING: Start = Start::MAX - 1;

#[derive(Clone, Debug, Default)]
#[repr(align(64))]
pub struct Rule {
    constants: [Word; 2],
    tests: [(Comparison, [Place; 2]); 4],
    test_count: u8,
    kind: ActKind,
    /// `None` takes any.
    shape: Option<Shape>,
    is_required: bool,
    is_last: bool,
    /// Where the slots of `next` come from.
    keeps: [Place; SLOTS],
    next: Start,
    /// The state that this is a rule of.
    pub node: NodeId,
}

impl Rule {
    /// `None` if a test would have to put texts in order.
    #[inline(always)]
    fn matches(&self, words: &mut Words) -> Option<bool> {
        words[CONSTANT..][..2].copy_from_slice(&self.constants);
        for (comparison, places) in self.tests.iter().take(self.test_count.into()) {
            let [left, right] = places.map(|place| read(words, place));
            let holds = match comparison {
                Comparison::Same | Comparison::Equal => left == right,
                Comparison::Different | Comparison::Unequal => left != right,
                _ if left.1 | right.1 != 0 => return None,
                Comparison::Less => (left.0 as i64) < right.0 as i64,
                Comparison::AtMost => left.0 as i64 <= right.0 as i64,
                Comparison::Greater => left.0 as i64 > right.0 as i64,
                Comparison::AtLeast => left.0 as i64 >= right.0 as i64,
            };
            if !holds {
                return Some(false);
            }
        }
        Some(true)
    }
}

#[inline(always)]
fn read(words: &Words, place: Place) -> Word {
    words[usize::from(place) % words.len()]
}

/// The state and slots after an event, if that is again one flat state.
#[inline(always)]
pub fn step(
    rules: &[Rule],
    kind: ActKind,
    shape: Shape,
    words: &mut Words,
) -> Option<(Start, [Word; SLOTS])> {
    let mut result = None;
    for rule in rules {
        let fits = rule.kind == kind && rule.shape.is_none_or(|wanted| wanted == shape);
        if !(fits && rule.matches(words)?) {
            if rule.is_required {
                return None;
            }
        } else if rule.next != OWES_NOTHING {
            let next = (rule.next, rule.keeps.map(|place| read(words, place)));
            if rule.next == NOT_FLAT || result.replace(next).is_some_and(|other| other != next) {
                return None;
            }
        }
        if rule.is_last {
            break;
        }
    }
    result
}

#[derive(Debug)]
pub struct Table {
    pub rules: Arc<[Rule]>,
    /// By node.
    pub starts: Vec<Start>,
}

impl Table {
    pub fn new(script: &Script) -> Table {
        let (mut rules, mut starts) = (Vec::new(), vec![NOT_FLAT; script.nodes.len()]);
        starts[YES as usize] = OWES_NOTHING;
        for (node, start) in (0..).zip(&mut starts) {
            let mut own = flatten(script, node).unwrap_or_default();
            if let Some(last) = own.last_mut() {
                last.is_last = true;
                *start = rules.len() as Start;
                rules.append(&mut own);
            }
        }
        rules.iter_mut().for_each(|rule| rule.next = starts[rule.next as usize]);
        Table { rules: rules.into(), starts }
    }
}

/// The rules of a flat state. Their `next` is still a node.
fn flatten(script: &Script, state: NodeId) -> Option<Vec<Rule>> {
    let (mut rules, mut open) = (Vec::new(), vec![state]);
    for _ in 0..MOST_NODES {
        let Some(node) = open.pop() else { return Some(rules) };
        match &script.nodes[node as usize] {
            Node::And(parts) if parts.len() <= MOST_RULES => open.extend(parts),
            Node::Max(body, _) => open.push(*body),
            Node::Modal { action, next, otherwise } if rules.len() < MOST_RULES => {
                let (kind, is_required) = (action.kind, *otherwise == NO);
                let rule = Rule { kind, is_required, next: *next, node: state, ..Rule::default() };
                let outer = (0..action.base).map(|slot| (slot < SLOTS).then_some(SLOT + slot));
                let draft = Draft { rule, constants: 0, variables: outer.collect() };
                rules.push(draft.finish(script, action)?);
            }
            _ => return None,
        }
    }
    None
}

/// A rule in the making. Each method gives `None` for what a rule cannot hold.
struct Draft {
    rule: Rule,
    constants: usize,
    /// The place of each variable in scope, by slot.
    variables: Vec<Option<usize>>,
}

impl Draft {
    fn finish(mut self, script: &Script, action: &Action) -> Option<Rule> {
        if !matches!(action.kind, ActKind::Send | ActKind::Receive) {
            return Some(self.rule);
        }
        for (pattern, place) in action.threads.iter().zip([OWN, PEER]) {
            self.pattern(pattern, place)?;
        }
        match &action.body {
            Expr::Wildcard => {}
            Expr::Tuple(items) if (1..=ITEMS).contains(&items.len()) => {
                self.rule.shape = Some(items.len() as Shape);
                items.iter().zip(ITEM..).try_for_each(|(item, place)| self.pattern(item, place))?;
            }
            bare @ Expr::Constant(_) => {
                self.rule.shape = Some(0);
                self.pattern(bare, ITEM)?;
            }
            _ => return None,
        }
        match &action.guard[..] {
            [] => {}
            [guard] => self.guard(guard)?,
            _ => return None,
        }
        let live = script.live[self.rule.next as usize];
        for slot in (0..SLOTS).filter(|slot| live >> slot & 1 == 1) {
            self.rule.keeps[slot] = self.variables[slot]? as Place;
        }
        (live >> SLOTS == 0).then_some(self.rule)
    }

    fn pattern(&mut self, pattern: &Expr, place: usize) -> Option<()> {
        match pattern {
            Expr::Wildcard => {}
            Expr::Bind => self.variables.push(Some(place)),
            _ => {
                let wanted = self.place(pattern)?;
                self.test(Comparison::Same, [place, wanted])?;
            }
        }
        Some(())
    }

    fn guard(&mut self, guard: &Expr) -> Option<()> {
        match guard {
            Expr::AndAlso(parts) => parts.iter().try_for_each(|part| self.guard(part)),
            Expr::Compare(comparison, sides) => {
                let places = [self.place(&sides[0])?, self.place(&sides[1])?];
                self.test(*comparison, places)
            }
            _ => None,
        }
    }

    fn place(&mut self, operand: &Expr) -> Option<usize> {
        match operand {
            Expr::Variable(slot) => self.variables[*slot],
            Expr::Constant(term) => {
                *self.rule.constants.get_mut(self.constants)? = Word::of(term)?;
                self.constants += 1;
                Some(CONSTANT + self.constants - 1)
            }
            _ => None,
        }
    }

    fn test(&mut self, comparison: Comparison, places: [usize; 2]) -> Option<()> {
        let test = self.rule.tests.get_mut(usize::from(self.rule.test_count))?;
        *test = (comparison, places.map(|place| place as Place));
        self.rule.test_count += 1;
        Some(())
    }
}
