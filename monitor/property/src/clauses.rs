//! What an LTL or maxHML monitor still owes: a conjunction of disjunctions of obligations.
//!
//! No clauses is *true*, and an empty clause is *false*. Obligations are opaque, so this form
//! decides at the very step at which plain Boolean simplification does. It is conjunctive because
//! `G` and `max` pile up conjuncts, which a disjunctive form would multiply out.
//!
//! Invariant: after [`normalise`], each clause and the list are sorted and no clause contains
//! another. Equal Boolean functions then have equal lists, so finitely many obligations make
//! finitely many states.

use super::limit::{Limited, STATES, Work};
use itertools::Itertools;
use smallvec::SmallVec;

pub(super) type Clause<T> = SmallVec<[T; 1]>;

/// Adds to `out` the disjunction of `items`. `conjoin` adds the clauses of one item to a list.
pub(super) fn conjoin_any<T: Ord + Clone, I>(
    items: impl IntoIterator<Item = I>,
    out: &mut Vec<Clause<T>>,
    work: &Work,
    mut conjoin: impl FnMut(I, &mut Vec<Clause<T>>) -> Limited<()>,
) -> Limited<()> {
    let start = out.len();
    let mut common = Clause::new();
    let mut factors = Vec::new();
    for item in items {
        conjoin(item, out)?;
        match &out[start..] {
            [] => return Ok(()),
            [_] => common.extend(out.pop().into_iter().flatten()),
            clauses if is_false(clauses) => out.truncate(start),
            _ => factors.push(out.split_off(start)),
        }
    }
    common.sort();
    common.dedup();
    if factors.is_empty() {
        out.push(common);
        return Ok(());
    }
    let mut product = vec![common];
    for mut factor in factors {
        normalise(&mut factor, work)?;
        product = multiply(&product, &factor, work)?;
    }
    out.append(&mut product);
    Ok(())
}

fn multiply<T: Ord + Clone>(
    left: &[Clause<T>],
    right: &[Clause<T>],
    work: &Work,
) -> Limited<Vec<Clause<T>>> {
    let mut product = Vec::new();
    for one in left {
        for other in right {
            work.spend(one.len() + other.len())?;
            product.push(one.iter().merge(other).dedup().cloned().collect());
        }
        if product.len() > 2 * STATES.most {
            normalise(&mut product, work)?;
        }
    }
    normalise(&mut product, work)?;
    Ok(product)
}

#[inline]
pub(super) fn is_false<T>(clauses: &[Clause<T>]) -> bool {
    clauses.iter().any(Clause::is_empty)
}

/// Brings a list of sorted clauses into canonical form.
pub(super) fn normalise<T: Ord>(clauses: &mut Vec<Clause<T>>, work: &Work) -> Limited<()> {
    if is_false(clauses) {
        clauses.clear();
        clauses.push(Clause::new());
        return Ok(());
    }
    clauses.sort();
    clauses.dedup();
    if clauses.iter().any(|clause| clause.len() > 1) {
        absorb(clauses, work)?;
    }
    STATES.admit(clauses.len())?;
    clauses.iter().try_for_each(|clause| STATES.admit(clause.len()))
}

/// Drops every clause that contains another.
fn absorb<T: Ord>(clauses: &mut Vec<Clause<T>>, work: &Work) -> Limited<()> {
    let shortest = clauses.iter().map(Clause::len).min().unwrap_or(0);
    let mut absorbed = vec![false; clauses.len()];
    for (clause, absorbed) in clauses.iter().zip(&mut absorbed) {
        if clause.len() == shortest {
            continue;
        }
        // A smaller clause starts with one of this one's parts, and the list is sorted by its start.
        'parts: for part in clause {
            let from = clauses.partition_point(|other| other[0] < *part);
            for other in clauses[from..].iter().take_while(|other| other[0] == *part) {
                work.spend(1)?;
                if other.len() < clause.len()
                    && other.iter().all(|part| clause.binary_search(part).is_ok())
                {
                    *absorbed = true;
                    break 'parts;
                }
            }
        }
    }
    let mut absorbed = absorbed.into_iter();
    clauses.retain(|_| absorbed.next() == Some(false));
    Ok(())
}
