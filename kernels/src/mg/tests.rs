//! MG's fused sweeps against the operators applied one by one, and its verdict on wrong answers.

use super::*;
use crate::numeric::{Random, on_team};

const A: [f64; 4] = [-8.0 / 3.0, 0.0, 1.0 / 6.0, 1.0 / 12.0];
const R: [f64; 4] = [1.0 / 2.0, 1.0 / 4.0, 1.0 / 8.0, 1.0 / 16.0];
const P: [f64; 4] = [1.0, 1.0 / 2.0, 1.0 / 4.0, 1.0 / 8.0];

/// A periodic cube, point by point.
struct Cube {
    n: usize,
    points: Vec<f64>,
}

impl Cube {
    fn new(n: usize, point: impl Fn([usize; 3]) -> f64) -> Cube {
        Cube { n, points: (0..n * n * n).map(|i| point([i % n, i / n % n, i / n / n])).collect() }
    }

    fn at(&self, point: [usize; 3]) -> f64 {
        let [x, y, z] = point.map(|i| i % self.n);
        self.points[(z * self.n + y) * self.n + x]
    }

    fn apply(&self, weights: [f64; 4]) -> Cube {
        Cube::new(self.n, |point| {
            let terms = (0..27).map(|i| [i % 3, i / 3 % 3, i / 9]).map(|offset| {
                let neighbour = [0, 1, 2].map(|axis| point[axis] + self.n + offset[axis] - 1);
                weights[offset.iter().filter(|&&step| step != 1).count()] * self.at(neighbour)
            });
            terms.sum()
        })
    }

    fn plus(&self, factor: f64, other: &Cube) -> Cube {
        Cube::new(self.n, |point| self.at(point) + factor * other.at(point))
    }

    fn restricted(&self) -> Cube {
        let weighted = self.apply(R);
        Cube::new(self.n / 2, |point| weighted.at(point.map(|j| 2 * j + 1)))
    }

    fn interpolated(&self) -> Cube {
        let spread = |point: [usize; 3]| match point.map(|i| i % 2) {
            [1, 1, 1] => self.at(point.map(|i| i / 2)),
            _ => 0.0,
        };
        Cube::new(2 * self.n, spread).apply(P)
    }

    /// One V-cycle towards `A u = self`.
    fn cycle(&self, u: &Cube, smoother: [f64; 4]) -> Cube {
        let residual = |u: &Cube| self.plus(-1.0, &u.apply(A));
        if self.n == 2 {
            return self.apply(smoother);
        }
        let z = residual(u).restricted().cycle(&Cube::new(self.n / 2, |_| 0.0), smoother);
        let u = u.plus(1.0, &z.interpolated());
        u.plus(1.0, &residual(&u).apply(smoother))
    }
}

fn plain_charges(n: usize) -> Cube {
    let mut random = Random::after(0);
    let mut draws: Vec<_> = (0..n * n * n).map(|point| (random.draw::<1>(), point)).collect();
    draws.sort_unstable();
    let mut v = Cube::new(n, |_| 0.0);
    for i in 0..10 {
        v.points[draws[i].1] = -1.0;
        v.points[draws[draws.len() - 1 - i].1] = 1.0;
    }
    v
}

#[test]
fn every_point_equals_that_of_the_plain_cycle() {
    for (n, class) in [(8, Class::S), (32, Class::B)] {
        let problem = Problem { n, ..Problem::of(class) };
        let Smoother { centre, face, edge } = problem.smoother;
        let v = plain_charges(n);
        let u = (0..2).fold(Cube::new(n, |_| 0.0), |u, _| v.cycle(&u, [centre, face, edge, 0.0]));
        let squares: f64 = v.plus(-1.0, &u.apply(A)).points.iter().map(|r| r * r).sum();
        let expected = (squares / n.pow(3) as f64).sqrt();
        for (threads, isa) in
            [1, 3, 6, 16, 37].into_iter().flat_map(|k| Isa::all().map(move |isa| (k, isa)))
        {
            let (norm, grid) = on_team(threads, |team| {
                let mut solver = Solver::new(team, problem, isa)?;
                Ok((solver.iterate(team, 2)?[2], solver.u))
            });
            assert!(within(norm - expected, expected, 1e-12), "{isa:?}, {threads} threads");
            let got = Cube::new(n, |[x, y, z]| {
                grid.view().pair(z as isize, y as isize / 2)[x % (n / 4)][y % 2].0[x / (n / 4)]
            });
            assert!(got.plus(-1.0, &u).points.iter().all(|error| error.abs() < 1e-14));
        }
    }
}

#[test]
fn the_paper_s_size_is_checked_against_the_plain_cycle_and_reaches_round_off() {
    let problem = Problem::of(Class::P);
    let (Problem { n, smoother: Smoother { centre, face, edge }, .. }, v) =
        (problem, plain_charges(64));
    let cycles = 0..problem.checked_cycle;
    let u = cycles.fold(Cube::new(n, |_| 0.0), |u, _| v.cycle(&u, [centre, face, edge, 0.0]));
    let squares: f64 = v.plus(-1.0, &u.apply(A)).points.iter().map(|r| r * r).sum();
    let expected = (squares / n.pow(3) as f64).sqrt();
    assert!(within(problem.norm - expected, expected, 1e-11), "{expected:e}");
    for (problem, verified) in [(problem, true), (Problem { iterations: 10, ..problem }, false)] {
        assert_eq!(on_team(3, |team| solve(team, problem, Isa::best())).verified, verified);
    }
}

/// Class W is the first to stream its stores.
#[test]
fn every_instruction_set_gives_the_published_answer() {
    for isa in Isa::all() {
        assert!(on_team(3, |team| solve(team, Problem::of(Class::W), isa)).verified, "{isa:?}");
    }
}

#[test]
fn a_wrong_answer_is_not_verified() {
    let right = Problem::of(Class::S);
    let wrong_norm = Problem { norm: right.norm * (1.0 + 2e-8), ..right };
    let wrong_smoother = Problem { smoother: Problem::of(Class::B).smoother, ..right };
    for wrong in [wrong_norm, wrong_smoother, Problem { iterations: 3, ..right }] {
        assert!(!on_team(1, |team| solve(team, wrong, Isa::best())).verified, "{wrong:?}");
    }
}
