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

mod build;
mod event;
mod file;

pub use event::{Event, Op};
pub use file::{Reader, Writer};
