//! Why a run gave no outcome.

use protoll_monitor::{ErrorKind, SourceError};
use serde::{Deserialize, Serialize};

/// Why a run gave no outcome. A wrong answer is no error: it is an outcome that is not verified.
///
/// ```
/// use protoll_kernels::{Class, Error};
/// assert!(matches!("Z".parse::<Class>(), Err(Error::Invalid(_))));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request cannot be met: a bad name or number, or a CPU, file or memory that is not to be had.
    #[error("{0}")]
    Invalid(String),
    /// The run broke off: a refused action, a crash or a hang. In a study, also a wrong answer.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn from_session(error: protoll_monitor::Error) -> Error {
        // Whoever prints this adds the heading that a session's report comes with.
        let report = error.to_string();
        let report = report.strip_prefix("error: ").unwrap_or(&report).to_owned();
        match error.kind() {
            ErrorKind::Setup | ErrorKind::Recording => Error::Invalid(report),
            _ => Error::Failed(report),
        }
    }
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Error {
        Error::from_session(error.into())
    }
}
