//! hiphop
