//! What the reference engine asks of a state: to take an action, or to list those it allows.

use super::index::candidates;
use super::rewrite::{Chooser, Index, Offered};
use super::state::{Conversations, Name, Runs};
use crate::action::{Fault, Kind};
use crate::eval;
use crate::explain::{Deed, Outlook, SHOWN, conversation};
use crate::expr::Expr;
use crate::source::Span;
use crate::terms::{DONE, EachId, Keyed, LabelId, Node, Offer, Terms};
use protoll_core::graph::reachable;
use serde_json::Value;
use std::sync::Arc;

/// A statement that an action matched, and which of its labels. A `close` and `_` have none.
pub type Taken = (Span, Option<Arc<str>>);

fn has_label(terms: &Terms, label: Option<LabelId>, deed: Deed<'_>) -> bool {
    label.is_none() || terms.label(label) == deed.label
}

fn named(terms: &Terms, keyed: &Keyed, deed: Deed<'_>) -> Runs {
    named_by(terms, keyed, deed).into_iter().map(|key| Some(Name::Key(key))).collect()
}

/// The keys of the conversations to which `deed` may belong. Two statements may find theirs in different places.
pub(crate) fn named_by(terms: &Terms, keyed: &Keyed, deed: Deed<'_>) -> Vec<Value> {
    let mut names = Vec::new();
    for namer in &keyed.namers {
        let fits =
            namer.is_close == (deed.kind == Kind::Close) && has_label(terms, namer.label, deed);
        let Some(indices) = fits.then(|| terms.route(namer.channel, deed.from, deed.to)).flatten()
        else {
            continue;
        };
        let key = match &namer.part {
            Some(part) => eval::part(part, deed.value).map(|key| key.into_owned()),
            None => indices.iter().find(|index| index.0 == keyed.depth).map(|index| index.1.into()),
        };
        let is_here = |key: &Value| key.as_i64().is_none_or(|key| !keyed.except.contains(&key));
        let name = key.filter(eval::is_key).filter(is_here).filter(|key| !names.contains(key));
        names.extend(name);
    }
    names
}

/// Takes one action wherever it fits.
pub(super) struct Matcher<'a> {
    pub deed: Deed<'a>,
    pub taken: Vec<Taken>,
}

impl Chooser for Matcher<'_> {
    fn takes(&mut self, offered: Offered<'_>) -> Result<bool, Fault> {
        let Offered { terms, offer: Offer { kind, pattern }, owed, bindings } = offered;
        let deed = self.deed;
        if kind != deed.kind || (owed.is_none() && !has_label(terms, pattern.label, deed)) {
            return Ok(false);
        }
        let is_bound = |&(depth, index): &(usize, i64)| {
            bindings.iter().any(|(name, key)| *name == Expr::Key(depth) && *key == index)
        };
        let route = terms.route(pattern.channel, deed.from, deed.to);
        if !route.is_some_and(|indices| indices.iter().all(is_bound)) {
            return Ok(false);
        }
        if let Some(owed) = owed {
            return Ok((owed.label.as_deref(), owed.value.as_ref()) == (deed.label, deed.value));
        }
        if let Some(guard) = pattern.guard
            && !eval::holds(&terms.guards[guard], deed.value, bindings, &terms.predicates)?
        {
            return Ok(false);
        }
        if kind != Kind::Recv {
            self.taken.push((pattern.span, pattern.label.map(|label| terms.labels[label].clone())));
        }
        Ok(true)
    }

    fn conversations(&mut self, terms: &Terms, index: &Index, all: &Conversations) -> Runs {
        match all.key(terms) {
            Some(keyed) => named(terms, keyed, self.deed),
            None => candidates(terms, index, all, self.deed),
        }
    }
}

/// Takes nothing, and notes what is allowed.
pub(super) struct Lister<'a> {
    near: Option<Deed<'a>>,
    only_owed: bool,
    /// The name of the `each` being listed at each depth.
    names: Vec<Arc<str>>,
    pub outlook: Outlook,
}

impl<'a> Lister<'a> {
    pub fn new(near: Option<Deed<'a>>, only_owed: bool) -> Self {
        Lister { near, only_owed, names: Vec::new(), outlook: Outlook::default() }
    }
}

impl Chooser for Lister<'_> {
    fn takes(&mut self, offered: Offered<'_>) -> Result<bool, Fault> {
        let Offered { terms, offer, bindings, .. } = offered;
        let mut keys = Vec::new();
        for (name, key) in bindings.iter() {
            if let Expr::Key(depth) = *name {
                keys.insert(0, (depth, self.names[depth].clone(), key.clone()));
            }
        }
        self.outlook.allow(terms, offer, &keys, bindings);
        Ok(false)
    }

    fn conversations(&mut self, terms: &Terms, _: &Index, all: &Conversations) -> Runs {
        let only_owed = self.only_owed;
        let runs = all.open.iter().filter(|(_, run)| !(only_owed && run.may_end));
        if all.term == DONE {
            return runs.map(|(name, _)| Some(name.clone())).collect();
        }
        self.outlook.open += all.unfinished;
        if let Some(keyed) = all.key(terms) {
            self.names.resize(keyed.depth + 1, keyed.name.clone());
            self.names[keyed.depth] = keyed.name.clone();
            let named = self.near.map(|deed| named(terms, keyed, deed)).unwrap_or_default();
            if let Some(Some(Name::Key(key))) = named.first() {
                let own = conversation([(&*keyed.name, key)]);
                let outer = self.outlook.named.take().filter(|_| keyed.depth > 0);
                self.outlook.named =
                    Some(outer.map_or(own.clone(), |outer| format!("{outer}, {own}")));
                return named;
            }
        }
        // Nested conversations would otherwise multiply the list.
        let most = if self.outlook.allowed.len() > 16 * SHOWN { 1 } else { SHOWN };
        let open = runs.filter(|(_, open)| !open.may_end || all.unfinished == 0);
        open.take(most)
            .map(|(name, _)| Some(name.clone()))
            .chain((!only_owed).then_some(None))
            .collect()
    }

    fn wants_only_owed(&self) -> bool {
        self.only_owed
    }
}

/// Ends the conversation of an action.
pub(super) struct Forgetter<'a> {
    deed: Deed<'a>,
    /// Those that hold its statement, and not through another.
    eaches: Vec<EachId>,
}

impl<'a> Forgetter<'a> {
    pub fn new(terms: &mut Terms, deed: Deed<'a>, over_roles: bool) -> Self {
        let mut eaches = Vec::from_iter(0..terms.eaches.len() as EachId);
        eaches.retain(|&each| {
            let each = &terms.eaches[each as usize];
            let body = (over_roles || !each.is_over_roles()).then_some(each.body);
            // An error in a call is raised if the run gets there.
            let inside = reachable(body, |term| match terms.nodes[term] {
                Node::Call(call) => Vec::from_iter(terms.body(call).ok()),
                ref node => node.parts(),
            });
            inside.into_iter().flat_map(|term| terms.nodes[term].offers()).any(|offer| {
                offer.kind != Kind::Close
                    && has_label(terms, offer.pattern.label, deed)
                    && terms.route(offer.pattern.channel, deed.from, deed.to).is_some()
            })
        });
        Forgetter { deed, eaches }
    }
}

impl Chooser for Forgetter<'_> {
    fn conversations(&mut self, terms: &Terms, _: &Index, all: &Conversations) -> Runs {
        all.key(terms).map_or_else(|| all.all_and_new(), |keyed| named(terms, keyed, self.deed))
    }

    fn forgets(&self, each: EachId) -> bool {
        self.eaches.contains(&each)
    }
}

/// Takes the first receive that is owed.
#[derive(Default)]
pub(super) struct FirstReceive {
    found: bool,
}

impl Chooser for FirstReceive {
    fn takes(&mut self, offered: Offered<'_>) -> Result<bool, Fault> {
        Ok(offered.owed.is_some() && !std::mem::replace(&mut self.found, true))
    }

    fn conversations(&mut self, _: &Terms, _: &Index, all: &Conversations) -> Runs {
        let most = if all.term == DONE { all.runs } else { SHOWN };
        all.open.iter().take(most).map(|(name, _)| Some(name.clone())).collect()
    }
}
