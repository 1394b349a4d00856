//! Numbers the labels of live messages without comparing their text.
//!
//! A label is a `&'static str`, so its address and length stand for it. The table fills as labels
//! are first seen and is then only read, so every core keeps its own copy.

use crate::interner::Interner;
use crate::terms::{LabelId, OTHER_LABEL};
use std::sync::{Arc, OnceLock};

const SLOTS: usize = 256;
/// How many slots a label may try. Past that it is looked up by its text each time.
const PROBES: usize = 8;

pub(crate) struct Labels {
    seen: [OnceLock<(usize, usize, LabelId)>; SLOTS],
    names: Interner<Arc<str>>,
}

impl Labels {
    pub fn new(names: Interner<Arc<str>>) -> Labels {
        Labels { seen: [const { OnceLock::new() }; SLOTS], names }
    }

    pub fn by_text(&self, label: Option<&str>) -> LabelId {
        label.and_then(|label| self.names.find(label)).unwrap_or(OTHER_LABEL)
    }

    #[inline(always)]
    pub fn number(&self, label: &'static str) -> LabelId {
        // Literals lie side by side, so the low bits of their addresses already spread them.
        match self.seen[label.as_ptr().addr() % SLOTS].get() {
            Some(&(at, length, number)) if at == label.as_ptr().addr() && length == label.len() => {
                number
            }
            _ => self.probe(label),
        }
    }

    #[cold]
    fn probe(&self, label: &'static str) -> LabelId {
        let by_text = || self.by_text(Some(label));
        let (address, length) = (label.as_ptr().addr(), label.len());
        let mut slots = (0..PROBES).map(|probe| {
            self.seen[(address + probe) % SLOTS].get_or_init(|| (address, length, by_text()))
        });
        slots.find(|slot| (slot.0, slot.1) == (address, length)).map_or_else(by_text, |slot| slot.2)
    }
}
