//! Wording that commands, charts and reports share.

pub use itertools::join;
pub use protoll_core::source::count;

/// `text` with its lines joined, and escapes for what would steer a terminal or be invalid in XML.
pub fn printable(text: &str) -> String {
    protoll_core::source::printable(&text.replace(['\n', '\r', '\t'], " ")).into_owned()
}
