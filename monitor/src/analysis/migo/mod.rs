//! migo
