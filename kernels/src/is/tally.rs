//! Counting one worker's keys, and turning everyone's counts into ranks.
//!
//! A count is one byte, so that four times as many stay in cache; each time one wraps round, its
//! value is noted as a carry. Where even bytes outgrow the cache, keys first queue in buckets by
//! their high bits, and a full bucket is counted at once into its own small part of the counts.

use crate::Error;
use crate::numeric::{Buffer, Isa, footprint, knob, prefetch, share, with_lanes};

/// The values in a bucket: those that share all but their low 16 bits.
const BUCKET_VALUES: usize = 1 << 16;
/// The keys that a bucket holds. The odd cache line keeps the buckets' ends in different cache sets.
const BUCKET_KEYS: usize = (1 << 14) + 32;
/// Keys in a cache line.
const LINE: usize = 16;

fn buckets(values: usize) -> usize {
    if values > 1 << knob("BK", 21) { values / BUCKET_VALUES } else { 0 }
}

pub(super) struct Tally {
    counts: Buffer<u8>,
    /// A value for every 256 keys that its count has lost, in order.
    carries: Vec<u32>,
    /// For each worker, how many of these keys lie below its share of the values.
    below: Vec<u32>,
    queued: Buffer<u16>,
}

impl Tally {
    pub(super) fn memory(values: usize) -> u64 {
        footprint::<u8>(values) + footprint::<u16>(buckets(values) * BUCKET_KEYS)
    }

    /// `values` is a power of two.
    pub(super) fn new(values: usize, workers: usize) -> Result<Tally, Error> {
        Ok(Tally {
            counts: Buffer::zeroed(values)?,
            carries: Vec::new(),
            below: vec![0; workers],
            queued: Buffer::zeroed(buckets(values) * BUCKET_KEYS)?,
        })
    }

    /// Forgets the previous keys and counts these.
    pub(super) fn count(&mut self, isa: Isa, keys: &[u32]) {
        self.counts.fill(0);
        self.carries.clear();
        if self.queued.is_empty() {
            count_directly(keys, &mut self.counts, &mut self.carries);
        } else {
            count_by_buckets(keys, &mut self.queued, &mut self.counts, &mut self.carries);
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

#[inline(always)]
fn increment(count: &mut u8, value: usize, carries: &mut Vec<u32>) {
    #[cold]
    #[inline(never)]
    fn carry(value: usize, carries: &mut Vec<u32>) {
        carries.push(value as u32);
    }
    *count = count.wrapping_add(1);
    if *count == 0 {
        carry(value, carries);
    }
}

/// Visits the keys a cache line at a time, which unrolls the loop, and fetches ahead.
#[inline(always)]
pub(super) fn for_each_key(keys: &[u32], mut visit: impl FnMut(usize)) {
    let (lines, rest) = keys.as_chunks::<LINE>();
    let ahead = knob("PF", 16);
    for line in lines {
        prefetch(line.as_ptr().wrapping_add(ahead * LINE));
        for &key in line {
            visit(key as usize);
        }
    }
    for &key in rest {
        visit(key as usize);
    }
}

#[inline(never)]
fn count_directly(keys: &[u32], counts: &mut [u8], carries: &mut Vec<u32>) {
    for_each_key(keys, |key| increment(&mut counts[key], key, carries));
}

#[inline(never)]
fn count_by_buckets(keys: &[u32], queued: &mut [u16], counts: &mut [u8], carries: &mut Vec<u32>) {
    let queues = queued.as_chunks_mut::<BUCKET_KEYS>().0;
    let counts = counts.as_chunks_mut::<BUCKET_VALUES>().0;
    let mut lengths = vec![0; queues.len()];
    for_each_key(
        keys,
        #[inline(always)]
        |key| {
            let bucket = key / BUCKET_VALUES;
            let length = lengths[bucket];
            queues[bucket][length] = key as u16;
            lengths[bucket] = length + 1;
            if length + 1 == BUCKET_KEYS {
                empty_bucket(bucket, &queues[bucket], &mut counts[bucket], carries);
                lengths[bucket] = 0;
            }
        },
    );
    for (bucket, length) in lengths.into_iter().enumerate() {
        empty_bucket(bucket, &queues[bucket][..length], &mut counts[bucket], carries);
    }
}

#[cold]
#[inline(never)]
fn empty_bucket(
    bucket: usize,
    queue: &[u16],
    counts: &mut [u8; BUCKET_VALUES],
    carries: &mut Vec<u32>,
) {
    for low in queue.iter().map(|&low| usize::from(low)) {
        increment(&mut counts[low], bucket * BUCKET_VALUES + low, carries);
    }
}
