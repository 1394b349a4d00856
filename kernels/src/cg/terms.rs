//! The definition of CG's matrix: `A = Σ 0.1^(i/n) · vᵢ vᵢᵀ + (0.1 − shift)·I`, for random sparse `vᵢ`.
//!
//! Drawing the vectors is the one serial part of the set-up: a draw may be rejected, so nobody can
//! know where in the sequence a vector starts. Rows and columns are renumbered alike, which changes
//! neither the eigenvalues nor the first vector, all ones.

use super::Problem;
use crate::numeric::{Random, unit};
use std::cmp::Reverse;
use std::ops::Range;

/// The smallest weight of a term, and the bound on the smallest eigenvalue.
const CONDITION: f64 = 0.1;

pub(super) struct Terms {
    diagonal: f64,
    weights: Vec<f64>,
    /// The entries of all vectors, and where each vector starts among them.
    positions: Vec<u32>,
    values: Vec<f64>,
    vector_starts: Vec<u32>,
    /// For each row, the vectors with an entry there, and where each row starts among them.
    holders: Vec<Holder>,
    row_starts: Vec<u32>,
}

/// A vector's number, times 16, plus the place of an entry in it.
type Holder = u32;
const MAX_ENTRIES: usize = 16;

impl Terms {
    /// The terms, and each worker's run of rows.
    pub(super) fn draw(problem: Problem, workers: usize) -> (Terms, Vec<Range<usize>>) {
        let Problem { n, entries, shift, .. } = problem;
        assert!(entries < MAX_ENTRIES);
        let mut random = Random::after(1);
        let mut positions = Vec::with_capacity(n * (entries + 1));
        let mut values = Vec::with_capacity(n * (entries + 1));
        let mut vector_starts = vec![0];
        for i in 0..n as u32 {
            let start = positions.len();
            while positions.len() < start + entries {
                let [value, place] = random.draw();
                let position = (place >> (Random::BITS - n.next_power_of_two().ilog2())) as u32;
                if position < n as u32 && !positions[start..].contains(&position) {
                    positions.push(position);
                    values.push(unit(value));
                }
            }
            if let Some(place) = positions[start..].iter().position(|&position| position == i) {
                values[start + place] = 0.5;
            } else {
                positions.push(i);
                values.push(0.5);
            }
            vector_starts.push(positions.len() as u32);
        }

        let starts = starts_by_row(&positions, n);
        let shares = balanced_rows(&starts, workers);
        sort_rows(&mut positions, &starts, &shares);
        let row_starts = starts_by_row(&positions, n);
        let mut holders = vec![0; positions.len()];
        let mut next = row_starts.clone();
        for vector in 0..n {
            for (place, &row) in positions[span(&vector_starts, vector)].iter().enumerate() {
                holders[next[row as usize] as usize] = (vector * MAX_ENTRIES + place) as Holder;
                next[row as usize] += 1;
            }
        }
        let weights = (0..n).map(|i| CONDITION.powf(i as f64 / n as f64)).collect();
        let diagonal = CONDITION - shift;
        (Terms { diagonal, weights, positions, values, vector_starts, holders, row_starts }, shares)
    }

    pub(super) fn order(&self) -> usize {
        self.weights.len()
    }

    /// The columns and values of a row's non-zeros, in order.
    pub(super) fn row(&self, row: usize) -> Vec<(usize, f64)> {
        let holders = &self.holders[span(&self.row_starts, row)];
        let mut entries = Vec::with_capacity(holders.len() * MAX_ENTRIES);
        for &holder in holders {
            let (vector, place) = (holder as usize / MAX_ENTRIES, holder as usize % MAX_ENTRIES);
            let own = span(&self.vector_starts, vector);
            let scale = self.weights[vector] * self.values[own.start + place];
            let terms = self.positions[own.clone()].iter().zip(&self.values[own]);
            entries.extend(terms.map(|(&column, value)| (column as usize, scale * value)));
        }
        entries.push((row, self.diagonal));
        entries.sort_unstable_by_key(|entry| entry.0);
        entries.dedup_by(|entry, kept| {
            let same = entry.0 == kept.0;
            kept.1 += if same { entry.1 } else { 0.0 };
            same
        });
        entries
    }
}

/// Where each row's positions would start, were they sorted. The last is their number.
fn starts_by_row(positions: &[u32], n: usize) -> Vec<u32> {
    let mut starts = vec![0; n + 1];
    for &position in positions {
        starts[position as usize + 1] += 1;
    }
    for row in 0..n {
        starts[row + 1] += starts[row];
    }
    starts
}

/// A run of rows for each worker, with about as many non-zeros in each. They end on multiples of 8,
/// so that a share of a vector is whole pairs of quads.
fn balanced_rows(starts: &[u32], workers: usize) -> Vec<Range<usize>> {
    let start = |worker: usize| {
        let before = u64::from(starts[starts.len() - 1]) * worker as u64 / workers as u64;
        starts.partition_point(|&start| u64::from(start) < before).next_multiple_of(8)
    };
    (0..workers).map(|worker| start(worker)..start(worker + 1)).collect()
}

/// Renumbers the rows within each share, so that those with the most terms come first.
fn sort_rows(positions: &mut [u32], starts: &[u32], shares: &[Range<usize>]) {
    let mut numbers = vec![0; starts.len()];
    for share in shares {
        let mut rows = Vec::from_iter(share.clone());
        rows.sort_by_key(|&row| Reverse(span(starts, row).len()));
        rows.into_iter().zip(share.clone()).for_each(|(row, number)| numbers[row] = number as u32);
    }
    positions.iter_mut().for_each(|position| *position = numbers[*position as usize]);
}

#[inline]
fn span(starts: &[u32], index: usize) -> Range<usize> {
    starts[index] as usize..starts[index + 1] as usize
}
