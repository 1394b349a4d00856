//! MG's four operators, each applied to one row.
//!
//! A 27-point operator sees, at each x, three sums over the nine rows around: the middle row, the
//! four beside it and the four diagonal to it. They are formed once and serve three points, passing
//! from one to the next in registers. Rows wrap round.

use super::grid::Around;
use crate::numeric::{Lanes, Quad, prefetch};

/// The weights of the smoother `S`. That of a corner is zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Smoother {
    pub(super) centre: f64,
    pub(super) face: f64,
    pub(super) edge: f64,
}

/// The sums at one quad of a row.
#[derive(Clone, Copy)]
struct Sums<V> {
    middle: V,
    beside: V,
    diagonal: V,
}

/// Nine rows whose lengths the compiler knows to be equal, so that one bounds check serves all.
struct Nine<'a>(Around<'a>);

impl<'a> Nine<'a> {
    #[inline(always)]
    fn new([[a, b, c], [d, e, f], [g, h, i]]: Around<'a>, width: usize) -> Nine<'a> {
        Nine([
            [&a[..width], &b[..width], &c[..width]],
            [&d[..width], &e[..width], &f[..width]],
            [&g[..width], &h[..width], &i[..width]],
        ])
    }

    #[inline(always)]
    fn sums<V: Lanes>(&self, x: usize) -> Sums<V> {
        let [below, level, above] = &self.0;
        Sums {
            middle: V::load(&level[1][x]),
            beside: add_four([below[1], above[1], level[0], level[2]], x),
            diagonal: add_four([below[0], below[2], above[0], above[2]], x),
        }
    }
}

#[inline(always)]
fn add_four<V: Lanes>([a, b, c, d]: [&[Quad]; 4], x: usize) -> V {
    (V::load(&a[x]) + V::load(&b[x])) + (V::load(&c[x]) + V::load(&d[x]))
}

/// Hands `base` plus an operator on `around` to `emit`, quad by quad. From the sums and the base at
/// some x, `weigh` gives what they add to that point, and what they add to each of its neighbours.
#[inline(always)]
fn apply<V: Lanes>(
    around: Around,
    base: &[Quad],
    out: &mut [Quad],
    weigh: impl Fn(Sums<V>, V) -> (V, V),
    mut emit: impl FnMut(V, &mut Quad),
) {
    let width = out.len();
    let (rows, base) = (Nine::new(around, width), &base[..width]);
    let (_, mut before) = weigh(rows.sums(width - 1), V::splat(0.0));
    let (mut own, first) = weigh(rows.sums(0), V::load(&base[0]));
    let mut side = first;
    for x in 1..width {
        let (next_own, after) = weigh(rows.sums(x), V::load(&base[x]));
        emit(own + (side.left(before) + side.right(after)), &mut out[x - 1]);
        (before, side, own) = (side, after, next_own);
    }
    emit(own + (side.left(before) + side.right(first)), &mut out[width - 1]);
}

/// Fetches a row from memory bit by bit, while another is computed.
pub(super) struct Upcoming(*const Quad);

impl Upcoming {
    #[inline(always)]
    pub(super) fn row(row: &[Quad]) -> Upcoming {
        Upcoming(row.as_ptr())
    }

    #[inline(always)]
    pub(super) fn fetch_quad(&mut self) {
        prefetch(self.0);
        self.0 = self.0.wrapping_add(1);
    }
}

/// `rhs − A u`, where `A` weighs the centre −8/3, a face 0, an edge 1/6 and a corner 1/12.
#[inline(always)]
pub(super) fn residual<V: Lanes>(
    u: Around,
    rhs: &[Quad],
    out: &mut [Quad],
    emit: impl FnMut(V, &mut Quad),
) {
    let (centre, edge, corner) = (V::splat(8.0 / 3.0), V::splat(-1.0 / 6.0), V::splat(-1.0 / 12.0));
    apply(
        u,
        rhs,
        out,
        #[inline(always)]
        |Sums { middle, beside, diagonal }: Sums<V>, rhs| {
            let own = diagonal.mul_add(edge, middle.mul_add(centre, rhs));
            (own, diagonal.mul_add(corner, beside * edge))
        },
        emit,
    );
}

/// `u + S r`.
#[inline(always)]
pub(super) fn smooth<V: Lanes>(
    Smoother { centre, face, edge }: Smoother,
    r: Around,
    u: &[Quad],
    out: &mut [Quad],
    emit: impl FnMut(V, &mut Quad),
) {
    let (centre, face, edge) = (V::splat(centre), V::splat(face), V::splat(edge));
    apply(
        r,
        u,
        out,
        #[inline(always)]
        |Sums { middle, beside, diagonal }: Sums<V>, u| {
            let own = diagonal.mul_add(edge, beside.mul_add(face, middle.mul_add(centre, u)));
            (own, beside.mul_add(edge, middle * face))
        },
        emit,
    );
}

/// `R r`, which weighs the centre 1/2, and each step away from it half as much again. Coarse point
/// `j` sits on fine point `2j + 1`.
#[inline(always)]
pub(super) fn restrict<V: Lanes>(r: Around, out: &mut [Quad]) {
    let width = r[1][1].len();
    let rows = Nine::new(r, width);
    let half = V::splat(0.5);
    // `width` is a power of two; a fine row of one quad is read twice.
    let [first, mut odd] = across::<V>(&rows, 0).unzip(across(&rows, 1 & (width - 1)));
    let mut even = first;
    let (last, out) = out.split_last_mut().expect("a row is not empty");
    for (j, out) in (1..).zip(out) {
        let [next_even, next_odd] = across::<V>(&rows, 2 * j).unzip(across(&rows, 2 * j + 1));
        *out = ((even + even.right(next_even)).mul_add(half, odd) * half).quad();
        (even, odd) = (next_even, next_odd);
    }
    *last = ((even + even.right(first)).mul_add(half, odd) * half).quad();
}

/// The restriction along y and z, times two.
#[inline(always)]
fn across<V: Lanes>(rows: &Nine, x: usize) -> V {
    let Sums { middle, beside, diagonal } = rows.sums::<V>(x);
    diagonal.mul_add(V::splat(0.25), beside.mul_add(V::splat(0.5), middle))
}

/// `base + P z`, from the four coarse rows nearest to a fine one. Along an axis where the fine row
/// sits on a coarse one, that one is given twice.
#[inline(always)]
pub(super) fn interpolate<V: Lanes>([a, b, c, d]: [&[Quad]; 4], base: &[Quad], out: &mut [Quad]) {
    let width = a.len();
    let coarse = [a, &b[..width], &c[..width], &d[..width]];
    let (half, quarter) = (V::splat(0.5), V::splat(0.25));
    let mut before = add_four::<V>(coarse, width - 1);
    if let [out] = out {
        let [fine, _] = ((before + before.left(before)) * half).zip(before);
        *out = fine.mul_add(quarter, V::load(&base[0])).quad();
        return;
    }
    let base = &base.as_chunks::<2>().0[..width];
    let out = &mut out.as_chunks_mut::<2>().0[..width];
    for j in 0..width {
        let odd = add_four::<V>(coarse, j);
        let [low, high] = ((odd + odd.left(before)) * half).zip(odd);
        out[j][0] = low.mul_add(quarter, V::load(&base[j][0])).quad();
        out[j][1] = high.mul_add(quarter, V::load(&base[j][1])).quad();
        before = odd;
    }
}
