//! Studies with made-up runs.
