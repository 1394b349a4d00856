//! One worker's rows of the explicit matrix, laid out for the product.
//!
//! The format is sliced ELLPACK with sorted rows (SELL-C-σ; Kreutzer et al., 2014). Rows come sorted
//! by length and are cut into slices of 16, which advance together, one row to a lane: there is no
//! sum across lanes and no remainder loop. Short rows are padded with zeros.
//!
//! The product makes several passes, each of which takes the next *segment* of every slice. A row's
//! entries are in order, so a pass mostly reads a part of the operand that stays in cache, and a
//! segment's columns can be counted from its first in 16 bits. A *block* is one entry from each row
//! of a slice. All blocks are read once, in the order they lie in memory.

use super::terms::Terms;
use crate::Error;
use crate::numeric::{Buffer, Gather, Isa, Lanes, Quad, REACH, prefetch, with_lanes};
use std::ops::Range;

pub(super) const SLICE_ROWS: usize = 16;
/// The columns that a pass should be centred on, so that they fit the level-1 cache.
const PASS_COLUMNS: usize = 1800;
/// More passes would leave the segments of the large classes too short.
const MOST_PASSES: usize = 24;
/// A matrix up to this order stays in cache, from which the processor fetches it in time by itself.
const CACHED_ORDER: usize = 8000;

/// A vector to multiply by. It is followed by zeros, so that any 16-bit offset from any of its
/// entries is in bounds, and the product needs no check.
pub(super) struct Operand(Vec<Quad>);

impl Operand {
    pub(super) fn zeroed(n: usize) -> Operand {
        Operand(vec![Quad::default(); (n + REACH) / 4])
    }

    pub(super) fn quads(&self) -> &[Quad] {
        &self.0[..self.0.len() - REACH / 4]
    }

    pub(super) fn quads_mut(&mut self) -> &mut [Quad] {
        let length = self.quads().len();
        &mut self.0[..length]
    }

    #[inline(always)]
    fn starting_at(&self, column: usize) -> &[f64; REACH] {
        let values: &[f64] = bytemuck::cast_slice(&self.0);
        values[column..].first_chunk().expect("an operand is padded")
    }
}

/// The blocks of one slice that one pass takes.
struct Segment {
    pass: u16,
    blocks: u16,
    slice: u32,
    first_column: u32,
}

/// A column and its value.
type Entry = (usize, f64);

pub(super) struct Rows {
    segments: Vec<Segment>,
    /// Four quads of values for each block, which is two whole cache lines. Then a quad's worth of
    /// columns for each, counted from its segment's first.
    blocks: Buffer<Quad>,
}

impl Rows {
    /// Goes through the terms twice, for the layout and for the values, and so needs no second copy.
    pub(super) fn assemble(terms: &Terms, rows: Range<usize>) -> Result<Rows, Error> {
        let mut segments = Vec::new();
        for_each_segment(terms, rows.clone(), |segment, _| segments.push(segment));
        segments.sort_by_key(|segment| segment.pass);
        let (mut next_blocks, mut total) = (Vec::new(), 0);
        for pass in segments.chunk_by(|a, b| a.pass == b.pass) {
            next_blocks.push(total);
            total += pass.iter().map(|segment| usize::from(segment.blocks)).sum::<usize>();
        }
        let mut blocks = Buffer::<Quad>::zeroed(5 * total)?;
        let (values, columns) = blocks.split_at_mut(4 * total);
        let columns: &mut [[u64; 4]] = bytemuck::cast_slice_mut(columns);
        for_each_segment(terms, rows, |segment, lanes| {
            let next = &mut next_blocks[usize::from(segment.pass)];
            for (lane, entries) in lanes.into_iter().enumerate() {
                for (block, &(column, value)) in (*next..).zip(entries) {
                    let offset = column as u64 - u64::from(segment.first_column);
                    columns[block][lane / 4] |= offset << (16 * (lane % 4));
                    values[4 * block + lane / 4].0[lane % 4] = value;
                }
            }
            *next += usize::from(segment.blocks);
        });
        Ok(Rows { segments, blocks })
    }

    /// Sets `product` to these rows times `operand`. It has room for whole slices.
    pub(super) fn multiply(&self, isa: Isa, operand: &Operand, product: &mut [Quad]) {
        // Other cores have just written most of it. In order, its lines arrive side by side.
        operand.quads().iter().step_by(2).for_each(|quad| prefetch(quad));
        product.fill(Quad::default());
        let sums = product.as_chunks_mut().0;
        let (values, columns) = self.blocks.split_at(self.blocks.len() / 5 * 4);
        let (mut values, mut columns) = (values.as_chunks().0, bytemuck::cast_slice(columns));
        with_lanes!(isa, V => {
            let prefetches = operand.quads().len() * 4 > CACHED_ORDER;
            for segment in &self.segments {
                let (places, factors);
                (places, columns) = columns.split_at(segment.blocks.into());
                (factors, values) = values.split_at(segment.blocks.into());
                let operand = operand.starting_at(segment.first_column as usize);
                let sums = &mut sums[segment.slice as usize];
                match prefetches {
                    true => V::gather(Gather::<true> { places, factors }, operand, sums),
                    false => V::gather(Gather::<false> { places, factors }, operand, sums),
                }
            }
        });
    }
}

/// Cuts the slices of `rows` into segments, and hands each over with the entries of its lanes.
fn for_each_segment(
    terms: &Terms,
    rows: Range<usize>,
    mut take: impl FnMut(Segment, [&[Entry]; SLICE_ROWS]),
) {
    let passes = terms.order().div_ceil(PASS_COLUMNS).min(MOST_PASSES);
    for (slice, first) in (0..).zip(rows.clone().step_by(SLICE_ROWS)) {
        let row = |row| if row < rows.end { terms.row(row) } else { Vec::new() };
        let whole: [Vec<Entry>; SLICE_ROWS] = std::array::from_fn(|lane| row(first + lane));
        let mut left = whole.each_ref().map(Vec::as_slice);
        let mut pass = 0;
        while let Some(column) = left.iter().filter_map(|lane| Some(lane.first()?.0)).min() {
            let longest = left.iter().fold(0, |longest, lane| lane.len().max(longest));
            let blocks = longest.div_ceil(passes.saturating_sub(pass).max(1));
            // An entry that is out of reach waits for a later pass, or an extra one.
            let lanes = left.each_mut().map(|lane| {
                let near = lane.iter().take(blocks).take_while(|entry| entry.0 < column + REACH);
                lane.split_off(..near.count()).expect("they are the lane's first entries")
            });
            let (blocks, first_column) = (blocks as u16, column as u32);
            take(Segment { pass: pass as u16, blocks, slice, first_column }, lanes);
            pass += 1;
        }
    }
}
