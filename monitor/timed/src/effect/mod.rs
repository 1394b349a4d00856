//! The algebra of timed effects: their syntax, terms, derivatives and linear constraints, and the
//! prover of inclusion.
//!
//! It reads no clock and no event. `timed` builds monitors on it, and `hiphop`
//! infers the effects of programs in it.

pub mod compile;
pub mod derivative;
mod goal;
pub mod guard;
pub mod limit;
pub mod linear;
pub mod number;
pub mod prover;
pub mod show;
pub mod solver;
pub mod strategy;
pub mod syntax;
pub mod term;
mod witness;

pub use witness::Witness;

/// The position of `name` in `names`, to which it is added if it is new.
pub fn position(names: &mut Vec<String>, name: &str) -> u32 {
    let known = names.iter().position(|known| known == name);
    known.unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    }) as u32
}
