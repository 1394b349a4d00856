//! One worker's rows of the explicit matrix, laid out for the product.
//!
//! The format is sliced ELLPACK with sorted rows (SELL-C-σ; Kreutzer et al., 2014), applied to each
//! tile of a grid. A tile is narrow enough for its part of the operand to stay in cache, and for
//! 16-bit column numbers. Within it, rows are sorted by length and cut into slices of 16, which
//! advance together, one row to a lane: there is no sum across lanes and no remainder loop. Short
//! rows are padded with zeros. The product reads all blocks once, in the order they lie in memory.

use super::terms::Terms;
use crate::Error;
use crate::numeric::{Buffer, Isa, Lanes, Quad, prefetch, with_lanes};
use std::cmp::Reverse;
use std::ops::Range;

const SLICE_ROWS: usize = 16;
const TILE_ROWS: usize = 4096;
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
    columns: [[u16; 4]; SLICE_ROWS / 4],
    values: [Quad; SLICE_ROWS / 4],
}

struct Slice {
    /// Counted from the tile's first row. A lane with no row has row 0 and only zeros.
    rows: [u16; SLICE_ROWS],
    blocks: u16,
    lanes_used: u16,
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
}

/// The logarithm of the tiles' width. Narrow tiles keep the operand in the level-1 cache; the large
/// classes are too sparse for them, since each row of each tile costs a store.
fn tile_width_log(n: usize) -> u32 {
    if n < 20_000 { 11 } else { 13 }
}

impl Rows {
    /// Goes through the terms twice, for the layout and for the values, and so needs no second copy.
    pub(super) fn assemble(terms: &Terms, rows: Range<usize>) -> Result<Rows, Error> {
        let (tiles, slices) = lay_out(terms, rows.clone());
        let blocks = Buffer::zeroed(slices.iter().map(|slice| usize::from(slice.blocks)).sum())?;
        let mut assembled = Rows { first: rows.start, tiles, slices, blocks };
        assembled.fill(terms, rows.len());
        Ok(assembled)
    }

    fn fill(&mut self, terms: &Terms, row_count: usize) {
        let width_log = tile_width_log(terms.order());
        let across = terms.order().div_ceil(1 << width_log);
        let blocks = &mut *self.blocks;
        // A place is a block's number times `SLICE_ROWS`, plus a lane.
        let mut free_places = vec![0; TILE_ROWS.min(row_count) * across];
        let mut latest = vec![(u32::MAX, 0u32); terms.order()];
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
                    let (latest_row, place) = &mut latest[column];
                    if *latest_row != row as u32 {
                        (*latest_row, *place) = (row as u32, free[column >> width_log]);
                        free[column >> width_log] += SLICE_ROWS as u32;
                    }
                    let block = &mut blocks[*place as usize / SLICE_ROWS];
                    let lane = *place as usize % SLICE_ROWS;
                    block.columns[lane / 4][lane % 4] = (column % (1 << width_log)) as u16;
                    block.values[lane / 4].0[lane % 4] += value;
                });
            }
        }
    }

    pub(super) fn first(&self) -> usize {
        self.first
    }

    /// Sets `product` to these rows times `operand`.
    pub(super) fn multiply(&self, isa: Isa, operand: &Operand, product: &mut [f64]) {
        product.fill(0.0);
        with_lanes!(isa, V => {
            let mut blocks = &*self.blocks;
            for tile in &self.tiles {
                let operand = operand.starting_at(tile.first_column);
                let product = &mut product[tile.first_row..];
                for slice in &self.slices[tile.slices.clone()] {
                    let own;
                    (own, blocks) = blocks.split_at(slice.blocks.into());
                    let sums = multiply_slice::<V>(own, operand);
                    for (lane, &row) in slice.rows.iter().enumerate() {
                        product[usize::from(row)] += sums[lane / 4].0[lane % 4];
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn multiply_slice<V: Lanes>(blocks: &[Block], operand: &[f64; REACH]) -> [Quad; 4] {
    let mut sums = [V::splat(0.0); 4];
    for block in blocks {
        let ahead = std::ptr::from_ref(block).wrapping_add(BLOCKS_AHEAD).cast::<[u8; 64]>();
        for line in 0..size_of::<Block>().div_ceil(64) {
            prefetch(ahead.wrapping_add(line));
        }
        for ((sum, values), columns) in sums.iter_mut().zip(&block.values).zip(&block.columns) {
            let [a, b, c, d] = columns.map(usize::from);
            let gathered = V::load(&Quad([operand[a], operand[b], operand[c], operand[d]]));
            *sum = V::load(values).mul_add(gathered, *sum);
        }
    }
    [sums[0].quad(), sums[1].quad(), sums[2].quad(), sums[3].quad()]
}

/// Counts each row's non-zeros in each tile, and groups rows of like length into slices.
fn lay_out(terms: &Terms, rows: Range<usize>) -> (Vec<Tile>, Vec<Slice>) {
    let width_log = tile_width_log(terms.order());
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
