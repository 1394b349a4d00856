//! One worker's rows of the explicit matrix, laid out for the product.
//!
//! The format is sliced ELLPACK with sorted rows (SELL-C-σ; Kreutzer et al., 2014), applied to each
//! tile of a grid. A tile is narrow enough for 16-bit column numbers. Within it, rows are sorted by
//! length and cut into slices of 16, which advance together, one row to a lane: there is no sum
//! across lanes and no remainder loop. Short rows are padded with zeros.
//!
//! The product goes through a tile in several passes, each of which takes the next entries of every
//! row. A row's entries are in order, so a pass mostly reads a part of the operand that fits the
//! level-1 cache. All blocks are read once, in the order they lie in memory.

use super::terms::Terms;
use crate::Error;
use crate::numeric::{Buffer, Isa, Lanes, Quad, prefetch, with_lanes};
use std::cmp::Reverse;
use std::ops::Range;

const SLICE_ROWS: usize = 16;
const TILE_ROWS: usize = 4096;
/// The most columns that a pass should be centred on.
const PASS_COLUMNS: usize = 1024;
/// How far ahead of the product the matrix is fetched.
const BLOCKS_AHEAD: usize = 24;
/// How many values a 16-bit column number can reach.
const REACH: usize = 1 << 16;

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

/// One entry from each row of a slice.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Block {
    /// Counted from the tile's first column. Beside the values, they make the matrix a single stream.
    /// Four share a word, the first lowest, because loads are what the product is short of.
    columns: [u64; SLICE_ROWS / 4],
    values: [Quad; SLICE_ROWS / 4],
}

struct Slice {
    /// Counted from the tile's first row. A lane with no row has row 0 and only zeros.
    rows: [u16; SLICE_ROWS],
    blocks: u16,
    lanes_used: u16,
}

impl Slice {
    /// How many of its blocks belong to a pass.
    #[inline(always)]
    fn blocks_in(&self, pass: usize, passes_log: u32) -> usize {
        (usize::from(self.blocks) + pass) >> passes_log
    }
}

struct Tile {
    /// Counted from the share's first row.
    first_row: usize,
    first_column: usize,
    slices: Range<usize>,
}

pub(super) struct Rows {
    first: usize,
    tiles: Vec<Tile>,
    slices: Vec<Slice>,
    blocks: Buffer<Block>,
    passes_log: u32,
    /// The sums of a tile's slices, between passes.
    partial: Vec<[Quad; 4]>,
}

/// The logarithms of the tiles' width and of their passes. The large classes are too sparse for a
/// pass to stay in the level-1 cache.
fn tiling(n: usize) -> (u32, u32) {
    if n < 20_000 { (16, n.div_ceil(PASS_COLUMNS).next_power_of_two().ilog2()) } else { (13, 0) }
}

impl Rows {
    /// Goes through the terms twice, for the layout and for the values, and so needs no second copy.
    pub(super) fn assemble(terms: &Terms, rows: Range<usize>) -> Result<Rows, Error> {
        let (tiles, slices) = lay_out(terms, rows.clone());
        let blocks = Buffer::zeroed(slices.iter().map(|slice| usize::from(slice.blocks)).sum())?;
        let (_, passes_log) = tiling(terms.order());
        let partial = vec![Default::default(); TILE_ROWS.min(rows.len()).div_ceil(SLICE_ROWS)];
        let mut assembled = Rows { first: rows.start, tiles, slices, blocks, passes_log, partial };
        assembled.fill(terms, rows.len());
        Ok(assembled)
    }

    /// Where each block lies in memory, if blocks are numbered slice by slice.
    fn addresses(&self) -> Vec<u32> {
        let mut addresses = Vec::with_capacity(self.blocks.len());
        for tile in &self.tiles {
            let slices = &self.slices[tile.slices.clone()];
            let (mut by_slice, mut next) =
                (vec![Vec::new(); slices.len()], addresses.len() as u32..);
            for pass in 0..1 << self.passes_log {
                for (slice, own) in slices.iter().zip(&mut by_slice) {
                    own.extend(next.by_ref().take(slice.blocks_in(pass, self.passes_log)));
                }
            }
            addresses.extend(by_slice.into_iter().flatten());
        }
        addresses
    }

    fn fill(&mut self, terms: &Terms, row_count: usize) {
        let (width_log, _) = tiling(terms.order());
        let across = terms.order().div_ceil(1 << width_log);
        let addresses = self.addresses();
        let blocks = &mut *self.blocks;
        // A place is a block's number times `SLICE_ROWS`, plus a lane.
        let mut free_places = vec![0; TILE_ROWS.min(row_count) * across];
        let (mut values, mut columns) = (vec![0.0; terms.order()], Vec::new());
        let mut next_block = 0;
        for band in self.tiles.chunks(across) {
            for (panel, tile) in band.iter().enumerate() {
                for slice in &self.slices[tile.slices.clone()] {
                    for (lane, &row) in slice.rows[..slice.lanes_used.into()].iter().enumerate() {
                        let place = next_block * SLICE_ROWS + lane;
                        free_places[usize::from(row) * across + panel] = place as u32;
                    }
                    next_block += usize::from(slice.blocks);
                }
            }
            let band_rows = band[0].first_row..row_count;
            for (row, free) in band_rows.zip(free_places.chunks_mut(across)) {
                terms.for_each_in_row(self.first + row, |column, value| {
                    values[column] += value;
                    columns.push(column as u32);
                });
                columns.sort_unstable();
                columns.dedup();
                for column in columns.drain(..).map(|column| column as usize) {
                    let place = free[column >> width_log] as usize;
                    free[column >> width_log] += SLICE_ROWS as u32;
                    let block = &mut blocks[addresses[place / SLICE_ROWS] as usize];
                    let (quad, lane) = (place % SLICE_ROWS / 4, place % 4);
                    block.columns[quad] |= ((column % (1 << width_log)) as u64) << (16 * lane);
                    block.values[quad].0[lane] = std::mem::take(&mut values[column]);
                }
            }
        }
    }

    pub(super) fn first(&self) -> usize {
        self.first
    }

    /// Sets `product` to these rows times `operand`.
    pub(super) fn multiply(&mut self, isa: Isa, operand: &Operand, product: &mut [f64]) {
        if self.passes_log > 0 {
            // Other cores have just written most of it. In order, its lines arrive side by side.
            operand.quads().iter().step_by(2).for_each(|quad| prefetch(quad));
        }
        product.fill(0.0);
        with_lanes!(isa, V => {
            let mut blocks = &*self.blocks;
            for tile in &self.tiles {
                let operand = operand.starting_at(tile.first_column);
                let slices = &self.slices[tile.slices.clone()];
                let partial = &mut self.partial[..slices.len()];
                partial.fill(Default::default());
                for pass in 0..1 << self.passes_log {
                    for (slice, sums) in slices.iter().zip(&mut *partial) {
                        let own;
                        (own, blocks) = blocks.split_at(slice.blocks_in(pass, self.passes_log));
                        multiply_slice::<V>(own, operand, sums);
                    }
                }
                let product = &mut product[tile.first_row..];
                for (slice, sums) in slices.iter().zip(partial) {
                    for (lane, &row) in slice.rows.iter().enumerate() {
                        product[usize::from(row)] += sums[lane / 4].0[lane % 4];
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn multiply_slice<V: Lanes>(blocks: &[Block], operand: &[f64; REACH], partial: &mut [Quad; 4]) {
    let [a, b, c, d] = &*partial;
    let mut sums = [V::load(a), V::load(b), V::load(c), V::load(d)];
    for block in blocks {
        let ahead = std::ptr::from_ref(block).wrapping_add(BLOCKS_AHEAD).cast::<[u8; 64]>();
        for line in 0..size_of::<Block>().div_ceil(64) {
            prefetch(ahead.wrapping_add(line));
        }
        for ((sum, values), columns) in sums.iter_mut().zip(&block.values).zip(&block.columns) {
            let [a, b, c, d] = [0, 16, 32, 48].map(|shift| usize::from((columns >> shift) as u16));
            let gathered = V::load(&Quad([operand[a], operand[b], operand[c], operand[d]]));
            *sum = V::load(values).mul_add(gathered, *sum);
        }
    }
    *partial = [sums[0].quad(), sums[1].quad(), sums[2].quad(), sums[3].quad()];
}

/// Counts each row's non-zeros in each tile, and groups rows of like length into slices.
fn lay_out(terms: &Terms, rows: Range<usize>) -> (Vec<Tile>, Vec<Slice>) {
    let (width_log, _) = tiling(terms.order());
    let across = terms.order().div_ceil(1 << width_log);
    let (mut tiles, mut slices) = (Vec::new(), Vec::new());
    let mut latest_row = vec![u32::MAX; terms.order()];
    for first_row in (0..rows.len()).step_by(TILE_ROWS) {
        let height = TILE_ROWS.min(rows.len() - first_row);
        let mut lengths = vec![0u16; height * across];
        for (row, lengths) in (rows.start + first_row..).zip(lengths.chunks_mut(across)) {
            terms.for_each_in_row(row, |column, _| {
                lengths[column >> width_log] += u16::from(latest_row[column] != row as u32);
                latest_row[column] = row as u32;
            });
        }
        for panel in 0..across {
            let length = |row: u16| lengths[usize::from(row) * across + panel];
            let mut sorted: Vec<u16> = (0..height as u16).filter(|&row| length(row) > 0).collect();
            sorted.sort_by_key(|&row| Reverse(length(row)));
            let first_slice = slices.len();
            slices.extend(sorted.chunks(SLICE_ROWS).map(|group| Slice {
                rows: std::array::from_fn(|lane| group.get(lane).copied().unwrap_or(0)),
                blocks: length(group[0]),
                lanes_used: group.len() as u16,
            }));
            let first_column = panel << width_log;
            tiles.push(Tile { first_row, first_column, slices: first_slice..slices.len() });
        }
    }
    (tiles, slices)
}
