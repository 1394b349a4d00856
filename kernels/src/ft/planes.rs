//! FT's pass along x and y: both transforms of a plane, in place, while it is in cache.

use super::fft::{Cell, Complex, Fft, RowFft};
use super::grid::Layout;
use crate::numeric::{Isa, Lanes, Quad, Random, Upcoming, unit, with_lanes};
use std::ops::Range;

/// One worker's planes.
pub(super) struct Planes {
    isa: Isa,
    layout: Layout,
    planes: Range<usize>,
    along_x: RowFft,
    along_y: Fft,
}

impl Planes {
    pub(super) fn new(isa: Isa, layout: Layout, planes: Range<usize>) -> Planes {
        let (along_x, along_y) = (RowFft::new(layout.nx), Fft::new(layout.ny));
        Planes { isa, layout, planes, along_x, along_y }
    }

    /// Fills the slab with random numbers and transforms it forward.
    pub(super) fn fill_and_transform(&mut self, slab: &mut [Cell]) {
        let layout = self.layout;
        // Finding the roots of unity is part of the timed work.
        (self.along_x, self.along_y) = (RowFft::new(layout.nx), Fft::new(layout.ny));
        let mut random = Random::after(2 * layout.nx * layout.ny * self.planes.start);
        for plane in slab.chunks_exact_mut(layout.plane_cells()) {
            with_lanes!(self.isa, V => {
                for row in plane.chunks_exact_mut(layout.row_cells()) {
                    fill(&mut random, &mut row[..layout.width()]);
                    self.transform_row::<V, false>(row);
                }
            });
            with_lanes!(self.isa, V => self.transform_columns::<V, false>(plane));
        }
    }

    /// Transforms a slab back.
    pub(super) fn invert(&mut self, slab: &mut [Cell]) {
        let layout = self.layout;
        for plane in slab.chunks_exact_mut(layout.plane_cells()) {
            with_lanes!(self.isa, V => {
                for row in plane.chunks_exact_mut(layout.row_cells()) {
                    self.transform_row::<V, true>(row);
                }
            });
            with_lanes!(self.isa, V => self.transform_columns::<V, true>(plane));
        }
    }

    #[inline(always)]
    fn transform_row<V: Lanes, const INVERSE: bool>(&mut self, row: &mut [Cell]) {
        let upcoming = Upcoming::new(row.as_ptr().wrapping_add(2 * row.len()), 1);
        self.along_x.transform::<V, INVERSE>(&mut row[..self.layout.width()], upcoming);
    }

    #[inline(always)]
    fn transform_columns<V: Lanes, const INVERSE: bool>(&mut self, plane: &mut [Cell]) {
        let stride = self.layout.row_cells();
        for x in 0..self.layout.width() {
            let column = &mut plane[x..];
            let mut upcoming = Upcoming::new(column.as_ptr().wrapping_add(1), stride);
            self.along_y.begin::<V>(
                #[inline(always)]
                |y| Complex::load(&column[y * stride]).swapped_if(INVERSE),
                &mut upcoming,
            );
            self.along_y.finish::<V>(
                #[inline(always)]
                |y, value| column[y * stride] = value.swapped_if(INVERSE).cell(),
                &mut upcoming,
            );
        }
    }
}

/// Draws the real and then the imaginary part of each point.
#[inline(always)]
fn fill(random: &mut Random, row: &mut [Cell]) {
    for cell in row {
        let [a, b, c, d, e, f, g, h] = random.draw();
        let re = Quad([unit(a), unit(c), unit(e), unit(g)]);
        let im = Quad([unit(b), unit(d), unit(f), unit(h)]);
        *cell = [re, im];
    }
}
