//! What the fuzz targets share. An input is a few files, joined by NUL bytes.

use protoll_monitor::trace::{Event, Reader};
use protoll_monitor::{Checker, SourceError, Value, Verdict};
use std::fmt::Display;
use std::hint::black_box;
use std::{ptr, sync::Once};

/// The CPU time after which an input counts as a hang.
const PATIENCE_SECONDS: libc::time_t = 20;

/// Starts the clock on an input, and splits it into `N` files. Those that it lacks are empty.
pub fn begin<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    abort_if_slow();
    let mut files = input.splitn(N, |&byte| byte == 0);
    std::array::from_fn(|_| files.next().unwrap_or_default())
}

/// libFuzzer's own `-timeout` counts wall time, which on a busy machine says little about an input.
fn abort_if_slow() {
    extern "C" fn give_up(_: libc::c_int) {
        std::process::abort();
    }
    static HANDLER: Once = Once::new();
    // SAFETY: the handler only aborts, which is allowed in a signal handler.
    HANDLER.call_once(|| unsafe {
        libc::signal(libc::SIGPROF, give_up as *const () as libc::sighandler_t);
    });
    let after = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: after(0), it_value: after(PATIENCE_SECONDS) };
    // SAFETY: `timer` outlives the call, and the old value may be null.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) };
}

/// Formats `text` as a command would.
pub fn show(text: impl Display) {
    black_box(text.to_string());
}

/// The value, or nothing once the error has been seen to name a place and a cause.
pub fn accepted<T>(result: Result<T, SourceError>) -> Option<T> {
    let check = |error: &SourceError| {
        assert!(error.line() > 0 && error.column() > 0 && !error.message().is_empty(), "{error}");
    };
    result.inspect_err(check).ok()
}

/// Parses a specification, if it is text.
pub fn parsed<T>(file: &[u8], parse: fn(&str) -> Result<T, SourceError>) -> Option<T> {
    accepted(parse(str::from_utf8(file).ok()?))
}

/// The parameters in a file that holds one JSON object.
pub fn parameters(file: &[u8]) -> serde_json::Map<String, Value> {
    serde_json::from_slice(file).unwrap_or_default()
}

/// The events of a trace. Lines that mutation has spoilt are passed over.
pub fn events(file: &[u8]) -> Vec<Event<'static>> {
    let mut reader = Reader::new("trace", file);
    let mut events = Vec::new();
    loop {
        match accepted(reader.read()) {
            Some(Some(event)) => events.push(event.into_owned()),
            Some(None) => return events,
            None => {}
        }
    }
}

/// Judges `events` as a whole run, holding `checker` to the promises of [`Checker`]. Gives the
/// final verdict, and the index of the event that decided it.
pub fn judge(mut checker: impl Checker, events: &[Event<'_>]) -> (Verdict, Option<usize>) {
    let mut decided = None;
    for (index, event) in events.iter().enumerate() {
        if let Some(verdict) = checker.step(event).break_value() {
            assert!(
                matches!(verdict, Verdict::Violated | Verdict::Unknown),
                "broke with {verdict}"
            );
            decided.get_or_insert((verdict, index));
        }
        if let Some((verdict, _)) = decided {
            assert_eq!(checker.verdict(), verdict, "a final verdict changed");
        }
    }
    show(checker.explain());
    let verdict = checker.finish();
    assert_ne!(verdict, Verdict::Pending, "a whole run is never pending");
    assert!(decided.is_none_or(|(first, _)| first == verdict), "finishing changed a final verdict");
    let explanation = checker.explain();
    assert!(verdict != Verdict::Unknown || explanation.contains("limit"), "{explanation}");
    (verdict, decided.map(|(_, index)| index))
}
