//! One line of a trace file, as JSON gives it.

use super::{Event, Op, Received};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::borrow::Cow;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Send,
    Sync,
    Recv,
    Close,
    Spawn,
    Exit,
    Join,
    Props,
    Request,
    Acquire,
    Release,
    Instant,
    Formulas,
    Drop,
    Wait,
    Notify,
    Cancel,
}

/// Serde borrows a `Cow` only where it is a field of its own.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A key that a later version added. Before that it was an unknown key, which may hold anything.
#[derive(Deserialize)]
#[serde(untagged)]
enum Added<T> {
    Fitting(T),
    Other(IgnoredAny),
}

/// What keeps a line of valid JSON from being an event.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("this event needs the key `{0}`")]
    Missing(&'static str),
    #[error("expected `{0}` to be {1}")]
    Expected(&'static str, &'static str),
}

/// What fits is read in any version. Anything else is an error where the key `is_known`.
fn added<T>(
    found: Option<Added<T>>,
    is_known: bool,
    [key, kind]: [&'static str; 2],
) -> Result<Option<T>, Fault> {
    match found {
        Some(Added::Fitting(value)) => Ok(Some(value)),
        Some(Added::Other(_)) if is_known => Err(Fault::Expected(key, kind)),
        _ => Ok(None),
    }
}

/// Every key of every kind. Deserialising the tagged [`Op`] itself would buffer and copy each line.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Line<'a> {
    op: Kind,
    t: Option<u64>,
    at: Option<Text<'a>>,
    from: Option<Text<'a>>,
    to: Option<Text<'a>>,
    label: Option<Text<'a>>,
    #[serde(default, deserialize_with = "even_null")]
    value: Option<Value>,
    parent: Option<Text<'a>>,
    child: Option<Text<'a>>,
    entry: Option<Text<'a>>,
    args: Option<Vec<Value>>,
    by: Option<Text<'a>>,
    reason: Option<Value>,
    set: Option<Vec<Text<'a>>>,
    release: Option<Vec<Text<'a>>>,
    lock: Option<Text<'a>>,
    shared: Option<bool>,
    r#try: Option<bool>,
    signals: Option<Vec<Text<'a>>>,
    channel: Option<Added<u64>>,
    thread: Option<Added<Text<'a>>>,
    peer_thread: Option<Added<Text<'a>>>,
    name: Option<Added<Text<'a>>>,
    text: Option<Added<Text<'a>>>,
    condvar: Option<Added<Text<'a>>>,
    timed: Option<Added<bool>>,
    external: Option<Added<bool>>,
    reply: Option<Added<u64>>,
    unread: Option<Added<bool>>,
}

const KEYS: &str = "op t at from to label value parent child entry args by reason set release lock \
                    shared try signals channel thread peer_thread name text condvar timed reply unread \
                    external";

/// The keys of a line. Unknown ones are ignored, so a known one in another spelling must not pass for one.
struct Keys<M>(M);

impl<'de, M: MapAccess<'de>> MapAccess<'de> for Keys<M> {
    type Error = M::Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, M::Error> {
        let Some(Text(key)) = self.0.next_key()? else { return Ok(None) };
        if key.len() >= "peerthread".len() || !key.bytes().all(|byte| byte.is_ascii_lowercase()) {
            let letters =
                |key: &str| key.trim().to_lowercase().replace("r_t", "rt").replace("r-t", "rt");
            let spelt = (key != "peer_thread").then(|| letters(&key));
            if let Some(known) = spelt.and_then(|it| KEYS.split(' ').find(|key| letters(key) == it))
            {
                return Err(de::Error::custom(format!("the key `{key}` must be spelt `{known}`")));
            }
        }
        seed.deserialize(StrDeserializer::new(&key)).map(Some)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.0.next_value_seed(seed)
    }
}

struct LineVisitor;

impl<'de> de::Visitor<'de> for LineVisitor {
    type Value = Line<'de>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object with an `op`")
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Line<'de>, M::Error> {
        Line::deserialize(MapAccessDeserializer::new(Keys(map)))
    }
}

fn even_null<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(input).map(Some)
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a [u8]) -> serde_json::Result<Line<'a>> {
        let mut json = serde_json::Deserializer::from_slice(text);
        let line = json.deserialize_map(LineVisitor)?;
        json.end().map(|()| line)
    }

    /// The event that it is in a trace of this `version`, or why it is none.
    pub fn event(self, version: u8) -> Result<Event<'a>, Fault> {
        let text = |text: Option<Text<'a>>| text.map(|text| text.0);
        let named = |found, key| text(found).ok_or(Fault::Missing(key));
        let optional = |found, is_known, key| added(found, is_known, [key, "a string"]).map(text);
        let needed = |found, key| optional(found, true, key)?.ok_or(Fault::Missing(key));
        let flag = |found, is_known, key| {
            added(found, is_known, [key, "true or false"]).map(Option::unwrap_or_default)
        };
        let number = |found, is_known, key| {
            added(found, is_known, [key, "an integer from 0"]).map(Option::unwrap_or_default)
        };
        let texts = |texts: Option<Vec<Text<'a>>>| {
            texts.unwrap_or_default().into_iter().map(|text| text.0).collect()
        };
        let (from, to) = (named(self.from, "from"), named(self.to, "to"));
        let (by, lock) = (named(self.by, "by"), named(self.lock, "lock"));
        let child = named(self.child, "child");
        let (label, value) = (text(self.label), self.value.map(Cow::Owned));
        let (shared, is_try) = (self.shared.unwrap_or(false), self.r#try.unwrap_or(false));
        let is_external = flag(self.external, version >= 3, "external")?;
        let mut received = None;
        let op = match self.op {
            Kind::Send => Op::Send { from: from?, to: to?, label, value },
            Kind::Sync => Op::Sync { from: from?, to: to?, label, value },
            Kind::Recv if is_external => {
                received = Some(Received { label: label.ok_or(Fault::Missing("label"))?, value });
                Op::Recv { from: from?, to: to? }
            }
            Kind::Recv => Op::Recv { from: from?, to: to? },
            Kind::Close => Op::Close { from: from?, to: to? },
            Kind::Spawn => {
                let args = self.args.unwrap_or_default();
                Op::spawn(named(self.parent, "parent")?, child?, text(self.entry), args)
            }
            Kind::Exit => Op::Exit { by: by?, reason: self.reason },
            Kind::Join => Op::Join { by: by?, child: child? },
            Kind::Props => Op::Props { set: texts(self.set), release: texts(self.release) },
            Kind::Request => Op::Request { by: by?, lock: lock?, shared, is_try },
            Kind::Acquire => Op::Acquire { by: by?, lock: lock?, shared, is_try },
            Kind::Release => Op::Release { by: by?, lock: lock?, shared },
            Kind::Instant if self.t.is_none() => return Err(Fault::Missing("t")),
            Kind::Instant if self.signals.is_none() => return Err(Fault::Missing("signals")),
            Kind::Instant => Op::Instant { signals: texts(self.signals) },
            Kind::Cancel => Op::cancel(by?, flag(self.unread, true, "unread")?),
            Kind::Formulas => Op::formulas(needed(self.name, "name")?, needed(self.text, "text")?),
            Kind::Drop => Op::Drop { by: by?, lock: lock? },
            Kind::Wait => {
                let condvar = needed(self.condvar, "condvar")?;
                Op::wait(by?, condvar, lock?, flag(self.timed, true, "timed")?)
            }
            Kind::Notify => Op::Notify { by: by?, condvar: needed(self.condvar, "condvar")? },
        };
        let channel = number(self.channel, version >= 2, "channel")?;
        Ok(Event {
            op,
            t: self.t,
            at: text(self.at),
            channel: if is_external { Event::EXTERNAL } else { channel },
            reply: number(self.reply, version >= 3, "reply")?,
            thread: optional(self.thread, version >= 2, "thread")?,
            peer_thread: optional(self.peer_thread, version >= 2, "peer_thread")?,
            received,
        })
    }
}
