//! CG: the smallest eigenvalue of a sparse matrix, by inverse iteration with conjugate gradients.
//!
//! Source: Bailey et al., "The NAS Parallel Benchmarks", RNR-94-007. Each worker owns a run of rows
//! of the matrix and the same run of every vector. `protocols/cg.protocol` lists the phases.

mod matrix;
mod terms;
#[cfg(test)]
mod tests;

use crate::numeric::{Isa, Lanes, Quad, footprint, largest_part, make_shares, with_lanes, within};
use crate::{Answer, Class, Description, Error, Solution, team::Team};
use matrix::{Operand, Rows, SLICE_ROWS};
use terms::Terms;

/// Conjugate-gradient steps in one iteration.
const STEPS: usize = 25;

#[derive(Clone, Copy, Debug)]
struct Problem {
    /// The order of the matrix: a multiple of 8.
    n: usize,
    /// Random entries in each of the vectors that make up the matrix.
    entries: usize,
    iterations: usize,
    shift: f64,
    /// NASA's published answer.
    zeta: f64,
}

impl Problem {
    fn of(class: Class) -> Problem {
        let (n, entries, iterations, shift, zeta) = match class {
            Class::S => (1400, 7, 15, 10.0, 8.5971775078648),
            Class::W | Class::P => (7000, 8, 15, 12.0, 10.362595087124),
            Class::A => (14000, 11, 15, 20.0, 17.130235054029),
            Class::B => (75000, 13, 75, 60.0, 22.712745482631),
            Class::C => (150000, 15, 75, 110.0, 28.973605592845),
        };
        Problem { n, entries, iterations, shift, zeta }
    }
}

pub(crate) fn describe(class: Class, workers: usize) -> Description {
    let Problem { n, entries, iterations, .. } = Problem::of(class);
    let q = (entries * (entries + 1)) as f64;
    // Ten bytes a non-zero, and two more cover the padding and the segments.
    let matrix = footprint::<[u8; 12]>(n * (entries + 1).pow(2) / workers);
    Description {
        size: n.to_string(),
        iterations,
        operations: 2.0 * (iterations * n) as f64 * (3.0 + q + STEPS as f64 * (5.0 + q) + 3.0),
        memory: workers as u64 * matrix + footprint::<[u8; 16]>(n * (entries + 4)),
        largest_share: largest_part(n / 8, workers),
    }
}

pub(crate) fn run(team: &mut Team, class: Class) -> Result<Solution, Error> {
    solve(team, Problem::of(class), Isa::best())
}

fn solve(team: &mut Team, problem: Problem, isa: Isa) -> Result<Solution, Error> {
    let mut solver = Solver::new(team, problem, isa)?;
    solver.iterate(team, 1)?;
    solver.reset(team)?;
    let (zeta, residual) = team.timed(|team| solver.iterate(team, problem.iterations))?;
    let verified = within(zeta - problem.zeta, problem.zeta, 1e-10) && residual.is_finite();
    Ok(Solution { answer: Some(Answer::Zeta(zeta)), verified })
}

/// One worker's rows, and its part of the vectors that nobody else reads.
struct Share {
    rows: Rows,
    first_row: usize,
    x: Vec<Quad>,
    /// The residual `r` of the conjugate-gradient method.
    r: Vec<Quad>,
    /// The latest product, and zeros up to a whole slice.
    q: Vec<Quad>,
}

struct Solver {
    isa: Isa,
    shift: f64,
    shares: Vec<Share>,
    /// The direction of search.
    p: Operand,
    /// The solution of `A z = x` so far.
    z: Operand,
}

impl Solver {
    fn new(team: &mut Team, problem: Problem, isa: Isa) -> Result<Solver, Error> {
        let (terms, rows) = Terms::draw(problem, team.workers());
        let shares = make_shares(team, "Assemble", |worker| {
            let quads = rows[worker].len() / 4;
            Ok(Share {
                rows: Rows::assemble(&terms, rows[worker].clone())?,
                first_row: rows[worker].start,
                x: vec![Quad([1.0; 4]); quads],
                r: vec![Quad::default(); quads],
                q: vec![Quad::default(); quads.next_multiple_of(SLICE_ROWS / 4)],
            })
        })?;
        let (p, z) = (Operand::zeroed(problem.n), Operand::zeroed(problem.n));
        Ok(Solver { isa, shift: problem.shift, shares, p, z })
    }

    fn reset(&mut self, team: &mut Team) -> Result<(), Error> {
        team.phase("Reset", &mut self.shares, |_, share| {
            share.x.fill(Quad([1.0; 4]));
            []
        })?;
        Ok(())
    }

    /// Runs inverse iterations, and returns the last ζ and residual.
    fn iterate(&mut self, team: &mut Team, iterations: usize) -> Result<(f64, f64), Error> {
        let isa = self.isa;
        let mut last = (f64::NAN, f64::NAN);
        for _ in 0..iterations {
            let [mut rho] = team.phase("Start", &mut self.parts(), |_, (share, p, z)| {
                z.fill(Quad::default());
                p.copy_from_slice(&share.x);
                share.r.copy_from_slice(&share.x);
                [dot(isa, &share.r, &share.r)]
            })?;
            team.steps(STEPS, |team, _| {
                rho = self.step(team, rho)?;
                Ok(())
            })?;
            let z = &self.z;
            let [squares, xz, zz] = team.phase("Residual", &mut self.shares, |_, share| {
                let own_z = share.multiply(isa, z);
                combine(isa, &mut share.q, -1.0, &share.x, 1.0);
                [dot(isa, &share.q, &share.q), dot(isa, &share.x, own_z), dot(isa, own_z, own_z)]
            })?;
            team.phase("Normalise", &mut self.parts(), |_, (share, _, z)| {
                combine(isa, &mut share.x, 0.0, z, zz.sqrt().recip());
                []
            })?;
            last = (self.shift + 1.0 / xz, squares.sqrt());
        }
        Ok(last)
    }

    /// One conjugate-gradient step. Takes and returns `ρ = r·r`.
    fn step(&mut self, team: &mut Team, rho: f64) -> Result<f64, Error> {
        let (isa, p) = (self.isa, &self.p);
        let [pq] = team.phase("Multiply", &mut self.shares, |_, share| {
            let own_p = share.multiply(isa, p);
            [dot(isa, own_p, &share.q)]
        })?;
        let alpha = rho / pq;
        let mut parts = self.parts();
        let [next_rho] = team.phase("Update", &mut parts, |_, (share, p, z)| {
            combine(isa, z, 1.0, p, alpha);
            combine(isa, &mut share.r, 1.0, &share.q, -alpha);
            [dot(isa, &share.r, &share.r)]
        })?;
        team.phase("Redirect", &mut parts, |_, (share, p, _)| {
            combine(isa, p, next_rho / rho, &share.r, 1.0);
            []
        })?;
        Ok(next_rho)
    }

    /// Each share with its own part of `p` and of `z`.
    fn parts(&mut self) -> Vec<(&mut Share, &mut [Quad], &mut [Quad])> {
        let (mut p, mut z) = (self.p.quads_mut(), self.z.quads_mut());
        let parts = self.shares.iter_mut().map(|share| {
            let (own_p, own_z);
            (own_p, p) = std::mem::take(&mut p).split_at_mut(share.x.len());
            (own_z, z) = std::mem::take(&mut z).split_at_mut(share.x.len());
            (share, own_p, own_z)
        });
        parts.collect()
    }
}

impl Share {
    /// Sets `q` to this share's part of `A · operand`, and returns its part of the operand.
    fn multiply<'a>(&mut self, isa: Isa, operand: &'a Operand) -> &'a [Quad] {
        self.rows.multiply(isa, operand, &mut self.q);
        &operand.quads()[self.first_row / 4..][..self.x.len()]
    }
}

/// `a · b`, for an even number of quads.
fn dot(isa: Isa, a: &[Quad], b: &[Quad]) -> f64 {
    with_lanes!(isa, V => {
        let (mut even, mut odd) = (V::splat(0.0), V::splat(0.0));
        for (a, b) in a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0) {
            even = V::load(&a[0]).mul_add(V::load(&b[0]), even);
            odd = V::load(&a[1]).mul_add(V::load(&b[1]), odd);
        }
        (even + odd).sum()
    })
}

/// `y ← keep · y + add · x`.
fn combine(isa: Isa, y: &mut [Quad], keep: f64, x: &[Quad], add: f64) {
    with_lanes!(isa, V => {
        let (keep, add) = (V::splat(keep), V::splat(add));
        for (y, x) in y.iter_mut().zip(x) {
            *y = V::load(x).mul_add(add, V::load(y) * keep).quad();
        }
    });
}
