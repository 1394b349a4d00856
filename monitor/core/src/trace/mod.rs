//! The one event type, and its file form: JSON Lines.
//!
//! ```
//! use protoll_monitor::trace::{Event, Op, Reader, Writer};
//!
//! let event = Event::new(Op::close("alice", "bob"));
//! let mut file = Vec::new();
//! Writer::new(&mut file)?.write(&event)?;
//! assert_eq!(Reader::new("trace.jsonl", &file[..]).read()?, Some(event));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod event;
mod line;
mod reader;
mod show;
mod writer;

pub use event::{Event, Op, Received};
pub use reader::Reader;
pub use writer::Writer;
#[doc(hidden)]
pub use writer::{encode, recording_end, recording_header};

const FORMAT: &str = "protoll-trace";
/// The latest version of the format.
const VERSION: u8 = 3;
/// The longest line, in bytes.
#[doc(hidden)]
pub const MAX_LINE: usize = 1 << 20;
