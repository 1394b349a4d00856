//! FT's grid, and its two ways of being cut into shares.
//!
//! A cell holds four consecutive points of a row, and a pencil is the same cell of every plane. Rows
//! and planes are padded, since strides that are powers of two would put a whole line into a few
//! cache sets.

use super::fft::Cell;
use crate::numeric::{Buffer, cut, share};
use crate::{Error, team::Team};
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

    /// The cells of a row that hold points.
    #[inline(always)]
    pub(super) fn width(self) -> usize {
        self.nx / 4
    }

    #[inline(always)]
    pub(super) fn row_cells(self) -> usize {
        self.width() + 1
    }

    #[inline(always)]
    pub(super) fn plane_cells(self) -> usize {
        self.ny * self.row_cells() + 1
    }

    pub(super) fn cells(self) -> usize {
        self.nz * self.plane_cells()
    }

    pub(super) fn pencils(self) -> usize {
        self.ny * self.width()
    }

    /// The cell of each plane that a pencil goes through.
    #[inline(always)]
    pub(super) fn pencil_cell(self, pencil: usize) -> usize {
        pencil + pencil / self.width()
    }
}

/// A run of pencils, indexed by plane and by cell, counted from its first pencil's.
pub(super) type Bundle<'a> = ArrayViewMut2<'a, Cell>;

pub(super) struct Grid {
    layout: Layout,
    cells: Buffer<Cell>,
}

impl Grid {
    pub(super) fn zeroed(team: &Team, layout: Layout) -> Result<Grid, Error> {
        Ok(Grid { layout, cells: Buffer::shared(team, layout.cells(), team.workers())? })
    }

    pub(super) fn layout(&self) -> Layout {
        self.layout
    }

    pub(super) fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// A point of the solution, as `[re, im]`.
    pub(super) fn point(&self, x: usize, y: usize, z: usize) -> [f64; 2] {
        let cell = z * self.layout.plane_cells() + y * self.layout.row_cells() + x / 4;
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
