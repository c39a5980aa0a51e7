//! Quantum-state encoding, split-KV attention and fused INT8 layers on the GPU and the CPU.
//!
//! The interface is the C ABI in [`capi`], from which `include/raddle.h` is generated. Each level
//! uses only those below it: `capi`, `loader`, `backend`, `ops`, then the plain values.

pub mod capi;

mod backend;
mod loader;
mod ops;

mod dtype;
mod error;
mod overlap;
mod tensor;
mod unwind;
