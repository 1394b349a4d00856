//! The protocol language and its engines.
