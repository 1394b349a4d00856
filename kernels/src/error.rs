//! Why a run gave no outcome.

/// Why a run gave no outcome. A wrong answer is no error: it is an outcome that is not verified.
///
/// ```
/// use protoll_kernels::{Class, Error};
/// assert!(matches!("Z".parse::<Class>(), Err(Error::Invalid(_))));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request cannot be met: a bad name or number, or a CPU, file or memory that is not to be had.
    #[error("{0}")]
    Invalid(String),
    /// The run broke off: a monitor refused an action, or a worker panicked or hung up.
    #[error("{0}")]
    Failed(String),
}
