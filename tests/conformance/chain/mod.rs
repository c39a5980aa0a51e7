//! Chains of INT8 layers. What they share with every plan is tested on `samples::NETWORK`.

mod case;
mod lifetimes;
mod problem;
mod values;

pub use self::case::Case;
pub use self::problem::{Network, list};
