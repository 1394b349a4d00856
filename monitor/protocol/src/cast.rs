//! Which roles take part in each round of a long range, so that a view expands only its own rounds.
//!
//! Otherwise each of a star's k views would expand all k branches. To a role with no part in it, a
//! round is either nothing or a wait without end. So one round of each of those two kinds stands
//! for all the others.

use super::family::Family;
use super::terms::{Cast, Casts, Node, RangeKey, RoleId, TermId, Terms, Viewer};
use rustc_hash::FxHashSet;

/// A range with fewer rounds is expanded whole.
pub(super) const LONG: usize = 16;
/// How many terms are looked at for each statement. Recursion can lead every round to all of them.
const WORK: usize = 16;

/// The casts of the long ranges of a whole protocol, as far as they are quick to find.
pub(super) fn casts(whole: &mut Terms) -> Casts {
    let ranges = std::mem::take(&mut whole.ranges);
    let mut nobody = whole.view(Viewer::Family(Family { gaps: Vec::new(), end: String::new() }));
    let mut call = 0;
    while !ranges.is_empty() && call < nobody.bodies.len() && nobody.written_body(call as _).is_ok()
    {
        call += 1;
    }
    let mut work = WORK * whole.statements;
    let cast = |(key, rounds): (RangeKey, Vec<TermId>)| {
        let mut cast = Cast::default();
        for (round, (&term, bare)) in rounds.iter().zip(nobody.ranges.remove(&key)?).enumerate() {
            cast.kinds[usize::from(nobody.may_end(bare).ok()?)].push(round);
            for role in roles_in(whole, term, &mut work)? {
                cast.parts.entry(role).or_default().push(round);
            }
        }
        Some((key, cast))
    };
    ranges.into_iter().filter_map(cast).collect()
}

fn roles_in(terms: &Terms, term: TermId, work: &mut usize) -> Option<FxHashSet<RoleId>> {
    let (mut roles, mut seen, mut unseen) =
        (FxHashSet::default(), FxHashSet::default(), vec![term]);
    while let Some(term) = unseen.pop() {
        *work = work.checked_sub(1)?;
        if !seen.insert(term) {
            continue;
        }
        let node = &terms.nodes[term];
        let channels = node.offers().iter().map(|offer| terms.channels[offer.pattern.channel]);
        roles.extend(channels.flat_map(<[_; 2]>::from));
        match *node {
            Node::Each(each) => unseen.push(terms.eaches[each as usize].body),
            Node::Call(call) => unseen.push(terms.bodies[call as usize]?),
            _ => unseen.extend(node.parts()),
        }
    }
    Some(roles)
}
