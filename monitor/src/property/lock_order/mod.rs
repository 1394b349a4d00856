//! lock_order
