//! FT's pass along z, between the grid and the spectrum, with the evolution in time fused into it.
//!
//! A pencil is the same cell of every plane. Each worker keeps the spectrum of its own pencils, one
//! after another and in digit-reversed order. It is written once, by the forward transform; each time
//! step applies the whole decay since time zero.
//!
//! Pencils are transformed one at a time. Several side by side would take fewer instructions, but
//! are slower where the cores share no cache.

use super::fft::{Cell, Complex, Fft, butterfly, join, places, quarters};
use super::planes::PlaneFft;
use crate::Error;
use crate::numeric::{
    Buffer, Isa, Lanes, Quad, prefetch, prefetch_to_write, prefetcher, with_lanes,
};
use ndarray::{ArrayViewMut1, ArrayViewMut2};
use std::f64::consts::PI;
use std::ops::Range;

const DIFFUSIVITY: f64 = 1e-6;
/// A grid of this many bytes would not stay in cache, and is written past it.
const STREAM_FROM: usize = 32 << 20;
/// How many pencils ahead of the transform their cells are fetched.
const AHEAD: usize = 2;
/// Pencils are dealt to the workers, and streamed, in runs of this many.
pub(super) const RUN: usize = 4;

/// A worker's part of the grid, indexed by plane and by run.
pub(super) type Bundle<'a> = ArrayViewMut2<'a, [Cell; RUN]>;

/// What each mode is multiplied by at one time: the product of a factor from each axis. They are in
/// the order in which the transforms take their points.
#[derive(Clone, Default)]
pub(super) struct Decay {
    x: Vec<Quad>,
    /// These include the `1/N` that normalises the transform back.
    y: Vec<f64>,
    z: Vec<f64>,
}

impl Decay {
    pub(super) fn at(time: usize, plane: &PlaneFft, along_z: &Fft) -> Decay {
        let [xs, ys, zs] = [&plane.along_x.lanes, &plane.along_y, along_z].map(|fft| &fft.order);
        let (nx, ny, nz) = (4 * xs.len(), ys.len(), zs.len());
        let rate = -4.0 * PI * PI * DIFFUSIVITY * time as f64;
        let factor = |mode: usize, n: usize| (rate * mode.min(n - mode).pow(2) as f64).exp();
        Decay {
            x: xs.iter().map(|i| Quad([0, 1, 2, 3].map(|lane| factor(4 * i + lane, nx)))).collect(),
            y: ys.iter().map(|&j| factor(j, ny) / (nx * ny * nz) as f64).collect(),
            z: zs.iter().map(|&k| factor(k, nz)).collect(),
        }
    }
}

/// One worker's pencils.
pub(super) struct Pencils {
    isa: Isa,
    pencils: Range<usize>,
    spectrum: Buffer<Cell>,
    scratch: Vec<Cell>,
}

impl Pencils {
    pub(super) fn new(isa: Isa, nz: usize, pencils: Range<usize>) -> Result<Pencils, Error> {
        let spectrum = Buffer::zeroed(pencils.len() * nz)?;
        Ok(Pencils { isa, pencils, spectrum, scratch: vec![Cell::default(); nz] })
    }

    /// Completes the forward transform of a grid whose planes have had theirs.
    pub(super) fn transform(&mut self, fft: &Fft, plane: &PlaneFft, grid: &[Cell]) {
        let places = places(&fft.order);
        let lines = self.spectrum.chunks_exact_mut(places.len());
        with_lanes!(self.isa, V => {
            for (pencil, line) in self.pencils.clone().zip(lines) {
                let [cell, upcoming] = [pencil, pencil + AHEAD].map(|it| plane.result_for(it));
                let start = line.as_ptr();
                let groups = fft.order.chunks_exact(fft.radix).map(|planes| {
                    #[inline(always)]
                    move |leg: usize| {
                        prefetch(grid.as_ptr().wrapping_add(planes[leg] * plane.stride + upcoming));
                        Complex::<V>::load(&grid[planes[leg] * plane.stride + cell])
                    }
                });
                transform(fft, &mut self.scratch, groups, |z, cell| line[places[z]] = cell, start, || ());
            }
        });
    }

    /// Multiplies the spectrum by `decay`, and transforms it back along z into its part of the grid.
    pub(super) fn evolve_and_invert(&mut self, fft: &Fft, decay: &Decay, grid: &mut Bundle) {
        if decay.x.len() * decay.y.len() * decay.z.len() * size_of::<Cell>() >= STREAM_FROM {
            return with_lanes!(self.isa, V => self.invert_and_stream::<V>(fft, decay, grid));
        }
        with_lanes!(self.isa, V => {
            for (run, mut column) in grid.columns_mut().into_iter().enumerate() {
                for i in 0..RUN {
                    let store = |z: usize, value| {
                        prefetch_to_write(column[z].as_ptr().wrapping_add(i + AHEAD));
                        column[z][i] = value;
                    };
                    self.invert::<V>(fft, decay, run * RUN + i, store, || ());
                }
            }
        });
    }

    /// Memory takes writes best in runs and at an even pace. So the results of a run wait, and leave
    /// plane by plane while the next run is computed.
    #[inline(always)]
    fn invert_and_stream<V: Lanes>(&mut self, fft: &Fft, decay: &Decay, grid: &mut Bundle) {
        let (nz, passes) = (grid.nrows(), fft.passes.len() + 1);
        let mut space = vec![[Cell::default(); RUN]; 2 * nz];
        let (mut results, mut waiting) = space.split_at_mut(nz);
        let mut previous: Option<ArrayViewMut1<[Cell; RUN]>> = None;
        for (run, column) in grid.columns_mut().into_iter().enumerate() {
            // Each pass of a run has a butterfly for each plane.
            let (mut plane, mut butterflies) = (0, 0);
            #[expect(clippy::needless_range_loop, reason = "`i` indexes a run, not `results`")]
            for i in 0..RUN {
                self.invert::<V>(
                    fft,
                    decay,
                    run * RUN + i,
                    |z, value| results[z][i] = value,
                    #[inline(always)]
                    || {
                        butterflies += 1;
                        if butterflies == passes
                            && let Some(to) = &mut previous
                        {
                            let from = waiting[plane].as_flattened();
                            for (from, to) in from.iter().zip(to[plane].as_flattened_mut()) {
                                // SAFETY: each cell is written once, none is read, and streaming ends below.
                                unsafe { V::load(from).stream(to) };
                            }
                            (plane, butterflies) = (plane + 1, 0);
                        }
                    },
                );
            }
            std::mem::swap(&mut results, &mut waiting);
            previous = Some(column);
        }
        V::end_streaming();
        previous.into_iter().flatten().zip(waiting).for_each(|(to, run)| *to = *run);
    }

    /// Evolves and inverts one of this worker's pencils, as [`transform`] does.
    #[inline(always)]
    fn invert<V: Lanes>(
        &mut self,
        fft: &Fft,
        decay: &Decay,
        index: usize,
        store: impl FnMut(usize, Cell),
        each_time: impl FnMut(),
    ) {
        let (pencil, width, nz) = (self.pencils.start + index, decay.x.len(), decay.z.len());
        let across = V::load(&decay.x[pencil % width]) * V::splat(decay.y[pencil / width]);
        let line = &self.spectrum[index * nz..][..nz];
        let groups = line.chunks_exact(fft.radix).zip(decay.z.chunks_exact(fft.radix));
        let groups = groups.map(|(modes, along)| {
            #[inline(always)]
            move |leg: usize| Complex::load(&modes[leg]).scaled(across * V::splat(along[leg]))
        });
        transform(fft, &mut self.scratch, groups, store, line.as_ptr(), each_time);
    }
}

/// Transforms one pencil. The first pass reads each of its `groups` through a function, and the last
/// hands over each `X[k]` as `store(k, value)`, so strided cells are never copied. `line` is its
/// place in the spectrum, and `each_time` is called for every butterfly.
#[inline(always)]
#[expect(clippy::redundant_closure, reason = "a reference to a closure may be left out of line")]
fn transform<V: Lanes>(
    fft: &Fft,
    scratch: &mut [Cell],
    groups: impl Iterator<Item = impl Fn(usize) -> Complex<V>>,
    mut store: impl FnMut(usize, Cell),
    line: *const Cell,
    mut each_time: impl FnMut(),
) {
    // With two fetches for each butterfly, all passes together fetch one line of the spectrum.
    let step = 2 * size_of::<Cell>() / (fft.passes.len() + 1);
    let mut fetch = prefetcher(prefetch, line.wrapping_add(AHEAD * scratch.len()), step);
    let mut each_time = {
        #[inline(always)]
        || {
            fetch();
            fetch();
            each_time();
        }
    };
    for (group, load) in scratch.chunks_exact_mut(fft.radix).zip(groups) {
        fft.first_pass::<V>(
            group,
            1,
            #[inline(always)]
            || each_time(),
            #[inline(always)]
            |leg, _| load(leg),
        );
    }
    let (last, middle) = fft.passes.split_last().expect("a transform has two passes or more");
    for twiddles in middle {
        for group in scratch.chunks_exact_mut(4 * twiddles.len()) {
            join::<V>(
                group,
                twiddles,
                1,
                #[inline(always)]
                || each_time(),
            );
        }
    }
    let span = last.len();
    let [a, b, c, d] = quarters(scratch, span);
    for (k, &twiddles) in last.iter().enumerate() {
        each_time();
        let [first, second, third, fourth] = butterfly::<V>([&a[k], &b[k], &c[k], &d[k]], twiddles);
        store(k, first);
        store(k + span, second);
        store(k + 2 * span, third);
        store(k + 3 * span, fourth);
    }
}
