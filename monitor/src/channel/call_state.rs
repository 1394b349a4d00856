//! What a call knows under its lock.

use super::edge::Edge;
use super::note::{Brief, Note};
use crate::error::{At, Error};
use crate::wake::Wake;
use std::sync::Arc;

/// The usual call writes only what comes before the `details`, so it moves few cache lines between cores.
#[repr(C)]
pub(crate) struct State {
    pub holders: u32,
    pub answer: Answer,
    /// Whether the `details` are in use. They then have the `request` and the answer that was `sent`.
    is_detailed: bool,
    /// Where the channel was made.
    pub at: At,
    /// The receiver that waits.
    pub caller: Option<Wake>,
    pub request: Option<Brief>,
    pub sent: Option<Brief>,
    details: Details,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Owed,
    /// It lies after the call.
    Sent,
    /// The sender was dropped while it was awaited.
    Dropped,
    /// It has been received, declined, refused or cancelled.
    Over,
}

/// All that the slow path knows of a call.
#[derive(Default)]
pub(crate) struct Details {
    pub channel: u64,
    /// The request as the caller sent it, and as it was last passed on.
    pub request: Option<Request>,
    pub passed_on: Option<Box<Request>>,
    /// The way of the answer, if the request has been passed on.
    pub forwarded: Option<Arc<Edge>>,
    pub answer: Note,
    /// Whether the answer's send was a violation that the session went on from.
    pub is_skipped: bool,
    /// Whether the caller's view has been told that it no longer waits.
    pub is_given_up: bool,
    /// The sender that waits for the caller to go.
    pub answerer: Option<Wake>,
    pub failure: Option<Error>,
}

pub(crate) struct Request {
    /// `None` for the reverse of the call's edge, which saves counting a reference.
    pub edge: Option<Arc<Edge>>,
    pub note: Note,
    /// Whether the message only may have held the reply channel, as a closure does.
    pub is_guess: bool,
}

impl State {
    pub fn new(edge: &Edge, holders: u32, at: At) -> State {
        let (caller, request, sent) = Default::default();
        let details = Details { channel: edge.number_reply(), ..Details::default() };
        let (answer, is_detailed) = (Answer::Owed, !edge.is_unobserved);
        State { holders, answer, is_detailed, at, caller, request, sent, details }
    }

    /// Makes it new again, unless it has failed.
    #[inline(always)]
    pub fn renew(&mut self, edge: &Edge, holders: u32, at: At) -> bool {
        if self.is_detailed || self.caller.is_some() {
            std::hint::cold_path();
            if self.details.failure.is_some() {
                return false;
            }
            *self = State::new(edge, holders, at);
        }
        (self.holders, self.answer, self.at) = (holders, Answer::Owed, at);
        (self.request, self.sent) = (None, None);
        true
    }

    /// Whether only the fast path has touched it.
    #[inline(always)]
    pub fn is_usual(&self) -> bool {
        !self.is_detailed
    }

    /// Takes the call off the fast path for good.
    pub fn details(&mut self) -> &mut Details {
        if !std::mem::replace(&mut self.is_detailed, true) {
            let request =
                |brief: Brief| Request { edge: None, note: brief.into(), is_guess: false };
            self.details.request = self.request.take().map(request);
            self.details.answer = self.sent.take().map(Note::from).unwrap_or_default();
        }
        &mut self.details
    }
}

impl Details {
    pub fn add_request(&mut self, request: Request) {
        match self.request {
            None => self.request = Some(request),
            Some(_) => self.passed_on = Some(request.into()),
        }
    }
}
