//! Runs the Rust code in the README and the manual as doctests.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal),* $(,)?) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    channels: "docs/channels.md",
    conversations: "docs/conversations.md",
    hml: "docs/hml.md",
    lint: "docs/lint.md",
    locks: "docs/locks.md",
    ltl: "docs/ltl.md",
    migo: "docs/migo.md",
    monitors: "docs/monitors.md",
    moving: "docs/moving.md",
    own: "docs/own.md",
    schedules: "docs/schedules.md",
    timed: "docs/timed.md",
    transports: "docs/transports.md",
}
