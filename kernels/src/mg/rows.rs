//! MG's four operators, each applied to one pair of rows.
//!
//! A 27-point operator sees, at each x, three sums over the nine rows around: the middle row, the
//! four beside it and the four diagonal to it. They are formed once and serve three points, passing
//! from one to the next in registers. Past its last quad, a row goes on in the next lane of its first.

use super::grid::{Around, Cell};
use crate::numeric::{Lanes, Quad};

/// The weights of the smoother `S`. That of a corner is zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Smoother {
    pub(super) centre: f64,
    pub(super) face: f64,
    pub(super) edge: f64,
}

/// A [`Cell`] in registers.
pub(super) type Pair<V> = [V; 2];

/// `both!(row => expression)` is the pair of the expression's values for rows 0 and 1.
macro_rules! both {
    ($row:ident => $value:expr) => {
        [both!($row = 0, $value), both!($row = 1, $value)]
    };
    ($row:ident = $number:literal, $value:expr) => {{
        let $row = $number;
        $value
    }};
}

#[inline(always)]
pub(super) fn store<V: Lanes>(pair: Pair<V>, to: &mut Cell) {
    *to = both!(y => pair[y].quad());
}

/// The sums at one quad of a row.
#[derive(Clone, Copy)]
struct Sums<V> {
    middle: V,
    beside: V,
    diagonal: V,
}

/// Tells the compiler that all pairs are equally long, so that one bounds check serves all.
#[inline(always)]
fn trim<const N: usize>(mut around: Around<N>, width: usize) -> Around<N> {
    for pair in around.as_flattened_mut() {
        *pair = &pair[..width];
    }
    around
}

/// Row `y` of the middle plane at `x`, and the sum of those below and above it.
#[inline(always)]
fn column<V: Lanes, const N: usize>(around: &Around<N>, x: usize, y: usize) -> (V, V) {
    let [below, level, above] = around;
    let outer = V::load(&below[y / 2][x][y % 2]) + V::load(&above[y / 2][x][y % 2]);
    (V::load(&level[y / 2][x][y % 2]), outer)
}

/// The sums for the middle two of four rows.
#[inline(always)]
fn sums<V: Lanes>(around: &Around<2>, x: usize) -> [Sums<V>; 2] {
    let [(a, outer_a), (b, outer_b)] = both!(y => column::<V, 2>(around, x, y));
    let [(c, outer_c), (d, outer_d)] = both!(y => column::<V, 2>(around, x, y + 2));
    [
        Sums { middle: b, beside: a + c + outer_b, diagonal: outer_a + outer_c },
        Sums { middle: c, beside: b + d + outer_c, diagonal: outer_b + outer_d },
    ]
}

/// Hands `base` plus an operator on `around` to `emit`, each cell with its x: from 1 up, and then 0.
/// From the sums and the base at some x, `weigh` gives what they add to that point, and what they add
/// `scale` times to each of its neighbours.
#[inline(always)]
fn apply<V: Lanes>(
    around: Around<2>,
    base: &[Cell],
    width: usize,
    scale: V,
    weigh: impl Fn(Sums<V>, V) -> (V, V),
    mut emit: impl FnMut(Pair<V>, usize),
) {
    let (around, base) = (trim(around, width), &base[..width]);
    let at = {
        #[inline(always)]
        |x: usize| {
            let sums = sums::<V>(&around, x);
            let [a, b] = both!(y => weigh(sums[y], V::load(&base[x][y])));
            ([a.0, b.0], [a.1, b.1])
        }
    };
    // The first cell waits for the last, which is its other neighbour.
    let (mut head, first) = at(0);
    let mut side = first;
    if width == 1 {
        head = both!(y => first[y].next_lanes().mul_add(scale, head[y]));
    } else {
        let (own, second) = at(1);
        head = both!(y => second[y].mul_add(scale, head[y]));
        let mut pending = both!(y => first[y].mul_add(scale, own[y]));
        side = second;
        for x in 2..width {
            let (own, after) = at(x);
            emit(both!(y => after[y].mul_add(scale, pending[y])), x - 1);
            (pending, side) = (both!(y => side[y].mul_add(scale, own[y])), after);
        }
        emit(both!(y => first[y].next_lanes().mul_add(scale, pending[y])), width - 1);
    }
    emit(both!(y => side[y].previous_lanes().mul_add(scale, head[y])), 0);
}

/// `rhs − A u`, where `A` weighs the centre −8/3, a face 0, an edge 1/6 and a corner 1/12.
#[inline(always)]
pub(super) fn residual<V: Lanes>(
    u: Around<2>,
    rhs: &[Cell],
    width: usize,
    emit: impl FnMut(Pair<V>, usize),
) {
    // The compiler would load known constants again for each cell, and loads are what is short.
    let [centre, edge, half] = *std::hint::black_box(&[8.0 / 3.0, -1.0 / 6.0, 0.5]);
    let (centre, edge, half) = (V::splat(centre), V::splat(edge), V::splat(half));
    apply(
        u,
        rhs,
        width,
        edge,
        #[inline(always)]
        |Sums { middle, beside, diagonal }: Sums<V>, rhs| {
            (diagonal.mul_add(edge, middle.mul_add(centre, rhs)), diagonal.mul_add(half, beside))
        },
        emit,
    );
}

/// Twice the restriction of a [`residual`] along x, which is all that need be stored of it. Returns the
/// sums of the residual's squares.
#[inline(always)]
pub(super) fn halved_residual<V: Lanes>(
    u: Around<2>,
    rhs: &[Cell],
    out: &mut [Cell],
    mut each_time: impl FnMut(),
) -> V {
    let half = V::splat(0.5);
    // Coarse cell `i` is fine cell `2i + 1`, plus half of each neighbour. Cell 0 comes last.
    let (mut before, mut squares) = ([V::splat(0.0); 2], V::splat(0.0));
    residual::<V>(
        u,
        rhs,
        2 * out.len(),
        #[inline(always)]
        |pair @ [a, b], x| {
            each_time();
            squares = a.mul_add(a, b.mul_add(b, squares));
            if x % 2 == 1 {
                before = both!(y => before[y].mul_add(half, pair[y]));
            } else if x > 0 {
                store(both!(y => pair[y].mul_add(half, before[y])), &mut out[x / 2 - 1]);
                before = pair;
            } else {
                let last = out.len() - 1;
                store(both!(y => pair[y].next_lanes().mul_add(half, before[y])), &mut out[last]);
                store(both!(y => pair[y].mul_add(half, V::load(&out[0][y]))), &mut out[0]);
            }
        },
    );
    squares
}

/// `u + S r`.
#[inline(always)]
pub(super) fn smooth<V: Lanes>(
    Smoother { centre, face, edge }: Smoother,
    r: Around<2>,
    u: &[Cell],
    width: usize,
    emit: impl FnMut(Pair<V>, usize),
) {
    let (centre, ratio, edge) = (V::splat(centre), V::splat(face / edge), V::splat(edge));
    apply(
        r,
        u,
        width,
        edge,
        #[inline(always)]
        |Sums { middle, beside, diagonal }: Sums<V>, u| {
            let own = beside.mul_add(ratio, diagonal).mul_add(edge, middle.mul_add(centre, u));
            (own, middle.mul_add(ratio, beside))
        },
        emit,
    );
}

/// `R r`, which weighs the centre 1/2, and each step away from it half as much again. Coarse point
/// `i` sits on fine point `2i + 1`, and so coarse pair `j` on fine pair `2j`.
#[inline(always)]
pub(super) fn restrict<V: Lanes>(r: Around<3>, out: &mut [Cell]) {
    let width = r[0][0].len();
    let r = trim(r, width);
    let half = V::splat(0.5);
    let first = across::<V>(&r, 0);
    if width == 1 {
        out[0] = both!(y => {
            let Quad([a, b, c, d]) = first[y].quad();
            let (low, high) = (0.5 * b + 0.25 * (a + c), 0.5 * d + 0.25 * (a + c));
            Quad([low, high, low, high])
        });
        return;
    }
    let mut before = first;
    for (x, out) in (1..width).step_by(2).zip(out) {
        let own = across::<V>(&r, x);
        let after =
            if x + 1 < width { across(&r, x + 1) } else { both!(y => first[y].next_lanes()) };
        store(both!(y => (before[y] + after[y]).mul_add(half, own[y]) * half), out);
        before = after;
    }
}

/// `R r`, from the pairs of a [`halved_residual`].
#[inline(always)]
pub(super) fn restrict_halved<V: Lanes>(r: Around<3>, out: &mut [Cell]) {
    let r = trim(r, out.len());
    for (x, out) in out.iter_mut().enumerate() {
        let own = across::<V>(&r, x);
        store(both!(y => own[y] * V::splat(0.5)), out);
    }
}

/// The restriction along y and z, times two. It takes the last five of six rows.
#[inline(always)]
fn across<V: Lanes>(r: &Around<3>, x: usize) -> Pair<V> {
    let half = V::splat(0.5);
    let row = {
        #[inline(always)]
        |y| {
            let (level, outer) = column::<V, 3>(r, x, y);
            outer.mul_add(half, level)
        }
    };
    let between = row(3);
    both!(y => (row(1 + 4 * y) + between).mul_add(half, row(2 + 2 * y)))
}

/// `base + P z` for fine pair `j`, from the coarse rows `j − 1` and `j`. Each is a row number and
/// its pair in the two nearest planes; where the fine plane sits on a coarse one, that is given twice.
#[inline(always)]
pub(super) fn interpolate<V: Lanes>(
    coarse: [(isize, [&[Cell]; 2]); 2],
    base: &[Cell],
    out: &mut [Cell],
) {
    let width = out.len().div_ceil(2);
    let coarse = both!(y => (coarse[y].0 as usize % 2, both!(z => &coarse[y].1[z][..width])));
    // Four times the first fine row, and twice the second.
    let at = {
        #[inline(always)]
        |x: usize| {
            let [front, back] = both!(y => {
                let (row, [below, above]) = coarse[y];
                V::load(&below[x][row]) + V::load(&above[x][row])
            });
            [front + back, back]
        }
    };
    let (on, between) = ([V::splat(0.25), V::splat(0.5)], [V::splat(0.125), V::splat(0.25)]);
    let last = at(width - 1);
    if let [out] = out {
        *out = both!(y => {
            let Quad([a, b, ..]) = last[y].quad();
            let twice = V::load(&Quad([a + b, a + a, a + b, b + b]));
            twice.mul_add(between[y], V::load(&base[0][y])).quad()
        });
        return;
    }
    let base = &base.as_chunks::<2>().0[..width];
    let out = &mut out.as_chunks_mut::<2>().0[..width];
    let mut before = both!(y => last[y].previous_lanes());
    for x in 0..width {
        let (own, [even, odd]) = (at(x), &base[x]);
        let even = both!(y => (before[y] + own[y]).mul_add(between[y], V::load(&even[y])));
        store(even, &mut out[x][0]);
        store(both!(y => own[y].mul_add(on[y], V::load(&odd[y]))), &mut out[x][1]);
        before = own;
    }
}
