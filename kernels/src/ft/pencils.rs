//! FT's pass along z, between the grid and the spectrum, with the evolution in time fused into it.
//!
//! Each worker keeps the spectrum of its own pencils, one pencil after another. It is written once,
//! by the forward transform; each time step applies the whole decay since time zero.

use super::fft::{Cell, Complex, Fft};
use super::grid::{Bundle, Grid, Layout};
use crate::Error;
use crate::numeric::{Buffer, Isa, Lanes, Quad, knob, with_lanes};
use std::f64::consts::PI;
use std::ops::Range;

const DIFFUSIVITY: f64 = 1e-6;

/// What each mode is multiplied by at one time: the product of a factor from each axis.
#[derive(Clone, Default)]
pub(super) struct Decay {
    /// These include the `1/N` that normalises the inverse transform.
    x: Vec<f64>,
    y: Vec<Quad>,
    z: Vec<f64>,
}

impl Decay {
    pub(super) fn at(time: usize, Layout { nx, ny, nz }: Layout) -> Decay {
        let rate = -4.0 * PI * PI * DIFFUSIVITY * time as f64;
        let factor = |mode: usize, n: usize| (rate * mode.min(n - mode).pow(2) as f64).exp();
        Decay {
            x: (0..nx).map(|i| factor(i, nx) / (nx * ny * nz) as f64).collect(),
            y: (0..ny / 4).map(|j| Quad([0, 1, 2, 3].map(|lane| factor(4 * j + lane, ny)))).collect(),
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
    staged: Vec<Cell>,
}

impl Pencils {
    pub(super) fn new(isa: Isa, layout: Layout, pencils: Range<usize>) -> Result<Pencils, Error> {
        let spectrum = Buffer::zeroed(pencils.len() * layout.nz)?;
        Ok(Pencils { isa, layout, pencils, along_z: Fft::new(layout.nz), spectrum, staged: vec![Cell::default(); 32 * layout.nz] })
    }

    /// Completes the forward transform of a grid whose planes have had theirs.
    pub(super) fn transform(&mut self, grid: &Grid) {
        let (layout, cells) = (self.layout, grid.cells());
        let stride = layout.plane_cells();
        with_lanes!(self.isa, V => {
            let lines = self.spectrum.chunks_exact_mut(layout.nz);
            for (pencil, line) in self.pencils.clone().zip(lines) {
                let cells = &cells[layout.pencil_cell(pencil)..];
                self.along_z.begin::<V>(
                    #[inline(always)]
                    |z| Complex::load(&cells[z * stride]),
                    |z| cells.as_ptr().wrapping_add(z * stride + 2),
                );
                self.along_z.finish::<V>(
                    #[inline(always)]
                    |z, value| line[z] = value.cell(),
                );
            }
        });
    }

    /// Multiplies the spectrum by `decay`, and transforms it back along z into the grid.
    pub(super) fn evolve_and_invert(&mut self, decay: &Decay, bundle: &mut Bundle) {
        let layout = self.layout;
        let first_cell = layout.pencil_cell(self.pencils.start);
        let mode = knob("MODE", 0);
        let batch = knob("BATCH", 8);
        with_lanes!(self.isa, V => {
            let lines = self.spectrum.chunks_exact(layout.nz);
            let mut held = 0;
            for (pencil, line) in self.pencils.clone().zip(lines) {
                let (strip, x) = (pencil / layout.nx, pencil % layout.nx);
                let across = V::load(&decay.y[strip]) * V::splat(decay.x[x]);
                let along = &decay.z[..line.len()];
                let next = line.as_ptr_range().end;
                self.along_z.begin::<V>(
                    #[inline(always)]
                    |z| Complex::load(&line[z]).scaled(across * V::splat(along[z])).swapped_if(true),
                    |z| next.wrapping_add(z),
                );
                let cell = layout.pencil_cell(pencil) - first_cell;
                let mut column = bundle.column_mut(cell);
                if mode == 0 {
                self.along_z.finish::<V>(
                    #[inline(always)]
                    |z, value| { let to = &mut column[z]; crate::numeric::prefetch(std::ptr::from_ref(to).wrapping_add(2)); *to = value.swapped_if(true).cell() },
                );
                } else if mode == 1 {
                self.along_z.finish::<V>(
                    #[inline(always)]
                    |z, value| { let to = &mut column[z]; unsafe { value.im.stream(&mut to[0]); value.re.stream(&mut to[1]); } },
                );
                } else {
                    let staged = &mut self.staged[..];
                    self.along_z.finish::<V>(
                        #[inline(always)]
                        |z, value| staged[z * (batch + 1) + held] = value.swapped_if(true).cell(),
                    );
                    held += 1;
                    if held == batch || x + 1 == layout.nx || pencil + 1 == self.pencils.end {
                        for z in 0..layout.nz {
                            let row = &mut bundle.row_mut(z).into_slice().unwrap()[cell + 1 - held..=cell];
                            for (to, from) in row.iter_mut().zip(&staged[z * (batch + 1)..]) {
                                if mode == 2 { unsafe { V::load(&from[0]).stream(&mut to[0]); V::load(&from[1]).stream(&mut to[1]); } } else { *to = *from; }
                            }
                        }
                        held = 0;
                    }
                }
            }
            V::end_streaming();
        });
    }
}
