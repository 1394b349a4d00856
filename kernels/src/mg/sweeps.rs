//! MG's sweeps over one worker's tile, fused so that each grid crosses the memory bus once a phase.
//!
//! A fused sweep takes a band of rows at a time through all its planes. Each stage runs one plane and
//! one row behind the stage before, and reads that stage's results from a [`Window`] that stays in
//! cache. At the borders of a tile or band the earlier stages are computed again, with the same
//! arithmetic, so no point depends on how the grid was cut.

use super::grid::{Cell, Grid, Tile, View, Window, width};
use super::rows::{self, Smoother, store};
use crate::Error;
use crate::numeric::{Buffer, Isa, Lanes, footprint, prefetch, prefetcher, with_lanes};
use std::ops::Range;

/// Pairs of rows in a band. Fewer would repeat more work at the borders; more would push the
/// windows out of a core's share of the cache.
const BAND_PAIRS: usize = 16;
/// A grid with this edge would not stay in cache beside the others, and is written past it.
const STREAM_FROM: usize = 128;

/// The cells of a window that is wide enough for any level up to `edge`.
fn window_cells(edge: usize) -> usize {
    Window::<2>::cells(edge, BAND_PAIRS + 2)
}

fn bands(tile: &Tile, pairs: usize) -> impl Iterator<Item = Range<isize>> + use<> {
    let Range { start, end } = if tile.is_empty() { 0..0 } else { tile.pairs.clone() };
    (start..end).step_by(pairs).map(move |j| j..end.min(j + pairs as isize))
}

/// The pair of `grid` that a sweep over `pairs` reads after pair `j` of plane `z`.
#[inline(always)]
fn upcoming<'a>(grid: View<'a>, z: isize, j: isize, pairs: &Range<isize>) -> &'a [Cell] {
    let (z, j) = if j + 1 < pairs.end { (z, j + 1) } else { (z + 1, pairs.start) };
    grid.pair(z, j)
}

/// A function that fetches the next cell of `pair`.
#[inline(always)]
fn fetch(pair: &[Cell]) -> impl FnMut() + use<> {
    prefetcher(prefetch, pair.as_ptr(), size_of::<Cell>())
}

/// One worker's means of sweeping.
pub(super) struct Sweeper {
    isa: Isa,
    smoother: Smoother,
    /// Space for two windows.
    space: Buffer<Cell>,
    zeros: Vec<Cell>,
}

impl Sweeper {
    pub(super) fn memory(edge: usize) -> u64 {
        footprint::<Cell>(2 * window_cells(edge))
    }

    pub(super) fn new(isa: Isa, edge: usize, smoother: Smoother) -> Result<Sweeper, Error> {
        let space = Buffer::zeroed(2 * window_cells(edge))?;
        Ok(Sweeper { isa, smoother, space, zeros: vec![Cell::default(); width(edge)] })
    }

    /// `out = R r`.
    pub(super) fn restrict(&self, r: &Grid, out: &mut Tile) {
        let r = r.view();
        with_lanes!(self.isa, V => {
            for z in out.planes.clone() {
                for j in out.pairs.clone() {
                    rows::restrict::<V>(r.around(2 * z + 2, 2 * j + 1), out.pair_mut(z, j));
                }
            }
        });
    }

    /// `out = S r`.
    pub(super) fn smooth(&self, r: &Grid, out: &mut Tile) {
        let r = r.view();
        with_lanes!(self.isa, V => {
            for z in out.planes.clone() {
                for j in out.pairs.clone() {
                    let (r, pair) = (r.around(z + 1, j + 1), out.pair_mut(z, j));
                    let (width, emit) = (pair.len(), |it, x: usize| store(it, &mut pair[x]));
                    rows::smooth::<V>(self.smoother, r, &self.zeros, width, emit);
                }
            }
        });
    }

    /// `r = v − A u`, then `out = R r`. Returns `Σ r²` over the fine points that belong to `out`.
    pub(super) fn restrict_residual(&mut self, v: &Grid, u: &Grid, out: &mut Tile) -> f64 {
        let mut squares = 0.0;
        for band in bands(out, BAND_PAIRS / 2) {
            squares += with_lanes!(self.isa, V => {
                restrict_residual::<V>(&mut self.space, v.view(), u.view(), band, out)
            });
        }
        squares
    }

    /// `w = u + P z`, then `r = rhs − A w`, then `out = w + S r`. No `u` stands for zero.
    pub(super) fn refine(&mut self, z: &Grid, u: Option<&Grid>, rhs: &Grid, out: &mut Tile) {
        for band in bands(out, BAND_PAIRS) {
            let (z, u, rhs) = (z.view(), u.map(Grid::view), rhs.view());
            if out.edge >= STREAM_FROM {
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
        out: &mut Tile,
    ) {
        let (edge, planes) = (out.edge, out.planes.clone());
        let (w_pairs, r_pairs) = (band.start - 1..band.end + 1, band.start..band.end + 1);
        let (w_space, r_space) = self.space.split_at_mut(window_cells(edge));
        let mut w = Window::new(w_space, edge, w_pairs.len());
        let mut r = Window::new(r_space, edge, r_pairs.len());
        for z in planes.start - 2..planes.end + 2 {
            for j in w_pairs.clone() {
                let (below, above, front, back) = ((z - 1) >> 1, z >> 1, (j - 1) >> 1, j >> 1);
                let nearest = [
                    (j - 1, [coarse.pair(below, front), coarse.pair(above, front)]),
                    (j, [coarse.pair(below, back), coarse.pair(above, back)]),
                ];
                let base = u.map_or(&self.zeros[..], |u| u.pair(z, j));
                rows::interpolate::<V>(nearest, base, w.push());

                if z < planes.start || j < band.start {
                    continue;
                }
                let next_u = u.map_or(base, |u| upcoming(u, z, j, &w_pairs));
                let (mut fetch_u, to) = (fetch(next_u), r.push());
                rows::residual::<V>(
                    w.around(),
                    rhs.pair(z - 1, j),
                    to.len(),
                    #[inline(always)]
                    |pair, x| {
                        fetch_u();
                        store(pair, &mut to[x]);
                    },
                );

                if z < planes.start + 2 || j < band.start + 1 {
                    continue;
                }
                let mut fetch_rhs = fetch(upcoming(rhs, z - 1, j, &r_pairs));
                let to = out.pair_mut(z - 2, j - 1);
                rows::smooth::<V>(
                    self.smoother,
                    r.around(),
                    w.back(2, 1),
                    to.len(),
                    #[inline(always)]
                    |pair, x| {
                        fetch_rhs();
                        if STREAM {
                            // SAFETY: each cell of `out` is written once, none is read, and
                            // streaming ends below.
                            unsafe {
                                pair[0].stream(&mut to[x][0]);
                                pair[1].stream(&mut to[x][1]);
                            }
                        } else {
                            store(pair, &mut to[x]);
                        }
                    },
                );
            }
        }
        V::end_streaming();
    }
}

/// [`Sweeper::restrict_residual`] for one band of coarse pairs.
#[inline(always)]
fn restrict_residual<V: Lanes>(
    space: &mut [Cell],
    v: View,
    u: View,
    band: Range<isize>,
    out: &mut Tile,
) -> f64 {
    // The last fine plane and the first fine pair are needed here, but belong to the neighbours.
    let (first_plane, last_plane) = (2 * out.planes.start, 2 * out.planes.end);
    let pairs = 2 * band.start - 1..2 * band.end;
    let mut r = Window::new(space, out.edge, pairs.len());
    let mut total = V::splat(0.0);
    for z in first_plane..last_plane + 1 {
        for j in pairs.clone() {
            let mut fetch_u = fetch(upcoming(u, z + 1, j, &pairs));
            let mut fetch_v = fetch(upcoming(v, z, j, &pairs));
            let squares = rows::halved_residual::<V>(
                u.around(z + 1, j),
                v.pair(z, j),
                r.push(),
                #[inline(always)]
                || {
                    fetch_u();
                    fetch_v();
                },
            );
            if z < last_plane && j > pairs.start {
                total = total + squares;
            }
            if z > first_plane && j > pairs.start && z % 2 == 0 && j % 2 == 1 {
                rows::restrict_halved::<V>(r.around(), out.pair_mut(z / 2 - 1, j / 2));
            }
        }
    }
    total.sum()
}
