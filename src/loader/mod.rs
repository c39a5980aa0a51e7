//! The loader: files, host memory and Arrow streams become batches of states on the device.

pub mod formats;
pub mod source;
