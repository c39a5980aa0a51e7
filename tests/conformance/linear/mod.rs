//! INT8 layers. Each case runs on every kernel and tile that its target has.

mod bad_rows;
pub mod builds;
mod case;
mod epilogue;
mod forcing;
mod layouts;
mod mixed;
mod ordering;
mod problem;
mod reference;
mod sizes;
mod sums;
mod sweep;

pub use self::builds::Build;
pub use self::case::{ACTIVATIONS, Activation, Case, Fill, OUTPUTS, PAIRS};
pub use self::layouts::INPUTS;
pub use self::problem::Layer;
use self::sweep::{check_all, check_on, some_builds};
