//! Gradients of amplitude encoding and of the product methods.

mod amplitude;
mod problem;
mod product;
mod reference;

pub use self::problem::{Gradient, Slot};
use crate::harness::Type;

const FLOATS: [Type; 4] = [Type::F16, Type::BF16, Type::F32, Type::F64];

/// A dense gradient of the input's own kind and precision.
pub fn slot_for(input: Type) -> Slot {
    (input.result(input.parts()), &[])
}
