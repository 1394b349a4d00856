//! Counting one worker's keys, and turning everyone's counts into ranks.
//!
//! A count is one byte, so that four times as many stay in cache; each time one wraps round, its
//! value is noted as a carry. Keys are never sorted into buckets first: that takes two more passes,
//! and is slower even where the counts outgrow the cache.

use crate::Error;
use crate::numeric::{Buffer, Isa, footprint, prefetch, share, with_lanes};

/// Keys in a cache line.
const LINE: usize = 16;
/// How far ahead of the counting the keys are fetched.
const KEYS_AHEAD: usize = 64 * LINE;
/// With this many values, counts are so far from the core that they too are fetched ahead.
const FETCH_COUNTS_FROM: usize = 1 << 23;

pub(super) struct Tally {
    counts: Buffer<u8>,
    /// A value for every 256 keys that its count has lost, in order.
    carries: Vec<u32>,
    /// For each worker, how many of these keys lie below its share of the values.
    below: Vec<u32>,
}

impl Tally {
    pub(super) fn memory(values: usize) -> u64 {
        footprint::<u8>(values)
    }

    pub(super) fn new(values: usize, workers: usize) -> Result<Tally, Error> {
        Ok(Tally { counts: Buffer::zeroed(values)?, carries: Vec::new(), below: vec![0; workers] })
    }

    /// Forgets the previous keys and counts these.
    pub(super) fn count(&mut self, isa: Isa, keys: &[u32]) {
        self.counts.fill(0);
        self.carries.clear();
        if self.counts.len() >= FETCH_COUNTS_FROM {
            count::<true>(keys, &mut self.counts, &mut self.carries);
        } else {
            count::<false>(keys, &mut self.counts, &mut self.carries);
        }
        self.carries.sort_unstable();

        let mut total = 0;
        for worker in 1..self.below.len() {
            let values = share(self.counts.len(), self.below.len(), worker - 1);
            let carries = self.carries_among(values.start, values.len()).len() as u32;
            total += 256 * carries + with_lanes!(isa, sum(&self.counts[values]));
            self.below[worker] = total;
        }
    }

    fn carries_among(&self, first: usize, values: usize) -> &[u32] {
        let before = |value| self.carries.partition_point(|&carry| (carry as usize) < value);
        &self.carries[before(first)..before(first + values)]
    }
}

/// Sets each of `ranks`, which are `worker`'s share of the values, to the number of smaller keys.
pub(super) fn rank(isa: Isa, tallies: &[Tally], worker: usize, ranks: &mut [u32]) {
    const BLOCK: usize = 2048;
    let first = share(tallies[0].counts.len(), tallies.len(), worker).start;
    let mut smaller: u32 = tallies.iter().map(|tally| tally.below[worker]).sum();
    with_lanes!(isa, {
        for (first, ranks) in (first..).step_by(BLOCK).zip(ranks.chunks_mut(BLOCK)) {
            let mut totals = [0; BLOCK];
            let totals = &mut totals[..ranks.len()];
            for tally in tallies {
                for (total, &count) in totals.iter_mut().zip(&tally.counts[first..]) {
                    *total += u32::from(count);
                }
                for &value in tally.carries_among(first, ranks.len()) {
                    totals[value as usize - first] += 256;
                }
            }
            let mut running = smaller;
            for (rank, total) in ranks.iter_mut().zip(totals) {
                *rank = running;
                running += *total;
            }
            smaller = running;
        }
    });
}

#[inline(always)]
fn sum(counts: &[u8]) -> u32 {
    let mut total = 0;
    // 256 bytes add up within 16 bits, and narrow sums take fewer vector instructions.
    for chunk in counts.chunks(256) {
        total += u32::from(chunk.iter().map(|&count| u16::from(count)).sum::<u16>());
    }
    total
}

/// Goes a cache line at a time, which unrolls the loop.
#[inline(never)]
fn count<const FETCH_COUNTS: bool>(keys: &[u32], counts: &mut [u8], carries: &mut Vec<u32>) {
    let (lines, rest) = keys.as_chunks::<LINE>();
    for (number, line) in lines.iter().enumerate() {
        prefetch(line.as_ptr().wrapping_add(KEYS_AHEAD));
        let later = lines.get(number + 4).unwrap_or(line);
        for (&key, &later_key) in line.iter().zip(later) {
            if FETCH_COUNTS {
                prefetch(counts.as_ptr().wrapping_add(later_key as usize));
            }
            increment(key, counts, carries);
        }
    }
    rest.iter().for_each(|&key| increment(key, counts, carries));
}

#[inline(always)]
fn increment(key: u32, counts: &mut [u8], carries: &mut Vec<u32>) {
    let count = &mut counts[key as usize];
    *count = count.wrapping_add(1);
    if *count == 0 {
        carry(key, carries);
    }
}

#[cold]
#[inline(never)]
fn carry(key: u32, carries: &mut Vec<u32>) {
    carries.push(key);
}
