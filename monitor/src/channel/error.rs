//! What a session reports.

use crate::SourceError;
use crate::protocol::action::Fault;
use std::{fmt, sync::Arc};

/// Something that went wrong in a session. It displays as a whole report, in the manner of a
/// compiler's error. Clones share it.
///
/// ```
/// use protoll_monitor::{ErrorKind, Protocol, Session};
///
/// let session = Session::builder(&Protocol::parse("protocol main { a -> b: Ping; }")?).build()?;
/// let error = session.finish().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Unfinished);
/// assert!(error.to_string().contains("still owed: a may send Ping to b"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Arc<(ErrorKind, String)>);

/// The kinds of [`Error`].
///
/// ```
/// use protoll_monitor::{ErrorKind, Protocol, Session};
///
/// let session = Session::builder(&Protocol::parse("protocol main { a -> b: u8; }")?).build()?;
/// assert_eq!(session.channel::<u8>("a", "nobody", 1).unwrap_err().kind(), ErrorKind::Setup);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The session or a channel was asked for wrongly, or the protocol itself is at fault.
    Setup,
    /// The program did something that its protocol or a property forbids.
    Violation,
    /// The run ended while something was still owed.
    Unfinished,
    /// Some roles wait only for each other.
    Deadlock,
    /// A thread that held the end of a channel panicked, or a predicate did.
    Panic,
    /// The trace could not be written.
    Recording,
    /// A stated limit stopped the checking, so there is no verdict.
    Limit,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, report: impl Into<String>) -> Error {
        Error(Arc::new((kind, report.into())))
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    pub(crate) fn from_fault(fault: Fault) -> Error {
        match fault {
            Fault::Limit(text) => Error::new(ErrorKind::Limit, text),
            Fault::Panic(text) => Error::new(ErrorKind::Panic, text),
            Fault::Source(error) => error.into(),
        }
    }
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Error {
        Error::new(ErrorKind::Setup, error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

/// The same text as `Display`, so that `unwrap` and `?` in `main` show the report.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}

impl std::error::Error for Error {}
