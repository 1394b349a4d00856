//! MG's periodic grids, the slabs that workers write, and the windows that fused sweeps pass through.
//!
//! There are no ghost cells: rows and planes are found modulo the edge. A row is whole quads, so on
//! the coarsest level, whose edge is 2, it holds two periods.

use crate::Error;
use crate::numeric::{Buffer, Quad, cut, footprint, share};
use std::ops::Range;

/// Quads after each plane, so that the same row of nearby planes falls into different cache sets.
const PADDING: usize = 22;

/// The rows `y − 1..=y + 1` of the planes `z − 1..=z + 1`, by plane and then by row.
pub(super) type Around<'a> = [[&'a [Quad]; 3]; 3];

#[inline(always)]
fn row_quads(edge: usize) -> usize {
    edge.div_ceil(4)
}

#[inline(always)]
fn plane_quads(edge: usize) -> usize {
    edge * row_quads(edge) + PADDING
}

pub(super) struct Grid {
    edge: usize,
    quads: Buffer<Quad>,
}

impl Grid {
    pub(super) fn memory(edge: usize) -> u64 {
        footprint::<Quad>(edge * plane_quads(edge))
    }

    pub(super) fn zeroed(edge: usize) -> Result<Grid, Error> {
        Ok(Grid { edge, quads: Buffer::zeroed(edge * plane_quads(edge))? })
    }

    pub(super) fn edge(&self) -> usize {
        self.edge
    }

    #[inline(always)]
    pub(super) fn view(&self) -> View<'_> {
        View { edge: self.edge, quads: &self.quads }
    }

    /// Each worker's share of the planes.
    pub(super) fn slabs(&mut self, workers: usize) -> impl Iterator<Item = Slab<'_>> {
        let edge = self.edge;
        let shares = (0..workers).map(move |worker| share(edge, workers, worker));
        let lengths = shares.clone().map(move |planes| planes.len() * plane_quads(edge));
        cut(&mut self.quads, lengths).zip(shares).map(move |(quads, planes)| Slab {
            edge,
            planes: planes.start as isize..planes.end as isize,
            quads,
        })
    }
}

/// A whole grid, to read.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    edge: usize,
    quads: &'a [Quad],
}

impl<'a> View<'a> {
    #[inline(always)]
    pub(super) fn row(self, z: isize, y: isize) -> &'a [Quad] {
        let (z, y) = (z as usize & (self.edge - 1), y as usize & (self.edge - 1));
        let width = row_quads(self.edge);
        &self.quads[z * plane_quads(self.edge) + y * width..][..width]
    }

    #[inline(always)]
    pub(super) fn around(self, z: isize, y: isize) -> Around<'a> {
        [self.three_rows(z - 1, y), self.three_rows(z, y), self.three_rows(z + 1, y)]
    }

    #[inline(always)]
    fn three_rows(self, z: isize, y: isize) -> [&'a [Quad]; 3] {
        [self.row(z, y - 1), self.row(z, y), self.row(z, y + 1)]
    }
}

/// One worker's planes of a grid, to write.
pub(super) struct Slab<'a> {
    edge: usize,
    planes: Range<isize>,
    quads: &'a mut [Quad],
}

impl Slab<'_> {
    pub(super) fn edge(&self) -> usize {
        self.edge
    }

    pub(super) fn planes(&self) -> Range<isize> {
        self.planes.clone()
    }

    pub(super) fn fill(&mut self, value: Quad) {
        self.quads.fill(value);
    }

    #[inline(always)]
    pub(super) fn row_mut(&mut self, z: isize, y: isize) -> &mut [Quad] {
        let (plane, width) = ((z - self.planes.start) as usize, row_quads(self.edge));
        &mut self.quads[plane * plane_quads(self.edge) + y as usize * width..][..width]
    }
}

/// A band of rows from the last three planes of a grid that is never stored whole.
pub(super) struct Window<'a> {
    width: usize,
    first_row: isize,
    /// From the oldest plane to the newest.
    planes: [&'a mut [Quad]; 3],
}

impl<'a> Window<'a> {
    /// The quads that a window of this many rows needs.
    pub(super) fn quads(edge: usize, rows: usize) -> usize {
        3 * (rows * row_quads(edge) + PADDING)
    }

    #[inline(always)]
    pub(super) fn new(space: &'a mut [Quad], edge: usize, rows: Range<isize>) -> Window<'a> {
        let plane = Window::quads(edge, rows.len()) / 3;
        let (oldest, rest) = space.split_at_mut(plane);
        let (middle, newest) = rest.split_at_mut(plane);
        Window { width: row_quads(edge), first_row: rows.start, planes: [oldest, middle, newest] }
    }

    /// Makes the oldest plane the newest, to be overwritten.
    #[inline(always)]
    pub(super) fn advance(&mut self) {
        self.planes.swap(0, 1);
        self.planes.swap(1, 2);
    }

    #[inline(always)]
    pub(super) fn newest_mut(&mut self, y: isize) -> &mut [Quad] {
        &mut self.planes[2][(y - self.first_row) as usize * self.width..][..self.width]
    }

    #[inline(always)]
    pub(super) fn oldest(&self, y: isize) -> &[Quad] {
        &self.planes[0][(y - self.first_row) as usize * self.width..][..self.width]
    }

    /// The rows around row `y` of the middle plane.
    #[inline(always)]
    pub(super) fn around(&self, y: isize) -> Around<'_> {
        [self.three_rows(0, y), self.three_rows(1, y), self.three_rows(2, y)]
    }

    #[inline(always)]
    fn three_rows(&self, plane: usize, y: isize) -> [&[Quad]; 3] {
        let rows = &self.planes[plane][(y - 1 - self.first_row) as usize * self.width..];
        let (before, rest) = rows.split_at(self.width);
        let (row, rest) = rest.split_at(self.width);
        [before, row, &rest[..self.width]]
    }
}
