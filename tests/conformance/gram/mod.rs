//! Gram matrices, from states and straight from features.

pub mod features;
mod problem;
pub mod states;

pub use self::problem::Matrix;
