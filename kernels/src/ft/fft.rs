//! Fourier transforms of many lines at once, in place.
//!
//! The method is Cooley and Tukey's, by decimation in time: a first pass of radix 4 or 8, then passes
//! of radix 4. It takes its points in digit-reversed order and leaves them in natural order. A *run*
//! is the cells, a power of two, that hold the same point of all lines. With the lines side by side, and real and
//! imaginary parts apart, every inner loop goes through consecutive cells and needs no shuffle.

use crate::numeric::{Lanes, Quad};
use std::f64::consts::{FRAC_1_SQRT_2, TAU};

/// Four complex numbers in one cache line: the real parts, then the imaginary ones.
pub(super) type Cell = [Quad; 2];

/// A [`Cell`] in registers.
#[derive(Clone, Copy)]
pub(super) struct Complex<V> {
    re: V,
    im: V,
}

impl<V: Lanes> Complex<V> {
    #[inline(always)]
    pub(super) fn load([re, im]: &Cell) -> Self {
        Complex { re: V::load(re), im: V::load(im) }
    }

    #[inline(always)]
    fn cell(self) -> Cell {
        [self.re.quad(), self.im.quad()]
    }

    #[inline(always)]
    pub(super) fn scaled(self, factor: V) -> Self {
        Complex { re: self.re * factor, im: self.im * factor }
    }

    #[inline(always)]
    fn splat([re, im]: [f64; 2]) -> Self {
        Complex { re: V::splat(re), im: V::splat(im) }
    }

    #[inline(always)]
    fn times(self, Complex { re, im }: Self) -> Self {
        Complex { re: self.im.neg_mul_add(im, self.re * re), im: self.im.mul_add(re, self.re * im) }
    }

    /// `self + other` and `self − other`.
    #[inline(always)]
    fn plus_and_minus(self, Complex { re, im }: Self) -> [Self; 2] {
        let plus = Complex { re: self.re + re, im: self.im + im };
        [plus, Complex { re: self.re - re, im: self.im - im }]
    }

    /// `self − i · other` and `self + i · other`.
    #[inline(always)]
    fn minus_and_plus_i(self, Complex { re, im }: Self) -> [Self; 2] {
        let minus = Complex { re: self.re + im, im: self.im - re };
        [minus, Complex { re: self.re - im, im: self.im + re }]
    }
}

/// The powers 1, 2 and 3 of a root of unity.
type Twiddles = [[f64; 2]; 3];

/// `exp(−2πi·power/n)`.
fn root(power: usize, n: usize) -> [f64; 2] {
    let (sin, cos) = (-TAU * power as f64 / n as f64).sin_cos();
    [cos, sin]
}

/// The plan of the transform `X[k] = Σ x[j] · exp(−2πi·jk/n)`, for one power of two `n` from 16 up.
pub(super) struct Fft {
    /// That of the first pass.
    pub(super) radix: usize,
    /// The `j` that must lie at each place.
    pub(super) order: Vec<usize>,
    /// The twiddles of each later pass, which joins four transforms of as many points.
    pub(super) passes: Vec<Vec<Twiddles>>,
}

impl Fft {
    pub(super) fn new(n: usize) -> Fft {
        assert!(n.is_power_of_two() && n >= 16);
        let radix = if n.ilog2().is_multiple_of(2) { 4 } else { 8 };
        let digits = (n / radix).ilog(4);
        let reversed = |j: usize| (0..digits).fold(0, |r, digit| 4 * r + (j >> (2 * digit)) % 4);
        let twiddles = |span: usize| {
            (0..span).map(|k| [1, 2, 3].map(|power| root(power * k, 4 * span))).collect()
        };
        Fft {
            radix,
            order: (0..n).map(|at| reversed(at / radix) + at % radix * (n / radix)).collect(),
            passes: (0..digits).map(|pass| twiddles(radix << (2 * pass))).collect(),
        }
    }

    /// The first pass over a group of `radix` runs. Each cell of run `leg` is read as
    /// `load(leg, cell)`, so it may come from elsewhere.
    #[inline(always)]
    pub(super) fn first_pass<V: Lanes>(
        &self,
        group: &mut [Cell],
        run: usize,
        mut each_time: impl FnMut(),
        mut load: impl FnMut(usize, &Cell) -> Complex<V>,
    ) {
        if self.radix == 4 {
            let [a, b, c, d] = quarters(group, run);
            for i in 0..run {
                each_time();
                let [w, x] = [load(0, &a[i]), load(1, &b[i])];
                [a[i], b[i], c[i], d[i]] =
                    cells(four_point([w, x, load(2, &c[i]), load(3, &d[i])]));
            }
            return;
        }
        let eighth_turn = Complex::splat([FRAC_1_SQRT_2, -FRAC_1_SQRT_2]);
        let (front, back) = group.split_at_mut(4 * run);
        let ([a, b, c, d], [e, f, g, h]) = (quarters(front, run), quarters(back, run));
        for i in 0..run {
            each_time();
            let [w, x] = [load(0, &a[i]), load(2, &c[i])];
            let even = four_point([w, x, load(4, &e[i]), load(6, &g[i])]);
            each_time();
            let [w, x] = [load(1, &b[i]), load(3, &d[i])];
            let odd = four_point([w, x, load(5, &f[i]), load(7, &h[i])]);
            [a[i], e[i]] = cells(even[0].plus_and_minus(odd[0]));
            [c[i], g[i]] = cells(even[2].minus_and_plus_i(odd[2]));
            [b[i], f[i]] = cells(even[1].plus_and_minus(odd[1].times(eighth_turn)));
            [d[i], h[i]] = cells(even[3].minus_and_plus_i(odd[3].times(eighth_turn)));
        }
    }
}

/// The place of each `j` in an [`Fft::order`].
pub(super) fn places(order: &[usize]) -> Vec<usize> {
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &j)| places[j] = place);
    places
}

/// The `load` of a first pass that reads its own cells.
#[inline(always)]
pub(super) fn in_place<V: Lanes>(_: usize, cell: &Cell) -> Complex<V> {
    Complex::load(cell)
}

/// Does each of `passes` whose group ends where `done` does. Going depth first keeps the early
/// passes in the nearest cache.
#[inline(always)]
pub(super) fn join_finished<V: Lanes>(
    done: &mut [Cell],
    passes: &[Vec<Twiddles>],
    run: usize,
    mut each_time: impl FnMut(),
) {
    let end = done.len();
    for twiddles in passes {
        let cells = 4 * twiddles.len() * run;
        if end & (cells - 1) == 0 {
            join::<V>(&mut done[end - cells..], twiddles, run, &mut each_time);
        }
    }
}

/// A later pass over one group. It calls `each_time` for every four cells.
#[inline(always)]
pub(super) fn join<V: Lanes>(
    group: &mut [Cell],
    twiddles: &[Twiddles],
    run: usize,
    mut each_time: impl FnMut(),
) {
    let span = twiddles.len() * run;
    let [a, b, c, d] = quarters(group, span);
    for (k, &twiddles) in twiddles.iter().enumerate() {
        for i in k * run..span.min((k + 1) * run) {
            each_time();
            [a[i], b[i], c[i], d[i]] = butterfly::<V>([&a[i], &b[i], &c[i], &d[i]], twiddles);
        }
    }
}

/// The same transform of rows, whose cells each hold four consecutive points, from 64 points up.
///
/// Each lane is a line of every fourth point, and one more pass joins the lanes. So the cells of a
/// row come in the order of `lanes`, and leave in that of [`result_cell`].
pub(super) struct RowFft {
    pub(super) lanes: Fft,
    /// The twiddles that join the lanes, for four values of `k` at once.
    twiddles: Vec<[Cell; 3]>,
}

/// Where the transform of a row of `width` cells leaves the points from `4 · cell` on.
pub(super) fn result_cell(cell: usize, width: usize) -> usize {
    cell % (width / 4) * 4 + cell / (width / 4)
}

impl RowFft {
    pub(super) fn new(n: usize) -> RowFft {
        let cell = |first: usize, power: usize| {
            let roots = [0, 1, 2, 3].map(|lane| root(power * (first + lane), n));
            [0, 1].map(|part| Quad(roots.map(|root| root[part])))
        };
        let twiddles = (0..n / 4).step_by(4).map(|k| [1, 2, 3].map(|power| cell(k, power)));
        RowFft { lanes: Fft::new(n / 4), twiddles: twiddles.collect() }
    }

    /// Each pass takes all rows, since a single short row would wait for the results of the pass before.
    #[inline(always)]
    pub(super) fn transform<V: Lanes>(&self, rows: &mut [Cell], mut each_time: impl FnMut()) {
        for group in rows.chunks_exact_mut(self.lanes.radix) {
            self.lanes.first_pass::<V>(group, 1, &mut each_time, in_place);
        }
        for twiddles in &self.lanes.passes {
            for group in rows.chunks_exact_mut(4 * twiddles.len()) {
                join::<V>(group, twiddles, 1, &mut each_time);
            }
        }
        for row in rows.as_chunks_mut::<4>().0.chunks_exact_mut(self.twiddles.len()) {
            for (group, [u, v, w]) in row.iter_mut().zip(&self.twiddles) {
                each_time();
                let [a, b, c, d] = transpose::<V>(group);
                let [u, v, w] = [Complex::load(u), Complex::load(v), Complex::load(w)];
                *group = cells(four_point([a, b.times(u), c.times(v), d.times(w)]));
            }
        }
    }
}

#[inline(always)]
fn transpose<V: Lanes>([a, b, c, d]: &[Cell; 4]) -> [Complex<V>; 4] {
    let re = V::transpose([V::load(&a[0]), V::load(&b[0]), V::load(&c[0]), V::load(&d[0])]);
    let im = V::transpose([V::load(&a[1]), V::load(&b[1]), V::load(&c[1]), V::load(&d[1])]);
    [0, 1, 2, 3].map(|lane| Complex { re: re[lane], im: im[lane] })
}

#[inline(always)]
fn cells<V: Lanes, const N: usize>(points: [Complex<V>; N]) -> [Cell; N] {
    points.map(Complex::cell)
}

#[inline(always)]
pub(super) fn quarters(cells: &mut [Cell], span: usize) -> [&mut [Cell]; 4] {
    let (a, rest) = cells.split_at_mut(span);
    let (b, rest) = rest.split_at_mut(span);
    let (c, rest) = rest.split_at_mut(span);
    [a, b, c, &mut rest[..span]]
}

#[inline(always)]
fn four_point<V: Lanes>([a, b, c, d]: [Complex<V>; 4]) -> [Complex<V>; 4] {
    let ([even, even_difference], [odd, odd_difference]) =
        (a.plus_and_minus(c), b.plus_and_minus(d));
    let [zeroth, second] = even.plus_and_minus(odd);
    let [first, third] = even_difference.minus_and_plus_i(odd_difference);
    [zeroth, first, second, third]
}

/// The four-point transform of `a`, `b·u`, `c·v` and `d·w`.
#[inline(always)]
pub(super) fn butterfly<V: Lanes>([a, b, c, d]: [&Cell; 4], [u, v, w]: Twiddles) -> [Cell; 4] {
    let [u, v, w] = [Complex::<V>::splat(u), Complex::splat(v), Complex::splat(w)];
    let [a, b, c, d] = [Complex::load(a), Complex::load(b), Complex::load(c), Complex::load(d)];
    cells(four_point([a, b.times(u), c.times(v), d.times(w)]))
}
