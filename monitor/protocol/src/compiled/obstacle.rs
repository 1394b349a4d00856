//! Why a protocol has no tables.

use crate::SourceError;
use std::fmt;

/// Why a protocol runs on the reference engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Overlap,
    Regrouped,
    Rivals,
    OpenEnded,
    Unbounded,
    TooManyGuards,
    TooLarge,
    LastingName,
    SharedLabel,
    Unnamed,
    Lingering,
    StreamInEach,
    Aliased,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Obstacle::Overlap => "two branches of a `par` use the same label on one channel",
            Obstacle::Regrouped => "its `par`s divide the same channels among their branches in ways that cross",
            Obstacle::Rivals => "a `par` and something else that may come at the same point begin with the same action",
            Obstacle::OpenEnded => "an action may either continue a `par` or begin what follows it",
            Obstacle::Unbounded => "its recursion has no bound, or a very large one",
            Obstacle::TooManyGuards => "too many guards compete for one message",
            Obstacle::TooLarge => "its tables would be too large",
            Obstacle::LastingName => "a guard uses a name that an earlier message bound",
            Obstacle::SharedLabel => "one label on one channel is used both in an `each` and outside it",
            Obstacle::Unnamed => "an action may belong to more than one conversation of an `each`",
            Obstacle::Lingering => "an `each` can be entered again while its conversations may either end or go on",
            Obstacle::StreamInEach => "a strict `each` holds a `stream`",
            Obstacle::Aliased => "one role may be written in two ways, such as `w[x]` and `w[0]`",
        })
    }
}

/// Only a call that is expanded late can be in error here, and the reference engine reports it.
impl From<SourceError> for Obstacle {
    fn from(_: SourceError) -> Obstacle {
        Obstacle::Unbounded
    }
}
