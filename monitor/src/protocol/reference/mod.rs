//! The reference engine: it rewrites terms as the language's rules read.
//!
//! It runs every protocol, and is the oracle for the compiled engine. A choice is not made early,
//! so a run is in a set of states: all those that fit the actions so far.

pub(crate) mod list;
pub(crate) mod rewrite;

use super::action::{Action, Fault, Kind, Offer, Standing, Step};
use super::terms::{ChannelId, Terms};
use rewrite::{MAX_STATES, Rewrite, Sent, State};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::VecDeque, sync::Arc};

pub(crate) struct Reference {
    pub terms: Terms,
    states: Vec<State>,
    in_flight: FxHashMap<ChannelId, VecDeque<Arc<Sent>>>,
}

impl Reference {
    pub fn new(terms: Terms) -> Reference {
        Reference { states: vec![rewrite::initial(&terms)], terms, in_flight: FxHashMap::default() }
    }

    /// Takes `action` if the protocol allows it and then `gate` does.
    pub fn step(&mut self, action: &Action<'_>, gate: &mut dyn FnMut() -> bool) -> Step {
        self.try_step(action, gate).unwrap_or_else(Step::Fault)
    }

    fn try_step(
        &mut self,
        action: &Action<'_>,
        gate: &mut dyn FnMut() -> bool,
    ) -> Result<Step, Fault> {
        let message = match action.kind {
            Kind::Recv => self.in_flight.get(&action.channel).and_then(VecDeque::front).cloned(),
            _ => Some(Arc::new(Sent {
                label: action.label.map(Box::from),
                value: action.value.cloned(),
            })),
        };
        let next =
            message.as_ref().map_or(Ok(Vec::new()), |message| self.successors(action, message))?;
        let Some(message) = message.filter(|_| !next.is_empty()) else {
            return Ok(Step::Refused(self.standing()?));
        };
        if !gate() {
            return Ok(Step::Vetoed);
        }
        self.states = next;
        match action.kind {
            Kind::Send => self.in_flight.entry(action.channel).or_default().push_back(message),
            Kind::Recv => drop(self.in_flight.entry(action.channel).or_default().pop_front()),
            Kind::Sync | Kind::Close => {}
        }
        Ok(Step::Taken)
    }

    fn successors(
        &mut self,
        action: &Action<'_>,
        message: &Arc<Sent>,
    ) -> Result<Vec<State>, Fault> {
        let mut matches = |terms: &Terms, Offer { kind, pattern }: Offer, owed: Option<&Sent>| {
            if (kind, pattern.channel) != (action.kind, action.channel) {
                return Ok(false);
            }
            if let Some(owed) = owed {
                return Ok(*owed == **message);
            }
            Ok(pattern.label.is_none_or(|label| Some(&*terms.labels[label]) == action.label)
                && pattern.guard.map_or(Ok(true), |guard| terms.holds(guard, action.value))?)
        };
        let mut rewrite = Rewrite::new(&mut self.terms, message.clone(), &mut matches);
        let (mut found, mut distinct) = (Vec::new(), FxHashSet::default());
        for state in &self.states {
            rewrite.state(state, &mut found)?;
            distinct.extend(found.drain(..));
            if distinct.len() > MAX_STATES {
                return Err(rewrite::too_many_states());
            }
        }
        Ok(distinct.into_iter().collect())
    }

    pub fn standing(&mut self) -> Result<Standing, Fault> {
        let mut offers = FxHashSet::default();
        let in_flight = &self.in_flight;
        let mut note = |_: &Terms, offer: Offer, owed: Option<&Sent>| {
            let oldest = || {
                in_flight.get(&offer.pattern.channel).and_then(VecDeque::front).map(|sent| &**sent)
            };
            if owed.is_none() || owed == oldest() {
                offers.insert(offer);
            }
            Ok(false)
        };
        let mut rewrite = Rewrite::new(&mut self.terms, Arc::default(), &mut note);
        self.states.iter().try_for_each(|state| rewrite.state(state, &mut Vec::new()))?;
        let mut may_end = false;
        for state in &self.states {
            may_end |= rewrite::may_end(&mut self.terms, state)?;
        }
        Ok(Standing { offers: offers.into_iter().collect(), may_end })
    }
}
