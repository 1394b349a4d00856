//! CG's product against the matrix's definition, and its verdict on right and wrong answers.

use super::*;
use crate::numeric::on_team;

#[test]
fn the_stored_matrix_has_the_rows_of_its_terms() {
    let mut rng = fastrand::Rng::with_seed(1);
    // One partial slice; several passes; rows so short and wide that entries wait for extra passes.
    for (n, entries, workers) in [(8, 3, 3), (5000, 6, 1), (5000, 6, 7), (200_000, 1, 2)] {
        let (terms, shares) = Terms::draw(Problem { n, entries, ..Problem::of(Class::S) }, workers);
        let mut operand = Operand::zeroed(n);
        operand.quads_mut().fill_with(|| Quad([(); 4].map(|()| rng.f64() - 0.5)));
        let x: &[f64] = bytemuck::cast_slice(operand.quads());
        assert!(shares.iter().cloned().flatten().eq(0..n));
        for share in shares {
            let rows = Rows::assemble(&terms, share.clone()).unwrap();
            for isa in Isa::all() {
                let quads = share.len().next_multiple_of(SLICE_ROWS) / 4;
                let mut product = vec![Quad([f64::NAN; 4]); quads];
                rows.multiply(isa, &operand, &mut product);
                for (row, got) in share.clone().zip(bytemuck::cast_slice::<_, f64>(&product)) {
                    let expected: f64 = terms.row(row).iter().map(|&(at, it)| it * x[at]).sum();
                    assert!((got - expected).abs() < 1e-13, "{isa:?}, row {row} of {n}");
                }
            }
        }
    }
}

#[test]
fn shares_have_about_as_many_non_zeros() {
    let (terms, shares) = Terms::draw(Problem::of(Class::W), 16);
    let count = |rows: std::ops::Range<usize>| rows.map(|row| terms.row(row).len() as f64).sum();
    let even: f64 = count(0..terms.order());
    for rows in shares {
        assert!(within(16.0 * count(rows) - even, even, 0.03));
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
