//! Fourier transforms of four lines at once, one line to a lane.
//!
//! The method is Cooley and Tukey's, by decimation in time: a first pass of radix 4 or 8, then passes
//! of radix 4. With real and imaginary parts apart and the lines side by side, no pass needs a
//! shuffle. The first pass reads, and the last writes, through the caller's closures, so strided
//! lines are never copied; the passes between stay in a scratch line that fits the level-1 cache.
//! A row lies along the lanes, and is four such lines that one more pass joins.

use crate::numeric::{Lanes, Quad, Upcoming};
use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::ops::{Add, Sub};

/// Four complex numbers in one cache line: the real parts, then the imaginary ones.
pub(super) type Cell = [Quad; 2];

/// A [`Cell`] in registers.
#[derive(Clone, Copy)]
pub(super) struct Complex<V> {
    pub(super) re: V,
    pub(super) im: V,
}

impl<V: Lanes> Complex<V> {
    #[inline(always)]
    pub(super) fn load([re, im]: &Cell) -> Self {
        Complex { re: V::load(re), im: V::load(im) }
    }

    #[inline(always)]
    pub(super) fn cell(self) -> Cell {
        [self.re.quad(), self.im.quad()]
    }

    /// Swapping the parts before and after a transform makes it the inverse, not normalised.
    #[inline(always)]
    pub(super) fn swapped_if(self, inverse: bool) -> Self {
        if inverse { Complex { re: self.im, im: self.re } } else { self }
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

    /// `self + other · factor` and `self − other · factor`, in six instructions and not eight.
    #[inline(always)]
    fn plus_and_minus(self, other: Self, factor: Self) -> [Self; 2] {
        let re = other.im.neg_mul_add(factor.im, other.re.mul_add(factor.re, self.re));
        let im = other.im.mul_add(factor.re, other.re.mul_add(factor.im, self.im));
        let two = V::splat(2.0);
        [Complex { re, im }, Complex { re: self.re.mul_sub(two, re), im: self.im.mul_sub(two, im) }]
    }

    /// `self − i · other` and `self + i · other`.
    #[inline(always)]
    fn minus_and_plus_i(self, other: Self) -> [Self; 2] {
        let minus = Complex { re: self.re + other.im, im: self.im - other.re };
        [minus, Complex { re: self.re - other.im, im: self.im + other.re }]
    }
}

impl<V: Lanes> Add for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Complex { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<V: Lanes> Sub for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Complex { re: self.re - other.re, im: self.im - other.im }
    }
}

/// The powers 1, 2 and 3 of a root of unity.
type Twiddles = [[f64; 2]; 3];

/// `exp(−2πi·power/n)`.
fn root(power: usize, n: usize) -> [f64; 2] {
    let (sin, cos) = (-TAU * power as f64 / n as f64).sin_cos();
    [cos, sin]
}

/// The transform `X[k] = Σ x[j] · exp(−2πi·jk/n)`, for one power of two `n` from 16 up.
pub(super) struct Fft {
    /// Where in the scratch line the first pass puts each of its small transforms.
    starts: Vec<usize>,
    /// The twiddles of the passes between the first and the last.
    middle: Vec<Vec<Twiddles>>,
    last: Vec<Twiddles>,
    scratch: Vec<Cell>,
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
            starts: (0..n / radix).map(|j| radix * reversed(j)).collect(),
            middle: (0..digits - 1).map(|pass| twiddles(radix << (2 * pass))).collect(),
            last: twiddles(n / 4),
            scratch: vec![Cell::default(); n],
        }
    }

    /// Reads `x[j]` as `load(j)`, and does all but the last pass. Between them, this and
    /// [`Fft::finish`] fetch `n` cells of `upcoming`.
    #[inline(always)]
    pub(super) fn begin<V: Lanes>(
        &mut self,
        load: impl Fn(usize) -> Complex<V>,
        upcoming: &mut Upcoming<Cell>,
    ) {
        // With four passes, each butterfly fetches one cell. With fewer, some must fetch two.
        let two = self.middle.len() < 2;
        let scratch = &mut self.scratch[..];
        let stride = self.starts.len();
        if 4 * stride == scratch.len() {
            for (j, &start) in self.starts.iter().enumerate() {
                upcoming.fetch_one_or(two);
                let [a, b, c, d] = four_point(four(&load, j, stride));
                let out = &mut scratch[start..start + 4];
                [out[0], out[1], out[2], out[3]] = [a.cell(), b.cell(), c.cell(), d.cell()];
            }
        } else {
            for (j, &start) in self.starts.iter().enumerate() {
                upcoming.fetch_one_or(two);
                let even = four_point(four(&load, j, 2 * stride));
                upcoming.fetch_one_or(two);
                let odd = four_point(four(&load, j + stride, 2 * stride));
                join_eight(even, odd, &mut scratch[start..start + 8]);
            }
        }
        for twiddles in &self.middle {
            for group in scratch.chunks_exact_mut(4 * twiddles.len()) {
                join::<V>(group, twiddles, || upcoming.fetch());
            }
        }
    }

    /// Does the last pass, and hands over each `X[k]` as `store(k, value)`.
    #[inline(always)]
    pub(super) fn finish<V: Lanes>(
        &mut self,
        mut store: impl FnMut(usize, Complex<V>),
        upcoming: &mut Upcoming<Cell>,
    ) {
        let (span, two) = (self.last.len(), self.middle.is_empty());
        let [a, b, c, d] = quarters(&mut self.scratch, span);
        for (k, twiddles) in self.last.iter().enumerate() {
            upcoming.fetch_one_or(two);
            let out = butterfly([&a[k], &b[k], &c[k], &d[k]], twiddles);
            store(k, out[0]);
            store(k + span, out[1]);
            store(k + 2 * span, out[2]);
            store(k + 3 * span, out[3]);
        }
    }
}

/// The same transform of one row, whose cells each hold four consecutive points, from 64 points up.
pub(super) struct RowFft {
    /// Each lane has every fourth point of the row.
    lanes: Fft,
    /// The twiddles that join the lanes, for four values of `k` at once.
    twiddles: Vec<[Cell; 3]>,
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

    #[inline(always)]
    pub(super) fn transform<V: Lanes, const INVERSE: bool>(
        &mut self,
        row: &mut [Cell],
        mut upcoming: Upcoming<Cell>,
    ) {
        self.lanes.begin::<V>(
            #[inline(always)]
            |x| Complex::load(&row[x]).swapped_if(INVERSE),
            &mut upcoming,
        );
        let two = self.lanes.middle.is_empty();
        join::<V>(&mut self.lanes.scratch, &self.lanes.last, || upcoming.fetch_one_or(two));
        let span = self.twiddles.len();
        let [first, second, third, fourth] = quarters(row, span);
        let groups = &self.lanes.scratch.as_chunks::<4>().0[..span];
        for (k, [u, v, w]) in self.twiddles.iter().enumerate() {
            let out = twiddled::<V>(
                transpose(&groups[k]),
                [Complex::load(u), Complex::load(v), Complex::load(w)],
            );
            first[k] = out[0].swapped_if(INVERSE).cell();
            second[k] = out[1].swapped_if(INVERSE).cell();
            third[k] = out[2].swapped_if(INVERSE).cell();
            fourth[k] = out[3].swapped_if(INVERSE).cell();
        }
    }
}

#[inline(always)]
fn transpose<V: Lanes>([a, b, c, d]: &[Cell; 4]) -> [Complex<V>; 4] {
    let re = V::transpose([V::load(&a[0]), V::load(&b[0]), V::load(&c[0]), V::load(&d[0])]);
    let im = V::transpose([V::load(&a[1]), V::load(&b[1]), V::load(&c[1]), V::load(&d[1])]);
    four(&|lane| Complex { re: re[lane], im: im[lane] }, 0, 1)
}

/// A pass of radix 4 over one group of cells, in place.
#[inline(always)]
fn join<V: Lanes>(group: &mut [Cell], twiddles: &[Twiddles], mut each_time: impl FnMut()) {
    let [a, b, c, d] = quarters(group, twiddles.len());
    for (k, twiddles) in twiddles.iter().enumerate() {
        each_time();
        let out = butterfly::<V>([&a[k], &b[k], &c[k], &d[k]], twiddles);
        [a[k], b[k], c[k], d[k]] = [out[0].cell(), out[1].cell(), out[2].cell(), out[3].cell()];
    }
}

#[inline(always)]
fn four<T>(load: &impl Fn(usize) -> T, first: usize, stride: usize) -> [T; 4] {
    [load(first), load(first + stride), load(first + 2 * stride), load(first + 3 * stride)]
}

#[inline(always)]
fn quarters(cells: &mut [Cell], span: usize) -> [&mut [Cell]; 4] {
    let (a, rest) = cells.split_at_mut(span);
    let (b, rest) = rest.split_at_mut(span);
    let (c, rest) = rest.split_at_mut(span);
    [a, b, c, &mut rest[..span]]
}

#[inline(always)]
fn four_point<V: Lanes>([a, b, c, d]: [Complex<V>; 4]) -> [Complex<V>; 4] {
    let (even, odd) = (a + c, b + d);
    let [first, third] = (a - c).minus_and_plus_i(b - d);
    [even + odd, first, even - odd, third]
}

#[inline(always)]
fn butterfly<V: Lanes>([a, b, c, d]: [&Cell; 4], &[u, v, w]: &Twiddles) -> [Complex<V>; 4] {
    let points = [Complex::load(a), Complex::load(b), Complex::load(c), Complex::load(d)];
    twiddled(points, [Complex::splat(u), Complex::splat(v), Complex::splat(w)])
}

/// The four-point transform of `a`, `b·u`, `c·v` and `d·w`.
#[inline(always)]
fn twiddled<V: Lanes>(
    [a, b, c, d]: [Complex<V>; 4],
    [u, v, w]: [Complex<V>; 3],
) -> [Complex<V>; 4] {
    let [odd, odd_difference] = b.times(u).plus_and_minus(d, w);
    let [even, even_difference] = a.plus_and_minus(c, v);
    let [first, third] = even_difference.minus_and_plus_i(odd_difference);
    [even + odd, first, even - odd, third]
}

/// An eight-point transform, from those of its even and its odd points.
#[inline(always)]
fn join_eight<V: Lanes>(even: [Complex<V>; 4], odd: [Complex<V>; 4], out: &mut [Cell]) {
    let eighth_turn = Complex::splat([FRAC_1_SQRT_2, -FRAC_1_SQRT_2]);
    [out[0], out[4]] = [(even[0] + odd[0]).cell(), (even[0] - odd[0]).cell()];
    let [plus, minus] = even[1].plus_and_minus(odd[1], eighth_turn);
    [out[1], out[5]] = [plus.cell(), minus.cell()];
    let [minus, plus] = even[2].minus_and_plus_i(odd[2]);
    [out[2], out[6]] = [minus.cell(), plus.cell()];
    let [minus, plus] = even[3].minus_and_plus_i(odd[3].times(eighth_turn));
    [out[3], out[7]] = [minus.cell(), plus.cell()];
}
