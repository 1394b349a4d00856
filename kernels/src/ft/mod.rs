//! FT: the heat equation on a periodic grid, solved by three-dimensional Fourier transforms.
//!
//! Source: Bailey et al., "The NAS Parallel Benchmarks", RNR-94-007. A transform is two phases, and
//! two passes over memory: one along z, by pencils, and one along x and y, by planes. Every time
//! step leaves the whole solution in the grid. `protocols/ft.protocol` lists the phases.
//!
//! One transform serves both ways, since the inverse is the same transform with its result mirrored.

mod fft;
mod pencils;
mod planes;
mod problem;
#[cfg(test)]
mod tests;

use crate::numeric::{
    Buffer, Isa, cut, cut_evenly, footprint, largest_part, make_shares, share, within,
};
use crate::{Answer, Class, Description, Error, Solution, team::Team};
use fft::{Cell, Fft, result_cell};
use ndarray::Axis;
use pencils::{Bundle, Decay, Pencils, RUN};
use planes::PlaneFft;
use problem::Problem;
use std::ops::Range;

/// Points in a checksum.
const SAMPLES: usize = 1024;

pub(crate) fn describe(class: Class, workers: usize) -> Description {
    let Problem { size: size @ [nx, ny, nz], checksums } = Problem::of(class);
    let points = (nx * ny * nz) as f64;
    let step = 5.23518 + 7.21113 * points.ln();
    // A worker's spectrum, and the pencils that it works on.
    let own = footprint::<Cell>((pencils(size, workers, 0).len() + 2 * RUN + 1) * nz);
    Description {
        size: format!("{nx}x{ny}x{nz}"),
        iterations: checksums.len(),
        operations: points * (14.8157 + 7.19641 * points.ln() + step * checksums.len() as f64),
        memory: footprint::<Cell>(plane_cells(size) * nz) + workers as u64 * own,
        // There are fewer planes than pencils.
        largest_share: largest_part(nz, workers),
    }
}

/// The pencils of a worker: whole runs.
fn pencils([nx, ny, _]: [usize; 3], workers: usize, worker: usize) -> Range<usize> {
    let runs = share(nx / 4 * ny / RUN, workers, worker);
    RUN * runs.start..RUN * runs.end
}

/// A plane is padded, since with a stride that is a power of two a pencil would fall into a few cache
/// sets and memory banks.
fn plane_cells([nx, ny, _]: [usize; 3]) -> usize {
    nx / 4 * ny + ny + RUN
}

pub(crate) fn run(team: &mut Team, class: Class) -> Result<Solution, Error> {
    solve(team, Problem::of(class), Isa::best())
}

fn solve(team: &mut Team, problem: Problem, isa: Isa) -> Result<Solution, Error> {
    let steps = problem.checksums.len();
    let mut solver = Solver::new(team, problem.size, isa)?;
    solver.start(team, steps)?;
    // A step starts from the spectrum, which it leaves as it was, so the steps can be repeated.
    let all_steps = steps * team.passes(steps);
    let mut checksums = Vec::with_capacity(all_steps);
    team.timed(|team| {
        let (plan, decays) = solver.start(team, steps)?;
        team.steps(all_steps, |team, step| {
            checksums.push(solver.step(team, &plan, &decays[step % steps])?);
            Ok(())
        })
    })?;
    let verified = checksums
        .iter()
        .zip(problem.checksums.iter().cycle())
        .all(|(got, [re, im])| within((got[0] - re).hypot(got[1] - im), re.hypot(*im), 1e-12));
    Ok(Solution { answer: Some(Answer::Checksum(checksums[steps - 1])), verified })
}

/// The roots of unity and the orders of the points. Finding them is part of the timed work.
struct Plan {
    plane: PlaneFft,
    along_z: Fft,
}

struct Solver {
    isa: Isa,
    size: [usize; 3],
    /// A cell holds four consecutive points of a row.
    grid: Buffer<Cell>,
    pencils: Vec<Pencils>,
}

impl Solver {
    fn new(team: &mut Team, size: [usize; 3], isa: Isa) -> Result<Solver, Error> {
        let (workers, nz) = (team.workers(), size[2]);
        let prepare = |worker| Pencils::new(isa, nz, pencils(size, workers, worker));
        let pencils = make_shares(team, "Prepare", prepare)?;
        Ok(Solver {
            isa,
            size,
            grid: Buffer::shared(team, plane_cells(size) * nz, workers)?,
            pencils,
        })
    }

    /// Fills the grid and transforms it forward. Returns the decay at each time step.
    fn start(&mut self, team: &mut Team, steps: usize) -> Result<(Plan, Vec<Decay>), Error> {
        let (workers, isa, [nx, ny, nz]) = (team.workers(), self.isa, self.size);
        let plan =
            Plan { plane: PlaneFft::new(nx, ny, plane_cells(self.size)), along_z: Fft::new(nz) };
        let mut decays = vec![Decay::default(); steps];
        team.phase("Tabulate", &mut cut_evenly(&mut decays, workers), |worker, own| {
            for (decay, step) in own.iter_mut().zip(share(steps, workers, worker)) {
                *decay = Decay::at(step + 1, &plan.plane, &plan.along_z);
            }
            []
        })?;
        team.phase("ForwardPlanes", &mut self.slabs(), |worker, slab| {
            plan.plane.fill_and_transform(isa, slab, share(nz, workers, worker).start);
            []
        })?;
        team.phase("ForwardPencils", &mut self.pencils, |_, pencils| {
            pencils.transform(&plan.along_z, &plan.plane, &self.grid);
            []
        })?;
        Ok((plan, decays))
    }

    /// Leaves the solution at one time in the grid, and returns its checksum.
    fn step(&mut self, team: &mut Team, plan: &Plan, decay: &Decay) -> Result<[f64; 2], Error> {
        let (workers, isa) = (team.workers(), self.isa);
        team.phase("EvolvePencils", &mut self.bundles(), |_, (pencils, bundle)| {
            pencils.evolve_and_invert(&plan.along_z, decay, bundle);
            []
        })?;
        team.phase("InvertPlanes", &mut self.slabs(), |_, slab| {
            plan.plane.transform(isa, slab);
            []
        })?;
        let (size, grid) = (self.size, &*self.grid);
        team.phase("Checksum", &mut vec![(); workers], |worker, ()| {
            let samples = share(SAMPLES, workers, worker).map(|s| s + 1);
            let points = samples.map(|s| point(grid, size, [s, 3 * s, 5 * s]));
            points.fold([0.0; 2], |sum, point| [sum[0] + point[0], sum[1] + point[1]])
        })
    }

    /// Each worker's planes of the grid.
    fn slabs(&mut self) -> Vec<&mut [Cell]> {
        let (workers, size) = (self.pencils.len(), self.size);
        let cells = |worker| share(size[2], workers, worker).len() * plane_cells(size);
        cut(&mut self.grid, (0..workers).map(cells)).collect()
    }

    /// Each worker's pencils, with their part of the grid.
    fn bundles(&mut self) -> Vec<(&mut Pencils, Bundle<'_>)> {
        let (workers, size) = (self.pencils.len(), self.size);
        let (shape, runs) = ((size[2], plane_cells(size) / RUN), self.grid.as_chunks_mut().0);
        let mut rest = Bundle::from_shape(shape, runs).expect("the grid has its size");
        let mut bundles = Vec::with_capacity(workers);
        for (worker, own) in self.pencils.iter_mut().enumerate() {
            let bundle;
            (bundle, rest) = rest.split_at(Axis(1), pencils(size, workers, worker).len() / RUN);
            bundles.push((own, bundle));
        }
        bundles
    }
}

/// A point of the periodic solution, as `[re, im]`.
fn point(grid: &[Cell], size: [usize; 3], at: [usize; 3]) -> [f64; 2] {
    let [x, y, z] = [0, 1, 2].map(|axis| at[axis].wrapping_neg() & (size[axis] - 1));
    let (plane, width) = (grid.len() / size[2], size[0] / 4);
    grid[z * plane + y * width + result_cell(x / 4, width)].map(|part| part.0[x % 4])
}
