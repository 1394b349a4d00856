//! Seeded random protocols over a few channels, with the labels X and Y and small values.

use fastrand::Rng;

pub const BUFFERED: [(&str, &str); 6] =
    [("a", "b"), ("b", "a"), ("c", "d"), ("d", "c"), ("a", "c"), ("d", "b")];
pub const RENDEZVOUS: [(&str, &str); 2] = [("b", "c"), ("a", "d")];

/// The text of a protocol. Its `par`s mostly keep their branches apart, so that most of them compile.
pub fn protocol(rng: &mut Rng) -> String {
    let mut channels: Vec<_> = BUFFERED.iter().chain(&RENDEZVOUS).copied().collect();
    rng.shuffle(&mut channels);
    channels.truncate(rng.usize(2..=8));
    // A stream may pass without an action, so it cannot guard a recursion.
    let guard = std::iter::repeat_with(|| action(rng, &channels))
        .find(|first| !first.starts_with("stream"))
        .unwrap();
    let recursion = match rng.u8(..8) {
        0 => format!("choice {{ {guard} again(); {} }} or {{ }}", action(rng, &channels)),
        _ => format!("choice {{ {guard} again(); }} or {{ }}"),
    };
    let main = block(rng, &channels, 3);
    let tail = if rng.u8(..4) == 0 { "again();" } else { "" };
    format!("protocol main {{ {main} {tail} }}\nprotocol again {{ {recursion} }}\n")
}

fn block(rng: &mut Rng, channels: &[(&str, &str)], depth: u8) -> String {
    (0..rng.usize(1..=2)).map(|_| statement(rng, channels, depth)).collect::<Vec<_>>().join(" ")
}

fn statement(rng: &mut Rng, channels: &[(&str, &str)], depth: u8) -> String {
    let Some(depth) = depth.checked_sub(1) else { return action(rng, channels) };
    match rng.u8(..20) {
        0..=3 => format!("repeat {{ {} }}", block(rng, channels, depth)),
        4 => format!("loop {{ {} }}", block(rng, channels, depth)),
        5..=6 => format!(
            "choice {{ {} }} or {{ {} }}",
            block(rng, channels, depth),
            block(rng, channels, depth)
        ),
        7 => format!("choice {{ {} }} or {{ }}", block(rng, channels, depth)),
        8..=15 if channels.len() > 1 => {
            let parts =
                channels.chunks(if rng.u8(..6) == 0 { 1 } else { channels.len().div_ceil(2) });
            let overlap = rng.u8(..20) == 0;
            let branches: Vec<_> = parts
                .take(3)
                .map(|own| block(rng, if overlap { channels } else { own }, depth))
                .collect();
            let par = format!("par {{ {} }}", branches.join(" } and { "));
            if rng.u8(..6) == 0 { format!("repeat {{ {par} }} {par}") } else { par }
        }
        _ => action(rng, channels),
    }
}

fn action(rng: &mut Rng, channels: &[(&str, &str)]) -> String {
    let (from, to) = channels[rng.usize(..channels.len())];
    let message =
        ["X", "X", "X", "Y", "Y", "_", "X(v) if v > 0", "_(v) if v % 2 == 0"][rng.usize(..8)];
    match rng.u8(..16) {
        0 => format!("close {from} -> {to};"),
        _ if RENDEZVOUS.contains(&(from, to)) => format!("{from} <-> {to}: {message};"),
        1 => format!("stream {from} -> {to}: {message};"),
        2 => format!("stream {from} -> {to}: {message}; close {from} -> {to};"),
        _ => format!("{from} -> {to}: {message};"),
    }
}
