//! The one loop that is written for AVX-512. All others keep four lanes, and gain its 32 registers.

use super::{Gather, Quad, REACH};
use std::arch::{asm, x86_64::*};

pub(super) fn is_present() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
}

#[target_feature(enable = "avx512bw,avx512dq,avx512vl,bmi2")]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// It is bound by its loads, and the gather instruction is slower still. Only two loads a cycle go to
/// vector registers, so two lanes in eight come by way of an integer one, which saves a twentieth.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn gather<const F: bool>(gather: Gather<F>, table: &[f64; REACH], sums: &mut [Quad; 4]) {
    let mut halves: [__m512d; 2] = bytemuck::cast(*sums);
    for (places, factors) in gather.places.iter().zip(gather.factors) {
        gather.prefetch(places, factors);
        let factors: [__m512d; 2] = bytemuck::cast(*factors);
        for (half, sum) in halves.iter_mut().enumerate() {
            let entry = |lane: usize| {
                table[usize::from((places[2 * half + lane / 4] >> (16 * (lane % 4))) as u16)]
            };
            let mut entries = _mm512_set1_pd(entry(0));
            for lane in 1..8 {
                let mut bits = entry(lane).to_bits();
                if lane <= 2 {
                    // SAFETY: it is empty, and only keeps the value in an integer register.
                    unsafe { asm!("/* {} */", inout(reg) bits, options(pure, nomem, nostack)) };
                }
                let entry = _mm512_set1_pd(f64::from_bits(bits));
                entries = _mm512_mask_mov_pd(entries, 1 << lane, entry);
            }
            *sum = _mm512_fmadd_pd(factors[half], entries, *sum);
        }
    }
    *sums = bytemuck::cast(halves);
}
