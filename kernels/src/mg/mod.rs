//! MG: V-cycles of multigrid for Poisson's equation on a periodic cube.
//!
//! Source: Bailey et al., "The NAS Parallel Benchmarks", RNR-94-007. Each phase writes one grid, cut
//! into tiles, and only reads the others, so there are no halos to exchange. A cycle has
//! one phase per level on the way down and one on the way up; `protocols/mg.protocol` lists them.

mod charges;
mod grid;
mod rows;
mod sweeps;
#[cfg(test)]
mod tests;

use crate::numeric::{Isa, largest_part, make_shares, within};
use crate::{Answer, Class, Description, Error, Solution, team::Team};
use grid::{Grid, Tile};
use rows::Smoother;
use sweeps::Sweeper;

/// A norm that only rounding errors are left in.
const ROUND_OFF: f64 = 1e-17;

#[derive(Clone, Copy, Debug)]
struct Problem {
    /// Points along each edge: a power of two, from 8 up.
    n: usize,
    iterations: usize,
    smoother: Smoother,
    /// The norm after this many cycles is `norm`. Any more must bring it down to round-off.
    checked_cycle: usize,
    /// NASA's published answer, but for class P.
    norm: f64,
}

impl Problem {
    fn of(class: Class) -> Problem {
        let small = Smoother { centre: -3.0 / 8.0, face: 1.0 / 32.0, edge: -1.0 / 64.0 };
        let large = Smoother { centre: -3.0 / 17.0, face: 1.0 / 33.0, edge: -1.0 / 61.0 };
        let (n, iterations, smoother, norm) = match class {
            Class::S => (32, 4, small, 5.307707005734e-5),
            Class::W => (128, 4, small, 6.467329375339e-6),
            Class::A => (256, 4, small, 2.433365309069e-6),
            Class::B => (256, 20, large, 1.800564401355e-6),
            Class::C => (512, 20, large, 5.70673228574e-7),
            // The published 2.5e-18 is all round-off, and would pass any solver that converges. This
            // is the fourth cycle's norm, which a test works out with the plain cycle.
            Class::P => (64, 40, small, 1.83103168997e-5),
        };
        let checked_cycle = if class == Class::P { 4 } else { iterations };
        Problem { n, iterations, smoother, checked_cycle, norm }
    }

    /// The edges of the levels below the finest, from the coarsest up.
    fn coarse_edges(self) -> impl Iterator<Item = usize> {
        (1..self.n.ilog2()).map(|level| 1 << level)
    }
}

pub(crate) fn describe(class: Class, workers: usize) -> Description {
    let problem @ Problem { n, iterations, .. } = Problem::of(class);
    let coarse: u64 = problem.coarse_edges().map(Grid::memory).sum();
    // The finest residual is dealt by the planes and the pairs of rows of the level below.
    let [slabs, across] = grid::cuts(n / 2, workers);
    Description {
        size: format!("{n}x{n}x{n}"),
        iterations,
        operations: 58.0 * iterations as f64 * n.pow(3) as f64,
        memory: 3 * Grid::memory(n) + 2 * coarse + workers as u64 * Sweeper::memory(n),
        largest_share: largest_part(n / 2, slabs) * largest_part(n / 4, across),
    }
}

pub(crate) fn run(team: &mut Team, class: Class) -> Result<Solution, Error> {
    solve(team, Problem::of(class), Isa::best())
}

fn solve(team: &mut Team, problem: Problem, isa: Isa) -> Result<Solution, Error> {
    let mut solver = Solver::new(team, problem, isa)?;
    solver.reset(team)?;
    solver.iterate(team, 1)?;
    solver.reset(team)?;
    let mut norms = Vec::with_capacity(team.passes(problem.iterations));
    team.timed(|team| {
        for pass in 0..team.passes(problem.iterations) {
            if pass > 0 {
                solver.reset(team)?;
            }
            norms.push(solver.iterate(team, problem.iterations)?);
        }
        Ok(())
    })?;
    let is_right = |norms: &Vec<f64>| match norms.get(problem.checked_cycle..).unwrap_or_default() {
        [] => false,
        [checked, later @ ..] => {
            within(checked - problem.norm, problem.norm, 1e-8)
                && later.last().is_none_or(|&last| last < ROUND_OFF)
        }
    };
    let answer = Some(Answer::Norm(norms[0][problem.iterations]));
    Ok(Solution { answer, verified: norms.iter().all(is_right) })
}

struct Solver {
    sweepers: Vec<Sweeper>,
    /// The right-hand side.
    v: Grid,
    /// The solution so far, and the grid that the next one is written to.
    u: Grid,
    next_u: Grid,
    /// The residual and the correction on each level below the finest, from the coarsest up.
    r: Vec<Grid>,
    z: Vec<Grid>,
}

impl Solver {
    fn new(team: &mut Team, problem: Problem, isa: Isa) -> Result<Solver, Error> {
        let Problem { n, smoother, .. } = problem;
        let levels = |team: &Team| -> Result<_, _> {
            problem.coarse_edges().map(|edge| Grid::zeroed(team, edge)).collect()
        };
        Ok(Solver {
            sweepers: make_shares(team, "Prepare", |_| Sweeper::new(isa, n, smoother))?,
            v: charges::place(team, n)?,
            u: Grid::zeroed(team, n)?,
            next_u: Grid::zeroed(team, n)?,
            r: levels(team)?,
            z: levels(team)?,
        })
    }

    fn reset(&mut self, team: &mut Team) -> Result<(), Error> {
        let mut tiles = self.u.tiles(team.workers());
        team.phase("Reset", &mut tiles, |_, tile| {
            tile.clear();
            []
        })?;
        Ok(())
    }

    /// Computes the first residual, then runs cycles. Returns the norm of each residual.
    fn iterate(&mut self, team: &mut Team, cycles: usize) -> Result<Vec<f64>, Error> {
        let mut norms = Vec::with_capacity(cycles + 1);
        norms.push(self.residual(team)?);
        team.steps(cycles, |team, _| {
            self.correct(team)?;
            norms.push(self.residual(team)?);
            Ok(())
        })?;
        Ok(norms)
    }

    /// Computes `v − A u`, restricts it to the next level, and returns its norm.
    fn residual(&mut self, team: &mut Team) -> Result<f64, Error> {
        let below = self.r.last_mut().expect("there are coarse levels");
        let mut shares = shares(&mut self.sweepers, below);
        let [squares] = team.phase("Residual", &mut shares, |_, (sweeper, tile)| {
            [sweeper.restrict_residual(&self.v, &self.u, tile)]
        })?;
        Ok((squares / self.u.edge().pow(3) as f64).sqrt())
    }

    /// Goes down from the restricted residual to the coarsest level, and up again to a new `u`.
    fn correct(&mut self, team: &mut Team) -> Result<(), Error> {
        let Solver { sweepers, v, u, next_u, r, z } = self;
        for level in (1..r.len()).rev() {
            let (below, above) = r.split_at_mut(level);
            let mut shares = shares(sweepers, &mut below[level - 1]);
            team.phase("Restrict", &mut shares, |_, (sweeper, tile)| {
                sweeper.restrict(&above[0], tile);
                []
            })?;
        }
        team.phase("Smooth", &mut shares(sweepers, &mut z[0]), |_, (sweeper, tile)| {
            sweeper.smooth(&r[0], tile);
            []
        })?;
        for level in 1..z.len() {
            let (below, above) = z.split_at_mut(level);
            team.phase("Refine", &mut shares(sweepers, &mut above[0]), |_, (sweeper, tile)| {
                sweeper.refine(&below[level - 1], None, &r[level], tile);
                []
            })?;
        }
        team.phase("Correct", &mut shares(sweepers, next_u), |_, (sweeper, tile)| {
            sweeper.refine(&z[z.len() - 1], Some(u), v, tile);
            []
        })?;
        std::mem::swap(u, next_u);
        Ok(())
    }
}

/// Each worker's sweeper, with its tile of the grid that a phase writes.
fn shares<'a>(sweepers: &'a mut [Sweeper], grid: &'a mut Grid) -> Vec<(&'a mut Sweeper, Tile<'a>)> {
    let tiles = grid.tiles(sweepers.len());
    sweepers.iter_mut().zip(tiles).collect()
}
