//! `protoll verify` on a `.hh` file.
