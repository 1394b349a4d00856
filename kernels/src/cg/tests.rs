//! CG's product against the matrix's definition, and its verdict on right and wrong answers.

use super::*;
use crate::numeric::on_team;

#[test]
fn the_stored_matrix_is_the_sum_of_its_terms() {
    let mut rng = fastrand::Rng::with_seed(1);
    // One partial slice; several passes and bands; the narrow tiles of the large classes.
    for (n, entries, workers) in [(8, 3, 3), (5000, 6, 1), (5000, 6, 7), (40_000, 2, 1)] {
        let terms = Terms::draw(Problem { n, entries, ..Problem::of(Class::S) });
        let mut operand = Operand::zeroed(n);
        operand.quads_mut().fill_with(|| Quad([(); 4].map(|()| rng.f64() - 0.5)));
        let x: &[f64] = bytemuck::cast_slice(operand.quads());
        let shares = terms.balanced_rows(workers);
        assert!(shares.iter().cloned().flatten().eq(0..n));
        for share in shares {
            let mut rows = Rows::assemble(&terms, share.clone()).unwrap();
            for isa in Isa::all() {
                let mut product = vec![f64::NAN; share.len()];
                rows.multiply(isa, &operand, &mut product);
                for (row, got) in share.clone().zip(product) {
                    let mut expected = 0.0;
                    terms.for_each_in_row(row, |column, value| expected += value * x[column]);
                    assert!((got - expected).abs() < 1e-13, "{isa:?}, row {row} of {n}");
                }
            }
        }
    }
}

#[test]
fn shares_have_about_as_many_non_zeros() {
    let terms = Terms::draw(Problem::of(Class::W));
    let count = |rows: std::ops::Range<usize>| {
        let mut count = 0.0;
        rows.for_each(|row| terms.for_each_in_row(row, |_, _| count += 1.0));
        count
    };
    let even = count(0..terms.order()) / 16.0;
    for rows in terms.balanced_rows(16) {
        assert!(within(count(rows) - even, even, 0.03));
    }
}

#[test]
fn every_instruction_set_gives_the_published_answer() {
    for isa in Isa::all() {
        assert!(on_team(3, |team| solve(team, Problem::of(Class::S), isa)).verified, "{isa:?}");
    }
}

#[test]
fn a_wrong_answer_is_not_verified() {
    let right = Problem::of(Class::S);
    let wrong_zeta = Problem { zeta: right.zeta * (1.0 + 2e-10), ..right };
    for wrong in [wrong_zeta, Problem { iterations: 5, ..right }, Problem { entries: 6, ..right }] {
        assert!(!on_team(1, |team| solve(team, wrong, Isa::best())).verified, "{wrong:?}");
    }
}
