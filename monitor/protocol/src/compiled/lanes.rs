//! Divides the actions of a protocol into lanes, which are what regions and conversations own.
//!
//! A lane is a whole channel, unless that is *split*: then each of its labels has one, and so has
//! its `close`. That lets heartbeats and requests on one channel run in different regions. An
//! `each` has a lane too, on which the automaton around it learns that a conversation has acted.

use super::edge::{CLOSE, LaneId};
use super::obstacle::Obstacle;
use crate::action::Kind;
use crate::terms::{ChannelId, EachId, LabelId, Node, OTHER_LABEL, Offer, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

/// Where everything stands in a protocol.
#[derive(Default)]
pub(super) struct Survey {
    /// Each action, with the innermost `each` around it.
    pub actions: Vec<(Offer, Option<EachId>)>,
    /// Each `each` that can be reached, with the one around it.
    pub eaches: FxHashMap<EachId, Option<EachId>>,
    /// Those that a run can enter more than once.
    pub repeated: FxHashSet<EachId>,
    /// The actions of each stream.
    streams: Vec<Arc<[Offer]>>,
}

impl Survey {
    pub fn new(terms: &mut Terms) -> Result<Survey, Obstacle> {
        let mut survey = Survey::default();
        let (mut unseen, mut seen) = (vec![(terms.root, None, false)], FxHashMap::default());
        while let Some((term, within, again)) = unseen.pop() {
            // A term that is reached twice is walked once more, as repeated.
            let earlier = seen.get(&(term, within)).copied();
            if earlier == Some(true) {
                continue;
            }
            let again = again || earlier.is_some();
            seen.insert((term, within), again);
            let node = terms.nodes[term].clone();
            survey.actions.extend(node.offers().iter().map(|&offer| (offer, within)));
            match node {
                Node::Stream { .. } if within.is_some() => return Err(Obstacle::StreamInEach),
                Node::Stream { offers, .. } => survey.streams.push(offers),
                Node::Bind(..) => return Err(Obstacle::LastingName),
                Node::Repeat(body) | Node::Loop(body) => unseen.push((body, within, true)),
                Node::Call(call) => unseen.push((terms.body(call)?, within, again)),
                Node::Each(each) => {
                    let in_counted = within
                        .is_some_and(|outer: EachId| terms.eaches[outer as usize].key.is_none());
                    if in_counted || *survey.eaches.entry(each).or_insert(within) != within {
                        return Err(Obstacle::Unnamed);
                    }
                    survey.repeated.extend(again.then_some(each));
                    unseen.push((terms.eaches[each as usize].body, Some(each), true));
                }
                _ => unseen.extend(node.parts().into_iter().rev().map(|it| (it, within, again))),
            }
        }
        Ok(survey)
    }
}

#[derive(Clone, Default)]
pub(super) struct Lanes {
    /// The channels come first, then the `each`es, then the parts of split channels.
    first_each: LaneId,
    first_part: LaneId,
    /// The last lane of all, on which nothing is allowed.
    pub unused: LaneId,
    /// The lane of each label of a split channel. The last two are for `close` and for other labels.
    pub split: FxHashMap<ChannelId, Vec<(LabelId, LaneId)>>,
}

impl Lanes {
    /// Splits the channels of conversations, and those that are `shared` in a `par`.
    pub fn new(terms: &Terms, survey: &Survey, shared: &FxHashSet<ChannelId>) -> Lanes {
        let first_each = terms.channels.len() as LaneId;
        let first_part = first_each + terms.eaches.len() as LaneId;
        let in_each = survey.actions.iter().filter(|action| action.1.is_some());
        let channels = in_each.map(|action| action.0.pattern.channel).chain(shared.iter().copied());
        let mut labels: FxHashMap<_, _> =
            channels.map(|channel| (channel, vec![CLOSE, OTHER_LABEL])).collect();
        for (Offer { pattern, .. }, _) in &survey.actions {
            labels.entry(pattern.channel).and_modify(|labels| labels.extend(pattern.label));
        }
        let mut numbers = first_part..;
        let split = labels.into_iter().map(|(channel, mut labels)| {
            labels.sort_unstable();
            labels.dedup();
            (channel, labels.into_iter().zip(&mut numbers).collect())
        });
        let split = split.collect();
        let mut lanes = Lanes { first_each, first_part, unused: numbers.start, split };
        // The messages of one stream are counted together, so they keep to one lane.
        for stream in &survey.streams {
            let sends = stream.iter().filter(|it| it.kind == Kind::Send);
            let own: Vec<_> = sends.flat_map(|&send| lanes.of(send)).collect();
            let parts = lanes.split.get_mut(&stream[0].pattern.channel).into_iter().flatten();
            parts.filter(|part| own.contains(&part.1)).for_each(|part| part.1 = own[0]);
        }
        lanes
    }

    /// The lanes on which an action can match this offer.
    pub fn of(&self, Offer { kind, pattern }: Offer) -> SmallVec<[LaneId; 2]> {
        let Some(parts) = self.split.get(&pattern.channel) else {
            return smallvec![pattern.channel];
        };
        match if kind == Kind::Close { Some(CLOSE) } else { pattern.label } {
            Some(label) => smallvec![parts[parts.partition_point(|part| part.0 < label)].1],
            None => parts.iter().filter(|part| part.0 != CLOSE).map(|part| part.1).collect(),
        }
    }

    pub fn of_each(&self, each: EachId) -> LaneId {
        self.first_each + each
    }

    pub fn each_on(&self, lane: LaneId) -> Option<EachId> {
        (self.first_each..self.first_part).contains(&lane).then(|| lane - self.first_each)
    }

    /// The channel, if `lane` is a whole one.
    pub fn whole(&self, lane: LaneId) -> Option<ChannelId> {
        (lane < self.first_each).then_some(lane)
    }
}
