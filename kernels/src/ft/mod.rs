//! FT: the heat equation on a periodic grid, solved by three-dimensional Fourier transforms.
//!
//! Source: Bailey et al., "The NAS Parallel Benchmarks", RNR-94-007. A transform is two phases, and
//! two passes over memory: one along z, by pencils, and one along x and y, by planes. Every time
//! step leaves the whole solution in the grid. `protocols/ft.protocol` lists the phases.

mod fft;
mod grid;
mod pencils;
mod planes;
mod problem;
#[cfg(test)]
mod tests;

use crate::numeric::{Isa, cut_evenly, footprint, largest_part, make_shares, share, within};
use crate::{Answer, Class, Error, Solution, team::Team};
use fft::Cell;
use grid::{Grid, Layout};
use pencils::{Decay, Pencils};
use planes::Planes;
use problem::Problem;

/// Points in a checksum.
const SAMPLES: usize = 1024;

pub(crate) fn size(class: Class) -> String {
    let [nx, ny, nz] = Problem::of(class).size;
    format!("{nx}x{ny}x{nz}")
}

pub(crate) fn iterations(class: Class) -> usize {
    Problem::of(class).checksums.len()
}

/// Planes. There are more pencils.
pub(crate) fn largest_share(class: Class, workers: usize) -> f64 {
    largest_part(Problem::of(class).size[2], workers)
}

pub(crate) fn operations(class: Class) -> f64 {
    let points = Problem::of(class).size.iter().product::<usize>() as f64;
    let step = 5.23518 + 7.21113 * points.ln();
    points * (14.8157 + 7.19641 * points.ln() + step * iterations(class) as f64)
}

pub(crate) fn memory(class: Class, workers: usize) -> u64 {
    let layout = Layout::new(Problem::of(class).size);
    let spectrum = footprint::<Cell>(layout.pencils().div_ceil(workers) * layout.nz);
    let scratch = footprint::<Cell>(8 * layout.nx);
    footprint::<Cell>(layout.cells()) + workers as u64 * (spectrum + scratch)
}

pub(crate) fn run(team: &mut Team, class: Class) -> Result<Solution, Error> {
    solve(team, Problem::of(class), Isa::best())
}

fn solve(team: &mut Team, problem: Problem, isa: Isa) -> Result<Solution, Error> {
    let steps = problem.checksums.len();
    let mut solver = Solver::new(team, Layout::new(problem.size), isa)?;
    solver.start(team, steps)?;
    // A step starts from the spectrum, which it leaves as it was, so the steps can be repeated.
    let all_steps = steps * team.passes(steps);
    let mut checksums = Vec::with_capacity(all_steps);
    team.timed(|team| {
        let decays = solver.start(team, steps)?;
        team.steps(all_steps, |team, step| {
            checksums.push(solver.step(team, &decays[step % steps])?);
            Ok(())
        })
    })?;
    let verified = checksums
        .iter()
        .zip(problem.checksums.iter().cycle())
        .all(|(got, [re, im])| within((got[0] - re).hypot(got[1] - im), re.hypot(*im), 1e-12));
    Ok(Solution { answer: Answer::Checksum(checksums[steps - 1]), verified })
}

struct Solver {
    grid: Grid,
    pencils: Vec<Pencils>,
    planes: Vec<Planes>,
}

impl Solver {
    fn new(team: &mut Team, layout: Layout, isa: Isa) -> Result<Solver, Error> {
        let workers = team.workers();
        let shares = make_shares(team, "Prepare", |worker| {
            let pencils = Pencils::new(isa, layout, share(layout.pencils(), workers, worker))?;
            Ok((pencils, Planes::new(isa, layout, share(layout.nz, workers, worker))))
        })?;
        let (pencils, planes) = shares.into_iter().unzip();
        Ok(Solver { grid: Grid::zeroed(team, layout)?, pencils, planes })
    }

    /// Fills the grid and transforms it forward. Returns the decay at each time step.
    fn start(&mut self, team: &mut Team, steps: usize) -> Result<Vec<Decay>, Error> {
        let (workers, layout) = (team.workers(), self.grid.layout());
        let mut decays = vec![Decay::default(); steps];
        team.phase("Tabulate", &mut cut_evenly(&mut decays, workers), |worker, own| {
            for (decay, step) in own.iter_mut().zip(share(steps, workers, worker)) {
                *decay = Decay::at(step + 1, layout);
            }
            []
        })?;
        let mut slabs: Vec<_> = self.planes.iter_mut().zip(self.grid.slabs(workers)).collect();
        team.phase("ForwardPlanes", &mut slabs, |_, (planes, slab)| {
            planes.fill_and_transform(slab);
            []
        })?;
        team.phase("ForwardPencils", &mut self.pencils, |_, pencils| {
            pencils.transform(&self.grid);
            []
        })?;
        Ok(decays)
    }

    /// Leaves the solution at one time in the grid, and returns its checksum.
    fn step(&mut self, team: &mut Team, decay: &Decay) -> Result<[f64; 2], Error> {
        let workers = team.workers();
        let mut bundles: Vec<_> = self.pencils.iter_mut().zip(self.grid.bundles(workers)).collect();
        team.phase("EvolvePencils", &mut bundles, |_, (pencils, bundle)| {
            pencils.evolve_and_invert(decay, bundle);
            []
        })?;
        let mut slabs: Vec<_> = self.planes.iter_mut().zip(self.grid.slabs(workers)).collect();
        team.phase("InvertPlanes", &mut slabs, |_, (planes, slab)| {
            planes.invert(slab);
            []
        })?;
        let Layout { nx, ny, nz } = self.grid.layout();
        team.phase("Checksum", &mut vec![(); workers], |worker, ()| {
            let samples = share(SAMPLES, workers, worker).map(|s| s + 1);
            let points = samples.map(|s| self.grid.point(s % nx, 3 * s % ny, 5 * s % nz));
            points.fold([0.0; 2], |sum, point| [sum[0] + point[0], sum[1] + point[1]])
        })
    }
}
