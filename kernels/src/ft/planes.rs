//! FT's pass along x and y: both transforms of a plane, in place, while it is in cache.

use super::fft::{Cell, Complex, Fft};
use super::grid::Layout;
use crate::numeric::{Isa, Lanes, Quad, Random, unit, with_lanes};
use std::ops::Range;

/// One worker's planes.
pub(super) struct Planes {
    isa: Isa,
    layout: Layout,
    planes: Range<usize>,
    along_x: Fft,
    along_y: Fft,
}

impl Planes {
    pub(super) fn new(isa: Isa, layout: Layout, planes: Range<usize>) -> Planes {
        Planes { isa, layout, planes, along_x: Fft::new(layout.nx), along_y: Fft::new(layout.ny) }
    }

    /// Fills the slab with random numbers and transforms it forward, leaving it arranged for z.
    pub(super) fn fill_and_transform(&mut self, slab: &mut [Cell]) {
        let layout = self.layout;
        // Finding the roots of unity is part of the timed work.
        (self.along_x, self.along_y) = (Fft::new(layout.nx), Fft::new(layout.ny));
        let mut random = Random::after(2 * layout.nx * layout.ny * self.planes.start);
        with_lanes!(self.isa, V => {
            for plane in slab.chunks_exact_mut(layout.plane_cells()) {
                fill(layout, &mut random, plane);
                self.transform_columns::<V, false>(plane);
                for strip in plane.chunks_exact_mut(layout.strip_cells()) {
                    rearrange::<V>(&mut strip[..layout.nx]);
                    self.transform_strip::<V, false>(strip);
                }
            }
        });
    }

    /// Transforms a slab back, from the arrangement for z to that of the solution.
    pub(super) fn invert(&mut self, slab: &mut [Cell]) {
        let layout = self.layout;
        with_lanes!(self.isa, V => {
            for plane in slab.chunks_exact_mut(layout.plane_cells()) {
                for strip in plane.chunks_exact_mut(layout.strip_cells()) {
                    self.transform_strip::<V, true>(strip);
                    rearrange::<V>(&mut strip[..layout.nx]);
                }
                self.transform_columns::<V, true>(plane);
            }
        });
    }

    #[inline(always)]
    fn transform_strip<V: Lanes, const INVERSE: bool>(&mut self, strip: &mut [Cell]) {
        let next = strip.as_ptr_range().end;
        self.along_x.begin::<V>(
            #[inline(always)]
            |x| Complex::load(&strip[x]).swapped_if(INVERSE),
            |x| next.wrapping_add(x),
        );
        self.along_x.finish::<V>(
            #[inline(always)]
            |x, value| strip[x] = value.swapped_if(INVERSE).cell(),
        );
    }

    #[inline(always)]
    fn transform_columns<V: Lanes, const INVERSE: bool>(&mut self, plane: &mut [Cell]) {
        let layout = self.layout;
        for group in 0..layout.nx / 4 {
            self.along_y.begin::<V>(
                #[inline(always)]
                |y| Complex::load(&plane[layout.row_cell(group, y)]).swapped_if(INVERSE),
                |y| plane.as_ptr().wrapping_add(layout.row_cell(group + 1, y)),
            );
            self.along_y.finish::<V>(
                #[inline(always)]
                |y, value| plane[layout.row_cell(group, y)] = value.swapped_if(INVERSE).cell(),
            );
        }
    }
}

/// Draws the real and then the imaginary part of each point, with x fastest.
#[inline(always)]
fn fill(layout: Layout, random: &mut Random, plane: &mut [Cell]) {
    for y in 0..layout.ny {
        for group in 0..layout.nx / 4 {
            let [a, b, c, d, e, f, g, h] = random.draw();
            let re = Quad([unit(a), unit(c), unit(e), unit(g)]);
            let im = Quad([unit(b), unit(d), unit(f), unit(h)]);
            plane[layout.row_cell(group, y)] = [re, im];
        }
    }
}

/// Changes a strip from either of its arrangements to the other.
#[inline(always)]
fn rearrange<V: Lanes>(strip: &mut [Cell]) {
    for [a, b, c, d] in strip.as_chunks_mut().0 {
        for part in 0..2 {
            let rows = [V::load(&a[part]), V::load(&b[part]), V::load(&c[part]), V::load(&d[part])];
            let [e, f, g, h] = V::transpose(rows);
            [a[part], b[part], c[part], d[part]] = [e.quad(), f.quad(), g.quad(), h.quad()];
        }
    }
}
