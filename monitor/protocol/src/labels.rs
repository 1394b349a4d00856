//! Numbers the labels of live messages without comparing their text.
//!
//! A label is a `&'static str`, so its address and length stand for it. The table fills as labels
//! are first seen and is then only read, so every core keeps its own copy.

use crate::terms::LabelId;
use std::sync::OnceLock;

const SLOTS: usize = 256;
/// How many slots a label may try. Past that it is looked up by its text each time.
const PROBES: usize = 8;

pub(super) struct LabelCache([OnceLock<(usize, usize, LabelId)>; SLOTS]);

impl Default for LabelCache {
    fn default() -> Self {
        LabelCache([const { OnceLock::new() }; SLOTS])
    }
}

impl LabelCache {
    #[inline(always)]
    pub fn number(&self, label: &'static str, by_text: impl Fn() -> LabelId) -> LabelId {
        // Literals lie side by side, so the low bits of their addresses already spread them.
        match self.0[label.as_ptr().addr() % SLOTS].get() {
            Some(&(at, length, number)) if at == label.as_ptr().addr() && length == label.len() => {
                number
            }
            _ => self.probe(label, &by_text),
        }
    }

    #[cold]
    fn probe(&self, label: &'static str, by_text: &dyn Fn() -> LabelId) -> LabelId {
        let (address, length) = (label.as_ptr().addr(), label.len());
        let mut slots = (0..PROBES).map(|probe| {
            self.0[(address + probe) % SLOTS].get_or_init(|| (address, length, by_text()))
        });
        slots.find(|slot| (slot.0, slot.1) == (address, length)).map_or_else(by_text, |slot| slot.2)
    }
}
