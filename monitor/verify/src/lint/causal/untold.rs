//! Untold choices: runs that keep to every view, and still fit no run of the whole protocol.
//!
//! Either a role acts as in one branch while another is in a second, or all roles may stop while
//! the branch that one of them took still owes an action.

use super::explore::{Explorer, Stray};
use crate::lint::FaultKind;
use crate::lint::faults::{Found, Worded};
use crate::lint::graph::{Edge, actors};
use crate::protocol::action::{Kind, Offer};
use crate::protocol::explain::Deed;
use crate::protocol::terms::RoleId;
use rustc_hash::FxHashSet;

/// The most runs that are looked at, shortest first. Most are reorderings of a few.
const MAX_RUNS: usize = 2000;

struct Untold {
    state: usize,
    offer: Offer,
    /// `None` if the fault is to stop without taking `offer`.
    stray: Option<Stray>,
    /// The action of another role that decided for the other branch.
    rival: Option<Edge>,
    /// The length of the run, and whether the protocol lets the role begin the branch.
    rank: (usize, bool),
}

/// One fault for each pair of roles that can disagree, and each statement.
pub(super) fn search(explorer: &mut Explorer) -> Vec<Found> {
    let strays: Vec<Stray> = explorer.strays.iter().take(MAX_RUNS).copied().collect();
    let mut all: Vec<Untold> = strays.into_iter().map(|stray| explorer.acting(stray)).collect();
    let rests = explorer.rests.clone();
    all.extend(rests.into_iter().filter_map(|state| explorer.stopping(state)).take(MAX_RUNS));
    all.sort_by_key(|untold| untold.rank);
    let (mut pairs, mut spans) = (FxHashSet::default(), FxHashSet::default());
    all.retain(|untold| {
        let role =
            actors(&explorer.graph.terms, (untold.offer.kind, untold.offer.pattern.channel))[0];
        let other = untold.rival.map_or(role, |rival| explorer.role_of(&rival));
        pairs.insert((role.min(other), role.max(other))) && spans.insert(untold.offer.pattern.span)
    });
    all.iter().map(|untold| Found::Worded(explorer.untold(untold))).collect()
}

impl Explorer {
    fn role_of(&self, edge: &Edge) -> RoleId {
        actors(&self.graph.terms, self.graph.sort_of(edge))[0]
    }

    fn acting(&mut self, stray @ Stray { state, action, pattern }: Stray) -> Untold {
        let (run, roles) = (self.graph.run_to(state), action.roles(&self.graph));
        let offer = Offer { kind: action.kind, pattern };
        let mut untold =
            Untold { state, offer, stray: Some(stray), rival: None, rank: (run.len() + 1, true) };
        for edge in run.iter().rev() {
            let whole = self.situations[edge.source].whole;
            let Some(whole) = whole.filter(|_| !roles.contains(&self.role_of(edge))) else { break };
            if self.derivatives.after(whole, action, &self.graph).is_some() {
                untold.rival = Some(*edge);
                untold.rank.1 = self.derivatives.offers(whole).contains(&offer);
                break;
            }
        }
        untold
    }

    fn stopping(&mut self, state: usize) -> Option<Untold> {
        let whole = self.situations[state].whole.filter(|_| self.graph.vertices[state].may_end)?;
        if self.derivatives.parts.facts(whole).may_end {
            return None;
        }
        // Of the actions that could come next, one that is owed stands latest in the file.
        let offer = *self.derivatives.offers(whole).iter().max_by_key(|it| it.pattern.span)?;
        let run = self.graph.run_to(state);
        let rival = run.iter().rfind(|edge| self.graph.letters[edge.letter].kind != Kind::Recv);
        Some(Untold { state, offer, stray: None, rival: rival.copied(), rank: (run.len(), false) })
    }

    fn untold(&self, &Untold { state, offer, stray, rival, .. }: &Untold) -> Worded {
        let last = stray.map(|stray| self.letter(stray.action));
        let deed =
            last.as_ref().map_or(Deed::of(&self.graph.terms, offer), |it| self.graph.deed(it));
        let (role, phrase) = (deed.role(), deed.phrase());
        let (outcome, label) = match stray {
            Some(_) => {
                (format!("may {phrase} in the wrong one"), format!("{role} may still do this"))
            }
            None => {
                (format!("may stop when it has to {phrase}"), format!("{role} may leave this out"))
            }
        };
        let mut marks = vec![(offer.pattern.span, label)];
        if let Some(rival) = rival.filter(|rival| rival.pattern.span != offer.pattern.span) {
            let other = self.graph.deed(&self.graph.letters[rival.letter]).role();
            marks.push((rival.pattern.span, format!("after {other} did this")));
        }
        let mut notes = vec![format!(
            "let one role choose, and send {role} a message that tells it the branch"
        )];
        let closes = |edge: Edge| self.graph.letters[edge.letter].kind == Kind::Close;
        if offer.kind == Kind::Close || rival.is_some_and(closes) {
            notes.push("a close is not in its receiver's view, so it tells nothing".to_owned());
        }
        let message = format!("{role} is not told which branch was taken, and {outcome}");
        Worded { kind: FaultKind::UntoldChoice, message, marks, notes, state, last }
    }
}
