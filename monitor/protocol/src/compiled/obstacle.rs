//! Why a protocol has no tables.

use crate::SourceError;

/// Why a protocol runs on the reference engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("two branches of a `par` use the same label on one channel")]
    Overlap,
    #[error("its `par`s divide the same channels among their branches in ways that cross")]
    Regrouped,
    #[error(
        "a `par` and something else that may come at the same point begin with the same action"
    )]
    Rivals,
    #[error("an action may either continue a `par` or begin what follows it")]
    OpenEnded,
    #[error("its recursion has no bound, or a very large one")]
    Unbounded,
    #[error("too many guards compete for one message")]
    TooManyGuards,
    #[error("its tables would be too large")]
    TooLarge,
    #[error("a guard uses a name that an earlier message bound")]
    LastingName,
    #[error("one label on one channel is used both in an `each` and outside it")]
    SharedLabel,
    #[error("an action may belong to more than one conversation of an `each`")]
    Unnamed,
    #[error("an `each` can be entered again while its conversations may either end or go on")]
    Lingering,
    #[error("a strict `each` holds a `stream`")]
    StreamInEach,
    #[error("one role may be written in two ways, such as `w[x]` and `w[0]`")]
    Aliased,
}

/// Only a call that is expanded late can be in error here, and the reference engine reports it.
impl From<SourceError> for Obstacle {
    fn from(_: SourceError) -> Obstacle {
        Obstacle::Unbounded
    }
}
