//! Arithmetic on four `f64` at once, with the instructions chosen at run time.
//!
//! A loop is written once, generic over [`Lanes`], and entered through [`with_lanes`]. Everything
//! between that macro and a `Lanes` method must be `#[inline(always)]`, closures included: code that
//! is left out of line is compiled without the vector instructions, and is right but slow.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
mod portable;

pub(crate) use portable::Portable;

use std::ops::{Add, Mul, Sub};

/// Four numbers in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Quad(pub(crate) [f64; 4]);

/// Four numbers in registers.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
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
    Avx2(avx2::Detected),
}

impl Isa {
    pub(crate) fn best() -> Isa {
        #[cfg(target_arch = "x86_64")]
        if let Some(detected) = avx2::Detected::new() {
            return Isa::Avx2(detected);
        }
        Isa::Portable
    }

    #[cfg(test)]
    pub(crate) fn all() -> [Isa; 2] {
        [Isa::Portable, Isa::best()]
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
            $crate::numeric::Isa::Avx2(detected) => {
                #[allow(dead_code)]
                #[derive(Clone, Copy)]
                struct Here;
                // SAFETY: only this arm can name `Here`, and it holds `detected`.
                unsafe impl $crate::numeric::avx2::Proof for Here {}
                type $lanes = $crate::numeric::avx2::Avx2<Here>;
                detected.run(
                    #[inline(always)]
                    || $body,
                )
            }
        }
    };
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

/// A function that fetches `address` and moves it on by `bytes`, to spread a fetch over a loop.
#[inline(always)]
pub(crate) fn prefetcher<T>(mut address: *const T, bytes: usize) -> impl FnMut() {
    move || {
        prefetch(address);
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
            let best = with_lanes!(Isa::best(), V => every_operation::<V>(&quads));
            assert_eq!(best, every_operation::<Portable>(&quads));
        }
    }
}
