//! The readers of each file format.
