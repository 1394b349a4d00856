//! What a session reports.

pub(crate) mod log;
pub(crate) mod stop;

use crate::SourceError;
use crate::protocol::Fault;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::{fmt, sync::Arc};

/// Where in the program a call is.
pub(crate) type At = &'static Location<'static>;

/// `file:line`.
pub(crate) fn place(at: At) -> String {
    format!("{}:{}", at.file(), at.line())
}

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
#[derive(Clone, thiserror::Error)]
#[error("{}", self.fetch().text)]
pub struct Error(pub(crate) Arc<Report>);

pub(crate) struct Report {
    pub kind: ErrorKind,
    pub text: String,
    pub facts: Facts,
    pub count: AtomicU64,
    /// Whether the program has looked at it, or been told of it.
    pub fetched: AtomicBool,
}

/// What an error says for a program to read.
#[derive(Clone, Default)]
pub(crate) struct Facts {
    pub role: Option<Arc<str>>,
    pub action: Option<&'static str>,
    pub label: Option<&'static str>,
    pub conversation: Option<String>,
    pub at: Option<At>,
    pub allowed: Vec<String>,
    /// The role at the action's other end.
    pub peer: Option<Arc<str>>,
    /// Any text that tells the guard or the property that was broken from the others.
    pub rule: Option<String>,
}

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
    /// The run ended, or a reply was dropped, while something was still owed.
    Unfinished,
    /// Some threads or tasks wait only for each other, or are suspected to.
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
        Error::with(kind, report.into(), Facts::default())
    }

    pub(crate) fn with(kind: ErrorKind, text: String, facts: Facts) -> Error {
        Error(Arc::new(Report { kind, text, facts, count: 1.into(), fetched: false.into() }))
    }

    /// The report, for the program: an error that it has seen is not printed when the session ends.
    pub(crate) fn fetch(&self) -> &Report {
        self.0.fetched.store(true, Ordering::Relaxed);
        &self.0
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.fetch().kind
    }

    /// The role that acted, if the error is about one action of a channel.
    ///
    /// ```
    /// use protoll_monitor::{Protocol, Session};
    ///
    /// let session = Session::builder(&Protocol::parse("protocol main { a -> b: u8; }")?).build()?;
    /// let (tx, _rx) = session.channel("a", "b", 1)?;
    /// assert!(tx.send(true).is_err());
    /// let error = session.error().unwrap();
    /// assert_eq!((error.role(), error.action(), error.label()), (Some("a"), Some("send"), Some("bool")));
    /// assert_eq!(error.allowed(), ["a may send u8 to b"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn role(&self) -> Option<&str> {
        self.fetch().facts.role.as_deref()
    }

    /// That action, as a trace names it: `send`, `recv`, `sync` or `close`.
    pub fn action(&self) -> Option<&str> {
        self.fetch().facts.action
    }

    /// The label of its message.
    pub fn label(&self) -> Option<&str> {
        self.fetch().facts.label
    }

    /// The conversation of an `each` that it belongs to, such as `id = 7`.
    pub fn conversation(&self) -> Option<&str> {
        self.fetch().facts.conversation.as_deref()
    }

    /// Where the program made the offending call.
    pub fn call_site(&self) -> Option<&'static Location<'static>> {
        self.fetch().facts.at
    }

    /// The first few actions that the protocol allowed instead, each in words.
    pub fn allowed(&self) -> &[String] {
        &self.fetch().facts.allowed
    }

    /// How many times it has happened so far. Only [`Policy::Continue`](crate::Policy::Continue) counts past 1.
    pub fn count(&self) -> u64 {
        self.fetch().count.load(Ordering::Relaxed)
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

impl PartialEq for Error {
    fn eq(&self, other: &Error) -> bool {
        (self.0.kind, &self.0.text) == (other.0.kind, &other.0.text)
    }
}

impl Eq for Error {}

/// The same text as `Display`, so that `unwrap` and `?` in `main` show the report.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}
