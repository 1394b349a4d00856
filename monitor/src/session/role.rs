//! A handle on which one role announces what it does over a transport that is not ours.
//!
//! A causal role is judged by its own view alone, so nothing here needs the other end of a message.

use super::Session;
use crate::Message;
use crate::channel::edge::Edge;
use crate::channel::judge::Terms;
use crate::channel::note::Note;
use crate::error::{At, Error, ErrorKind};
use crate::primitive::{Mutex, lock};
use crate::protocol::Kind;
use crate::trace::Event;
use rustc_hash::FxHashMap;
use std::panic::Location;
use std::{fmt, sync::Arc};

/// Bounds the memory of a role whose peers come and go.
const KEPT_PEERS: usize = 1024;

/// One role of a `causal` protocol, which says what it sends and receives over a socket, a
/// `broadcast` or anything else. Made by [`Session::role`].
///
/// Each call is an action, judged as a channel's is. It carries no message: the program does that.
/// The same role may have channels too.
///
/// ```
/// use protoll_monitor::{Protocol, Session};
///
/// let protocol = Protocol::parse("causal protocol main { client -> server: u32; server -> client: bool; }")?;
/// let session = Session::builder(&protocol).plays(["client"]).build()?;
/// let client = session.role("client")?;
/// client.sends("server", &7_u32)?;
/// client.received("server", &true)?;
/// session.finish()?;
/// assert!(client.received("server", &true).is_err());
/// # Ok::<(), protoll_monitor::Error>(())
/// ```
pub struct Role {
    session: Session,
    name: Box<str>,
    /// By peer, the edges along which it sends, and those along which it receives.
    edges: [Mutex<FxHashMap<Box<str>, Arc<Edge>>>; 2],
}

impl Session {
    /// Makes a handle for the role `name`. It is an error if the protocol lacks that role, or is not `causal`.
    pub fn role(&self, name: &str) -> Result<Role, Error> {
        let checked = self.shared.run.iter().try_for_each(|run| run.check_lone_role(name));
        checked.map_err(|why| Error::new(ErrorKind::Setup, why))?;
        Ok(Role { session: self.clone(), name: name.into(), edges: Default::default() })
    }
}

impl Role {
    /// Announces `message` just before it is sent to the role `to`. After an error, do not send it.
    #[track_caller]
    pub fn sends(&self, to: &str, message: &impl Message) -> Result<(), Error> {
        let edge = self.edge(Kind::Send, to)?;
        announce(&edge, Kind::Send, &edge.describe(message), Location::caller())
    }

    /// Announces that `message` has come from the role `from`. After an error, do not act on it.
    #[track_caller]
    pub fn received(&self, from: &str, message: &impl Message) -> Result<(), Error> {
        let edge = self.edge(Kind::Recv, from)?;
        announce(&edge, Kind::Recv, &edge.describe(message), Location::caller())
    }

    /// Announces the protocol's `close` towards the role `to`.
    #[track_caller]
    pub fn closes(&self, to: &str) -> Result<(), Error> {
        announce(&*self.edge(Kind::Close, to)?, Kind::Close, &Note::default(), Location::caller())
    }

    fn edge(&self, kind: Kind, peer: &str) -> Result<Arc<Edge>, Error> {
        let mut edges = lock(&self.edges[usize::from(kind == Kind::Recv)]);
        if let Some(edge) = edges.get(peer) {
            return Ok(edge.clone());
        }
        let edge = match kind {
            Kind::Recv => self.session.edge(peer, &self.name)?,
            _ => self.session.edge(&self.name, peer)?,
        };
        // The run keeps every view that is not at its start, so nothing is lost with an edge.
        if edges.len() == KEPT_PEERS {
            edges.clear();
        }
        edges.insert(peer.into(), edge.clone());
        Ok(edge)
    }
}

fn announce(edge: &Edge, kind: Kind, note: &Note, at: At) -> Result<(), Error> {
    edge.await_observers(None);
    let violation = loop {
        if let Some(error) = edge.log.stopped() {
            return Err(error);
        }
        match edge.judge(note.step(kind, Event::EXTERNAL, at), Terms::default()) {
            Ok(violation) => break violation,
            Err(busy) => busy.wait(),
        }
    };
    // The transport may lose a message or copy it, so none is owed a receive. The protocol has
    // counted this one, unless it was refused or is a send that was skipped.
    let is_counted =
        violation.as_ref().is_none_or(|it| it.happens && (kind == Kind::Recv || !it.is_skipped));
    if let Some(port) = edge.port.as_ref().filter(|_| is_counted) {
        port.leave_uncounted(kind);
    }
    edge.session.settle(violation)
}

impl Drop for Role {
    fn drop(&mut self) {
        for (side, edges) in self.edges.iter().enumerate() {
            lock(edges).values().take(1).for_each(|edge| edge.note_panic(side));
        }
    }
}

impl fmt::Debug for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Role({})", self.name)
    }
}
