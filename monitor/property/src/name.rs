//! Short texts that compare and hash as two machine words.
//!
//! Monitors look up a role, a label or a lock at every event, mostly with cold caches. A text of up
//! to 15 bytes is packed into the value itself, so a look-up follows no pointer.
//!
//! Invariant: a text has one representation, so equal names are equal word for word.

use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::num::NonZeroU64;
use std::sync::Arc;

/// The two words of a short name. As a key it needs no drop and no test of its variant.
pub(super) type Packed = (u64, NonZeroU64);

/// An immutable text. Its `Ord` is arbitrary; see [`Name::alphabetical`].
#[derive(Clone, Debug, Eq, PartialOrd, Ord)]
pub(crate) enum Name {
    /// The bytes in little-endian order. The last byte is their number, with its top bit set so that
    /// the enum needs no tag of its own.
    Short(u64, NonZeroU64),
    Long(Arc<Box<str>>),
}

impl Name {
    pub fn new(text: &str) -> Name {
        Name::short(text).unwrap_or_else(|| Name::Long(Arc::new(text.into())))
    }

    #[inline(always)]
    pub fn is(&self, text: &str) -> bool {
        match self {
            Name::Short(low, high) => Name::pack(text) == Some((*low, *high)),
            Name::Long(own) => ***own == *text,
        }
    }

    pub fn alphabetical(&self, other: &Name) -> Ordering {
        self.with_bytes(|left| other.with_bytes(|right| left.cmp(right)))
    }

    #[inline]
    pub fn with_text<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        self.with_bytes(|bytes| read(str::from_utf8(bytes).expect("a name is made from a text")))
    }

    fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Name::Short(low, high) => {
                let bytes = (u128::from(high.get()) << 64 | u128::from(*low)).to_le_bytes();
                read(&bytes[..usize::from(bytes[15] & 0x7f)])
            }
            Name::Long(text) => read(text.as_bytes()),
        }
    }

    #[inline(always)]
    fn short(text: &str) -> Option<Name> {
        Name::pack(text).map(|(low, high)| Name::Short(low, high))
    }

    /// Packs by two overlapping loads, which is several times faster than a call to `memcpy`.
    #[inline(always)]
    pub fn pack(text: &str) -> Option<Packed> {
        let bytes = text.as_bytes();
        let len = bytes.len();
        let (low, high) = match len {
            0 => (0, 0),
            1..4 => {
                let placed = |at: usize| u64::from(bytes[at]) << (8 * at);
                (placed(0) | placed(len / 2) | placed(len - 1), 0)
            }
            4..9 => {
                let head = u64::from(u32::from_le_bytes(*bytes.first_chunk()?));
                let tail = u64::from(u32::from_le_bytes(*bytes.last_chunk()?));
                (head | tail << (8 * (len - 4)), 0)
            }
            9..16 => {
                let tail = u64::from_le_bytes(*bytes.last_chunk()?);
                (u64::from_le_bytes(*bytes.first_chunk()?), tail >> (8 * (16 - len)))
            }
            _ => return None,
        };
        Some((low, NonZeroU64::new(high | (0x80 | len as u64) << 56)?))
    }
}

/// Written out, because the derived one is too long to be inlined into a look-up.
impl PartialEq for Name {
    #[inline(always)]
    fn eq(&self, other: &Name) -> bool {
        match (self, other) {
            (Name::Short(a, b), Name::Short(c, d)) => a == c && b == d,
            (Name::Long(left), Name::Long(right)) => same_long(left, right),
            _ => false,
        }
    }
}

#[inline(never)]
fn same_long(left: &Arc<Box<str>>, right: &Arc<Box<str>>) -> bool {
    left == right
}

impl Hash for Name {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Name::Short(low, high) => {
                state.write_u64(low ^ high.get().rotate_left(29));
            }
            Name::Long(text) => state.write_u64(hash_long(text)),
        }
    }
}

#[inline(never)]
fn hash_long(text: &str) -> u64 {
    FxBuildHasher.hash_one(text)
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.write_str(text))
    }
}

/// Makes names without allocating for a long text that it has met lately.
#[derive(Clone, Debug, Default)]
pub(super) struct Names(FxHashMap<Box<str>, Arc<Box<str>>>);

impl Names {
    const CAPACITY: usize = 1024;
    /// Longer texts are payloads that are unlikely to come again.
    const LONGEST: usize = 256;

    #[inline(always)]
    pub fn get(&mut self, text: &str) -> Name {
        match Name::short(text) {
            Some(name) => name,
            None => Name::Long(self.long(text)),
        }
    }

    #[inline(never)]
    fn long(&mut self, text: &str) -> Arc<Box<str>> {
        if let Some(known) = self.0.get(text) {
            return known.clone();
        }
        let shared = Arc::new(Box::from(text));
        if self.0.len() == Names::CAPACITY {
            self.0.clear();
        }
        if text.len() <= Names::LONGEST {
            self.0.insert(text.into(), Arc::clone(&shared));
        }
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_keeps_its_text() {
        let text = "aé\0cdefghijklmnopqrst";
        for end in (0..=text.len()).filter(|&end| text.is_char_boundary(end)) {
            let name = Names::default().get(&text[..end]);
            assert_eq!(name.to_string(), &text[..end]);
            assert_eq!(name, Name::new(&text[..end]));
            assert!(name.is(&text[..end]) && !name.is(&format!("{name}\0")));
        }
    }
}
