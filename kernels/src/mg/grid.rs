//! MG's periodic grids, the tiles that workers write, and the windows that fused sweeps pass through.
//!
//! The layout spares the sweeps all shuffles and a third of their loads:
//!
//! - The lanes of a quad lie a quarter of a row apart, so a point's neighbours along x are the same
//!   lane of the quads beside it (Henretty et al., "Data layout transformation for stencil
//!   computations on short-vector SIMD architectures", 2011). A row of 2 points holds two periods.
//! - Rows are stored in pairs. Pair `j` of a solution is rows `2j` and `2j + 1`; of a residual or a
//!   right-hand side, rows `2j − 1` and `2j`. So two pairs of either kind surround one of the other.
//!
//! There are no ghost cells: pairs and planes are found modulo the edge.

use crate::numeric::{Buffer, Quad, footprint, share};
use crate::{Error, team::Team};
use ndarray::{ArrayViewMut2, Axis};
use std::ops::Range;

/// A quad from each row of a pair: one cache line.
pub(super) type Cell = [Quad; 2];

/// `N` consecutive pairs from each of three consecutive planes.
pub(super) type Around<'a, const N: usize> = [[&'a [Cell]; N]; 3];

/// The cells in a pair of rows.
#[inline(always)]
pub(super) fn width(edge: usize) -> usize {
    edge.div_ceil(4)
}

/// A plane is padded, so that the same row of nearby planes falls into different cache sets. The padding
/// is a whole pair, which is faster than part of one, probably because of 4K aliasing.
#[inline(always)]
fn plane_cells(edge: usize) -> usize {
    (edge / 2 + 1) * width(edge)
}

/// Into how many parts the planes and the rows are cut. Square tiles have the least border.
pub(super) fn cuts(edge: usize, workers: usize) -> [usize; 2] {
    let across = (1..=workers.isqrt()).rfind(|&it| workers.is_multiple_of(it)).unwrap_or(1);
    // Smaller tiles of the coarsest levels would be mostly border.
    let most = if edge <= 16 { edge.div_ceil(8) } else { workers };
    [most.min(workers / across), most.min(across)]
}

pub(super) struct Grid {
    edge: usize,
    cells: Buffer<Cell>,
}

impl Grid {
    pub(super) fn memory(edge: usize) -> u64 {
        footprint::<Cell>(edge * plane_cells(edge))
    }

    pub(super) fn zeroed(team: &Team, edge: usize) -> Result<Grid, Error> {
        let runs = match cuts(edge, team.workers()) {
            [slabs, 1] => slabs,
            [_, across] => edge * across,
        };
        Ok(Grid { edge, cells: Buffer::shared(team, edge * plane_cells(edge), runs)? })
    }

    pub(super) fn edge(&self) -> usize {
        self.edge
    }

    #[inline(always)]
    pub(super) fn view(&self) -> View<'_> {
        View { edge: self.edge, cells: &self.cells }
    }

    /// Each worker's tile. Some may be empty.
    pub(super) fn tiles(&mut self, workers: usize) -> Vec<Tile<'_>> {
        let edge = self.edge;
        let [slabs, across] = cuts(edge, workers);
        let signed = |range: Range<usize>| range.start as isize..range.end as isize;
        let mut rest = ArrayViewMut2::from_shape((edge, plane_cells(edge)), &mut self.cells)
            .expect("the grid has its edge's size");
        let mut tiles = Vec::with_capacity(workers);
        for planes in (0..slabs).map(|slab| signed(share(edge, slabs, slab))) {
            let mut slab;
            (slab, rest) = rest.split_at(Axis(0), planes.len());
            for pairs in (0..across).map(|part| signed(share(edge / 2, across, part))) {
                let cells;
                (cells, slab) = slab.split_at(Axis(1), pairs.len() * width(edge));
                tiles.push(Tile { edge, planes: planes.clone(), pairs, cells });
            }
        }
        let none = || ArrayViewMut2::from(&mut [] as &mut [[Cell; 0]]);
        tiles.resize_with(workers, || Tile { edge, planes: 0..0, pairs: 0..0, cells: none() });
        tiles
    }
}

/// A whole grid, to read.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    edge: usize,
    cells: &'a [Cell],
}

impl<'a> View<'a> {
    #[inline(always)]
    pub(super) fn pair(self, z: isize, j: isize) -> &'a [Cell] {
        let (z, j) = (z as usize & (self.edge - 1), j as usize & (self.edge / 2 - 1));
        let width = width(self.edge);
        &self.cells[z * plane_cells(self.edge) + j * width..][..width]
    }

    /// The `N` pairs that end with `last`, in the three planes that end with `z`.
    #[inline(always)]
    pub(super) fn around<const N: usize>(self, z: isize, last: isize) -> Around<'a, N> {
        around(
            #[inline(always)]
            |planes, pairs| self.pair(z - planes as isize, last - pairs as isize),
        )
    }
}

/// Collects `back(planes, pairs)`, which counts back from the last plane and the last pair.
#[inline(always)]
fn around<'a, const N: usize>(back: impl Fn(usize, usize) -> &'a [Cell]) -> Around<'a, N> {
    let mut around: Around<N> = [[&[]; N]; 3];
    for (z, plane) in around.iter_mut().enumerate() {
        for (j, pair) in plane.iter_mut().enumerate() {
            *pair = back(2 - z, N - 1 - j);
        }
    }
    around
}

/// One worker's part of a grid, to write: the same pairs of several planes.
pub(super) struct Tile<'a> {
    pub(super) edge: usize,
    pub(super) planes: Range<isize>,
    pub(super) pairs: Range<isize>,
    cells: ArrayViewMut2<'a, Cell>,
}

impl Tile<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub(super) fn clear(&mut self) {
        self.cells.fill(Cell::default());
    }

    #[inline(always)]
    pub(super) fn pair_mut(&mut self, z: isize, j: isize) -> &mut [Cell] {
        let plane = self.cells.row_mut((z - self.planes.start) as usize).into_slice();
        let width = width(self.edge);
        &mut plane.expect("rows are contiguous")[(j - self.pairs.start) as usize * width..][..width]
    }
}

/// The latest pairs of a band of a grid that is never stored whole.
///
/// It is a ring of two planes and the `N` pairs that a sweep reads. So a new pair replaces one that has just
/// been read for the last time, and is still in the nearest cache.
pub(super) struct Window<'a, const N: usize> {
    width: usize,
    /// The pairs in a plane of the band.
    pairs: usize,
    /// Where the newest pair starts.
    newest: usize,
    ring: &'a mut [Cell],
}

impl<'a, const N: usize> Window<'a, N> {
    #[inline(always)]
    pub(super) fn cells(edge: usize, pairs: usize) -> usize {
        (2 * pairs + N) * width(edge)
    }

    #[inline(always)]
    pub(super) fn new(space: &'a mut [Cell], edge: usize, pairs: usize) -> Self {
        let ring = &mut space[..Self::cells(edge, pairs)];
        Window { width: width(edge), pairs, newest: 0, ring }
    }

    /// The place of the next pair.
    #[inline(always)]
    pub(super) fn push(&mut self) -> &mut [Cell] {
        self.newest += self.width;
        if self.newest == self.ring.len() {
            self.newest = 0;
        }
        &mut self.ring[self.newest..][..self.width]
    }

    /// The pair that lies so many planes and pairs before the newest.
    #[inline(always)]
    pub(super) fn back(&self, planes: usize, pairs: usize) -> &[Cell] {
        let start = self.newest.wrapping_sub((planes * self.pairs + pairs) * self.width);
        // Where the subtraction wrapped round, so does this sum.
        &self.ring[start.min(start.wrapping_add(self.ring.len()))..][..self.width]
    }

    /// The last `N` pairs of the last three planes.
    #[inline(always)]
    pub(super) fn around(&self) -> Around<'_, N> {
        around(
            #[inline(always)]
            |planes, pairs| self.back(planes, pairs),
        )
    }
}
