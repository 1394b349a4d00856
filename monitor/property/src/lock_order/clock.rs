//! The order that `spawn`, `join` and messages put on threads, as sparse vector clocks.
//!
//! A thread gets a number only when it first makes an edge, and clocks forget the numbers that no
//! edge has any more. So they stay short however many threads come and go.

use crate::backlog::Remembered;
use std::sync::Arc;

/// The number of a thread. None is given twice, and 0 is not given.
pub(super) type ThreadId = u64;

/// For some other threads, in order, the latest of their times that is known to have passed.
pub(super) type Past = Arc<[(ThreadId, u64)]>;

fn time_in(past: &[(ThreadId, u64)], thread: ThreadId) -> u64 {
    past.binary_search_by_key(&thread, |entry| entry.0).map_or(0, |index| past[index].1)
}

/// One thread's knowledge of time, or the copy of it that a message carries.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    pub id: ThreadId,
    pub time: u64,
    /// Whether no other thread has learnt of `time`.
    ticked: bool,
    pub past: Past,
}

impl Remembered for Clock {
    /// Its past is shared with the thread that sent it.
    fn bytes(&self) -> usize {
        0
    }
}

impl Clock {
    /// The moment that the thread is in. `ids` counts the numbers given out.
    pub fn now(&mut self, ids: &mut ThreadId) -> Moment {
        if self.id == 0 {
            *ids += 1;
            self.id = *ids;
        }
        self.time += u64::from(!std::mem::replace(&mut self.ticked, true));
        let Clock { id, time, .. } = *self;
        let (past, own_past) = (self.past.clone(), self.past.clone());
        Moment { id, time, since: time, span: Span::Thread, past, own_past }
    }

    /// Ends the current moment, because another thread learns of it. Says whether there was one.
    pub fn publish(&mut self) -> bool {
        std::mem::take(&mut self.ticked)
    }

    pub fn is_blank(&self) -> bool {
        self.id == 0 && self.past.is_empty()
    }

    /// Whether it has heard of the end of `moment`, which is another thread's.
    pub fn knows(&self, moment: &Moment) -> bool {
        moment.time <= time_in(&self.past, moment.id)
    }

    /// All that it knows, its own time included.
    pub fn times(&self) -> impl Iterator<Item = (ThreadId, u64)> {
        self.past.iter().copied().chain((self.id != 0).then_some((self.id, self.time)))
    }

    /// Orders all that `times` stand for before what this thread does next. Says whether that is news.
    pub fn learn(&mut self, times: impl Iterator<Item = (ThreadId, u64)>) -> bool {
        let is_news =
            |&(id, time): &(ThreadId, u64)| id != self.id && time > time_in(&self.past, id);
        let mut past: Vec<_> = times.filter(is_news).collect();
        if past.is_empty() {
            return false;
        }
        // What it did before this must not look as if it came after what it has now learnt.
        self.time += u64::from(self.ticked);
        past.extend_from_slice(&self.past);
        // A stable sort, because it merges sorted runs in linear time.
        past.sort_by_key(|&(id, time)| (id, std::cmp::Reverse(time)));
        past.dedup_by_key(|entry| entry.0);
        self.past = past.into();
        true
    }
}

/// Whose stretches of time a [`Moment`] stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Span {
    #[default]
    Thread,
    /// Also those of other threads, which came before it.
    Chain,
    /// Also those of other threads, which its own thread did not know of.
    Crowd,
}

/// A stretch of one thread, until another learns of it; or several such stretches, merged.
///
/// Invariant: a clock of another thread that knows `time` knows of all the stretches, and `since`
/// and `past` hold only what came before all of them. So two moments that are ordered really are,
/// and merging can only make a moment concurrent with more. The default is that of no known thread.
#[derive(Clone, Debug, Default)]
pub(super) struct Moment {
    pub id: ThreadId,
    pub time: u64,
    /// The entry that `past` would have for its own thread.
    since: u64,
    span: Span,
    pub past: Past,
    /// What came before the stretch that `id` and `time` name. Merging leaves it as it is.
    pub own_past: Past,
}

impl Moment {
    fn knows(&self, thread: ThreadId) -> u64 {
        if thread == self.id { self.since } else { time_in(&self.past, thread) }
    }

    fn is_not_after(&self, other: &Moment) -> bool {
        self.time <= other.knows(self.id) && !(self.id == other.id && self.span == Span::Crowd)
    }

    pub fn is_concurrent_with(&self, other: &Moment) -> bool {
        !self.is_in_thread_of(other) && !self.is_not_after(other) && !other.is_not_after(self)
    }

    /// The same, of the two stretches alone that the moments are named after.
    pub fn is_itself_concurrent_with(&self, other: &Moment) -> bool {
        let is_unknown = |one: &Moment, to: &Moment| time_in(&to.own_past, one.id) < one.time;
        self.id != other.id && is_unknown(self, other) && is_unknown(other, self)
    }

    fn is_in_thread_of(&self, other: &Moment) -> bool {
        self.id == other.id && self.span.max(other.span) == Span::Thread
    }

    /// Makes it stand for `other` too. Whoever knows of this moment must know of that one, and
    /// `is_earlier` says whether this moment's own thread did.
    pub fn absorb(&mut self, other: &Moment, is_earlier: bool) {
        let span = match is_earlier {
            _ if self.id == other.id => other.span,
            true => Span::Chain,
            false => Span::Crowd,
        };
        self.span = self.span.max(span);
        self.since = self.since.min(other.knows(self.id));
        if self.id == other.id && other.past.iter().all(|&(id, time)| time <= self.knows(id)) {
            self.past = other.past.clone();
        } else if self.past.iter().any(|&(id, time)| other.knows(id) < time) {
            let earlier = self.past.iter().map(|&(id, time)| (id, time.min(other.knows(id))));
            self.past = earlier.filter(|&(_, time)| time > 0).collect();
        }
    }
}
