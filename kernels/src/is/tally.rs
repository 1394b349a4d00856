//! Counting one worker's keys, and turning everyone's counts into ranks.
//!
//! Keys are never sorted into buckets first: that takes two more passes, and is slower even where
//! the counts outgrow the cache. Instead the counts are small, so that more of them stay near.
//!
//! 1. A batch of keys is counted in four bits a value, with no check.
//! 2. Those counts are added to a byte for each value. If they do not add up to the size of the
//!    batch, one overflowed: they are taken back, and the batch is counted straight into the bytes.
//! 3. A byte that reaches [`CARRY`] gives that many keys to a list of carries.
//!
//! Where bytes alone are faster, all keys are first counted in those, and the three steps follow only
//! if one overflowed.

use crate::Error;
use crate::numeric::{Buffer, Isa, Lanes, Quad, footprint, prefetch, with_lanes};
use std::ops::Range;

/// Values are summed and dealt out in blocks of this many.
pub(super) const BLOCK: usize = 1024;
/// Between batches every byte is below this, so adding four bits cannot overflow it.
const CARRY: u8 = 128;
/// With AVX-512, this many bytes are counted directly. Such a processor stores a byte as fast as a word,
/// and has a level-2 cache that holds them.
const MOST_BYTES: usize = 1 << 19;
/// The values whose counts are added up in registers.
const STRIP: usize = 64;
/// Keys in a cache line.
const LINE: usize = 16;
/// How far ahead of the counting the keys are fetched.
const KEYS_AHEAD: usize = 64 * LINE;

pub(super) struct Tally {
    /// The counts of eight values in each word, the lowest first. All zero between batches.
    nibbles: Buffer<u32>,
    counts: Buffer<[u8; BLOCK]>,
    /// A value for every [`CARRY`] keys that its count has lost, in order.
    carries: Vec<u32>,
    /// The keys in each block.
    sums: Vec<u32>,
}

impl Tally {
    pub(super) fn memory(values: usize) -> u64 {
        footprint::<u32>(values / 8) + footprint::<u8>(values)
    }

    pub(super) fn new(values: usize) -> Result<Tally, Error> {
        assert!(values.is_power_of_two() && (BLOCK..=1 << 30).contains(&values));
        Ok(Tally {
            nibbles: Buffer::zeroed(values / 8)?,
            counts: Buffer::zeroed(values / BLOCK)?,
            carries: Vec::new(),
            sums: vec![0; values / BLOCK],
        })
    }

    /// Forgets the previous keys and counts these.
    pub(super) fn count(&mut self, isa: Isa, keys: &[u32]) {
        self.carries.clear();
        let fits = self.counts.len() * BLOCK <= MOST_BYTES;
        if fits && with_lanes!(isa, V => V::HAS_AVX512 && self.try_bytes(keys)) {
            return;
        }
        self.sums.fill(0);
        // With one key for each value, the commonest of NASA's values expect 2.7 keys in a batch.
        let mut batches = keys.chunks(self.counts.len() * BLOCK);
        self.add_batch(isa, batches.next().unwrap_or_default(), true);
        batches.for_each(|batch| self.add_batch(isa, batch, false));
        self.carries.sort_unstable();
    }

    /// Counts straight into the bytes, with no check. False if one overflowed.
    #[inline(always)]
    fn try_bytes(&mut self, keys: &[u32]) -> bool {
        let counts = self.counts.as_flattened_mut();
        counts.fill(0);
        let top = counts.len().checked_sub(1).expect("there are values");
        let mut increment = |&key: &u32| {
            let count = &mut counts[key as usize & top];
            *count = count.wrapping_add(1);
        };
        let (lines, rest) = keys.as_chunks::<LINE>();
        for line in lines {
            prefetch(line.as_ptr().wrapping_add(KEYS_AHEAD));
            line.iter().for_each(&mut increment);
        }
        rest.iter().for_each(increment);
        for (sum, block) in self.sums.iter_mut().zip(&*self.counts) {
            *sum = block.iter().map(|&count| u32::from(count)).sum();
        }
        self.sums.iter().sum::<u32>() as usize == keys.len()
    }

    fn add_batch(&mut self, isa: Isa, keys: &[u32], is_first: bool) {
        with_lanes!(isa, count_in_nibbles(keys, &mut self.nibbles));
        let blocks = self.nibbles.as_chunks_mut().0.iter_mut();
        let (mut counted, mut bits) = (0, 0);
        with_lanes!(isa, {
            for ((block, counts), sum) in blocks.zip(&mut *self.counts).zip(&mut self.sums) {
                let (in_block, its_bits) = move_nibbles(block, counts, is_first);
                bits |= its_bits;
                *sum += in_block;
                counted += in_block as usize;
            }
        });
        // An overflow takes 16 from one count and adds at most 1 to another, so none can hide.
        let overflowed = counted != keys.len();
        let counts = self.counts.as_flattened_mut();
        if overflowed {
            // The same keys give the same wrong counts, which are taken back.
            count_in_nibbles(keys, &mut self.nibbles);
            for (value, count) in counts.iter_mut().enumerate() {
                let wrong = self.nibbles[value / 8] >> (value % 8 * 4) & 15;
                *count -= wrong as u8;
                self.sums[value / BLOCK] -= wrong;
            }
            self.nibbles.fill(0);
        }
        if bits >= CARRY {
            (0..)
                .zip(&mut *counts)
                .for_each(|(value, count)| carry(value, count, &mut self.carries));
        }
        if overflowed {
            for &key in keys {
                self.sums[key as usize / BLOCK] += 1;
                counts[key as usize] += 1;
                carry(key, &mut counts[key as usize], &mut self.carries);
            }
        }
    }

    #[inline(always)]
    fn carries_in(&self, block: usize) -> &[u32] {
        let before = |block| self.carries.partition_point(|&value| value as usize / BLOCK < block);
        &self.carries[before(block)..before(block + 1)]
    }
}

#[inline(always)]
fn carry(value: u32, count: &mut u8, carries: &mut Vec<u32>) {
    if *count >= CARRY {
        *count -= CARRY;
        carries.push(value);
    }
}

/// Adds to whole words, because a store to part of one takes twice as long on some processors.
#[inline(always)]
fn count_in_nibbles(keys: &[u32], nibbles: &mut [u32]) {
    let top = u32::try_from(8 * nibbles.len()).ok().and_then(|values| values.checked_sub(1));
    let top = top.expect("there are between 8 and 2^30 values");
    // Quads, for their alignment.
    let mut space = [Quad::default(); 32];
    let bits: &mut [u32] = bytemuck::cast_slice_mut(&mut space);
    for keys in keys.chunks(bits.len()) {
        // Vector instructions find the bit at which each count starts, which leaves four for a key.
        for (bit, key) in bits.iter_mut().zip(keys) {
            *bit = (key & top) * 4;
        }
        let mut increment = |&bit: &u32| {
            // SAFETY: `bit / 32` is at most `top / 8`. A check would add a fifth to the time.
            let word = unsafe { nibbles.get_unchecked_mut(bit as usize / 32) };
            *word = word.wrapping_add(1 << (bit % 32));
        };
        // Four lines a turn, since a shorter loop is a tenth slower at some addresses.
        let (lines, rest) = bits[..keys.len()].as_chunks::<{ 4 * LINE }>();
        for (turn, lines) in lines.iter().enumerate() {
            for (number, line) in (4 * turn..).zip(lines.as_chunks::<LINE>().0) {
                prefetch(keys.as_ptr().wrapping_add(number * LINE + KEYS_AHEAD));
                line.iter().for_each(&mut increment);
            }
        }
        rest.iter().for_each(increment);
    }
}

/// Adds a block of nibbles to its counts, or replaces them, and clears it. Returns the nibbles' sum,
/// and the bits that are set in any count.
#[inline(always)]
fn move_nibbles(
    block: &mut [u32; BLOCK / 8],
    counts: &mut [u8; BLOCK],
    replace: bool,
) -> (u32, u8) {
    let keep = if replace { 0 } else { u16::MAX };
    block.iter_mut().for_each(|word| *word = word.to_le());
    let (mut bits, mut total) = (0, 0u16);
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(block);
    for (two, byte) in counts.as_chunks_mut().0.iter_mut().zip(bytes) {
        let both = u16::from(std::mem::take(byte));
        let spread = (both | both << 4) & 0x0f0f;
        let sums = (u16::from_le_bytes(*two) & keep) + spread;
        bits |= sums;
        total += (both & 15) + (both >> 4);
        *two = sums.to_le_bytes();
    }
    (total.into(), (bits | bits >> 8) as u8)
}

/// Sets each of `ranks`, which are those of the values in `blocks`, to the number of smaller keys.
pub(super) fn rank(isa: Isa, tallies: &[Tally], blocks: Range<usize>, ranks: &mut [[u32; BLOCK]]) {
    let counts = Vec::from_iter(tallies.iter().map(|it| it.counts.as_flattened().as_chunks().0));
    with_lanes!(isa, V => {
        let mut smaller: u32 = tallies.iter().flat_map(|it| &it.sums[..blocks.start]).sum();
        for (block, ranks) in blocks.zip(ranks) {
            for (strip, ranks) in (block * BLOCK / STRIP..).zip(ranks.as_chunks_mut::<STRIP>().0) {
                let totals = add_strip(&counts, strip);
                smaller = V::scan(smaller, totals.as_chunks().0, ranks.as_chunks_mut().0);
            }
            for &value in tallies.iter().flat_map(|tally| tally.carries_in(block)) {
                let above = &mut ranks[value as usize % BLOCK + 1..];
                above.iter_mut().for_each(|rank| *rank += u32::from(CARRY));
                smaller += u32::from(CARRY);
            }
        }
    });
}

#[inline(always)]
fn add_strip(counts: &[&[[u8; STRIP]]], strip: usize) -> [u32; STRIP] {
    let mut totals = [0; STRIP];
    // This many bytes add up within 16 bits, and narrow sums take fewer instructions.
    for group in counts.chunks(256) {
        let mut narrow = [0; STRIP];
        for counts in group {
            for (sum, &count) in narrow.iter_mut().zip(&counts[strip]) {
                *sum += u16::from(count);
            }
        }
        for (total, &sum) in totals.iter_mut().zip(&narrow) {
            *total += u32::from(sum);
        }
    }
    totals
}
