//! Formulas whose copies each concern only one role's own actions.
//!
//! `forall w: f` is *local* if every atom of `f` is `send(w, …)`, `recv(_, w, …)` or `close(w, …)`,
//! and an event at which all of them are false leaves each reachable remainder as it is. The second
//! condition is checked on the automaton, so `X` is allowed wherever it makes no such difference.

use super::automaton::{Automaton, DENSE_ATOMS, SATISFIED, State, VIOLATED, Valuation};
use super::rule::{Place, Rule};
use crate::lending::{Direction, OwnAction, Returns};
use crate::name::Name;
use crate::trace::Event;
use protoll_core::Share;
use smallvec::SmallVec;
use std::sync::Arc;

/// A formula with more subformulas or remainders than this is not explored, and so is not local.
const MOST: usize = 64;

/// A constant in an atom. The atom is false of an action that has another text there.
#[derive(Debug)]
struct Constant {
    atom: Valuation,
    /// Whether it is the label, and not the other role.
    is_label: bool,
    text: Name,
}

/// Every step of a local formula.
#[derive(Debug)]
pub(super) struct Table {
    /// The atoms about each [`Direction`].
    atoms: [Valuation; 3],
    constants: SmallVec<[Constant; 2]>,
    /// It knows every step that a run can take.
    automaton: Automaton,
}

impl Table {
    /// The table of `rule`, if that is local. Its automaton then knows every step that a run can
    /// take, so it never again grows or renumbers its states.
    pub fn new(rule: &Rule, automaton: &mut Automaton) -> Option<Table> {
        if rule.variables.len() != 1 || rule.atoms.len() > DENSE_ATOMS || rule.nodes.len() > MOST {
            return None;
        }
        let (mut atoms, mut constants) = ([0; 3], SmallVec::new());
        for (index, atom) in rule.atoms.iter().enumerate() {
            let (direction, peer, label) = match (&*atom.name.to_string(), &atom.places[..]) {
                ("send", [Place::Variable(_), to, label]) => (Direction::Send, to, label),
                ("recv", [from, Place::Variable(_), label]) => (Direction::Recv, from, label),
                ("close", [Place::Variable(_), to]) => (Direction::Close, to, &Place::Any),
                _ => return None,
            };
            let atom = 1 << index;
            atoms[direction as usize] |= atom;
            for (place, is_label) in [(peer.clone(), false), (label.clone(), true)] {
                match place {
                    Place::Any => {}
                    Place::Value(text) => constants.push(Constant { atom, is_label, text }),
                    Place::Variable(_) => return None,
                }
            }
        }
        let row = 1 << rule.atoms.len();
        let of_one_action =
            |valuation: &usize| atoms.iter().any(|own| *valuation as u8 & !own == 0);

        // A copy starts at an event that makes one of its atoms true, so it never idles at the start.
        let start = Some(automaton.start(rule)).filter(|&start| (start as usize) < MOST)?;
        let mut reached = vec![(start, false)];
        let mut done = 0;
        while let Some(&(state, may_idle)) = reached.get(done) {
            done += 1;
            for valuation in (usize::from(!may_idle)..row).filter(of_one_action) {
                let counts: Vec<u32> =
                    (0..rule.atoms.len()).map(|i| (valuation >> i & 1) as u32).collect();
                let next = automaton.explore(rule, state, &counts).ok()?;
                let too_big = next as usize >= MOST || automaton.is_crowded();
                if too_big || (valuation == 0 && next != state) {
                    return None;
                }
                if next > SATISFIED && !reached.contains(&(next, true)) {
                    reached.push((next, true));
                }
            }
        }
        Some(Table { atoms, constants, automaton: automaton.clone() })
    }
}

/// One role's copies that are undecided or still to start.
pub(super) struct LtlShare {
    pub parts: SmallVec<[Part; 1]>,
    pub events: u64,
    pub returns: Returns<LtlShare>,
}

impl Share for LtlShare {
    /// Locking is left to the whole, since a formula that is added later sees which locks are held.
    fn prepare(&mut self, event: &Event<'_>) -> bool {
        let Some(action) = OwnAction::of(event) else { return false };
        self.parts.iter_mut().all(|part| part.prepare(&action))
    }

    fn commit(&mut self, _event: &Event<'_>) {
        self.parts.iter_mut().for_each(|part| part.state = part.next);
        self.events += 1;
    }

    fn give_back(mut self: Box<Self>) {
        std::mem::take(&mut self.returns).leave(*self);
    }
}

/// One role's copy of one formula.
pub(super) struct Part {
    table: Arc<Table>,
    /// Its number in the monitor. Until the copy starts, `None`, and the state is [`VIOLATED`],
    /// whose row has no usual step.
    pub copy: Option<usize>,
    pub state: State,
    next: State,
    /// The atoms that have never been true, which the whole monitor must hear of.
    never_true: Valuation,
}

impl Part {
    pub fn new(table: &Arc<Table>, copy: Option<(usize, State)>, never_true: Valuation) -> Part {
        let state = copy.map_or(VIOLATED, |(_, state)| state);
        Part { table: table.clone(), copy: copy.map(|(id, _)| id), state, next: state, never_true }
    }

    #[inline(always)]
    fn prepare(&mut self, action: &OwnAction<'_>) -> bool {
        let Table { atoms, constants, automaton } = &*self.table;
        let mut valuation = atoms[action.direction as usize];
        for Constant { atom, is_label, text } in constants {
            let own = if *is_label { action.label } else { Some(action.peer) };
            if valuation & atom != 0 && !own.is_some_and(|own| text.is(own)) {
                valuation &= !atom;
            }
        }
        if valuation == 0 {
            self.next = self.state;
            return true;
        }
        self.next = automaton.undecided(self.state, valuation).unwrap_or(VIOLATED);
        self.next != VIOLATED && valuation & self.never_true == 0
    }
}

#[cfg(test)]
mod tests {
    use crate::Checker;
    use crate::ltl::Ltl;

    #[test]
    fn a_formula_is_local_if_the_actions_of_others_cannot_matter() {
        for (formula, local) in [
            ("forall w: G (recv(_, w, Ask) -> F send(w, boss, _))", true),
            ("forall w: G (recv(_, w, _) -> X (!recv(_, w, _) U send(w, _, _)))", true),
            ("forall w: G (close(w, _) -> G !send(w, _, _)) where w != boss", true),
            ("forall w: G (recv(_, w, _) -> X send(w, _, _))", false),
            ("forall w: G (send(_, w, _) -> F recv(_, w, _))", false),
            ("forall w: G (busy(w) -> F send(w, _, _))", false),
            ("forall v, w: G (recv(v, w, _) -> F send(w, v, _))", false),
            ("G (recv(_, a, _) -> F send(a, _, _))", false),
        ] {
            let monitor = Ltl::parse(&format!("rule: {formula};")).unwrap().monitor();
            assert_eq!(monitor.is_divisible(), local, "{formula}");
        }
    }
}
