//! Merges the witnesses of an order that many threads, or many moments of one, have made.
//!
//! One witness absorbs another if whoever knows of it knows of the other too. A later edge can then
//! meet the two together exactly if it can meet one of them, so cycles of two edges are found as
//! before. Two old edges can only come to meet where they did not, so no longer cycle is lost.

use crate::lock_order::clock::{Clock, Moment, Past, ThreadId};
use crate::lock_order::graph::{Graph, Witness};
use crate::lock_order::threads::{Threads, hash};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

type Witnesses = SmallVec<[Witness; 1]>;

/// Merges in each order that has more than `few` witnesses, and then shortens every clock.
pub(super) fn merge(graph: &mut Graph, threads: &mut Threads, few: usize) {
    let crowded = |id: &usize| graph.orders[*id].witnesses.len() > few;
    let crowded: Vec<usize> = (0..graph.orders.len()).filter(crowded).collect();
    for &id in &crowded {
        graph.edges -= merge_ordered(&mut graph.orders[id].witnesses);
    }
    // What a merged witness no longer knows may let others merge, as along a pipeline of threads.
    let mut merged = usize::MAX;
    while !crowded.is_empty() && merged > graph.edges / 16 {
        let knowers = Knowers::new(graph, threads);
        merged =
            crowded.iter().map(|&id| merge_alike(&mut graph.orders[id].witnesses, &knowers)).sum();
        graph.edges -= merged;
    }

    let witnesses = graph.orders.iter().flat_map(|order| &order.witnesses);
    let in_use: FxHashSet<ThreadId> = witnesses.map(|witness| witness.moment.id).collect();
    // Holding the old one keeps its address from being used again.
    let mut shortened = FxHashMap::<*const _, (Past, Past)>::default();
    let mut shorten = |past: &mut Past| {
        if past.iter().any(|(id, _)| !in_use.contains(id)) {
            let kept = || past.iter().copied().filter(|(id, _)| in_use.contains(id)).collect();
            *past =
                shortened.entry(past.as_ptr()).or_insert_with(|| (past.clone(), kept())).1.clone();
        }
    };
    let witnesses = graph.orders.iter_mut().flat_map(|order| &mut order.witnesses);
    for Witness { moment, .. } in witnesses {
        shorten(&mut moment.past);
        shorten(&mut moment.own_past);
    }
    threads.each_clock(|clock, _| shorten(&mut clock.past));
}

/// Goes from the latest witness back, and says how many went. `absorber` names the one that takes
/// a moment, or else notes that the moment is kept at the index that it is given.
fn absorb(
    witnesses: &mut Witnesses,
    is_earlier: bool,
    mut absorber: impl FnMut(&Moment, usize) -> Option<usize>,
) -> usize {
    let (before, mut kept) = (witnesses.len(), Witnesses::new());
    witnesses.sort_by_key(|witness| witness.event);
    for witness in witnesses.drain(..).rev() {
        match absorber(&witness.moment, kept.len()) {
            Some(index) => kept[index].moment.absorb(&witness.moment, is_earlier),
            None => kept.push(witness),
        }
    }
    kept.reverse();
    *witnesses = kept;
    before - witnesses.len()
}

/// Merges each witness into one that came after it.
fn merge_ordered(witnesses: &mut Witnesses) -> usize {
    let mut latest = FxHashMap::<ThreadId, (u64, usize)>::default();
    let mut read = FxHashMap::default();
    absorb(witnesses, true, |moment, next| {
        let later = latest.get(&moment.id).filter(|(time, _)| *time >= moment.time);
        let absorber = later.map(|&(_, index)| index);
        if absorber.is_none() {
            // Threads that were spawned together share one past.
            let is_new = read.insert(moment.past.as_ptr(), moment.past.clone()).is_none();
            let past = moment.past.iter().copied().take_while(|_| is_new);
            for (id, time) in past.chain([(moment.id, moment.time)]) {
                let known = latest.entry(id).or_insert((time, next));
                *known = (time, next).max(*known);
            }
        }
        absorber
    })
}

/// Merges the witnesses that the same clocks know of, such as those of threads that nobody joined.
fn merge_alike(witnesses: &mut Witnesses, knowers: &Knowers) -> usize {
    let mut first = FxHashMap::default();
    absorb(witnesses, false, |moment, next| {
        Some(*first.entry(knowers.of(moment)).or_insert(next)).filter(|&index| index != next)
    })
}

/// For each thread, its times that some clock has, and a hash of the clocks that have that time or a later one.
struct Knowers(FxHashMap<ThreadId, Vec<(u64, u64)>>);

impl Knowers {
    fn new(graph: &Graph, threads: &mut Threads) -> Knowers {
        let (mut times, mut count) = (FxHashMap::<_, Vec<_>>::default(), 0_u64);
        let mut note = |entries: &[(ThreadId, u64)]| {
            count += 1;
            let token = hash(count);
            entries.iter().for_each(|&(id, time)| times.entry(id).or_default().push((time, token)));
        };
        let (mut pasts, mut own) = (FxHashMap::default(), FxHashSet::default());
        let witnesses = graph.orders.iter().flat_map(|order| &order.witnesses);
        let mut add = |past: &Past| {
            pasts.entry(past.as_ptr()).or_insert_with(|| past.clone());
        };
        witnesses.for_each(|witness| add(&witness.moment.past));
        threads.each_clock(|clock: &mut Clock, is_thread| {
            add(&clock.past);
            own.insert((clock.id, if is_thread { u64::MAX } else { clock.time }));
        });
        pasts.values().for_each(|past| note(past));
        own.into_iter().for_each(|entry| note(&[entry]));
        for list in times.values_mut() {
            list.sort_unstable();
            let mut sum = 0_u64;
            for (_, token) in list.iter_mut().rev() {
                sum = sum.wrapping_add(*token);
                *token = sum;
            }
        }
        Knowers(times)
    }

    fn of(&self, moment: &Moment) -> u64 {
        let list = self.0.get(&moment.id).map_or(&[][..], Vec::as_slice);
        list.get(list.partition_point(|(time, _)| *time < moment.time)).map_or(0, |(_, sum)| *sum)
    }
}
