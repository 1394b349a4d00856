//! [`Lanes`] on AVX2 and FMA.
//!
//! Invariant: the type [`Avx2`] cannot be named without a [`Proof`]. So its methods run only on a
//! processor that has these instructions, which is all that the `unsafe` blocks here need.
//! They gain a default build the speed of one for the native processor.

use super::{Gather, Lanes, Quad, REACH, avx512, portable};
use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

/// Proof that this processor has AVX2, FMA and BMI2, and perhaps AVX-512.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Detected<const HAS_AVX512: bool>(());

impl<const HAS_AVX512: bool> Detected<HAS_AVX512> {
    pub(super) fn new() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2")
            && (!HAS_AVX512 || avx512::is_present());
        present.then_some(Detected(()))
    }

    /// Calls `work` from a function that is compiled with the instructions enabled.
    #[inline(always)]
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,bmi2")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the processor has these features.
        unsafe { if HAS_AVX512 { avx512::run(work) } else { enabled(work) } }
    }
}

/// # Safety
/// The type can be named only by code that holds a [`Detected`], and that has found AVX-512 if it says so.
pub(crate) unsafe trait Proof: Copy {
    const HAS_AVX512: bool;
}

#[derive(Clone, Copy)]
pub(crate) struct Avx2<P: Proof>(__m256d, PhantomData<P>);

macro_rules! lanewise {
    ($operator:ident, $method:ident, $instruction:ident) => {
        impl<P: Proof> $operator for Avx2<P> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the module's invariant.
                Self::new(unsafe { $instruction(self.0, other.0) })
            }
        }
    };
}
lanewise!(Add, add, _mm256_add_pd);
lanewise!(Sub, sub, _mm256_sub_pd);
lanewise!(Mul, mul, _mm256_mul_pd);

impl<P: Proof> Avx2<P> {
    #[inline(always)]
    fn new(register: __m256d) -> Self {
        Self(register, PhantomData)
    }

    /// `[self[0], self[1], other[0], other[1]]` and `[self[2], self[3], other[2], other[3]]`.
    #[inline(always)]
    fn zip_halves(self, other: Self) -> [Self; 2] {
        // SAFETY: the module's invariant.
        unsafe {
            let low = _mm256_permute2f128_pd::<0x20>(self.0, other.0);
            [Self::new(low), Self::new(_mm256_permute2f128_pd::<0x31>(self.0, other.0))]
        }
    }

    /// `[self[0], other[0], self[2], other[2]]` and `[self[1], other[1], self[3], other[3]]`.
    #[inline(always)]
    fn zip_within_halves(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: the module's invariant.
        unsafe { [Self::new(_mm256_unpacklo_pd(a, b)), Self::new(_mm256_unpackhi_pd(a, b))] }
    }
}

impl<P: Proof> Lanes for Avx2<P> {
    const HAS_AVX512: bool = P::HAS_AVX512;

    #[inline(always)]
    fn load(from: &Quad) -> Self {
        Self::new(bytemuck::cast(*from))
    }

    #[inline(always)]
    fn quad(self) -> Quad {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        // SAFETY: the module's invariant.
        Self::new(unsafe { _mm256_fmadd_pd(self.0, factor.0, term.0) })
    }

    #[inline(always)]
    fn neg_mul_add(self, factor: Self, term: Self) -> Self {
        // SAFETY: the module's invariant.
        Self::new(unsafe { _mm256_fnmadd_pd(self.0, factor.0, term.0) })
    }

    #[inline(always)]
    fn next_lanes(self) -> Self {
        // SAFETY: the module's invariant.
        Self::new(unsafe { _mm256_permute4x64_pd::<0b00_11_10_01>(self.0) })
    }

    #[inline(always)]
    fn previous_lanes(self) -> Self {
        // SAFETY: the module's invariant.
        Self::new(unsafe { _mm256_permute4x64_pd::<0b10_01_00_11>(self.0) })
    }

    #[inline(always)]
    fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let [ab_even, ab_odd] = a.zip_within_halves(b);
        let [cd_even, cd_odd] = c.zip_within_halves(d);
        let [first, third] = ab_even.zip_halves(cd_even);
        let [second, fourth] = ab_odd.zip_halves(cd_odd);
        [first, second, third, fourth]
    }

    /// Hillis and Steele's scan: each of three steps shifts a vector, and adds it.
    #[inline(always)]
    fn scan(first: u32, terms: &[[u32; 8]], sums: &mut [[u32; 8]]) -> u32 {
        // SAFETY: the module's invariant.
        unsafe {
            let (mut before, last) = (_mm256_set1_epi32(first as i32), _mm256_set1_epi32(7));
            for (sums, &terms) in sums.iter_mut().zip(terms) {
                let terms = bytemuck::cast(terms);
                let twos = _mm256_add_epi32(terms, _mm256_slli_si256::<4>(terms));
                let fours = _mm256_add_epi32(twos, _mm256_slli_si256::<8>(twos));
                let halves = _mm256_shuffle_epi32::<0xff>(fours);
                let all = _mm256_add_epi32(fours, _mm256_permute2x128_si256::<8>(halves, halves));
                *sums = bytemuck::cast(_mm256_add_epi32(before, _mm256_sub_epi32(all, terms)));
                before = _mm256_add_epi32(before, _mm256_permutevar8x32_epi32(all, last));
            }
            _mm256_cvtsi256_si32(before) as u32
        }
    }

    #[inline(always)]
    fn gather<const F: bool>(gather: Gather<F>, table: &[f64; REACH], sums: &mut [Quad; 4]) {
        if !P::HAS_AVX512 {
            return portable::gather::<Self, F>(gather, table, sums);
        }
        // SAFETY: the proof.
        unsafe { avx512::gather(gather, table, sums) }
    }

    #[inline(always)]
    unsafe fn stream(self, to: &mut Quad) {
        // SAFETY: the module's invariant; a `Quad` is aligned to 32 bytes; the caller fences.
        unsafe { _mm256_stream_pd(to.0.as_mut_ptr(), self.0) }
    }

    #[inline(always)]
    fn end_streaming() {
        // SAFETY: every x86-64 has the instruction.
        unsafe { _mm_sfence() }
    }
}
