//! Brings states that differ only in the names of channels and the order of threads to one form.
//!
//! Channels are ordered by colour refinement, as in graph canonisation but without backtracking.
//! Invariant: the result is always a renaming of the input. So a tie that is broken badly can make
//! the search visit a state twice, and can never change a verdict.

use super::machine::{Channel, Machine, State};
use crate::threads::mix;
use smallvec::{SmallVec, smallvec};

type PerChannel<T> = SmallVec<[T; 32]>;

impl Machine<'_> {
    /// Drops finished threads and unreachable channels, and orders the rest. A k-limited search
    /// needs the channels' ages, so there they keep their order. Parameters always keep their places.
    pub fn reduce(&self, state: &mut State) {
        state.threads.retain(|thread| !thread.stack.is_empty());
        let mut held: PerChannel<bool> = smallvec![false; state.channels.len()];
        for &channel in state.threads.iter().flat_map(|thread| &thread.channels) {
            held[channel as usize] = true;
        }
        held[..self.parameters].fill(true);
        let mut order: PerChannel<usize> = (0..held.len()).filter(|&at| held[at]).collect();
        if self.k.is_none() && order.len() > self.parameters + 1 {
            sort_by_role(state, &mut order[self.parameters..]);
        }
        let mut renamed: PerChannel<u32> = smallvec![0; held.len()];
        for (new, &old) in order.iter().enumerate() {
            renamed[old] = new as u32;
        }
        for channel in state.threads.iter_mut().flat_map(|thread| &mut thread.channels) {
            *channel = renamed[*channel as usize];
        }
        state.channels = order.iter().map(|&old| state.channels[old]).collect();
        state.threads.sort_by(|a, b| a.identity().cmp(&b.identity()));
    }
}

/// Sorts `order` by the part that each channel plays in `state`, whatever its number.
fn sort_by_role(state: &State, order: &mut [usize]) {
    let filling = |channel: &Channel| u64::from(channel.count) << 1 | u64::from(channel.closed);
    let colour = |channel: &Channel| mix(mix(1, channel.capacity.into()), filling(channel));
    let mut colours: PerChannel<u64> = state.channels.iter().map(colour).collect();
    let places = state.threads.iter().map(|thread| {
        thread.stack.iter().fold(thread.watched.into(), |hash, &node| mix(hash, node.into()))
    });
    let places: SmallVec<[u64; 32]> = places.collect();
    let mut known = 0;
    // Each round tells more channels apart, or singles one out. The bound only guards against
    // colours that collide.
    for round in 0..2 * order.len() as u64 {
        let before = colours.clone();
        for (thread, &place) in state.threads.iter().zip(&places) {
            let held = thread.channels.iter().map(|&channel| channel as usize);
            let view = held.clone().fold(place, |hash, channel| mix(hash, before[channel]));
            for (position, channel) in held.enumerate() {
                colours[channel] = colours[channel].wrapping_add(mix(view, position as u64));
            }
        }
        order.sort_unstable_by_key(|&channel| (colours[channel], channel));
        let mut ties = order.windows(2).filter(|pair| colours[pair[0]] == colours[pair[1]]);
        let Some(tied) = ties.next().map(|pair| pair[0]) else { return };
        let distinct = order.len() - 1 - ties.count();
        if distinct == known {
            colours[tied] = mix(colours[tied], round);
            known += 1;
        } else {
            known = distinct;
        }
    }
}
