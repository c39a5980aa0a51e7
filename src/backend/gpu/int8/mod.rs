//! INT8 layers, quantising and packing on the GPU.

mod builds;
mod chooser;
mod cost;
mod hopper;
mod linear;
mod operands;
mod pack;
mod quantise;

pub use self::linear::LinearKernels;
pub use self::pack::PackKernel;
pub use self::quantise::QuantiseKernels;
