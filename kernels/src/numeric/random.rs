//! NASA's linear congruential generator: `x ← 5^13 · x mod 2^46`, from `x = 314159265`.
//!
//! Source: Bailey et al., "The NAS Parallel Benchmarks", RNR-94-007. A modular power jumps ahead,
//! so each worker draws its own share.

const MULTIPLIER: u64 = 5u64.pow(13);
const SEED: u64 = 314_159_265;

/// A position in the one sequence that all kernels use. The state is kept modulo `2^64`.
pub(crate) struct Random(u64);

impl Random {
    /// A draw is an integer of this many bits.
    pub(crate) const BITS: u32 = 46;

    /// The generator once `draws` numbers have been drawn. No class needs `2^32` of them.
    pub(crate) fn after(draws: usize) -> Random {
        let draws = u32::try_from(draws).expect("every class takes fewer than 2^32 draws");
        Random(SEED.wrapping_mul(MULTIPLIER.wrapping_pow(draws)))
    }

    /// The next `N` draws. Each is one multiplication from the state, so none waits for another.
    #[inline(always)]
    pub(crate) fn draw<const N: usize>(&mut self) -> [u64; N] {
        let start = self.0;
        let mut draws = [0; N];
        for (draw, power) in draws.iter_mut().zip(const { powers::<N>() }) {
            self.0 = start.wrapping_mul(power);
            *draw = self.0 & ((1 << Random::BITS) - 1);
        }
        draws
    }
}

const fn powers<const N: usize>() -> [u64; N] {
    let mut powers = [MULTIPLIER; N];
    let mut i = 1;
    while i < N {
        powers[i] = powers[i - 1].wrapping_mul(MULTIPLIER);
        i += 1;
    }
    powers
}

/// `draw / 2^46`, exactly. Placing the bits in a mantissa vectorises, where a conversion does not.
#[inline(always)]
pub(crate) fn unit(draw: u64) -> f64 {
    f64::from_bits(1f64.to_bits() | draw << (52 - Random::BITS)) - 1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jumps_and_batches_follow_the_definition() {
        let mut x = u128::from(SEED);
        let mut batches = Random::after(0);
        for batch in 0..200 {
            for (i, draw) in batches.draw::<5>().into_iter().enumerate() {
                x = x * 1_220_703_125 % (1 << 46);
                assert_eq!(u128::from(draw), x);
                assert_eq!(Random::after(5 * batch + i).draw(), [draw]);
                assert_eq!(unit(draw), x as f64 / 2f64.powi(46));
            }
        }
    }
}
