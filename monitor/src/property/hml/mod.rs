//! hml
