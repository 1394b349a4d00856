//! Sending, receiving and closing in every case: check and commit under the channel's lock.

use super::control::{Claim, Locked, Meeting, Side};
use super::link::{Attempt, Ruling};
use super::queue::Channel;
use super::wait::{self, Intent, Operation, Patience};
use super::{At, Error, Message, RecvError, SendError, TryRecvError, TrySendError};
use crate::primitive::{lock, thread};
use crate::protocol::action::Kind;
use crate::protocol::compiled::Busy;

/// What became of an attempt that the judge was asked about.
enum Judged {
    Happened,
    Refused(Error),
}

impl<T> Channel<T> {
    /// Has `attempt` judged. Then, still under the lock, calls `commit` with the error if it is refused.
    /// `None` means that the lock was given up without an answer, so the caller must start again.
    fn judge<R>(
        &self,
        mut locked: Locked<'_>,
        attempt: &Attempt<'_>,
        commit: impl FnOnce(&mut Locked<'_>, Judged) -> R,
    ) -> Option<R> {
        let (judged, news) = match self.core.link.judge(attempt) {
            Ruling::Allowed => (Judged::Happened, None),
            Ruling::Broken { error, happens: true } => (Judged::Happened, Some(error)),
            Ruling::Broken { error, happens: false } => {
                (Judged::Refused(error.clone()), Some(error))
            }
            Ruling::Busy(Busy(region)) => {
                drop(locked);
                region.inspect(|region| region.lock.wait_until_free());
                return None;
            }
        };
        let result = commit(&mut locked, judged);
        drop(locked);
        news.inspect(|error| self.core.link.session.announce(error));
        Some(result)
    }

    /// Counts one more handle on an end.
    pub fn connect(&self, side: Side) {
        let mut locked = self.core.lock();
        *(if side == Side::Send { &mut locked.senders } else { &mut locked.receivers }) += 1;
    }

    /// Drops a handle on an end. That is no action.
    pub fn disconnect(&self, side: Side) {
        let link = &self.core.link;
        if std::thread::panicking() {
            let role = if side == Side::Send { &link.from } else { &link.to };
            lock(&link.session.ledger).panicked.get_or_insert_with(|| role.clone());
        }
        let mut locked = self.core.lock();
        *(if side == Side::Send { &mut locked.senders } else { &mut locked.receivers }) -= 1;
        // An unread message may itself hold a sender that someone waits on. Its drop may take this lock.
        let unread: Vec<_> =
            std::iter::from_fn(|| (locked.receivers == 0).then(|| self.pop(&mut locked))?)
                .collect();
        drop(locked);
        drop(unread);
    }

    pub fn close(&self, at: At) -> Result<(), SendError<()>> {
        loop {
            let locked = self.core.lock();
            if let Some(error) = locked.halted() {
                return Err(SendError::Stopped((), error));
            }
            let takes_effect = !locked.closed;
            let attempt = Attempt {
                kind: Kind::Close,
                label: None,
                value: None,
                more: false,
                takes_effect,
                at,
            };
            let closed = self.judge(locked, &attempt, |locked, judged| match judged {
                Judged::Refused(error) => Err(SendError::Stopped((), error)),
                Judged::Happened if std::mem::replace(&mut locked.closed, true) => {
                    Err(SendError::Disconnected(()))
                }
                Judged::Happened => Ok(()),
            });
            if let Some(closed) = closed {
                return closed;
            }
        }
    }
}

impl<T: Message> Channel<T> {
    /// Sends, waiting as long as `patience` allows. `Full` means that the wait ended.
    #[inline(never)]
    pub fn send(&self, mut message: T, patience: Patience, at: At) -> Result<(), TrySendError<T>> {
        let operation = [Operation { core: &self.core, side: Side::Send }];
        loop {
            match self.send_by_shares(message) {
                Ok(()) => return Ok(()),
                Err(back) => message = back,
            }
            let claim = if self.core.link.is_rendezvous() {
                let Some((_, claim)) = wait::select(&operation, 0, patience, at) else { break };
                Some(claim)
            } else {
                None
            };
            if claim.is_some() || !self.core.blocked(Side::Send) {
                match self.send_now(message, claim, at) {
                    Err(TrySendError::Full(back)) => message = back,
                    sent => return sent,
                }
            }
            if !self.core.link.is_rendezvous() {
                if wait::wait(&operation, Intent::Watch, patience, at).is_none() {
                    break;
                }
                match self.send_quickly(message) {
                    Ok(()) => return Ok(()),
                    Err(back) => message = back,
                }
            }
        }
        Err(TrySendError::Full(message))
    }

    /// Sends without waiting, on the strength of `claim` if there is one.
    pub fn send_now(
        &self,
        message: T,
        mut claim: Option<Claim<'_>>,
        at: At,
    ) -> Result<(), TrySendError<T>> {
        let link = &self.core.link;
        let kind = if link.is_rendezvous() { Kind::Sync } else { Kind::Send };
        let (label, value) =
            (Some(message.label()), link.needs_value.then(|| message.value()).flatten());
        let mut message = Some(message);
        let mut take = || message.take().expect("a message is sent or handed back once");
        loop {
            let locked = self.core.lock();
            let room = match &claim {
                Some(Claim { held: true, .. }) => !matches!(locked.meeting, Meeting::Abandoned),
                _ => locked.available(Side::Send),
            };
            if let Some(error) = locked.halted() {
                return Err(TrySendError::Stopped(take(), error));
            } else if !locked.closed && locked.receivers == 0 {
                return Err(TrySendError::Disconnected(take()));
            } else if !locked.closed && !room {
                return Err(TrySendError::Full(take()));
            }
            let attempt = Attempt {
                kind,
                label,
                value: value.as_ref(),
                more: false,
                takes_effect: !locked.closed,
                at,
            };
            let sent = self.judge(locked, &attempt, |locked, judged| {
                let (sent, refusal) = match judged {
                    Judged::Refused(error) => {
                        (Err(TrySendError::Stopped(take(), error.clone())), Some(error))
                    }
                    Judged::Happened if locked.closed => {
                        (Err(TrySendError::Disconnected(take())), None)
                    }
                    Judged::Happened => {
                        self.push(locked, take());
                        (Ok(()), None)
                    }
                };
                if let Some(claim) = &mut claim {
                    claim.settle(locked, refusal.as_ref());
                }
                sent
            });
            if let Some(sent) = sent {
                return sent;
            }
        }
    }

    /// Receives, waiting as long as `patience` allows. `Empty` means that the wait ended.
    #[inline(never)]
    pub fn recv(&self, patience: Patience, at: At) -> Result<T, TryRecvError> {
        let operation = [Operation { core: &self.core, side: Side::Recv }];
        while self.core.link.is_rendezvous() {
            let (_, claim) =
                wait::select(&operation, 0, patience, at).ok_or(TryRecvError::Empty)?;
            match self.collect(claim, at) {
                Ok(message) => return Ok(message),
                Err(Missed::Failed(error)) => return Err(error.into()),
                // The sender's refusal is not this call's, which waits for the next.
                Err(Missed::Cancelled(_)) => {}
            }
        }
        loop {
            if let Some(message) = self.recv_by_shares() {
                return Ok(message);
            }
            if !self.core.blocked(Side::Recv) {
                match self.recv_now(None, at) {
                    Err(TryRecvError::Empty) => {}
                    received => return received,
                }
            }
            wait::wait(&operation, Intent::Watch, patience, at).ok_or(TryRecvError::Empty)?;
            if let Some(message) = self.recv_quickly() {
                return Ok(message);
            }
        }
    }

    /// Completes a receive that a select has claimed. `Empty` means that the sender at a rendezvous left.
    pub fn recv_claimed(&self, claim: Claim<'_>, at: At) -> Result<T, TryRecvError> {
        if !self.core.link.is_rendezvous() {
            return self.recv_now(Some(claim), at);
        }
        self.collect(claim, at).map_err(|missed| match missed {
            Missed::Failed(error) => error.into(),
            Missed::Cancelled(refusal) => {
                refusal.map_or(TryRecvError::Empty, TryRecvError::Stopped)
            }
        })
    }

    /// Receives from a buffered channel without waiting, on the strength of `claim` if there is one.
    fn recv_now(&self, mut claim: Option<Claim<'_>>, at: At) -> Result<T, TryRecvError> {
        loop {
            let locked = self.core.lock();
            if let Some(error) = locked.halted() {
                return Err(TryRecvError::Stopped(error));
            } else if locked.disconnected(Side::Recv) {
                return Err(TryRecvError::Disconnected);
            } else if !claim.as_ref().is_some_and(|claim| claim.held)
                && !locked.available(Side::Recv)
            {
                return Err(TryRecvError::Empty);
            }
            let message = self.peek(&locked);
            let label = message.map(T::label);
            let value = self.core.link.seats.as_ref().and_then(|seats| seats.value(message?));
            let attempt = Attempt {
                kind: Kind::Recv,
                label,
                value: value.as_ref(),
                more: locked.len > 1,
                takes_effect: true,
                at,
            };
            let received = self.judge(locked, &attempt, |locked, judged| {
                if let Some(claim) = &mut claim {
                    claim.settle(locked, None);
                }
                match judged {
                    Judged::Happened => self.pop(locked).ok_or(TryRecvError::Empty),
                    Judged::Refused(error) => Err(TryRecvError::Stopped(error)),
                }
            });
            if let Some(received) = received {
                return received;
            }
        }
    }

    /// Waits for the sender that `claim` has met. A message that it has delivered was judged, so it
    /// is received even if the session has stopped since.
    fn collect(&self, mut claim: Claim<'_>, at: At) -> Result<T, Missed> {
        let delivery = [Operation { core: &self.core, side: Side::Delivery }];
        loop {
            if claim.held {
                wait::wait(&delivery, Intent::Watch, Patience::Forever, at);
            }
            let mut locked = self.core.lock();
            let halted = locked.halted().map(RecvError::Stopped);
            let collected = match (&locked.meeting, halted) {
                (Meeting::Delivered, _) if claim.held => {
                    self.pop(&mut locked).ok_or(Missed::Cancelled(None))
                }
                (_, Some(error)) => Err(Missed::Failed(error)),
                _ if !claim.held => Err(Missed::Failed(RecvError::Disconnected)),
                (Meeting::Cancelled(refusal), None) => Err(Missed::Cancelled(refusal.clone())),
                _ => {
                    drop(locked);
                    thread::yield_now();
                    continue;
                }
            };
            claim.settle(&mut locked, None);
            return collected;
        }
    }
}

/// Why a rendezvous brought no message.
enum Missed {
    Failed(RecvError),
    /// The sender left, with this error if it was refused.
    Cancelled(Option<Error>),
}
