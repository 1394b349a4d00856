//! FT's pass along x and y: both transforms of a plane, in place, while it is in cache.

use super::fft::{Cell, Fft, RowFft, in_place, join_finished, places, result_cell};
use crate::numeric::{Isa, Quad, Random, prefetch_to_write, prefetcher, unit, with_lanes};

/// The transforms of a plane. It comes with its rows and their cells in digit-reversed order.
pub(super) struct PlaneFft {
    pub(super) along_x: RowFft,
    pub(super) along_y: Fft,
    /// The cells in a row.
    width: usize,
    /// The cells from one plane to the next.
    pub(super) stride: usize,
}

impl PlaneFft {
    pub(super) fn new(nx: usize, ny: usize, stride: usize) -> PlaneFft {
        PlaneFft { along_x: RowFft::new(nx), along_y: Fft::new(ny), width: nx / 4, stride }
    }

    /// The cell of a transformed plane that the transform back needs at `place`, modulo the plane.
    #[inline(always)]
    pub(super) fn result_for(&self, place: usize) -> usize {
        let (width, rows) = (self.width, &self.along_y.order);
        let cell = result_cell(self.along_x.lanes.order[place % width], width);
        rows[place / width % rows.len()] * width + cell
    }

    /// Fills planes with random numbers, from plane `first` on, and transforms them.
    pub(super) fn fill_and_transform(&self, isa: Isa, planes: &mut [Cell], first: usize) {
        let (cells, rows) = (places(&self.along_x.lanes.order), places(&self.along_y.order));
        let mut random = Random::after(8 * cells.len() * rows.len() * first);
        for plane in planes.chunks_exact_mut(self.stride) {
            with_lanes!(isa, {
                for row in &rows {
                    let row = &mut plane[row * self.width..][..self.width];
                    cells.iter().for_each(|&cell| row[cell] = draw(&mut random));
                }
            });
            self.transform_plane(isa, plane, self.stride);
        }
    }

    pub(super) fn transform(&self, isa: Isa, planes: &mut [Cell]) {
        for plane in planes.chunks_exact_mut(self.stride) {
            self.transform_plane(isa, plane, self.stride / 4);
        }
    }

    fn transform_plane(&self, isa: Isa, plane: &mut [Cell], lead: usize) {
        let (width, passes) = (self.width, &self.along_y.passes);
        // Memory is kept busy evenly: all passes together fetch one plane, from `lead` cells on.
        let all_passes = self.along_x.lanes.passes.len() + passes.len() + 3;
        let step = 4 * size_of::<Cell>() / all_passes;
        let block = self.along_y.radix * width;
        with_lanes!(isa, V => {
            let mut fetch = prefetcher(prefetch_to_write, plane.as_ptr().wrapping_add(lead), step);
            for start in (0..width * self.along_y.order.len()).step_by(block) {
                let rows = &mut plane[start..start + block];
                self.along_x.transform::<V>(rows, &mut fetch);
                self.along_y.first_pass::<V>(rows, width, &mut fetch, in_place);
                join_finished::<V>(&mut plane[..start + block], passes, width, &mut fetch);
            }
        });
    }
}

/// Draws the real and then the imaginary part of four points.
#[inline(always)]
fn draw(random: &mut Random) -> Cell {
    let [a, b, c, d, e, f, g, h] = random.draw();
    [Quad([unit(a), unit(c), unit(e), unit(g)]), Quad([unit(b), unit(d), unit(f), unit(h)])]
}
