//! What a thread does before it sleeps, and when it finds a queue locked.

use super::queue::status::Status;
use crate::primitive::{SpinLock, thread};
use std::cell::Cell;
use std::time::{Duration, Instant};

/// Takes a queue's lock, which has just been seen to be held.
///
/// Two cores that take turns at it pay for several cache misses in every operation. So the loser
/// stays away for as long as the other side has units to use, and both then run in bursts. The winner
/// may be of either side, and so use units or add them. Where it does neither, as one that awaits an
/// answer will not, the loser stays away ever less often.
#[cold]
pub(super) fn contend(lock: &SpinLock, other: &Status) {
    const UNITS_PER_PAUSE: usize = 2;
    const MOST_PAUSES: usize = 256;
    const TURNS: usize = if cfg!(protoll_loom) { 0 } else { 4 };
    const MOST_SKIPPED: u32 = 1024;
    // How many times it is still to skip, and how many it last skipped.
    thread_local!(static SKIPS: Cell<(u32, u32)> = const { Cell::new((0, 0)) });
    let (skips, skipped) = SKIPS.get();
    SKIPS.set((skips.saturating_sub(1), skipped));
    for _ in (0..TURNS).filter(|_| skips == 0) {
        let before = other.units();
        let pauses = (before / UNITS_PER_PAUSE).min(MOST_PAUSES);
        (0..pauses).for_each(|_| std::hint::spin_loop());
        if lock.try_lock() {
            if pauses >= 32 {
                let was_in_vain = before.abs_diff(other.units()) <= 4;
                let skips = if was_in_vain { (skipped + 8).min(MOST_SKIPPED) } else { 0 };
                SKIPS.set((skips, skips));
            }
            return;
        }
    }
    lock.lock();
}

/// Spins, and then lets other threads run a few times, until `done`.
///
/// Spinning pays only while the peer runs on another core, so a thread counts how many times in a
/// row it has not. With that count it spins less, unless the session has `asked` for a time. It also
/// sleeps now and then without yielding: threads that yield to each other stay on one core although
/// another is idle, since it is a wake-up that makes the scheduler look for one.
#[inline]
pub(super) fn spin(
    asked: Option<Duration>,
    is_late: impl Fn() -> bool,
    done: impl Fn() -> bool,
) -> bool {
    const USUAL: Duration = Duration::from_micros(2);
    // Each poll takes the queue's cache line from a peer that may be writing it.
    const PAUSES_PER_POLL: usize = 3;
    const POLLS_PER_CLOCK: usize = 6;
    thread_local!(static MISSES: Cell<u32> = const { Cell::new(0) });
    if cfg!(protoll_loom) {
        return false;
    }
    let misses = MISSES.get();
    // Threads that have all stopped spinning keep each other from finding out that it would pay,
    // so they try often before they try seldom.
    let is_worth_trying = misses < 2 || misses.is_multiple_of(if misses < 64 { 2 } else { 8 });
    let limit = asked.unwrap_or(if is_worth_trying { USUAL } else { Duration::ZERO });
    let mut started = None;
    while !limit.is_zero() {
        for _ in 0..POLLS_PER_CLOCK {
            if done() {
                MISSES.set(0);
                return true;
            }
            (0..PAUSES_PER_POLL).for_each(|_| std::hint::spin_loop());
        }
        // With no yields to follow, it must outlast a peer that is waking another. Otherwise each
        // wake-up sends the next thread to sleep.
        let now = Instant::now();
        let limit = if asked.is_none() && is_resting(now) { 5 * limit } else { limit };
        if now - *started.get_or_insert(now) >= limit || is_late() {
            break;
        }
    }
    MISSES.set(misses.wrapping_add(1));
    misses % 16 != 15 && yield_until(done, is_late)
}

thread_local!(static RESTS_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) });

fn is_resting(now: Instant) -> bool {
    RESTS_UNTIL.get().is_some_and(|until| now < until)
}

/// Lets other threads run a few times, until `done`.
///
/// Waking a thread can take longer than these few yields. Its peer then falls asleep too, and the two
/// go on waking each other. So a thread whose last sleep was over within a `NAP` yields for that long.
///
/// Beside a busy process a yield gives away a whole time slice, whereas a sleeper that is woken runs
/// at once. So a thread that has lost two slices close together rests from yielding for a while. One
/// slow yield alone is more likely a stall of the machine.
fn yield_until(done: impl Fn() -> bool, is_late: impl Fn() -> bool) -> bool {
    const YIELDS: usize = 8;
    const NAP: Duration = Duration::from_micros(100);
    const SLICE: Duration = Duration::from_micros(500);
    const LONGEST_SLICE: Duration = Duration::from_millis(10);
    const SLICES_OF_REST: u32 = 16;
    thread_local!(static SLOW_AT: Cell<Option<Instant>> = const { Cell::new(None) });
    thread_local!(static FAILED_AT: Cell<Option<Instant>> = const { Cell::new(None) });
    let start = Instant::now();
    if is_resting(start) {
        return false;
    }
    let has_napped = FAILED_AT.get().is_some_and(|at| start < at + NAP);
    let goes_on =
        |&yields: &usize| yields < YIELDS || (has_napped && start.elapsed() < NAP && !is_late());
    let is_done = (0..).take_while(goes_on).any(|_| {
        done() || {
            thread::yield_now();
            done()
        }
    });
    if !is_done {
        FAILED_AT.set(Some(start));
    }
    let end = Instant::now();
    let lost = (end - start).min(LONGEST_SLICE);
    if lost > SLICE {
        let last = SLOW_AT.replace(Some(end)).max(RESTS_UNTIL.get());
        if last.is_some_and(|last| start < last + lost) {
            RESTS_UNTIL.set(Some(end + lost * SLICES_OF_REST));
        }
    }
    is_done
}
