//! What the compiled engine tells a report.

use super::Compiled;
use super::conversations::{Name, Open};
use super::edge::{RegionId, StateId};
use super::route::Action;
use crate::eval::Bindings;
use crate::explain::{Outlook, SHOWN, conversation};
use crate::expr::Expr;
use crate::terms::EachId;
use serde_json::Value;
use std::sync::Arc;

/// Where a run stands at one moment.
#[derive(Debug, Default)]
pub struct Standing {
    /// The regions that are running.
    pub(super) regions: Vec<(RegionId, StateId)>,
    /// The states whose edges are allowed now.
    pub(super) openings: Vec<StateId>,
    pub may_end: bool,
}

struct Listing<'a> {
    engine: &'a Compiled,
    only_owed: bool,
    /// The conversation of the refused action, which is then the only one listed.
    focus: Vec<(&'a EachId, &'a Name)>,
    keys: Vec<(usize, Arc<str>, Value)>,
    outlook: Outlook,
}

impl Compiled {
    /// The caller holds no lock, unless the protocol has no `each`.
    pub fn outlook(
        &self,
        standing: &Standing,
        refused: Option<&Action<'_>>,
        only_owed: bool,
    ) -> Outlook {
        let focus = refused.and_then(Action::conversation).into_iter();
        let focus = focus.flat_map(|(path, names)| path.eaches.iter().zip(names)).collect();
        let outlook = Outlook { may_end: standing.may_end, ..Outlook::default() };
        let mut listing = Listing { engine: self, only_owed, focus, keys: Vec::new(), outlook };
        let is_listed = |&&state: &&StateId| !(only_owed && self.tables.row(state).may_end);
        for &state in standing.openings.iter().filter(is_listed) {
            for each in listing.offers(state) {
                listing.each(each, Some(&self.open(each)));
            }
        }
        listing.outlook
    }
}

impl Listing<'_> {
    /// Lists the actions of `state`, and gives the `each`es that can act in it.
    fn offers(&mut self, state: StateId) -> Vec<EachId> {
        let Compiled { terms, tables, .. } = self.engine;
        let keys = self.keys.iter().map(|(depth, _, key)| (Expr::Key(*depth), key.clone()));
        let bindings = keys.fold(Bindings::EMPTY, |bindings, key| bindings.push(key));
        for &offer in tables.offers(state) {
            self.outlook.allow(terms, offer, &self.keys, &bindings);
        }
        let lanes = tables.edges(state).iter().map(|edge| edge.key.lane());
        let mut eaches: Vec<_> = lanes.filter_map(|lane| tables.lanes.each_on(lane)).collect();
        eaches.dedup();
        eaches
    }

    fn conversation(&mut self, state: StateId, nested: Option<&Vec<Open>>) {
        if self.only_owed && self.engine.tables.row(state).may_end {
            return;
        }
        for each in self.offers(state) {
            self.each(each, nested.map(|all| &all[self.engine.tables.bodies[each as usize].place]));
        }
    }

    fn each(&mut self, each: EachId, open: Option<&Open>) {
        let Compiled { terms, tables, .. } = self.engine;
        let (body, unfinished) =
            (&tables.bodies[each as usize], open.map_or(0, |it| it.unfinished));
        let start = body.states.start;
        self.outlook.open += unfinished;
        let Some(keyed) = &terms.eaches[each as usize].key else {
            let states = open.into_iter().flat_map(|open| open.counted(body));
            let start = (!self.only_owed).then_some(start);
            return states.chain(start).for_each(|state| self.conversation(state, None));
        };
        let focus = self.focus.iter().find(|focus| *focus.0 == each).map(|focus| focus.1);
        let listed: Vec<_> = match focus {
            Some(name) => vec![(name.value(), open.and_then(|open| open.get(name)))],
            None => {
                // Nested conversations would otherwise multiply the list.
                let most = if self.outlook.allowed.len() > 16 * SHOWN { 1 } else { SHOWN };
                let all = open.into_iter().flat_map(Open::named);
                let owing =
                    all.filter(|(_, open)| unfinished == 0 || !tables.row(open.state).may_end);
                owing.take(most).map(|(key, open)| (key, Some(open))).collect()
            }
        };
        for (key, open) in listed {
            self.keys.push((keyed.depth, keyed.name.clone(), key));
            if focus.is_some() {
                let keys = self.keys.iter().map(|(_, name, key)| (&**name, key));
                self.outlook.named = Some(conversation(keys));
            }
            let nested = open.and_then(|open| open.nested.as_deref());
            self.conversation(open.map_or(start, |open| open.state), nested);
            self.keys.pop();
        }
        if focus.is_none() {
            self.conversation(start, None);
        }
    }
}
