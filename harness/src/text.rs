//! Wording that commands, charts and reports share.

pub use protoll_core::source::count;

/// The items, with `separator` between them.
pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

/// `text` with its lines joined, and escapes for what would steer a terminal or be invalid in XML.
pub fn printable(text: &str) -> String {
    protoll_core::source::printable(&text.replace(['\n', '\r', '\t'], " ")).into_owned()
}
