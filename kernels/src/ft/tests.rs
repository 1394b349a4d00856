//! FT's transforms against the defining sums, and its verdict on right and wrong answers.

use super::fft::{Complex, Fft, RowFft};
use super::*;
use crate::numeric::{Quad, Random, Upcoming, on_team, unit, with_lanes};
use std::f64::consts::{PI, TAU};

type Number = [f64; 2];

/// `Σ line[j] · exp(sign · 2πi · jk/n)` for each `k`.
fn plain_transform(line: &[Number], sign: f64) -> Vec<Number> {
    let n = line.len();
    let roots: Vec<_> = (0..n).map(|j| (sign * TAU * j as f64 / n as f64).sin_cos()).collect();
    let mode = |k: usize| {
        line.iter().enumerate().fold([0.0; 2], |sum, (j, [re, im])| {
            let (sin, cos) = roots[j * k % n];
            [sum[0] + re * cos - im * sin, sum[1] + re * sin + im * cos]
        })
    };
    (0..n).map(mode).collect()
}

fn distance(a: Number, b: Number) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

#[test]
fn every_length_of_transform_equals_the_defining_sum() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (n, isa) in (4..=9).flat_map(|log| Isa::all().map(|isa| (1 << log, isa))) {
        let mut quad = || Quad([(); 4].map(|()| rng.f64() - 0.5));
        let input: Vec<Cell> = (0..n).map(|_| [quad(), quad()]).collect();
        let mut output = vec![Cell::default(); n];
        let mut fft = Fft::new(n);
        with_lanes!(isa, V => {
            let mut upcoming = Upcoming::new(input.as_ptr(), 1);
            fft.begin::<V>(|j| Complex::load(&input[j]), &mut upcoming);
            fft.finish::<V>(|k, value| output[k] = value.cell(), &mut upcoming);
        });
        for lane in 0..4 {
            let number = |cell: &Cell| cell.map(|part| part.0[lane]);
            let expected = plain_transform(&input.iter().map(number).collect::<Vec<_>>(), -1.0);
            for (got, expected) in output.iter().map(number).zip(expected) {
                assert!(distance(got, expected) < 1e-12, "{isa:?}, length {n}");
            }
        }
    }
}

#[test]
fn every_length_of_row_transform_equals_the_defining_sum() {
    let mut rng = fastrand::Rng::with_seed(1);
    let points = |row: &[Cell]| -> Vec<Number> {
        (0..4 * row.len()).map(|x| row[x / 4].map(|part| part.0[x % 4])).collect()
    };
    for (n, isa) in (6..=9).flat_map(|log| Isa::all().map(|isa| (1 << log, isa))) {
        let mut quad = || Quad([(); 4].map(|()| rng.f64() - 0.5));
        let mut row: Vec<Cell> = (0..n / 4).map(|_| [quad(), quad()]).collect();
        let expected = plain_transform(&points(&row), 1.0);
        let upcoming = Upcoming::new(row.as_ptr(), 1);
        with_lanes!(isa, V => RowFft::new(n).transform::<V, true>(&mut row, upcoming));
        for (got, expected) in points(&row).into_iter().zip(expected) {
            assert!(distance(got, expected) < 1e-12, "{isa:?}, length {n}");
        }
    }
}

/// The solution at one time, x fastest: along each axis, transform, decay and transform back.
fn plain_solution(size: [usize; 3], time: f64) -> Vec<Number> {
    let mut random = Random::after(0);
    let mut grid: Vec<Number> =
        (0..size.iter().product()).map(|_| random.draw().map(unit)).collect();
    for (n, stride) in size.into_iter().zip([1, size[0], size[0] * size[1]]) {
        for start in (0..grid.len()).filter(|point| point / stride % n == 0) {
            let line: Vec<_> = (0..n).map(|j| grid[start + j * stride]).collect();
            let mut modes = plain_transform(&line, 1.0);
            for (k, mode) in modes.iter_mut().enumerate() {
                let k = if k < n / 2 { k as f64 } else { k as f64 - n as f64 };
                *mode = mode.map(|part| part * (-4e-6 * PI * PI * time * k * k).exp() / n as f64);
            }
            for (j, point) in plain_transform(&modes, -1.0).into_iter().enumerate() {
                grid[start + j * stride] = point;
            }
        }
    }
    grid
}

#[test]
fn a_step_leaves_every_point_of_the_solution_in_the_grid() {
    let size @ [nx, ny, _] = [64, 32, 16];
    let expected = plain_solution(size, 3.0);
    for (threads, isa) in [1, 3, 19].into_iter().flat_map(|k| Isa::all().map(|isa| (k, isa))) {
        let grid = on_team(threads, |team| {
            let mut solver = Solver::new(team, Layout::new(size), isa)?;
            for decay in solver.start(team, 3)? {
                solver.step(team, &decay)?;
            }
            Ok(solver.grid)
        });
        for (point, &expected) in expected.iter().enumerate() {
            let got = grid.point(point % nx, point / nx % ny, point / nx / ny);
            assert!(distance(got, expected) < 1e-13, "{isa:?}, {threads} threads, point {point}");
        }
    }
}

/// Class A streams its stores. Its first time step is enough.
#[test]
fn every_instruction_set_gives_the_published_answer() {
    let large = Problem::of(Class::A);
    for problem in [Problem::of(Class::S), Problem { checksums: &large.checksums[..1], ..large }] {
        for isa in Isa::all() {
            assert!(on_team(3, |team| solve(team, problem, isa)).verified, "{problem:?}, {isa:?}");
        }
    }
}

#[test]
fn one_wrong_checksum_is_not_verified() {
    let right = Problem::of(Class::S);
    for (step, part) in [(0, 0), (3, 1), (5, 0)] {
        let checksums = right.checksums.to_vec().leak();
        checksums[step][part] += 2e-9;
        let wrong = Problem { checksums, ..right };
        assert!(!on_team(1, |team| solve(team, wrong, Isa::best())).verified, "step {step}");
    }
}
