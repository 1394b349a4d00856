//! How a select finds an operation that is ready, and reserves it.

use super::end::{End, NotReceived};
use super::queue::{Hold, Intent, Parcel, Side, Stage};
use super::wait::{self, Deadline, Waitable};
use crate::error::At;
use crate::wake::Wake;

/// The end of a channel, whatever its messages are.
pub(super) trait Selectable: Waitable {
    /// Whether `side` is ready. If so, `hold` keeps it ready, unless it is ready only to fail.
    fn reserve(&self, side: Side, hold: &mut Hold) -> bool;

    fn is_ready(&self, side: Side) -> bool;

    fn enlist(&self, side: Side, may_pair: bool, wake: Wake, hold: &mut Hold) -> bool;
}

pub(super) type Operation<'a> = wait::Operation<'a, dyn Selectable + 'a>;

// SAFETY: a `Selectable` never reads or drops a message, and all else that it touches is under a lock.
unsafe impl Send for Operation<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Operation<'_> {}

impl<T> Selectable for End<T> {
    fn reserve(&self, side: Side, hold: &mut Hold) -> bool {
        let mut queue = self.queue.lock(side);
        *hold = queue.redeem(side, *hold);
        if queue.status(side).is_open(0) {
            *hold = queue.reserve(side);
            return true;
        } else if side == Side::Send {
            let fails = self.halted(&queue).is_some() || queue.is_disconnected(side);
            return fails || self.find_room(&mut queue, hold);
        } else if !self.queue.is_rendezvous() {
            queue.fire_timer();
            let is_ready = queue.is_ready(side, Intent::Retry, None);
            if queue.status(side).is_open(0) {
                queue.status(side).take(1);
                *hold = Hold::Reserved;
            }
            return is_ready;
        }
        let met = self.meet_sender(queue, *hold, |queue, message| {
            let key = queue.waiters.add(side, Intent::Meet, Stage::Done);
            queue.parcels.insert(key, Parcel { message, offer: None });
            Hold::Met(key)
        });
        *hold = match met {
            Ok(hold) | Err(NotReceived::Blocked(hold)) => hold,
            Err(NotReceived::Failed(_)) => Hold::Nothing,
        };
        !matches!(met, Err(NotReceived::Blocked(_)))
    }

    fn is_ready(&self, side: Side) -> bool {
        let mut queue = self.queue.lock(side);
        queue.fire_timer();
        queue.is_ready(side, Intent::Retry, None)
    }

    fn enlist(&self, side: Side, may_pair: bool, wake: Wake, hold: &mut Hold) -> bool {
        let meets = may_pair && self.queue.is_rendezvous();
        let intent = if meets { Intent::Meet } else { Intent::Retry };
        End::enlist(self, &mut self.queue.lock(side), (side, intent), wake, hold)
    }
}

/// Waits for one of `operations` to be ready, and if asked to `reserve` it, does.
#[inline]
pub(super) fn choose<'a>(
    operations: &mut [Operation<'a>],
    biased: bool,
    reserve: bool,
    deadline: Deadline,
    at: At,
) -> Option<Operation<'a>> {
    let enlist = |one: &mut wait::Operation<'_, dyn Selectable + 'a>, wake| {
        one.end.enlist(one.side, reserve, wake, &mut one.hold)
    };
    let (mut paired, mut has_slept) = (None, false);
    loop {
        let found = match paired.take() {
            Some(index) => operations
                .iter()
                .position(|one| one.index == index)
                .map(|position| {
                    let Operation { end, side, hold, .. } = &mut operations[position];
                    (position, end.reserve(*side, hold))
                })
                .ok_or(0),
            None => scan(operations, biased, reserve),
        };
        // Only now do the others leave: what this call was woken for should wake nobody else.
        if has_slept {
            let kept = found.ok().filter(|_| reserve).map(|(position, _)| position);
            let others = operations.iter_mut().enumerate().filter(|(at, _)| Some(*at) != kept);
            others.for_each(|(_, one)| one.leave());
        }
        match found {
            Ok((position, true)) => {
                let hold = std::mem::take(&mut operations[position].hold);
                return Some(Operation { hold, ..operations[position] });
            }
            // Its partner has left without sending.
            Ok((position, false)) if operations[position].hold == Hold::Nothing => {}
            Ok((position, false)) => {
                wait::sleep(&mut operations[position..=position], deadline, at, enlist);
                paired = Some(operations[position].index);
            }
            // Each was not ready when it was looked at. Unless none has changed since, there may
            // have been no moment at which none was ready.
            Err(changes) if deadline.has_passed() => {
                if operations.iter().map(|one| one.status.changes()).sum::<u64>() == changes {
                    return None;
                }
            }
            Err(_) => (paired, has_slept) = (wait::sleep(operations, deadline, at, enlist), true),
        }
    }
}

/// The position of an operation that is ready (true) or has met a sender (false), or else the sum
/// of all their changes. It shuffles them as it goes: starting at a random one would favour each
/// that follows a run of idle ones.
#[inline]
fn scan(
    operations: &mut [Operation<'_>],
    biased: bool,
    reserve: bool,
) -> Result<(usize, bool), u64> {
    let mut changes = 0;
    for position in 0..operations.len() {
        if !biased && !cfg!(protoll_loom) {
            operations.swap(position, fastrand::usize(position..operations.len()));
        }
        let Operation { end, status, side, hold, .. } = &mut operations[position];
        changes += status.changes();
        if status.may_be_ready() {
            let is_ready = if reserve { end.reserve(*side, hold) } else { end.is_ready(*side) };
            if is_ready || matches!(hold, Hold::Met(_)) {
                return Ok((position, is_ready));
            }
        }
    }
    Err(changes)
}
