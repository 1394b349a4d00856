//! How other crates make each kind of event. The arguments are the kind's fields, in order.

use super::Op;
use serde_json::Value;
use std::borrow::Cow;

impl<'a> Op<'a> {
    /// An [`Op::Send`].
    pub fn send(
        from: impl Into<Cow<'a, str>>,
        to: impl Into<Cow<'a, str>>,
        label: Option<Cow<'a, str>>,
        value: Option<Value>,
    ) -> Self {
        Op::Send { from: from.into(), to: to.into(), label, value: value.map(Cow::Owned) }
    }

    /// An [`Op::Sync`].
    pub fn sync(
        from: impl Into<Cow<'a, str>>,
        to: impl Into<Cow<'a, str>>,
        label: Option<Cow<'a, str>>,
        value: Option<Value>,
    ) -> Self {
        Op::Sync { from: from.into(), to: to.into(), label, value: value.map(Cow::Owned) }
    }

    /// An [`Op::Recv`].
    pub fn recv(from: impl Into<Cow<'a, str>>, to: impl Into<Cow<'a, str>>) -> Self {
        Op::Recv { from: from.into(), to: to.into() }
    }

    /// An [`Op::Close`].
    pub fn close(from: impl Into<Cow<'a, str>>, to: impl Into<Cow<'a, str>>) -> Self {
        Op::Close { from: from.into(), to: to.into() }
    }

    /// An [`Op::Spawn`].
    pub fn spawn(
        parent: impl Into<Cow<'a, str>>,
        child: impl Into<Cow<'a, str>>,
        entry: Option<Cow<'a, str>>,
        args: Vec<Value>,
    ) -> Self {
        Op::Spawn { parent: parent.into(), child: child.into(), entry, args }
    }

    /// An [`Op::Exit`].
    pub fn exit(by: impl Into<Cow<'a, str>>, reason: Option<Value>) -> Self {
        Op::Exit { by: by.into(), reason }
    }

    /// An [`Op::Join`].
    pub fn join(by: impl Into<Cow<'a, str>>, child: impl Into<Cow<'a, str>>) -> Self {
        Op::Join { by: by.into(), child: child.into() }
    }

    /// An [`Op::Props`].
    pub fn props(set: Vec<Cow<'a, str>>, release: Vec<Cow<'a, str>>) -> Self {
        Op::Props { set, release }
    }

    /// An [`Op::Request`].
    pub fn request(
        by: impl Into<Cow<'a, str>>,
        lock: impl Into<Cow<'a, str>>,
        shared: bool,
        is_try: bool,
    ) -> Self {
        Op::Request { by: by.into(), lock: lock.into(), shared, is_try }
    }

    /// An [`Op::Acquire`].
    pub fn acquire(
        by: impl Into<Cow<'a, str>>,
        lock: impl Into<Cow<'a, str>>,
        shared: bool,
        is_try: bool,
    ) -> Self {
        Op::Acquire { by: by.into(), lock: lock.into(), shared, is_try }
    }

    /// An [`Op::Release`].
    pub fn release(
        by: impl Into<Cow<'a, str>>,
        lock: impl Into<Cow<'a, str>>,
        shared: bool,
    ) -> Self {
        Op::Release { by: by.into(), lock: lock.into(), shared }
    }

    /// An [`Op::Instant`]. Its end goes in [`Event::t`](super::Event::t).
    pub fn instant(signals: Vec<Cow<'a, str>>) -> Self {
        Op::Instant { signals }
    }

    /// An [`Op::Formulas`].
    pub fn formulas(name: impl Into<Cow<'a, str>>, text: impl Into<Cow<'a, str>>) -> Self {
        Op::Formulas { name: name.into(), text: text.into() }
    }

    /// An [`Op::Drop`].
    pub fn drop(by: impl Into<Cow<'a, str>>, lock: impl Into<Cow<'a, str>>) -> Self {
        Op::Drop { by: by.into(), lock: lock.into() }
    }

    /// An [`Op::Wait`].
    pub fn wait(
        by: impl Into<Cow<'a, str>>,
        condvar: impl Into<Cow<'a, str>>,
        lock: impl Into<Cow<'a, str>>,
        timed: bool,
    ) -> Self {
        Op::Wait { by: by.into(), condvar: condvar.into(), lock: lock.into(), timed }
    }

    /// An [`Op::Notify`].
    pub fn notify(by: impl Into<Cow<'a, str>>, condvar: impl Into<Cow<'a, str>>) -> Self {
        Op::Notify { by: by.into(), condvar: condvar.into() }
    }
}
