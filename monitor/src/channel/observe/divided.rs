//! The way of an action through checkers that are divided among the [`roles`](super::roles).

use super::inline::Inline;
use super::roles::Roles;
use super::{Observers, Outcome, Seats, ask};
use crate::channel::link::{Attempt, Link};
use crate::property::share::Whole;
use crate::protocol::action::Kind;

/// Another thread stopped the session before the checkers got to an action.
pub(super) struct Overtaken;

impl Observers {
    /// The seats at a new channel, if the checkers are divided.
    pub(in crate::channel) fn seats(&self, from: &str, to: &str) -> Option<Seats> {
        self.divided(|inline, roles| {
            let values = inline.wholes().any(|whole| matches!(whole, Some(Whole::Hml(_))));
            roles.seats(from, to, values)
        })
    }

    /// Asks the acting role's shares, which it borrows if it must, and failing that the wholes.
    #[inline(never)]
    pub(super) fn ask_divided(
        &self,
        seats: &Seats,
        link: &Link,
        attempt: &Attempt<'_>,
    ) -> Result<Option<Outcome>, Overtaken> {
        let (session, &Attempt { kind, label, value, .. }) = (&*link.session, attempt);
        let take = || session.is_checking() && seats.take(kind, label, value, || true);
        if take() {
            return Ok(None);
        }
        self.locked(|inline, roles| {
            let roles = roles.expect("only divided checkers give seats");
            if !session.is_checking() {
                return if session.is_stopped() { Err(Overtaken) } else { Ok(None) };
            } else if roles.lend(inline, seats, kind) && take() {
                return Ok(None);
            }
            roles.call_in(inline);
            roles.judged += u64::from(!inline.is_empty());
            let show = |inline: &mut Inline, message| {
                let wholes = inline.wholes().flatten();
                wholes.for_each(|whole| whole.set_in_flight([&link.from, &link.to], message));
            };
            if kind == Kind::Recv {
                show(inline, label.map(|label| (label, value)));
            }
            let outcome = ask(inline, link, attempt);
            if kind == Kind::Send {
                show(inline, None);
            }
            Ok(outcome)
        })
    }

    /// As [`Observers::exclusively`], if the checkers are divided.
    pub(super) fn divided<T>(&self, work: impl FnOnce(&mut Inline, &mut Roles) -> T) -> Option<T> {
        self.roles.as_ref()?;
        self.locked(|inline, roles| {
            let roles = roles?;
            roles.call_in(inline);
            Some(work(inline, roles))
        })
    }
}
