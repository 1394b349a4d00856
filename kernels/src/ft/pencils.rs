//! FT's pass along z, between the grid and the spectrum, with the evolution in time fused into it.
//!
//! Each worker keeps the spectrum of its own pencils, one pencil after another. It is written once,
//! by the forward transform; each time step applies the whole decay since time zero.

use super::fft::{Cell, Complex, Fft};
use super::grid::{Bundle, Grid, Layout};
use crate::Error;
use crate::numeric::{Buffer, Isa, Lanes, Quad, Upcoming, prefetch, with_lanes};
use std::f64::consts::PI;
use std::ops::Range;

const DIFFUSIVITY: f64 = 1e-6;
/// A grid of this many bytes would not stay in cache, and is written past it.
const STREAM_FROM: usize = 32 << 20;

/// What each mode is multiplied by at one time: the product of a factor from each axis.
#[derive(Clone, Default)]
pub(super) struct Decay {
    x: Vec<Quad>,
    /// These include the `1/N` that normalises the inverse transform.
    y: Vec<f64>,
    z: Vec<f64>,
}

impl Decay {
    pub(super) fn at(time: usize, Layout { nx, ny, nz }: Layout) -> Decay {
        let rate = -4.0 * PI * PI * DIFFUSIVITY * time as f64;
        let factor = |mode: usize, n: usize| (rate * mode.min(n - mode).pow(2) as f64).exp();
        Decay {
            x: (0..nx / 4)
                .map(|i| Quad([0, 1, 2, 3].map(|lane| factor(4 * i + lane, nx))))
                .collect(),
            y: (0..ny).map(|j| factor(j, ny) / (nx * ny * nz) as f64).collect(),
            z: (0..nz).map(|k| factor(k, nz)).collect(),
        }
    }
}

/// One worker's pencils.
pub(super) struct Pencils {
    isa: Isa,
    layout: Layout,
    pencils: Range<usize>,
    along_z: Fft,
    spectrum: Buffer<Cell>,
}

impl Pencils {
    pub(super) fn new(isa: Isa, layout: Layout, pencils: Range<usize>) -> Result<Pencils, Error> {
        let spectrum = Buffer::zeroed(pencils.len() * layout.nz)?;
        Ok(Pencils { isa, layout, pencils, along_z: Fft::new(layout.nz), spectrum })
    }

    /// Completes the forward transform of a grid whose planes have had theirs.
    pub(super) fn transform(&mut self, grid: &Grid) {
        let (layout, cells) = (self.layout, grid.cells());
        let stride = layout.plane_cells();
        // Finding the roots of unity is part of the timed work.
        self.along_z = Fft::new(layout.nz);
        with_lanes!(self.isa, V => {
            let lines = self.spectrum.chunks_exact_mut(layout.nz);
            for (pencil, line) in self.pencils.clone().zip(lines) {
                let cells = &cells[layout.pencil_cell(pencil)..];
                let mut upcoming = Upcoming::new(cells.as_ptr().wrapping_add(2), stride);
                self.along_z.begin::<V>(
                    #[inline(always)]
                    |z| Complex::load(&cells[z * stride]),
                    &mut upcoming,
                );
                self.along_z.finish::<V>(
                    #[inline(always)]
                    |z, value| line[z] = value.cell(),
                    &mut upcoming,
                );
            }
        });
    }

    /// Multiplies the spectrum by `decay`, and transforms it back along z into the grid.
    pub(super) fn evolve_and_invert(&mut self, decay: &Decay, bundle: &mut Bundle) {
        if self.layout.cells() * size_of::<Cell>() >= STREAM_FROM {
            with_lanes!(self.isa, V => self.invert_each::<V, true>(decay, bundle));
        } else {
            with_lanes!(self.isa, V => self.invert_each::<V, false>(decay, bundle));
        }
    }

    #[inline(always)]
    fn invert_each<V: Lanes, const STREAM: bool>(&mut self, decay: &Decay, bundle: &mut Bundle) {
        let layout = self.layout;
        let first_cell = layout.pencil_cell(self.pencils.start);
        for (pencil, line) in self.pencils.clone().zip(self.spectrum.chunks_exact(layout.nz)) {
            let (y, x) = (pencil / layout.width(), pencil % layout.width());
            let across = V::load(&decay.x[x]) * V::splat(decay.y[y]);
            let along = &decay.z[..line.len()];
            let mut upcoming = Upcoming::new(line.as_ptr().wrapping_add(2 * line.len()), 1);
            self.along_z.begin::<V>(
                #[inline(always)]
                |z| Complex::load(&line[z]).scaled(across * V::splat(along[z])).swapped_if(true),
                &mut upcoming,
            );
            let mut cells = bundle.column_mut(layout.pencil_cell(pencil) - first_cell);
            self.along_z.finish::<V>(
                #[inline(always)]
                |z, value| {
                    let (value, cell) = (value.swapped_if(true), &mut cells[z]);
                    if STREAM {
                        // SAFETY: each cell is written once, none is read, and streaming ends below.
                        unsafe {
                            value.re.stream(&mut cell[0]);
                            value.im.stream(&mut cell[1]);
                        }
                    } else {
                        prefetch(std::ptr::from_ref(cell).wrapping_add(2));
                        *cell = value.cell();
                    }
                },
                &mut upcoming,
            );
        }
        V::end_streaming();
    }
}
