//! [`Lanes`] in plain Rust: the definition that vector code is tested against, and the path for
//! every processor without AVX2.

use super::{Gather, Lanes, Quad, REACH};
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy)]
pub(crate) struct Portable([f64; 4]);

macro_rules! lanewise {
    ($operator:ident, $method:ident) => {
        impl $operator for Portable {
            type Output = Portable;

            #[inline(always)]
            fn $method(self, Portable(b): Portable) -> Portable {
                Portable(std::array::from_fn(|lane| self.0[lane].$method(b[lane])))
            }
        }
    };
}
lanewise!(Add, add);
lanewise!(Sub, sub);
lanewise!(Mul, mul);

impl Lanes for Portable {
    #[inline(always)]
    fn load(from: &Quad) -> Self {
        Portable(from.0)
    }

    #[inline(always)]
    fn quad(self) -> Quad {
        Quad(self.0)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    #[inline(always)]
    fn neg_mul_add(self, factor: Self, term: Self) -> Self {
        term - self * factor
    }

    #[inline(always)]
    fn next_lanes(self) -> Self {
        Portable([self.0[1], self.0[2], self.0[3], self.0[0]])
    }

    #[inline(always)]
    fn previous_lanes(self) -> Self {
        Portable([self.0[3], self.0[0], self.0[1], self.0[2]])
    }

    #[inline(always)]
    fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        std::array::from_fn(|lane| Portable([a.0[lane], b.0[lane], c.0[lane], d.0[lane]]))
    }
}

#[inline(always)]
pub(super) fn gather<V: Lanes, const F: bool>(
    gather: Gather<F>,
    table: &[f64; REACH],
    partial: &mut [Quad; 4],
) {
    let [a, b, c, d] = &*partial;
    let mut sums = [V::load(a), V::load(b), V::load(c), V::load(d)];
    let mut add = {
        #[inline(always)]
        |places: &[u64; 4], factors: &[Quad; 4]| {
            gather.prefetch(places, factors);
            for ((sum, factors), places) in sums.iter_mut().zip(factors).zip(places) {
                let [a, b, c, d] =
                    [0, 16, 32, 48].map(|shift| usize::from((places >> shift) as u16));
                let entries = V::load(&Quad([table[a], table[b], table[c], table[d]]));
                *sum = V::load(factors).mul_add(entries, *sum);
            }
        }
    };
    // Two a turn save a fiftieth of CG's time at class W.
    let (places, last_places) = gather.places.as_chunks::<2>();
    let (factors, last_factors) = gather.factors[..gather.places.len()].as_chunks::<2>();
    for (places, factors) in places.iter().zip(factors) {
        add(&places[0], &factors[0]);
        add(&places[1], &factors[1]);
    }
    if let ([places], [factors]) = (last_places, last_factors) {
        add(places, factors);
    }
    *partial = [sums[0].quad(), sums[1].quad(), sums[2].quad(), sums[3].quad()];
}
