//! Formulas whose copies each concern only one role's own actions.
//!
//! `forall w: f` is *local* if every atom of `f` is `send(w, …)`, `recv(_, w, …)` or `close(w, …)`,
//! and an event at which all of them are false leaves each reachable remainder as it is. The second
//! condition is checked on the automaton, so `X` is allowed wherever it makes no such difference.

use super::automaton::{Automaton, DENSE_ATOMS, SATISFIED, State, VIOLATED};
use super::rule::{Atom, Place, Rule};
use crate::lending::{Kind, OwnAction};
use crate::name::Name;
use smallvec::SmallVec;
use std::sync::Arc;

/// A formula with more subformulas or remainders than this is not explored, and so is not local.
const MOST: usize = 64;

/// An atom about the role's own action. `None` matches anything.
#[derive(Debug)]
struct OwnAtom {
    kind: Kind,
    peer: Option<Name>,
    label: Option<Name>,
}

impl OwnAtom {
    fn new(atom: &Atom) -> Option<OwnAtom> {
        let (kind, peer, label) = match (&*atom.name.to_string(), &atom.places[..]) {
            ("send", [Place::Variable(_), to, label]) => (Kind::Send, to, label),
            ("recv", [from, Place::Variable(_), label]) => (Kind::Recv, from, label),
            ("close", [Place::Variable(_), to]) => (Kind::Close, to, &Place::Any),
            _ => return None,
        };
        let constant = |place: &Place| match place {
            Place::Variable(_) => None,
            _ => Some(place.value(&[]).cloned()),
        };
        Some(OwnAtom { kind, peer: constant(peer)?, label: constant(label)? })
    }

    #[inline(always)]
    fn holds(&self, action: &OwnAction<'_>) -> bool {
        self.kind == action.kind
            && self.peer.as_ref().is_none_or(|peer| peer.is(action.peer))
            && self.label.as_ref().is_none_or(|own| action.label.is_some_and(|label| own.is(label)))
    }
}

/// Every step of a local formula, with the states numbered as in its automaton.
#[derive(Debug)]
pub(super) struct Table {
    atoms: SmallVec<[OwnAtom; 4]>,
    /// A row for each state and a column for each valuation. [`VIOLATED`] also fills the gaps.
    steps: Vec<u8>,
}

impl Table {
    /// The table of `rule`, if that is local. Its automaton then knows every step that a run can
    /// take, so it never again grows or renumbers its states.
    pub fn new(rule: &Rule, automaton: &mut Automaton) -> Option<Table> {
        if rule.variables.len() != 1 || rule.atoms.len() > DENSE_ATOMS || rule.nodes.len() > MOST {
            return None;
        }
        let atoms: SmallVec<[_; 4]> = rule.atoms.iter().map(OwnAtom::new).collect::<Option<_>>()?;
        let row = 1 << atoms.len();
        let of_one_kind = |valuation: &usize| {
            let mut kinds =
                (0..atoms.len()).filter(|i| valuation >> i & 1 == 1).map(|i| atoms[i].kind);
            kinds.next().is_none_or(|first| kinds.all(|kind| kind == first))
        };

        let mut steps = vec![VIOLATED as u8; MOST * row];
        // A copy starts at an event that makes one of its atoms true, so it never idles at the start.
        let start = Some(automaton.start(rule)).filter(|&start| (start as usize) < MOST)?;
        let mut reached = vec![(start, false)];
        let mut done = 0;
        while let Some(&(state, may_idle)) = reached.get(done) {
            done += 1;
            for valuation in (usize::from(!may_idle)..row).filter(of_one_kind) {
                let counts: Vec<u32> =
                    (0..atoms.len()).map(|i| (valuation >> i & 1) as u32).collect();
                let next = automaton.explore(rule, state, &counts).ok()?;
                let too_big = next as usize >= MOST || automaton.is_crowded();
                if too_big || (valuation == 0 && next != state) {
                    return None;
                }
                steps[state as usize * row + valuation] = next as u8;
                if next > SATISFIED && !reached.contains(&(next, true)) {
                    reached.push((next, true));
                }
            }
        }
        Some(Table { atoms, steps })
    }
}

/// One role's copy of one formula.
pub(super) struct Part {
    table: Arc<Table>,
    /// Its number in the monitor. Until the copy starts, `None`, and the state is [`VIOLATED`],
    /// whose row has no usual step.
    pub copy: Option<usize>,
    pub state: State,
    pub next: State,
    /// The atoms that have never been true, which the whole monitor must hear of.
    never_true: usize,
}

impl Part {
    pub fn new(table: &Arc<Table>, copy: Option<(usize, State)>, never_true: usize) -> Part {
        let state = copy.map_or(VIOLATED, |(_, state)| state);
        Part { table: table.clone(), copy: copy.map(|(id, _)| id), state, next: state, never_true }
    }

    #[inline(always)]
    pub fn prepare(&mut self, action: &OwnAction<'_>) -> bool {
        let Table { atoms, steps } = &*self.table;
        let valuation =
            atoms.iter().rfold(0, |bits, atom| bits << 1 | usize::from(atom.holds(action)));
        if valuation == 0 {
            self.next = self.state;
            return true;
        }
        self.next = steps[(self.state as usize) << atoms.len() | valuation].into();
        self.next > SATISFIED && valuation & self.never_true == 0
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
