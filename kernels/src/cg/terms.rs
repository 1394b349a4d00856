//! The definition of CG's matrix: `A = Σ 0.1^(i/n) · vᵢ vᵢᵀ + (0.1 − shift)·I`, for random sparse `vᵢ`.
//!
//! Drawing the vectors is the one serial part of the set-up: a draw may be rejected, so nobody can
//! know where in the sequence a vector starts.

use super::Problem;
use crate::numeric::{Random, unit};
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
    pub(super) fn draw(Problem { n, entries, shift, .. }: Problem) -> Terms {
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

        let mut row_starts = vec![0; n + 1];
        for &position in &positions {
            row_starts[position as usize + 1] += 1;
        }
        for row in 0..n {
            row_starts[row + 1] += row_starts[row];
        }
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
        Terms { diagonal, weights, positions, values, vector_starts, holders, row_starts }
    }

    pub(super) fn order(&self) -> usize {
        self.weights.len()
    }

    /// A run of rows for each worker, with about as many non-zeros in each. They end on multiples
    /// of 8, so that a share of a vector is whole pairs of quads.
    pub(super) fn balanced_rows(&self, workers: usize) -> Vec<Range<usize>> {
        let start = |worker: usize| {
            let before = self.holders.len() as u64 * worker as u64 / workers as u64;
            self.row_starts.partition_point(|&start| u64::from(start) < before).next_multiple_of(8)
        };
        (0..workers).map(|worker| start(worker)..start(worker + 1)).collect()
    }

    /// Calls `add(column, value)` for each contribution to `row`. A column may come more than once.
    #[inline]
    pub(super) fn for_each_in_row(&self, row: usize, mut add: impl FnMut(usize, f64)) {
        for &holder in &self.holders[span(&self.row_starts, row)] {
            let (vector, place) = (holder as usize / MAX_ENTRIES, holder as usize % MAX_ENTRIES);
            let entries = span(&self.vector_starts, vector);
            let scale = self.weights[vector] * self.values[entries.start + place];
            for (&column, value) in
                self.positions[entries.clone()].iter().zip(&self.values[entries])
            {
                add(column as usize, scale * value);
            }
        }
        add(row, self.diagonal);
    }
}

#[inline]
fn span(starts: &[u32], index: usize) -> Range<usize> {
    starts[index] as usize..starts[index + 1] as usize
}
