//! Sessions whose checkers are divided among the roles, so that actions share no lock.
//!
//! Each role has a desk, which holds its share of every checker. An action that the shares cannot
//! take goes to the whole checkers, under the observers' lock; they first call in every share. A
//! role borrows its own again at its next action, so each action pays for at most one loan.
//!
//! Invariant: locks are taken in the order channel, observers, desk.

use super::inline::Inline;
use crate::Message;
use crate::primitive::{Mutex, lock};
use crate::property::share::{Name, OwnAction, Share};
use crate::protocol::action::Kind;
use rustc_hash::FxHashMap;
use serde_json::Value;
use smallvec::SmallVec;
use std::sync::Arc;

struct Loan {
    /// How many actions the shares have taken.
    taken: u64,
    /// One for each checker, in their order.
    shares: SmallVec<[Share; 1]>,
}

#[repr(C, align(128))]
struct Desk {
    loan: Mutex<Option<Loan>>,
    role: Name,
}

/// One end of a channel.
struct Seat {
    desk: Arc<Desk>,
    peer: Name,
}

pub(crate) struct Seats {
    /// The sender's and the receiver's.
    ends: [Seat; 2],
    /// Whether an action must show the value of its message, a receive too.
    pub see_values: bool,
}

impl Seats {
    /// The seat of the one role that does an action. A rendezvous takes two.
    #[inline(always)]
    fn of(&self, kind: Kind) -> Option<&Seat> {
        (kind != Kind::Sync).then(|| &self.ends[usize::from(kind == Kind::Recv)])
    }

    /// What the shares must see of the value of `message`.
    #[inline(always)]
    pub fn value(&self, message: &impl Message) -> Option<Value> {
        self.see_values.then(|| message.value()).flatten()
    }

    /// Has the acting role's shares take an action if it is a usual step for each, and `also`
    /// agrees. A `false` is no verdict, and changes nothing.
    #[inline(always)]
    pub fn take(
        &self,
        kind: Kind,
        label: Option<&str>,
        value: Option<&Value>,
        also: impl FnOnce() -> bool,
    ) -> bool {
        let Some(Seat { desk, peer }) = self.of(kind) else { return false };
        let Some(Loan { taken, shares }) = &mut *lock(&desk.loan) else { return false };
        let action = OwnAction { kind, peer, label, value };
        let usual = shares.iter_mut().all(|share| share.prepare(&action)) && also();
        if usual {
            shares.iter_mut().for_each(|share| share.commit(&action));
            *taken += 1;
        }
        usual
    }
}

/// The desks of a session, and which of them hold shares.
#[derive(Default)]
pub(super) struct Roles {
    desks: FxHashMap<Name, Arc<Desk>>,
    borrowers: Vec<Arc<Desk>>,
    /// The actions judged, but for those of shares that are still out.
    pub judged: u64,
}

impl Roles {
    pub fn seats(&mut self, from: &str, to: &str, see_values: bool) -> Seats {
        let ends = [(from, to), (to, from)].map(|(role, peer)| {
            let new = |role: &Name| Arc::new(Desk { loan: Mutex::new(None), role: role.clone() });
            let desk = self.desks.entry(Name::new(role)).or_insert_with_key(new).clone();
            Seat { desk, peer: Name::new(peer) }
        });
        Seats { ends, see_values }
    }

    /// Makes the checkers whole.
    pub fn call_in(&mut self, inline: &mut Inline) {
        for desk in self.borrowers.drain(..) {
            let Some(Loan { taken, shares }) = lock(&desk.loan).take() else { continue };
            self.judged += taken;
            inline.wholes().flatten().zip(shares).for_each(|(whole, share)| {
                whole.take_back(&desk.role, share, taken);
            });
        }
    }

    /// Lends its shares to the role that does a `kind` of action at `seats`, unless it has them
    /// or the checkers are no longer divisible. Says whether it did.
    pub fn lend(&mut self, inline: &mut Inline, seats: &Seats, kind: Kind) -> bool {
        let Some(Seat { desk, .. }) = seats.of(kind) else { return false };
        let mut loan = lock(&desk.loan);
        if loan.is_some() || !inline.is_divisible() {
            return false;
        }
        let shares = inline.wholes().flatten().map(|whole| whole.lend(&desk.role)).collect();
        *loan = Some(Loan { taken: 0, shares });
        self.borrowers.push(desk.clone());
        true
    }
}
