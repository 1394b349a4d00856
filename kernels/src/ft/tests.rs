//! FT's transforms against the defining sums, and its verdict on right and wrong answers.

use super::fft::{RowFft, in_place, join_finished};
use super::*;
use crate::numeric::{Quad, Random, on_team, unit, with_lanes};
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

fn random_cells(rng: &mut fastrand::Rng, count: usize) -> Vec<Cell> {
    let mut quad = || Quad([(); 4].map(|()| rng.f64() - 0.5));
    (0..count).map(|_| [quad(), quad()]).collect()
}

#[test]
fn every_length_of_transform_equals_the_defining_sum() {
    const RUN: usize = 2;
    let mut rng = fastrand::Rng::with_seed(1);
    for (n, isa) in (4..=9).flat_map(|log| Isa::all().map(move |isa| (1 << log, isa))) {
        let (input, fft) = (random_cells(&mut rng, n * RUN), Fft::new(n));
        let mut output = Vec::new();
        for group in fft.order.chunks(fft.radix) {
            let start = output.len();
            output.extend(group.iter().flat_map(|j| &input[j * RUN..][..RUN]));
            with_lanes!(isa, V => {
                fft.first_pass::<V>(&mut output[start..], RUN, || (), in_place);
                join_finished::<V>(&mut output, &fft.passes, RUN, || ());
            });
        }
        for (i, lane) in (0..4 * RUN).map(|line| (line / 4, line % 4)) {
            let line = |cells: &[Cell]| -> Vec<Number> {
                cells.chunks(RUN).map(|run| run[i].map(|part| part.0[lane])).collect()
            };
            for (got, expected) in
                line(&output).into_iter().zip(plain_transform(&line(&input), -1.0))
            {
                assert!(distance(got, expected) < 1e-12, "{isa:?}, length {n}");
            }
        }
    }
}

#[test]
fn every_length_of_row_transform_equals_the_defining_sum() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (n, isa) in (6..=9).flat_map(|log| Isa::all().map(move |isa| (1 << log, isa))) {
        let (input, fft) = (random_cells(&mut rng, n / 4), RowFft::new(n));
        let points = Vec::from_iter((0..n).map(|x| input[x / 4].map(|part| part.0[x % 4])));
        let mut row = Vec::from_iter(fft.lanes.order.iter().map(|&cell| input[cell]));
        with_lanes!(isa, V => fft.transform::<V>(&mut row, || ()));
        for (k, expected) in plain_transform(&points, -1.0).into_iter().enumerate() {
            let got = row[result_cell(k / 4, n / 4)].map(|part| part.0[k % 4]);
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
    for (threads, isa) in [1, 3, 19].into_iter().flat_map(|k| Isa::all().map(move |isa| (k, isa))) {
        let grid = on_team(threads, |team| {
            let mut solver = Solver::new(team, size, isa)?;
            let (plan, decays) = solver.start(team, 3)?;
            for decay in &decays {
                solver.step(team, &plan, decay)?;
            }
            Ok(solver.grid)
        });
        for (at, &expected) in expected.iter().enumerate() {
            let got = point(&grid, size, [at % nx, at / nx % ny, at / nx / ny]);
            assert!(distance(got, expected) < 1e-13, "{isa:?}, {threads} threads, point {at}");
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
