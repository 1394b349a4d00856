//! Lends a phase's closure and `&mut` shares to threads that outlive them, as any scoped pool does.
//!
//! A [`Job`] has no lifetime, so that it can travel through long-lived channels. It is sound because
//! of two rules, which `threads` and `roles` keep: each worker runs a job at most once, and the call to
//! which [`lend`] gave the job ends only when every worker has replied to it or has been joined.

use std::ops::Add;

/// What a worker reports of its share. With a label or a number it still fits in a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Sums(pub [f64; 3]);

impl Add for Sums {
    type Output = Sums;

    #[inline]
    fn add(self, other: Sums) -> Sums {
        Sums(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }
}

/// One phase's work, behind a thin pointer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Job(*const Runner);

// SAFETY: `lend` requires that the closure is `Sync` and that the shares are `Send`.
unsafe impl Send for Job {}
// SAFETY: as above; a shared job gives nothing that a copy does not.
unsafe impl Sync for Job {}

type Runner = unsafe fn(Job, usize) -> Sums;

/// `runner` comes first, so a pointer to the loan is also a pointer to it. The alignment keeps the
/// master's other stack writes out of the cache line that every worker reads.
#[repr(C, align(64))]
struct Loan<S, F> {
    runner: Runner,
    shares: *mut S,
    work: F,
}

/// Calls `borrower` with a job that runs `work` on one of `shares`.
pub(super) fn lend<S, F, R, const N: usize>(
    shares: &mut [S],
    work: F,
    borrower: impl FnOnce(Job) -> R,
) -> R
where
    S: Send,
    F: Fn(usize, &mut S) -> [f64; N] + Sync,
{
    const { assert!(N <= 3, "a phase returns at most three sums") };
    let loan = Loan { runner: run_share::<S, F, N>, shares: shares.as_mut_ptr(), work };
    borrower(Job((&raw const loan).cast()))
}

/// # Safety
/// That of [`Job::run`], and `job` points to a `Loan<S, F>`.
unsafe fn run_share<S, F, const N: usize>(job: Job, worker: usize) -> Sums
where
    F: Fn(usize, &mut S) -> [f64; N],
{
    // SAFETY: the loan is alive, and nobody else uses this worker's share.
    let (work, share) = unsafe {
        let loan = &*job.0.cast::<Loan<S, F>>();
        (&loan.work, &mut *loan.shares.add(worker))
    };
    let mut sums = Sums::default();
    sums.0[..N].copy_from_slice(&work(worker, share));
    sums
}

impl Job {
    /// Does one worker's part.
    ///
    /// # Safety
    /// The job's [`lend`] has not ended, it has a share for `worker`, and no other call is using that share.
    #[inline]
    pub unsafe fn run(self, worker: usize) -> Sums {
        // SAFETY: the caller's promise, and the runner was made for this loan's types.
        unsafe { (*self.0)(self, worker) }
    }
}
