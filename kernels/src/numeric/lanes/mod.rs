//! Arithmetic on four `f64` at once, with the instructions chosen at run time.
//!
//! A loop is written once, generic over [`Lanes`], and entered through [`with_lanes`]. Everything
//! between that macro and a `Lanes` method must be `#[inline(always)]`, closures included: code that
//! is left out of line is compiled without the vector instructions, and is right but slow.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

pub(crate) use portable::Portable;

use std::ops::{Add, Mul, Sub};

/// Four numbers in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Quad(pub(crate) [f64; 4]);

/// How many entries of a table 16 bits can reach.
pub(crate) const REACH: usize = 1 << 16;

/// The terms of 16 sums. A term is a factor times the entry at some place in a table.
///
/// If it `PREFETCHES` the terms that follow in memory, it takes three loads more for each 16.
pub(crate) struct Gather<'a, const PREFETCHES: bool> {
    /// Four share a word, the first lowest, which saves loads.
    pub(crate) places: &'a [[u64; 4]],
    pub(crate) factors: &'a [[Quad; 4]],
}

impl<const PREFETCHES: bool> Gather<'_, PREFETCHES> {
    #[inline(always)]
    fn prefetch(&self, places: &[u64; 4], factors: &[Quad; 4]) {
        const AHEAD: usize = 24;
        if PREFETCHES {
            prefetch(std::ptr::from_ref(places).wrapping_add(AHEAD));
            prefetch(factors.as_ptr().wrapping_add(4 * AHEAD));
            prefetch(factors.as_ptr().wrapping_add(4 * AHEAD + 2));
        }
    }
}

/// Four numbers in registers.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    const HAS_AVX512: bool = false;

    fn load(from: &Quad) -> Self;
    fn quad(self) -> Quad;
    /// `self · factor + term`, rounded once or twice.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// `term − self · factor`, rounded once or twice.
    fn neg_mul_add(self, factor: Self, term: Self) -> Self;
    /// `[self[1], self[2], self[3], self[0]]`.
    fn next_lanes(self) -> Self;
    /// `[self[3], self[0], self[1], self[2]]`.
    fn previous_lanes(self) -> Self;
    fn transpose(rows: [Self; 4]) -> [Self; 4];

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::load(&Quad([value; 4]))
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        let Quad([a, b, c, d]) = self.quad();
        (a + b) + (c + d)
    }

    /// Sets each of `sums` to `first` plus the `terms` before its own, and returns the whole sum.
    #[inline(always)]
    fn scan(first: u32, terms: &[[u32; 8]], sums: &mut [[u32; 8]]) -> u32 {
        let mut before = first;
        for (sum, term) in sums.as_flattened_mut().iter_mut().zip(terms.as_flattened()) {
            *sum = before;
            before += term;
        }
        before
    }

    /// Adds its terms to each of `sums`.
    #[inline(always)]
    fn gather<const F: bool>(gather: Gather<F>, table: &[f64; REACH], sums: &mut [Quad; 4]) {
        portable::gather::<Self, F>(gather, table, sums);
    }

    /// Stores past the caches, which saves reading memory that is about to be overwritten.
    ///
    /// # Safety
    /// This thread must call [`Lanes::end_streaming`] before anything accesses `to` again.
    #[inline(always)]
    unsafe fn stream(self, to: &mut Quad) {
        *to = self.quad();
    }

    #[inline(always)]
    fn end_streaming() {}
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Isa {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Detected<false>),
    #[cfg(target_arch = "x86_64")]
    Avx512(avx2::Detected<true>),
}

impl Isa {
    pub(crate) fn best() -> Isa {
        Isa::all().last().unwrap_or(Isa::Portable)
    }

    /// The slowest comes first.
    pub(crate) fn all() -> impl Iterator<Item = Isa> {
        let all = std::iter::once(Isa::Portable);
        #[cfg(target_arch = "x86_64")]
        let all = all.chain(avx2::Detected::new().map(Isa::Avx2));
        #[cfg(target_arch = "x86_64")]
        let all = all.chain(avx2::Detected::new().map(Isa::Avx512));
        all
    }
}

/// `with_lanes!(isa, V => expression)` evaluates the expression, compiled for `isa`, with `V` as
/// its [`Lanes`]. `with_lanes!(isa, expression)` is for loops that the compiler vectorises itself.
macro_rules! with_lanes {
    ($isa:expr, $lanes:ident => $body:expr) => {
        match $isa {
            $crate::numeric::Isa::Portable => {
                type $lanes = $crate::numeric::Portable;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::numeric::Isa::Avx2(it) => $crate::numeric::with_lanes!(it, false, $lanes => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::numeric::Isa::Avx512(it) => $crate::numeric::with_lanes!(it, true, $lanes => $body),
        }
    };
    ($detected:ident, $has_avx512:literal, $lanes:ident => $body:expr) => {{
        #[allow(dead_code)]
        #[derive(Clone, Copy)]
        struct Here;
        // SAFETY: only this block can name `Here`, and it holds a `Detected` that says the same.
        unsafe impl $crate::numeric::avx2::Proof for Here {
            const HAS_AVX512: bool = $has_avx512;
        }
        type $lanes = $crate::numeric::avx2::Avx2<Here>;
        $crate::numeric::avx2::Detected::<$has_avx512>::run(
            $detected,
            #[inline(always)]
            || $body,
        )
    }};
    ($isa:expr, $body:expr) => {
        $crate::numeric::with_lanes!($isa, _Unused => $body)
    };
}
pub(crate) use with_lanes;

/// Hints that the cache line at `address` is wanted soon. Any address will do, mapped or not.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it never faults or changes what a program sees.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A function that calls `fetch` on `address` and moves that on by `bytes`, to spread a fetch over a loop.
#[inline(always)]
pub(crate) fn prefetcher<T>(
    fetch: impl Fn(*const T),
    mut address: *const T,
    bytes: usize,
) -> impl FnMut() {
    move || {
        fetch(address);
        address = address.wrapping_byte_add(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small integers, so that one rounding and two agree.
    fn every_operation<V: Lanes>(quads: &[Quad; 4]) -> Vec<Quad> {
        let [a, b, c, d] = quads.each_ref().map(V::load);
        let mut results = vec![a + b, a - b, a * b, a.mul_add(b, c), a.neg_mul_add(b, c)];
        results.extend([a.next_lanes(), a.previous_lanes(), V::splat(a.sum())]);
        results.extend(V::transpose([a, b, c, d]));
        let mut streamed = Quad::default();
        // SAFETY: streaming ends on the next line.
        unsafe { d.stream(&mut streamed) };
        V::end_streaming();
        results.into_iter().map(V::quad).chain([streamed]).collect()
    }

    #[test]
    fn vector_operations_equal_the_portable_ones() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let quads = [(); 4].map(|()| Quad([(); 4].map(|()| f64::from(rng.i16(..)))));
            for isa in Isa::all() {
                let fast = with_lanes!(isa, V => every_operation::<V>(&quads));
                assert_eq!(fast, every_operation::<Portable>(&quads), "{isa:?}");
            }
        }
    }
}
