//! FT's grid, and its two ways of being cut into shares.
//!
//! A plane is a run of strips, each of four rows. The lanes of a cell must lie across the direction
//! of a transform, so a strip has two arrangements, a 4 × 4 transposition apart:
//!
//! - for transforms along y, and in the solution, cell `4·(x/4) + y%4` holds four values of x;
//! - for transforms along x and z, cell `x` holds four values of y.
//!
//! A pencil is the same cell of every plane. Strips and planes are padded, since strides that are
//! powers of two would put a whole line into a few cache sets.

use super::fft::Cell;
use crate::Error;
use crate::numeric::{Buffer, cut, share};
use ndarray::{ArrayViewMut2, Axis};

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) nx: usize,
    pub(super) ny: usize,
    pub(super) nz: usize,
}

impl Layout {
    pub(super) fn new([nx, ny, nz]: [usize; 3]) -> Layout {
        Layout { nx, ny, nz }
    }

    #[inline(always)]
    pub(super) fn strip_cells(self) -> usize {
        self.nx + 4
    }

    #[inline(always)]
    pub(super) fn plane_cells(self) -> usize {
        self.ny / 4 * self.strip_cells() + 1
    }

    pub(super) fn cells(self) -> usize {
        self.nz * self.plane_cells()
    }

    pub(super) fn pencils(self) -> usize {
        self.ny / 4 * self.nx
    }

    /// The cell of each plane that a pencil goes through.
    #[inline(always)]
    pub(super) fn pencil_cell(self, pencil: usize) -> usize {
        pencil / self.nx * self.strip_cells() + pencil % self.nx
    }

    /// The cell of a plane that holds row `y` at `4·group..4·group + 4`, arranged for y.
    #[inline(always)]
    pub(super) fn row_cell(self, group: usize, y: usize) -> usize {
        y / 4 * self.strip_cells() + 4 * group + y % 4
    }
}

/// A run of pencils, indexed by plane and by cell, counted from its first pencil's.
pub(super) type Bundle<'a> = ArrayViewMut2<'a, Cell>;

pub(super) struct Grid {
    layout: Layout,
    cells: Buffer<Cell>,
}

impl Grid {
    pub(super) fn zeroed(layout: Layout) -> Result<Grid, Error> {
        Ok(Grid { layout, cells: Buffer::zeroed(layout.cells())? })
    }

    pub(super) fn layout(&self) -> Layout {
        self.layout
    }

    pub(super) fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// A point of the solution, as `[re, im]`.
    pub(super) fn point(&self, x: usize, y: usize, z: usize) -> [f64; 2] {
        let cell = z * self.layout.plane_cells() + self.layout.row_cell(x / 4, y);
        self.cells[cell].map(|part| part.0[x % 4])
    }

    /// Each worker's share of the planes.
    pub(super) fn slabs(&mut self, workers: usize) -> impl Iterator<Item = &mut [Cell]> {
        let layout = self.layout;
        let cells = move |worker| share(layout.nz, workers, worker).len() * layout.plane_cells();
        cut(&mut self.cells, (0..workers).map(cells))
    }

    /// Each worker's share of the pencils.
    pub(super) fn bundles(&mut self, workers: usize) -> Vec<Bundle<'_>> {
        let layout = self.layout;
        let mut rest = Bundle::from_shape((layout.nz, layout.plane_cells()), &mut self.cells)
            .expect("the grid has its layout's size");
        let mut bundles = Vec::with_capacity(workers);
        for worker in 0..workers {
            let pencils = share(layout.pencils(), workers, worker);
            let cells = layout.pencil_cell(pencils.end) - layout.pencil_cell(pencils.start);
            let bundle;
            (bundle, rest) = rest.split_at(Axis(1), cells);
            bundles.push(bundle);
        }
        bundles
    }
}
