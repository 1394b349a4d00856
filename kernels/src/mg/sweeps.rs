//! MG's sweeps over one worker's slab, fused so that each grid crosses the memory bus once a phase.
//!
//! A fused sweep takes a band of rows at a time through all its planes. Each stage runs one plane and
//! one row behind the stage before, and reads that stage's results from a [`Window`] that stays in
//! cache. At the borders of a slab or band the earlier stages are computed again, with the same
//! arithmetic, so no point depends on how the grid was cut.

use super::grid::{Grid, Slab, View, Window};
use super::rows::{self, Smoother, Upcoming};
use crate::Error;
use crate::numeric::{Buffer, Isa, Lanes, Quad, footprint, with_lanes};
use std::ops::Range;

/// Rows in a band. Fewer would repeat more work at the borders; more would push the
/// windows out of a core's share of the cache.
const BAND_ROWS: usize = 64;
/// A grid with this edge would not stay in cache beside the others, and is written past it.
const STREAM_FROM: usize = 128;

fn band_rows(edge: usize) -> usize {
    edge.min(BAND_ROWS)
}

/// The quads of a window that is wide enough for any level up to `edge`.
fn window_quads(edge: usize) -> usize {
    Window::quads(edge, band_rows(edge) + 4)
}

#[inline(always)]
fn bands(edge: usize, rows: usize) -> impl Iterator<Item = Range<isize>> {
    (0..edge).step_by(rows).map(move |y| y as isize..edge.min(y + rows) as isize)
}

/// One worker's means of sweeping.
pub(super) struct Sweeper {
    isa: Isa,
    smoother: Smoother,
    /// Space for two windows.
    space: Buffer<Quad>,
    zeros: Vec<Quad>,
}

impl Sweeper {
    pub(super) fn memory(edge: usize) -> u64 {
        footprint::<Quad>(2 * window_quads(edge))
    }

    pub(super) fn new(isa: Isa, edge: usize, smoother: Smoother) -> Result<Sweeper, Error> {
        let space = Buffer::zeroed(2 * window_quads(edge))?;
        Ok(Sweeper { isa, smoother, space, zeros: vec![Quad::default(); edge.div_ceil(4)] })
    }

    /// `out = R r`.
    pub(super) fn restrict(&self, r: &Grid, out: &mut Slab) {
        let r = r.view();
        with_lanes!(self.isa, V => {
            for z in out.planes() {
                for y in 0..out.edge() as isize {
                    rows::restrict::<V>(r.around(2 * z + 1, 2 * y + 1), out.row_mut(z, y));
                }
            }
        });
    }

    /// `out = S r`.
    pub(super) fn smooth(&self, r: &Grid, out: &mut Slab) {
        let r = r.view();
        with_lanes!(self.isa, V => {
            for z in out.planes() {
                for y in 0..out.edge() as isize {
                    let row = out.row_mut(z, y);
                    rows::smooth::<V>(self.smoother, r.around(z, y), &self.zeros, row, store);
                }
            }
        });
    }

    /// `r = v − A u`, then `out = R r`. Returns `Σ r²` over the fine points that belong to `out`.
    pub(super) fn restrict_residual(&mut self, v: &Grid, u: &Grid, out: &mut Slab) -> f64 {
        if out.planes().is_empty() {
            return 0.0;
        }
        let mut squares = 0.0;
        for band in bands(out.edge(), band_rows(u.edge()) / 2) {
            squares += with_lanes!(self.isa, V => {
                restrict_residual::<V>(&mut self.space, v.view(), u.view(), band, out)
            });
        }
        squares
    }

    /// `w = u + P z`, then `r = rhs − A w`, then `out = w + S r`. No `u` stands for zero.
    pub(super) fn refine(&mut self, z: &Grid, u: Option<&Grid>, rhs: &Grid, out: &mut Slab) {
        if out.planes().is_empty() {
            return;
        }
        let (z, u, rhs) = (z.view(), u.map(Grid::view), rhs.view());
        for band in bands(out.edge(), band_rows(out.edge())) {
            if out.edge() >= STREAM_FROM {
                with_lanes!(self.isa, V => self.refine_band::<V, true>(z, u, rhs, band, out));
            } else {
                with_lanes!(self.isa, V => self.refine_band::<V, false>(z, u, rhs, band, out));
            }
        }
    }

    #[inline(always)]
    fn refine_band<V: Lanes, const STREAM: bool>(
        &mut self,
        coarse: View,
        u: Option<View>,
        rhs: View,
        band: Range<isize>,
        out: &mut Slab,
    ) {
        let (edge, planes) = (out.edge(), out.planes());
        let half = self.space.len() / 2;
        let (w_space, r_space) = self.space.split_at_mut(half);
        let mut w = Window::new(w_space, edge, band.start - 2..band.end + 2);
        let mut r = Window::new(r_space, edge, band.start - 1..band.end + 1);
        for z in planes.start - 2..planes.end + 2 {
            w.advance();
            r.advance();
            for y in band.start - 2..band.end + 2 {
                let (below, above, front, back) = ((z - 1) >> 1, z >> 1, (y - 1) >> 1, y >> 1);
                let nearest = [
                    coarse.row(below, front),
                    coarse.row(below, back),
                    coarse.row(above, front),
                    coarse.row(above, back),
                ];
                let base = u.map_or(&self.zeros[..], |u| u.row(z, y));
                rows::interpolate::<V>(nearest, base, w.newest_mut(y));

                if z < planes.start || y < band.start {
                    continue;
                }
                let mut next_u = Upcoming::row(u.map_or(base, |u| u.row(z, y + 1)));
                rows::residual::<V>(
                    w.around(y - 1),
                    rhs.row(z - 1, y - 1),
                    r.newest_mut(y - 1),
                    #[inline(always)]
                    |value, to| {
                        next_u.fetch_quad();
                        store(value, to);
                    },
                );

                if z < planes.start + 2 || y < band.start + 2 {
                    continue;
                }
                let mut next_rhs = Upcoming::row(rhs.row(z - 1, y));
                rows::smooth::<V>(
                    self.smoother,
                    r.around(y - 2),
                    w.oldest(y - 2),
                    out.row_mut(z - 2, y - 2),
                    #[inline(always)]
                    |value, to| {
                        next_rhs.fetch_quad();
                        if STREAM {
                            // SAFETY: each quad of `out` is written once, none is read, and
                            // streaming ends below.
                            unsafe { value.stream(to) }
                        } else {
                            store(value, to);
                        }
                    },
                );
            }
        }
        V::end_streaming();
    }
}

#[inline(always)]
fn store<V: Lanes>(value: V, to: &mut Quad) {
    *to = value.quad();
}

/// [`Sweeper::restrict_residual`] for one band of coarse rows.
#[inline(always)]
fn restrict_residual<V: Lanes>(
    space: &mut [Quad],
    v: View,
    u: View,
    band: Range<isize>,
    out: &mut Slab,
) -> f64 {
    // The last fine plane and row are needed here, but belong to the next slab and band.
    let (first_plane, last_plane) = (2 * out.planes().start, 2 * out.planes().end);
    let (first_row, last_row) = (2 * band.start, 2 * band.end);
    let mut r = Window::new(space, 2 * out.edge(), first_row..last_row + 1);
    let mut total = V::splat(0.0);
    for z in first_plane..last_plane + 1 {
        r.advance();
        for y in first_row..last_row + 1 {
            let mut squares = V::splat(0.0);
            let mut next_u = Upcoming::row(u.row(z + 1, y + 2));
            let mut next_v = Upcoming::row(v.row(z, y + 1));
            rows::residual::<V>(
                u.around(z, y),
                v.row(z, y),
                r.newest_mut(y),
                #[inline(always)]
                |value, to| {
                    next_u.fetch_quad();
                    next_v.fetch_quad();
                    squares = value.mul_add(value, squares);
                    store(value, to);
                },
            );
            if z < last_plane && y < last_row {
                total = total + squares;
            }
            if z > first_plane && y > first_row && z % 2 == 0 && y % 2 == 0 {
                rows::restrict::<V>(r.around(y - 1), out.row_mut(z / 2 - 1, y / 2 - 1));
            }
        }
    }
    total.sum()
}
